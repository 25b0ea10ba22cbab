"""The kernel that turns a model's cells into rows, while its schema learns from them."""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, inline_kernel, kernel, record
from stream_app.core.compiled.hashing import ABSENT, hash_bytes, look_up
from stream_app.core.text_vectors import VECTOR_SIZE
from stream_app.core.values import count_values
from stream_app.events.batch import time_of
from stream_app.events.columns import Texts, text_at
from stream_app.events.features import inference
from stream_app.events.features.dates import TIME_COLUMNS, read_moment, write_moment
from stream_app.events.features.schema import (
    AS_BAG_KEY,
    AS_CATEGORY,
    AS_NUMBER,
    AS_TEXT,
    AS_TIME,
    Room,
    Schema,
    add_field,
    has_room,
    shared_term,
    term_field_of,
    term_of,
)
from stream_app.events.features.spellings import hide, may_spell, spell
from stream_app.events.features.words import (
    CHARACTER_BYTES,
    GRAM_BYTES,
    has_digit_or_at_sign,
    is_unspaced_run,
    next_word,
    spell_whole_number,
    spells_fraction,
)

NAME = record(hash=np.uint64, group_hash=np.uint64, declared=np.int8, is_revealed=np.bool_, is_time_name=np.bool_)
# `extra_count` is the room that the instance is given for its strategy's extras.
SPAN = record(
    numbers_at=np.int64,
    terms_at=np.int64,
    width=np.int32,
    term_count=np.int32,
    extra_count=np.int16,
    text_vector=np.int32,
)
FILL = record(numbers=np.int64, terms=np.int64, text_vectors=np.int64)
DIGITS = 20
SPELLED_PER_BYTE = 1 + GRAM_BYTES // CHARACTER_BYTES  # a letter may be in a word and in three trigrams


class CellSource(NamedTuple):
    """A table's cells, as a kernel can read them."""

    starts: Array
    codes: Array
    numbers: Array
    strings: Array
    texts: Texts
    names: Array  # NAME by code
    name_texts: Texts
    fields: Array  # scratch: each cell's field
    is_free_text: Array  # by cell, once its row is encoded
    times: Array  # those that the rows carry


class EncodedRows(NamedTuple):
    """The encoded instances of one batch."""

    spans: Array  # SPAN by event
    numbers: Array
    terms: Array
    text_rows: Array  # the rows of the table that are due a text vector
    fill: Array  # one FILL: how much of those three is used
    places: Array  # scratch: where each term index was last written
    digits: Array  # scratch
    totals: Array  # one ENCODING_TOTALS
    moment: Array  # scratch


@inline_kernel
def room_for(source: CellSource, row: int) -> Room:
    first, end = source.starts[row], source.starts[row + 1]
    names = texts = 0
    for cell in range(first, end):
        names += len(text_at(source.name_texts, source.codes[cell]))
        if source.strings[cell] >= 0:
            texts += len(text_at(source.texts, source.strings[cell]))
    return Room(end - first, end - first + texts // 2, names + SPELLED_PER_BYTE * texts + DIGITS * (end - first))


@inline_kernel
def _observe(schema: Schema, source: CellSource, cell: int, rows: EncodedRows) -> None:
    code, number, totals = source.codes[cell], source.numbers[cell], rows.totals[0]
    found = look_up(schema.table, source.names[code].hash)
    if found == ABSENT and schema.counts[0].fields < totals.max_terms:
        found = add_field(schema, source.names[code], text_at(source.name_texts, code))
    source.fields[cell] = found
    if found != ABSENT:
        field, string = schema.fields[found], source.strings[cell]
        text = text_at(source.texts, string) if string >= 0 else rows.digits[:0]
        may_be_time = (string >= 0 or field.may_count_time) and (field.type == AS_TIME or not field.is_declared)
        if may_be_time and read_moment(text, number, field, rows.moment[0]):
            inference.observe_time(field, rows.moment[0].order)
        elif string >= 0:
            inference.observe_string(field, number, text)
        else:
            inference.observe_number(field, number)
        inference.observe_presence(field, schema.groups[field.group], number, schema.counts[0].rows)


@inline_kernel
def _add_term(rows: EncodedRows, span: Record, index: int, value: float, field: int, kind: int) -> None:
    place = rows.places[index]
    if 0 <= place < span.term_count and rows.terms[span.terms_at + place].index == index:
        rows.terms[span.terms_at + place].value += value
        return
    rows.places[index] = span.term_count
    term = rows.terms[span.terms_at + span.term_count]
    term.index, term.value, term.field, term.kind = index, value, field, kind
    span.term_count += 1


@inline_kernel
def _write_number(schema: Schema, found: int, number: float, rows: EncodedRows, span: Record) -> None:
    counts, field, totals = schema.counts[0], schema.fields[found], rows.totals[0]
    if field.type == AS_NUMBER and field.column == ABSENT:
        if counts.columns < totals.max_columns:
            field.column, schema.columns[counts.columns] = counts.columns, found
            counts.columns += 1
        else:
            totals.over_max_columns += 1
            counts.overflow, field.is_overflow = counts.overflow + (not field.is_overflow), True
    if field.type == AS_NUMBER and field.column != ABSENT:
        rows.numbers[span.numbers_at + field.column] = number
    elif (number != 0 or field.type == AS_NUMBER) and not math.isnan(number):
        if field.term == ABSENT:
            field.term = term_of(schema, found, 0, AS_BAG_KEY, totals)
        _add_term(rows, span, field.term, number, term_field_of(schema.groups[field.group], counts), field.type)


@inline_kernel
def _write_word(schema: Schema, found: int, word: Array, rows: EncodedRows, span: Record) -> None:
    text_hash = hash_bytes(0, word)
    index = term_of(schema, found, text_hash, AS_TEXT, rows.totals[0])
    if schema.fields[found].is_revealed:
        spell(schema, found, index, text_hash, word)
    _add_term(rows, span, index, 1, schema.fields[found].term_field, AS_TEXT)


@kernel
def _write_time(schema: Schema, found: int, now: int, rows: EncodedRows, span: Record) -> None:
    counts, field = schema.counts[0], schema.fields[found]
    if field.time_column == ABSENT:
        if counts.columns + TIME_COLUMNS > rows.totals[0].max_columns:
            rows.totals[0].over_max_columns += 1
            return
        field.time_column = counts.columns
        for column in range(counts.columns, counts.columns + TIME_COLUMNS):
            schema.columns[column] = found
        counts.columns += TIME_COLUMNS
    write_moment(rows.moment[0], now, rows.numbers[span.numbers_at + field.time_column :])


@kernel
def _write_words(schema: Schema, found: int, text: Array, rows: EncodedRows, span: Record) -> int:
    """Returns about how many words it has, numbers and addresses apart."""
    term_field_of(schema.fields[found], schema.counts[0])
    hide(schema, schema.fields[found])
    words, (start, end, plain_until) = 0, next_word(text, 0, 0)
    while start < end:
        _write_word(schema, found, text[start:end], rows, span)
        words += not has_digit_or_at_sign(text[start:end])
        if end - start > GRAM_BYTES and is_unspaced_run(text, start):
            for at in range(start, end - GRAM_BYTES + 1, CHARACTER_BYTES):
                _write_word(schema, found, text[at : at + GRAM_BYTES], rows, span)
            words += (end - start) // (2 * GRAM_BYTES)
        start, end, plain_until = next_word(text, end, plain_until)
    return words


@kernel
def _write_category(schema: Schema, found: int, number: float, text: Array, rows: EncodedRows, span: Record) -> None:
    """7, 7.0 and "7" are one category, and "07" is another."""
    if abs(number) <= inference.LARGEST_NUMBER and (len(text) == 0 or spells_fraction(text)):
        is_whole = number == math.floor(number)
        if is_whole or len(text) == 0:
            text = rows.digits[spell_whole_number(int(number), rows.digits) :]
        text_hash = hash_bytes(0, text) if is_whole else np.float64(number).view(np.uint64)
    elif len(text) > 0:
        text_hash = hash_bytes(0, text)
    else:
        return
    known = schema.counts[0].terms
    index = term_of(schema, found, text_hash, AS_CATEGORY, rows.totals[0])  # type: ignore[arg-type]
    if may_spell(schema, schema.fields[found], schema.counts[0].terms > known, text):
        spell(schema, found, index, text_hash, text)  # type: ignore[arg-type]
    _add_term(rows, span, index, 1, term_field_of(schema.fields[found], schema.counts[0]), AS_CATEGORY)


@kernel
def _write_unnamed(schema: Schema, name: Record, number: float, rows: EncodedRows, span: Record) -> None:
    """Past the bound on names, a bag's keys still count, by their hash. Other features are lost."""
    index, group = shared_term(name.hash, rows.totals[0]), look_up(schema.table, name.group_hash)
    if group != ABSENT and 0 < abs(number) <= inference.LARGEST_NUMBER and schema.counts[0].terms > 0:
        term_field = term_field_of(schema.groups[group], schema.counts[0])
        _add_term(rows, span, index % schema.counts[0].terms, number, term_field, AS_BAG_KEY)


@inline_kernel
def _write(schema: Schema, source: CellSource, cell: int, now: int, rows: EncodedRows, span: Record) -> bool:
    """Returns whether the cell is free text."""
    found, number, string = source.fields[cell], source.numbers[cell], source.strings[cell]
    if found == ABSENT:
        _write_unnamed(schema, source.names[source.codes[cell]], number, rows, span)
        return False
    field = schema.fields[found]
    text = text_at(source.texts, string) if string >= 0 else rows.digits[:0]
    if inference.is_numeric(field):
        inference.judge_numeric(field, schema.groups[field.group])
        if not inference.is_believable(field, number):
            rows.totals[0].unreadable += len(text) > 0 or not math.isnan(number)
            number = math.nan
        _write_number(schema, found, number, rows, span)
    elif field.type == AS_TIME:
        if read_moment(text, number, field, rows.moment[0]):
            _write_time(schema, found, now, rows, span)
        else:
            rows.totals[0].unreadable += len(text) > 0 or not math.isnan(number)
    elif field.type == AS_TEXT and string >= 0:
        words = _write_words(schema, found, text, rows, span)
        source.is_free_text[cell] = inference.is_free_text(field, words)
        return source.is_free_text[cell]
    elif field.type in (AS_CATEGORY, AS_TEXT):
        _write_category(schema, found, number, text, rows, span)
    return False


@inline_kernel
def _clear(schema: Schema, numbers: Array) -> None:
    """An absent number is missing, except in a sparse bag."""
    for column in range(len(numbers)):
        numbers[column] = math.nan
    if schema.counts[0].has_sparse_group:
        for column in range(schema.counts[0].columns):
            field = schema.fields[schema.columns[column]]
            group = schema.groups[field.group]
            inference.judge_numeric(field, group)
            if group.is_sparse and field.type == AS_NUMBER:
                numbers[column] = 0


@inline_kernel
def _encode_row(schema: Schema, source: CellSource, event: Record, rows: EncodedRows, span: Record) -> None:
    counts, fill, row, now = schema.counts[0], rows.fill[0], event.row, time_of(event, source.times)
    first, end = source.starts[row], source.starts[row + 1]
    counts.rows += 1
    for cell in range(first, end):
        _observe(schema, source, cell, rows)
    judged = ABSENT
    for cell in range(first, end):
        if source.fields[cell] != ABSENT and schema.fields[source.fields[cell]].group != judged:
            judged = schema.fields[source.fields[cell]].group
            inference.judge_group(schema.groups[judged])
            counts.has_sparse_group |= schema.groups[judged].is_sparse
    span.numbers_at, span.terms_at, span.term_count = fill.numbers, fill.terms, 0
    numbers = rows.numbers[fill.numbers :]
    _clear(schema, numbers[: counts.columns])
    has_free_text = False
    for cell in range(first, end):
        has_free_text |= _write(schema, source, cell, now, rows, span)
    values = count_values(rows.terms[span.terms_at : span.terms_at + span.term_count])
    span.extra_count = rows.totals[0].fixed_extras + values * rows.totals[0].extras_per_value
    if has_free_text and rows.totals[0].has_word_table:
        span.extra_count += VECTOR_SIZE
        span.text_vector, rows.text_rows[fill.text_vectors], counts.has_text_vectors = fill.text_vectors, row, True
        fill.text_vectors += 1
    span.width = counts.columns
    while span.width > 0 and math.isnan(numbers[span.width - 1]):
        span.width -= 1
    fill.numbers += span.width
    fill.terms += span.term_count


@kernel
def encode(
    schema: Schema, source: CellSource, events: Array, order: Array, start: int, stop: int, rows: EncodedRows
) -> int:
    """Encode the instances of `events[order[start:stop]]`. Returns early, with its place, when an array may fill."""
    fill = rows.fill[0]
    for at in range(start, stop):
        row = events[order[at]].row
        room = room_for(source, row)
        if (
            not has_room(schema, room, rows.totals[0])
            or fill.numbers + schema.counts[0].columns + TIME_COLUMNS * room.fields > len(rows.numbers)
            or fill.terms + room.terms > len(rows.terms)
        ):
            return at
        _encode_row(schema, source, events[order[at]], rows, rows.spans[order[at]])
    return stop
