"""Timestamps that carry the order of events across topics and partitions."""

import time

import numpy as np

from stream_app.core.compiled import Array
from stream_app.events.batch import INSTANCE, LABEL


def now() -> int:
    return time.time_ns() // 1_000_000


class Stamps:
    """Rising milliseconds, after those already in the topics and never ahead of the clock."""

    def __init__(self, last: int) -> None:
        self.last = last

    def make_room(self, events: int) -> int:
        """Goes as late as lets `events` more stamps end by now. Returns how many milliseconds are lacking."""
        latest = now() - events
        self.last = max(self.last, latest)
        return self.last - latest

    def take(self, kinds: Array) -> list[int]:
        """A label shares the stamp of the instance just before it, since a worker takes instances first."""
        follows_instance = np.append(False, kinds[:-1] == INSTANCE)
        stamps = np.minimum(self.last + np.cumsum(~(follows_instance & (kinds == LABEL))), now()).tolist()
        self.last = max(self.last, stamps[-1])
        return stamps
