"""Takes in entries that have no keys yet, as a migration gives them: in columns, and all in RAM."""

from typing import Any

import numpy as np

from stream_app.core.compiled import Array
from stream_app.core.compiled.whole_program import whole
from stream_app.core.instance_records import OUTCOME
from stream_app.core.state.layout import require
from stream_app.engine.memory import index, payloads
from stream_app.engine.memory.join_state import enter
from stream_app.engine.memory.slots import Slots
from stream_app.engine.memory.store import (
    CONTENT,
    EARLY,
    TERM_WORDS,
    Store,
    blocks_for,
    payload_words,
    take_slot,
    words_for,
)


@whole
def _adopt(store: Store, instance_records: Array, outcomes: Array, contents: Array, words: Array) -> None:
    at = 0
    for row in range(len(contents)):
        content, queue = contents[row], outcomes[row].queue
        id_bytes = words[at:][: words_for(content.id_length)].view(np.uint8)[: content.id_length]
        key = index.plain_key(id_bytes)
        others = index.find(store, key, content.owner, id_bytes)[3]
        content.is_shared, content.is_qualified = others > 0, others >= index.MOST_PLAIN_KEYS or queue == EARLY
        content.hash = index.top_of(index.qualified_key(content.owner, key) if content.is_qualified else key)
        slot = take_slot(store)
        store.instance_records[slot], store.outcomes[slot] = instance_records[row], outcomes[row]
        store.contents[slot] = content
        payloads.copy(words[at:][: payload_words(content)], store.words)
        enter(store, slot, queue)
        at += payload_words(content)


def adopt(slots: Slots, instance_records: Array, words: Array, **columns: Array) -> None:
    """`columns` are fields of CONTENT and OUTCOME, and `words` the payloads end to end."""
    outcomes, contents = np.zeros(len(instance_records), OUTCOME), np.zeros(len(instance_records), CONTENT)
    for name, column in columns.items():
        (outcomes if name in (OUTCOME.names or ()) else contents)[name] = column
    sizes: list[Any] = [contents[name].astype(np.int64) for name in ("id_length", "width", "term_count")]
    lengths = words_for(sizes[0]) + sizes[1] + TERM_WORDS * sizes[2]
    require((sizes[0] > 0).all() and np.min(sizes) >= 0 and lengths.sum() == len(words), "has impossible instances")
    slots.make_room(len(contents), int(np.sum(blocks_for(lengths))), int(np.max(lengths)))
    _adopt(slots.store, instance_records, outcomes, contents, words)
