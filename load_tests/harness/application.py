"""An application with a name and topics of its own: its workers, and clients that act as its users."""

import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import closing
from itertools import count
from operator import ge
from pathlib import Path
from typing import Any, Self

import orjson
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from load_tests.harness.waiting import PATIENCE_SECONDS, wait_for
from load_tests.harness.workers import REPRISE, WorkerProcess
from stream_app.kafka.topics import ensure_topics, wanted_topics
from stream_app.settings.loading import load_topology


class Application:
    def __init__(
        self, servers: str, folder: Path, *overrides: str, topology: str = "default", has_state_dir: bool = True
    ) -> None:
        name = f"test-{uuid.uuid4().hex[:8]}"
        overrides = (f"name={name}", f"topics.prefix={name}-", f"kafka.bootstrap.servers={servers}", *overrides)
        overrides = (f"worker.state_dir={folder / 'state'}", *overrides) if has_state_dir else overrides
        self.topology = load_topology(topology, overrides)
        self.arguments = ["--topology", topology, *(word for override in overrides for word in ("--set", override))]
        self.client_settings: dict[str, Any] = {**self.topology.client_settings(), "log_level": 0}
        self.admin = AdminClient(self.client_settings)
        self.workers: list[WorkerProcess] = []
        self.stamps = count(round(time.time() - 86_400) * 1000)  # for traffic that is produced beforehand
        self._folder = folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:
            worker.kill()
        names = [topic.topic for topic in wanted_topics(self.topology)]
        wait(self.admin.delete_topics(names, request_timeout=3).values())

    def topic(self, role: str) -> str:
        """One of the six, `state` or `control`."""
        return f"{self.topology.name}-{role}" if role in ("state", "control") else self.topology.topics.named(role)

    def create_topic(self, role: str, partitions: int = 1, config: dict[str, str] | None = None) -> None:
        name = self.topic(role)
        self.admin.create_topics([NewTopic(name, partitions, config=config or {})])[name].result()
        wait_for(lambda: self.partitions(role), f"the topic {name}")

    def delete_topic(self, role: str) -> None:
        self.admin.delete_topics([self.topic(role)])[self.topic(role)].result()
        wait_for(lambda: not self.partitions(role), f"the topic of {role} to go")

    def create_topics(self) -> None:
        """Those that are still missing."""
        ensure_topics(self.topology)

    def partitions(self, role: str) -> int:
        found = self.admin.list_topics(timeout=30).topics.get(self.topic(role))
        return len(found.partitions) if found else 0

    def start_worker(self, *overrides: str, program: Sequence[str] = REPRISE) -> WorkerProcess:
        arguments = [*self.arguments, *(word for override in overrides for word in ("--set", override))]
        self.workers.append(WorkerProcess(arguments, self._folder, program))
        return self.workers[-1]

    def producer(self, **settings: Any) -> Producer:
        return Producer(
            {**self.client_settings, "enable.idempotence": True, "queue.buffering.max.messages": 0, **settings}
        )

    def send(self, role: str, values: Iterable[Any], **options: Any) -> None:
        """Documents, bytes or None. `options` (key, partition, timestamp) go to `produce`."""
        producer = self.producer()
        for value in values:
            producer.produce(self.topic(role), orjson.dumps(value) if isinstance(value, dict) else value, **options)
        if producer.flush(PATIENCE_SECONDS):
            raise TimeoutError(f"Kafka did not take the {role}")

    def consumer(self, role: str, **settings: Any) -> Consumer:
        """It reads committed records from the start of every partition."""
        consumer = Consumer({**self.client_settings, "group.id": "reader", "enable.auto.commit": False, **settings})
        partitions = range(wait_for(lambda: self.partitions(role), f"the topic of {role}"))
        consumer.assign([TopicPartition(self.topic(role), partition, OFFSET_BEGINNING) for partition in partitions])
        return consumer

    def end_offsets(self, role: str, isolation: IsolationLevel = IsolationLevel.READ_UNCOMMITTED) -> list[int]:
        places = {TopicPartition(self.topic(role), it): OffsetSpec.latest() for it in range(self.partitions(role))}
        answers = self.admin.list_offsets(places, isolation_level=isolation, request_timeout=30)
        return [answers[place].result().offset for place in places]

    def settle(self, role: str) -> None:
        """Waits until readers can see all that has been committed so far, which is a moment after the commit."""
        written, committed = self.end_offsets(role), IsolationLevel.READ_COMMITTED
        wait_for(
            lambda: all(map(ge, self.end_offsets(role, committed), written, strict=False)), f"a transaction of {role}"
        )

    def records(self, role: str, at_least: int = 0) -> Iterator[Message]:
        """All that are committed, after waiting for `at_least` of them."""
        settings = {"enable.partition.eof": True, "fetch.wait.max.ms": 20, "fetch.queue.backoff.ms": 10}
        with closing(self.consumer(role, **settings)) as consumer:
            unfinished, seen = {partition.partition for partition in consumer.assignment()}, 0
            while unfinished or seen < at_least:
                more = f"more {role} than {seen:,}"
                for message in wait_for(lambda: consumer.consume(20_000, 0.02) or self._check_workers(), more):
                    if not (error := message.error()):
                        unfinished.add(message.partition())
                        seen += 1
                        yield message
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())
                    elif error.fatal():
                        raise KafkaException(error)

    def read(self, role: str, at_least: int = 0) -> list[Any]:
        return [orjson.loads(message.value()) for message in self.records(role, at_least)]

    def _check_workers(self) -> None:
        """Waiting is futile once the last worker has failed."""
        if self.workers and not any(worker.is_running for worker in self.workers) and self.workers[-1].wait() > 0:
            self.workers[-1].check_running()
