"""Whether a worker could run, and would make sense of the topics. Nothing here writes to Kafka."""

from collections.abc import Callable, Iterator
from functools import partial

from confluent_kafka import KafkaException

from stream_app.errors import RepriseError
from stream_app.events.batch import INSTANCE, LABEL
from stream_app.events.registry import parsers
from stream_app.events.transforms import load_transform
from stream_app.kafka.admin.access import Access
from stream_app.kafka.admin.findings import FAILED, OK, Finding
from stream_app.kafka.admin.sample import Sample, decoding, joining, take_sample
from stream_app.kafka.state_topic.read_only import check_stored_state
from stream_app.kafka.topics import input_topics, state_topic, wanted_topics
from stream_app.settings.topology import Topology


class Check:
    def __init__(self, topology: Topology, sample_size: int) -> None:
        self._topology, self._sample_size = topology, sample_size
        self._access = Access(topology)
        self._failed: set[str] = set()
        self._samples = {INSTANCE: Sample(), LABEL: Sample()}

    def findings(self) -> Iterator[Finding]:
        """A step is left out when what it needs has failed, so that each fault is told once."""
        topology, access = self._topology, self._access
        yield from self._step("connection", access.connection)
        for topic in wanted_topics(topology):
            yield from self._step(topic.topic, partial(access.topic, topic), "connection")
        yield from self._step("partitions", self._partitions, "connection", *input_topics(topology))
        yield from self._step("group", access.group, "connection")
        yield from self._step("transactions", access.transactions, "connection")
        yield from self._step("timeouts", access.timeouts, "connection")
        yield from self._step("registry", self._registry)
        for kind, subject in ((INSTANCE, "instances"), (LABEL, "labels")):
            needs = "connection", "group", "registry", input_topics(topology)[kind]
            yield from self._step(subject, partial(self._decoding, kind), *needs)
        yield from joining(*self._samples.values())
        yield from self._samples[INSTANCE].footprint.findings(topology)
        yield from self._step("state", self._state, "connection", "group", state_topic(topology))

    def _step(self, subject: str, step: Callable[[], Iterator[Finding]], *needs: str) -> Iterator[Finding]:
        try:
            if self._failed.isdisjoint(needs):
                yield from step()
        except (RepriseError, KafkaException) as error:
            self._failed.add(subject)
            yield Finding(FAILED, subject, str(error) if isinstance(error, RepriseError) else error.args[0].str())

    def _partitions(self) -> Iterator[Finding]:
        if self._topology.keyed_by_model:
            self._access.check_inputs()
            yield Finding(OK, "partitions", "The inputs' partitions divide evenly among the shards.")

    def _registry(self) -> Iterator[Finding]:
        if self._topology.registry:
            parsers(self._topology)  # says what to install, if the import below would fail
            from stream_app.events.registry.client import Registry

            registry = Registry(self._topology)
            registry.ping()
            yield Finding(OK, "registry", f"{registry.name} answers.")

    def _decoding(self, kind: int) -> Iterator[Finding]:
        messages = self._topology.messages
        if transform := (messages.instances if kind == INSTANCE else messages.labels).transform:
            load_transform(transform)
        if partitions := self._access.partitions(input_topics(self._topology)[kind]):
            self._samples[kind] = take_sample(self._topology, kind, partitions, self._sample_size)
            yield from decoding(self._topology, kind, self._samples[kind])

    def _state(self) -> Iterator[Finding]:
        check_stored_state(self._topology, self._access)
        if self._access.partitions(state_topic(self._topology)):
            yield Finding(OK, "state", "What is stored fits this topology and this version.")
