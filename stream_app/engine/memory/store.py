"""The slots of short-term memory, and the queues that give their order.

Every slot is in one queue. One that is dropped stays readable until its batch ends, so the stages after the
join can rely on a slot's number.
"""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, inline_kernel, record

NOWHERE = -1
FREE, WAITING, ANSWERED, EARLY, DROPPED = range(5)
QUEUES = 5

QUEUE = record(head=np.int32, tail=np.int32, size=np.int64)
LINK = record(earlier=np.int32, later=np.int32)
CONTENT = record(hash=np.uint32, first_block=np.int32, term_count=np.int32, id_length=np.int16, width=np.int16)
USAGE = record(
    slots=np.int64,  # ever used; the rest of each array is untouched
    blocks=np.int64,
    free_block=np.int64,  # the head of a chain of blocks to use again
    free_blocks=np.int64,
    live_blocks=np.int64,  # those of slots that are neither free nor dropped
)


class Store(NamedTuple):
    usage: Array  # one USAGE
    queues: Array  # QUEUE, oldest first
    instance_records: Array  # these four by slot
    outcomes: Array
    links: Array
    contents: Array
    blocks: Array  # uint32[block, word]: each slot's numbers, terms and id, in a chain of blocks
    next_blocks: Array
    table: Array  # from a model and an id to a slot
    words: Array  # scratch: one slot's chain, in one piece


@inline_kernel
def enqueue(store: Store, slot: int, queue: int) -> None:
    ends, link = store.queues[queue], store.links[slot]
    link.earlier, link.later = ends.tail, NOWHERE
    if ends.size > 0:
        store.links[ends.tail].later = slot
    else:
        ends.head = slot
    ends.tail = slot
    ends.size += 1
    store.outcomes[slot].queue = queue


@inline_kernel
def dequeue(store: Store, slot: int) -> None:
    ends, link = store.queues[store.outcomes[slot].queue], store.links[slot]
    if link.earlier != NOWHERE:
        store.links[link.earlier].later = link.later
    else:
        ends.head = link.later
    if link.later != NOWHERE:
        store.links[link.later].earlier = link.earlier
    else:
        ends.tail = link.earlier
    ends.size -= 1


@inline_kernel
def take_slot(store: Store) -> int:
    if store.queues[FREE].size > 0:
        slot = store.queues[FREE].head
        dequeue(store, slot)
        return slot
    store.usage[0].slots += 1
    return store.usage[0].slots - 1


@inline_kernel
def live_slots(store: Store) -> int:
    return store.queues[WAITING].size + store.queues[ANSWERED].size + store.queues[EARLY].size
