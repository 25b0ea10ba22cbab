"""Which features differ between two sets of kept rows."""

import math

import numpy as np

from stream_app.core.compiled import Array, kernel
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.rows import Column, Shape, Term
from stream_app.core.steps import Rows, numbers_of, terms_of
from stream_app.core.strategy import Moved
from stream_app.strategies.row_log import RowLog

MOST_NAMED = 5
MIN_ROWS = 5
MIN_STANDARD_ERRORS = 4.0
CLOCKLIKE = 0.7  # a feature's correlation with which half of the earlier rows it is in
MOST_CLASSES = 4
NO_SHAPE = Shape()


def moved_between(
    log: RowLog, before: Array, after: Array, shape: Shape = NO_SHAPE, by_class: bool = False
) -> list[Moved]:
    """The numbers whose means, and the terms whose shares, differ most clearly.

    If none do, only the labels have changed, and it looks within each of the commonest classes. `by_class` looks
    only there, for rows whose mix of classes says nothing.
    """
    found = [] if by_class else _clearest(log, before, after, shape, None)
    if not found:
        counts = np.bincount(after["label"][after["label"] != NO_CLASS])
        for label in np.argsort(-counts, kind="stable")[:MOST_CLASSES].tolist():
            found += _clearest(log, before[before["label"] == label], after[after["label"] == label], shape, label)
    return [moved for _, moved in sorted(found, key=lambda pair: -pair[0])[:MOST_NAMED]]


def _clearest(log: RowLog, before: Array, after: Array, shape: Shape, label: int | None) -> list[tuple[float, Moved]]:
    if min(len(before), len(after)) < MIN_ROWS:
        return []
    columns = int(max(before["width"].max(), after["width"].max()))
    features = columns + 1 + int(log.terms["index"].max(initial=-1))
    means, clarity = _compared(log, before, after, columns, features)
    clarity[[column for column in shape.times.columns if column < columns]] = 0
    clarity[columns + log.terms["index"][np.isin(log.terms["field"], list(shape.times.fields))]] = 0
    clear = np.flatnonzero(clarity > MIN_STANDARD_ERRORS)
    if len(clear):
        # A row number or a clock differs between any two stretches.
        _, earlier = _compared(log, before[: len(before) // 2], before[len(before) // 2 :], columns, features)
        clear = clear[earlier[clear] < CLOCKLIKE * math.sqrt(len(before))]
    found = []
    for at in clear[np.argsort(-clarity[clear], kind="stable")[:MOST_NAMED]].tolist():
        old, new = means[:, at].tolist()
        moved = Moved(Column(at), "mean", old, new) if at < columns else Moved(Term(at - columns), "share", old, new)
        found.append((clarity[at], moved._replace(label=label)))
    return found


def _compared(log: RowLog, before: Array, after: Array, columns: int, features: int) -> tuple[Array, Array]:
    (counts, means, squares), clarity = np.zeros((3, 2, features)), np.zeros(features)
    _describe(log, before, columns, counts[0], means[0], squares[0])
    _describe(log, after, columns, counts[1], means[1], squares[1])
    _compare(counts, means, squares, clarity)
    return means, clarity


@kernel
def _describe(log: Rows, entries: Array, columns: int, counts: Array, means: Array, squares: Array) -> None:
    """Each feature's count, mean and sum of squared deviations. The terms come after the columns, as 0 or 1."""
    for entry in entries:
        for at, value in enumerate(numbers_of(log, entry)):
            if not math.isnan(value):
                counts[at] += 1
                distance = value - means[at]
                means[at] += distance / counts[at]
                squares[at] += distance * (value - means[at])
        for term in terms_of(log, entry):
            means[columns + term.index] += 1
    for at in range(columns, len(counts)):
        counts[at] = len(entries)
        means[at] /= len(entries)
        squares[at] = len(entries) * means[at] * (1 - means[at])


@kernel
def _compare(counts: Array, means: Array, squares: Array, clarity: Array) -> None:
    """The difference of means in standard errors, were both sides one sample."""
    for at in range(len(clarity)):
        before, after, difference = counts[0, at], counts[1, at], means[1, at] - means[0, at]
        if min(before, after) >= MIN_ROWS and difference != 0:
            between = difference * difference * before * after / (before + after)
            clarity[at] = math.sqrt((before + after) * between / (squares[0, at] + squares[1, at] + between))
