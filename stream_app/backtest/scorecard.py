"""The quality of one source's predictions over a whole file: Reprise's, or those that the rows carry."""

from typing import Any, NamedTuple

import numpy as np

from stream_app.core.compiled import Array, fast_kernel, grown, single
from stream_app.core.decisions import PROBABILITY_SCALE
from stream_app.engine.quality.class_windows import (
    EARLIER,
    LISTED,
    TOTALS,
    admit_label,
    class_windows_record,
    count_label,
    log_loss,
)
from stream_app.engine.quality.ranking import histograms_since, ratio, window_figures
from stream_app.events.columns import NO_NAME

RECENT_ROWS = 1000
MOST_RANKED = 1024  # classes, at 37 kB each. Further ones share a last place, and get no such figures.

# In millionths: two significant digits near 0 and 1, and three between. The counts at an edge are exact.
_LOW = np.concatenate([np.arange(1, 100), *(np.arange(10, 100) * 10**power for power in (1, 2, 3))])
_EDGES = np.concatenate([_LOW, np.arange(100_000, 900_001, 1000), PROBABILITY_SCALE - _LOW[::-1], [PROBABILITY_SCALE]])
EDGES = _EDGES / PROBABILITY_SCALE
CLASS_WINDOWS = class_windows_record(len(EDGES) + 1)


def _is_round(millionths: int) -> bool:
    rest = PROBABILITY_SCALE - millionths
    digits = len(str(rest if rest < 10_000 else millionths).rstrip("0"))
    return digits <= (2 if millionths >= 1000 and rest >= 10_000 else 1)


OFFERED = np.flatnonzero(list(map(_is_round, _EDGES.tolist())))  # the edges that a report offers as thresholds
ROWS, NULL, PREDICTED, RIGHT = range(4)


class Answers(NamedTuple):
    """A chunk's predictions, with the file's numbers for classes."""

    classes: Array  # NO_NAME where there is none
    starts: Array  # one more than there are rows
    listed: Array  # LISTED: the probabilities, row after row

    @staticmethod
    def of(classes: Array, rows: Array, codes: Array, probabilities: Array) -> Answers:
        """`rows`, in order, say whose each probability is. They are rounded as they are published."""
        listed = np.empty(len(rows), LISTED)
        listed["code"] = np.minimum(codes, MOST_RANKED)
        listed["probability"] = np.rint(probabilities.astype(np.float64) * PROBABILITY_SCALE) / PROBABILITY_SCALE
        return Answers(classes, np.searchsorted(rows, np.arange(len(classes) + 1)), listed)

    @property
    def is_null(self) -> Array:
        return (self.classes == NO_NAME) & (self.starts[1:] == self.starts[:-1])


@fast_kernel
def _rank(
    windows: Array, totals: Array, answers: Answers, truths: Array, first: int, classes: int, losses: Array
) -> None:
    for row in range(len(truths)):
        listed = answers.listed[answers.starts[row] : answers.starts[row + 1]]
        served, label = min(answers.classes[row], MOST_RANKED), min(truths[row], MOST_RANKED)
        if label != NO_NAME and (served != NO_NAME or len(listed) > 0):
            admit_label(windows, totals[0], listed, served, label, 1.0, first + row)
            count_label(windows, EDGES, listed, served, label, 1.0, first + row)
            if len(listed) > 0:
                losses[row] = log_loss(listed, label, classes, 1 / PROBABILITY_SCALE)


class Scorecard:
    def __init__(self) -> None:
        self.counts = np.zeros((0, 4), np.int64)  # by class, of the rows with a label
        self._windows, self._totals = np.zeros(0, CLASS_WINDOWS), single(TOTALS)
        self._rows, self._loss = 0, 0.0
        self._recent = np.zeros((2, 0))  # of the last rows with a label: whether each was right, and its loss

    def add(self, answers: Answers, truths: Array, classes: int) -> Array:
        """`classes` is how many the file has shown so far. Returns each row's log loss, or NaN."""
        self.counts, self._windows = grown(self.counts, classes), grown(self._windows, min(classes, MOST_RANKED + 1))
        losses, is_scored = np.full(len(truths), np.nan), truths != NO_NAME
        _rank(self._windows, self._totals, answers, truths, self._rows, classes, losses)
        self._rows, self._loss = self._rows + len(truths), self._loss + float(np.nansum(losses))
        truths, served, is_null = truths[is_scored], answers.classes[is_scored], answers.is_null[is_scored]
        for what, codes in enumerate((truths, truths[is_null], served[served != NO_NAME], truths[served == truths])):
            self.counts[:, what] += np.bincount(codes, minlength=len(self.counts))
        self._recent = np.hstack([self._recent, [served == truths, losses[is_scored]]])[:, -RECENT_ROWS:]
        return losses

    def figures(self) -> dict[str, Any]:
        rows, null, _, right = self.counts.sum(0).tolist()
        by_chance = (1.0 * self.counts[:, PREDICTED]) @ self.counts[:, [ROWS, NULL]]
        were_right, losses = self._recent
        return {
            "scored": rows,
            **_agreement(right, rows, by_chance[0]),
            "answered": _agreement(right, rows - null, by_chance[0] - by_chance[1]),
            "log_loss": ratio(self._loss, self._totals["ranked"][0]),
            "recent_accuracy": ratio(were_right.sum(), len(were_right)),
            "recent_log_loss": ratio(np.nansum(losses), np.count_nonzero(~np.isnan(losses))),
        }

    def class_figures(self, classes: dict[str, int]) -> dict[str, dict[str, Any]]:
        """`classes` gives each name's number."""
        numbers = np.array(list(classes.values()), np.int64)
        highest = int(numbers.max(initial=0))
        windows = grown(self._windows, min(highest, MOST_RANKED) + 1)[np.minimum(numbers, MOST_RANKED)]
        windows[numbers >= MOST_RANKED] = 0
        counts = grown(self.counts, highest + 1)[numbers].tolist()
        rankings = window_figures(windows, self._totals[0], are_ties=True)
        return {
            name: decision_figures(*it) | ranking for name, it, ranking in zip(classes, counts, rankings, strict=True)
        }

    def curve(self, number: int, also: float | None = None, first: int = EARLIER) -> dict[str, Any] | None:
        """What each threshold would have caught of a class, and its false alarms, from window `first` on.

        `also` adds the edge that is nearest to it.
        """
        if number >= min(MOST_RANKED, len(self._windows)):
            return None
        counts = np.concatenate(histograms_since(self._windows[number : number + 1], self._totals[0], first))
        caught, false_alarms = counts[:, ::-1].cumsum(1)[:, ::-1].round().astype(np.int64)
        if not caught[0] or not false_alarms[0]:
            return None
        edges = OFFERED if also is None else np.union1d(OFFERED, abs(EDGES - also).argmin())
        return {
            "positives": int(caught[0]),
            "negatives": int(false_alarms[0]),
            "thresholds": EDGES[edges].tolist(),
            "caught": caught[edges + 1].tolist(),
            "false_alarms": false_alarms[edges + 1].tolist(),
        }


def _agreement(right: int, rows: int, by_chance: float) -> dict[str, float | None]:
    """`by_chance` is the sum over the classes of their predictions times their rows."""
    return {"accuracy": ratio(right, rows), "kappa": ratio(right * rows - by_chance, rows**2 - by_chance)}


def decision_figures(rows: int, null: int, predicted: int, right: int) -> dict[str, Any]:
    """A null prediction is no miss, and no false alarm of another class."""
    counts = {"rows": rows, "null": null, "predicted": predicted}
    return counts | {"precision": ratio(right, predicted), "recall": ratio(right, rows - null)}
