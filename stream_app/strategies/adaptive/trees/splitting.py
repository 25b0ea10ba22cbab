"""Chooses a node's split: a feature and a threshold. Feature 0 means that there is none."""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, part
from stream_app.core.compiled.rng import below, uniform

# Each of these buys better splits with CPU.
MOST_BINS = 30
MOST_SAMPLED = 128  # of a node's rows
ROWS_PER_BIN = 4
SEARCHED_FEATURES = 1.2  # times the root of their number
QUICK_FEATURES = 5


class SplitWorkspace(NamedTuple):
    rows: Array  # the examples to grow from, oldest first; each node owns a run of them
    spare: Array
    runs: Array  # [node, 2]
    sample: Array  # [3, MOST_SAMPLED]: rows, their classes as numbered within the node, their levels of one feature
    class_numbers: Array
    counts: Array  # [row, class], flat: in the node, on the left, and in each bin


@part
def quick_split(rows: Array, quantised: Array, labels: Array, rng: Record) -> tuple[int, int]:
    """A random threshold between two examples of different classes, on a feature where they lie far apart."""
    first, at = rows[below(rng, len(rows))], below(rng, len(rows))
    for _ in range(len(rows)):
        if labels[rows[at]] != labels[first]:
            break
        at = at + 1 if at + 1 < len(rows) else 0
    second, best_feature, widest = rows[at], 0, 0
    if labels[second] == labels[first]:
        return 0, 0
    for turn in range(8 * QUICK_FEATURES):
        feature = 1 + below(rng, quantised.shape[1] - 1)
        gap = abs(np.int64(quantised[first, feature]) - quantised[second, feature])
        best_feature, widest = feature if gap > widest else best_feature, max(gap, widest)
        if turn + 1 >= QUICK_FEATURES and widest > 0:
            break
    lower = int(min(quantised[first, best_feature], quantised[second, best_feature]))
    return best_feature, lower + below(rng, widest)


@part
def _draw_sample(rows: Array, labels: Array, workspace: SplitWorkspace, rng: Record) -> tuple[int, int]:
    """Returns the sample's size and how many classes it holds, which in most nodes is far fewer than all."""
    size, classes = min(len(rows), MOST_SAMPLED), 0
    stride = len(rows) / size
    offset = 0.999 * uniform(rng) * stride
    for at in range(size):
        workspace.sample[0, at] = row = rows[np.uint32(offset + at * stride)]
        workspace.class_numbers[labels[row]] = -1
    for at in range(size):
        label = labels[np.uint32(workspace.sample[0, at])]
        if workspace.class_numbers[label] < 0:
            workspace.class_numbers[label], workspace.counts[classes] = classes, 0
            classes += 1
        workspace.sample[1, at] = workspace.class_numbers[label]
        workspace.counts[np.uint32(workspace.sample[1, at])] += 1
    return size, classes


@part
def _best_threshold(
    quantised: Array, feature: int, size: int, classes: int, most_bins: int, workspace: SplitWorkspace, rng: Record
) -> tuple[float, int]:
    """The Gini purity of the best among evenly spaced thresholds, or 0 if the feature is constant here."""
    # Indices are made unsigned, which spares each one a test for being negative.
    sample, counts = workspace.sample, workspace.counts
    low, high = np.int64(127), np.int64(-127)
    for at in range(size):
        sample[2, at] = value = np.int64(quantised[np.uint32(sample[0, at]), np.uint32(feature)])
        low, high = min(low, value), max(high, value)
    if low == high:
        return 0.0, 0
    width = (high - low - 1) // min(most_bins, max(2, size // ROWS_PER_BIN)) + 1
    low -= below(rng, int(width))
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
    return best, int(low + (best_bin + 1) * width - 1)


@part
def best_split(
    rows: Array, quantised: Array, labels: Array, most_bins: int, workspace: SplitWorkspace, rng: Record
) -> tuple[int, int]:
    """The purest split of a sample of the rows, on a few random features."""
    size, classes = _draw_sample(rows, labels, workspace, rng)
    if classes == 1:
        return quick_split(rows, quantised, labels, rng)
    features = quantised.shape[1] - 1
    wanted = min(features, int(SEARCHED_FEATURES * math.sqrt(features) + 0.5))
    best, best_feature, best_threshold = 0.0, 0, 0
    for _ in range(4 * wanted):
        feature = 1 + below(rng, features)
        purity, threshold = _best_threshold(quantised, feature, size, classes, most_bins, workspace, rng)
        if purity > best:
            best, best_feature, best_threshold = purity, feature, threshold
        wanted -= purity > 0
        if wanted == 0:
            break
    return best_feature, best_threshold


@part
def partition(rows: Array, quantised: Array, feature: int, threshold: int, spare: Array) -> int:
    """Returns how many go left. Each side keeps its order, so that a leaf ends up with its latest labels."""
    left = right = 0
    for at in range(len(rows)):
        row = rows[at]
        goes_right = quantised[row, np.uint32(feature)] > threshold
        rows[np.uint32(left)] = spare[np.uint32(right)] = row
        left, right = left + 1 - goes_right, right + goes_right
    for at in range(right):
        rows[np.uint32(left + at)] = spare[at]
    return left
