"""Adaptive windowing (Bifet and Gavaldà, 2007): drops the older part of a window when its error differs.

The window is kept as buckets whose sizes double with age. Only a rise in error is a drift, and there is no warning.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from stream_app.core.compiled import Array, kernel, record, single
from stream_app.core.state.layout import (
    NOT_STORED,
    RecordArray,
    stored,
)
from stream_app.settings.strategies.detectors import AdwinSettings
from stream_app.strategies.papers.detectors.interface import IN_CONTROL, OUT_OF_CONTROL

WINDOW = record(labels=np.int64, width=np.int64, errors=np.int64, buckets=np.int64)
BUCKET = record(width=np.int64, errors=np.int64)
BUCKETS_OF_A_SIZE = 5
SIZES = 48  # enough for 10^15 labels
MIN_PART = 5


@stored(
    delta=NOT_STORED,
    check_every=NOT_STORED,
    window=RecordArray(WINDOW, "labels width errors buckets", 1),
    buckets=RecordArray(BUCKET, "width errors", BUCKETS_OF_A_SIZE * SIZES),
)
class Adwin(NamedTuple):
    delta: float
    check_every: int
    window: Array
    buckets: Array  # oldest first

    @classmethod
    def create(cls, settings: AdwinSettings) -> Self:
        return cls(settings.delta, settings.check_every, single(WINDOW), np.zeros(BUCKETS_OF_A_SIZE * SIZES, BUCKET))

    def observe(self, is_wrong: bool) -> tuple[int, int]:
        window = self.window[0]
        _add(self, is_wrong)
        if window.labels % self.check_every != 0:
            return IN_CONTROL, 0
        rise, newer = _clearest_cut(self)
        if rise > 0:
            return OUT_OF_CONTROL, newer
        while rise < 0:
            window.width -= self.buckets[0].width
            window.errors -= self.buckets[0].errors
            _remove(self, 0)
            rise, newer = _clearest_cut(self)
        return IN_CONTROL, 0


@kernel
def _add(adwin: Adwin, is_wrong: bool) -> None:
    window, buckets = adwin.window[0], adwin.buckets
    window.labels += 1
    window.width += 1
    window.errors += is_wrong
    newest = window.buckets
    buckets[newest].width, buckets[newest].errors = 1, is_wrong
    window.buckets += 1
    while newest >= BUCKETS_OF_A_SIZE and buckets[newest - BUCKETS_OF_A_SIZE].width == buckets[newest].width:
        newest -= BUCKETS_OF_A_SIZE
        buckets[newest].width *= 2
        buckets[newest].errors += buckets[newest + 1].errors
        _remove(adwin, newest + 1)


@kernel
def _remove(adwin: Adwin, index: int) -> None:
    adwin.window[0].buckets -= 1
    for at in range(index, adwin.window[0].buckets):
        adwin.buckets[at] = adwin.buckets[at + 1]


@kernel
def _clearest_cut(adwin: Adwin) -> tuple[float, int]:
    """The change in error at the cut that most exceeds its bound, and the labels after it. Zeros if none does."""
    window = adwin.window[0]
    rate = window.errors / window.width
    confidence = math.log(2 * math.log(window.width) / adwin.delta)
    older, older_errors = 0, 0
    best_excess, best_rise, best_newer = 1.0, 0.0, 0
    for at in range(window.buckets - 1):
        older += adwin.buckets[at].width
        older_errors += adwin.buckets[at].errors
        newer = window.width - older
        if min(older, newer) >= MIN_PART:
            rise = (window.errors - older_errors) / newer - older_errors / older
            spread = confidence * (1 / (older - MIN_PART + 1) + 1 / (newer - MIN_PART + 1))
            excess = abs(rise) / (math.sqrt(2 * rate * (1 - rate) * spread) + 2 / 3 * spread)
            if excess > best_excess:
                best_excess, best_rise, best_newer = excess, rise, newer
    return best_rise, best_newer
