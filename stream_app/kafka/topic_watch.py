"""What a worker knows of its topics, which may grow, vanish or be created again while it runs."""

import threading
import time
from contextlib import closing, suppress

from confluent_kafka import KafkaException

from stream_app.errors import StateError, UnavailableError
from stream_app.kafka.ends import Ends
from stream_app.kafka.merge import UNREAD
from stream_app.kafka.positions import Position, is_recreated
from stream_app.kafka.topics import OUTPUT_ROLES, REQUEST_SECONDS, Cluster, input_topics, state_topic, wanted_topics
from stream_app.settings.topology import Topology

# Each look costs a request. A topic would have to be deleted, created and refilled within this time to be misread.
FRESH_SECONDS = 0.25
GLANCE_SECONDS = 1


class TopicWatch:
    """The worker's shards share one, from their own threads. A missing topic keeps its last partitions and origin."""

    def __init__(self, topology: Topology, cluster: Cluster) -> None:
        self._topology, self._cluster, self._state_topic = topology, cluster, state_topic(topology)
        self._names = [topic.topic for topic in wanted_topics(topology)]
        self._written = {self._state_topic, *map(topology.topics.named, OUTPUT_ROLES)}
        self.partitions = dict.fromkeys(self._names, 0)
        self.origins = dict.fromkeys(self._names, "")
        self.missing: list[str] = []
        self._opening: list[Position] | None = None
        self._retired: set[str] = set()  # origins that a broker with outdated metadata may still report
        self._looked_at: float | None = None  # None while Kafka does not answer
        self._lock = threading.Lock()

    def look(self, seconds: float = REQUEST_SECONDS) -> None:
        """Raises UnavailableError if Kafka does not answer, and StateError if the state topic is another one now."""
        started = time.monotonic()
        try:
            found = self._cluster.describe(self._names, seconds)
        except UnavailableError:
            self._looked_at = None
            raise
        with self._lock:
            for name, (partitions, origin) in found.items():
                if origin not in self._retired:
                    self._note(name, partitions, origin)
            self.missing, self._looked_at = [name for name in self._names if name not in found], started

    def refresh(self) -> None:
        """Before records are taken. It holds no shard up during an outage, when the worker's own looks go on."""
        looked_at = self._looked_at
        if looked_at is not None and time.monotonic() - looked_at > FRESH_SECONDS:
            with suppress(UnavailableError):
                self.look(GLANCE_SECONDS)

    def opening_positions(self) -> list[Position]:
        """Where a new application starts, by `worker.history`. History ends where the inputs did when first asked."""
        history = self._topology.worker.history
        if self._opening is None and history != "predict":
            places = [(topic, at) for topic in input_topics(self._topology) for at in range(self.partitions[topic])]
            try:
                with closing(Ends(self._topology, only_settled=True)) as asked:
                    ends = asked.of(places)
            except KafkaException as error:
                raise UnavailableError(f"Cannot find where the inputs end: {error.args[0].str()}") from None
            self._opening = [
                Position(topic, partition, end if history == "skip" else UNREAD, 0, self.origins[topic], end)
                for (topic, partition), end in zip(places, ends, strict=True)
            ]
        return self._opening or []

    def require_all(self) -> None:
        self.look()
        if missing := self.missing:
            raise UnavailableError(
                f"The topic {missing[0]} does not exist. Create it, or restart a worker, which does.", "topic"
            )

    @property
    def lacks_written_topic(self) -> bool:
        return not self._written.isdisjoint(self.missing)

    def _note(self, name: str, partitions: int, origin: str) -> None:
        if is_recreated(self.origins[name], origin):
            if name == self._state_topic:
                raise state_was_deleted(name)
            self._retired.add(self.origins[name])
            self.partitions[name] = partitions
        # A broker that has just started may not know of all partitions yet.
        self.partitions[name], self.origins[name] = max(partitions, self.partitions[name]), origin


def state_was_deleted(topic: str) -> StateError:
    return StateError(
        f"The state in {topic} has been deleted, and starting afresh would predict every retained instance again. "
        "Restore the topic. Or start under a new name, or delete the consumer group, and say with worker.history what "
        "to do with the records in the inputs."
    )
