"""The rare look-ups that no event of the batch names. What they find stays in its slot until the batch ends."""

import numpy as np

from stream_app.core.compiled import Array, fast_kernel
from stream_app.core.instance_records import NO_CLASS
from stream_app.engine.memory import index
from stream_app.engine.memory.fetcher import Fetcher
from stream_app.engine.memory.segments import Segments
from stream_app.engine.memory.slots import Slots
from stream_app.engine.memory.store import FREE, NEWEST, NOWHERE, OLDEST, WAITING, Store
from stream_app.engine.models.admission import name_hash
from stream_app.errors import StateError


@fast_kernel
def _find(store: Store, owner: int, id_bytes: Array, keys: Array) -> int:
    keys[0] = index.plain_key(id_bytes)
    keys[1] = index.qualified_key(owner, keys[0])
    return index.find(store, keys[0], owner, id_bytes)[0]


def slot_by_id(slots: Slots, fetcher: Fetcher, model: str, id_: str) -> int:
    """An instance's slot, or NOWHERE."""
    keys, wanted = np.zeros(2, np.uint64), (name_hash(model), np.frombuffer(bytearray(id_, "utf-8"), np.uint8))
    if (slot := _find(slots.store, *wanted, keys)) == NOWHERE:
        fetcher.by_keys(keys)
        slot = _find(slots.store, *wanted, keys)
    return slot


def slots_by_position(slots: Slots, segments: Segments, fetcher: Fetcher, model: int, positions: Array) -> Array:
    """The slots of a model's instances at these rising positions. NOWHERE may stand for one that waits no more.

    A model's positions rise along the queue, so this reads segments from the newest until it has passed them all.
    """
    found = np.full(len(positions), NOWHERE, np.int32)

    def note(candidates: Array) -> Array:
        """Returns the positions of the model's instances among them."""
        own = candidates[slots.store.instance_records["model"][candidates] == model]
        seen = slots.store.instance_records["position"][own]
        is_wanted = np.isin(seen, positions)
        found[np.searchsorted(positions, seen[is_wanted])] = own[is_wanted]
        return seen

    note(np.flatnonzero(slots.store.links["list"][: slots.store.usage[0]["slots"]] != FREE))
    earliest = note(slots.in_list(NEWEST + WAITING)).min(initial=np.iinfo(np.int64).max)
    for place in segments.queues[WAITING][::-1]:
        if not (positions[found == NOWHERE] < earliest).any():
            break
        if place in segments.names:
            before = len(fetcher.fetched)
            earliest = note(fetcher.segment(place)).min(initial=earliest)
            is_spare = ~np.isin(fetcher.fetched["slot"], found)
            is_spare[:before] = False
            fetcher.put_back(is_spare)
    return found


def next_held(slots: Slots, segments: Segments, fetcher: Fetcher) -> Array:
    """Some of the waiting instances that have their label, oldest first."""

    def held(candidates: Array) -> Array:
        return candidates[slots.store.outcomes["label"][candidates] != NO_CLASS]

    if len(found := held(slots.in_list(OLDEST + WAITING))):
        return found
    for place in [place for place in segments.queues[WAITING] if segments.table[place]["has_held"]]:
        before, found = len(fetcher.fetched), held(fetcher.segment(place))
        is_spare = ~np.isin(fetcher.fetched["slot"], found)
        is_spare[:before], segments.table[place]["has_held"] = False, len(found) > 0
        fetcher.put_back(is_spare)
        if len(found):
            return found
    if not len(found := held(slots.in_list(NEWEST + WAITING))):
        raise StateError("The state is damaged: it counts held labels that it does not have.")
    return found
