"""The latest rows that a strategy keeps for itself, in order.

Rows are appended until the arrays are full; `with_room` then drops those past the limit. What counts is always
the last `limit` rows, so the moment at which that happens changes no result.
"""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, inline_kernel, kernel, record, single
from stream_app.core.compiled.copying import copy
from stream_app.core.erasure import Erasure, holds
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.rows import TERM, TERMS_LAYOUT
from stream_app.core.state.layout import (
    NOT_STORED,
    RecordArray,
    Values,
    stored,
)
from stream_app.core.steps import LEARN, StepBatch, numbers_of, terms_of

# The last four fields are named as in a step, so that a learner reads either.
ENTRY = record(
    position=np.int64,
    label=np.int32,  # NO_CLASS until it has one
    was_wrong=np.bool_,
    numbers_at=np.int64,
    terms_at=np.int64,
    width=np.int32,
    term_count=np.int32,
)
USED = record(entries=np.int64, numbers=np.int64, terms=np.int64)
SPARE_ROWS = 32
MOST_TERMS = 4096  # that are kept of one row, which bounds a log in bytes


@stored(
    limit=NOT_STORED,
    used=RecordArray(USED, "entries numbers terms", 1),
    entries=RecordArray(ENTRY, "position label was_wrong numbers_at terms_at width term_count", None),
    numbers=Values(np.float32, None),
    terms=TERMS_LAYOUT,
)
class RowLog(NamedTuple):
    limit: int
    used: Array
    entries: Array
    numbers: Array
    terms: Array

    @classmethod
    def create(cls, limit: int) -> RowLog:
        return cls(limit, single(USED), np.zeros(0, ENTRY), np.zeros(0, np.float32), np.zeros(0, TERM))

    def is_consistent(self) -> bool:
        """Stored logs are trimmed, so their rows lie end to end."""
        entries = self.entries
        return self.used.item() == (len(entries), len(self.numbers), len(self.terms)) and all(
            _lie_end_to_end(entries[starts], entries[lengths], len(array))
            for starts, lengths, array in (
                ("numbers_at", "width", self.numbers),
                ("terms_at", "term_count", self.terms),
            )
        )

    def latest(self) -> Array:
        """The entries that count, oldest first."""
        count = self.used.item()[0]
        return self.entries[max(0, count - self.limit) : count]

    def with_room(self, row: Record) -> RowLog:
        """This log if `row` fits, else a copy with room for many more like it."""
        if has_room(self, row):
            return self
        _, numbers, terms = (used := self.trimmed()).used.item()
        kept, spare = len(used.entries), min(SPARE_ROWS, self.limit)
        growth = min(1.0, self.limit / max(1, kept) / 4)
        return used._replace(
            entries=_extended(used.entries, int(growth * kept) + spare),
            numbers=_extended(used.numbers, int(growth * numbers) + spare * int(row["width"])),
            terms=_extended(used.terms, int(growth * terms) + spare * min(MOST_TERMS, int(row["term_count"]))),
        )

    def trimmed(self) -> RowLog:
        """Only the rows that count, with no room to spare."""
        entries = _extended(self.latest(), 0)
        if not len(entries):
            return RowLog.create(self.limit)
        _, numbers_end, terms_end = self.used.item()
        numbers = self.numbers[entries["numbers_at"][0] : numbers_end]
        terms = self.terms[entries["terms_at"][0] : terms_end]
        entries["numbers_at"] -= entries["numbers_at"][0]
        entries["terms_at"] -= entries["terms_at"][0]
        return RowLog(self.limit, np.array([(len(entries), len(numbers), len(terms))], USED), entries, numbers, terms)

    def holding(self, erasure: Erasure) -> Array:
        """Whether each of `latest` holds the value."""
        found = np.zeros(len(self.latest()), np.bool_)
        _find(self, self.latest(), erasure, found)
        return found

    def erased(self, erasure: Erasure) -> RowLog:
        """The rows that hold the value keep their place and their label, and lose their features."""
        entries, found = self.latest().copy(), self.holding(erasure)
        entries["width"][found] = entries["term_count"][found] = 0
        return RowLog.create(self.limit).with_rows(self, entries)

    def with_rows(self, source: RowLog, entries: Array) -> RowLog:
        """This log with some of `source`'s rows appended."""
        log = self
        while (copied := _copy(log, source, entries)) < len(entries):
            entries = entries[copied:]
            log = log.with_room(entries[0])
        return log


def _lie_end_to_end(starts: Array, lengths: Array, total: int) -> bool:
    return bool((lengths >= 0).all() and lengths.sum() == total and (starts + lengths == lengths.cumsum()).all())


def _extended(array: Array, extra: int) -> Array:
    larger = np.zeros(len(array) + extra, array.dtype)
    # NumPy copies records field by field, and bytes many times faster.
    larger.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
    return larger


@inline_kernel
def has_room(log: RowLog, row: Record) -> bool:
    used = log.used[0]
    return log.limit == 0 or (
        used.entries < len(log.entries)
        and used.numbers + row.width <= len(log.numbers)
        and used.terms + min(MOST_TERMS, row.term_count) <= len(log.terms)
    )


@kernel
def _slide(log: RowLog) -> None:
    """Make room in place by dropping the rows past the limit, if they are enough to be worth the copying."""
    used = log.used[0]
    dropped = used.entries - log.limit
    if dropped <= log.limit // 5:
        return
    numbers, terms = log.entries[dropped].numbers_at, log.entries[dropped].terms_at
    used.entries, used.numbers, used.terms = log.limit, used.numbers - numbers, used.terms - terms
    for at in range(used.entries):
        log.entries[at] = log.entries[dropped + at]
        log.entries[at].numbers_at -= numbers
        log.entries[at].terms_at -= terms
    for at in range(used.numbers):
        log.numbers[at] = log.numbers[numbers + at]
    for at in range(used.terms):
        log.terms[at] = log.terms[terms + at]


@inline_kernel
def finds_room(log: RowLog, row: Record) -> bool:
    """False if only `with_room` can make it."""
    if not has_room(log, row):
        _slide(log)
    return has_room(log, row)


@inline_kernel
def append_row(log: RowLog, numbers: Array, terms: Array, row: Record, label: int, was_wrong: bool) -> None:
    """Keep a step's or another log's row, for which the caller has made room."""
    used = log.used[0]
    entry = log.entries[used.entries]
    entry.position, entry.label, entry.was_wrong = row.position, label, was_wrong
    entry.numbers_at, entry.width = used.numbers, row.width
    entry.terms_at, entry.term_count = used.terms, min(MOST_TERMS, row.term_count)
    copy(numbers[row.numbers_at : row.numbers_at + row.width], log.numbers[used.numbers :])
    copy(terms[row.terms_at : row.terms_at + entry.term_count], log.terms[used.terms :])
    used.entries += 1
    used.numbers += row.width
    used.terms += entry.term_count


@inline_kernel
def append(log: RowLog, batch: StepBatch, step: Record, was_wrong: bool) -> None:
    if log.limit > 0:
        append_row(log, batch.numbers, batch.terms, step, step.label if step.kind == LEARN else NO_CLASS, was_wrong)


@kernel
def _find(log: RowLog, entries: Array, erasure: Erasure, found: Array) -> None:
    for at, entry in enumerate(entries):
        found[at] = holds(erasure, numbers_of(log, entry), terms_of(log, entry))


@kernel
def _copy(log: RowLog, source: RowLog, entries: Array) -> int:
    for at in range(len(entries)):
        entry = entries[at]
        if not has_room(log, entry):
            return at
        append_row(log, source.numbers, source.terms, entry, entry.label, entry.was_wrong)
    return len(entries)


@inline_kernel
def note_label(log: RowLog, step: Record) -> None:
    """In a log of consecutive instances, label the step's own, unless it has gone."""
    count = log.used[0].entries
    if count == 0:
        return
    age = log.entries[count - 1].position - step.position
    if not 0 <= age < min(count, log.limit) or log.entries[count - 1 - age].position != step.position:
        return
    log.entries[count - 1 - age].label = step.label


@kernel
def correct_label(log: RowLog, step: Record) -> None:
    """In a log in any order, replace the label of the step's instance."""
    count = log.used[0].entries
    for at in range(max(0, count - log.limit), count):
        if log.entries[at].position == step.position:
            log.entries[at].label = step.label
