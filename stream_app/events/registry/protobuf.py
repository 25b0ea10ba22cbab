"""Protobuf values as documents, with no generated classes: the registry's schema is all there is."""

import functools
from collections.abc import Callable, Iterable
from io import BytesIO
from typing import Any

from confluent_kafka.schema_registry import Schema
from confluent_kafka.schema_registry.protobuf import protobuf_to_decimal
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import Descriptor, FieldDescriptor

from stream_app.events.registry.protoc import compiled

Convert = Callable[[Any], Any]
ROOT = "the-record.proto"


def protobuf_reader(schema: Schema, references: Iterable[tuple[str, Schema]]) -> Callable[[bytes], Any]:
    pool = descriptor_pool.DescriptorPool()
    for file in compiled({name: source.schema_str or "" for name, source in [*references, (ROOT, schema)]}, ROOT):
        pool.Add(file)
    converters: dict[Descriptor, Convert] = {}

    @functools.lru_cache(maxsize=64)
    def message_at(indexes: tuple[int, ...]) -> tuple[Any, Convert]:
        names, siblings = [file.package], file.message_type
        for index in indexes:
            names.append(siblings[index].name)
            siblings = siblings[index].nested_type
        descriptor = pool.FindMessageTypeByName(".".join(filter(None, names)))
        return message_factory.GetMessageClass(descriptor), _of_message(descriptor, converters)

    def read(value: bytes) -> Any:
        """The value starts with the path to its message in the file: a count and indexes, or 0 for the first."""
        stream = BytesIO(value)
        indexes = tuple(_read_index(stream) for _ in range(_read_index(stream))) or (0,)
        message, convert = message_at(indexes)
        return convert(message.FromString(stream.read()))

    return read


def _read_index(stream: BytesIO) -> int:
    """A zigzag varint that is not negative."""
    number = 0
    for shift in (0, 7, 14):
        [byte] = stream.read(1)
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    if number & 1 or byte >= 0x80:
        raise ValueError("the index of its message is wrong")
    return number >> 1


def _of_message(descriptor: Descriptor, converters: dict[Descriptor, Convert]) -> Convert:
    """Unlike Protobuf's own JSON, it keeps 64-bit numbers as numbers, and gives a plain field's zero."""
    if descriptor.full_name == "confluent.type.Decimal":
        return protobuf_to_decimal
    if descriptor.file.name == "google/protobuf/wrappers.proto":
        return lambda wrapper: wrapper.value
    if descriptor.file.package == "google.protobuf" and descriptor.name != "Any":
        return json_format.MessageToDict

    @functools.cache
    def fields() -> list[tuple[str, bool, Convert | None]]:
        """Not before the first value, as a message may contain itself."""
        return [(field.name, field.has_presence, _of_field(field, converters)) for field in descriptor.fields]

    def convert(message: Any) -> dict[str, Any]:
        return {
            name: inner(getattr(message, name)) if inner else getattr(message, name)
            for name, is_optional, inner in fields()
            if not is_optional or message.HasField(name)
        }

    return converters.setdefault(descriptor, convert)


def _of_field(field: FieldDescriptor, converters: dict[Descriptor, Convert]) -> Convert | None:
    """None where the value needs no change."""
    if field.message_type and field.message_type.GetOptions().map_entry:
        of_value = _of_field(field.message_type.fields_by_name["value"], converters)
        return (lambda table: {key: of_value(value) for key, value in table.items()}) if of_value else dict
    of_one: Convert | None = None
    if field.message_type:
        of_one = _of_message(field.message_type, converters)
    elif field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        of_one = lambda number: names.get(number) or str(number)  # noqa: E731
    if field.is_repeated:
        return (lambda values: list(map(of_one, values))) if of_one else list
    return of_one
