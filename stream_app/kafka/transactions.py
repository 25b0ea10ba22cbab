"""One transaction: outputs, state and input offsets, all or nothing."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from contextlib import suppress
from itertools import repeat
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from stream_app.kafka import clients
from stream_app.kafka.detached import DetachedThread
from stream_app.kafka.failures import GENERATION_ERRORS, raise_if_lasting
from stream_app.kafka.lease import Lease
from stream_app.kafka.stalls import Stall
from stream_app.kafka.topics import state_topic
from stream_app.settings.topology import Topology

ANY_PARTITION = -1
NEEDS_READ = " (it needs Read)"  # said only where a permission is missing
CALL_SECONDS = 3
HUNG_SECONDS = 8
NEW_GENERATION_SECONDS = 10
PRODUCER_DEFAULTS: dict[str, Any] = {
    "linger.ms": 50,
    "batch.num.messages": 100_000,
    "transaction.timeout.ms": 60_000,
    # Once all connections have been lost, as idle ones are, bootstrapping again leaves the next commit waiting on a
    # coordinator that it has discarded (librdkafka issue 5511). A producer that does fail is replaced anyway.
    "metadata.recovery.strategy": "none",
}


def transaction_timeout(topology: Topology) -> int:
    return int({**PRODUCER_DEFAULTS, **topology.client_settings()}["transaction.timeout.ms"])


class Writes(NamedTuple):
    topic: str
    values: Iterable[bytes | None]
    keys: Iterable[bytes | str | None]
    partition: int = ANY_PARTITION
    headers: list[Any] | None = None  # for each record


class Transactions:
    """A shard's producer. After a KafkaException it is unknown what was committed: drop this, and recover."""

    def __init__(self, topology: Topology, lease: Lease, group_metadata: Callable[[], bytes]) -> None:
        self._application, self._state_topic = topology.name, state_topic(topology)
        self._lease = lease
        self._is_hung = False
        self._group_metadata = group_metadata
        rules: dict[str, Any] = {
            "transactional.id": f"{topology.name}-shard-{lease.shard}",
            "delivery.report.only.error": True,
            # The window bounds a transaction's size, so the queue need not.
            "queue.buffering.max.messages": 0,
            "queue.buffering.max.kbytes": 2**31 - 1,
        }
        self._producer = clients.producer(topology, PRODUCER_DEFAULTS, **rules)
        self._patience = transaction_timeout(topology) / 1000
        self._thread = DetachedThread()  # a hung one is left behind with its producer

    def fence(self) -> None:
        """Shuts out the shard's previous owner, and settles any transaction that it left open."""
        # librdkafka looks for the coordinator only twice a second unless it is connected already.
        with suppress(KafkaException):
            self._producer.list_topics(self._state_topic, CALL_SECONDS)
        try:
            self._persist("start transactions", self._producer.init_transactions, step=self._lease.step_unless_ending)
        except KafkaException as error:
            raise_if_lasting(error.args[0], "start transactions", self._application)
            raise

    def commit(self, writes: Iterable[Writes], offsets: list[TopicPartition]) -> None:
        action = "commit offsets of the input and control topics" + NEEDS_READ
        topics = set()
        try:
            self._begin(offsets)
            for topic, values, keys, partition, headers in writes:
                action = f"write to the topic {topic}"
                topics.add(topic)
                if headers:
                    for value, key, own in zip(values, keys, headers, strict=True):
                        self._producer.produce(topic, value, key, partition, headers=own)
                else:
                    deque(map(self._producer.produce, repeat(topic), values, keys, repeat(partition)), maxlen=0)
            action = f"write to one of the topics {', '.join(sorted(topics))}"
            self._persist(action, self._producer.commit_transaction)
        except KafkaException as error:
            self._abort()
            raise_if_lasting(cause := error.args[0], action, self._application)
            raise KafkaException(
                KafkaError(cause.code(), f"could not {action.removesuffix(NEEDS_READ)}: {cause.str()}")
            ) from None

    def flush(self) -> None:
        """Within a commit's writes: waits until the brokers have those so far."""
        if self._producer.flush(self._patience):
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "The brokers did not take the records"))

    def close(self) -> None:
        if self._is_hung:  # closing now would free what that call is using
            self._thread.submit(self._close)
        else:
            self._close()
        self._thread.end()

    def _close(self) -> None:
        self._producer.purge(blocking=False)  # or closing would wait to deliver what is left of a failed transaction
        clients.close(self._producer)

    def _begin(self, offsets: list[TopicPartition]) -> None:
        """The offsets go first, with the group's generation, so a worker that has lost its place writes nothing."""
        deadline = time.monotonic() + NEW_GENERATION_SECONDS
        while True:
            self._lease.step()
            self._producer.begin_transaction()
            try:
                return self._persist("commit offsets", self._send_offsets, offsets, self._group_metadata())
            except KafkaException as error:
                if error.args[0].code() not in GENERATION_ERRORS or time.monotonic() > deadline:
                    raise
            # Every rebalance starts a generation, even if no shard moves. The transaction is still empty.
            self._persist("abort a transaction", self._producer.abort_transaction)
            time.sleep(0.05)

    def _send_offsets(self, *arguments: Any) -> None:
        """librdkafka ignores this call's timeout, and waits for good on a coordinator that has left the cluster."""
        call = self._thread.submit(self._producer.send_offsets_to_transaction, *arguments)
        # A second at a time, so that a pause of the whole process counts for little.
        if not any(wait([call], 1).done for _ in range(HUNG_SECONDS)):
            self._is_hung = True
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "The group's coordinator did not take the offsets"))
        call.result()

    def _abort(self) -> None:
        """So that readers need not wait for the next owner to do it."""
        with suppress(KafkaException):
            self._producer.abort_transaction(CALL_SECONDS)

    def _persist(
        self, action: str, call: Callable[..., None], *arguments: Any, step: Callable[[], None] | None = None
    ) -> None:
        """Tries again for as long as a transaction may last."""
        started = time.monotonic()
        try:
            while True:
                try:
                    return call(*arguments, CALL_SECONDS)
                except KafkaException as error:
                    if not error.args[0].retriable() or time.monotonic() - started > self._patience:
                        raise
                    text = f"It has tried for {time.monotonic() - started:.0f} s to {action}: {error.args[0].str()}"
                    self._lease.waiting = Stall("kafka", text, self._lease.shard)
                (step or self._lease.step)()
        finally:
            self._lease.waiting = None
