"""What a feed reads from Kafka: what its topics already hold, how far the worker is, and the requests for labels."""

import time
from collections.abc import Callable
from typing import NamedTuple

import orjson
from confluent_kafka import KafkaException, Message, TopicPartition

from stream_app.backtest.files.source import Document
from stream_app.errors import BrokerError
from stream_app.events.decoding.parsing import parse_records
from stream_app.kafka import clients
from stream_app.kafka.ends import once_led
from stream_app.kafka.failures import raise_if_lasting
from stream_app.kafka.topics import input_topics
from stream_app.settings.topology import Topology

TIMEOUT = 30
SAY_WAITING_AFTER = 3


class Contents(NamedTuple):
    newest_stamp: int
    instances: list[bytes]  # the first and the last of each partition


class FeedConsumer:
    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self.consumer = clients.consumer(topology, {"fetch.wait.max.ms": 5}, **{"auto.offset.reset": "earliest"})
        self.partitions: dict[str, list[int]] = {}

    def contents(self) -> Contents:
        records = [
            record
            for topic in input_topics(self.topology)
            for partition, (low, high) in self._watermarks(topic).items()
            # A transaction's marker takes an offset, and may follow the last record.
            for offset in ({low, max(low, high - 2), high - 1} if high > low else ())
            if (record := self._record_at(TopicPartition(topic, partition, offset)))
        ]
        instances = self.topology.topics.named("instances")
        values = [value for record in records if record.topic() == instances and (value := record.value())]
        return Contents(max((record.timestamp()[1] for record in records), default=0), values)

    def follow_requests(self) -> None:
        topic = self.topology.topics.named("label_requests")
        ends = self._watermarks(topic)
        self.consumer.assign([TopicPartition(topic, partition, high) for partition, (_, high) in ends.items()])

    def requests(self, seconds: float) -> list[Document]:
        first = self.consumer.poll(seconds)
        records = [first, *self.consumer.consume(10_000, 0)] if first is not None else []
        documents = parse_records([record.value() for record in records if self._is_record(record)], orjson.loads)
        return [
            one for one in documents if isinstance(one, dict) and {type(one.get("id")), type(one.get("model"))} == {str}
        ]

    def wait_for_worker(self, say: Callable[[str], None]) -> list[Document]:
        """Until it has committed every instance. Returns the requests that came meanwhile."""
        topic, requests = self.topology.topics.named("instances"), []
        ends = {partition: high for partition, (low, high) in self._watermarks(topic).items() if high > low}
        say_at: float | None = time.monotonic() + SAY_WAITING_AFTER
        while True:
            found = self.consumer.committed([TopicPartition(topic, partition) for partition in ends], TIMEOUT)
            requests += self.requests(0.005 if say_at else 0.1)
            if all(place.offset >= ends[place.partition] for place in found):
                return requests
            if say_at and time.monotonic() > say_at:
                say(f"Waiting for the worker named {self.topology.name}. If none is running, start `reprise run`.")
                say_at = None

    def close(self) -> None:
        self.consumer.close()

    def _watermarks(self, topic: str) -> dict[int, tuple[int, int]]:
        return once_led(lambda: self._ask_watermarks(topic), TIMEOUT)

    def _ask_watermarks(self, topic: str) -> dict[int, tuple[int, int]]:
        if topic not in self.partitions:
            found = self.consumer.list_topics(topic, TIMEOUT).topics[topic]
            if found.error:
                raise KafkaException(found.error)
            self.partitions[topic] = list(found.partitions)
        return {
            partition: self.consumer.get_watermark_offsets(TopicPartition(topic, partition), TIMEOUT)
            for partition in self.partitions[topic]
        }

    def _record_at(self, place: TopicPartition) -> Message | None:
        self.consumer.assign([place])
        record = self.consumer.poll(TIMEOUT)
        self.consumer.unassign()
        return record if record is not None and self._is_record(record) else None

    def _is_record(self, record: Message) -> bool:
        """False for the end of a partition, and for trouble that librdkafka gets over by itself."""
        if error := record.error():
            raise_if_lasting(error, f"read the topic {record.topic()}", self.topology.name)
        return not error


def explained(error: KafkaException, topology: Topology) -> BrokerError:
    raise_if_lasting(error.args[0], "read the feed's topics", topology.name)
    return BrokerError(f"Kafka at {clients.servers(topology)} failed: {error.args[0].str()}")
