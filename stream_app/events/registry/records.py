"""Records in Confluent's wire format: a marker, the schema's id, and the value."""

from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import UUID

import orjson

from stream_app.errors import RepriseError, UnavailableError
from stream_app.events.decoding.parsing import Parser, parse_records
from stream_app.events.registry.avro import avro_reader
from stream_app.events.registry.client import Registry, SchemaId, UnknownSchemaError
from stream_app.events.registry.protobuf import protobuf_reader
from stream_app.settings.topology import Topology

HEADER_LENGTHS = {b"\0": 5, b"\1": 17}  # by marker, for a number and for a GUID; JSON starts with neither
MOST_READERS = 10_000
LIKELY_IDS = range(1, 1 << 24)  # registries count up from 1 or 100,001; a stray's first bytes seldom fall in here

Reader = Callable[[bytes], Any]


class RecordReader:
    """Of one topic. Shards share it, from their own threads."""

    def __init__(self, topology: Topology, topic: str) -> None:
        self._registry, self._subject = Registry(topology), f"{topic}-value"
        self._may_skip = topology.worker.skip_unusable_schemas
        self._readers: dict[bytes, Reader] = {}  # by header

    def parser(self) -> Parser:
        """It asks once about a schema that cannot be used. The next parser asks again, as it may exist by then."""
        return partial(self._parse, {})

    def _parse(self, unusable: dict[bytes, str], record: bytes | None) -> Any:
        length = HEADER_LENGTHS.get(record[:1]) if record else None
        if record is None or length is None:
            return orjson.loads(record)  # type: ignore[arg-type]
        header = record[:length]
        read = self._readers.get(header) or self._new_reader(header, unusable)
        try:
            return read(record[length:])
        except Exception as error:  # the libraries raise all sorts for bytes that do not fit
            raise ValueError(f"The record does not fit schema {_schema_id(header)}: {error!r:.200}") from None

    def _new_reader(self, header: bytes, unusable: dict[bytes, str]) -> Reader:
        if len(header) < HEADER_LENGTHS[header[:1]]:
            raise ValueError("The record ends inside its schema's id.")
        if header not in unusable:
            try:
                read = self._reader_for(_schema_id(header))
            except RepriseError:
                raise
            except Exception as error:
                unusable[header] = self._refusal(_schema_id(header), error)
            else:
                if len(self._readers) >= MOST_READERS:
                    self._readers = {}
                self._readers[header] = read
                return read
        raise ValueError(unusable[header])

    def _refusal(self, schema_id: SchemaId, error: Exception) -> str:
        """Raises instead where the fault may not be the record's, so that good records wait and are not lost."""
        reason = f"Schema {schema_id} cannot be used: {error!s:.300}."
        if self._may_skip:
            return reason
        if isinstance(error, UnknownSchemaError):
            if not (isinstance(schema_id, int) and schema_id in LIKELY_IDS and self._registry.may_hide(self._subject)):
                return reason
            reason += f" Nor does it show the subject {self._subject}, so this user may lack the right to read it."
        advice = "To make dead letters of such records, set worker.skip_unusable_schemas=true."
        raise UnavailableError(f"{self._registry.name}: {reason} {advice}", "registry")

    def _reader_for(self, schema_id: SchemaId) -> Reader:
        schema, references = self._registry.schema(schema_id, self._subject)
        if schema.schema_type == "JSON":
            return lambda value: parse_records([value], orjson.loads)[0]
        return (protobuf_reader if schema.schema_type == "PROTOBUF" else avro_reader)(schema, references)


def _schema_id(header: bytes) -> SchemaId:
    return UUID(bytes=header[1:]) if header[0] else int.from_bytes(header[1:])
