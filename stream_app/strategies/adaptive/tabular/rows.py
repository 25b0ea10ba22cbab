"""An instance as the tabular members read it, and the bytes that it keeps for them until its label comes."""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, part
from stream_app.core.durations import HOUR_MS, YEAR_MS
from stream_app.core.values import MOST_VALUES
from stream_app.strategies.adaptive.tabular.histories import HISTORY_LEVELS, MIDDLE

# An instance's kept bytes: its time, the stack's record of its prediction, and then the levels of each value.
HOUR_OF_WEEK, SEASON, STACK_AT = range(3)
HEAD_BYTES = 16

# The columns of a row: levels of the record's time, levels of each field's history, and numbers.
HOUR, WEEKDAY, MIDNIGHT, WINTER, SPRING, FIRST_HISTORY = range(6)
FIRST_NUMBER = FIRST_HISTORY + MOST_VALUES * HISTORY_LEVELS
MOST_NUMBERS = 256  # later columns are left to the other members, as each takes CPU and shortens the reservoir
NO_NUMBER = np.float32(-3e38)  # below every number, so that a tree can split the missing ones off
NO_VALUE = 0

COSINES = np.rint(MIDDLE + 127 * np.cos(np.arange(256) * 2 * math.pi / 256)).astype(np.float32)


class TableRow(NamedTuple):
    columns: Array  # float32
    keys: Array  # uint32 by field: the top of its value's key

    @classmethod
    def create(cls) -> TableRow:
        return cls(np.zeros(FIRST_NUMBER + MOST_NUMBERS, np.float32), np.zeros(MOST_VALUES, np.uint32))


@part
def keep_time(milliseconds: int, kept: Array) -> None:
    """In UTC. The week starts on Monday, and 1970 began on a Thursday."""
    kept[HOUR_OF_WEEK] = (milliseconds // HOUR_MS + 3 * 24) % (7 * 24)
    kept[SEASON] = milliseconds % YEAR_MS * 256 // YEAR_MS


@part
def fill_time(kept: Array, columns: Array) -> None:
    """The cosines join the end of a day or a year to its start."""
    hour, season = kept[HOUR_OF_WEEK] % 24, np.int64(kept[SEASON])
    columns[HOUR], columns[WEEKDAY] = 13 + 10 * hour, 8 + 40 * (kept[HOUR_OF_WEEK] // 24)
    columns[MIDNIGHT] = COSINES[int(hour) * 256 // 24]
    columns[WINTER], columns[SPRING] = COSINES[season], COSINES[(season - 64) % 256]


@part
def fill_numbers(numbers: Array, width: int, columns: Array) -> None:
    for at in range(width):
        columns[FIRST_NUMBER + at] = numbers[at] if at < len(numbers) and not math.isnan(numbers[at]) else NO_NUMBER


@part
def short_key(key: int) -> int:
    return np.uint32(np.uint64(key) >> np.uint64(32)) | np.uint32(1)  # type: ignore[return-value]
