"""A tree as bytes: a fixed header with a version and a checksum, JSON, then the arrays' raw contents."""

import functools
import math
import struct
from collections.abc import Buffer, Iterable
from typing import Any

import numpy as np
import orjson
import xxhash

from stream_app.errors import StateError

type Tree = Any  # JSON values and arrays, nested in dicts and lists

MAGIC = b"RPRS"
FORMAT = 2
HEADER = struct.Struct("<4sIQQ")  # magic, format, checksum of the rest, length of the JSON
ARRAY = "$array"


@functools.cache
def _describe(dtype: np.dtype[Any]) -> str:
    if dtype.hasobject:
        raise TypeError("State cannot hold an array of objects")
    if dtype.names is None:
        return dtype.str
    return orjson.dumps([(name, dtype[name].base.str, dtype[name].shape) for name in dtype.names]).decode()


@functools.lru_cache(maxsize=1024)
def _dtype(description: str) -> np.dtype[Any]:
    if description.startswith("["):
        dtype = np.dtype([(name, base, tuple(shape)) for name, base, shape in orjson.loads(description)], align=True)
    else:
        dtype = np.dtype(description)
    if dtype.hasobject or not dtype.itemsize:
        raise TypeError("no array of data")
    return dtype


@functools.cache
def _field_mask(dtype: np.dtype[Any]) -> Any:
    """Clears the padding between a record's fields, where NumPy leaves whatever the process had there before."""
    mask = np.zeros(dtype.itemsize, np.uint8)
    for field, offset, *_ in (dtype.fields or {"": (dtype, 0)}).values():
        mask[offset : offset + field.itemsize] = 0xFF
    return None if mask.all() else mask


def pack(tree: Tree) -> bytes:
    """Floats outside arrays must be finite, as JSON has no others."""
    return b"".join(packed_pieces(tree))


def packed_pieces(tree: Tree) -> list[Buffer]:
    """Some are the tree's own arrays."""
    contents: list[Any] = []
    layouts = []

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        layouts.append((_describe(value.dtype), value.shape))
        content, mask = np.ascontiguousarray(value), _field_mask(value.dtype)
        contents.append(content if mask is None else content.reshape(-1, 1).view(np.uint8) & mask)
        return {ARRAY: len(contents) - 1}

    text = b"[%b,%b]" % (orjson.dumps(tree, default=set_aside), orjson.dumps(layouts))
    checksum = xxhash.xxh3_64(text, seed=len(text))
    for content in contents:
        checksum.update(content)
    return [HEADER.pack(MAGIC, FORMAT, checksum.intdigest(), len(text)), text, *contents]


def bytes_in(pieces: Iterable[Buffer]) -> int:
    return sum(np.frombuffer(piece, np.uint8).size for piece in pieces)


def format_of(data: bytes) -> int:
    version = HEADER.unpack_from(data)[1] if len(data) >= HEADER.size and data[: len(MAGIC)] == MAGIC else 0
    if version == 0:
        raise StateError("This is not Reprise's state.")
    if version > FORMAT:
        raise StateError(f"The state has format {version} and this version reads up to {FORMAT}. Upgrade Reprise.")
    return version


def is_intact(data: bytes) -> bool:
    if len(data) < HEADER.size:
        return False
    magic, version, checksum, length = HEADER.unpack_from(data)
    is_ours = magic == MAGIC and 0 < version <= FORMAT
    return is_ours and xxhash.xxh3_64_intdigest(memoryview(data)[HEADER.size :], seed=length) == checksum


def unpack(data: bytes) -> Tree:
    """The tree as it was stored. `upgrade.read` gives it in the present format."""
    format_of(data)
    length, body = HEADER.unpack_from(data)[-1], memoryview(data)[HEADER.size :]
    if not is_intact(data):
        raise StateError("The state is damaged: its checksum does not match.")
    try:
        tree, layouts = orjson.loads(body[:length])
        arrays = []
        for description, shape in layouts:
            dtype = _dtype(description)
            content = np.frombuffer(body, np.uint8, math.prod(shape) * dtype.itemsize, length)
            arrays.append(np.empty(shape, dtype))
            arrays[-1].reshape(-1).view(np.uint8)[:] = content
            length += len(content)
        return _with_arrays(tree, arrays)
    except LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError:
        raise StateError("The state is damaged: its contents do not match their description.") from None


def _with_arrays(tree: Tree, arrays: list[Any]) -> Tree:
    if isinstance(tree, list):
        return [_with_arrays(part, arrays) for part in tree]
    if isinstance(tree, dict):
        return arrays[tree[ARRAY]] if ARRAY in tree else {key: _with_arrays(part, arrays) for key, part in tree.items()}
    return tree


def checksum_of(data: Any) -> int:
    """Of any contiguous buffer, in 63 bits."""
    return xxhash.xxh3_64_intdigest(data) >> 1
