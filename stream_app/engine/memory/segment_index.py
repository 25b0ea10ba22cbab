"""Tells which segments on disk may hold a key, in four bytes of RAM for each entry.

An entry is 16 bits of the key above a segment's place, in a bucket of one cache line that 20 other bits choose. One
that finds its bucket full goes to the next table, so the index grows by adding tables and never moves an entry. About
one absent key in 4,000 is mistaken for each full table, which costs a read.
"""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, part

BUCKET_ENTRIES = 16
FEWEST_BUCKETS, MOST_BUCKETS = 1 << 10, 1 << 20  # of a table. Larger ones mean fewer to search, and more RAM unused.
PLACE_BITS = 16
MOST_PLACES = (1 << PLACE_BITS) - 1
EMPTY = 0


class SegmentIndex(NamedTuple):
    buckets: Array  # uint32[bucket, entry], table after table
    starts: Array  # int64: each table's first bucket, and then their number

    @classmethod
    def create(cls) -> SegmentIndex:
        return cls(np.zeros((0, BUCKET_ENTRIES), np.uint32), np.zeros(1, np.int64))

    def with_another_table(self, entries: int) -> SegmentIndex:
        """With room for about this many `entries`. Tables never get smaller: see `remove`."""
        wanted = 1 << (entries // BUCKET_ENTRIES).bit_length()
        size = min(MOST_BUCKETS, max(FEWEST_BUCKETS, wanted, *np.diff(self.starts).tolist()))
        # In place, which for a large array remaps its pages: no pause, and never two copies.
        self.buckets.resize((len(self.buckets) + size, BUCKET_ENTRIES), refcheck=False)
        return self._replace(starts=np.append(self.starts, len(self.buckets)))


@part
def _bucket(index: SegmentIndex, table: int, key: int) -> int:
    start = index.starts[table]
    return start + (np.int64(key >> np.uint64(1)) & (index.starts[table + 1] - start - 1))


@part
def _fingerprint(key: int) -> int:
    return np.uint32(key >> np.uint64(21) & np.uint64(0xFFFF))  # type: ignore[return-value]


@part
def _replace(index: SegmentIndex, table: int, key: int, old: int, new: int) -> bool:
    bucket = _bucket(index, table, key)
    for at in range(BUCKET_ENTRIES):
        if index.buckets[bucket, at] == old:
            index.buckets[bucket, at] = new
            return True
    return False


@part
def _entry(key: int, place: int) -> int:
    return np.int64(_fingerprint(key)) << PLACE_BITS | (place + 1)  # type: ignore[return-value]


@part
def insert_all(index: SegmentIndex, keys: Array, place: int) -> int:
    """Returns how many need another table, and leaves those at the start of `keys`."""
    left = len(keys)
    for table in range(len(index.starts) - 1):
        count, left = left, 0
        for at in range(count):
            if not _replace(index, table, keys[at], EMPTY, _entry(keys[at], place)):
                keys[left] = keys[at]
                left += 1
    return left


@part
def remove(index: SegmentIndex, key: int, place: int) -> None:
    """Largest table first: an equal entry there may be another key's, and then this key's serves for that one."""
    for table in range(len(index.starts) - 2, -1, -1):
        if _replace(index, table, key, _entry(key, place), EMPTY):
            return


@part
def search(index: SegmentIndex, keys: Array, places: Array, found_keys: Array) -> int:
    """Returns the number of candidates, which are only written while there is room for them."""
    count = 0
    for table in range(len(index.starts) - 1):
        for key in keys:
            bucket, fingerprint, hits = _bucket(index, table, key), _fingerprint(key), 0
            for at in range(BUCKET_ENTRIES):
                hits += index.buckets[bucket, at] >> PLACE_BITS == fingerprint
            for at in range(BUCKET_ENTRIES if hits else 0):
                entry = index.buckets[bucket, at]
                if entry != EMPTY and entry >> PLACE_BITS == fingerprint:
                    if count < len(places):
                        places[count], found_keys[count] = (entry & MOST_PLACES) - 1, key
                    count += 1
    return count
