"""Chooses where to split a run of examples. A split is an axis and a cut; axis 0 means that there is none."""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record
from stream_app.core.compiled.rng import below, uniform
from stream_app.core.compiled.whole_program import part

MOST_BINS = 30
MOST_SAMPLED = 128
ROWS_PER_BIN = 4
SEARCHED_AXES = 1.2  # times the root of their number
QUICK_AXES = 5


class SplitWorkspace(NamedTuple):
    """Scratch space."""

    rows: Array  # the examples to grow from, oldest first; each node owns a run of them
    spare: Array
    runs: Array  # [node, 2]
    sample: Array  # [3, MOST_SAMPLED]: rows, their classes as numbered within the node, their codes on one axis
    class_numbers: Array
    counts: Array  # [row, class], flat: in the node, on the left, and in each bin


@part
def quick_split(rows: Array, codes: Array, labels: Array, holder: Record) -> tuple[int, int]:
    """A random cut between two examples of different classes, on an axis where they lie far apart."""
    first, at = rows[below(holder, len(rows))], below(holder, len(rows))
    for _ in range(len(rows)):
        if labels[rows[at]] != labels[first]:
            break
        at = at + 1 if at + 1 < len(rows) else 0
    second, best_axis, widest = rows[at], 0, 0
    if labels[second] == labels[first]:
        return 0, 0
    for turn in range(8 * QUICK_AXES):
        axis = 1 + below(holder, codes.shape[1] - 1)
        gap = abs(np.int64(codes[first, axis]) - codes[second, axis])
        best_axis, widest = axis if gap > widest else best_axis, max(gap, widest)
        if turn + 1 >= QUICK_AXES and widest > 0:
            break
    return best_axis, min(codes[first, best_axis], codes[second, best_axis]) + below(holder, widest)


@part
def _draw_sample(rows: Array, labels: Array, bench: SplitWorkspace, holder: Record) -> tuple[int, int]:
    """Returns the sample's size and how many classes it holds, which in most nodes is far fewer than all."""
    size, classes = min(len(rows), MOST_SAMPLED), 0
    stride = len(rows) / size
    offset = 0.999 * uniform(holder) * stride
    for at in range(size):
        bench.sample[0, at] = row = rows[np.uint32(offset + at * stride)]
        bench.class_numbers[labels[row]] = -1
    for at in range(size):
        label = labels[np.uint32(bench.sample[0, at])]
        if bench.class_numbers[label] < 0:
            bench.class_numbers[label], bench.counts[classes] = classes, 0
            classes += 1
        bench.sample[1, at] = bench.class_numbers[label]
        bench.counts[np.uint32(bench.sample[1, at])] += 1
    return size, classes


@part
def _best_cut(
    codes: Array, axis: int, size: int, classes: int, most_bins: int, bench: SplitWorkspace, holder: Record
) -> tuple[float, int]:
    """The Gini purity of the best among evenly spaced cuts, or 0 if the axis is constant here."""
    # Indices are made unsigned, which spares each one a test for being negative.
    sample, counts = bench.sample, bench.counts
    low, high = 127, -127
    for at in range(size):
        sample[2, at] = value = codes[np.uint32(sample[0, at]), np.uint32(axis)]
        low, high = min(low, value), max(high, value)
    if low == high:
        return 0.0, 0
    width = (high - low - 1) // min(most_bins, max(2, size // ROWS_PER_BIN)) + 1
    low -= below(holder, width)
    per_width = (1 << 16) // width + 1
    bins = ((high - low) * per_width >> 16) + 1
    for at in range(classes, (bins + 2) * classes):
        counts[np.uint32(at)] = 0
    for at in range(size):
        counts[np.uint32((((sample[2, at] - low) * per_width >> 16) + 2) * classes + sample[1, at])] += 1
    best, best_bin = 0.0, 0
    for last_bin in range(bins - 1):
        on_left = left_squares = right_squares = 0
        for label in range(classes):
            left = counts[np.uint32(classes + label)] + counts[np.uint32((last_bin + 2) * classes + label)]
            counts[np.uint32(classes + label)] = left
            on_left += left
            left_squares += left * left
            right_squares += (counts[label] - left) * (counts[label] - left)
        purity = (left_squares * (size - on_left) + right_squares * on_left) / (on_left * (size - on_left))
        best_bin, best = last_bin if purity > best else best_bin, max(best, purity)
    return best, low + (best_bin + 1) * width - 1


@part
def best_split(
    rows: Array, codes: Array, labels: Array, most_bins: int, bench: SplitWorkspace, holder: Record
) -> tuple[int, int]:
    """The purest split of a sample of the rows, on a few random axes."""
    size, classes = _draw_sample(rows, labels, bench, holder)
    if classes == 1:
        return quick_split(rows, codes, labels, holder)
    axes = codes.shape[1] - 1
    wanted = min(axes, int(SEARCHED_AXES * math.sqrt(axes) + 0.5))
    best, best_axis, best_cut = 0.0, 0, 0
    for _ in range(4 * wanted):
        axis = 1 + below(holder, axes)
        purity, cut = _best_cut(codes, axis, size, classes, most_bins, bench, holder)
        if purity > best:
            best, best_axis, best_cut = purity, axis, cut
        wanted -= purity > 0
        if wanted == 0:
            break
    return best_axis, best_cut


@part
def partition(rows: Array, codes: Array, axis: int, cut: int, spare: Array) -> int:
    """Returns how many go left. Each side keeps its order, so that a leaf ends up with its latest labels."""
    left = right = 0
    for at in range(len(rows)):
        row = rows[at]
        goes_right = codes[row, np.uint32(axis)] > cut
        rows[np.uint32(left)] = spare[np.uint32(right)] = row
        left, right = left + 1 - goes_right, right + goes_right
    for at in range(right):
        rows[np.uint32(left + at)] = spare[at]
    return left
