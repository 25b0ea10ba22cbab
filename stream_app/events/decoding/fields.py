"""Picks one field out of every document, and spells ids, models and classes as text."""

from collections.abc import Sequence
from itertools import repeat
from numbers import Real
from operator import is_not
from typing import Any

import numpy as np

from stream_app.events.columns import encodable
from stream_app.events.decoding.column_table import ColumnTable
from stream_app.events.rejections import MAX_NAME_LENGTH, RejectedError, Rejection, too_long

EXACT_IN_A_FLOAT = 2**53
LONGEST_INTEGER = 10 ** (MAX_NAME_LENGTH - 1)
NOTHING: dict[str, Any] = {}


def has_values(values: list[Any]) -> bool:
    """Unlike `any`, it never asks a NumPy array for its truth."""
    return any(map(is_not, values, repeat(None)))


def values_at(documents: Sequence[dict[str, Any]] | ColumnTable, path: str) -> list[Any]:
    first, *rest = path.split(".")
    values = (
        documents.values(first) if isinstance(documents, ColumnTable) else list(map(dict.get, documents, repeat(first)))
    )
    for name in rest:
        if has_values(values):
            values = [value.get(name) if isinstance(value, dict) else None for value in values]
        else:
            values = [None] * len(values)
    return values


def without(document: dict[str, Any], path: str) -> dict[str, Any]:
    first, _, rest = path.partition(".")
    others = {name: value for name, value in document.items() if name != first}
    if rest and isinstance(document.get(first), dict):
        others[first] = without(document[first], rest)
    return others


def text_of(value: Any, path: str = "value") -> str | None:
    """`1`, `1.0` and `"1"` are one text, as are `true` and `"true"`. Null, NaN and the empty string are none."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, dict | list | tuple | set | np.ndarray):
        raise RejectedError("wrong_type", f"The field {path} must be text, a number or a boolean.")
    if value is None or (isinstance(value, Real) and value != value):
        return None
    if isinstance(value, float) and abs(value) > EXACT_IN_A_FLOAT:
        raise RejectedError("wrong_type", f"The field {path} is a number too large to be exact. Send it as text.")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int) and abs(value) >= LONGEST_INTEGER:
        raise RejectedError(*too_long(f"field {path}"))
    # Keys may be any bytes, and different ones must stay different.
    text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
    if len(text) > MAX_NAME_LENGTH:
        raise RejectedError(*too_long(f"field {path}"))
    return encodable([text])[0] or None


def texts_of(values: list[Any], path: str, rejections: dict[int, Rejection]) -> list[Any]:
    """`text_of` for a column, which mostly has nothing to change."""
    kinds = set(map(type, values))
    if kinds <= {type(None)}:
        return values
    if kinds == {str} and all(values) and max(map(len, values)) <= MAX_NAME_LENGTH:
        return encodable(values)
    if kinds == {int} and -LONGEST_INTEGER < min(values) <= max(values) < LONGEST_INTEGER:
        return list(map(str, values))
    texts = []
    for row, value in enumerate(values):
        try:
            texts.append(text_of(value, path))
        except RejectedError as error:
            rejections.setdefault(row, error.rejection)
            texts.append(None)
    return texts
