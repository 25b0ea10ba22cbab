"""A topology: everything that one application is set up with."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator

from stream_app.settings.engine import Decision, Features, Labelling, Memory, Models
from stream_app.settings.kafka import without_reserved_keys
from stream_app.settings.messages import Messages
from stream_app.settings.metrics import MetricLimits
from stream_app.settings.section import DottedKeys, Section
from stream_app.settings.strategies import settings_class
from stream_app.settings.worker import WorkerSettings

KAFKA_NAME = r"^[A-Za-z0-9._-]+$"
TopicName = Annotated[str, Field(pattern=KAFKA_NAME, max_length=200)]


class Topics(Section):
    prefix: str = Field("", pattern=r"^[A-Za-z0-9._-]*$")
    """Put before the six names below."""
    instances: TopicName = "instances"
    """The topic of instances to classify."""
    labels: TopicName = "labels"
    """The topic of their labels."""
    predictions: TopicName = "predictions"
    """The topic that predictions go to."""
    drift_events: TopicName = "drift-events"
    """The topic that drift events go to."""
    label_requests: TopicName = "label-requests"
    """The topic that label requests go to."""
    dead_letters: TopicName = "dead-letters"
    """The topic that refused records go to."""

    def named(self, role: str) -> str:
        return self.prefix + getattr(self, role.replace("-", "_"))


class Web(Section):
    host: str = "127.0.0.1"
    """The address that serves `/`, `/metrics`, `/healthz` and `/readyz`."""
    port: int = Field(6066, ge=0, le=65535)
    """Its port."""


class Topology(Section):
    name: TopicName = "reprise"
    """Names the consumer group, the internal topics and the transactional ids."""
    shards: int = Field(1, ge=1, le=1024)
    """How many workers can share the models. Once there is state, only `reprise reshard` changes it."""
    keyed_by_model: bool = False
    """Producers key by model with murmur2, so each shard reads only its own partitions."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Seeds every random choice."""
    topics: Topics = Topics()
    kafka: Annotated[dict[str, SecretStr], DottedKeys, AfterValidator(without_reserved_keys)] = {}
    """Passed to librdkafka, as in `kafka.bootstrap.servers`. A key that Reprise sets itself is refused."""
    registry: Annotated[dict[str, SecretStr], DottedKeys] = {}
    """Passed to the Schema Registry client, as in `registry.url`, for Avro, Protobuf and JSON Schema."""
    web: Web = Web()
    metrics: MetricLimits = MetricLimits()
    worker: WorkerSettings = WorkerSettings()
    messages: Messages = Messages()
    features: Features = Features()
    memory: Memory = Memory()
    models: Models = Models()
    labelling: Labelling = Labelling()
    decision: Decision = Decision()
    strategy: Any  # the Section that `STRATEGY_SETTINGS` names for its `kind`

    @field_validator("strategy", mode="before")
    @classmethod
    def _choose_by_kind(cls, value: Any) -> Any:
        if isinstance(value, Section):
            return value
        return settings_class(value.get("kind") if isinstance(value, dict) else None).model_validate(value)

    @model_validator(mode="after")
    def _instances_outlast_the_silence(self) -> Self:
        if self.memory.waiting_age is not None and self.memory.waiting_age < (self.labelling.silence_after or 0):
            raise ValueError("memory.waiting_age is shorter than labelling.silence_after, so nothing would be learned")
        return self

    @model_validator(mode="after")
    def _the_strategy_can_explain(self) -> Self:
        if self.decision.explain and (kind := getattr(self.strategy, "kind", None)) != "adaptive":
            raise ValueError(f"decision.explain needs the default strategy, and {kind} gives no reasons")
        return self

    def thresholds(self) -> dict[str, float]:
        """`decision.thresholds`, by the names that `messages.class_aliases` gives their classes."""
        return {self.messages.class_aliases.get(name, name): it for name, it in self.decision.thresholds.items()}

    def client_settings(self) -> dict[str, str]:
        """`kafka.*` with its secrets in the open."""
        return {key: value.get_secret_value() for key, value in self.kafka.items()}
