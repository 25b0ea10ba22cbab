"""A slot's numbers, terms and id, kept as words in a chain of equal blocks, so that memory never fragments."""

import numpy as np

from stream_app.core.compiled import Array, Record, inline_kernel, kernel
from stream_app.core.rows import TERM
from stream_app.engine.memory.store import NOWHERE, Store

BLOCK_WORDS = 12
WORD_BYTES = 4
TERM_WORDS = TERM.itemsize // WORD_BYTES


@inline_kernel
def words_for(id_length: int, width: int, term_count: int) -> int:
    return (id_length + WORD_BYTES - 1) // WORD_BYTES + width + TERM_WORDS * term_count


@inline_kernel
def blocks_for(words: int) -> int:
    return (words + BLOCK_WORDS - 1) // BLOCK_WORDS


@inline_kernel
def words_in(content: Record) -> int:
    return words_for(content.id_length, content.width, content.term_count)


@inline_kernel
def copy(source: Array, target: Array) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@inline_kernel
def _take_block(store: Store) -> int:
    usage = store.usage[0]
    usage.live_blocks += 1
    if usage.free_blocks > 0:
        block = usage.free_block
        usage.free_block = store.next_blocks[block]
        usage.free_blocks -= 1
        return block
    usage.blocks += 1
    return usage.blocks - 1


@inline_kernel
def write_payload(store: Store, content: Record, id_bytes: Array, numbers: Array, terms: Array) -> None:
    """`numbers` and `terms` are given as words."""
    content.id_length, content.width, content.term_count = len(id_bytes), len(numbers), len(terms) // TERM_WORDS
    id_words, words = words_for(len(id_bytes), 0, 0), store.words[: words_in(content)]
    words[id_words - 1] = 0
    copy(id_bytes, words.view(np.uint8))
    copy(numbers, words[id_words:])
    copy(terms, words[id_words + len(numbers) :])
    earlier = NOWHERE
    for start in range(0, len(words), BLOCK_WORDS):
        block = _take_block(store)
        if earlier == NOWHERE:
            content.first_block = block
        else:
            store.next_blocks[earlier] = block
        copy(words[start : start + BLOCK_WORDS], store.blocks[block])
        earlier = block


@inline_kernel
def _read_words(store: Store, block: int, count: int) -> None:
    for start in range(0, count, BLOCK_WORDS):
        copy(store.blocks[block, : min(BLOCK_WORDS, count - start)], store.words[start:])
        block = store.next_blocks[block]


@inline_kernel
def read_id(store: Store, slot: int) -> int:
    """Puts the id at the start of `store.words`, and returns its length in bytes."""
    content = store.contents[slot]
    _read_words(store, content.first_block, words_for(content.id_length, 0, 0))
    return content.id_length


@inline_kernel
def read_payload(store: Store, slot: int, numbers: Array, terms: Array) -> None:
    content = store.contents[slot]
    id_words, count = words_for(content.id_length, 0, 0), words_in(content)
    _read_words(store, content.first_block, count)
    copy(store.words[id_words : id_words + content.width], numbers)
    copy(store.words[id_words + content.width : count], terms)


@kernel
def free_payload(store: Store, content: Record) -> None:
    usage, blocks = store.usage[0], blocks_for(words_in(content))
    last = content.first_block
    for _ in range(blocks - 1):
        last = store.next_blocks[last]
    store.next_blocks[last] = usage.free_block
    usage.free_block = content.first_block
    usage.free_blocks += blocks
