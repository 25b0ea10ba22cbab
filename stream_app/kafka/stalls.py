"""Why a shard makes no progress, for `/readyz`, the metrics and the page."""

from typing import NamedTuple

from confluent_kafka import KafkaException

from stream_app.errors import UnavailableError


class Stall(NamedTuple):
    cause: str  # recovering, kafka, topic, registry, disk, stuck or error; docs/runbook.md has each
    text: str
    shard: int | None = None  # None where it concerns the whole worker

    def __str__(self) -> str:
        return self.text if self.shard is None else f"shard {self.shard}: {self.text}"

    @classmethod
    def of(cls, error: Exception, shard: int | None = None) -> Stall:
        if isinstance(error, UnavailableError):
            return cls(error.cause, str(error), shard)
        if isinstance(error, KafkaException):
            return cls("kafka", f"Kafka failed: {error.args[0].str()}", shard)
        if isinstance(error, OSError):
            return cls("disk", f"The disk failed: {error}", shard)
        # Its message may quote a record, and the web port has no login.
        return cls("error", f"It raised {type(error).__name__}. The log has the traceback.", shard)
