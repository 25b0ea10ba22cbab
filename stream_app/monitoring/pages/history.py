"""Figures over a stream's positions, in a fixed number of bins that widen as the stream grows."""

from collections import deque
from collections.abc import Hashable
from typing import Any

import numpy as np

from stream_app.core.compiled import Array

BINS = 1024
NO_CONCEPT = -1
KEPT_DRIFTS = 100


def is_drift_or_sequel(event: dict[str, Any]) -> bool:
    """Where labels confirm a drift that the inputs announced, the errors and any new concept come as a warning."""
    is_sequel = event["kind"] == "warning" and (event["action"] != "none" or event.get("error_after") is not None)
    return event["kind"] == "drift" or is_sequel


class History:
    """Each series has a count and a sum in every bin. With `widest`, old bins are dropped rather than widened more."""

    def __init__(self, start: int = 0, widest: int | None = None) -> None:
        self.start, self.stop, self.width, self.widest = start, start, 1, widest
        self.series: dict[Hashable, Array] = {}
        self.concepts = np.full(BINS, NO_CONCEPT)  # the one in use at the end of each bin
        self.drifts: deque[dict[str, Any]] = deque(maxlen=KEPT_DRIFTS)

    def add(self, key: Hashable, positions: Array, values: Array | None = None, counted: Array | None = None) -> None:
        """Sums the `values` that are not NaN, and counts their `positions`, or those that `counted` marks."""
        if values is not None and values.dtype.kind == "f":
            known = ~np.isnan(values)
            positions, values = positions[known], values[known]
        if len(positions):
            bins = self._bins(positions)
            series = self.series.setdefault(key, np.zeros((2, BINS)))
            series[0] += np.bincount(bins, counted, BINS + 1)[:BINS]
            if values is not None:
                series[1] += np.bincount(bins, values, BINS + 1)[:BINS]

    def add_concepts(self, positions: Array, concepts: Array) -> None:
        bins = self._bins(positions)
        ends = np.flatnonzero((np.diff(bins, append=-1) != 0) & (bins < BINS))
        self.concepts[bins[ends]] = concepts[ends]

    def add_event(self, event: dict[str, Any]) -> None:
        """A drift event of the contract."""
        if event["kind"] in ("warning", "drift"):
            key = "reuse" if event["action"] == "reuse" else event["kind"]
            self.add(key, np.array([max(0, event["position"] - 1)]))
        if is_drift_or_sequel(event):
            self.drifts.append(event)

    def ends(self) -> Array:
        """How many instances had been seen at the end of each bin in use."""
        return np.minimum(np.arange(self.start, self.stop, self.width) + self.width, self.stop)

    def counts(self, key: Hashable) -> Array:
        return self.series.get(key, np.zeros((2, BINS)))[0, : len(self.ends())]

    def sums(self, key: Hashable) -> Array:
        return self.series.get(key, np.zeros((2, BINS)))[1, : len(self.ends())]

    def _bins(self, positions: Array) -> Array:
        """Positions from before the first bin get the index past the last."""
        self.stop = max(self.stop, int(positions.max(initial=-1)) + 1)
        while self.stop > self.start + BINS * self.width:
            if self.width == self.widest:
                self._slide()
            else:
                self._widen()
        return np.where(positions < self.start, BINS, (positions - self.start) // self.width)

    def _widen(self) -> None:
        self.width *= 2
        for series in self.series.values():
            series[:, : BINS // 2], series[:, BINS // 2 :] = series[:, ::2] + series[:, 1::2], 0
        first, second = self.concepts.reshape(-1, 2).T
        self.concepts = np.append(np.where(second == NO_CONCEPT, first, second), [NO_CONCEPT] * (BINS // 2))

    def _slide(self) -> None:
        dropped = BINS // 8
        self.start += dropped * self.width
        for series in self.series.values():
            series[:, :-dropped], series[:, -dropped:] = series[:, dropped:].copy(), 0
        self.concepts = np.append(self.concepts[dropped:], [NO_CONCEPT] * dropped)
