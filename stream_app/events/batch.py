"""The Engine's input: tables of instances and labels, and the order in which they happened."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, inline_kernel, record
from stream_app.core.state.layout import (
    Json,
    RecordArray,
    Values,
    stored,
)
from stream_app.events.columns import Names, Texts, are_codes, are_starts, take_runs

# The last two are events that another shard counts: an instance of which this one keeps only the id, and a label.
INSTANCE, LABEL, TICK, FOREIGN_INSTANCE, FOREIGN_LABEL = range(5)
ACCEPTED, REJECTED, SKIPPED = range(3)
NO_LIMIT = np.iinfo(np.int64).max
NO_TIME, NO_TIMES = np.iinfo(np.int64).min, np.zeros(0, np.int64)

# `row` is in the table of the event's kind, and `time` is in milliseconds. A TICK only moves the clock.
# `partition` and `offset` are kept for dead letters and change no result.
EVENT = record(kind=np.int8, row=np.int32, time=np.int64, partition=np.int32, offset=np.int64)


@stored(
    starts=Values(np.int64, None),
    names=Names,
    numbers=Values(np.float64, "cell"),
    strings=Values(np.int32, "cell"),
    texts=Texts,
)
class Cells(NamedTuple):
    """Every feature value of a table, row after row, as it came: nothing here depends on earlier events."""

    starts: Array  # int64, one more than there are rows
    names: Names  # the dotted name of each cell
    numbers: Array  # float64; NaN for null, and for a string that spells no number
    strings: Array  # int32: the cell's index in `texts`, or -1 where it was no string
    texts: Texts  # in lower case

    def is_consistent(self) -> bool:
        cells = len(self.numbers)
        has_texts = are_codes(self.strings, len(self.texts.starts) - 1)
        return has_texts and len(self.names.codes) == cells and are_starts(self.starts, cells)


# What a carried prediction says of its label: that it is the class; that it is not, as a lone `{"fraud": 0.01}` does;
# or that it is the class, with a score that may be the other class's probability.
NAMED, DENIED, BARE = range(3)


@stored(
    labels=Names,
    kinds=Values(np.int8, "instance"),
    confidences=Values(np.float32, "instance"),
    starts=Values(np.int64, None),
    classes=Names,
    probabilities=Values(np.float32, None),
)
class Carried(NamedTuple):
    """The predictions of the user's own model."""

    labels: Names  # code -1 where a row carries none
    kinds: Array  # int8: NAMED, DENIED or BARE
    confidences: Array  # float32: the probability of that label, or the bare score; NaN where a row has neither
    starts: Array  # int64, one more than there are rows: where each row's classes and probabilities begin
    classes: Names
    probabilities: Array  # float32

    def is_consistent(self) -> bool:
        has_rows = len(self.starts) == len(self.kinds) + 1 and are_starts(self.starts, len(self.probabilities))
        return has_rows and len(self.classes.codes) == len(self.probabilities) and not (self.classes.codes < 0).any()

    def take(self, rows: Array) -> Carried:
        starts, places = take_runs(self.starts, rows)
        listed = self.classes.take(places), self.probabilities[places]
        return Carried(self.labels.take(rows), self.kinds[rows], self.confidences[rows], starts, *listed)


@stored(
    status=Values(np.int8, "instance"),
    ids=Texts,
    models=Names,
    cells=Cells,
    carried=Carried,
    times=Values(np.int64, None),
)
class Instances(NamedTuple):
    status: Array  # int8: ACCEPTED, REJECTED or SKIPPED
    ids: Texts
    models: Names
    cells: Cells
    carried: Carried
    times: Array = NO_TIMES  # the time that each row carries, or NO_TIME; empty if none has one

    def is_consistent(self) -> bool:
        by_row = self.ids.starts[1:], self.models.codes, self.cells.starts[1:], self.carried.labels.codes
        return all(len(column) == len(self.status) for column in by_row) and len(self.times) in (0, len(self.status))


@stored(status=Values(np.int8, None), ids=Texts, models=Names, classes=Names)
class Labels(NamedTuple):
    status: Array
    ids: Texts
    models: Names  # code -1 where a label names no model
    classes: Names  # code -1 where an accepted row withdraws its instance

    def is_consistent(self) -> bool:
        by_row = self.ids.starts[1:], self.models.codes, self.classes.codes
        return all(len(column) == len(self.status) for column in by_row)


@stored(
    instances=Instances,
    labels=Labels,
    events=RecordArray(EVENT, "kind row time partition offset", None),
    complete_until=Json(int),
    is_history=Json(bool),
)
class Batch(NamedTuple):
    """Only the rows that `events` names are processed, so one pair of tables can serve many batches."""

    instances: Instances
    labels: Labels
    events: Array  # EVENT
    complete_until: int = NO_LIMIT  # labels after this time may still be unread, so nothing expires past it
    is_history: bool = False  # it is learned, and gives no predictions, label requests or drift events


@inline_kernel
def time_of(event: Record, times: Array) -> int:
    """When an instance happened, for what is learned from that. Order and expiry go by `event.time` alone."""
    return int(times[event.row] if len(times) > 0 and times[event.row] != NO_TIME else event.time)
