"""Reads names and types back out of a schema."""

from operator import itemgetter

import numpy as np

from stream_app.core.compiled.hashing import ABSENT
from stream_app.core.rows import BAG_KEY, WORD, Column, Shape, Term, TermField, TimeFeatures
from stream_app.events.features.calendar_names import is_calendar_name
from stream_app.events.features.dates import TIME_COLUMNS
from stream_app.events.features.identifiers import spelled_digest
from stream_app.events.features.schema import COUNTS, MAX_TERM_FIELDS, TYPE_NAMES, UNDECIDED, Schema
from stream_app.events.features.spellings import SHOWN

_shape_counts = itemgetter(
    *map((COUNTS.names or ()).index, ("columns", "terms", "term_fields", "overflow", "has_text_vectors"))
)


def _text(schema: Schema, start: int, length: int) -> str:
    return schema.text[start : start + length].tobytes().decode(errors="ignore")


def _field_name(schema: Schema, field: int) -> str:
    return _text(schema, schema.fields[field]["name_at"], schema.fields[field]["name_length"])


def _term_field_name(schema: Schema, number: int) -> str:
    """A bag is named after the object that holds its keys, as in `counts.*`."""
    fields = schema.fields[: schema.counts[0]["fields"]]
    if len(own := np.flatnonzero(fields["term_field"] == number)):
        return _field_name(schema, own[0])
    key = (schema.groups["term_field"][fields["group"]] == number).argmax()
    return "".join(_field_name(schema, key).rpartition(".")[:2]) + "*"


def feature_name(schema: Schema, feature: Column | Term | TermField, rows: int) -> str:
    """`amount` for a number or a bag's key, `shop=books` or `card=#3fa91c` for a category, `memo:#07d2be` for a word.

    It is named as it would have been after `rows` rows, so that the rest of the batch changes nothing.
    """
    if isinstance(feature, TermField):
        return _term_field_name(schema, feature.number)
    if isinstance(feature, Column):
        return _field_name(schema, schema.columns[feature.number])
    number, start, length, kind, digest, spelled_at = schema.terms[feature.number].item()
    field, name = schema.fields[number], _field_name(schema, number)
    if kind == BAG_KEY:
        return name
    is_hidden = SHOWN != field["hidden_at"] <= rows and not field["is_revealed"]
    is_spelled = length > 0 and spelled_at <= rows and not is_hidden
    return (
        name + (":" if kind == WORD else "=") + (_text(schema, start, length) if is_spelled else spelled_digest(digest))
    )


def feature_types(schema: Schema) -> dict[str, str]:
    types = schema.fields["type"][: schema.counts[0]["fields"]].tolist()
    return {_field_name(schema, field): TYPE_NAMES[kind] for field, kind in enumerate(types) if kind != UNDECIDED}


def shape_of(schema: Schema, classes: int) -> Shape:
    columns, terms, fields, overflow, has_text_vectors = _shape_counts(schema.counts.item())
    return Shape(columns, terms, min(fields, MAX_TERM_FIELDS), classes, overflow, has_text_vectors)


def time_features(schema: Schema) -> TimeFeatures:
    fields = schema.fields[: schema.counts[0]["fields"]]
    used = np.flatnonzero((fields["column"] >= 0) | (fields["term_field"] >= 0)).tolist()
    times = fields[[field for field in used if is_calendar_name(_field_name(schema, field))]]
    columns, term_fields = (frozenset(times[name].tolist()) - {ABSENT} for name in ("column", "term_field"))
    firsts = set(fields["time_column"].tolist()) - {ABSENT}
    return TimeFeatures(columns | {first + at for first in firsts for at in range(TIME_COLUMNS)}, term_fields)


def field_of(schema: Schema, feature: Column | Term | TermField) -> str:
    """The user's own field: `embedding` for `embedding.7`. A term must be a bag's key."""
    name = feature_name(schema, feature, 0)
    parent, _, key = name.rpartition(".")
    return parent if parent and (key == "*" or (key.isdigit() and isinstance(feature, Column))) else name


def column_owners(schema: Schema) -> tuple[int, ...]:
    firsts: dict[str, int] = {}
    columns = range(schema.counts[0]["columns"])
    return tuple(firsts.setdefault(field_of(schema, Column(column)), column) for column in columns)
