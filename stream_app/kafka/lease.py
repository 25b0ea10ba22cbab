"""A worker's hold on one shard, from its assignment until it is handed back."""

import math
import threading
import time

from stream_app.kafka.stalls import Stall


class LeaseEndedError(Exception):
    """The shard is another worker's now, or this worker is stopping and has waited long enough."""


class Lease:
    def __init__(self, shard: int) -> None:
        self.shard = shard
        self.ending = threading.Event()  # the shard should finish its commit, write a snapshot and let go
        self.released = threading.Event()
        self.last_step = time.monotonic()
        self.failure: Stall | None = None  # outlasts the recovery that follows it, until the shard gets further
        self.waiting: Stall | None = None  # for as long as one step is being tried again
        self.undelivered: Stall | None = None  # an input has records that do not arrive
        self._deadline = math.inf

    def end(self, grace_seconds: float) -> None:
        self._deadline = min(self._deadline, time.monotonic() + grace_seconds)
        self.ending.set()

    def step(self) -> None:
        """Called between blocking calls: shows that the shard is not stuck, and ends a wait that has no point."""
        self.last_step = time.monotonic()
        if self.last_step >= self._deadline:
            raise LeaseEndedError

    def step_unless_ending(self) -> None:
        """For work that a hand-over need not wait for, such as a recovery."""
        self.step()
        if self.ending.is_set():
            raise LeaseEndedError
