"""A label that waits for its instance. It keeps its names as text, as it may never be given a model or a class."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, part, record
from stream_app.engine.memory import payloads
from stream_app.engine.memory.join_state import GOES_ON, NEEDS_NAMES, NEEDS_ROOM, JoinInput, JoinState, enter, new_slot
from stream_app.engine.memory.store import WORD_BYTES, Store, has_room, words_for
from stream_app.engine.models.directory import NO_HASH
from stream_app.events.columns import NO_NAME

# It stands in place of an instance's numbers, and the two names follow it.
EARLY_LABEL = record(
    class_hash=np.uint64, offset=np.int64, partition=np.int32, model_length=np.int16, class_length=np.int16
)
EARLY_LABEL_WORDS = EARLY_LABEL.itemsize // WORD_BYTES


class EarlyLabel(NamedTuple):
    id: str
    model: str | None
    label: str | None  # None for a withdrawal
    partition: int
    offset: int

    @classmethod
    def of(cls, payload: Array, id_length: int) -> EarlyLabel:
        data, start = payload.tobytes(), words_for(id_length) * WORD_BYTES
        _, offset, partition, model_length, class_length = np.frombuffer(data, EARLY_LABEL, 1, start).item()
        names = data[start + EARLY_LABEL.itemsize :]
        model, label = names[:model_length].decode(), names[model_length:][:class_length].decode()
        return cls(data[:id_length].decode(), model or None, label or None, partition, offset)


@part
def _name_span(incoming: JoinInput, number: int) -> tuple[int, int]:
    starts = incoming.label_names.starts
    return (0, 0) if number == NO_NAME else (starts[number], starts[number + 1] - starts[number])


@part
def room_for_label(store: Store, state: JoinState, incoming: JoinInput, at: int, id_length: int) -> int:
    admitted = incoming.admitted[at]
    if len(incoming.label_names.starts) == 0:
        return NEEDS_NAMES
    names = _name_span(incoming, admitted.model_name)[1] + _name_span(incoming, admitted.class_name)[1]
    state.progress[0].needed = words_for(id_length) + EARLY_LABEL_WORDS + words_for(names)
    return GOES_ON if has_room(store, 1, state.progress[0].needed) else NEEDS_ROOM


@part
def keep_label(
    store: Store, state: JoinState, incoming: JoinInput, at: int, key: int, id_bytes: Array, queue: int
) -> None:
    admitted, event, label = incoming.admitted[at], incoming.events[at], state.early_label[0]
    slot = new_slot(store, state, admitted.owner, key, admitted.owner != NO_HASH, len(id_bytes))
    model_at, label.model_length = _name_span(incoming, admitted.model_name)
    class_at, label.class_length = _name_span(incoming, admitted.class_name)
    label.class_hash, label.offset, label.partition = admitted.class_hash, event.offset, event.partition
    store.contents[slot].width = EARLY_LABEL_WORDS + words_for(label.model_length + label.class_length)
    words = store.words[payloads.stage_id(store, id_bytes) :][: store.contents[slot].width]
    words[-1] = 0
    payloads.copy(state.early_label.view(np.uint32), words)
    text, names = words[EARLY_LABEL_WORDS:].view(np.uint8), incoming.label_names.data
    payloads.copy(names[model_at:][: label.model_length], text)
    payloads.copy(names[class_at:][: label.class_length], text[label.model_length :])
    enter(store, slot, queue)


@part
def class_hash_of(store: Store, state: JoinState, slot: int) -> int:
    start = words_for(store.contents[slot].id_length)
    payloads.read_words(store, slot, store.words[: start + EARLY_LABEL_WORDS])
    payloads.copy(store.words[start:][:EARLY_LABEL_WORDS], state.early_label.view(np.uint32))
    return state.early_label[0].class_hash
