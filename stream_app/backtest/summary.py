"""A backtest's figures: the content of `summary.json`, and the few lines for the terminal."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stream_app.backtest.notes import notes
from stream_app.backtest.replay import Replay
from stream_app.backtest.scorecard import ROWS
from stream_app.backtest.tally import BY_MODEL, Tally
from stream_app.core.compiled import grown
from stream_app.engine.engine import Engine
from stream_app.engine.quality.ranking import rare_class, ratio
from stream_app.monitoring.pages.history import History

Summary = dict[str, Any]

FLOORS = {"carried": "your model", "majority": "majority class", "last": "last label"}
LISTED = 256
ESTIMATE_WINDOW = 1000
TABULATED = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)  # thresholds


def summarise(replay: Replay, tally: Tally) -> Summary:
    totals, overall, figures = tally.totals, tally.overall, tally.served.figures()
    types = replay.engine.feature_types(tally.model_names[0]) if tally.model_names else {}
    counts, names = tally.served.counts, list(tally.classes)
    largest = np.argsort(-counts[:, ROWS], kind="stable")[:LISTED].tolist()
    numbers = {names[number]: number for number in largest if counts[number].any()}
    classes, estimates = tally.served.class_figures(numbers), grown(tally.estimates, len(names))
    for name, (served, right, expected) in zip(numbers, estimates[list(numbers.values())].tolist(), strict=True):
        classes[name] |= {"estimated_precision": ratio(right, served), "estimated_recall": ratio(right, expected)}
    rare = rare_class({name: it["rows"] for name, it in classes.items()}, replay.topology.thresholds())
    has_rival = tally.carried.counts.any() and not replay.engine.traits.serves_carried
    rows = tally.models[: len(tally.model_names), BY_MODEL.index("rows")]
    summary = {
        "rows": totals["rows"],
        **figures,
        "answered": figures["answered"]
        | {"estimated_accuracy": ratio(overall.sums("confidence").sum(), overall.sums("confidence count").sum())},
        "null_predictions": totals["null"],
        "presumed": totals["presumed"],
        "estimated_accuracy": ratio(tally.confidence, totals["confident"]),
        "estimate_error": _estimate_error(overall),
        "labels": replay.schedule.describe(),
        "labels_used": totals["labels_used"],
        "label_requests": totals["label_requests"],
        "warnings": totals["warning"],
        "drifts": totals["drift"],
        "reuses": totals["reuse"],
        "rows_read": replay.reader.count,
        "dead_letters": totals["dead_letters"],
        "columns": {role: name for role in replay.reader.roles._fields if (name := replay.reader.used.get(role))},
        "features": dict(Counter(types.values())),
        "floors": {
            name: totals[key] / figures["scored"]
            for key, name in FLOORS.items()
            if figures["scored"] and (key != "carried" or has_rival)
        },
        "class_count": int(counts.any(1).sum()),
        "classes": classes,
        "rare_class": rare,
        "thresholds": [] if rare is None else _threshold_table(tally.served.curve(numbers[rare])),
        "carried": tally.carried.figures() | {"classes": tally.carried.class_figures(numbers)} if has_rival else None,
        "model_count": int(np.count_nonzero(rows)),
        "models": {
            tally.model_names[number]: model_figures(tally, number)
            for number in np.argsort(-rows, kind="stable")[:LISTED].tolist()
        },
    }
    return summary | {"notes": notes(replay, tally, summary, types)}


def model_figures(tally: Tally, number: int) -> dict[str, Any]:
    sums = dict(zip(BY_MODEL, tally.models[number].tolist(), strict=True))
    return {
        "rows": int(sums["rows"]),
        "scored": int(sums["scored"]),
        "null_predictions": int(sums["null"]),
        "accuracy": ratio(sums["right"], sums["scored"]),
        "majority_floor": ratio(sums["majority"], sums["scored"]),
        "log_loss": ratio(sums["loss"], sums["ranked"]),
        "drifts": tally.drifts[tally.model_names[number]],
    }


def comparison(summaries: Sequence[Summary]) -> list[dict[str, Any]]:
    """The topologies, and then the first one's floors. The ranking figures are of its rare class."""
    first = summaries[0]

    def ranking(source: Summary) -> dict[str, Any]:
        rare = source["classes"].get(first["rare_class"], {})
        return {"log_loss": source["log_loss"]} | {key: rare.get(key) for key in ("roc_auc", "average_precision")}

    counts = ("accuracy", "labels_used", "drifts", "reuses")
    rivals = [{"name": it["topology"]} | {key: it[key] for key in counts} | ranking(it) for it in summaries]
    return rivals + [
        {"name": name, "accuracy": accuracy} | (ranking(first["carried"]) if name == FLOORS["carried"] else {})
        for name, accuracy in first["floors"].items()
    ]


def feature_importances(engine: Engine, summary: Summary) -> dict[str, float]:
    """The mean over the listed models that can say, weighted by their rows. The strongest come first."""
    totals: defaultdict[str, float] = defaultdict(float)
    rows = 0
    for name, model in summary["models"].items():
        importances = engine.feature_importances(name)
        rows += model["rows"] * bool(importances)
        for feature, importance in importances.items():
            totals[feature] += model["rows"] * importance
    return {it: round(totals[it] / rows, 4) for it in sorted(totals, key=totals.__getitem__, reverse=True)}


def columns_line(summary: Summary) -> str:
    return (
        ", ".join(role if name == role else f"{name} as {role}" for role, name in summary["columns"].items()) or "none"
    )


def summary_lines(summary: Summary) -> Iterator[str]:
    models = f" in {summary['model_count']:,} models" if summary["model_count"] > 1 else ""
    yield f"Rows          {summary['rows']:,}{models}, {summary['class_count']:,} classes"
    yield f"Columns used  {columns_line(summary)}"
    yield f"Features      {', '.join(f'{count:,} {kind}' for kind, count in summary['features'].items()) or 'none'}"
    yield f"Labels used   {summary['labels_used']:,} ({summary['labels']})"
    yield f"Drifts        {summary['drifts']:,}"
    yield f"Reuses        {summary['reuses']:,}"
    if summary["scored"]:
        yield f"Accuracy      {summary['accuracy']:.2%} of {summary['scored']:,} ({summary['topology']})"
        yield from (f"              {rival['accuracy']:.2%} ({rival['name']})" for rival in summary["comparison"][1:])
    if summary["null_predictions"] and (answered := summary["answered"]["accuracy"]) is not None:
        yield f"Null          {summary['null_predictions']:,}; the others are {answered:.2%} right"
    if summary["log_loss"] is not None:
        yield f"Log loss      {summary['log_loss']:.4f}"
    if summary["rare_class"] is not None:
        yield from _rare_lines(summary)
    yield from (f"Note: {note}" for note in summary["notes"])


def _rare_lines(summary: Summary) -> Iterator[str]:
    name, figures = summary["rare_class"], summary["classes"][summary["rare_class"]]
    shown = {
        "precision": "precision",
        "recall": "recall",
        "ROC AUC": "roc_auc",
        "average precision": "average_precision",
    }
    known = (f"{title} {figures[key]:.3f}" for title, key in shown.items() if figures[key] is not None)
    yield f"Rare class    {name}, {figures['rows'] / summary['scored']:.2%} of the rows: {', '.join(known)}"
    if summary["thresholds"]:
        yield "Thresholds    threshold    caught  false alarms  recall  precision"
    for row in summary["thresholds"]:
        precision = "-" if row["precision"] is None else f"{row['precision']:.3f}"
        counts = f"{row['threshold']:23} {row['caught']:9,} {row['false_alarms']:13,}"
        yield f"{counts} {row['recall']:7.3f} {precision:>10}"


def _threshold_table(curve: dict[str, Any] | None) -> list[dict[str, Any]]:
    rows = zip(curve["thresholds"], curve["caught"], curve["false_alarms"], strict=True) if curve else ()
    return [
        {"threshold": threshold, "caught": caught, "false_alarms": false_alarms}
        | {"recall": caught / curve["positives"], "precision": ratio(caught, caught + false_alarms)}
        for threshold, caught, false_alarms in rows
        if curve and threshold in TABULATED
    ]


def _estimate_error(history: History) -> float | None:
    """The mean distance between the estimate and the accuracy, over windows of about ESTIMATE_WINDOW rows."""
    if not history.used_bins(0):
        return None
    starts = np.arange(0, history.used_bins(0), max(1, round(ESTIMATE_WINDOW / history.widths[0])))
    keys = "right", "answered", "confidence", "confidence count"
    right, scored, confidence, confident = (np.add.reduceat(history.sums(key), starts) for key in keys)
    known = scored * confident > 0
    distances = abs(right[known] / scored[known] - confidence[known] / confident[known])
    return ratio(float(distances @ scored[known]), scored[known].sum())
