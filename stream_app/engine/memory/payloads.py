"""A slot's id, numbers, terms and extras, as words in a chain of equal blocks, so that RAM never fragments."""

import numpy as np

from stream_app.core.compiled import Array, Record, part
from stream_app.core.compiled.copying import copy
from stream_app.engine.memory.store import (
    BLOCK_WORDS,
    FREE,
    NOWHERE,
    Store,
    append,
    blocks_for,
    feature_words,
    payload_words,
    unlink,
    words_for,
)


@part
def _take_block(store: Store) -> int:
    usage = store.usage[0]
    if usage.free_blocks > 0:
        block = usage.free_block
        usage.free_block = store.next_blocks[block]
        usage.free_blocks -= 1
        return block
    usage.blocks += 1
    return usage.blocks - 1


@part
def write_words(store: Store, slot: int, words: Array) -> None:
    """Give a new slot its payload."""
    earlier = NOWHERE
    for start in range(0, len(words), BLOCK_WORDS):
        block = _take_block(store)
        if earlier == NOWHERE:
            store.links[slot].first_block = block
        else:
            store.next_blocks[earlier] = block
        copy(words[start : start + BLOCK_WORDS], store.blocks[block])
        earlier = block


@part
def overwrite_words(store: Store, slot: int, words: Array) -> None:
    block = store.links[slot].first_block
    for start in range(0, len(words), BLOCK_WORDS):
        copy(words[start : start + BLOCK_WORDS], store.blocks[block])
        block = store.next_blocks[block]


@part
def read_words(store: Store, slot: int, words: Array) -> None:
    """Fill `words` from the start of the payload."""
    block = store.links[slot].first_block
    for start in range(0, len(words), BLOCK_WORDS):
        copy(store.blocks[block, : min(BLOCK_WORDS, len(words) - start)], words[start:])
        block = store.next_blocks[block]


@part
def stage_id(store: Store, id_bytes: Array) -> int:
    """Begin a payload in `store.words`. Returns the words used."""
    count = words_for(len(id_bytes))
    store.words[count - 1] = 0
    copy(id_bytes, store.words.view(np.uint8))
    return count


@part
def read_id(store: Store, slot: int) -> int:
    """Puts the id at the start of `store.words`, and returns its length in bytes."""
    length = store.contents[slot].id_length
    read_words(store, slot, store.words[: words_for(length)])
    return length


@part
def read_payload(store: Store, slot: int, numbers: Array, terms: Array) -> None:
    """Leaves the whole payload in `store.words` too."""
    content = store.contents[slot]
    id_words = words_for(content.id_length)
    read_words(store, slot, store.words[: payload_words(content)])
    copy(store.words[id_words : id_words + content.width], numbers)
    copy(store.words[id_words + content.width : feature_words(content)], terms)


@part
def read_extras(store: Store, slot: int, extras: Array) -> None:
    """Follows `read_payload`."""
    content = store.contents[slot]
    copy(store.words[feature_words(content) :].view(np.uint16)[: content.extra_count], extras)


@part
def end_extras_with(store: Store, content: Record, values: Array) -> None:
    """For a payload that is in `store.words`."""
    copy(values, store.words[feature_words(content) :].view(np.uint16)[content.extra_count - len(values) :])


@part
def write_extras(store: Store, slot: int, extras: Array) -> None:
    content = store.contents[slot]
    words = store.words[: payload_words(content)]
    read_words(store, slot, words)
    copy(extras, words[feature_words(content) :].view(np.uint16))
    overwrite_words(store, slot, words)


@part
def free_slot(store: Store, slot: int) -> None:
    usage, blocks = store.usage[0], blocks_for(payload_words(store.contents[slot]))
    last = store.links[slot].first_block
    for _ in range(blocks - 1):
        last = store.next_blocks[last]
    store.next_blocks[last] = usage.free_block
    usage.free_block = store.links[slot].first_block
    usage.free_blocks += blocks
    unlink(store, slot)
    append(store, slot, FREE)
