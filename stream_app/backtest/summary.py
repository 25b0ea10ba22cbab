"""A backtest's figures: the content of `summary.json`, and the few lines for the terminal."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from stream_app.backtest.files.source import quoted
from stream_app.backtest.replay import Replay
from stream_app.backtest.tally import PREDICTED, RIGHT, ROWS, SCORED, Scorer
from stream_app.monitoring.pages.history import History

Summary = dict[str, Any]

FLOORS = {"carried": "your model", "majority": "majority class", "last": "last label"}
LISTED = 256
ESTIMATE_WINDOW = 1000
LIKE_NO_LABEL = {"na", "n/a", "nan", "null", "?", "#n/a"}


def summarise(replay: Replay, tally: Scorer) -> Summary:
    totals, overall = tally.totals, tally.overall
    scored = int(overall.counts("right").sum())
    accuracy = _share(overall.sums("right").sum(), scored)
    types = replay.engine.feature_types(next(iter(tally.histories))) if tally.histories else {}
    classes = tally.classes.largest(SCORED, LISTED)
    chance = _share(
        float(tally.classes.counts[:, SCORED] @ tally.classes.counts[:, PREDICTED].astype(float)), scored**2
    )
    return {
        "rows": totals["rows"],
        "scored": scored,
        "accuracy": accuracy,
        "kappa": None if accuracy is None or chance is None else _share(accuracy - chance, 1 - chance),
        "estimated_accuracy": _share(overall.sums("confidence").sum(), overall.counts("confidence").sum()),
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
            name: _share(overall.sums(key).sum(), overall.counts(key).sum())
            for key, name in FLOORS.items()
            if key in overall.series and not (key == "carried" and _is_monitor(replay))
        },
        "classes": {
            name: {
                "rows": counts[SCORED],
                "predicted": counts[PREDICTED],
                "precision": _share(counts[RIGHT], counts[PREDICTED]),
                "recall": _share(counts[RIGHT], counts[SCORED]),
            }
            for name, counts in classes.items()
        },
        "model_count": int((tally.models.counts[:, ROWS] > 0).sum()),
        "models": {
            name: {
                "rows": counts[ROWS],
                "accuracy": _share(counts[RIGHT], counts[SCORED]),
                "drifts": tally.drifts[name],
            }
            for name, counts in tally.models.largest(ROWS, LISTED).items()
        },
        "notes": [*replay.reader.notes(), *replay.schedule.notes(), *_notes(replay, tally, list(classes), types)],
    }


def columns_line(summary: Summary) -> str:
    return (
        ", ".join(role if name == role else f"{name} as {role}" for role, name in summary["columns"].items()) or "none"
    )


def summary_lines(summary: Summary) -> Iterator[str]:
    models = f" in {summary['model_count']:,} models" if summary["model_count"] > 1 else ""
    yield f"Rows          {summary['rows']:,}{models}, {len(summary['classes']):,} classes"
    yield f"Columns used  {columns_line(summary)}"
    yield f"Features      {', '.join(f'{count:,} {kind}' for kind, count in summary['features'].items()) or 'none'}"
    yield f"Labels used   {summary['labels_used']:,} ({summary['labels']})"
    yield f"Drifts        {summary['drifts']:,}, of which {summary['reuses']:,} reused a concept"
    if summary["scored"]:
        yield f"Accuracy      {summary['accuracy']:.2%} of {summary['scored']:,} ({summary['topology']})"
        yield from (f"              {rival['accuracy']:.2%} ({rival['name']})" for rival in summary["comparison"][1:])
    yield from (f"Note: {note}" for note in summary["notes"])


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _estimate_error(history: History) -> float | None:
    """The mean distance between the estimate and the accuracy, over windows of about ESTIMATE_WINDOW rows."""
    starts = np.arange(0, len(history.ends()), max(1, round(ESTIMATE_WINDOW / history.width)))
    right, scored, confidence, confident = (
        np.add.reduceat(figures(key), starts)
        for key in ("right", "confidence")
        for figures in (history.sums, history.counts)
    )
    known = scored * confident > 0
    distances = abs(right[known] / scored[known] - confidence[known] / confident[known])
    return _share(float(distances @ scored[known]), scored[known].sum())


def _is_monitor(replay: Replay) -> bool:
    """Its predictions are those that the rows carry."""
    return replay.topology.strategy.kind == "monitor"


def _notes(replay: Replay, tally: Scorer, classes: list[str], types: dict[str, str]) -> Iterator[str]:
    if _is_monitor(replay) and "carried" not in tally.overall.series:
        yield "No labelled row carries a prediction to watch. Name your model's column with --prediction-column."
    if letter := tally.first_dead_letter:
        yield f"Dead letters: {tally.totals['dead_letters']:,}. The first: {letter['detail']}"
    if replay.failures:
        yield f"Models that failed, and served null from then on: {len(replay.failures)}. {replay.failures[0]}"
    statistics = replay.engine.statistics(models=0)
    if replay.topology.labelling.silence_means is not None and (expired := statistics["expired"]):
        yield f"{expired:,} rows were forgotten within labelling.silence_after, and not learned. Raise memory.max_*."
    if repeated := statistics["instances"]["duplicate"]:
        yield f"{repeated:,} rows repeat an earlier id and were skipped. To number the rows, pass --id-column none."
    declared = replay.topology.features.types
    if codes := [
        name for name in replay.reader.quoted_numbers if types.get(name) == "category" and name not in declared
    ]:
        yield f"{quoted(codes)}: whole numbers in quotes were read as categories. features.types can say otherwise."
    if doubtful := [name for name in classes if name.lower() in LIKE_NO_LABEL]:
        yield f"{quoted(doubtful)} counts as a class. For a row with no label, leave the cell empty."
    spellings: dict[str, list[str]] = {}
    for name in classes:
        plain = re.sub(r"^\s+|[\s.\0]+$", "", unicodedata.normalize("NFKC", name).casefold())
        spellings.setdefault(plain, []).append(name)
    if alike := next((names for names in spellings.values() if len(names) > 1), None):
        yield f"{quoted(alike)} count as different classes. To join them, set messages.class_aliases."
