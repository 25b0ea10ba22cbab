"""Avro values as documents. This is a quarter of the work of confluent-kafka's deserializer, which runs data rules."""

from collections.abc import Callable, Iterable
from io import BytesIO
from typing import Any

import fastavro
import orjson
from confluent_kafka.schema_registry import Schema


def avro_reader(schema: Schema, references: Iterable[tuple[str, Schema]]) -> Callable[[bytes], Any]:
    named: dict[str, Any] = {}
    for _, reference in references:
        fastavro.parse_schema(orjson.loads(reference.schema_str or ""), named)
    parsed = fastavro.parse_schema(orjson.loads(schema.schema_str or ""), named)

    def read(value: bytes) -> Any:
        stream = BytesIO(value)
        document = fastavro.schemaless_reader(stream, parsed)
        if stream.read(1):
            raise ValueError("bytes are left over")
        return document

    return read
