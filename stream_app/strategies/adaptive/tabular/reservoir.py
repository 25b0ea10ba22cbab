"""The labelled rows that the tabular members learn from: a ring, stored by column.

A row is admitted with a probability that rises with its prediction's error, and weighs one over that probability (local
case-control sampling; Fithian and Hastie, 2014). So every class reaches back equally far, a rare one is kept whole, and
the easier the common one is, the longer the ring lasts.
"""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, part, record, single
from stream_app.core.compiled.rng import uniform
from stream_app.core.state.layout import NOT_STORED, RecordArray, Values, stored
from stream_app.strategies.adaptive.tabular.histories import HISTORY_LEVELS, MISSING
from stream_app.strategies.adaptive.tabular.rows import FIRST_HISTORY, FIRST_NUMBER, NO_NUMBER, NO_VALUE, TableRow

FEWEST_ROWS = 64
MOST_ROWS = 32_768  # more reach further back, for memory and CPU
ADMITTED_AT_FIRST = 2048  # rows, whatever their error
ERROR_GAIN = 30.0  # an error of one over this is always admitted
LEAST_ADMITTED = 0.1  # lower reaches further back, with heavier rows and so noisier leaves

RING = record(rng_state=np.uint64, admitted=np.int64, size=np.int64, next=np.int64)


@stored(
    max_bytes=NOT_STORED,
    ring=RecordArray(RING, "rng_state admitted size next", 1),
    numbers=Values(np.float32, "table number", "table row"),
    levels=Values(np.uint8, None, "table row"),
    keys=Values(np.uint32, "table field", "table row"),
    margins=Values(np.float32, "table class", "table row"),
    labels=Values(np.uint16, "table row"),
    weights=Values(np.float32, "table row"),
    positions=Values(np.int64, "table row"),
)
class Reservoir(NamedTuple):
    """The last axis of each array is the row."""

    max_bytes: int
    ring: Array
    numbers: Array
    levels: Array
    keys: Array
    margins: Array  # the sum of the boosted trees' leaves, by class
    labels: Array
    weights: Array  # 0 once corrected or erased
    positions: Array

    @classmethod
    def create(cls, max_bytes: int, seed: int) -> Reservoir:
        heights = (0, np.float32), (FIRST_HISTORY, np.uint8), (0, np.uint32), (0, np.float32)
        tables = (np.zeros((height, 0), dtype) for height, dtype in heights)
        rows = (np.zeros(0, dtype) for dtype in (np.uint16, np.float32, np.int64))
        return cls(max_bytes, single(RING, rng_state=seed), *tables, *rows)

    def is_consistent(self) -> bool:
        _, _, size, following = self.ring.item()
        has_levels = len(self.levels) == FIRST_HISTORY + HISTORY_LEVELS * len(self.keys)
        has_classes = bool((self.labels[:size] < len(self.margins)).all())
        return has_levels and has_classes and 0 <= following <= size <= len(self.labels)

    def with_room(self, width: int, fields: int, classes: int) -> Reservoir:
        """Its latest rows, oldest first, with room for more if the bounds allow."""
        _, _, size, following = self.ring.item()
        room = min(most_rows(self.max_bytes, width, fields, classes), max(FEWEST_ROWS, 2 * size))
        rows = np.roll(np.arange(size), -following)[-room:]
        self.ring["size"] = self.ring["next"] = len(rows)
        heights = (width,), (FIRST_HISTORY + HISTORY_LEVELS * fields,), (fields,), (classes,), (), (), ()
        arrays = [np.zeros((*height, room), old.dtype) for old, height in zip(self[2:], heights, strict=True)]
        arrays[0][len(self.numbers) :] = NO_NUMBER
        for array, old in zip(arrays, self[2:], strict=True):
            array[(*map(slice, old.shape[:-1]), slice(len(rows)))] = old[..., rows]
        return Reservoir(self.max_bytes, self.ring, *arrays)

    def erase(self, keys: Array, column: int, number: float) -> None:
        """Blanks the rows that have one of these short keys, or this number."""
        found = np.isin(self.keys, keys).any(axis=0)
        if 0 <= column < len(self.numbers):
            found |= self.numbers[column] == number
        self.numbers[:, found], self.levels[:, found], self.keys[:, found] = NO_NUMBER, MISSING, NO_VALUE
        self.weights[found] = 0


@part
def most_rows(max_bytes: int, width: int, fields: int, classes: int) -> int:
    row_bytes = 4 * (width + fields + classes) + FIRST_HISTORY + HISTORY_LEVELS * fields + 14
    return max(FEWEST_ROWS, min(MOST_ROWS, max_bytes // row_bytes))


@part
def lacks_rows(reservoir: Reservoir) -> bool:
    """It has yet to reach the size at which it wraps round, or a lower bound has been set since."""
    most = most_rows(reservoir.max_bytes, len(reservoir.numbers), len(reservoir.keys), len(reservoir.margins))
    return reservoir.ring[0].size == len(reservoir.labels) < most or len(reservoir.labels) > most


@part
def row_of_age(ring: Record, age: int) -> int:
    """The newest row has age 0."""
    row = ring.next - 1 - age
    return row if row >= 0 else row + ring.size


@part
def withdraw_row(reservoir: Reservoir, position: int) -> None:
    for row in range(reservoir.ring[0].size):
        if reservoir.positions[row] == position:
            reservoir.weights[row] = 0


@part
def admit(reservoir: Reservoir, row: TableRow, step: Record, error: float) -> bool:
    """`error` is the probability that was served for the other classes."""
    ring = reservoir.ring[0]
    chance = 1.0 if ring.admitted < ADMITTED_AT_FIRST else min(1.0, max(LEAST_ADMITTED, ERROR_GAIN * error))
    if uniform(ring) >= chance:
        return False
    at = ring.next if ring.next < len(reservoir.labels) else 0
    ring.admitted, ring.size, ring.next = ring.admitted + 1, max(ring.size, at + 1), at + 1
    for column in range(len(reservoir.numbers)):
        reservoir.numbers[column, at] = row.columns[FIRST_NUMBER + column]
    for column in range(len(reservoir.levels)):
        reservoir.levels[column, at] = np.int32(row.columns[column])
    for field in range(len(reservoir.keys)):
        reservoir.keys[field, at] = row.keys[field]
    reservoir.labels[at], reservoir.weights[at], reservoir.positions[at] = step.label, 1 / chance, step.position
    return True
