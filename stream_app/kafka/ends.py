"""Asking where partitions end."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from confluent_kafka import OFFSET_END, KafkaError, KafkaException, TopicPartition

from stream_app.kafka import clients
from stream_app.settings.topology import Topology

NEW_LEADER_ERRORS = {
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._DESTROY_BROKER,
    KafkaError._TRANSPORT,
}


def once_led[Answer](ask: Callable[[], Answer], timeout: float) -> Answer:
    """Asks again while a partition has no leader, as a new or a moving one briefly has none."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            return ask()
        except KafkaException as error:
            if error.args[0].code() not in NEW_LEADER_ERRORS or time.monotonic() > deadline:
                raise
        time.sleep(0.1)


class Ends:
    """A consumer that fetches nothing, so that its questions never queue behind a fetch.

    A commit is acknowledged before its markers are written, so the end that `read_committed` reports can miss
    committed work. `only_settled` asks for that end all the same, where waiting for an open transaction is worse.
    """

    def __init__(self, topology: Topology, only_settled: bool = False) -> None:
        rules: dict[str, Any] = {} if only_settled else {"isolation.level": "read_uncommitted"}
        self._consumer = clients.consumer(topology, **rules)

    def of(self, partitions: Iterable[tuple[str, int]], timeout: float = 10) -> list[int]:
        asked = [TopicPartition(topic, partition, OFFSET_END) for topic, partition in partitions]
        return once_led(lambda: self._ask(asked, timeout), timeout)

    def _ask(self, asked: list[TopicPartition], timeout: float) -> list[int]:
        answers = self._consumer.offsets_for_times(asked, timeout)
        for answer in answers:
            if answer.error:
                raise KafkaException(answer.error)
        return [answer.offset for answer in answers]

    def close(self) -> None:
        clients.close(self._consumer)
