"""Every metric, under the question that it answers. docs/metrics.md lists the same."""

from collections.abc import Callable
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from stream_app.monitoring.metrics.readings import Histogram

PREFIX = "reprise_"

# What a metric is read from, and the labels that tell one of those from another.
WORKER, OWNER, SHARD, MODEL, SOURCE, CLASS = "worker", "owner", "shard", "model", "source", "class"
SCOPE_LABELS = {
    WORKER: (),
    OWNER: ("shard",),  # a `Readings`, which starts afresh with each recovery
    SHARD: ("shard",),  # the Engine's statistics, and in the scopes below their parts
    MODEL: ("model",),
    SOURCE: ("model", "source"),
    CLASS: ("model", "source", "class"),
}
EVENT_KINDS = ("warning", "cleared", "drift", "new_class", "control")
DRIFT_SORTS = [(evidence, action) for evidence in ("labels", "inputs") for action in ("new", "reuse", "none")]


class Metric(NamedTuple):
    name: str
    scope: str
    read: Callable[[Any], Any]  # a value or None; with `by`, a dict of them by those labels' values
    help: str
    by: tuple[str, ...] = ()
    is_histogram: bool = False

    @property
    def type(self) -> str:
        return "histogram" if self.is_histogram else "counter" if self.name.endswith("_total") else "gauge"

    @property
    def labels(self) -> tuple[str, ...]:
        return SCOPE_LABELS[self.scope] + self.by


def _fates(account: dict[str, int]) -> dict[str, int]:
    return {fate: count for fate, count in account.items() if fate not in ("in", "waiting")}


def _bounds(figure: str) -> Callable[[Any], dict[str, float]]:
    return lambda shard: {setting: bound[figure] for setting, bound in shard["bounds"].items()}


def _events_by_kind(shard: Any) -> dict[str, int]:
    """Every series is there from the start, or `increase` would miss its first event."""
    return {kind: sum(row["count"] for row in shard["drift_events"] if row["kind"] == kind) for kind in EVENT_KINDS}


def _drifts(model: Any) -> dict[tuple[str, str], int]:
    drifts = (row for row in model["drift_events"] if row["kind"] == "drift")
    return dict.fromkeys(DRIFT_SORTS, 0) | {(row["evidence"], row["action"]): row["count"] for row in drifts}


# fmt: off
CATALOGUE = {
    "Is it moving?": [
        Metric("info", WORKER, lambda worker: {(worker.version, worker.strategy): 1},
               "Always 1.", by=("version", "strategy")),
        Metric("ready", WORKER, attrgetter("is_ready"), "1 while /readyz passes."),
        Metric("healthy", WORKER, attrgetter("is_healthy"), "1 while /healthz passes."),
        Metric("stalled", WORKER, attrgetter("stalls"),
               "1 for what holds up a shard or, without a shard, the worker.", by=("shard", "cause")),
        Metric("shards", WORKER, attrgetter("shards"), "The shards that the application has."),
        Metric("shard_serving", OWNER, lambda owner: owner.recovery_seconds is not None,
               "1 for a shard that this worker serves, 0 for one that it is recovering."),
        Metric("recovery_ratio", OWNER, attrgetter("recovered_share"), "The share of its state that has been read."),
        Metric("recovery_seconds", OWNER, attrgetter("recovery_seconds"), "How long that recovery took."),
        Metric("predictions_total", SHARD, lambda shard: shard["instances"]["predicted"], "Predictions."),
        Metric("lag_records", OWNER, attrgetter("lag"),
               "Offsets between the shard's place in an input topic and that topic's end.", by=("topic",)),
        Metric("prediction_latency_seconds", OWNER, attrgetter("latency"),
               "From an instance's timestamp to the commit of its prediction.", is_histogram=True),
        Metric("commit_seconds", OWNER, attrgetter("commits"),
               "How long a transaction takes to write and commit.", is_histogram=True),
        Metric("dead_letters_total", OWNER, attrgetter("dead_letters"),
               "Dead letters, by the topic that they came from.", by=("topic", "reason")),
        Metric("unreadable_values_total", SHARD, itemgetter("unreadable_values"),
               "Values of numeric features that were no number, and were taken as missing."),
    ],
    "Are labels joining?": [
        Metric("instances_in_total", SHARD, lambda shard: shard["instances"]["in"], "Records of the instances topic."),
        Metric("instances_total", SHARD, lambda shard: _fates(shard["instances"]),
               "What became of them: predicted, history, duplicate, rejected or skipped.", by=("fate",)),
        Metric("labels_in_total", SHARD, lambda shard: shard["labels"]["in"], "Records of the labels topic."),
        Metric("labels_total", SHARD, lambda shard: _fates(shard["labels"]),
               "What became of them: joined, duplicate, corrected, withdrawn, unmatched, rejected or skipped.",
               by=("fate",)),
        Metric("labels_waiting", SHARD, lambda shard: shard["labels"]["waiting"],
               "Labels that wait for their instance."),
        Metric("labels_late_total", SHARD, itemgetter("late_labels"),
               "Labels that came after their instance had expired, estimated from a sample."),
        Metric("labels_thinned_total", SHARD, itemgetter("thinned_labels"),
               "Labels that joined and were not learned, because those of another class come too late."),
        Metric("labels_presumed_total", SHARD, itemgetter("presumed_labels"),
               "Instances that were given the class of labelling.silence_means."),
        Metric("silence_after_seconds", WORKER, attrgetter("silence_after_seconds"),
               "The setting labelling.silence_after, or 0 without one."),
        Metric("instances_waiting", SHARD, lambda shard: shard["memory"]["waiting"],
               "Instances that wait for a label."),
        Metric("instances_expired_total", SHARD, itemgetter("expired"), "Instances that were forgotten unlabelled."),
        Metric("label_delay_seconds", SHARD, lambda shard: Histogram(**shard["label_delay"]),
               "From an instance's timestamp to its label's.", is_histogram=True),
        Metric("model_predictions_total", MODEL, itemgetter("predictions"), "The model's predictions."),
        Metric("model_coverage_ratio", MODEL, itemgetter("coverage"), "The share of them that has been scored."),
    ],
    "Is it good?": [
        Metric("model_recent_accuracy_ratio", SOURCE, itemgetter("recent_accuracy"),
               "Accuracy over about the last 1,000 labels."),
        Metric("model_recent_labelled", SOURCE, itemgetter("recent_labelled"), "How many labels that rests on."),
        Metric("model_estimated_accuracy_ratio", MODEL, itemgetter("estimated_accuracy"),
               "Accuracy without labels: the mean probability of the served class over about 1,000 predictions."),
        Metric("model_accuracy_ratio", SOURCE, itemgetter("accuracy"), "Accuracy over all labels."),
        Metric("model_kappa", SOURCE, itemgetter("kappa"), "Cohen's kappa over all labels."),
        Metric("model_log_loss", SOURCE, itemgetter("log_loss"), "Log loss over all labels."),
        Metric("model_recent_log_loss", SOURCE, itemgetter("recent_log_loss"), "Log loss over about the last 1,000."),
        Metric("model_labelled", SOURCE, itemgetter("labelled"), "Predictions that have been scored."),
        Metric("model_right", SOURCE, itemgetter("right"), "Those that were right."),
        Metric("model_null", SOURCE, itemgetter("null"), "Those that were null."),
        Metric("class_precision_ratio", CLASS, itemgetter("precision"), "Precision over all labels."),
        Metric("class_recall_ratio", CLASS, itemgetter("recall"), "Recall over all labels, without null predictions."),
        Metric("class_roc_auc", CLASS, itemgetter("roc_auc"), "ROC AUC against the other classes, over all labels."),
        Metric("class_average_precision", CLASS, itemgetter("average_precision"), "Average precision over all labels."),
        Metric("class_recent_precision_ratio", CLASS, itemgetter("recent_precision"),
               "Precision over the span of the class's last 100 to 200 labels."),
        Metric("class_recent_recall_ratio", CLASS, itemgetter("recent_recall"), "Recall over that span."),
        Metric("class_recent_roc_auc", CLASS, itemgetter("recent_roc_auc"), "ROC AUC over that span."),
        Metric("class_recent_average_precision", CLASS, itemgetter("recent_average_precision"),
               "Average precision over that span."),
        Metric("class_recent_labelled", CLASS, itemgetter("recent_labelled"), "The class's labels in that span."),
        Metric("class_recent_predicted", CLASS, itemgetter("recent_served"), "Its scored predictions in that span."),
        Metric("class_estimated_precision_ratio", CLASS, lambda it: it.get("estimate", {}).get("precision"),
               "Precision without labels, from the probabilities that were lately served."),
        Metric("class_estimated_recall_ratio", CLASS, lambda it: it.get("estimate", {}).get("recall"),
               "Recall without labels, from the same."),
        Metric("class_labelled", CLASS, itemgetter("labelled"), "Scored predictions whose label is this class."),
        Metric("class_predicted", CLASS, itemgetter("served"), "Scored predictions that named this class."),
        Metric("class_right", CLASS, itemgetter("right"), "Those that named it rightly."),
        Metric("class_null", CLASS, itemgetter("null"), "Null predictions whose label is this class."),
    ],
    "What changed?": [
        Metric("drift_events_total", SHARD, _events_by_kind, "Drift events of all models.", by=("kind",)),
        Metric("model_drifts_total", MODEL, _drifts,
               "The model's drifts. The action reuse brings an earlier concept back.", by=("evidence", "action")),
        Metric("model_reuses", MODEL, itemgetter("reuses"), "Returns to an earlier concept, less those overturned."),
        Metric("model_concept", MODEL, lambda model: model["gauges"]["concept"], "The number of the concept in use."),
        Metric("model_concepts", MODEL, lambda model: model["gauges"]["concepts"], "The concepts that it keeps."),
        Metric("model_version", MODEL, itemgetter("version"), "The labels that it has learned."),
        Metric("model_frozen", MODEL, lambda model: model["mode"] == "frozen", "1 while it is frozen."),
        Metric("label_requests_total", SHARD, itemgetter("label_requests"), "Label requests of all models."),
        Metric("model_label_requests_total", MODEL, itemgetter("label_requests"), "The model's label requests."),
        Metric("model_budget_credit", MODEL, itemgetter("budget_credit"), "Requests that it could make now."),
    ],
    "How big is the state?": [
        Metric("models", SHARD, itemgetter("modes"), "Models that are running, frozen or failed.", by=("mode",)),
        Metric("bound_used", SHARD, _bounds("used"),
               "How much of a bound is used; of a bound on each model, the most that one uses.", by=("setting",)),
        Metric("bound_limit", SHARD, _bounds("limit"), "The value of that setting.", by=("setting",)),
        Metric("bound_hits_total", SHARD, _bounds("hits"),
               "What was refused, dropped, merged or left out for that bound.", by=("setting",)),
        Metric("erasures_pending", SHARD, lambda shard: shard["erasures"]["made"] - shard["erasures"]["cleared"],
               "Withdrawals and forgotten values that may still be in the shard's files."),
        Metric("state_bytes", OWNER, attrgetter("state_bytes"), "The size of the shard's latest snapshot."),
        Metric("snapshots_total", OWNER, attrgetter("snapshots"), "Snapshots."),
        Metric("snapshot_written_bytes_total", OWNER, attrgetter("snapshot_bytes"), "What they wrote."),
        Metric("snapshot_seconds_total", OWNER, attrgetter("snapshot_seconds"), "How long they held the shard up."),
    ],
}
# fmt: on

METRICS = [metric for metrics in CATALOGUE.values() for metric in metrics]
