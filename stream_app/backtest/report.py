"""`report.html`: one file that opens offline."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from stream_app.backtest.summary import FLOORS, Summary, columns_line
from stream_app.backtest.tally import Scorer
from stream_app.monitoring.pages import plots
from stream_app.monitoring.pages.history import NO_CONCEPT, History
from stream_app.monitoring.pages.rendering import page_pieces

PLOTTED_CLASSES = 40


class Rival(NamedTuple):
    summary: Summary
    tally: Scorer


def report(rivals: Sequence[Rival]) -> list[bytes]:
    """Of the first rival, with the others beside it."""
    summary, tally = rivals[0]
    overall = tally.overall
    curves: list[tuple[str, History, Hashable]] = [(r.summary["topology"], r.tally.overall, "right") for r in rivals]
    curves += [(name, overall, key) for key, name in FLOORS.items() if name in summary["floors"]]
    classes = [name for name in summary["classes"] if ("class", name) in overall.series][:PLOTTED_CLASSES]
    models = [
        {
            "name": name,
            "accuracy": plots.accuracy(history),
            "has_concepts": len(set(history.concepts.tolist()) - {NO_CONCEPT}) > 1,
            "concepts": plots.concepts(history),
            "concept_errors": plots.concept_errors(history),
            "indicators": plots.indicators(history),
            "drifts": list(history.drifts),
        }
        for name, history in tally.histories.items()
    ]
    return page_pieces(
        "report.html",
        summary=summary,
        columns=columns_line(summary),
        models=models,
        is_contest=len(rivals) > 1,
        overall=plots.accuracy(overall),
        comparison=plots.comparison(curves),
        q_statistic=plots.q_statistic(curves),
        classes=plots.classes(overall, classes),
        labels_spent=plots.labels_spent(overall),
    )
