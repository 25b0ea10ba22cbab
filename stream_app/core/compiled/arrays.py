"""Arrays with named fields, and growing them."""

from operator import ge
from typing import Any

import numba
import numpy as np

type Array = np.ndarray[Any, Any]
type Record = Any  # one element of a record array; inside a kernel its fields are attributes


IS_INTERPRETED = bool(numba.config.DISABLE_JIT)  # type: ignore[attr-defined]


class _InterpretedRecord(np.void):  # type: ignore[misc]
    """Gives a kernel's source what Numba would: fields as attributes, and small integers widened."""

    def __getattribute__(self, name: str) -> Any:
        if name not in (np.void.__getattribute__(self, "dtype").names or ()):
            return np.void.__getattribute__(self, name)
        value = self[name]
        return np.int64(value) if isinstance(value, np.integer) and value.itemsize < 8 else value

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def record(**fields: Any) -> np.dtype[Any]:
    dtype = np.dtype(list(fields.items()), align=True)
    return np.dtype((_InterpretedRecord, dtype)) if IS_INTERPRETED else dtype


def single(dtype: np.dtype[Any], **values: Any) -> Array:
    """An array of one record: how a kernel holds scalars that it can change."""
    array = np.zeros(1, dtype)
    for name, value in values.items():
        array[name] = value
    return array


def grown(array: Array, *shape: int, fill: Any = 0) -> Array:
    """`array` if its first axes are at least `shape`, else a copy with room to spare."""
    if all(map(ge, array.shape, shape, strict=False)):
        return array
    sizes = [
        have if have >= need else max(need, have + have // 2) for have, need in zip(array.shape, shape, strict=False)
    ]
    larger = np.zeros((*sizes, *array.shape[len(shape) :]), array.dtype)
    if fill != 0:
        larger[...] = fill
    larger[tuple(map(slice, array.shape))] = array
    return larger


def resized(array: Array, *shape: int) -> Array:
    """`array` with exactly these first axes, which must be no shorter than they were."""
    if array.shape[: len(shape)] == shape:
        return array
    larger = np.zeros((*shape, *array.shape[len(shape) :]), array.dtype)
    # NumPy copies records field by field, and raw bytes many times faster.
    raw = f"V{array.itemsize}" if array.dtype.names else array.dtype
    larger.view(raw)[tuple(map(slice, array.shape))] = array.view(raw)
    return larger


def with_blank_row(array: Array, row: int) -> Array:
    """`array`, or a copy that is one longer, with zeros at `row`."""
    array = resized(array, max(len(array), row + 1))
    array[row : row + 1].view(np.uint8).fill(0)
    return array


def concatenated(tables: list[Array]) -> Array:
    """Of one record type. NumPy's own compares the types of each pair, and copies field by field."""
    return np.frombuffer(bytearray().join([table.tobytes() for table in tables]), tables[0].dtype)
