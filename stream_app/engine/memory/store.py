"""The entries of short-term memory that are in RAM, each in a slot, and the lists that give their order.

An entry is in one of four queues. A queue runs, oldest first, through a list of slots that were read back from
disk, then its segments on disk, then a list of its newest slots. A slot that is dropped stays readable until its batch
ends, so the stages after the join can rely on a slot's number for that long, and no longer.
"""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, part, record
from stream_app.core.instance_records import INSTANCE_RECORD, OUTCOME
from stream_app.core.rows import TERM

NOWHERE, ON_DISK = -1, -2

# EARLY holds labels that wait for their instance. FOREIGN holds the ids of other shards' instances, and the labels
# without a model that another shard counts.
WAITING, ANSWERED, EARLY, FOREIGN, NO_QUEUE = range(5)
QUEUES = 4
# Add a queue to NEWEST or OLDEST for its list. CACHED slots are copies of entries that keep their place on disk.
NEWEST, OLDEST, CACHED, DROPPED, FREE = 0, QUEUES, 2 * QUEUES, 2 * QUEUES + 1, 2 * QUEUES + 2
LISTS = FREE + 1

LIST = record(head=np.int32, tail=np.int32, size=np.int64, bytes=np.int64)
QUEUE = record(size=np.int64, feature_bytes=np.int64, charged_bytes=np.int64)
LINK = record(earlier=np.int32, later=np.int32, first_block=np.int32, list=np.int32)
CONTENT = record(
    owner=np.uint64,  # the hash of its model's name
    hash=np.uint32,  # the top of its key
    term_count=np.int32,
    id_length=np.int16,
    width=np.int16,
    extra_count=np.int16,
    is_shared=np.bool_,  # another model's instance had the same id when it came
    is_qualified=np.bool_,  # its key is made of its owner as well as its id
)
USAGE = record(
    slots=np.int64,  # ever used; the rest of each array is untouched
    blocks=np.int64,
    free_block=np.int64,  # the head of a chain of blocks to use again
    free_blocks=np.int64,
)

WORD_BYTES, BLOCK_WORDS = 4, 12
BLOCK_BYTES = (BLOCK_WORDS + 1) * WORD_BYTES
TERM_WORDS = TERM.itemsize // WORD_BYTES
CONTENT_WORDS, OUTCOME_WORDS = CONTENT.itemsize // WORD_BYTES, OUTCOME.itemsize // WORD_BYTES
HEADER_WORDS = 1 + CONTENT_WORDS + OUTCOME_WORDS + INSTANCE_RECORD.itemsize // WORD_BYTES
KEY_BYTES, ORIGIN_WORDS = 8, 4
# An entry on disk takes under 5 bytes of RAM, so this keeps RAM under 2% of `memory.max_gigabytes`.
LEAST_CHARGE = 256


class Store(NamedTuple):
    usage: Array  # one USAGE
    queues: Array  # QUEUE, wherever its entries lie
    lists: Array  # LIST, oldest first
    instance_records: Array  # these four by slot
    outcomes: Array
    links: Array
    contents: Array
    blocks: Array  # uint32[block, word]: each slot's payload, in a chain of blocks
    next_blocks: Array
    table: Array  # from a key to a slot
    words: Array  # scratch: one slot's payload, in one piece


@part
def words_for(length: int) -> int:
    return (length + WORD_BYTES - 1) // WORD_BYTES


@part
def blocks_for(words: int) -> int:
    return (words + BLOCK_WORDS - 1) // BLOCK_WORDS


@part
def feature_words(content: Record) -> int:
    """Those of its id, numbers and terms."""
    return words_for(content.id_length) + content.width + TERM_WORDS * content.term_count


@part
def payload_words(content: Record) -> int:
    return feature_words(content) + words_for(2 * content.extra_count)


@part
def stored_bytes(content: Record) -> int:
    return (HEADER_WORDS + payload_words(content)) * WORD_BYTES


@part
def count_in(store: Store, slot: int, sign: int) -> None:
    """Add a slot to its queue's totals, or take it out of them."""
    content, outcome = store.contents[slot], store.outcomes[slot]
    queue = store.queues[outcome.queue]
    queue.size += sign
    # `memory.max_megabytes` is about ids and features, and an early label's names are neither.
    words = words_for(content.id_length) + ORIGIN_WORDS if outcome.queue == EARLY else feature_words(content)
    queue.feature_bytes += sign * blocks_for(words) * BLOCK_BYTES
    queue.charged_bytes += sign * max(LEAST_CHARGE, stored_bytes(content) + KEY_BYTES)


@part
def append(store: Store, slot: int, number: int) -> None:
    ends, link = store.lists[number], store.links[slot]
    link.earlier, link.later, link.list = ends.tail, NOWHERE, number
    if ends.size > 0:
        store.links[ends.tail].later = slot
    else:
        ends.head = slot
    ends.tail = slot
    ends.size += 1
    ends.bytes += stored_bytes(store.contents[slot])


@part
def unlink(store: Store, slot: int) -> None:
    link = store.links[slot]
    ends = store.lists[link.list]
    if link.earlier != NOWHERE:
        store.links[link.earlier].later = link.later
    else:
        ends.head = link.later
    if link.later != NOWHERE:
        store.links[link.later].earlier = link.earlier
    else:
        ends.tail = link.earlier
    ends.size -= 1
    ends.bytes -= stored_bytes(store.contents[slot])


@part
def take_slot(store: Store) -> int:
    if store.lists[FREE].size > 0:
        slot = store.lists[FREE].head
        unlink(store, slot)
        return slot
    store.usage[0].slots += 1
    return store.usage[0].slots - 1


@part
def head_of(store: Store, queue: int) -> int:
    """The oldest entry of a queue that has any."""
    oldest, newest = store.lists[OLDEST + queue], store.lists[NEWEST + queue]
    if oldest.size > 0:
        return oldest.head
    return ON_DISK if store.queues[queue].size > newest.size else newest.head


@part
def has_room(store: Store, slots: int, words: int) -> bool:
    """For that many slots, each with a payload of that many words."""
    usage = store.usage[0]
    return (
        usage.slots - store.lists[FREE].size + slots <= len(store.links)
        and usage.blocks - usage.free_blocks + slots * blocks_for(words) <= len(store.blocks)
        and words <= len(store.words)
    )
