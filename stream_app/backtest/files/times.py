"""Reads a column of times. Its spelling is chosen once, from the first rows; a time without a zone is UTC."""

import functools
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from stream_app.backtest.files.source import BadRow, FileError, RawRows
from stream_app.core.compiled import Array
from stream_app.events.rejections import Rejection

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
ZONELESS_EPOCH = datetime(1970, 1, 1)
MILLISECOND = timedelta(milliseconds=1)
DATES = [
    "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y",
    "%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y",
]  # fmt: skip
CLOCKS = [" %H:%M:%S", " %H:%M", "", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p"]
COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[012])[0-3]\d(\d{6})?")
SPREADSHEET_DAY = re.compile(r"(3[5-9]|4\d|5[0-4])\d{3}([.,]\d+)?")  # the years 1995 to 2050
COUNTS = {"s": (1000, 0), "ms": (1, 0), "excel": (86_400_000, 25_569)}  # a unit's milliseconds, and 1970 in that unit
SAMPLE = 20

Parser = Callable[[Any], int]


class TimeColumn:
    MISSING = int(np.iinfo(np.int64).min)

    def __init__(self, name: str, head: Sequence[Any], time_format: str | None) -> None:
        values = list(dict.fromkeys(str(value) for value in head if value not in (None, "")))
        self.name, self.parse = name, _parser(name, values, time_format)
        times = _parsed(self.parse, values)
        if values and not times:
            raise FileError(f"{values[0][:40]!r} in column {name!r} does not fit --time-format {time_format!r}.")
        self.first = next(iter(times.values()), 0)

    def milliseconds(self, chunk: RawRows) -> Array:
        """Adds the rows whose time cannot be read to the chunk's bad ones."""
        times = []
        for index, value in enumerate(chunk.column(self.name)):
            try:
                times.append(self.MISSING if value in (None, "") else self.parse(value))
            except ValueError:
                detail = f"The column {self.name!r} does not hold a time spelled like the first rows' times."
                chunk.bad[index] = BadRow(Rejection("bad_time", detail), *chunk.documents([index]))
                times.append(self.MISSING)
        return np.array(times, np.int64)


def _parser(column: str, values: Sequence[str], time_format: str | None) -> Parser:
    """The parser gives milliseconds, and raises ValueError for what is no time."""
    if time_format in COUNTS:
        return functools.partial(_counted, *COUNTS[time_format])
    if time_format:
        return functools.partial(_formatted, [time_format])
    if values and all(COMPACT_DATE.fullmatch(value) for value in values):
        return functools.partial(_formatted, ["%Y%m%d", "%Y%m%d%H%M%S"])
    if values and all(SPREADSHEET_DAY.fullmatch(value) for value in values):
        raise FileError(
            f"{values[0]!r} in column {column!r} may be a spreadsheet's count of days, or a count of seconds. "
            "Pass --time-format excel or --time-format s."
        )
    if 2 * len(_parsed(_standard, values)) >= len(values):
        return _standard
    parsers = [functools.partial(_formatted, [date + clock for clock in CLOCKS]) for date in DATES]
    readings = {parser: _parsed(parser, values) for parser in parsers if _parsed(parser, values[:SAMPLE])}
    if not readings:
        raise FileError(
            f"Cannot read {values[0][:40]!r} in column {column!r} as a time. Give its spelling, as in "
            "--time-format '%d/%m/%Y %H:%M', or pass --time-column none."
        )
    best = max(readings, key=lambda parser: len(readings[parser]))
    for rival in readings.values():
        if len(rival) == len(readings[best]) and rival != readings[best]:
            value = next(value for value in rival if rival[value] != readings[best].get(value))
            raise FileError(
                f"{value!r} in column {column!r} may have the day or the month first. Say which, as in "
                "--time-format '%d/%m/%Y %H:%M' or --time-format '%m/%d/%Y'."
            )
    return best


def _parsed(parser: Parser, values: Sequence[str]) -> dict[str, int]:
    times = {}
    for value in values:
        try:
            times[value] = parser(value)
        except ValueError:
            continue
    return times


def _standard(value: Any) -> int:
    """ISO 8601, or a count from 1970 whose size shows its unit: seconds, or thousandths of the unit before."""
    text = str(value)
    if text[4:5] == "-":
        return _milliseconds(datetime.fromisoformat(text.removesuffix(" UTC")))
    count = float(text)
    for per_second in (1, 10**3, 10**6, 10**9):
        if abs(count) < 10**11 * per_second:
            return round(count * 1000 / per_second)
    raise ValueError(text)


def _counted(unit: int, epoch: int, value: Any) -> int:
    milliseconds = (float(str(value).replace(",", ".")) - epoch) * unit
    if not abs(milliseconds) < 10**14:
        raise ValueError(value)
    return round(milliseconds)


def _formatted(formats: list[str], value: Any) -> int:
    for spelling in formats:
        try:
            return _milliseconds(datetime.strptime(str(value), spelling))
        except ValueError, re.error:
            continue
    raise ValueError(value)


def _milliseconds(moment: datetime) -> int:
    return (moment - (EPOCH if moment.tzinfo else ZONELESS_EPOCH)) // MILLISECOND
