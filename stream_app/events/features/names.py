"""Reads names and types back out of a schema."""

from stream_app.core.rows import Column, Shape, Term
from stream_app.events.features.schema import AS_TEXT, MAX_TERM_FIELDS, TYPE_NAMES, UNDECIDED, Schema


def _text(schema: Schema, start: int, length: int) -> str:
    return schema.text[start : start + length].tobytes().decode(errors="ignore")


def _field_name(schema: Schema, field: int) -> str:
    return _text(schema, schema.fields[field]["name_at"], schema.fields[field]["name_length"])


def feature_name(schema: Schema, feature: Column | Term) -> str:
    """`amount` for a number or a bag's key, `shop=books` for a category, `memo:gift` for a word."""
    if isinstance(feature, Column):
        return _field_name(schema, schema.columns[feature.number])
    field, start, length = schema.terms[feature.number].item()
    if length == 0:
        return _field_name(schema, field)
    joint = ":" if schema.fields[field]["has_spaces"] or schema.fields[field]["type"] == AS_TEXT else "="
    return _field_name(schema, field) + joint + _text(schema, start, length)


def feature_types(schema: Schema) -> dict[str, str]:
    types = schema.fields["type"][: schema.counts[0]["fields"]].tolist()
    return {_field_name(schema, field): TYPE_NAMES[kind] for field, kind in enumerate(types) if kind != UNDECIDED}


def shape_of(schema: Schema, classes: int) -> Shape:
    _, _, _, columns, terms, term_fields, *_ = schema.counts.item()
    return Shape(columns, terms, min(term_fields, MAX_TERM_FIELDS), classes)
