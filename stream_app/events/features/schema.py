"""What one model has found out about its features: their names, their types and their places in a row."""

from typing import Any, NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, grown, inline_kernel, kernel, record, single
from stream_app.core.compiled.hashing import ABSENT, HASH_TABLE_LAYOUT, combine, enter, look_up, new_table, with_room
from stream_app.core.rows import BAG_KEY, CATEGORY, NUMBER, WORD
from stream_app.core.state.layout import (
    RecordArray,
    Values,
    stored,
)
from stream_app.events.features.dates import TIME_COLUMNS
from stream_app.events.features.identifiers import digest_of

# A field's type. Those whose values become terms are the kinds of those terms.
AS_CATEGORY, AS_TEXT, AS_BAG_KEY, AS_NUMBER, UNDECIDED = CATEGORY, WORD, BAG_KEY, NUMBER, 4
AS_TIME = 5
TYPE_NAMES = ("category", "text", "bag", "number", "undecided", "time")

MAX_TERM_BYTES = 48  # of a term's text, which is kept only to be shown
MAX_TERM_FIELDS = 1024

FIELD = record(
    hash=np.uint64,
    name_at=np.int32,
    name_length=np.int32,
    group=np.int32,
    column=np.int32,  # each of these three is ABSENT until it is first needed
    term=np.int32,
    term_field=np.int16,
    type=np.int8,
    is_declared=np.bool_,
    is_member=np.bool_,  # counted among its group's numeric keys
    has_spaces=np.bool_,
    is_more_than_flag=np.bool_,
    is_more_than_count=np.bool_,
    numbers=np.int64,  # values that can only be numbers
    words=np.int64,  # values that cannot be numbers
    first_row=np.int64,  # its group's `rows` when it first came
    nonzero=np.int64,
    largest=np.float64,
    # These decide whether its values are spelled.
    is_revealed=np.bool_,
    has_spelled=np.bool_,
    values=np.int64,
    uses=np.int64,
    hidden_at=np.int64,  # the row from which they are not
    wordiness=np.int32,  # tells free text from short values
    is_overflow=np.bool_,  # a number that has found no column
    times=np.int64,  # values that are dates or times
    time_column=np.int32,  # the first of its TIME_COLUMNS, or ABSENT
    date_order=np.int8,
    may_count_time=np.bool_,  # a number in it may be a count since 1970
)

# The numeric keys of one object.
GROUP = record(
    members=np.int64,
    rows=np.int64,
    last_row=np.int64,
    present=np.int64,
    nonzero=np.int64,
    term_field=np.int16,
    is_sparse=np.bool_,
)

TERM_NAME = record(
    field=np.int32,
    text_at=np.int32,
    text_length=np.int16,  # 0 unless it is spelled
    kind=np.int8,
    digest=np.int32,
    spelled_at=np.int64,  # a row
)
NO_DIGEST = -1  # until `scrub` has taken it from the spelling

COUNTS = record(
    rows=np.int64,
    fields=np.int32,
    groups=np.int32,
    columns=np.int32,
    terms=np.int32,
    term_fields=np.int32,
    text=np.int64,
    has_sparse_group=np.bool_,
    has_hidden_text=np.bool_,
    settings_hash=np.uint64,  # of those that its spellings were kept under
    overflow=np.int32,
    has_text_vectors=np.bool_,
)

# What befell the features of a shard's instances, and the bounds that they ran into.
ENCODING_TOTALS = record(
    max_columns=np.int32,
    max_terms=np.int32,
    has_word_table=np.bool_,
    fixed_extras=np.int32,  # the strategy's `Extras`
    extras_per_value=np.int32,
    unreadable=np.int64,
    over_max_columns=np.int64,
    over_max_terms=np.int64,
)


@stored(
    counts=RecordArray(
        COUNTS,
        "rows fields groups columns terms term_fields text has_sparse_group has_hidden_text settings_hash "
        "overflow has_text_vectors",
        1,
    ),
    table=HASH_TABLE_LAYOUT,
    fields=RecordArray(
        FIELD,
        "hash name_at name_length group column term term_field type is_declared is_member has_spaces is_more_than_flag "
        "is_more_than_count numbers words first_row nonzero largest is_revealed has_spelled values uses "
        "hidden_at wordiness is_overflow times time_column date_order may_count_time",
        None,
    ),
    groups=RecordArray(GROUP, "members rows last_row present nonzero term_field is_sparse", None),
    columns=Values(np.int32, None),
    terms=RecordArray(TERM_NAME, "field text_at text_length kind digest spelled_at", None),
    text=Values(np.uint8, None),
)
class Schema(NamedTuple):
    counts: Array  # one COUNTS
    table: Array  # from a hash to a field, a group or a term
    fields: Array  # FIELD
    groups: Array  # GROUP
    columns: Array  # the field of each column
    terms: Array  # TERM_NAME
    text: Array  # the names of the fields and terms, end to end

    def is_consistent(self) -> bool:
        return all(0 <= self.counts[name][0] <= len(getattr(self, name)) for name in self._fields[2:])


class Room(NamedTuple):
    """The most that one row can add to a schema."""

    fields: int
    terms: int
    text: int


def new_schema() -> Schema:
    empty = (np.zeros(0, dtype) for dtype in (FIELD, GROUP, np.int32, TERM_NAME, np.uint8))
    return Schema(single(COUNTS), new_table(), *empty)


@inline_kernel
def sizes_after(counts: Record, room: Room, totals: Record) -> tuple[int, int, int, int, int]:
    """The fields, groups, columns, terms and text that a schema must have room for."""
    fields = min(counts.fields + room.fields, totals.max_terms)
    groups = min(counts.groups + room.fields, totals.max_terms)
    columns = min(counts.columns + counts.fields + TIME_COLUMNS * room.fields, totals.max_columns)
    return fields, groups, columns, min(counts.terms + room.terms, totals.max_terms), counts.text + room.text


@inline_kernel
def has_room(schema: Schema, room: Room, totals: Record) -> bool:
    fields, groups, columns, terms, text = sizes_after(schema.counts[0], room, totals)
    return (
        2 * (fields + groups + terms) <= len(schema.table)
        and fields <= len(schema.fields)
        and groups <= len(schema.groups)
        and columns <= len(schema.columns)
        and terms <= len(schema.terms)
        and text <= len(schema.text)
    )


def with_more_room(schema: Schema, room: Room, totals: Record) -> Schema:
    sizes = sizes_after(schema.counts[0], room, totals)
    fields, groups, _, terms, _ = sizes
    arrays = (grown(array, size) for array, size in zip(schema[2:], sizes, strict=True))
    return Schema(schema.counts, with_room(schema.table, fields + groups + terms), *arrays)


@kernel
def keep_text(schema: Schema, text: Array) -> int:
    start = schema.counts[0].text
    for at in range(len(text)):
        schema.text[start + at] = text[at]
    schema.counts[0].text += len(text)
    return start


@kernel
def add_field(schema: Schema, name: Record, text: Array) -> int:
    counts = schema.counts[0]
    group = look_up(schema.table, name.group_hash)
    if group == ABSENT:
        group = counts.groups
        counts.groups += 1
        enter(schema.table, name.group_hash, group)
        schema.groups[group].term_field = ABSENT
    number = counts.fields
    counts.fields += 1
    enter(schema.table, name.hash, number)
    field = schema.fields[number]
    field.hash, field.group = name.hash, group
    field.name_at, field.name_length = keep_text(schema, text), len(text)
    field.column = field.time_column = field.term = field.term_field = ABSENT
    field.type, field.is_declared = name.declared, name.declared != UNDECIDED
    field.is_revealed = name.is_revealed
    field.may_count_time = name.is_time_name or name.declared == AS_TIME
    return number


@inline_kernel
def term_field_of(owner: Record, counts: Record) -> int:
    """`owner` is a field, or the group of a bag's key."""
    if owner.term_field == ABSENT:
        owner.term_field = counts.term_fields % MAX_TERM_FIELDS
        counts.term_fields += 1
    return owner.term_field


@inline_kernel
def hashed_term(key: Any, max_terms: int) -> int:
    return np.int64((np.uint64(key) >> np.uint64(1)) % np.uint64(max_terms))  # type: ignore[return-value]


@inline_kernel
def shared_term(key: int, totals: Record) -> int:
    totals.over_max_terms += 1
    return hashed_term(key, totals.max_terms)


@kernel
def _add_term(schema: Schema, key: int, field: int, text_hash: int, kind: int, totals: Record) -> int:
    counts = schema.counts[0]
    if counts.terms == totals.max_terms:
        return shared_term(key, totals)
    number = counts.terms
    counts.terms += 1
    enter(schema.table, key, number)
    term = schema.terms[number]
    term.field, term.kind, term.digest = field, kind, digest_of(text_hash)
    return number


@inline_kernel
def term_of(schema: Schema, field: int, text_hash: int, kind: int, totals: Record) -> int:
    key = combine(schema.fields[field].hash, text_hash)
    number = look_up(schema.table, key)
    return number if number != ABSENT else _add_term(schema, key, field, text_hash, kind, totals)
