"""Brings entries from segments into slots for as long as a batch needs them, and notes what became of them."""

import numpy as np

from stream_app.core.compiled import Array, fast_kernel, record
from stream_app.engine.memory import index, payloads, segment_index
from stream_app.engine.memory.entries import read_entry
from stream_app.engine.memory.erasure import erase_if_forgotten
from stream_app.engine.memory.join_state import WITHDRAWN, JoinInput
from stream_app.engine.memory.segment_index import SegmentIndex
from stream_app.engine.memory.store import CACHED, Store, stored_bytes
from stream_app.engine.models.directory import NO_HASH
from stream_app.events.batch import FOREIGN_INSTANCE, INSTANCE
from stream_app.events.columns import text_at

# A copy of an entry in a slot. `label` and `reason` are as they were read, until it is put back.
FETCHED = record(
    slot=np.int32,
    place=np.int32,
    row=np.int32,
    label=np.int32,
    reason=np.int8,
    was_erased=np.bool_,  # as it was read
    is_amended=np.bool_,
)


@fast_kernel
def keys_of_events(incoming: JoinInput, default_owner: int, qualified_too: bool, keys: Array) -> int:
    count = 0
    for at in range(len(incoming.events)):
        event, admitted = incoming.events[at], incoming.admitted[at]
        if admitted.is_accepted:
            ids = incoming.instance_ids if event.kind in (INSTANCE, FOREIGN_INSTANCE) else incoming.label_ids
            keys[count] = index.plain_key(text_at(ids, event.row))
            if qualified_too:
                owner = default_owner if admitted.owner == NO_HASH else admitted.owner
                keys[count + 1] = index.qualified_key(owner, keys[count])
            count += 1 + qualified_too
    return count


@fast_kernel
def search_index(on_disk: SegmentIndex, keys: Array, places: Array, found_keys: Array) -> int:
    return segment_index.search(on_disk, keys, places, found_keys)


@fast_kernel
def add_to_index(on_disk: SegmentIndex, keys: Array, place: int) -> int:
    return segment_index.insert_all(on_disk, keys, place)


@fast_kernel
def fetch(
    store: Store, gone: Array, words: Array, starts: Array, places: Array, forgotten: Array, fetched: Array
) -> int:
    """An entry counts as gone from its segment while it is fetched, so none is fetched twice."""
    count = 0
    for at in range(len(starts)):
        place, row = places[at], np.int64(words[starts[at]])
        if row >> 3 < gone.shape[1] and not gone[place, row >> 3] >> (row & 7) & 1:
            gone[place, row >> 3] |= 1 << (row & 7)
            copy, slot = fetched[count], read_entry(store, words[starts[at] :], CACHED)
            copy.slot, copy.place, copy.row, copy.is_amended = slot, place, row, False
            copy.label, copy.reason = store.outcomes[slot].label, store.instance_records[slot].reason
            copy.was_erased = erase_if_forgotten(store, slot, forgotten)
            count += 1
    return count


@fast_kernel
def put_back(store: Store, on_disk: SegmentIndex, segments: Array, gone: Array, fetched: Array) -> int:
    """An entry that has moved or been dropped stays gone from its segment. Returns how many of the others changed."""
    amended = 0
    for copy in fetched:
        slot, segment = copy.slot, segments[copy.place]
        if store.links[slot].list != CACHED:
            segment_index.remove(on_disk, index.key_of(store, slot), copy.place)
            segment.live, segment.changes = segment.live - 1, segment.changes + 1
            segment.live_bytes -= stored_bytes(store.contents[slot])
            segment.has_withdrawn |= store.outcomes[slot].label == WITHDRAWN and not store.outcomes[slot].is_erased
            continue
        gone[copy.place, copy.row >> 3] ^= 1 << (copy.row & 7)
        label, reason = store.outcomes[slot].label, store.instance_records[slot].reason
        if label != copy.label or reason != copy.reason:
            copy.label, copy.reason, copy.is_amended = label, reason, True
            segment.changes, amended = segment.changes + 1, amended + 1
        index.remove(store, slot)
        payloads.free_slot(store, slot)
    return amended


@fast_kernel
def apply_amendments(store: Store, fetched: Array, place: int, amendments: Array) -> None:
    for copy in fetched:
        low, high = 0, len(amendments) - 1
        while copy.place == place and low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if amendments[middle].row < copy.row else (low, middle)
        if copy.place == place and amendments[low].row == copy.row:
            copy.label = store.outcomes[copy.slot].label = amendments[low].label
            copy.reason = store.instance_records[copy.slot].reason = amendments[low].reason
