"""`report.html`: one file that opens offline."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stream_app.backtest.scorecard import decision_figures
from stream_app.backtest.summary import FLOORS, TABULATED, Summary, columns_line, model_figures
from stream_app.backtest.tally import PLOTTED_CLASSES, Tally
from stream_app.engine.quality.class_windows import EARLIER, PREVIOUS
from stream_app.engine.quality.figures import FEWEST_TO_RANK
from stream_app.monitoring.pages.history import FOLLOWED_CLASSES, compact
from stream_app.monitoring.pages.rendering import page_pieces
from stream_app.settings.topology import Topology

MOST_MODELS = 10_000
HEATMAP_CLASSES, HEATMAP_COLUMNS = 80, 128
ROWS_IN_A_CELL = 15  # of that heatmap, on average; with fewer it shows only noise
TABLE_ROWS_IN_ALL, FEWEST_TABLE_ROWS = 20_000, 4  # of the models' classes, and of their drifts
EARLIEST_DATE = 315_532_800_000  # 1980. Smaller times are counts from some start, and no dates.


class Rival(NamedTuple):
    summary: Summary
    tally: Tally
    topology: Topology


def report(rivals: Sequence[Rival]) -> list[bytes]:
    """Of the first rival, with the others beside it."""
    summary, tally, topology = rivals[0]
    times = tally.overall.sums("time")
    has_dates = "timestamp" in summary["columns"] and times[0] < times[-1] > EARLIEST_DATE
    rare = tally.classes.get(summary["rare_class"])
    overall = dict(tally.overall.timeline(0, rare if rare is None or rare < PLOTTED_CLASSES else None, has_dates))
    overall["series"].pop("class", None)
    overall["rivals"] = [_rival_line(it.summary["topology"], it.tally, "right") for it in rivals]
    overall["rivals"] += [_rival_line(name, tally, key) for key, name in FLOORS.items() if name in summary["floors"]]
    overall["classes"] = _class_shares(summary, tally)
    return page_pieces(
        "report.html",
        summary=summary,
        columns=columns_line(summary),
        is_contest=len(rivals) > 1,
        learns=topology.strategy.kind != "monitor",
        overall=overall,
        curves=_curves(rivals),
        tabulated=TABULATED,
        models=_models(summary, tally, has_dates),
    )


def _rival_line(name: str, tally: Tally, key: str) -> dict[str, Any]:
    return {"name": name, "right": compact(tally.overall.sums(key)), "scored": compact(tally.overall.sums("answered"))}


def _class_shares(summary: Summary, tally: Tally) -> dict[str, Any]:
    bins = tally.overall.used_bins(0)
    columns = min(HEATMAP_COLUMNS, max(8, summary["scored"] // (ROWS_IN_A_CELL * max(1, summary["class_count"]))))
    starts = np.arange(0, bins, -(-bins // columns))
    names = [name for name, it in summary["classes"].items() if it["rows"] and tally.classes[name] < PLOTTED_CLASSES]
    rows = [
        np.add.reduceat(tally.overall.sums("class", 0, tally.classes[it]), starts) for it in names[:HEATMAP_CLASSES]
    ]
    scored = np.add.reduceat(tally.overall.sums("scored"), starts)
    return {
        "names": names[: len(rows)],
        "starts": starts.tolist(),
        "rows": list(map(compact, rows)),
        "all": compact(scored),
    }


def _curves(rivals: Sequence[Rival]) -> list[dict[str, Any]]:
    """For each class that has both kinds of label, the rare one first: its own curve, and then the rivals'."""
    summary, tally, topology = rivals[0]
    others = [(it.summary["topology"], it.tally.served, it.tally.classes) for it in rivals[1:]]
    others += [(FLOORS["carried"], tally.carried, tally.classes)] if summary["carried"] else []
    curves = []
    names = list(summary["classes"])
    for name in sorted(names[::-1] if len(names) == 2 else names, key=lambda name: name != summary["rare_class"]):
        threshold = topology.thresholds().get(name)
        cards = [(summary["topology"], tally.served, tally.classes), *(it for it in others if name in it[2])]
        spans: dict[str, list[dict[str, Any]]] = {}
        for span, first in (("all", EARLIER), ("recent", PREVIOUS)):
            lines = [(rival, card.curve(numbers[name], threshold, first)) for rival, card, numbers in cards]
            if (own := lines[0][1]) and all(own["positives"] < it[0]["positives"] for it in spans.values()):
                spans[span] = [{"name": rival} | curve for rival, curve in lines if curve]
        curves += [{"class": name, "threshold": threshold, "spans": spans}] if spans else []
    return curves


def _models(summary: Summary, tally: Tally, has_dates: bool) -> list[dict[str, Any]]:
    """The worst first: by the recall of the rare class if there is one, else by accuracy."""
    names, rare = list(tally.classes), summary["rare_class"]
    classes: defaultdict[int, dict[str, Any]] = defaultdict(dict)
    for key, counts in zip(tally.pairs, tally.pair_counts.tolist(), strict=False):
        classes[key >> 32][names[key & 0xFFFF_FFFF]] = decision_figures(*counts)
    models: list[dict[str, Any]] = [
        model_figures(tally, number) | {"name": name, "number": number, "rare": classes[number].get(rare)}
        for number, name in enumerate(tally.model_names)
    ]

    def badness(model: dict[str, Any]) -> tuple[bool, float, float]:
        recall = model["rare"] and model["rare"]["recall"]
        return model["scored"] < FEWEST_TO_RANK, 2 if recall is None else recall, model["accuracy"] or 0

    models = sorted(models, key=badness)[:MOST_MODELS]
    most, column = max(FEWEST_TABLE_ROWS, TABLE_ROWS_IN_ALL // len(models)), tally.classes.get(rare)
    for model in models:
        number, history = model["number"], tally.by_model
        largest = sorted(classes[number].items(), key=lambda pair: -pair[1]["rows"])
        model["classes"], model["class_count"] = dict(largest[:most]), len(largest)
        model["events"], model["event_count"] = (
            history.events_of(number, has_dates)[:most],
            history.drift_counts[number],
        )
        followed = column if column is not None and column < FOLLOWED_CLASSES else None
        model["timeline"] = history.timeline(number, followed, has_dates)
    return models
