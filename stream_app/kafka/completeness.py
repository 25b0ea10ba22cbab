"""Up to what time the inputs are known to be complete, which is as far as anything may expire by age."""

import time
from contextlib import suppress

from confluent_kafka import KafkaException

from stream_app.core.compiled import Array
from stream_app.kafka.ends import Ends
from stream_app.kafka.merge import Input
from stream_app.kafka.positions import Position
from stream_app.settings.topology import Topology

ASK_EVERY_SECONDS = 1


def now_in_milliseconds() -> int:
    return time.time_ns() // 1_000_000


def has_age_limit(topology: Topology) -> bool:
    limits = (topology.memory.waiting_age, topology.memory.early_age, topology.labelling.silence_after)
    return any(limit is not None for limit in limits)


class Completeness:
    """A silent partition may be idle or out of reach. Only its broker's word on where it ends tells them apart."""

    def __init__(self, ends: Ends, positions: list[Position]) -> None:
        self._ends = ends
        self._latest_event = max((position.time for position in positions), default=0)
        self._next_question = 0.0
        self._targets: dict[Input, tuple[int, int]] = {}  # the end offset at some time, and that time
        self._read_up_to: dict[Input, int] = {}

    def until(self, inputs: list[Input], events: Array) -> int:
        """For the window of these events, which have just been taken from `inputs`."""
        complete_until = self._of_unmerged(inputs)
        if len(events):
            first, last = events["time"][[0, -1]].tolist()
            # Events that come out of order find the Engine's clock ahead of them, and must still be in time.
            if first < self._latest_event:
                complete_until = min(complete_until, first)
            self._latest_event = max(self._latest_event, last)
        return complete_until

    def _of_unmerged(self, inputs: list[Input]) -> int:
        if time.monotonic() >= self._next_question:
            self._ask(inputs)
            self._next_question = time.monotonic() + ASK_EVERY_SECONDS
        for source, (end, asked_at) in list(self._targets.items()):
            if source.read_offset >= end:
                self._read_up_to[source] = asked_at
                del self._targets[source]
        return min(
            int(source.times[0]) if len(source) else max(source.read_time, self._read_up_to.get(source, 0))
            for source in inputs
        )

    def _ask(self, inputs: list[Input]) -> None:
        asked_at = now_in_milliseconds()
        with suppress(KafkaException):
            ends = self._ends.of([(source.topic, source.partition) for source in inputs], timeout=0.5)
            for source, end in zip(inputs, ends, strict=True):
                self._targets.setdefault(source, (end, asked_at))
