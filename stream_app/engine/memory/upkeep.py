"""Work between batches that changes where entries lie, and so no result: spilling, compacting and erasing."""

import numpy as np

from stream_app.core.compiled import Array
from stream_app.engine.memory import entries
from stream_app.engine.memory.fetcher import Fetcher
from stream_app.engine.memory.segment_index import MOST_PLACES
from stream_app.engine.memory.segments import MOST_ROWS, Segments
from stream_app.engine.memory.slots import Slots
from stream_app.engine.memory.store import DROPPED, NEWEST, QUEUES

SEGMENT_BYTES = 8 << 20  # larger ones are fewer, and each takes longer to rewrite or to download
MOST_GARBAGE = 0.25  # of the bytes on disk. Less means that segments are rewritten more often.
MOST_AMENDED = 0.25  # of a segment's rows, as amendments are kept in RAM
MANY_SEGMENTS = MOST_PLACES // 2  # past this, small ones are merged so that places do not run out


class Upkeep:
    def __init__(self, slots: Slots, segments: Segments, fetcher: Fetcher, resident_bytes: int) -> None:
        self._slots, self._segments, self._fetcher = slots, segments, fetcher
        self._resident_bytes = resident_bytes
        self._segment_bytes = max(1, min(SEGMENT_BYTES, resident_bytes // 2))

    def spill(self, erasures: int) -> None:
        """Write the oldest entries of the longest queues to disk, until the rest fit in RAM."""
        slots = self._slots
        while entries.free_dropped(slots.store) > self._resident_bytes:
            queue = int(slots.store.lists["bytes"][NEWEST : NEWEST + QUEUES].argmax())
            members = slots.in_list(NEWEST + queue, self._segment_bytes, MOST_ROWS)
            self._segments.write(slots, members, queue, erasures)
            entries.move_slots(slots.store, members, DROPPED)
            if len(self._segments.names) > MANY_SEGMENTS:
                self._merge_smallest(erasures)
        slots.shrink()

    def compact(self, erasures: int) -> bool:
        """Rewrite the segment that most needs it, if any does."""
        segments, table = self._segments, self._segments.table
        for place, amendments in segments.amendments.items():
            if len(amendments) > MOST_AMENDED * table["rows"][place]:
                self._rewrite(self._with_neighbours(place, self._segment_bytes), erasures)
                return True
        garbage = table["bytes"] - table["live_bytes"]
        # The slack spares the segment that is being emptied in order, which will soon go by itself.
        if garbage.sum() <= MOST_GARBAGE * table["bytes"].sum() + 2 * self._segment_bytes:
            return False
        place = int((garbage / np.maximum(1, table["bytes"])).argmax())
        self._rewrite(self._with_neighbours(place, self._segment_bytes), erasures)
        return True

    def erase(self, up_to: int, erasures: int, last_sweep: int) -> bool:
        """Clear one segment of what the first `up_to` erasures concern. False if none is left."""
        fetcher, table = self._fetcher, self._segments.table
        # An entry that has left a segment is still in its file, and may have been erased since.
        has_garbage = table["has_withdrawn"] | ((table["live"] < table["rows"]) & (table["erasures"] < last_sweep))
        may_hold_value = table["erasures"] < fetcher.forgotten["erasure"].max(initial=0)
        due = np.flatnonzero((table["rows"] > 0) & (table["erasures"] < up_to) & (has_garbage | may_hold_value))
        if not len(due):
            return False
        place = int(due[0])
        if not has_garbage[place]:
            fetcher.segment(place)
            is_clean = not fetcher.fetched["was_erased"].any()
            fetcher.put_back()
            if is_clean:
                table["erasures"][place] = erasures
                return True
        self._rewrite(self._with_neighbours(place, self._segment_bytes), erasures)
        return True

    def _merge_smallest(self, erasures: int) -> None:
        live = self._segments.table["live"]
        queue = max(self._segments.queues, key=len)
        self._rewrite(
            self._with_neighbours(queue[int((live[queue[:-1]] + live[queue[1:]]).argmin())], 4 * SEGMENT_BYTES),
            erasures,
        )

    def _with_neighbours(self, place: int, most_bytes: int) -> list[int]:
        table = self._segments.table
        queue = self._segments.queues[table["queue"][place]]
        start = queue.index(place)
        stop = start + 1

        def fit(places: list[int]) -> bool:
            return table["live"][places].sum() <= MOST_ROWS and table["live_bytes"][places].sum() <= most_bytes

        while stop < len(queue) and fit(queue[start : stop + 1]):
            stop += 1
        while start > 0 and fit(queue[start - 1 : stop]):
            start -= 1
        return queue[start:stop]

    def _rewrite(self, places: list[int], erasures: int) -> None:
        """Replace neighbouring segments by one that holds their live entries."""
        segments, queue = self._segments, int(self._segments.table["queue"][places[0]])
        try:
            members: Array = np.concatenate([self._fetcher.segment(place) for place in places])
            segments.write(self._slots, members, queue, erasures, segments.queues[queue].index(places[0]))
            entries.move_slots(self._slots.store, members, DROPPED)
        finally:
            self._fetcher.put_back()
            entries.free_dropped(self._slots.store)
