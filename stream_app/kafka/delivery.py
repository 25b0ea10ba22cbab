"""Tells an input that is idle from one that is out of a consumer's reach."""

import time
from collections.abc import Mapping
from itertools import groupby
from operator import itemgetter

from confluent_kafka import KafkaException

from stream_app.kafka.ends import Ends

PERIOD_SECONDS = 10
ASK_SECONDS = 1  # the shard waits meanwhile

Place = tuple[str, int]


class DeliveryCheck:
    """Every fetch tells the consumer where the partition ends. If that falls behind the truth, fetches are failing."""

    def __init__(self, ends: Ends) -> None:
        self._ends = ends
        self._fetched: Mapping[Place, int] = {}
        self._overdue: dict[str, str] = {}
        self._next_at = time.monotonic() + PERIOD_SECONDS
        self.has_run_dry = False  # a consumer whose queue stays full has no cause to fetch

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_at

    def fault(self, fetched: Mapping[Place, int]) -> str | None:
        """From the ends that fetches have reported. A topic is at fault once it is overdue twice in a row."""
        unmoved = sorted(place for place, end in fetched.items() if end == self._fetched.get(place, end))
        unmoved, self.has_run_dry = unmoved if self.has_run_dry else [], False
        earlier, self._overdue, self._fetched = self._overdue, {}, fetched
        for topic, group in groupby(unmoved, itemgetter(0)):
            places = list(group)
            try:
                ends = self._ends.of(places, ASK_SECONDS)
            except KafkaException as error:
                self._overdue[topic] = f"It cannot read the topic {topic}: {error.args[0].str()}"
                break
            if late := [place[1] for place, end in zip(places, ends, strict=True) if end > max(fetched[place], 0)]:
                self._overdue[topic] = f"The topic {topic} delivers nothing from partition {late[0]}."
        self._next_at = time.monotonic() + PERIOD_SECONDS
        return next((text for topic, text in self._overdue.items() if topic in earlier), None)
