"""Finds slots by id: a hash table with linear probing, whose entries hold the top of a key above a slot.

A key is the hash of the id alone, so that a label needs no model. Where many models use one id, as with row numbers,
such keys would pile up. So only the first two instances with an id get one, which is enough to tell that it is
shared. Further ones, and early labels that name their model, have a key that is qualified by the model.
"""

import numpy as np

from stream_app.core.compiled import Array, fast_kernel, part
from stream_app.core.compiled.hashing import combine, hash_bytes
from stream_app.engine.memory.payloads import read_id
from stream_app.engine.memory.store import NOWHERE, Store
from stream_app.engine.models.directory import NO_HASH
from stream_app.events.columns import Texts, text_at

EMPTY = 0
SLOT_BITS = 32
SLOT_MASK = (1 << SLOT_BITS) - 1
HASH_BITS = 31  # so that an entry is a positive int64
ENTRIES_PER_SLOT = 2  # of the table: shorter probes for more RAM
MOST_PLAIN_KEYS = 2


@part
def plain_key(id_bytes: Array) -> int:
    return hash_bytes(0, id_bytes)


@part
def qualified_key(owner: int, key: int) -> int:
    return combine(owner, key)


@part
def plain_key_of(store: Store, slot: int) -> int:
    return plain_key(store.words.view(np.uint8)[: read_id(store, slot)])


@part
def key_of(store: Store, slot: int) -> int:
    key, content = plain_key_of(store, slot), store.contents[slot]
    return qualified_key(content.owner, key) if content.is_qualified else key


@part
def top_of(key: int) -> int:
    return np.int64(key >> np.uint64(64 - HASH_BITS))  # type: ignore[return-value]


@part
def _entry(hashed: int, slot: int) -> int:
    return np.int64(hashed) << SLOT_BITS | (slot + 1)  # type: ignore[return-value]


@part
def _home(table: Array, entry: int) -> int:
    """Homes rise with the hash, so growing the table walks both tables in order."""
    return (entry >> SLOT_BITS) * len(table) >> HASH_BITS


@part
def _after(table: Array, at: int) -> int:
    return at + 1 if at + 1 < len(table) else 0


@part
def _has_id(store: Store, slot: int, id_bytes: Array) -> bool:
    if read_id(store, slot) != len(id_bytes):
        return False
    stored, differences = store.words.view(np.uint8), 0
    for at in range(len(id_bytes)):
        differences += stored[at] != id_bytes[at]
    return differences == 0


@part
def _search(store: Store, key: int, is_qualified: bool, owner: int, id_bytes: Array) -> tuple[int, int, int, int]:
    own, unnamed, other, others = NOWHERE, NOWHERE, NOWHERE, 0
    hashed = top_of(key)
    at = _home(store.table, _entry(hashed, 0))
    while store.table[at] != EMPTY:
        if store.table[at] >> SLOT_BITS == hashed:
            slot = (store.table[at] & SLOT_MASK) - 1
            content = store.contents[slot]
            if content.is_qualified == is_qualified and _has_id(store, slot, id_bytes):
                if content.owner == owner:
                    own = slot
                elif content.owner == NO_HASH:
                    unnamed = slot
                else:
                    other, others = slot, others + 1
        at = _after(store.table, at)
    return own, unnamed, other, others


@part
def find(store: Store, key: int, owner: int, id_bytes: Array) -> tuple[int, int, int, int]:
    """What has this id: the entry of `owner`, a label without a model, another model's instance, and their count."""
    own, unnamed, other, others = _search(store, key, False, owner, id_bytes)
    if own == NOWHERE:
        own = _search(store, qualified_key(owner, key), True, owner, id_bytes)[0]
    return own, unnamed, other, others


@part
def _place(table: Array, entry: int) -> None:
    at = _home(table, entry)
    while table[at] != EMPTY:
        at = _after(table, at)
    table[at] = entry


@part
def insert(store: Store, slot: int) -> None:
    _place(store.table, _entry(store.contents[slot].hash, slot))


@part
def remove(store: Store, slot: int) -> None:
    """Later entries move back into the hole, so that no search ends there too soon."""
    table, entry = store.table, _entry(store.contents[slot].hash, slot)
    hole = _home(table, entry)
    while table[hole] != entry:
        hole = _after(table, hole)
    at = _after(table, hole)
    while table[at] != EMPTY:
        home = _home(table, table[at])
        if not (hole < home <= at if hole < at else home > hole or home <= at):
            table[hole], hole = table[at], at
        at = _after(table, at)
    table[hole] = EMPTY


@fast_kernel
def move_entries(table: Array, larger: Array) -> None:
    for at in range(len(table)):
        if table[at] != EMPTY:
            _place(larger, table[at])


@part
def shard_of_key(key: int, shards: int) -> int:
    """The shard that counts the labels that have this id and no model. Its bits are none that the indexes use."""
    return np.int64(combine(1, key) >> np.uint64(SLOT_BITS)) % shards  # type: ignore[return-value]


@fast_kernel
def _shards_of_ids(ids: Texts, shards: int, found: Array) -> None:
    for row in range(len(found)):
        found[row] = shard_of_key(plain_key(text_at(ids, row)), shards)


def shards_of_ids(ids: Texts, shards: int) -> Array:
    found = np.empty(len(ids.starts) - 1, np.int32)
    _shards_of_ids(ids, shards, found)
    return found
