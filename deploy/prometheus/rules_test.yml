# Each alert is quiet at first and then fires, beside look-alikes that must not set it off.
rule_files: [rules.yml]
evaluation_interval: 1m

tests:
  - name: "RepriseDown: a has lost both workers, b one of two"
    interval: 1m
    input_series:
      - {series: 'reprise_info{application="a",instance="1"}', values: 1x9 stale}
      - {series: 'reprise_info{application="a",instance="2"}', values: 1x4 stale}
      - {series: 'reprise_info{application="b",instance="3"}', values: 1x4 stale}
      - {series: 'reprise_info{application="b",instance="4"}', values: 1x20}
    alert_rule_test:
      - {alertname: RepriseDown, eval_time: 11m, exp_alerts: []}
      - alertname: RepriseDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {application: a, severity: critical}
            exp_annotations:
              summary: "No worker of a answers."
              runbook: docs/runbook.md#reprisedown

  - name: "RepriseShardUnserved: a recovers one shard for long, b has only a standby, c has handed its shard over"
    interval: 1m
    input_series:
      - {series: 'reprise_shards{application="a"}', values: 2x20}
      - {series: 'reprise_shard_serving{application="a",shard="0"}', values: 1x20}
      - {series: 'reprise_shard_serving{application="a",shard="1"}', values: 0x20}
      - {series: 'reprise_shards{application="b"}', values: 2x20}
      - {series: 'reprise_shards{application="c"}', values: 1x20}
      - {series: 'reprise_shard_serving{application="c",shard="0",instance="1"}', values: 1 1 stale}
      - {series: 'reprise_shard_serving{application="c",shard="0",instance="2"}', values: _ _ 0 1x17}
    alert_rule_test:
      - {alertname: RepriseShardUnserved, eval_time: 4m, exp_alerts: []}
      - alertname: RepriseShardUnserved
        eval_time: 10m
        exp_alerts:
          - exp_labels: {application: a, severity: critical}
            exp_annotations:
              summary: "No worker serves 1 of the shards of a."
              runbook: docs/runbook.md#repriseshardunserved
          - exp_labels: {application: b, severity: critical}
            exp_annotations:
              summary: "No worker serves 2 of the shards of b."
              runbook: docs/runbook.md#repriseshardunserved

  - name: "RepriseShardStalled: a's shard fails on one worker after another, b lacks a topic, c recovers and stumbles"
    interval: 1m
    input_series:
      - {series: 'reprise_stalled{application="a",shard="0",cause="kafka",instance="1"}', values: 1 1 stale}
      - {series: 'reprise_stalled{application="a",shard="0",cause="disk",instance="2"}', values: _ _ 1x8}
      - {series: 'reprise_stalled{application="b",cause="topic"}', values: 1x10}
      - {series: 'reprise_stalled{application="c",shard="0",cause="recovering"}', values: 1x10}
      - {series: 'reprise_stalled{application="c",shard="1",cause="kafka"}', values: _ _ _ 1 stale}
    alert_rule_test:
      - {alertname: RepriseShardStalled, eval_time: 2m, exp_alerts: []}
      - alertname: RepriseShardStalled
        eval_time: 4m
        exp_alerts:
          - exp_labels: {application: a, shard: "0", severity: critical}
            exp_annotations:
              summary: "a makes no progress in shard 0."
              cause: disk
              runbook: docs/runbook.md#repriseshardstalled
          - exp_labels: {application: b, severity: critical}
            exp_annotations:
              summary: "b makes no progress."
              cause: topic
              runbook: docs/runbook.md#repriseshardstalled

  - name: "RepriseWorkerStuck: one of two workers"
    interval: 1m
    input_series:
      - {series: 'reprise_healthy{instance="w1"}', values: 1 1 0x5}
      - {series: 'reprise_healthy{instance="w2"}', values: 1x7}
    alert_rule_test:
      - {alertname: RepriseWorkerStuck, eval_time: 2m, exp_alerts: []}
      - alertname: RepriseWorkerStuck
        eval_time: 4m
        exp_alerts:
          - exp_labels: {instance: w1, severity: critical}
            exp_annotations:
              summary: "A shard on w1 is stuck."
              runbook: docs/runbook.md#repriseworkerstuck

  - name: "RepriseWorkerNotReady: w2 only restarts"
    interval: 1m
    input_series:
      - {series: 'reprise_ready{instance="w1"}', values: 0x15}
      - {series: 'reprise_ready{instance="w2"}', values: 1x8 0 0 0 1x3}
    alert_rule_test:
      - {alertname: RepriseWorkerNotReady, eval_time: 9m, exp_alerts: []}
      - alertname: RepriseWorkerNotReady
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: w1, severity: warning}
            exp_annotations:
              summary: "w1 is not ready."
              runbook: docs/runbook.md#repriseworkernotready

  - name: "RepriseFallingBehind: shard 1 has more lag, but is catching up"
    interval: 1m
    input_series:
      - {series: 'reprise_lag_records{application="a",shard="0"}', values: 0+500x20}
      - {series: 'reprise_lag_records{application="a",shard="1"}', values: 900000-10000x20}
      - {series: 'reprise_lag_records{application="a",shard="2"}', values: 50x20}
    alert_rule_test:
      - {alertname: RepriseFallingBehind, eval_time: 12m, exp_alerts: []}
      - alertname: RepriseFallingBehind
        eval_time: 20m
        exp_alerts:
          - exp_labels: {application: a, shard: "0", severity: warning}
            exp_annotations:
              summary: "Shard 0 is 10000 records behind, and is not catching up."
              runbook: docs/runbook.md#reprisefallingbehind

  - name: "RepriseNoInstances: b is busy, and c has only just started"
    interval: 5m
    input_series:
      - {series: 'reprise_instances_in_total{application="a"}', values: 0 10 20x20}
      - {series: 'reprise_info{application="a"}', values: 1x22}
      - {series: 'reprise_instances_in_total{application="b"}', values: 0+1x22}
      - {series: 'reprise_info{application="b"}', values: 1x22}
      - {series: 'reprise_instances_in_total{application="c"}', values: _x12 0x9}
      - {series: 'reprise_info{application="c"}', values: _x12 1x9}
    alert_rule_test:
      - {alertname: RepriseNoInstances, eval_time: 60m, exp_alerts: []}
      - alertname: RepriseNoInstances
        eval_time: 90m
        exp_alerts:
          - exp_labels: {application: a, severity: warning}
            exp_annotations:
              summary: "a has had no instance for an hour."
              runbook: docs/runbook.md#reprisenoinstances

  - name: "RepriseRecordsRejected: a's instances and b's labels; c has few"
    interval: 1m
    input_series:
      - {series: 'reprise_instances_in_total{application="a"}', values: 0+100x30}
      - {series: 'reprise_instances_total{application="a",fate="rejected"}', values: 0+5x30}
      - {series: 'reprise_labels_in_total{application="b"}', values: 0+10x30}
      - {series: 'reprise_labels_total{application="b",fate="rejected"}', values: 0+5x30}
      - {series: 'reprise_instances_in_total{application="c"}', values: 0+1000x30}
      - {series: 'reprise_instances_total{application="c",fate="rejected"}', values: 0+1x30}
      - {series: 'reprise_instances_total{application="c",fate="predicted"}', values: 0+999x30}
    alert_rule_test:
      - {alertname: RepriseRecordsRejected, eval_time: 9m, exp_alerts: []}
      - alertname: RepriseRecordsRejected
        eval_time: 20m
        exp_alerts:
          - exp_labels: {application: a, severity: warning}
            exp_annotations:
              summary: "5% of an input's records are dead letters."
              runbook: docs/runbook.md#repriserecordsrejected
          - exp_labels: {application: b, severity: warning}
            exp_annotations:
              summary: "50% of an input's records are dead letters."
              runbook: docs/runbook.md#repriserecordsrejected

  - name: "RepriseLabelsNotJoining: a's labels wait or expire; b's are repeated, which is no fault"
    interval: 1m
    input_series:
      - {series: 'reprise_labels_in_total{application="a"}', values: 0+100x60}
      - {series: 'reprise_labels_total{application="a",fate="joined"}', values: 0+25x60}
      - {series: 'reprise_labels_total{application="a",fate="unmatched"}', values: 0+50x60}
      - {series: 'reprise_labels_in_total{application="b"}', values: 0+100x60}
      - {series: 'reprise_labels_total{application="b",fate="joined"}', values: 0+50x60}
      - {series: 'reprise_labels_total{application="b",fate="duplicate"}', values: 0+50x60}
    alert_rule_test:
      - {alertname: RepriseLabelsNotJoining, eval_time: 14m, exp_alerts: []}
      - alertname: RepriseLabelsNotJoining
        eval_time: 45m
        exp_alerts:
          - exp_labels: {application: a, severity: warning}
            exp_annotations:
              summary: "75% of labels find no instance."
              runbook: docs/runbook.md#repriselabelsnotjoining

  - name: "RepriseLabelsStopped: b has never had labels, and c is idle"
    interval: 5m
    input_series:
      - {series: 'reprise_labels_in_total{application="a"}', values: 0 7x99}
      - {series: 'reprise_predictions_total{application="a"}', values: 0+9x100}
      - {series: 'reprise_labels_in_total{application="b"}', values: 0x100}
      - {series: 'reprise_predictions_total{application="b"}', values: 0+9x100}
      - {series: 'reprise_labels_in_total{application="c"}', values: 7x100}
      - {series: 'reprise_predictions_total{application="c"}', values: 9x100}
    alert_rule_test:
      - {alertname: RepriseLabelsStopped, eval_time: 5h, exp_alerts: []}
      - alertname: RepriseLabelsStopped
        eval_time: 7h
        exp_alerts:
          - exp_labels: {application: a, severity: warning}
            exp_annotations:
              summary: "a predicts, but has had no label for six hours."
              runbook: docs/runbook.md#repriselabelsstopped

  - name: "RepriseLabelsTooLate: a loses many, b loses one class, and c only a few"
    interval: 5m
    input_series:
      - {series: 'reprise_labels_in_total{application="a"}', values: 0+100x12}
      - {series: 'reprise_labels_late_total{application="a"}', values: 0+30x12}
      - {series: 'reprise_labels_thinned_total{application="b"}', values: 0+5x12}
      - {series: 'reprise_labels_in_total{application="c"}', values: 0+100x12}
      - {series: 'reprise_labels_late_total{application="c"}', values: 0+1x12}
      - {series: 'reprise_labels_thinned_total{application="c"}', values: 0x12}
    alert_rule_test:
      - alertname: RepriseLabelsTooLate
        eval_time: 1h
        exp_alerts:
          - exp_labels: {application: a, severity: warning}
            exp_annotations:
              summary: "Labels of a come after short-term memory has dropped their instances."
              runbook: docs/runbook.md#repriselabelstoolate
          - exp_labels: {application: b, severity: warning}
            exp_annotations:
              summary: "Labels of b come after short-term memory has dropped their instances."
              runbook: docs/runbook.md#repriselabelstoolate

  - name: "RepriseSilenceCutShort: b forgets instances too, but has no silence policy"
    interval: 1m
    input_series:
      - {series: 'reprise_instances_expired_total{application="a"}', values: 0x5 10+10x5}
      - {series: 'reprise_silence_after_seconds{application="a"}', values: 3600x11}
      - {series: 'reprise_instances_expired_total{application="b"}', values: 0+10x11}
      - {series: 'reprise_silence_after_seconds{application="b"}', values: 0x11}
    alert_rule_test:
      - {alertname: RepriseSilenceCutShort, eval_time: 5m, exp_alerts: []}
      - alertname: RepriseSilenceCutShort
        eval_time: 8m
        exp_alerts:
          - exp_labels: {application: a, severity: critical}
            exp_annotations:
              summary: "a forgets instances before their silence is over, and does not learn them."
              runbook: docs/runbook.md#reprisesilencecutshort

  - name: "RepriseAccuracyDropped: n has too few labels to tell"
    interval: 1m
    input_series:
      - {series: 'reprise_model_accuracy_ratio{application="a",model="m",source="carried"}', values: 0.9x30}
      - {series: 'reprise_model_recent_accuracy_ratio{application="a",model="m",source="carried"}', values: 0.88x4 0.7x25}
      - {series: 'reprise_model_recent_labelled{application="a",model="m",source="carried"}', values: 950x30}
      - {series: 'reprise_model_accuracy_ratio{application="a",model="n",source="carried"}', values: 0.9x30}
      - {series: 'reprise_model_recent_accuracy_ratio{application="a",model="n",source="carried"}', values: 0.88x4 0.7x25}
      - {series: 'reprise_model_recent_labelled{application="a",model="n",source="carried"}', values: 40x30}
    alert_rule_test:
      - {alertname: RepriseAccuracyDropped, eval_time: 19m, exp_alerts: []}
      - alertname: RepriseAccuracyDropped
        eval_time: 25m
        exp_alerts:
          - exp_labels: {application: a, model: m, source: carried, severity: warning}
            exp_annotations:
              summary: "Recent accuracy is 20% below the model's usual."
              runbook: docs/runbook.md#repriseaccuracydropped

  - name: "RepriseRecallDropped: n's fall is within chance, and o has too few labels"
    interval: 1m
    input_series:
      - {series: 'reprise_class_recall_ratio{application="a",model="m",source="served",class="fraud"}', values: 0.45x30}
      - {series: 'reprise_class_recent_recall_ratio{application="a",model="m",source="served",class="fraud"}', values: 0.44x4 0.15x25}
      - {series: 'reprise_class_recent_labelled{application="a",model="m",source="served",class="fraud"}', values: 150x30}
      - {series: 'reprise_class_recall_ratio{application="a",model="n",source="served",class="fraud"}', values: 0.45x30}
      - {series: 'reprise_class_recent_recall_ratio{application="a",model="n",source="served",class="fraud"}', values: 0.44x4 0.33x25}
      - {series: 'reprise_class_recent_labelled{application="a",model="n",source="served",class="fraud"}', values: 100x30}
      - {series: 'reprise_class_recall_ratio{application="a",model="o",source="served",class="fraud"}', values: 0.45x30}
      - {series: 'reprise_class_recent_recall_ratio{application="a",model="o",source="served",class="fraud"}', values: 0.44x4 0x25}
      - {series: 'reprise_class_recent_labelled{application="a",model="o",source="served",class="fraud"}', values: 40x30}
    alert_rule_test:
      - {alertname: RepriseRecallDropped, eval_time: 19m, exp_alerts: []}
      - alertname: RepriseRecallDropped
        eval_time: 25m
        exp_alerts:
          - exp_labels: {application: a, model: m, source: served, class: fraud, severity: warning}
            exp_annotations:
              summary: "The recent recall of a class is 30% below its usual."
              runbook: docs/runbook.md#repriserecalldropped

  - name: "ReprisePrecisionDropped: n's fall is within chance, and o has too few labels"
    interval: 1m
    input_series:
      - {series: 'reprise_class_precision_ratio{application="a",model="m",source="served",class="fraud"}', values: 0.45x30}
      - {series: 'reprise_class_recent_precision_ratio{application="a",model="m",source="served",class="fraud"}', values: 0.44x4 0.15x25}
      - {series: 'reprise_class_recent_predicted{application="a",model="m",source="served",class="fraud"}', values: 150x30}
      - {series: 'reprise_class_precision_ratio{application="a",model="n",source="served",class="fraud"}', values: 0.45x30}
      - {series: 'reprise_class_recent_precision_ratio{application="a",model="n",source="served",class="fraud"}', values: 0.44x4 0.33x25}
      - {series: 'reprise_class_recent_predicted{application="a",model="n",source="served",class="fraud"}', values: 100x30}
      - {series: 'reprise_class_precision_ratio{application="a",model="o",source="served",class="fraud"}', values: 0.45x30}
      - {series: 'reprise_class_recent_precision_ratio{application="a",model="o",source="served",class="fraud"}', values: 0.44x4 0x25}
      - {series: 'reprise_class_recent_predicted{application="a",model="o",source="served",class="fraud"}', values: 40x30}
    alert_rule_test:
      - {alertname: ReprisePrecisionDropped, eval_time: 19m, exp_alerts: []}
      - alertname: ReprisePrecisionDropped
        eval_time: 25m
        exp_alerts:
          - exp_labels: {application: a, model: m, source: served, class: fraud, severity: warning}
            exp_annotations:
              summary: "The recent precision of a class is 30% below its usual."
              runbook: docs/runbook.md#repriseprecisiondropped

  - name: "RepriseEstimateDropped: n was never sure"
    interval: 5m
    input_series:
      - {series: 'reprise_model_estimated_accuracy_ratio{application="a",model="m"}', values: 0.95x47 0.6x12}
      - {series: 'reprise_model_estimated_accuracy_ratio{application="a",model="n"}', values: 0.6x60}
    alert_rule_test:
      - {alertname: RepriseEstimateDropped, eval_time: 255m, exp_alerts: []}
      - alertname: RepriseEstimateDropped
        eval_time: 290m
        exp_alerts:
          - exp_labels: {application: a, model: m, severity: warning}
            exp_annotations:
              summary: "The model is much less sure of its predictions than over the last day."
              runbook: docs/runbook.md#repriseestimatedropped

  - name: "RepriseDrift: b's shard moves to another worker with its counts, and has only warnings"
    interval: 1m
    input_series:
      - {series: 'reprise_drift_events_total{application="a",kind="drift"}', values: 0x9 1x10}
      - {series: 'reprise_drift_events_total{application="b",kind="drift",instance="1"}', values: 8x5 stale}
      - {series: 'reprise_drift_events_total{application="b",kind="drift",instance="2"}', values: _x6 8x14}
      - {series: 'reprise_drift_events_total{application="b",kind="warning"}', values: 0+1x20}
    alert_rule_test:
      - {alertname: RepriseDrift, eval_time: 9m, exp_alerts: []}
      - alertname: RepriseDrift
        eval_time: 12m
        exp_alerts:
          - exp_labels: {application: a, severity: info}
            exp_annotations:
              summary: "A model of a has drifted."
              runbook: docs/runbook.md#reprisedrift

  - name: "RepriseModelFailed: running models do not count"
    interval: 1m
    input_series:
      - {series: 'reprise_models{application="a",mode="failed"}', values: 0 0 2 2}
      - {series: 'reprise_models{application="a",mode="running"}', values: 5 5 3 3}
    alert_rule_test:
      - {alertname: RepriseModelFailed, eval_time: 1m, exp_alerts: []}
      - alertname: RepriseModelFailed
        eval_time: 3m
        exp_alerts:
          - exp_labels: {application: a, severity: critical}
            exp_annotations:
              summary: "Models that have failed, and predict null: 2."
              runbook: docs/runbook.md#reprisemodelfailed

  - name: "RepriseModelLeftFrozen: b's was let go"
    interval: 5m
    input_series:
      - {series: 'reprise_models{application="a",mode="frozen"}', values: 1x310}
      - {series: 'reprise_models{application="b",mode="frozen"}', values: 1x100 0x210}
    alert_rule_test:
      - {alertname: RepriseModelLeftFrozen, eval_time: 23h, exp_alerts: []}
      - alertname: RepriseModelLeftFrozen
        eval_time: 25h
        exp_alerts:
          - exp_labels: {application: a, severity: info}
            exp_annotations:
              summary: "A model of a has been frozen for a day."
              runbook: docs/runbook.md#reprisemodelleftfrozen

  - name: "RepriseBoundHit: forgetting old instances is normal"
    interval: 1m
    input_series:
      - {series: 'reprise_bound_hits_total{application="a",setting="models.max_classes"}', values: 0x5 3x5}
      - {series: 'reprise_bound_hits_total{application="a",setting="memory.max_waiting"}', values: 0+1000x11}
      - {series: 'reprise_bound_hits_total{application="a",setting="memory.max_answered"}', values: 0+1000x11}
    alert_rule_test:
      - {alertname: RepriseBoundHit, eval_time: 5m, exp_alerts: []}
      - alertname: RepriseBoundHit
        eval_time: 8m
        exp_alerts:
          - exp_labels: {application: a, setting: models.max_classes, severity: warning}
            exp_annotations:
              summary: "models.max_classes is reached, and data is being refused, dropped or merged."
              runbook: docs/runbook.md#repriseboundhit
