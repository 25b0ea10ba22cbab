"""Finds a slot by its model and id: a hash table with linear probing, whose entries hold a hash above a slot."""

import numpy as np

from stream_app.core.compiled import Array, inline_kernel, kernel
from stream_app.core.compiled.hashing import hash_bytes
from stream_app.engine.memory.payloads import read_id
from stream_app.engine.memory.store import DROPPED, FREE, NOWHERE, Store

EMPTY = 0
SLOT_BITS = 32
SLOT_MASK = (1 << SLOT_BITS) - 1
HASH_BITS = 31  # so that an entry is a positive int64
MAX_LOAD = 0.7


@inline_kernel
def key_hash(model: int, id_bytes: Array) -> int:
    return np.int64(hash_bytes(model, id_bytes) >> np.uint64(64 - HASH_BITS))  # type: ignore[return-value]


@inline_kernel
def _entry(hashed: int, slot: int) -> int:
    return np.int64(hashed) << SLOT_BITS | (slot + 1)  # type: ignore[return-value]


@inline_kernel
def _home(index: Array, entry: int) -> int:
    """Homes rise with the hash, so growing the table walks both tables in order."""
    return (entry >> SLOT_BITS) * len(index) >> HASH_BITS


@inline_kernel
def _after(index: Array, at: int) -> int:
    return at + 1 if at + 1 < len(index) else 0


@inline_kernel
def _holds(store: Store, slot: int, model: int, id_bytes: Array) -> bool:
    if store.instance_records[slot].model != model or read_id(store, slot) != len(id_bytes):
        return False
    stored, differences = store.words.view(np.uint8), 0
    for at in range(len(id_bytes)):
        differences += stored[at] != id_bytes[at]
    return differences == 0


@inline_kernel
def find(store: Store, hashed: int, model: int, id_bytes: Array) -> int:
    at = _home(store.table, _entry(hashed, 0))
    while store.table[at] != EMPTY:
        slot = (store.table[at] & SLOT_MASK) - 1
        if store.table[at] >> SLOT_BITS == hashed and _holds(store, slot, model, id_bytes):
            return slot
        at = _after(store.table, at)
    return NOWHERE


@inline_kernel
def _place(index: Array, entry: int) -> None:
    at = _home(index, entry)
    while index[at] != EMPTY:
        at = _after(index, at)
    index[at] = entry


@inline_kernel
def insert(store: Store, slot: int) -> None:
    _place(store.table, _entry(store.contents[slot].hash, slot))


@inline_kernel
def remove(store: Store, slot: int) -> None:
    """Later entries move back into the hole, so that no search ends there too soon."""
    index, entry = store.table, _entry(store.contents[slot].hash, slot)
    hole = _home(index, entry)
    while index[hole] != entry:
        hole = _after(index, hole)
    at = _after(index, hole)
    while index[at] != EMPTY:
        home = _home(index, index[at])
        if not (hole < home <= at if hole < at else home > hole or home <= at):
            index[hole], hole = index[at], at
        at = _after(index, at)
    index[hole] = EMPTY


@kernel
def move_entries(index: Array, larger: Array) -> None:
    for at in range(len(index)):
        if index[at] != EMPTY:
            _place(larger, index[at])


@kernel
def rebuild(store: Store) -> None:
    for slot in range(store.usage[0].slots):
        if store.outcomes[slot].queue not in (FREE, DROPPED):
            insert(store, slot)
