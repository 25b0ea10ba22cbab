"""Short-term memory in a snapshot: counts in the head, the entries in RAM, and each segment's files and marks."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from stream_app.core.instance_records import INSTANCE_RECORD, OUTCOME
from stream_app.core.state import format_1_memory
from stream_app.core.state.layout import UNCHECKED, Fields, RecordArray, dump, layout_of, require
from stream_app.core.state.packing import Tree, checksum_of, pack
from stream_app.core.state.parts import Part
from stream_app.core.state.upgrade import read
from stream_app.engine.memory.adoption import EntryColumns
from stream_app.engine.memory.erasure import ERASURE_SCHEDULE, FORGOTTEN
from stream_app.engine.memory.join_state import JOIN_COUNTS
from stream_app.engine.memory.lateness import EXPIRED
from stream_app.engine.memory.memory import ShortTermMemory
from stream_app.engine.memory.segments import FILES, MARKS, MOST_ROWS
from stream_app.engine.memory.slots import Entries
from stream_app.engine.memory.store import CONTENT, NEWEST, OLDEST, QUEUE, QUEUES

IN_RAM, PAGES = "entries/", "memory/"  # format 1 had the second
PREFIXES = (IN_RAM, PAGES, FILES, MARKS)

INSTANCES_LAYOUT = RecordArray(
    INSTANCE_RECORD,
    "position time model confidence carried served reason carried_shares share_classes share_odds",
    None,
)
LAYOUT = Fields(
    counts=RecordArray(
        JOIN_COUNTS,
        "sequence clock predicted history duplicate_instances joined duplicate_labels corrected withdrawn unmatched "
        "rejected_labels presumed held erasures expired_by_age over_max_waiting over_max_answered over_max_early "
        "over_max_megabytes over_max_gigabytes over_max_classes last_sweep late_labels thinned_labels expiry_debt",
        1,
    ),
    queues=RecordArray(QUEUE, "size feature_bytes charged_bytes", QUEUES),
    forgotten=RecordArray(FORGOTTEN, "model term terms column number before erasure", None),
    expired=RecordArray(EXPIRED, "fingerprint model position number", None),
    erasure_schedule=RecordArray(ERASURE_SCHEDULE, "done up_to began_at", 1),
    segments=UNCHECKED,
    # Entries are stored as bare words. These empty arrays say what their records are.
    entry=UNCHECKED,
    format_1=UNCHECKED,
)
ENTRY_LAYOUT = Fields(
    content=RecordArray(CONTENT, "owner hash term_count id_length width extra_count is_shared is_qualified", None),
    outcome=RecordArray(OUTCOME, "closed_at label queue is_erased", None),
    instance=INSTANCES_LAYOUT,
)


class MemorySnapshot:
    def __init__(self, memory: ShortTermMemory) -> None:
        self._memory = memory
        self._parts: dict[str, bytes] = {}
        self._segments: Tree = None
        self._format_1: Tree = None

    def state(self) -> Tree:
        memory = self._memory
        entry = ENTRY_LAYOUT.dump(np.zeros(0, dtype) for dtype in (CONTENT, OUTCOME, INSTANCE_RECORD))
        expired = memory.expired if memory.expired["fingerprint"].any() else memory.expired[:0]
        arrays = memory.counts, memory.store.queues, memory.fetcher.forgotten, expired, memory.erasure_schedule
        return LAYOUT.dump((*arrays, memory.segments.state(), entry, None))

    def parts(self) -> Iterator[Part]:
        """They stay readable after further batches, for as long as the disk keeps what is discarded."""
        slots = self._memory.slots
        for number in range(2 * QUEUES):
            members = slots.in_list(number)
            for start in range(0, len(members), MOST_ROWS):
                copied = slots.written(members[start : start + MOST_ROWS])
                yield Part(f"{IN_RAM}{number}/{start}", checksum_of(copied.words), partial(pack, dump(copied)))
        yield from self._memory.segments.parts()

    def restore(self, state: Tree) -> None:
        """Follow with `restore_part` for each part, then `finish_restore`."""
        memory = self._memory
        counts, queues, forgotten, expired, schedule, self._segments, entry, self._format_1 = LAYOUT.load(state)
        require(len(expired) in (0, len(memory.expired)), "has a sample of expired ids of another size")
        memory.fetcher.forgotten, memory.expired[: len(expired)] = forgotten, expired
        memory.counts[:], memory.store.queues[:], memory.erasure_schedule[:] = counts, queues, schedule
        if self._format_1 is None:
            ENTRY_LAYOUT.load(entry)

    def restore_part(self, name: str, data: bytes) -> None:
        if name.startswith(FILES):
            self._memory.segments.restore_file(name.removeprefix(FILES), data)
        else:
            self._parts[name] = data

    def finish_restore(self) -> None:
        memory, parts, self._parts = self._memory, self._parts, {}
        if self._format_1 is not None:
            pages = {name.removeprefix(PAGES): read(parts.pop(name), "page") for name in list(parts)}
            for columns in format_1_memory.entries(self._format_1, pages):
                memory.adopt(EntryColumns.of_fields(INSTANCES_LAYOUT.load(columns.pop("instance_records")), **columns))
            return
        for number in range(2 * QUEUES):
            start = 0
            while data := parts.pop(f"{IN_RAM}{number}/{start}", None):
                memory.slots.read(layout_of(Entries).load(read(data, "segment")), number)
                start += MOST_ROWS
        memory.segments.restore(self._segments, parts)
        require(not parts, f"has unknown parts {list(parts)[:3]}")
        table, lists = memory.segments.table, memory.store.lists["size"]
        sizes = lists[NEWEST:][:QUEUES] + lists[OLDEST:][:QUEUES] + np.bincount(table["queue"], table["live"], QUEUES)
        require((sizes == memory.store.queues["size"]).all(), "lacks a part of its short-term memory")
