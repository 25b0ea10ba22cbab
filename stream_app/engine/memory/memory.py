"""Short-term memory for one shard: owns the store's arrays, and grows them ahead of the join."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from stream_app.core.compiled import Array, grown, single
from stream_app.core.compiled.kernels import unchecked
from stream_app.core.instance_records import INSTANCE_RECORD, OUTCOME
from stream_app.core.state.layout import (
    Count,
    Fields,
    Json,
    RecordArray,
    Values,
    require,
)
from stream_app.core.state.packing import Tree
from stream_app.engine.memory import index, payloads
from stream_app.engine.memory.join import (
    JOIN_COUNTS,
    JOIN_PROGRESS,
    LIMITS,
    MATCH,
    NEVER,
    ORIGIN,
    JoinInput,
    JoinState,
    join,
    release_dropped,
    room_needed,
)
from stream_app.engine.memory.store import ANSWERED, CONTENT, EARLY, LINK, NOWHERE, QUEUE, QUEUES, USAGE, WAITING, Store
from stream_app.settings.engine import Labelling, Memory

BLOCK_BYTES = (payloads.BLOCK_WORDS + 1) * payloads.WORD_BYTES
MEGABYTE = 1 << 20

LAYOUT = Fields(
    usage=RecordArray(USAGE, "slots blocks free_block free_blocks live_blocks", 1),
    queues=RecordArray(QUEUE, "head tail size", QUEUES),
    counts=RecordArray(
        JOIN_COUNTS,
        "sequence clock predicted duplicate_instances joined duplicate_labels corrected unmatched presumed "
        "expired_by_age over_max_waiting over_max_answered over_max_early over_max_megabytes",
        1,
    ),
    longest=Json(Count),
)
# By the stored name of its pages: an array of the store, and its layout.
PAGED = {
    "tickets": (
        "instance_records",
        RecordArray(INSTANCE_RECORD, "position time model confidence carried served reason", None),
    ),
    "outcomes": ("outcomes", RecordArray(OUTCOME, "closed_at label queue", None)),
    "links": ("links", RecordArray(LINK, "earlier later", None)),
    "contents": ("contents", RecordArray(CONTENT, "hash first_block term_count id_length width", None)),
    "blocks": ("blocks", Values(np.uint32, None, payloads.BLOCK_WORDS)),
    "next_blocks": ("next_blocks", Values(np.int32, None)),
}
BY_SLOT = ("instance_records", "outcomes", "links", "contents")
BY_BLOCK = ("blocks", "next_blocks")
MOST_SPARE_ROWS = 1 << 17
PAGE_ROWS = 1 << 14


class ShortTermMemory:
    def __init__(self, settings: Memory, labelling: Labelling) -> None:
        queues = np.zeros(QUEUES, QUEUE)
        queues["head"] = queues["tail"] = NOWHERE
        self.store = Store(
            usage=single(USAGE),
            queues=queues,
            instance_records=np.zeros(0, INSTANCE_RECORD),
            outcomes=np.zeros(0, OUTCOME),
            links=np.zeros(0, LINK),
            contents=np.zeros(0, CONTENT),
            blocks=np.zeros((0, payloads.BLOCK_WORDS), np.uint32),
            next_blocks=np.zeros(0, np.int32),
            table=np.zeros(1024, np.int64),
            words=np.zeros(0, np.uint32),
        )
        ages = settings.waiting_age, settings.early_age, labelling.silence_after
        limits = np.zeros(1, LIMITS)
        limits[0] = (
            *(settings.max_waiting, settings.max_answered, settings.max_early),
            settings.max_megabytes * MEGABYTE // BLOCK_BYTES,
            *(NEVER if age is None else age for age in ages),
        )
        counts = single(JOIN_COUNTS, clock=np.iinfo(np.int64).min)
        self._state = JoinState(limits, counts, single(JOIN_PROGRESS), np.zeros(0, MATCH), single(ORIGIN))
        self.counts = counts

    def join(self, incoming: JoinInput, complete_until: int) -> Array:
        """The batch's matches, good until the next."""
        self._make_room(*room_needed(self.store, incoming))
        self._state.progress[0] = (-1, False, 0, complete_until)
        while not join(self.store, self._state, incoming):
            size = max(len(self._state.matches) + 2, len(incoming.events))
            self._state = self._state._replace(matches=grown(self._state.matches, size))
        return self._state.matches[: self._state.progress.item()[2]]

    def end_batch(self) -> None:
        release_dropped(self.store)

    def id_of(self, slot: int) -> str:
        length = unchecked(payloads.read_id)(self.store, slot)
        return self.store.words.view(np.uint8)[:length].tobytes().decode()

    def origin_of(self, slot: int) -> tuple[int, int]:
        """The partition and offset of an early label."""
        origin = single(ORIGIN)
        words = origin.view(np.uint32)
        payloads.read_payload(self.store, slot, words, words[:0])
        return int(origin[0]["partition"]), int(origin[0]["offset"])

    def find(self, model: int, id_: str) -> int:
        id_bytes = np.frombuffer(bytearray(id_, "utf-8"), np.uint8)
        return index.find(self.store, index.key_hash(model, id_bytes), model, id_bytes)

    def sizes(self) -> dict[str, Any]:
        sizes = self.store.queues["size"].tolist()
        megabytes = int(self.store.usage[0]["live_blocks"]) * BLOCK_BYTES / MEGABYTE
        return {"waiting": sizes[WAITING], "answered": sizes[ANSWERED], "early": sizes[EARLY], "megabytes": megabytes}

    def state(self) -> Tree:
        """All but the pages."""
        return LAYOUT.dump((self.store.usage, self.store.queues, self.counts, len(self.store.words)))

    def pages(self) -> Iterator[tuple[str, Array]]:
        """Views of the large arrays, which must not outlive the next batch: it may move them."""
        for stored_name, (name, layout) in PAGED.items():
            used = int(self.store.usage[0]["slots" if name in BY_SLOT else "blocks"])
            for start in range(0, used, PAGE_ROWS):
                yield (
                    f"{stored_name}/{start}",
                    layout.dump(getattr(self.store, name)[start : min(used, start + PAGE_ROWS)]),
                )

    def restore(self, state: Tree) -> None:
        """Follow with `restore_page` for each page, then `finish_restore`."""
        self.store.usage[:], self.store.queues[:], self.counts[:], longest = LAYOUT.load(state)
        usage, sizes = self.store.usage[0], self.store.queues["size"]
        live = int(sizes[WAITING] + sizes[ANSWERED] + sizes[EARLY])
        self._make_room(int(usage["slots"]), int(usage["blocks"]), live, longest)
        self._missing = {name: len(rows) for name, rows in self.pages()}

    def restore_page(self, page: str, rows: Array) -> None:
        require(page in self._missing, f"has an unknown page {page!r}")
        stored_name, start = page.split("/")
        name, layout = PAGED[stored_name]
        rows = layout.load(rows)
        require(len(rows) == self._missing.pop(page), f"has a page {page!r} of the wrong length")
        getattr(self.store, name)[int(start) : int(start) + len(rows)] = rows

    def finish_restore(self) -> None:
        require(not self._missing, f"lacks the pages {list(self._missing)[:3]}")
        index.rebuild(self.store)

    def _make_room(self, slots: int, blocks: int, entries: int, words: int) -> None:
        store = self.store
        for names, rows in ((BY_SLOT, slots), (BY_BLOCK, blocks)):
            if rows > len(getattr(store, names[0])):
                for array in (getattr(store, name) for name in names):
                    # In place, which for a large array remaps its pages: no pause, and never two copies.
                    array.resize((rows + min(rows, MOST_SPARE_ROWS), *array.shape[1:]), refcheck=False)
        if entries > index.MAX_LOAD * len(store.table):
            larger = np.zeros(int(entries * 1.5 / index.MAX_LOAD), np.int64)
            index.move_entries(store.table, larger)
            self.store = self.store._replace(table=larger)
        if words > len(store.words):
            self.store = self.store._replace(words=grown(store.words, words))
