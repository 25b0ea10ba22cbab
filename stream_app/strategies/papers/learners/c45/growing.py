"""Grows a tree by gain ratio. A node's work is in proportion to the values of its rows, so sparse text is cheap."""

import math

import numpy as np

from stream_app.core.compiled import Array, kernel, record
from stream_app.strategies.papers.learners.c45.nodes import DECISION_NODE, NO_LEAF, route
from stream_app.strategies.row_log import RowLog

LARGEST_MIN_LEAF = 25
GAIN_SLACK = 1e-3  # bits below the average gain that still qualify

# Attributes are the columns, then two for each term: its values above 0, and those below 0 with their signs turned.
# So the rows that lack a term always lie at one end of an attribute, and need not be listed.
VALUE = record(attribute=np.int64, size=np.float32, row=np.int32)
CUT = record(attribute=np.int64, threshold=np.float64, gain=np.float64, ratio=np.float64)


def grow(log: RowLog, min_leaf: int) -> Array:
    """The nodes, with the root first. Leaves are not numbered yet."""
    labels, (values, medians) = log.entries["label"].copy(), _sorted_values(log)
    nodes, used = np.zeros(2 * len(labels), DECISION_NODE), 1
    sizes, classes = np.arange(len(labels) + 1), len(np.unique(labels))
    bits, cuts = sizes * np.log2(np.maximum(1, sizes)), np.zeros(len(np.unique(values["attribute"])), CUT)
    sides, waiting = np.zeros(len(labels), np.int64), [(0, sizes[:-1], values)]
    while waiting:
        at, rows, values = waiting.pop()
        counts, fewest = np.bincount(labels[rows]), max(min_leaf, min(LARGEST_MIN_LEAF, len(rows) / classes / 10))
        if counts.max() == len(rows):
            continue
        best = _choose_cut(values, labels, counts, np.zeros_like(counts), float(fewest), bits, cuts)
        if best < 0:
            continue
        attribute, threshold, _, _ = cuts[best].item()
        if attribute < len(medians):
            nodes[at] = NO_LEAF, attribute, False, threshold, medians[attribute], used, used + 1
        else:
            term, is_negative = divmod(attribute - len(medians), 2)
            nodes[at] = NO_LEAF, term, True, -threshold if is_negative else threshold, 0, used, used + 1
        sides[rows] = route(nodes, at, 1, log, rows)
        for child in (used, used + 1):
            waiting.append((child, rows[sides[rows] == child], values.compress(sides[values["row"]] == child)))
        used += 2
    return nodes[:used]


def _sorted_values(log: RowLog) -> tuple[Array, Array]:
    """By attribute, the largest first; and each column's median, which stands in for a missing number."""
    rows, widths = np.arange(len(log.entries)), log.entries["width"]
    numbers = np.full((len(rows), widths.max()), np.nan, np.float32)
    numbers[np.arange(widths.max()) < widths[:, None]] = log.numbers
    middles = np.count_nonzero(~np.isnan(numbers), axis=0)[None] // 2
    medians = np.nan_to_num(np.take_along_axis(np.sort(numbers, axis=0), middles, 0)[0])
    values, terms = np.zeros(numbers.size + len(log.terms), VALUE), log.terms
    of_columns, of_terms = values[: numbers.size].reshape(numbers.shape), values[numbers.size :]
    of_columns["attribute"], of_columns["row"] = np.arange(len(medians)), rows[:, None]
    of_columns["size"] = np.where(np.isnan(numbers), medians, numbers)
    of_terms["attribute"] = len(medians) + 2 * terms["index"] + (terms["value"] < 0)
    of_terms["size"], of_terms["row"] = np.abs(terms["value"]), np.repeat(rows, log.entries["term_count"])
    return values.take(np.lexsort((-values["size"], values["attribute"]))), medians


@kernel
def _best_cut(
    values: Array, labels: Array, counts: Array, above: Array, fewest: float, bits: Array, rows: int
) -> tuple[float, float, float]:
    """One attribute's threshold of the highest gain, that gain, and its ratio. `bits[n]` is n·log2(n)."""
    threshold, gain, ratio, candidates, change = 0.0, 0.0, 0.0, 0, 0.0
    for at in range(len(values)):
        label = labels[values[at].row]
        below, following = counts[label] - above[label], values[at + 1].size if at + 1 < len(values) else 0.0
        change += bits[above[label] + 1] - bits[above[label]] + bits[below - 1] - bits[below]
        above[label] += 1
        if following < values[at].size and fewest <= at + 1 <= rows - fewest:
            candidates += 1
            split = bits[rows] - bits[at + 1] - bits[rows - at - 1]
            if split + change > gain:
                threshold, gain, ratio = (np.float64(following) + values[at].size) / 2, split + change, 1 / split
    for value in values:
        above[labels[value.row]] = 0
    # The threshold has to be told too (Quinlan, 1996).
    gain -= math.log2(max(1, candidates))
    return threshold, gain / rows, gain * ratio


@kernel
def _choose_cut(
    values: Array, labels: Array, counts: Array, above: Array, fewest: float, bits: Array, cuts: Array
) -> int:
    """The cut with the highest gain ratio, of those whose gain is at least the average. -1 if none gains."""
    rows = found = start = 0
    for count in counts:
        rows += count
    total = 0.0
    for end in range(1, len(values) + 1):
        if end == len(values) or values[end].attribute != values[start].attribute:
            threshold, gain, ratio = _best_cut(values[start:end], labels, counts, above, fewest, bits, rows)
            if gain > 1e-9:
                cut = cuts[found]
                cut.attribute, cut.threshold, cut.gain, cut.ratio = values[start].attribute, threshold, gain, ratio
                found, total = found + 1, total + gain
            start = end
    best = -1
    for at in range(found):
        if cuts[at].gain >= total / found - GAIN_SLACK and (best < 0 or cuts[at].ratio > cuts[best].ratio + 1e-9):
            best = at
    return best
