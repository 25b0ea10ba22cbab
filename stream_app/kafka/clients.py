"""librdkafka clients, made of Reprise's defaults, then the user's `kafka.*`, then what a guarantee depends on.

`settings/kafka.py` refuses the keys of those rules, so that no setting is silently ignored.
"""

import logging
import time
import warnings
from collections.abc import Callable
from concurrent.futures import wait
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from stream_app.errors import SettingsError
from stream_app.kafka.detached import DetachedThread
from stream_app.settings.topology import Topology

log = logging.getLogger(__name__)

QUIET_SECONDS = 30
CLOSE_SECONDS = 5
DEFAULTS = {
    "bootstrap.servers": "127.0.0.1:9092",
    "log_level": 0,  # errors arrive through `error_cb`, and a library's log line may quote a setting
    "reconnect.backoff.max.ms": 1000,
    # A transaction that follows another closely is told to try again, which at the default costs 100 ms a commit.
    "retry.backoff.ms": 2,
}
PRODUCER_DEFAULTS = {"partitioner": "murmur2_random", "enable.idempotence": True}
CONSUMER_DEFAULTS = {
    "fetch.queue.backoff.ms": 10,
    "fetch.error.backoff.ms": 100,
    "fetch.wait.max.ms": 20,  # also how long a seek or a resumed partition waits for the fetch before it
}
CONSUMER_RULES = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "isolation.level": "read_committed",
    "group.protocol": "classic",
}

_last_logged: dict[int, float] = {}

# The shard's next owner settles a transaction that could not be aborted.
warnings.filterwarnings("ignore", "Producer abort_transaction failed during close", RuntimeWarning)


def log_trouble(error: KafkaError) -> None:
    """librdkafka retries by itself, and reports every attempt of every client."""
    now = time.monotonic()
    if now - _last_logged.get(error.code(), -QUIET_SECONDS) >= QUIET_SECONDS:
        _last_logged[error.code()] = now
        log.warning("Kafka: %s", error.str())


RULES = {"allow.auto.create.topics": False, "error_cb": log_trouble}


def _client[Client](
    kind: Callable[..., Client], topology: Topology, defaults: dict[str, Any], rules: dict[str, Any]
) -> Client:
    defaults = {**DEFAULTS, "client.id": topology.name, **defaults}
    rules = {**RULES, **rules}
    try:
        return kind({**defaults, **topology.client_settings(), **rules})
    except KafkaException as error:
        raise SettingsError(f"A kafka.* setting is wrong: {error.args[0].str()}") from None


def producer(topology: Topology, defaults: dict[str, Any] | None = None, **rules: Any) -> Producer:
    """The user's settings win over `defaults`, and `rules` win over the user's."""
    return _client(Producer, topology, {**PRODUCER_DEFAULTS, **(defaults or {})}, rules)


def consumer(topology: Topology, defaults: dict[str, Any] | None = None, **rules: Any) -> Consumer:
    """It reads committed records, reports each partition's end, and commits no offsets."""
    rules = {**CONSUMER_RULES, "group.id": topology.name, **rules}
    return _client(Consumer, topology, {**CONSUMER_DEFAULTS, **(defaults or {})}, rules)


def admin(topology: Topology, **rules: Any) -> AdminClient:
    return _client(AdminClient, topology, {}, rules)


def close(client: Consumer | Producer) -> None:
    """An error is of no interest: a fenced producer reports that once more."""
    thread = DetachedThread()
    closed = thread.submit(client.close)
    thread.end()
    if wait([closed], CLOSE_SECONDS).not_done:
        log.warning("A Kafka client has not closed within %g s. Going on without waiting.", CLOSE_SECONDS)


def servers(topology: Topology) -> str:
    return str({**DEFAULTS, **topology.client_settings()}["bootstrap.servers"])
