"""The application's topics: their names, creating those that are missing, and refusing unsafe ones."""

import logging
import time
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import ConfigResource, NewTopic

from stream_app.errors import BrokerError, StateError, UnavailableError
from stream_app.kafka import clients
from stream_app.kafka.failures import raise_if_lasting, raise_if_login_failed
from stream_app.settings.topology import Topology

log = logging.getLogger(__name__)

INPUT_ROLES = ("instances", "labels")  # in the order of the events' kinds
OUTPUT_ROLES = ("predictions", "drift_events", "label_requests", "dead_letters")
STATE_TOPIC_SETTINGS = {
    "cleanup.policy": "compact",
    "segment.bytes": str(64 << 20),
    "segment.ms": "3600000",
    "min.cleanable.dirty.ratio": "0.3",
    "delete.retention.ms": "600000",
}
REQUEST_SECONDS = 3
CREATION_SECONDS = 30


def state_topic(topology: Topology) -> str:
    return f"{topology.name}-state"


def control_topic(topology: Topology) -> str:
    return f"{topology.name}-control"


def input_topics(topology: Topology) -> list[str]:
    return [topology.topics.named(role) for role in INPUT_ROLES]


def wanted_topics(topology: Topology) -> list[NewTopic]:
    partitions = topology.worker.partitions or topology.shards
    return [
        *(NewTopic(topology.topics.named(role), partitions) for role in INPUT_ROLES + OUTPUT_ROLES),
        NewTopic(control_topic(topology), 1),
        NewTopic(state_topic(topology), topology.shards, config=STATE_TOPIC_SETTINGS),
    ]


class Cluster:
    """The admin client's view of the topics. Its methods raise UnavailableError while no broker answers.

    The embedded broker has no admin calls: it creates a topic, of four partitions, when asked about it.
    """

    def __init__(self, topology: Topology, embedded: bool = False) -> None:
        self._topology = topology
        self._embedded = embedded
        self._errors: list[KafkaError] = []
        rules: dict[str, Any] = {"error_cb": self._errors.append, "allow.auto.create.topics": embedded}
        self._admin = clients.admin(topology, **rules)

    def partitions(self, topic: str) -> int:
        """0 if there is no such topic."""
        try:
            found = self._admin.list_topics(topic, timeout=REQUEST_SECONDS).topics[topic]
        except KafkaException as error:
            raise self._explain(error.args[0], f"describe the topic {topic}") from None
        if found.error and found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise self._explain(found.error, f"describe the topic {topic}")
        return len(found.partitions)

    def ensure_topics(self) -> None:
        missing = [topic for topic in wanted_topics(self._topology) if not self.partitions(topic.topic)]
        if self._embedded:
            return
        if state_topic(self._topology) not in [topic.topic for topic in missing]:
            self.check_state_topic()
        if missing:
            self._create(missing)
        self.check_inputs()

    def check_state_topic(self) -> None:
        name, shards = state_topic(self._topology), self._topology.shards
        if (partitions := self.partitions(name)) != shards:
            raise StateError(
                f"shards is {shards}, but {name} has {partitions} partitions, one for each shard. Set "
                f"shards={partitions}, or start under a new name and bring the models over with `reprise models "
                "export` and `import`."
            )
        [answer] = self._admin.describe_configs([ConfigResource("topic", name)], request_timeout=10).values()
        try:
            policy = answer.result()["cleanup.policy"].value
        except KafkaException as error:
            raise self._explain(error.args[0], f"read the settings of the topic {name} (DescribeConfigs)") from None
        if policy != "compact":
            raise StateError(f"{name} has cleanup.policy={policy}, which deletes state by age. Set it to compact.")

    def check_inputs(self) -> None:
        shards = self._topology.shards
        for name in input_topics(self._topology) if self._topology.keyed_by_model else ():
            if (partitions := self.partitions(name)) % shards:
                raise BrokerError(
                    f"keyed_by_model needs a multiple of {shards} partitions (shards), and {name} has {partitions}."
                )

    def _create(self, topics: list[NewTopic]) -> None:
        for name, answer in self._admin.create_topics(topics, request_timeout=CREATION_SECONDS).items():
            try:
                answer.result()
                log.info("Created the topic %s", name)
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise self._explain(error.args[0], f"create the missing topic {name}") from None
        deadline = time.monotonic() + CREATION_SECONDS
        while not all(self.partitions(topic.topic) for topic in topics):
            if time.monotonic() > deadline:
                raise UnavailableError("The brokers have not yet heard of the new topics.")
            time.sleep(0.05)

    def _explain(self, error: KafkaError, action: str) -> UnavailableError:
        """Raises instead where waiting would not help."""
        raise_if_lasting(error, action, self._topology.name)
        self._admin.poll(0)
        reported = [found for found in self._errors if found.code() != KafkaError._ALL_BROKERS_DOWN]
        self._errors.clear()
        for found in reported:
            raise_if_login_failed(found)
        cause = reported[-1] if reported else error
        return UnavailableError(f"Kafka at {clients.servers(self._topology)} does not answer: {cause.str()}")


def ensure_topics(topology: Topology, embedded: bool = False) -> None:
    """Create the topics that are missing, and refuse those that would break a guarantee."""
    Cluster(topology, embedded).ensure_topics()
