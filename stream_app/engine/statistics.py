"""A shard's counts, bounds and quality as plain data, for metrics, pages and summaries."""

from typing import Any

import numpy as np

from stream_app.core.rows import Shape
from stream_app.engine.models.directory import FAILED, MODES
from stream_app.engine.quality.figures import FEWEST_TO_RANK, quality_of, recent_figures
from stream_app.engine.quality.scores import DELAY_EDGES
from stream_app.engine.shard_state import ALL_MODELS, OVERTURNED, ShardState
from stream_app.events.batch import INSTANCE, LABEL, REJECTED, SKIPPED
from stream_app.events.features.names import shape_of

Statistics = dict[str, Any]


def _bound(used: float, limit: int, hits: int) -> Statistics:
    return {"used": used, "limit": limit, "hits": hits}


def _accounts(shard: ShardState, counts: dict[str, int], early: int) -> Statistics:
    """In each, `in` is the sum of the others."""
    intake = shard.admission.directory.intake

    def account(kind: int, refused_later: int = 0, **fates: int) -> Statistics:
        rejected, skipped = intake[kind, [REJECTED, SKIPPED]].tolist()
        rejected += refused_later
        return {"in": int(intake[kind].sum()), **fates, "rejected": rejected, "skipped": skipped}

    labels = {name: counts[name] for name in ("joined", "corrected", "withdrawn", "unmatched")}
    return {
        "instances": account(
            INSTANCE, predicted=counts["predicted"], history=counts["history"], duplicate=counts["duplicate_instances"]
        ),
        "labels": account(
            LABEL, counts["rejected_labels"], waiting=early, duplicate=counts["duplicate_labels"], **labels
        ),
    }


def _bounds(shard: ShardState, counts: dict[str, int], sizes: dict[str, Any]) -> Statistics:
    """By setting. For a bound on each model, `used` is the most that any model in memory uses."""
    memory, models, features = shard.topology.memory, shard.topology.models, shard.topology.features
    admission, encoding = shard.admission, shard.encoder.counts()
    shapes = [shape_of(model.schema, 0) for model in shard.cache.ready()]
    columns, terms = (max((getattr(shape, size) for shape in shapes), default=0) for size in ("columns", "terms"))
    classes = int(admission.directory.models["labelled_codes"].max(initial=0))
    gauges, largest = shard.cache.gauges(), max((model.size for model in shard.cache.ready()), default=0)
    bounds = {
        **{
            f"memory.max_{name}": _bound(used, getattr(memory, f"max_{name}"), counts[f"over_max_{name}"])
            for name, used in sizes.items()
        },
        "models.max_models": _bound(len(admission.model_names), models.max_models, admission.refused["max_models"]),
        "models.max_classes": _bound(classes, models.max_classes, counts["over_max_classes"]),
        "models.max_in_memory": _bound(len(shapes), models.max_in_memory, shard.cache.over_max_in_memory),
        "models.max_megabytes": _bound(largest / 2**20, models.max_megabytes, int(gauges["terms_pruned"])),
        "models.max_total_megabytes": _bound(
            shard.cache.ready_total.bytes / 2**20, models.max_total_megabytes, shard.cache.over_max_bytes
        ),
        "features.max_columns": _bound(columns, features.max_columns, encoding["over_max_columns"]),
        "features.max_terms": _bound(terms, features.max_terms, encoding["over_max_terms"]),
    }
    if max_concepts := getattr(shard.topology.strategy, "max_concepts", None):
        bounds["strategy.max_concepts"] = _bound(gauges["concepts"], max_concepts, int(gauges["concepts_forgotten"]))
    return bounds


def _drift_counts(shard: ShardState, owner: str) -> list[Statistics]:
    return [
        dict(zip(("kind", "evidence", "action"), key.split("/"), strict=True), count=count)
        for key, count in shard.drift_counts.get(owner, {}).items()
        if key != OVERTURNED
    ]


def _reuses(shard: ShardState, owner: str) -> int:
    """The returns to a known concept that have not been taken back."""
    counts = shard.drift_counts.get(owner, {})
    return max(0, sum(count for key, count in counts.items() if key.endswith("/reuse")) - counts.get(OVERTURNED, 0))


def model_statistics(shard: ShardState, number: int) -> Statistics:
    admission, model = shard.admission, shard.cache.peek(number)
    record, codes = admission.directory.models[number], admission.directory.codes[: len(admission.class_names)]
    classes = {code: admission.class_names[code] for code in np.flatnonzero(codes["model"] == number).tolist()}
    return {
        "mode": MODES[record["mode"]],
        "seen": int(record["seen"]),
        "version": int(record["version"]),
        "predictions": int(shard.scores.serving[number]["predictions"].sum()),
        "label_requests": int(shard.budgets[number]["spent"]),
        "budget_credit": float(min(shard.budgets[number]["credit"], shard.topology.labelling.burst)),
        "checkpoints": shard.cache.checkpoints.versions(number),
        "shape": dict(zip(Shape._fields, shape_of(model.schema, int(record["classes"])).sizes, strict=False)),
        "reuses": _reuses(shard, str(number)),
        "gauges": {name: float(value) for name, value in model.strategy.gauges().items()},
        "drift_events": _drift_counts(shard, str(number)),
        **quality_of(shard.scores, number, classes),
    }


def worst_models(shard: ShardState, most: int) -> list[Statistics]:
    """In the order of `worst_first`."""
    names, classes = shard.admission.model_names, shard.admission.class_names
    modes = shard.admission.directory.models["mode"][: len(names)]
    columns = recent_figures(shard.scores, shard.admission.directory.codes["model"][: len(classes)], len(names))
    is_unranked = columns["recent_labelled"] < FEWEST_TO_RANK
    worst = np.nan_to_num(np.fmin(columns["lowest_recall"], columns["recent_accuracy"]))
    order = np.lexsort((worst, is_unranked, modes != FAILED))[:most]
    rows = zip(order.tolist(), *(column[order].tolist() for column in columns.values()), strict=True)
    return [
        {"name": names[number], "mode": MODES[modes[number]]}
        | {"drifts": sum(it["count"] for it in _drift_counts(shard, str(number)) if it["kind"] == "drift")}
        | {key: None if value != value else value for key, value in zip(columns, values, strict=True)}
        | {"lowest_class": classes[code] if (code := columns["lowest_class"][number]) >= 0 else None}
        for number, *values in rows
    ]


def shard_statistics(shard: ShardState, models: int | None) -> Statistics:
    row, names = shard.memory.counts[0], shard.admission.model_names
    counts, sizes = dict(zip(row.dtype.names, row.item(), strict=True)), shard.memory.sizes()
    modes = shard.admission.directory.models["mode"][: len(names)]
    *delays, delay_sum = shard.scores.delays.tolist()
    return {
        **_accounts(shard, counts, sizes["early"]),
        "memory": {name: size for name, size in sizes.items() if name != "gigabytes"},
        "expired": counts["expired_by_age"]
        + sum(counts[f"over_max_{it}"] for it in ("waiting", "megabytes", "gigabytes")),
        "late_labels": counts["late_labels"],
        "thinned_labels": counts["thinned_labels"],
        "erasures": {"made": counts["erasures"], "cleared": int(shard.memory.erasure_schedule[0]["done"])},
        "presumed_labels": counts["presumed"],
        "unreadable_values": shard.encoder.counts()["unreadable"],
        "label_requests": int(shard.budgets["spent"].sum()),
        "label_delay": {"edges": (DELAY_EDGES / 1000).tolist(), "counts": delays, "sum": delay_sum / 1000},
        "drift_events": _drift_counts(shard, ALL_MODELS),
        "reuses": _reuses(shard, ALL_MODELS),
        "bounds": _bounds(shard, counts, sizes),
        "modes": {mode: int((modes == number).sum()) for number, mode in enumerate(MODES)},
        "models": {name: model_statistics(shard, number) for number, name in enumerate(names[:models])},
    }
