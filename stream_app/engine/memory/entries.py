"""Entries as they are stored, on disk and in snapshots: runs of words in blocks, each block with a checksum.

An entry is its row (its place in the order of its queue), its content, outcome and instance record, and its payload.
The top of its key says which block holds it, so finding an entry takes one small read.
"""

import numpy as np

from stream_app.core.compiled import Array, fast_kernel, part
from stream_app.core.compiled.hashing import GOLDEN_RATIO, HALF, MIXER
from stream_app.engine.memory import index, payloads
from stream_app.engine.memory.store import (
    CONTENT,
    CONTENT_WORDS,
    DROPPED,
    HEADER_WORDS,
    NEWEST,
    OUTCOME_WORDS,
    QUEUES,
    WORD_BYTES,
    Store,
    append,
    blocks_for,
    count_in,
    payload_words,
    stored_bytes,
    take_slot,
    unlink,
)

DAMAGED = -1
OUTCOME_AT, INSTANCE_AT = 1 + CONTENT_WORDS, 1 + CONTENT_WORDS + OUTCOME_WORDS
HASH_AT = 1 + CONTENT.fields["hash"][1] // WORD_BYTES  # type: ignore[index]


@part
def block_of(hashed: int, blocks: int) -> int:
    return np.int64(hashed) * blocks >> index.HASH_BITS  # type: ignore[return-value]


@part
def _checksum(words: Array) -> int:
    total = GOLDEN_RATIO
    for at in range(len(words)):
        total = (total ^ np.uint64(words[at])) * MIXER
    return np.uint32(total >> HALF)  # type: ignore[return-value]


@fast_kernel
def oldest_slots(store: Store, number: int, most_bytes: int, slots: Array) -> int:
    """Fill `slots` from the head of a list, to just over `most_bytes`. Returns their count."""
    slot, count, size = store.lists[number].head, 0, 0
    while count < min(len(slots), store.lists[number].size) and size < most_bytes:
        slots[count], size = slot, size + stored_bytes(store.contents[slot])
        slot, count = store.links[slot].later, count + 1
    return count


@fast_kernel
def words_of(store: Store, slots: Array) -> int:
    words = 0
    for slot in slots:
        words += HEADER_WORDS + payload_words(store.contents[slot])
    return words


@fast_kernel
def write_entries(store: Store, slots: Array, words: Array, block_ends: Array, keys: Array) -> None:
    """`words` has room for each block's checksum too, `block_ends` starts as zeros, and `keys` may be empty."""
    for slot in slots:
        content = store.contents[slot]
        block_ends[block_of(content.hash, len(block_ends))] += HEADER_WORDS + payload_words(content)
    start = 0
    for block in range(len(block_ends)):
        block_ends[block], start = start + 1, start + 1 + block_ends[block]
    for row in range(len(slots)):
        slot = slots[row]
        block = block_of(store.contents[slot].hash, len(block_ends))
        entry = words[block_ends[block] :][: HEADER_WORDS + payload_words(store.contents[slot])]
        entry[0] = row
        payloads.copy(store.contents[slot : slot + 1].view(np.uint32), entry[1:])
        payloads.copy(store.outcomes[slot : slot + 1].view(np.uint32), entry[OUTCOME_AT:])
        payloads.copy(store.instance_records[slot : slot + 1].view(np.uint32), entry[INSTANCE_AT:])
        payloads.read_words(store, slot, entry[HEADER_WORDS:])
        block_ends[block] += len(entry)
        if len(keys):
            keys[row] = index.key_of(store, slot)
    start = 0
    for block in range(len(block_ends)):
        words[start] = _checksum(words[start + 1 : block_ends[block]])
        start = block_ends[block]


@fast_kernel
def find_entries(
    words: Array, block_ends: Array, hashes: Array, content: Array, starts: Array, blocks: Array
) -> tuple[int, int, int]:
    """Where the entries of these blocks start, and in which. With `hashes`, only those with their block's hash.

    Returns their count or DAMAGED, the blocks of RAM that they need, and the words of the longest payload.
    """
    count = room = longest = at = 0
    for block in range(len(block_ends)):
        end = block_ends[block]
        if not at < end <= len(words) or words[at] != _checksum(words[at + 1 : end]):
            return DAMAGED, 0, 0
        at += 1
        while at + HEADER_WORDS < end:
            payloads.copy(words[at + 1 : at + OUTCOME_AT], content.view(np.uint32))
            sizes, length = content[0], payload_words(content[0])
            if min(sizes.id_length - 1, sizes.width, sizes.term_count, sizes.extra_count) < 0:
                return DAMAGED, 0, 0
            if len(hashes) == 0 or words[at + HASH_AT] == hashes[block]:
                starts[count], blocks[count] = at, block
                count, room, longest = count + 1, room + blocks_for(length), max(longest, length)
            at += HEADER_WORDS + length
        if at != end:
            return DAMAGED, 0, 0
    return count, room, longest


@part
def read_entry(store: Store, entry: Array, number: int) -> int:
    """Give the entry that starts `entry` a slot, at the end of a list."""
    slot = take_slot(store)
    payloads.copy(entry[1:OUTCOME_AT], store.contents[slot : slot + 1].view(np.uint32))
    payloads.copy(entry[OUTCOME_AT:INSTANCE_AT], store.outcomes[slot : slot + 1].view(np.uint32))
    payloads.copy(entry[INSTANCE_AT:HEADER_WORDS], store.instance_records[slot : slot + 1].view(np.uint32))
    payloads.write_words(store, slot, entry[HEADER_WORDS:][: payload_words(store.contents[slot])])
    index.insert(store, slot)
    append(store, slot, number)
    return slot


@fast_kernel
def read_entries(store: Store, words: Array, starts: Array, number: int, are_new: bool) -> None:
    """Those that `are_new` to the shard are added to its totals."""
    for start in starts:
        slot = read_entry(store, words[start:], number)
        if are_new:
            count_in(store, slot, 1)


@fast_kernel
def move_slots(store: Store, slots: Array, number: int) -> None:
    """To another list, with no change to their queue. DROPPED is for those that are now on disk."""
    for slot in slots:
        unlink(store, slot)
        append(store, slot, number)
        if number == DROPPED:
            index.remove(store, slot)


@fast_kernel
def free_dropped(store: Store) -> int:
    """Returns the bytes of the entries that have never been on disk."""
    while store.lists[DROPPED].size > 0:
        payloads.free_slot(store, store.lists[DROPPED].head)
    newest = 0
    for queue in range(QUEUES):
        newest += store.lists[NEWEST + queue].bytes
    return newest


@fast_kernel
def read_slot(store: Store, slot: int) -> tuple[int, int]:
    """Puts its payload in `store.words`. Returns their count, and the id's length."""
    count = payload_words(store.contents[slot])
    payloads.read_words(store, slot, store.words[:count])
    return count, store.contents[slot].id_length
