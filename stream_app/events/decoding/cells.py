"""From each instance's features to one table of cells."""

import fnmatch
import math
import re
import struct
from collections.abc import Iterable, Sequence
from itertools import chain, compress, count, repeat
from typing import Any

import numpy as np

from stream_app.core.compiled import Array
from stream_app.core.normalisation import all_folded
from stream_app.events.batch import Cells
from stream_app.events.columns import NO_NAME, Names, Texts, encodable, starts_of, take_codes, take_runs
from stream_app.events.decoding.column_table import ColumnTable
from stream_app.events.decoding.fields import NOTHING
from stream_app.events.decoding.flattening import CONTAINERS, Flat, dotted
from stream_app.events.rejections import (
    MAX_FEATURES,
    MAX_NAME_LENGTH,
    TOO_MANY_FEATURES,
    RejectedError,
    Rejection,
    too_long,
)

NUMBER = re.compile(r"[-+]?(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?\d++)?", re.ASCII)
LONGEST_NUMBER = 40
BOOLEANS = {"true": 1.0, "false": 0.0}
IS_NUMBER, IS_NULL, IS_STRING, IS_OTHER = range(4)
SORTS = {float: IS_NUMBER, int: IS_NUMBER, bool: IS_NUMBER, type(None): IS_NULL, str: IS_STRING}


def name_pattern(patterns: Iterable[str]) -> re.Pattern[str]:
    """Matches the features that `patterns` name, and whatever is nested in them."""
    globs = [fnmatch.translate(pattern.replace("[", "[[]") + tail) for pattern in patterns for tail in ("", ".*")]
    return re.compile("|".join(globs) or "(?!)")


def cells_of(features: list[Any] | ColumnTable, rejections: dict[int, Rejection]) -> Cells:
    """`features` holds a dict for each row. Rows that break a limit are added to `rejections`."""
    cells = _of_table(features) if isinstance(features, ColumnTable) else _of_dicts(features, rejections)
    _check_limits(cells, rejections)
    return cells


def _of_table(features: ColumnTable) -> Cells:
    columns, shape = list(features.columns.values()), (len(features), len(features.columns))
    numbers, strings = np.empty(shape), np.full(shape, NO_NAME, np.int32)
    lists = [at for at, column in enumerate(columns) if not isinstance(column, np.ndarray)]
    for at, column in enumerate(columns):
        if isinstance(column, np.ndarray):
            numbers[:, at] = column
    *found, texts = _mixed(list(chain.from_iterable(columns[at] for at in lists)))
    numbers[:, lists], strings[:, lists] = (array.reshape(len(lists), shape[0]).T for array in found)
    names = Names(np.tile(np.arange(shape[1], dtype=np.int32), shape[0]), list(features.columns))
    return Cells(np.arange(shape[0] + 1) * shape[1], names, numbers.ravel(), strings.ravel(), Texts.of(texts))


def _of_dicts(features: list[Any], rejections: dict[int, Rejection]) -> Cells:
    names: Iterable[Iterable[str]] = features
    rows: Sequence[Any] = features
    values = list(chain.from_iterable(map(dict.values, features)))
    numbers = _all_numbers(values)
    if numbers is None and any(issubclass(kind, CONTAINERS) for kind in set(map(type, values))):
        flats = [_flat(row, one, rejections) for row, one in enumerate(features)]
        names, rows = [flat.names for flat in flats], [flat.values for flat in flats]
        values = list(chain.from_iterable(rows))
        numbers = _all_numbers(values)
    if numbers is None:
        numbers, strings, texts = _mixed(values)
    else:
        strings, texts = np.full(len(values), NO_NAME, np.int32), []
    starts = starts_of(map(len, rows), len(rows))
    codes, distinct = Names.of(list(chain.from_iterable(names)), len(rows[0]) if rows else 0, default="None")
    return Cells(starts, Names(codes, encodable(list(map(str, distinct)))), numbers, strings, Texts.of(texts))


def keep_cells(cells: Cells, allowed: re.Pattern[str] | None, ignored: re.Pattern[str]) -> Cells:
    wanted = [
        (allowed is None or bool(allowed.match(name))) and not ignored.match(name)
        for name in map(dotted, cells.names.names)
    ]
    kept = np.flatnonzero(np.array(wanted, bool)[cells.names.codes])
    return _taken(cells, np.searchsorted(kept, cells.starts), kept)


def take_rows(cells: Cells, rows: Array) -> Cells:
    return _taken(cells, *take_runs(cells.starts, rows))


def _taken(cells: Cells, starts: Array, places: Array) -> Cells:
    strings, texts = take_codes(cells.strings, places)
    return Cells(starts, cells.names.take(places), cells.numbers[places], strings, cells.texts.take(texts))


def _flat(row: int, features: Any, rejections: dict[int, Rejection]) -> Flat:
    try:
        return Flat(features)
    except RejectedError as error:
        rejections.setdefault(row, error.rejection)
        return Flat(NOTHING)


def _all_numbers(values: list[Any]) -> Array | None:
    """Unlike NumPy, `struct` refuses a string or a null rather than convert it."""
    numbers = np.empty(len(values))
    try:
        struct.Struct(f"{len(values)}d").pack_into(numbers.data, 0, *values)
    except struct.error, OverflowError:
        return None
    return numbers


def _mixed(values: list[Any]) -> tuple[Array, Array, list[str]]:
    sorts = np.fromiter(map(SORTS.get, map(type, values), repeat(IS_OTHER)), np.int8, len(values))
    objects = np.fromiter(values, object, len(values))
    for at in np.flatnonzero(sorts == IS_OTHER).tolist():
        objects[at] = _plain(values[at])
        sorts[at] = SORTS[type(objects[at])]
    is_number, is_string = sorts == IS_NUMBER, sorts == IS_STRING
    codes, distinct = Names.of(objects[is_string].tolist())
    texts = all_folded(distinct)
    numbers = np.full(len(values), math.nan)
    try:
        numbers[is_number] = objects[is_number]
    except OverflowError:
        numbers[is_number] = list(map(_plain, objects[is_number]))
    numbers[is_string] = _spelled_numbers(texts)[codes]
    strings = np.full(len(values), NO_NAME, np.int32)
    strings[is_string] = codes
    return numbers, strings, texts


def _plain(value: Any) -> float | str | None:
    """Avro, Parquet and Python callers have decimals, dates and bytes too."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, np.datetime64 | np.timedelta64) and np.isnat(value):
        return None
    try:
        return float(value) if hasattr(value, "__float__") and not isinstance(value, str) else str(value)
    except OverflowError:
        return math.inf
    except TypeError, ValueError:
        return str(value)


def _spelled_numbers(texts: list[str]) -> Array:
    numbers = list(map(BOOLEANS.get, texts, repeat(math.nan)))
    for at in compress(count(), map(NUMBER.fullmatch, texts)):
        if len(texts[at]) <= LONGEST_NUMBER:
            numbers[at] = float(texts[at])
    return np.array(numbers, np.float64)


def _check_limits(cells: Cells, rejections: dict[int, Rejection]) -> None:
    if len(cells.numbers) > MAX_FEATURES:
        for row in np.flatnonzero(np.diff(cells.starts) > MAX_FEATURES).tolist():
            rejections.setdefault(row, TOO_MANY_FEATURES)
    if max(map(len, cells.names.names), default=0) > MAX_NAME_LENGTH:
        is_long = np.array([len(name) > MAX_NAME_LENGTH for name in cells.names.names])
        for row in np.searchsorted(cells.starts, np.flatnonzero(is_long[cells.names.codes]), "right").tolist():
            rejections.setdefault(row - 1, too_long("name of a feature"))
