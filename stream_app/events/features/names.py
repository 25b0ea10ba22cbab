"""Reads names and types back out of a schema."""

from stream_app.core.rows import BAG_KEY, WORD, Column, Shape, Term
from stream_app.events.features.identifiers import spelled_digest
from stream_app.events.features.schema import MAX_TERM_FIELDS, TYPE_NAMES, UNDECIDED, Schema
from stream_app.events.features.spellings import SHOWN


def _text(schema: Schema, start: int, length: int) -> str:
    return schema.text[start : start + length].tobytes().decode(errors="ignore")


def _field_name(schema: Schema, field: int) -> str:
    return _text(schema, schema.fields[field]["name_at"], schema.fields[field]["name_length"])


def feature_name(schema: Schema, feature: Column | Term, rows: int) -> str:
    """`amount` for a number or a bag's key, `shop=books` or `card=#3fa91c` for a category, `memo:#07d2be` for a word.

    It is named as it would have been after `rows` rows, so that the rest of the batch changes nothing.
    """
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
    _, _, _, columns, terms, term_fields, *_ = schema.counts.item()
    return Shape(columns, terms, min(term_fields, MAX_TERM_FIELDS), classes)
