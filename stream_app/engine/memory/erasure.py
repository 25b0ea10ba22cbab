"""Erasing the features of instances that hold a forgotten value.

An erased instance keeps its place and its size, so it makes no difference when one on disk is found: it is erased as it
is read, and its segment is rewritten later.
"""

import numpy as np

from stream_app.core.compiled import Array, record
from stream_app.core.compiled.whole_program import part, whole
from stream_app.engine.memory import payloads
from stream_app.engine.memory.store import FREE, TERM_WORDS, Store, feature_words, payload_words, words_for

FORGOTTEN = record(
    model=np.int32,
    term=np.int32,
    before=np.int64,  # it concerns the positions before this one
    erasure=np.int64,  # its number among the shard's erasures
)
# Segments are cleared of the erasures numbered `up_to` in one pass, which `began_at` a time of the caller's.
ERASURE_SCHEDULE = record(done=np.int64, up_to=np.int64, began_at=np.int64)


@part
def erase_if_forgotten(store: Store, slot: int, forgotten: Array) -> bool:
    instance, content = store.instance_records[slot], store.contents[slot]
    words, id_words = store.words[: payload_words(content)], words_for(content.id_length)
    for value in forgotten:
        if value.model == instance.model and instance.position < value.before and not store.outcomes[slot].is_erased:
            payloads.read_words(store, slot, words)
            for at in range(id_words + content.width, feature_words(content), TERM_WORDS):
                if words[at] == value.term:
                    words[id_words:] = 0
                    payloads.overwrite_words(store, slot, words)
                    store.outcomes[slot].is_erased = True
                    return True
    return False


@whole
def erase_in_ram(store: Store, forgotten: Array) -> None:
    for slot in range(store.usage[0].slots):
        if store.links[slot].list != FREE:
            erase_if_forgotten(store, slot, forgotten)
