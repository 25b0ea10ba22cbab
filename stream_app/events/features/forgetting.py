"""A value to forget, as hashes alone, and what it is in one model's schema."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from stream_app.core.compiled.hashing import ABSENT, look_up, without_keys
from stream_app.core.erasure import Erasure
from stream_app.core.rows import NO_COLUMN
from stream_app.events.batch import EVENT, Cells
from stream_app.events.decoding.cells import cells_of
from stream_app.events.features.encoder import Encoder, field_hash, group_hash
from stream_app.events.features.schema import AS_NUMBER, Schema, hashed_term, new_schema
from stream_app.events.features.spellings import erase_name, erase_spelling
from stream_app.settings.engine import Features

Hash = Annotated[int, Field(ge=1, lt=2**64)]
MOST_WORDS = 1000


class HashedValue(BaseModel):
    """A command carries this and not the value. It has each reading, as models may have inferred different types."""

    field: Hash
    category: list[Hash] = Field(max_length=1)
    words: list[Hash] = Field(max_length=MOST_WORDS)
    number: float | None  # rounded to float32, as a model keeps it
    bag_key: Hash


class ValueTerm(NamedTuple):
    key: int
    digest: int
    spelling: str


def hashed_value(field: str, value: str) -> HashedValue:
    category, words = ([term.key for term in terms_of_value(field, value, kind)] for kind in ("category", "text"))
    with np.errstate(over="ignore"):
        number = float(np.float32(_cells(field, value).numbers[0]))
    return HashedValue(
        field=field_hash(field),
        category=category,
        words=words[:MOST_WORDS],
        number=number if math.isfinite(number) else None,
        bag_key=field_hash(f"{field}.{value}"),
    )


def terms_of_value(field: str, value: str, kind: str) -> list[ValueTerm]:
    """From the encoder itself, so that they are what any model has made of this value."""
    encoder = Encoder(Features.model_validate({"types": {"*": kind}, "reveal": ["*"]}))
    encoder.begin(_cells(field, value), np.zeros(1, EVENT), np.zeros(1, np.int32))
    schema = encoder.encode(new_schema(), np.zeros(1, np.int32), 0, 1)
    found = []
    for key, number in schema.table[schema.table["hash"] != 0].tolist():
        if key not in (field_hash(field), group_hash("")):
            start, length, digest = schema.terms[["text_at", "text_length", "digest"]][number].item()
            found.append(
                (number, ValueTerm(key, digest, schema.text[start:][:length].tobytes().decode(errors="ignore")))
            )
    return [term for _, term in sorted(found)]


def _cells(field: str, value: str) -> Cells:
    return cells_of([{field: value}], {})


def erasures_in(schema: Schema, value: HashedValue, max_terms: int) -> list[Erasure]:
    """A field's type may have changed, so the value may be there in several ways."""
    erasures = []
    if (found := _look_up(schema, value.field)) != ABSENT:
        field = schema.fields[found]
        for keys in sorted({tuple(value.category), tuple(value.words)} - {()}):
            terms = [_term(schema, key, max_terms) for key in keys]
            if ABSENT not in terms:
                erasures.append(_erasure(terms))
        if value.number is not None and field["column"] != ABSENT and field["type"] == AS_NUMBER:
            erasures.append(_erasure([], int(field["column"]), value.number))
    if (found := _look_up(schema, value.bag_key)) != ABSENT and schema.fields[found]["term"] != ABSENT:
        erasures.append(_erasure([schema.fields[found]["term"]]))
    return erasures


def without_value(schema: Schema, value: HashedValue) -> Schema:
    """The words of a longer text keep their hashes, by which other texts that share one can still be forgotten."""
    for key in {*value.category, *value.words}:
        if (term := _look_up(schema, key)) != ABSENT:
            erase_spelling(schema, term)
    if (field := _look_up(schema, value.bag_key)) != ABSENT:
        erase_name(schema, field)
    keys = [*value.category, *(value.words if len(value.words) == 1 else ())]
    return schema._replace(table=without_keys(schema.table, np.array(keys, np.uint64)))


def _look_up(schema: Schema, key: int) -> int:
    return look_up(schema.table, np.uint64(key))  # type: ignore[arg-type]


def _term(schema: Schema, key: int, max_terms: int) -> int:
    term = _look_up(schema, key)
    return hashed_term(np.uint64(key), max_terms) if term == ABSENT and schema.counts["terms"][0] == max_terms else term


def _erasure(terms: list[int], column: int = NO_COLUMN, number: float = 0) -> Erasure:
    return Erasure(np.array(terms, np.int32), column, np.float32(number))
