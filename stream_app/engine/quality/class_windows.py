"""For each class, against all the others: counts of its decisions, and histograms of its probability.

They give ROC AUC and average precision over all labels, and those with precision and recall over recent ones. A class's
window closes on its own labels, so "recent" holds enough of a class of one in a thousand. A label touches only the
classes that were given a probability; the others' negatives, of probability 0, follow from the model's totals.
"""

from typing import Any

import numpy as np

from stream_app.core.compiled import Array, Record, part, record
from stream_app.core.instance_records import NO_CLASS

EARLIER, PREVIOUS, CURRENT = range(3)  # "recent" is the last two
WINDOWS = 3
NEGATIVE, POSITIVE = range(2)
# A window closes with this many labels of the class and of other classes, which knows a recall to about 5 points.
ENOUGH_OF_EACH, FEWEST_LABELS = 100, 500
MOST_LABELS = 250_000  # so that a class which no longer occurs leaves the recent figures

LISTED = record(code=np.int32, probability=np.float64)
# Labels of predictions that were not null, and of those that had probabilities.
TOTALS = record(answered=np.float64, ranked=np.float64)
STORED_NAMES = "labelled served right answered_before ranked_before began last_labelled_at histograms"


def class_windows_record(bins: int) -> np.dtype[Any]:
    by_window = (np.float64, (WINDOWS,))
    return record(
        labelled=by_window,
        served=by_window,
        right=by_window,
        answered_before=by_window,  # the model's TOTALS when the window began
        ranked_before=by_window,
        began=(np.int64, (WINDOWS,)),  # the number of its first event
        last_labelled_at=np.int64,
        histograms=(np.float32, (WINDOWS, 2, bins)),  # of negatives and of positives
    )


@part
def _bin_of(edges: Array, probability: float) -> int:
    """How many edges it reaches."""
    low, size = 0, len(edges) + 1
    while size > 1:
        half = size // 2
        low, size = low + half * (edges[low + half - 1] <= probability), size - half
    return low


@part
def _close_if_full(windows: Record, totals: Record, sequence: int) -> None:
    """Labels of one event share a window, so that a correction finds it by the event's number."""
    labels, own = totals.answered - windows.answered_before[CURRENT], windows.labelled[CURRENT]
    is_full = labels >= MOST_LABELS or (labels >= FEWEST_LABELS and min(own, labels - own) >= ENOUGH_OF_EACH)
    if is_full and sequence > windows.last_labelled_at:
        _shift(windows.labelled)
        _shift(windows.served)
        _shift(windows.right)
        for side in range(2):
            for at in range(windows.histograms.shape[2]):
                _shift(windows.histograms[:, side, at])
        _begin(windows.answered_before, totals.answered)
        _begin(windows.ranked_before, totals.ranked)
        _begin(windows.began, sequence)
    windows.last_labelled_at = sequence


@part
def _shift(counts: Array) -> None:
    counts[EARLIER], counts[PREVIOUS], counts[CURRENT] = counts[EARLIER] + counts[PREVIOUS], counts[CURRENT], 0


@part
def _begin(marks: Array, now: float) -> None:
    marks[PREVIOUS], marks[CURRENT] = marks[CURRENT], now


@part
def _window_at(windows: Record, sequence: int) -> int:
    return (
        CURRENT if sequence >= windows.began[CURRENT] else PREVIOUS if sequence >= windows.began[PREVIOUS] else EARLIER
    )


@part
def admit_label(
    classes: Array, totals: Record, listed: Array, served: int, label: int, weight: float, sequence: int
) -> None:
    """Before `count_label`, for an instance's first label."""
    _close_if_full(classes[label], totals, sequence)
    if served != NO_CLASS:
        _close_if_full(classes[served], totals, sequence)
    for entry in listed:
        _close_if_full(classes[entry.code], totals, sequence)
    totals.answered += weight
    totals.ranked += weight * (len(listed) > 0)


@part
def count_label(
    classes: Array, edges: Array, listed: Array, served: int, label: int, weight: float, sequence: int
) -> None:
    """`sequence` is the event of the instance's first label. A negative `weight` takes a label back."""
    own = classes[label]
    window, is_listed = _window_at(own, sequence), False
    own.labelled[window] += weight
    own.right[window] += weight * (served == label)
    if served != NO_CLASS:
        classes[served].served[_window_at(classes[served], sequence)] += weight
    for entry in listed:
        windows, side = classes[entry.code], POSITIVE if entry.code == label else NEGATIVE
        windows.histograms[_window_at(windows, sequence), side, _bin_of(edges, entry.probability)] += weight
        is_listed |= entry.code == label
    if len(listed) > 0 and not is_listed:
        own.histograms[window, POSITIVE, 0] += weight


@part
def log_loss(listed: Array, label: int, classes: int, least: float) -> float:
    """The classes that are not listed share the rest of the probability evenly. None has less than `least`."""
    rest = 1.0
    for entry in listed:
        if entry.code == label:
            return -np.log(max(entry.probability, least))
        rest -= entry.probability
    return -np.log(max(rest / max(1, classes - len(listed)), least))
