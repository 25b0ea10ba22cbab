"""The entries on disk: immutable segments, and in RAM what has happened to their entries since they were written.

A segment is two files: its entries, and their keys, which are all that a restore needs. An entry that leaves sets a
bit, and one that stays with another label or request adds an amendment.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, record
from stream_app.core.state.layout import Count, Fields, Json, RecordArray, Values, dump, layout_of, require, stored
from stream_app.core.state.packing import Tree, bytes_in, checksum_of, is_intact, pack, packed_pieces
from stream_app.core.state.parts import Part
from stream_app.core.state.upgrade import read
from stream_app.engine.memory.disk import Disk
from stream_app.engine.memory.fetching import add_to_index
from stream_app.engine.memory.segment_index import SegmentIndex
from stream_app.engine.memory.slots import Slots
from stream_app.engine.memory.store import QUEUES, WORD_BYTES

MOST_ROWS = 1 << 16
BLOCK_ROWS = 16  # on average. Fewer make each read shorter, and take more RAM for where the blocks start.
MOST_BLOCKS = MOST_ROWS // BLOCK_ROWS
FILES, MARKS = "segment/", "marks/"
ENTRIES_FILE, KEYS_FILE = ".entries", ".keys"
FILE_NAME = re.compile(r"[0-9a-f]{16}\.(entries|keys)")

SEGMENT = record(
    name=np.int64,
    rows=np.int64,  # 0 for a place that is free
    live=np.int64,
    bytes=np.int64,
    live_bytes=np.int64,
    blocks=np.int64,
    words_at=np.int64,  # in its file
    changes=np.int64,
    erasures=np.int64,  # how many of the shard's it is known to be clean of
    queue=np.int8,
    has_qualified=np.bool_,
    has_held=np.bool_,
    has_withdrawn=np.bool_,  # an instance whose features are still in its file
)
AMENDMENT = record(row=np.int32, label=np.int32, reason=np.int8)

LAYOUT = Fields(
    segments=RecordArray(
        SEGMENT,
        "name rows live bytes live_bytes blocks words_at changes erasures queue has_qualified has_held has_withdrawn",
        None,
    ),
    written=Json(Count),
)


@stored(keys=Values(np.uint64, None), block_ends=Values(np.uint32, None))
class SegmentKeys(NamedTuple):
    keys: Array  # by row
    block_ends: Array


@stored(gone=Values(np.uint8, None), amendments=RecordArray(AMENDMENT, "row label reason", None))
class SegmentMarks(NamedTuple):
    gone: Array  # a bit for each row
    amendments: Array  # by row


class Segments:
    """A segment's place is its index in these arrays."""

    def __init__(self, disk: Disk) -> None:
        self.disk = disk
        self.table = np.zeros(0, SEGMENT)
        self.gone = np.zeros((0, MOST_ROWS // 8), np.uint8)
        self.block_starts = np.zeros((0, MOST_BLOCKS + 1), np.uint32)
        self.amendments: dict[int, Array] = {}
        self.names: dict[int, str] = {}
        self.queues: list[list[int]] = [[] for _ in range(QUEUES)]  # of places, oldest first
        self.index = SegmentIndex.create()
        self.has_qualified = False  # if not, half the keys need no search
        self._written = 0

    def write(self, slots: Slots, members: Array, queue: int, erasures: int, position: int | None = None) -> None:
        """A segment of these slots, by default as the newest of its queue. If the disk fails, nothing has changed."""
        keys, store = np.empty(len(members), np.uint64), slots.store
        words, block_ends = slots.written(members, -(-len(members) // BLOCK_ROWS), keys)
        # Counting the segments in keeps two with the same entries apart.
        pieces, name = packed_pieces(words), checksum_of(np.array([checksum_of(words), self._written]))
        segment_keys = SegmentKeys(keys, block_ends.astype(np.uint32))
        self.disk.write(f"{name:016x}{ENTRIES_FILE}", *pieces)
        self.disk.write(f"{name:016x}{KEYS_FILE}", pack(dump(segment_keys)))
        self._written += 1
        size = words.nbytes - WORD_BYTES * len(block_ends)
        sizes = len(members), len(members), size, size, len(block_ends), bytes_in(pieces) - words.nbytes
        flags = store.contents["is_qualified"][members].any(), (store.outcomes["label"][members] >= 0).any()
        self._index(self._add((name, *sizes, 0, erasures, queue, *flags, False), position), segment_keys)

    def remove(self, place: int) -> None:
        """Once all of its entries have left."""
        self.queues[self.table[place]["queue"]].remove(place)
        self.table[place], self.gone[place] = 0, 0
        self.amendments.pop(place, None)
        name = self.names.pop(place)
        for file in (ENTRIES_FILE, KEYS_FILE):
            self.disk.discard(name + file)

    def amend(self, place: int, fetched: Array) -> None:
        latest = np.zeros(len(fetched), AMENDMENT)
        for field in AMENDMENT.names or ():
            latest[field] = fetched[field]
        both = np.concatenate((latest, self.amendments.get(place, latest[:0])), dtype=AMENDMENT)
        self.amendments[place] = both[np.unique(both["row"], return_index=True)[1]]
        self.table[place]["has_held"] = True

    def state(self) -> Tree:
        return LAYOUT.dump((self.table[[place for queue in self.queues for place in queue]], self._written))

    def parts(self) -> Iterator[Part]:
        changes = self.table["changes"].tolist()
        for place, name in self.names.items():
            for file in (name + KEYS_FILE, name + ENTRIES_FILE):
                yield Part(FILES + file, 0, partial(self._checked, file))
            if changes[place]:
                gone = self.gone[place, : -(-self.table[place]["rows"] // 8)].copy()
                marks = SegmentMarks(gone, self.amendments.get(place, np.zeros(0, AMENDMENT)))
                yield Part(MARKS + name, changes[place], lambda marks=marks: pack(dump(marks)))  # type: ignore[misc]

    def restore_file(self, name: str, data: bytes) -> None:
        require(FILE_NAME.fullmatch(name), f"has an unknown segment {name!r}")
        self.disk.write(name, data)

    def restore(self, state: Tree, parts: dict[str, bytes]) -> None:
        """Takes its marks out of `parts`. The disk must have the files, or get them when they are read."""
        table, self._written = LAYOUT.load(state)
        if len(table):  # at once, or most keys would first be tried in several small tables
            self.index = self.index.with_another_table(2 * int(table["live"].clip(0, MOST_ROWS).sum()))
        for segment in table:
            rows, blocks = int(segment["rows"]), int(segment["blocks"])
            require(0 < rows <= MOST_ROWS and 0 <= segment["queue"] < QUEUES, "has an impossible segment")
            place = self._add(segment.item(), None)
            name = self.names[place]
            if segment["changes"]:
                require(MARKS + name in parts, f"lacks the marks of the segment {name}")
                gone, amendments = layout_of(SegmentMarks).load(read(parts.pop(MARKS + name), "segment"))
                require(len(gone) == -(-rows // 8), "has marks that do not fit their segment")
                self.gone[place, : len(gone)] = gone
                if len(amendments):
                    self.amendments[place] = amendments
            keys, block_ends = layout_of(SegmentKeys).load(read(self._checked(name + KEYS_FILE), "segment"))
            require(len(keys) == rows and len(block_ends) == blocks <= MOST_BLOCKS, "has keys of another segment")
            is_gone = np.unpackbits(self.gone[place], count=rows, bitorder="little")
            self._index(place, SegmentKeys(keys[is_gone == 0], block_ends))

    def _checked(self, file: str) -> bytes:
        """So that damage to the disk never reaches a snapshot."""
        if not is_intact(data := self.disk.read(file)):
            self.disk.repair(file)
            require(is_intact(data := self.disk.read(file)), f"has a damaged segment {file}")
        return data

    def _add(self, segment: tuple, position: int | None) -> int:
        if len(self.names) == len(self.table):
            for array in (self.table, self.gone, self.block_starts):
                array.resize((len(array) + 1 + len(array) // 16, *array.shape[1:]), refcheck=False)
        place = int(self.table["rows"].argmin())
        self.table[place], self.names[place] = segment, f"{segment[0]:016x}"
        self.has_qualified = bool(self.table["has_qualified"].any())
        queue = self.queues[self.table[place]["queue"]]
        queue.insert(len(queue) if position is None else position, place)
        return place

    def _index(self, place: int, segment: SegmentKeys) -> None:
        keys = segment.keys
        self.block_starts[place, 1 : len(segment.block_ends) + 1] = segment.block_ends
        while len(keys := keys[: add_to_index(self.index, keys, place)]):
            self.index = self.index.with_another_table(4 * int(self.table["live"].sum()))
