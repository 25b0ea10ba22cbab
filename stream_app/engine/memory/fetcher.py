"""Reads entries from disk into slots: those that a batch's events may meet, or a whole segment's."""

import numpy as np

from stream_app.core.compiled import Array
from stream_app.core.compiled.arrays import concatenated
from stream_app.core.compiled.kernels import unchecked
from stream_app.engine.memory import entries, fetching
from stream_app.engine.memory.erasure import FORGOTTEN
from stream_app.engine.memory.fetching import FETCHED
from stream_app.engine.memory.index import HASH_BITS
from stream_app.engine.memory.segments import ENTRIES_FILE, Segments
from stream_app.engine.memory.slots import NO_HASHES, Entries, Slots
from stream_app.engine.memory.store import CACHED, WORD_BYTES
from stream_app.errors import StateError

BLOCKS_AT_ONCE = 512  # few enough to stay in the CPU's cache while they are checked
NONE = np.zeros(0, FETCHED)


class Fetcher:
    def __init__(self, slots: Slots, segments: Segments) -> None:
        self._slots, self._segments = slots, segments
        self._candidates = np.zeros(64, np.int64), np.zeros(64, np.uint64)
        self.fetched = NONE
        self.forgotten = np.zeros(0, FORGOTTEN)  # the values that some segment may still hold
        self.has_changed_segments = False

    def by_keys(self, keys: Array) -> None:
        segments = self._segments
        while (count := unchecked(fetching.search_index)(segments.index, keys, *self._candidates)) > len(
            self._candidates[0]
        ):
            self._candidates = np.zeros(2 * count, np.int64), np.zeros(2 * count, np.uint64)
        if not count:
            return
        places, keys = (array[:count] for array in self._candidates)
        wanted = np.sort(places << HASH_BITS | (keys >> np.uint64(64 - HASH_BITS)).astype(np.int64))
        places, hashes = wanted >> HASH_BITS, wanted & ((1 << HASH_BITS) - 1)
        blocks = hashes * segments.table["blocks"][places] >> HASH_BITS
        starts, ends = (segments.block_starts[places, at].astype(np.int64) for at in (blocks, blocks + 1))
        runs = (slice(at, at + BLOCKS_AT_ONCE) for at in range(0, count, BLOCKS_AT_ONCE))
        self._note([self._fetch(places[run], starts[run], ends[run], hashes[run]) for run in runs])

    def segment(self, place: int) -> Array:
        """Returns the slots of all its live entries, oldest first."""
        starts = self._segments.block_starts[place, : self._segments.table[place]["blocks"] + 1].astype(np.int64)
        self._note([self._fetch(np.array([place]), starts[:1], starts[-1:], NO_HASHES, starts[1:])])
        own = self.fetched[self.fetched["place"] == place]
        slots = own["slot"][np.argsort(own["row"])]
        return slots[self._slots.store.links["list"][slots] == CACHED]

    def put_back(self, chosen: Array | None = None) -> None:
        """Before the dropped slots are freed. By default all that were fetched."""
        segments, fetched = self._segments, self.fetched if chosen is None else self.fetched[chosen]
        self.fetched, self.has_changed_segments = NONE if chosen is None else self.fetched[~chosen], True
        if fetching.put_back(self._slots.store, segments.index, segments.table, segments.gone, fetched):
            amended = fetched[fetched["is_amended"]]
            for place in np.unique(amended["place"]).tolist():
                segments.amend(place, amended[amended["place"] == place])
        for place in np.flatnonzero((segments.table["live"] == 0) & (segments.table["rows"] > 0)).tolist():
            segments.remove(place)

    def move(self, place: int, slots: Array, number: int) -> None:
        """Take a segment's fetched entries off the disk, and into a list."""
        entries.move_slots(self._slots.store, slots, number)
        self.put_back(self.fetched["place"] == place)

    def _note(self, runs: list[Array]) -> None:
        self.fetched = concatenated([self.fetched, *runs])

    def _fetch(
        self, places: Array, starts: Array, ends: Array, hashes: Array, block_ends: Array | None = None
    ) -> Array:
        segments, sizes = self._segments, ends - starts
        files = [segments.names[place] + ENTRIES_FILE for place in places.tolist()]
        ranges = (segments.table["words_at"][places] + WORD_BYTES * starts).tolist(), (WORD_BYTES * sizes).tolist()
        for _ in range(2):
            data = segments.disk.read_ranges(files, *ranges)
            words = np.frombuffer(bytearray(data), np.uint32, len(data) // WORD_BYTES)
            stored = Entries(words, np.cumsum(sizes) if block_ends is None else block_ends)
            if found := self._slots.room_for(stored, hashes):
                break
            for file in dict.fromkeys(files):
                segments.disk.repair(file)
        else:
            raise StateError(f"The state is damaged: its segment {files[0]} is unreadable.")
        starts, blocks = found
        fetched, homes = np.empty(len(starts), FETCHED), places[blocks if block_ends is None else 0 * blocks]
        fetched = fetched[
            : fetching.fetch(self._slots.store, segments.gone, words, starts, homes, self.forgotten, fetched)
        ]
        for place in segments.amendments.keys() & set(places.tolist()):
            fetching.apply_amendments(self._slots.store, fetched, place, segments.amendments[place])
        return fetched
