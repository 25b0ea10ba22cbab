"""The application's topics: their names, creating those that are missing, and refusing unsafe ones."""

import logging
import time
from collections import deque
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import ConfigResource, NewPartitions, NewTopic

from stream_app.errors import BrokerError, StateError, UnavailableError
from stream_app.kafka import clients
from stream_app.kafka.failures import raise_if_lasting, raise_if_login_failed
from stream_app.settings.topology import Topology

log = logging.getLogger(__name__)

INPUT_ROLES = ("instances", "labels")  # in the order of the events' kinds
OUTPUT_ROLES = ("predictions", "drift_events", "label_requests", "dead_letters")
COMPACTION = {"cleanup.policy": "compact"}
# These let compaction clear old snapshots away sooner. Nothing depends on them, and managed services refuse some.
STATE_TOPIC_TUNING = {
    "segment.bytes": str(64 << 20),
    "segment.ms": "3600000",
    "min.cleanable.dirty.ratio": "0.3",
    "max.compaction.lag.ms": "3600000",
}
REFUSED_SETTING = {KafkaError.INVALID_CONFIG, KafkaError.POLICY_VIOLATION, KafkaError.INVALID_REQUEST}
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
        NewTopic(state_topic(topology), topology.shards, config=COMPACTION),
    ]


class FoundTopic(NamedTuple):
    partitions: int
    origin: str  # as in a `Position`


class Cluster:
    """The admin client's view of the topics. Its methods raise UnavailableError while no broker answers.

    The embedded broker has no admin calls: it creates a topic, of four partitions, when asked about it.
    """

    def __init__(self, topology: Topology, embedded: bool = False) -> None:
        self._topology = topology
        self._embedded = embedded
        self._cluster_id = ""
        self._errors = deque[KafkaError](maxlen=100)
        rules: dict[str, Any] = {"error_cb": self._errors.append, "allow.auto.create.topics": embedded}
        self._admin = clients.admin(topology, **rules)

    def partitions(self, topic: str) -> int:
        """0 if there is no such topic."""
        try:
            metadata = self._admin.list_topics(topic, timeout=REQUEST_SECONDS)
        except KafkaException as error:
            raise self._explain(error.args[0], f"describe the topic {topic}") from None
        found, self._cluster_id = metadata.topics[topic], metadata.cluster_id or ""
        if found.error and found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise self._explain(found.error, f"describe the topic {topic}")
        self._recent_errors()
        return len(found.partitions)

    def describe(self, topics: list[str], seconds: float) -> dict[str, FoundTopic]:
        """Those that exist."""
        if self._embedded:
            return {topic: FoundTopic(self.partitions(topic), "") for topic in topics}
        if not self._cluster_id:
            self.partitions(topics[0])
        found = {}
        for name, answer in self._admin.describe_topics(TopicCollection(topics), request_timeout=seconds).items():
            try:
                topic = answer.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise self._explain(error.args[0], f"describe the topic {name}") from None
            else:
                has_id = topic.topic_id.get_least_significant_bits() != 0  # not before Kafka 2.8
                origin = f"{self._cluster_id}/{str(topic.topic_id).replace('/', '_')}" if has_id else ""
                found[name] = FoundTopic(len(topic.partitions), origin)
        self._recent_errors()
        return found

    def has_input_offsets(self) -> bool:
        """Whether the group has got past the start of an input. Kafka forgets this a week after its last commit."""
        topics = [] if self._embedded else input_topics(self._topology)
        places = [TopicPartition(topic, partition) for topic in topics for partition in range(self.partitions(topic))]
        # Not the admin client's call, which can abort the process after a timeout (librdkafka issue 4605).
        rules: dict[str, Any] = {"isolation.level": "read_uncommitted"}  # or it waits for open transactions
        consumer = clients.consumer(self._topology, **rules)
        try:
            return bool(places) and any(place.offset > 0 for place in consumer.committed(places, CREATION_SECONDS))
        except KafkaException as error:
            raise self._explain(error.args[0], f"read the offsets of the group {self._topology.name}") from None
        finally:
            clients.close(consumer)

    def workers(self) -> int:
        asked = self._admin.describe_consumer_groups([self._topology.name], request_timeout=CREATION_SECONDS)
        return len(self._answer(asked, f"describe the group {self._topology.name}").members)

    def widen(self, topic: str, partitions: int) -> int:
        """Returns how many it has then, which may be more."""
        if self.partitions(topic) < partitions:
            asked = self._admin.create_partitions([NewPartitions(topic, partitions)], request_timeout=CREATION_SECONDS)
            self._answer(asked, f"add partitions to the topic {topic} (it needs Alter)")
        deadline = time.monotonic() + CREATION_SECONDS
        while (found := self.partitions(topic)) < partitions:
            if time.monotonic() > deadline:
                raise UnavailableError("The brokers have not yet heard of the new partitions.")
            time.sleep(0.05)
        return found

    def settings(self, kind: str, name: str) -> dict[str, str]:
        """Of a topic or a broker."""
        asked = self._admin.describe_configs([ConfigResource(kind, name)], request_timeout=10)
        entries = self._answer(asked, f"read the settings of the {kind} {name} (DescribeConfigs)")
        return {key: entry.value for key, entry in entries.items() if entry.value is not None}

    def ensure_topics(self) -> None:
        missing = [topic for topic in wanted_topics(self._topology) if not self.partitions(topic.topic)]
        if self._embedded:
            return
        if state_topic(self._topology) not in [topic.topic for topic in missing]:
            self.check_state_topic()
        if missing:
            self._create(list(map(self._tuned, missing)))
        self.check_inputs()

    def check_state_topic(self) -> None:
        name, shards = state_topic(self._topology), self._topology.shards
        if (partitions := self.partitions(name)) < shards:
            raise StateError(
                f"shards is {shards}, but {name} has {partitions} partitions, and needs one for each shard. Set it "
                "back, and to change it run `reprise reshard`."
            )
        if (policy := self.settings("topic", name).get("cleanup.policy")) != "compact":
            raise StateError(f"{name} has cleanup.policy={policy}, which deletes state by age. Set it to compact.")

    def check_inputs(self) -> None:
        shards = self._topology.shards
        for name in input_topics(self._topology) if self._topology.keyed_by_model else ():
            if (partitions := self.partitions(name)) % shards:
                raise BrokerError(
                    f"keyed_by_model needs a multiple of {shards} partitions (shards), and {name} has {partitions}."
                )

    def _tuned(self, topic: NewTopic) -> NewTopic:
        if topic.topic != state_topic(self._topology):
            return topic
        config = dict(COMPACTION)
        for key, value in STATE_TOPIC_TUNING.items():
            trial = NewTopic(topic.topic, topic.num_partitions, config=config | {key: value})
            [answer] = self._admin.create_topics([trial], validate_only=True, request_timeout=CREATION_SECONDS).values()
            error: Any = answer.exception()
            if error and error.args[0].code() in REFUSED_SETTING:
                log.info("The cluster refuses %s for %s, which can do without", key, topic.topic)
            else:
                config[key] = value
        return NewTopic(topic.topic, topic.num_partitions, config=config)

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

    def _answer(self, asked: dict[Any, Any], action: str) -> Any:
        [answer] = asked.values()
        try:
            return answer.result()
        except KafkaException as error:
            raise self._explain(error.args[0], action) from None

    def _explain(self, error: KafkaError, action: str) -> UnavailableError:
        """Raises instead where waiting would not help."""
        raise_if_lasting(error, action, self._topology.name)
        reported = [found for found in self._recent_errors() if found.code() != KafkaError._ALL_BROKERS_DOWN]
        for found in reported:
            raise_if_login_failed(found)
        cause = reported[-1] if reported else error
        return UnavailableError(f"Kafka at {clients.servers(self._topology)} does not answer: {cause.str()}")

    def _recent_errors(self) -> list[KafkaError]:
        """Those since the last answer or failure. Older ones say nothing of the next outage."""
        self._admin.poll(0)
        errors = list(self._errors.copy())
        self._errors.clear()
        return errors


def ensure_topics(topology: Topology, embedded: bool = False) -> None:
    """Create the topics that are missing, and refuse those that would break a guarantee."""
    Cluster(topology, embedded).ensure_topics()
