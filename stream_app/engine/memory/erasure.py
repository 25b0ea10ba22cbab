"""Erasing the features of instances that hold a forgotten value.

An erased instance keeps its place and its size, so it makes no difference when one on disk is found: it is erased as it
is read, and its segment is rewritten later.
"""

import numpy as np

from stream_app.core.compiled import Array, fast_kernel, part, record
from stream_app.core.erasure import Erasure
from stream_app.engine.memory import payloads
from stream_app.engine.memory.store import FREE, TERM_WORDS, Store, feature_words, payload_words, words_for

# A value has a row for each of its terms, and at least one. The rows are in the order of their models.
FORGOTTEN = record(
    model=np.int32,
    term=np.int32,
    terms=np.int32,
    column=np.int32,
    number=np.float32,
    before=np.int64,  # it concerns the positions before this one
    erasure=np.int64,  # its number among the shard's erasures
)
# Segments are cleared of the erasures numbered `up_to` in one pass, which `began_at` a time of the caller's.
ERASURE_SCHEDULE = record(done=np.int64, up_to=np.int64, began_at=np.int64)


def rows_of(model: int, value: Erasure, before: int, erasure: int) -> list[tuple]:
    terms = value.terms.tolist()
    return [(model, term, len(terms), value.column, value.number, before, erasure) for term in terms or [0]]


def by_model(rows: Array) -> Array:
    return rows[np.argsort(rows["model"], kind="stable")]


@part
def _holds(value: Array, numbers: Array, term_words: Array) -> bool:
    """As `core.erasure.holds`, for a payload."""
    if 0 <= value[0].column < len(numbers) and numbers[value[0].column] == value[0].number:
        return True
    for row in range(value[0].terms):
        at = 0
        while at < len(term_words) and term_words[at] != value[row].term:
            at += TERM_WORDS
        if at >= len(term_words):
            return False
    return value[0].terms > 0


@part
def erase_if_forgotten(store: Store, slot: int, forgotten: Array) -> bool:
    instance, content = store.instance_records[slot], store.contents[slot]
    words, id_words = store.words[: payload_words(content)], words_for(content.id_length)
    row, high = 0, len(forgotten)
    while row < high:
        middle = (row + high) // 2
        row, high = (middle + 1, high) if forgotten[middle].model < instance.model else (row, middle)
    while row < len(forgotten) and forgotten[row].model == instance.model and not store.outcomes[slot].is_erased:
        payloads.read_words(store, slot, words)
        numbers = words[id_words : id_words + content.width].view(np.float32)
        term_words = words[id_words + content.width : feature_words(content)]
        if instance.position < forgotten[row].before and _holds(forgotten[row:], numbers, term_words):
            words[id_words:] = 0
            payloads.overwrite_words(store, slot, words)
            store.outcomes[slot].is_erased = True
            return True
        row += max(1, forgotten[row].terms)
    return False


@fast_kernel
def erase_in_ram(store: Store, forgotten: Array) -> None:
    for slot in range(store.usage[0].slots):
        if store.links[slot].list != FREE:
            erase_if_forgotten(store, slot, forgotten)
