"""What is known of a shard at one moment, which the catalogue's metrics read."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from stream_app.core.compiled import Array

LATENCY_EDGES = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60, 600, 3600)
COMMIT_EDGES = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Histogram(NamedTuple):
    """It is replaced and never changed, so a scrape on another thread sees a whole one."""

    edges: Sequence[float]
    counts: Any  # up to each edge from the one before, and then beyond the last
    sum: float = 0.0

    @classmethod
    def empty(cls, edges: Sequence[float]) -> Self:
        return cls(edges, np.zeros(len(edges) + 1, np.int64))

    def including(self, values: Array) -> Histogram:
        counts = np.bincount(np.searchsorted(self.edges, values), minlength=len(self.counts))
        return Histogram(self.edges, self.counts + counts, self.sum + float(values.sum()))


@dataclass
class Readings:
    """From the start of a shard's recovery on this worker until its release. None is not known yet."""

    statistics: dict[str, Any] | None = None
    recovered_share: float = 0.0
    recovery_seconds: float | None = None
    lag: dict[str, int] = field(default_factory=dict)  # by topic
    latency: Histogram = field(default_factory=lambda: Histogram.empty(LATENCY_EDGES))
    commits: Histogram = field(default_factory=lambda: Histogram.empty(COMMIT_EDGES))
    dead_letters: Counter[tuple[str, str]] = field(default_factory=Counter)  # by topic and reason
    state_bytes: int | None = None
    snapshots: int = 0
    snapshot_bytes: int = 0
    snapshot_seconds: float = 0.0
