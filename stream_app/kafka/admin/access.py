"""Asks Kafka what a worker would be allowed to do, without doing any of it."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from operator import gt, lt
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation, NewTopic

from stream_app.core.durations import DAY_MS
from stream_app.errors import BrokerError, UnavailableError
from stream_app.kafka import clients
from stream_app.kafka.admin.findings import FAILED, OK, WARNING, Finding
from stream_app.kafka.failures import raise_if_lasting
from stream_app.kafka.ownership import GROUP_DEFAULTS
from stream_app.kafka.topics import Cluster, control_topic, input_topics, state_topic
from stream_app.kafka.transactions import transaction_timeout

SECONDS = 15
TRIES = 5
LARGEST_BATCH = 1_000_000  # librdkafka fills a batch of records up to this, and the topic's limit is on the batch
READ, WRITE, DESCRIBE_CONFIGS = AclOperation.READ, AclOperation.WRITE, AclOperation.DESCRIBE_CONFIGS


class Access(Cluster):
    def connection(self) -> Iterator[Finding]:
        brokers = len(self._persist(lambda seconds: self._admin.list_topics(timeout=seconds), "list topics").brokers)
        protocol = self._topology.client_settings().get("security.protocol", "plaintext").upper()
        yield Finding(OK, "connection", f"{clients.servers(self._topology)} over {protocol}; brokers: {brokers}.")

    def topic(self, wanted: NewTopic) -> Iterator[Finding]:
        name, topology = wanted.topic, self._topology
        if not (partitions := self.partitions(name)):
            self._answer(self._admin.create_topics([wanted], validate_only=True), f"create the missing topic {name}")
            yield Finding(WARNING, name, "It does not exist. A worker will create it.")
            return
        needs = {
            **{topic: [READ] for topic in (*input_topics(topology), control_topic(topology))},
            state_topic(topology): [READ, WRITE, DESCRIBE_CONFIGS],
        }.get(name, [WRITE])
        asked = self._admin.describe_topics(TopicCollection([name]), include_authorized_operations=True)
        described = self._answer(asked, f"describe the topic {name}")
        _require(needs, described, f"the topic {name}")
        if name == state_topic(topology):
            self.check_state_topic()
            if int(self.settings("topic", name).get("delete.retention.ms", DAY_MS)) < DAY_MS:
                yield Finding(WARNING, name, f"Raise delete.retention.ms to {DAY_MS}, or a replica may miss deletions.")
        if WRITE in needs or name == control_topic(topology):
            self._check_record_size(name)
        yield Finding(OK, name, f"Partitions: {partitions}. Allowed: {_spelled(needs)}.")
        if name == control_topic(topology) and _lacking([WRITE], described):
            yield Finding(WARNING, name, "Without Write, this user can run workers but cannot steer models.")

    def group(self) -> Iterator[Finding]:
        name = self._topology.name
        describe = partial(self._admin.describe_consumer_groups, [name], include_authorized_operations=True)
        group = self._persist(
            lambda seconds: describe(request_timeout=seconds)[name].result(), f"describe the group {name}"
        )
        _require([READ], group, f"the consumer group {name}")
        read = {place.topic for member in group.members for place in member.assignment.topic_partitions}
        if foreign := read - {state_topic(self._topology)}:
            yield Finding(FAILED, "group", f"Other consumers use the group {name}, for {min(foreign)}. Change `name`.")
        else:
            yield Finding(OK, "group", f"Workers in {name}: {len(group.members)}. Allowed: Read.")

    def transactions(self) -> Iterator[Finding]:
        """A broker checks the permission and then refuses this timeout, so it stores nothing and fences nobody."""
        name = self._topology.name
        rules: dict[str, Any] = {"transactional.id": f"{name}-check", "transaction.timeout.ms": 2**31 - 1}
        # The refusal would be logged as fatal. A logger's lines wait for a `poll`, which never comes.
        rules |= {"error_cb": lambda _: None, "logger": logging.getLogger(__name__)}
        try:
            clients.producer(self._topology, **rules).init_transactions(2 * SECONDS)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.INVALID_TRANSACTION_TIMEOUT:
                raise_if_lasting(error.args[0], "start transactions", name)
                raise UnavailableError(f"No transaction coordinator answers: {error.args[0].str()}") from None
        yield Finding(OK, "transactions", f"Allowed: Write to the ids that start with {name}-.")

    def timeouts(self) -> Iterator[Finding]:
        """Only joining the group would try the session's, so this goes by a broker's settings."""
        metadata = self._persist(lambda seconds: self._admin.list_topics(timeout=seconds), "list topics")
        limits = self._settings_if_allowed("broker", str(min(metadata.brokers)))
        session = int(self._topology.client_settings().get("session.timeout.ms", GROUP_DEFAULTS["session.timeout.ms"]))
        transaction = transaction_timeout(self._topology)
        for key, value, bound, is_beyond in (
            ("session.timeout.ms", session, "group.min.session.timeout.ms", lt),
            ("session.timeout.ms", session, "group.max.session.timeout.ms", gt),
            ("transaction.timeout.ms", transaction, "transaction.max.timeout.ms", gt),
        ):
            if bound not in limits:
                yield Finding(WARNING, "timeouts", f"Not checked: the brokers do not show this user their {bound}.")
                return
            if is_beyond(value, int(limits[bound])):
                raise BrokerError(f"kafka.{key} is {value}, and the brokers have {bound}={limits[bound]}.")
        yield Finding(OK, "timeouts", f"The brokers allow {session} ms for a session, {transaction} for a transaction.")

    def _check_record_size(self, topic: str) -> None:
        limit = int(self._settings_if_allowed("topic", topic).get("max.message.bytes", LARGEST_BATCH))
        if limit < LARGEST_BATCH:
            raise BrokerError(f"max.message.bytes is {limit:,}, and must be at least {LARGEST_BATCH:,}.")

    def _settings_if_allowed(self, kind: str, name: str) -> dict[str, str]:
        """A worker needs no right to see them."""
        try:
            return self.settings(kind, name)
        except BrokerError, UnavailableError:
            return {}

    def _persist(self, ask: Callable[[float], Any], action: str) -> Any:
        """A refused login shows only between tries, and a new cluster makes its coordinator when first asked."""
        for _ in range(TRIES):
            try:
                return ask(SECONDS / TRIES)
            except KafkaException as error:
                outage = self._explain(error.args[0], action)
        raise outage


def _spelled(operations: list[AclOperation]) -> str:
    return ", ".join(operation.name.title().replace("_", "") for operation in operations)


def _lacking(needs: list[AclOperation], described: Any) -> list[AclOperation]:
    """A broker that does not say what is allowed gets the benefit of the doubt."""
    allowed = described.authorized_operations
    return [] if allowed is None else [operation for operation in needs if operation not in allowed]


def _require(needs: list[AclOperation], described: Any, what: str) -> None:
    if lacking := _lacking(needs, described):
        raise BrokerError(f"Missing permission: this Kafka user needs {_spelled(lacking)} on {what}.")
