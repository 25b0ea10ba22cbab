"""Avro values as documents.

confluent-kafka resolves the schema. Its deserializer is not used: it costs several times as much for each record, and
takes one with bytes left over, which is how a wrong schema shows.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import Any

import fastavro
import orjson
from confluent_kafka.schema_registry import Schema
from confluent_kafka.schema_registry.common.avro import parse_schema_with_repo
from fastavro.read import LOGICAL_READERS


def _leniently(read: Callable[..., Any], value: Any, *schemas: Any) -> Any:
    """Python has no date for `Long.MAX_VALUE`, which Java programs write for "never". Text stays as it is."""
    with suppress(OverflowError, ValueError):
        return read(value, *schemas)
    return value if isinstance(value, str) else None


LOGICAL_READERS.update({name: partial(_leniently, read) for name, read in LOGICAL_READERS.items()})


def avro_reader(schema: Schema, references: Iterable[tuple[str, Schema]]) -> Callable[[bytes], Any]:
    named: dict[str, Any] = {}
    for name, reference in references:
        named[name] = definition = orjson.loads(reference.schema_str or "")
        if isinstance(definition, dict) and "name" in definition:
            named[fastavro.schema.fullname(definition)] = definition
    parsed = parse_schema_with_repo(schema.schema_str or "", named)

    def read(value: bytes) -> Any:
        stream = BytesIO(value)
        document = fastavro.schemaless_reader(stream, parsed)
        if stream.read(1):
            raise ValueError("bytes are left over")
        return document

    return read
