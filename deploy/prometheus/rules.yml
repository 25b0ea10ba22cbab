# Each alert has an entry in docs/runbook.md. `promtool test rules rules_test.yml` tests them.
groups:
  - name: reprise-moving
    rules:
      - alert: RepriseDown
        expr: |
          max by (application) (max_over_time(reprise_info[1d]))
          unless on (application) reprise_info
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No worker of {{ $labels.application }} answers."
          runbook: docs/runbook.md#reprisedown

      - alert: RepriseShardUnserved
        expr: |
          max by (application) (reprise_shards)
          - (
            sum by (application) (max by (application, shard) (reprise_shard_serving))
            or 0 * max by (application) (reprise_shards)
          ) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No worker serves {{ $value }} of the shards of {{ $labels.application }}."
          runbook: docs/runbook.md#repriseshardunserved

      # A shard that fails again and again moves between causes and workers, so neither resets the wait.
      - alert: RepriseShardStalled
        expr: max by (application, shard) (max_over_time(reprise_stalled{cause!="recovering"}[1m]))
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.application }} makes no progress{{ with $labels.shard }} in shard {{ . }}{{ end }}."
          cause: >-
            {{ range printf "max by (cause) (reprise_stalled{application='%s',shard='%s'})"
            $labels.application $labels.shard | query }}{{ .Labels.cause }}{{ end }}
          runbook: docs/runbook.md#repriseshardstalled

      - alert: RepriseWorkerStuck
        expr: reprise_healthy == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A shard on {{ $labels.instance }} is stuck."
          runbook: docs/runbook.md#repriseworkerstuck

      - alert: RepriseWorkerNotReady
        expr: reprise_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is not ready."
          runbook: docs/runbook.md#repriseworkernotready

      - alert: RepriseFallingBehind
        expr: |
          sum by (application, shard) (reprise_lag_records) > 1000
          and sum by (application, shard) (deriv(reprise_lag_records[10m])) >= 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Shard {{ $labels.shard }} is {{ $value }} records behind, and is not catching up."
          runbook: docs/runbook.md#reprisefallingbehind

      - alert: RepriseNoInstances
        expr: |
          sum by (application) (increase(reprise_instances_in_total[1h])) == 0
          and on (application) reprise_info offset 1h
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.application }} has had no instance for an hour."
          runbook: docs/runbook.md#reprisenoinstances

      - alert: RepriseRecordsRejected
        expr: |
          sum by (application) (rate(reprise_instances_total{fate="rejected"}[10m]))
            / sum by (application) (rate(reprise_instances_in_total[10m])) > 0.01
          or
          sum by (application) (rate(reprise_labels_total{fate="rejected"}[10m]))
            / sum by (application) (rate(reprise_labels_in_total[10m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of an input's records are dead letters."
          runbook: docs/runbook.md#repriserecordsrejected

  - name: reprise-joining
    rules:
      - alert: RepriseLabelsNotJoining
        expr: |
          1 - sum by (application) (rate(reprise_labels_total{fate!="unmatched"}[30m]))
            / sum by (application) (rate(reprise_labels_in_total[30m])) > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of labels find no instance."
          runbook: docs/runbook.md#repriselabelsnotjoining

      - alert: RepriseLabelsTooLate
        expr: |
          sum by (application) (increase(reprise_labels_late_total[6h]))
            / sum by (application) (increase(reprise_labels_in_total[6h])) > 0.05
          or sum by (application) (increase(reprise_labels_thinned_total[6h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Labels of {{ $labels.application }} come after short-term memory has dropped their instances."
          runbook: docs/runbook.md#repriselabelstoolate

      - alert: RepriseLabelsStopped
        expr: |
          sum by (application) (increase(reprise_labels_in_total[6h])) == 0
          and sum by (application) (reprise_labels_in_total offset 6h) > 0
          and sum by (application) (increase(reprise_predictions_total[1h])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.application }} predicts, but has had no label for six hours."
          runbook: docs/runbook.md#repriselabelsstopped

      - alert: RepriseSilenceCutShort
        expr: |
          sum by (application) (increase(reprise_instances_expired_total[15m])) > 0
          and on (application) reprise_silence_after_seconds > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.application }} forgets instances before their silence is over, and does not learn them."
          runbook: docs/runbook.md#reprisesilencecutshort

  - name: reprise-quality
    rules:
      - alert: RepriseAccuracyDropped
        expr: |
          max by (application, model, source) (
            reprise_model_accuracy_ratio - reprise_model_recent_accuracy_ratio > 0.1
            and reprise_model_recent_labelled >= 500
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Recent accuracy is {{ $value | humanizePercentage }} below the model's usual."
          runbook: docs/runbook.md#repriseaccuracydropped

      # By 10 points and by 3.5 standard errors, as a rare class's recent figures rest on few labels.
      - alert: RepriseRecallDropped
        expr: |
          max by (application, model, source, class) (
            reprise_class_recall_ratio - reprise_class_recent_recall_ratio > 0.1
            > 3.5 * sqrt(reprise_class_recall_ratio * (1 - reprise_class_recall_ratio) / reprise_class_recent_labelled)
            and reprise_class_recent_labelled >= 50
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The recent recall of a class is {{ $value | humanizePercentage }} below its usual."
          runbook: docs/runbook.md#repriserecalldropped

      - alert: ReprisePrecisionDropped
        expr: |
          max by (application, model, source, class) (
            reprise_class_precision_ratio - reprise_class_recent_precision_ratio > 0.1
            > 3.5 * sqrt(reprise_class_precision_ratio * (1 - reprise_class_precision_ratio) / reprise_class_recent_predicted)
            and reprise_class_recent_predicted >= 50
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The recent precision of a class is {{ $value | humanizePercentage }} below its usual."
          runbook: docs/runbook.md#repriseprecisiondropped

      - alert: RepriseEstimateDropped
        expr: |
          avg by (application, model) (avg_over_time(reprise_model_estimated_accuracy_ratio[1d]))
          - avg by (application, model) (reprise_model_estimated_accuracy_ratio) > 0.1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The model is much less sure of its predictions than over the last day."
          runbook: docs/runbook.md#repriseestimatedropped

  - name: reprise-changes
    rules:
      - alert: RepriseDrift
        expr: sum by (application) (increase(reprise_drift_events_total{kind="drift"}[15m])) > 0
        labels: {severity: info}
        annotations:
          summary: "A model of {{ $labels.application }} has drifted."
          runbook: docs/runbook.md#reprisedrift

      - alert: RepriseModelFailed
        expr: sum by (application) (reprise_models{mode="failed"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "Models that have failed, and predict null: {{ $value }}."
          runbook: docs/runbook.md#reprisemodelfailed

      - alert: RepriseModelLeftFrozen
        expr: sum by (application) (reprise_models{mode="frozen"}) > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: "A model of {{ $labels.application }} has been frozen for a day."
          runbook: docs/runbook.md#reprisemodelleftfrozen

  - name: reprise-state
    rules:
      - alert: RepriseBoundHit
        expr: |
          sum by (application, setting) (increase(reprise_bound_hits_total{
            setting=~"memory.max_(megabytes|early)|models.max_(models|classes)|features.max_.*"
          }[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.setting }} is reached, and data is being refused, dropped or merged."
          runbook: docs/runbook.md#repriseboundhit
