"""Owns the store's arrays: grows them, and turns slots into stored entries and back."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, grown, single
from stream_app.core.compiled.kernels import unchecked
from stream_app.core.instance_records import INSTANCE_RECORD, OUTCOME
from stream_app.core.state.layout import Values, stored
from stream_app.engine.memory import entries, index
from stream_app.engine.memory.store import (
    BLOCK_WORDS,
    CONTENT,
    FREE,
    HEADER_WORDS,
    LINK,
    LIST,
    LISTS,
    NOWHERE,
    QUEUE,
    QUEUES,
    USAGE,
    Store,
)
from stream_app.errors import StateError

BY_SLOT = ("instance_records", "outcomes", "links", "contents")
BY_BLOCK = ("blocks", "next_blocks")
MOST_SPARE_ROWS = 1 << 16
NO_HASHES = np.zeros(0, np.int64)


@stored(words=Values(np.uint32, None), block_ends=Values(np.int64, None))
class Entries(NamedTuple):
    words: Array
    block_ends: Array


class Slots:
    def __init__(self) -> None:
        self._content = single(CONTENT)
        lists = np.zeros(LISTS, LIST)
        lists["head"] = lists["tail"] = NOWHERE
        self.store = Store(
            usage=single(USAGE),
            queues=np.zeros(QUEUES, QUEUE),
            lists=lists,
            instance_records=np.zeros(0, INSTANCE_RECORD),
            outcomes=np.zeros(0, OUTCOME),
            links=np.zeros(0, LINK),
            contents=np.zeros(0, CONTENT),
            blocks=np.zeros((0, BLOCK_WORDS), np.uint32),
            next_blocks=np.zeros(0, np.int32),
            table=np.zeros(1, np.int64),
            words=np.zeros(0, np.uint32),
        )

    @property
    def used(self) -> int:
        return int(self.store.usage[0]["slots"] - self.store.lists[FREE]["size"])

    def make_room(self, slots: int, blocks: int, words: int) -> None:
        """For that many more slots and blocks, and a payload of that many words. Views of the arrays go stale."""
        store, usage = self.store, self.store.usage[0]
        blocks += int(usage["blocks"] - usage["free_blocks"])
        for names, rows in ((BY_SLOT, self.used + slots), (BY_BLOCK, blocks)):
            if rows > len(getattr(store, names[0])):
                for array in (getattr(store, name) for name in names):
                    # In place, which for a large array remaps its pages: no pause, and never two copies.
                    array.resize((rows + min(rows, MOST_SPARE_ROWS), *array.shape[1:]), refcheck=False)
        if len(store.table) < index.ENTRIES_PER_SLOT * len(store.links):
            larger = np.zeros(index.ENTRIES_PER_SLOT * len(store.links) * 3 // 2, np.int64)
            index.move_entries(store.table, larger)
            self.store = self.store._replace(table=larger)
        if words > len(store.words):
            self.store = self.store._replace(words=grown(store.words, words))

    def payload_of(self, slot: int) -> tuple[Array, int]:
        """With the length of its id."""
        count, id_length = unchecked(entries.read_slot)(self.store, slot)
        return self.store.words[:count], id_length

    def in_list(self, number: int, most_bytes: int = 2**62, most: int = 2**62) -> Array:
        """The oldest slots of a list."""
        slots = np.empty(min(most, int(self.store.lists[number]["size"])), np.int32)
        return slots[: entries.oldest_slots(self.store, number, most_bytes, slots)]

    def written(self, slots: Array, blocks: int = 1, keys: Array | None = None) -> Entries:
        words = np.empty(entries.words_of(self.store, slots) + blocks, np.uint32)
        block_ends = np.zeros(blocks, np.int64)
        entries.write_entries(self.store, slots, words, block_ends, np.zeros(0, np.uint64) if keys is None else keys)
        return Entries(words, block_ends)

    def room_for(self, stored: Entries, hashes: Array = NO_HASHES) -> tuple[Array, Array] | None:
        """Where the entries start and their blocks, or None if they are damaged. `hashes` picks some in each block."""
        starts, blocks = np.empty((2, len(stored.words) // HEADER_WORDS), np.int64)
        count, room, longest = entries.find_entries(*stored, hashes, self._content, starts, blocks)
        if count == entries.DAMAGED:
            return None
        self.make_room(count, room, longest)
        return starts[:count], blocks[:count]

    def read(self, stored: Entries, number: int, are_new: bool = False) -> None:
        """Append the entries of one block to a list."""
        found = self.room_for(stored)
        if found is None:
            raise StateError("The state is damaged: a part of its short-term memory is unreadable.")
        entries.read_entries(self.store, stored.words, found[0], number, are_new)

    def shrink(self) -> None:
        """Between batches, give back the RAM that a very large one took."""
        if len(self.store.links) > 4 * (self.used + MOST_SPARE_ROWS):
            smaller = Slots()
            for number in range(2 * QUEUES):
                smaller.read(self.written(self.in_list(number)), number)
            self.store = smaller.store._replace(queues=self.store.queues)
