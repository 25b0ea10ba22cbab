"""A stable hash for kernels, and a table from such hashes to small numbers."""

from typing import Any

import numpy as np

from stream_app.core.compiled.arrays import Array, record
from stream_app.core.compiled.kernels import inline_kernel, kernel
from stream_app.core.state.layout import Lengths, RecordArray, require

ABSENT = -1
HASH_ENTRY = record(hash=np.uint64, number=np.int32)  # a hash of 0 marks a free place

FNV_PRIME = np.uint64(0x100000001B3)
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
MIXER = np.uint64(0xD6E8FEB86659FD93)
HALF = np.uint64(32)


class _HashTable(RecordArray):
    """A search would never end in a table that is full, or whose length is no power of two."""

    def checked(self, tree: Any, template: Any, lengths: Lengths) -> Array:
        table = super().checked(tree, template, lengths)
        require(len(table).bit_count() == 1 and not table["hash"].all(), "is no hash table")
        return table


HASH_TABLE_LAYOUT = _HashTable(HASH_ENTRY, "hash number", None)


@inline_kernel
def combine(seed: int, value: int) -> int:
    mixed = (np.uint64(seed) + GOLDEN_RATIO) * MIXER ^ np.uint64(value)
    mixed = (mixed ^ (mixed >> HALF)) * MIXER
    mixed = (mixed ^ (mixed >> HALF)) * MIXER
    return (mixed ^ (mixed >> HALF)) | np.uint64(1)  # type: ignore[return-value]


@inline_kernel
def hash_bytes(seed: int, text: Array) -> int:
    state = GOLDEN_RATIO
    for at in range(len(text)):
        state = (state ^ np.uint64(text[at])) * FNV_PRIME
    return combine(seed, state)  # type: ignore[arg-type]


@inline_kernel
def _place(table: Array, key: int) -> int:
    mask = len(table) - 1
    at = np.int64(np.uint64(key) >> HALF) & mask
    while table[at].hash != 0 and table[at].hash != key:
        at = (at + 1) & mask
    return at  # type: ignore[return-value]


@inline_kernel
def look_up(table: Array, key: int) -> int:
    entry = table[_place(table, key)]
    return entry.number if entry.hash != 0 else ABSENT


@inline_kernel
def enter(table: Array, key: int, number: int) -> None:
    entry = table[_place(table, key)]
    entry.hash, entry.number = key, number


@kernel
def _rehash(table: Array, larger: Array) -> None:
    for at in range(len(table)):
        if table[at].hash != 0:
            enter(larger, table[at].hash, table[at].number)


def new_table() -> Array:
    return np.zeros(16, HASH_ENTRY)


def with_room(table: Array, entries: int) -> Array:
    """`table`, or a larger one, that `entries` fill no more than half."""
    if 2 * entries <= len(table):
        return table
    larger = np.zeros(1 << (2 * int(entries) - 1).bit_length(), HASH_ENTRY)
    _rehash(table, larger)
    return larger


def without_keys(table: Array, keys: Array) -> Array:
    rest = np.zeros_like(table)
    _rehash(table[~np.isin(table["hash"], keys)], rest)
    return rest


@kernel
def _enter_all(table: Array, keys: Array) -> None:
    for number in range(len(keys)):
        if keys[number] != 0:
            enter(table, keys[number], number)


def table_of(keys: Array, entries: int) -> Array:
    """From each key but 0 to its index, with room for `entries`."""
    table = np.zeros(1 << max(4, (2 * entries - 1).bit_length()), HASH_ENTRY)
    _enter_all(table, np.ascontiguousarray(keys))
    return table
