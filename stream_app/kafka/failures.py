"""Which of Kafka's errors need a person, and what to tell them."""

import re

from confluent_kafka import KafkaError

from stream_app.errors import BrokerError

LOGIN_ERRORS = {KafkaError._AUTHENTICATION, KafkaError.SASL_AUTHENTICATION_FAILED}
# librdkafka gives a connection that is lost during the login the same code. Only its words tell the two apart.
CONNECTION_LOST = re.compile(r"Local: (Broker transport failure|Timed out|Broker handle destroyed)|Disconnected")
GENERATION_ERRORS = {KafkaError.ILLEGAL_GENERATION, KafkaError.UNKNOWN_MEMBER_ID, KafkaError.REBALANCE_IN_PROGRESS}
UNUSABLE_SETTINGS = {
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_PARTITIONS,
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_RECORD,
    KafkaError._UNSUPPORTED_FEATURE,
}


def raise_if_lasting(error: KafkaError, action: str, application: str) -> None:
    """`action` completes "may not ...", as in "read the topic labels"."""
    denied = {
        KafkaError.TOPIC_AUTHORIZATION_FAILED: action,
        KafkaError.CLUSTER_AUTHORIZATION_FAILED: action,
        KafkaError.GROUP_AUTHORIZATION_FAILED: f"use the consumer group {application} (it needs Read)",
        KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: (
            f"use the transactional ids that start with {application}- (it needs Write)"
        ),
    }
    if error.code() in denied:
        raise BrokerError(f"Missing permission: this Kafka user may not {denied[error.code()]}. ({error.str()})")
    if error.code() in (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE):
        raise BrokerError(f"Cannot {action}: max.message.bytes must be at least Kafka's default. ({error.str()})")
    if error.code() == KafkaError.FENCED_INSTANCE_ID or "fenced by other consumer" in error.str():
        raise BrokerError("Another worker has the same kafka.group.instance.id. Give each worker its own, or none.")
    if error.code() == KafkaError.INVALID_SESSION_TIMEOUT:
        raise BrokerError(
            "The brokers refuse the session timeout. Set kafka.session.timeout.ms between their "
            "group.min.session.timeout.ms and group.max.session.timeout.ms."
        )
    if error.code() in UNUSABLE_SETTINGS:
        raise BrokerError(f"Cannot {action}: {error.str()}")


def raise_if_login_failed(error: KafkaError) -> None:
    if error.code() in LOGIN_ERRORS and not CONNECTION_LOST.search(error.str()):
        raise BrokerError(
            "Kafka refused the login. Check kafka.sasl.username, kafka.sasl.password and kafka.sasl.mechanism. "
            f"It said: {error.str()}"
        )
    if error.code() == KafkaError._SSL and "certificate" in error.str():
        raise BrokerError(f"The TLS handshake with Kafka failed. Check kafka.ssl.*. It said: {error.str()}")
