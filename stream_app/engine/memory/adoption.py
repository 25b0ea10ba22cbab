"""Entries in columns and without keys, as a migration or another shard gives them, and taking them in."""

from typing import Any, NamedTuple

import numpy as np

from stream_app.core.compiled import Array, fast_kernel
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
from stream_app.engine.models.directory import NO_HASH


class EntryColumns(NamedTuple):
    instance_records: Array
    outcomes: Array
    contents: Array
    words: Array  # the payloads, end to end

    @classmethod
    def of_fields(cls, instance_records: Array, words: Array, **fields: Array) -> EntryColumns:
        """`fields` are those of CONTENT and OUTCOME."""
        outcomes, contents = np.zeros(len(instance_records), OUTCOME), np.zeros(len(instance_records), CONTENT)
        for name, column in fields.items():
            (outcomes if name in (OUTCOME.names or ()) else contents)[name] = column
        return cls(instance_records, outcomes, contents, words)

    @classmethod
    def of_slots(cls, store: Store, slots: Array) -> EntryColumns:
        contents = store.contents[slots]
        words = np.empty(_lengths(contents).sum(), np.uint32)
        _read_payloads(store, slots, words)
        return cls(store.instance_records[slots], store.outcomes[slots], contents, words)

    @classmethod
    def joined(cls, parts: list[EntryColumns]) -> EntryColumns:
        return cls(*(np.concatenate(arrays, dtype=arrays[0].dtype) for arrays in zip(*parts, strict=True)))

    def take(self, rows: Array, only_ids: bool = False) -> EntryColumns:
        contents, lengths = self.contents[rows], _lengths(self.contents)
        if only_ids:
            contents["width"] = contents["term_count"] = contents["extra_count"] = 0
        starts, kept = (np.cumsum(lengths) - lengths)[rows], _lengths(contents)
        words = self.words[np.repeat(starts - (np.cumsum(kept) - kept), kept) + np.arange(kept.sum())]
        return EntryColumns(self.instance_records[rows], self.outcomes[rows], contents, words)

    def keys(self, shards: int = 1) -> tuple[Array, Array]:
        """Each one's plain and qualified key, and the shard that counts a label that has its id and no model."""
        keys, counting = np.empty((2, len(self.contents)), np.uint64), np.empty(len(self.contents), np.int64)
        _keys(self.contents, self.words, shards, keys, counting)
        return keys, counting


def _lengths(contents: Array) -> Array:
    sizes: list[Any] = [contents[name].astype(np.int64) for name in ("id_length", "width", "term_count", "extra_count")]
    return words_for(sizes[0]) + sizes[1] + TERM_WORDS * sizes[2] + words_for(2 * sizes[3])


@fast_kernel
def _read_payloads(store: Store, slots: Array, words: Array) -> None:
    at = 0
    for slot in slots:
        payloads.read_words(store, slot, words[at:][: payload_words(store.contents[slot])])
        at += payload_words(store.contents[slot])


@fast_kernel
def _keys(contents: Array, words: Array, shards: int, keys: Array, counting: Array) -> None:
    at = 0
    for row in range(len(contents)):
        content = contents[row]
        key = index.plain_key(words[at:][: words_for(content.id_length)].view(np.uint8)[: content.id_length])
        keys[0, row], keys[1, row] = key, index.qualified_key(content.owner, key)
        counting[row] = index.shard_of_key(key, shards)
        at += payload_words(content)


@fast_kernel
def _adopt(store: Store, instance_records: Array, outcomes: Array, contents: Array, words: Array) -> None:
    at = 0
    for row in range(len(contents)):
        content, queue = contents[row], outcomes[row].queue
        id_bytes = words[at:][: words_for(content.id_length)].view(np.uint8)[: content.id_length]
        key = index.plain_key(id_bytes)
        if queue == EARLY or content.owner == NO_HASH:
            content.is_qualified = content.owner != NO_HASH
        else:
            others = index.find(store, key, content.owner, id_bytes)[3]
            content.is_shared, content.is_qualified = content.is_shared or others > 0, others >= index.MOST_PLAIN_KEYS
        content.hash = index.top_of(index.qualified_key(content.owner, key) if content.is_qualified else key)
        slot = take_slot(store)
        store.instance_records[slot], store.outcomes[slot] = instance_records[row], outcomes[row]
        store.contents[slot] = content
        payloads.copy(words[at:][: payload_words(content)], store.words)
        enter(store, slot, queue)
        at += payload_words(content)


def adopt(slots: Slots, columns: EntryColumns) -> None:
    """Every entry that has one of their ids must be in a slot."""
    contents, lengths = columns.contents, _lengths(columns.contents)
    least = min(contents["id_length"].min() - 1, contents["width"].min(), contents["term_count"].min())
    require(least >= 0 and lengths.sum() == len(columns.words), "has impossible instances")
    slots.make_room(len(contents), int(np.sum(blocks_for(lengths))), int(np.max(lengths)))  # type: ignore[arg-type]
    _adopt(slots.store, *columns)
