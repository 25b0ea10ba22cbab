"""Who owns which shard: the worker to which the consumer group gives that partition of the state topic."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

from confluent_kafka import OFFSET_END, Consumer, KafkaError, TopicPartition

from stream_app.kafka import clients
from stream_app.kafka.failures import raise_if_lasting
from stream_app.kafka.lease import Lease
from stream_app.kafka.topics import state_topic
from stream_app.settings.topology import Topology

log = logging.getLogger(__name__)

HAND_OVER_SECONDS = 20
HEARTBEAT_SECONDS = 0.5
GROUP_DEFAULTS = {"session.timeout.ms": 6000, "heartbeat.interval.ms": round(HEARTBEAT_SECONDS * 1000)}
GROUP_RULES: dict[str, Any] = {"partition.assignment.strategy": "cooperative-sticky"}


class Ownership:
    """Polls on a thread of its own, so that a long recovery never costs the worker its place in the group."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._leases: dict[int, Lease] = {}
        self._leaving = threading.Event()
        self.is_member = False
        # A copy, as the consumer makes other threads wait while it polls.
        self.group_metadata = b""

    def run(self, on_lease: Callable[[Lease], None]) -> None:
        """Returns after `leave`, once every shard has been handed back."""
        self._on_lease = on_lease
        self._consumer = clients.consumer(self._topology, GROUP_DEFAULTS, **GROUP_RULES)
        try:
            topics = [state_topic(self._topology)]
            self._consumer.subscribe(topics, on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost)
            while not self._leaving.is_set():
                notice = self._consumer.poll(0.2)
                if notice is not None and (error := notice.error()) and error.code() != KafkaError._PARTITION_EOF:
                    raise_if_lasting(error, f"read the topic {state_topic(self._topology)}", self._topology.name)
                    clients.log_trouble(error)
        finally:
            self._hand_back(list(self._leases), HAND_OVER_SECONDS)
            clients.close(self._consumer)

    def leave(self) -> None:
        self._leaving.set()

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            partition.offset = OFFSET_END
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)
        self.group_metadata = consumer.consumer_group_metadata()
        for shard in (partition.partition for partition in partitions):
            if shard < self._topology.shards and not self._leaving.is_set():
                self._leases[shard] = Lease(shard)
                self._on_lease(self._leases[shard])
        if not self._leases and not self.is_member:
            log.info("Standing by: every shard has an owner")
        self.is_member = True

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.group_metadata = consumer.consumer_group_metadata()
        self._hand_back([partition.partition for partition in partitions], HAND_OVER_SECONDS)

    def _lost(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        log.warning("The consumer group has dropped this worker, which will join again")
        self.is_member = False
        self._hand_back([partition.partition for partition in partitions], 0)

    def _hand_back(self, shards: list[int], grace_seconds: float) -> None:
        leases = [self._leases.pop(shard) for shard in shards if shard in self._leases]
        for lease in leases:
            lease.end(grace_seconds)
        # A shard that is still busy after this is harmless: its next owner fences it.
        deadline = time.monotonic() + grace_seconds
        for lease in leases:
            lease.released.wait(max(0, deadline - time.monotonic()))


class SoleOwnership(Ownership):
    """For the embedded broker: the only worker holds shard 0 with no group, and so with no session to run out."""

    def run(self, on_lease: Callable[[Lease], None]) -> None:
        with closing(clients.consumer(self._topology)) as outsider:
            self.group_metadata = outsider.consumer_group_metadata()
        self._leases[0], self.is_member = Lease(0), True
        on_lease(self._leases[0])
        self._leaving.wait()
        self._hand_back([0], HAND_OVER_SECONDS)
