"""The join: each event meets what short-term memory holds for its model and id."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, inline_kernel, kernel, record
from stream_app.core.instance_records import NO_CLASS, NOT_REQUESTED, STILL_WAITING
from stream_app.engine.memory import index, payloads
from stream_app.engine.memory.store import (
    ANSWERED,
    DROPPED,
    EARLY,
    FREE,
    NOWHERE,
    WAITING,
    Store,
    dequeue,
    enqueue,
    live_slots,
    take_slot,
)
from stream_app.events.batch import INSTANCE, LABEL
from stream_app.events.columns import Texts, text_at

NEVER = -1  # for an age limit that is not set
NO_MODEL = -1  # for an event that is not to be joined
ARRIVED, LABELLED, UNMATCHED = range(3)
MOST_MATCHES_AT_ONCE = 2

# What the Engine has made of an event's names. `code` is a label's class, or an instance's carried prediction.
ADMITTED = record(model=np.int32, code=np.int32)

# Something for the later stages to do.
MATCH = record(
    kind=np.int8,
    model=np.int32,
    slot=np.int32,
    event=np.int32,
    code=np.int32,
    replaced=np.int32,  # the code that a correction replaces
    sequence=np.int64,
    time=np.int64,
    seen=np.int64,
)

LIMITS = record(
    max_waiting=np.int64,
    max_answered=np.int64,
    max_early=np.int64,
    max_blocks=np.int64,
    waiting_age=np.int64,
    early_age=np.int64,
    silence_after=np.int64,
)

JOIN_COUNTS = record(
    sequence=np.int64,
    clock=np.int64,
    predicted=np.int64,
    duplicate_instances=np.int64,
    joined=np.int64,
    duplicate_labels=np.int64,
    corrected=np.int64,
    unmatched=np.int64,
    presumed=np.int64,
    expired_by_age=np.int64,
    over_max_waiting=np.int64,
    over_max_answered=np.int64,
    over_max_early=np.int64,
    over_max_megabytes=np.int64,
)

JOIN_PROGRESS = record(event=np.int64, is_due=np.bool_, matches=np.int64, complete_until=np.int64)
ORIGIN = record(offset=np.int64, partition=np.int64)  # stored in place of an early label's numbers
ORIGIN_WORDS = ORIGIN.itemsize // payloads.WORD_BYTES


class JoinState(NamedTuple):
    limits: Array  # one LIMITS
    counts: Array  # one JOIN_COUNTS
    progress: Array  # one JOIN_PROGRESS, through the present batch
    matches: Array  # MATCH
    origin: Array  # scratch: one ORIGIN


class JoinInput(NamedTuple):
    events: Array
    admitted: Array  # ADMITTED by event
    instance_ids: Texts
    label_ids: Texts
    spans: Array  # the encoded rows, their numbers and terms seen as words
    numbers: Array
    terms: Array
    models: Array  # by model: `seen` and `silence_code`


@inline_kernel
def _emit(store: Store, state: JoinState, incoming: JoinInput, kind: int, slot: int, replaced: int) -> None:
    progress, counts = state.progress[0], state.counts[0]
    match = state.matches[progress.matches]
    progress.matches += 1
    match.kind, match.slot, match.event = kind, slot, progress.event
    match.model, match.code, match.replaced = store.instance_records[slot].model, store.outcomes[slot].label, replaced
    match.sequence, match.time, match.seen = counts.sequence, counts.clock, incoming.models[match.model].seen


@inline_kernel
def _move(store: Store, state: JoinState, slot: int, queue: int) -> None:
    outcome = store.outcomes[slot]
    outcome.closed_at = min(outcome.closed_at, state.counts[0].sequence)
    dequeue(store, slot)
    enqueue(store, slot, queue)


@kernel
def _drop(store: Store, state: JoinState, slot: int) -> None:
    index.remove(store, slot)
    store.usage[0].live_blocks -= payloads.blocks_for(payloads.words_in(store.contents[slot]))
    _move(store, state, slot, DROPPED)


@inline_kernel
def _answer(store: Store, state: JoinState, incoming: JoinInput, slot: int) -> None:
    _move(store, state, slot, ANSWERED)
    _emit(store, state, incoming, LABELLED, slot, NO_CLASS)


@kernel
def _give_up_label(store: Store, state: JoinState, incoming: JoinInput, slot: int) -> None:
    state.counts[0].unmatched += 1
    _emit(store, state, incoming, UNMATCHED, slot, NO_CLASS)
    _drop(store, state, slot)


@inline_kernel
def _is_due(store: Store, queue: int, age: int, now: int) -> bool:
    return (
        age != NEVER
        and store.queues[queue].size > 0
        and store.instance_records[store.queues[queue].head].time + age < now
    )


@inline_kernel
def _expire_one(store: Store, state: JoinState, incoming: JoinInput) -> bool:
    """Deal with the oldest slot that is over a bound or an age, if there is one."""
    limits, counts = state.limits[0], state.counts[0]
    waiting, answered, early = store.queues[WAITING], store.queues[ANSWERED], store.queues[EARLY]
    now, is_full = min(counts.clock, state.progress[0].complete_until), store.usage[0].live_blocks > limits.max_blocks
    if answered.size > limits.max_answered or (is_full and answered.size > 0):
        counts.over_max_answered += not is_full
        _drop(store, state, answered.head)
    elif waiting.size > limits.max_waiting:
        # A held label goes with its instance. Learning it would teach the model only the classes that speak up.
        counts.over_max_waiting += 1
        _drop(store, state, waiting.head)
    elif is_full and waiting.size > 0:
        counts.over_max_megabytes += 1
        _drop(store, state, waiting.head)
    elif early.size > limits.max_early or (is_full and early.size > 0):
        counts.over_max_early += 1
        _give_up_label(store, state, incoming, early.head)
    elif _is_due(store, WAITING, limits.silence_after, now):
        outcome = store.outcomes[waiting.head]
        if outcome.label == NO_CLASS:
            counts.presumed += 1
            outcome.label = incoming.models[store.instance_records[waiting.head].model].silence_code
        _answer(store, state, incoming, waiting.head)
    elif _is_due(store, WAITING, limits.waiting_age, now):
        counts.expired_by_age += 1
        _drop(store, state, waiting.head)
    elif _is_due(store, EARLY, limits.early_age, now):
        _give_up_label(store, state, incoming, early.head)
    else:
        return False
    return True


@inline_kernel
def _open(store: Store, state: JoinState, model: int, hashed: int, queue: int) -> int:
    slot = take_slot(store)
    instance, outcome = store.instance_records[slot], store.outcomes[slot]
    instance.model, instance.time, instance.position = model, state.counts[0].clock, NOWHERE
    instance.served, instance.confidence, instance.carried, instance.reason = NO_CLASS, 0, NO_CLASS, NOT_REQUESTED
    outcome.closed_at, outcome.label = STILL_WAITING, NO_CLASS
    store.contents[slot].hash = hashed
    index.insert(store, slot)
    enqueue(store, slot, queue)
    return slot


@inline_kernel
def _attach(store: Store, state: JoinState, incoming: JoinInput, slot: int, code: int) -> None:
    """Give a slot a label. Under the silence policy it is held until the instance is old enough."""
    counts, outcome = state.counts[0], store.outcomes[slot]
    replaced, outcome.label = outcome.label, code
    if replaced == code:
        counts.duplicate_labels += 1
    elif replaced != NO_CLASS:
        counts.corrected += 1
        if outcome.queue == ANSWERED:
            _emit(store, state, incoming, LABELLED, slot, replaced)
    else:
        counts.joined += 1
        if state.limits[0].silence_after == NEVER:
            _answer(store, state, incoming, slot)


@inline_kernel
def _on_instance(store: Store, state: JoinState, incoming: JoinInput, at: int, id_bytes: Array) -> None:
    model, span = incoming.admitted[at].model, incoming.spans[at]
    hashed, early_code = index.key_hash(model, id_bytes), NO_CLASS
    found = index.find(store, hashed, model, id_bytes)
    if found != NOWHERE:
        if store.outcomes[found].queue != EARLY:
            state.counts[0].duplicate_instances += 1
            return
        early_code = store.outcomes[found].label
        _drop(store, state, found)
    slot = _open(store, state, model, hashed, WAITING)
    numbers = incoming.numbers[span.numbers_at :][: span.width]
    terms = incoming.terms[span.terms_at * payloads.TERM_WORDS :][: span.term_count * payloads.TERM_WORDS]
    payloads.write_payload(store, store.contents[slot], id_bytes, numbers, terms)
    store.instance_records[slot].position, store.instance_records[slot].carried = (
        incoming.models[model].seen,
        incoming.admitted[at].code,
    )
    incoming.models[model].seen += 1
    state.counts[0].predicted += 1
    _emit(store, state, incoming, ARRIVED, slot, NO_CLASS)
    if early_code != NO_CLASS:
        _attach(store, state, incoming, slot, early_code)


@inline_kernel
def _on_label(store: Store, state: JoinState, incoming: JoinInput, at: int, id_bytes: Array) -> None:
    model, code = incoming.admitted[at].model, incoming.admitted[at].code
    hashed = index.key_hash(model, id_bytes)
    slot = index.find(store, hashed, model, id_bytes)
    if slot != NOWHERE:
        _attach(store, state, incoming, slot, code)
        return
    slot = _open(store, state, model, hashed, EARLY)
    store.outcomes[slot].label = code
    state.origin[0].partition, state.origin[0].offset = incoming.events[at].partition, incoming.events[at].offset
    payloads.write_payload(store, store.contents[slot], id_bytes, state.origin.view(np.uint32), incoming.terms[:0])


@inline_kernel
def _expire(store: Store, state: JoinState, incoming: JoinInput) -> bool:
    """False if there is no more room for matches."""
    while state.progress[0].matches + MOST_MATCHES_AT_ONCE <= len(state.matches):
        if not _expire_one(store, state, incoming):
            return True
    return False


@kernel
def join(store: Store, state: JoinState, incoming: JoinInput) -> bool:
    """Go on through the batch from where `progress` stands. Returns False when it needs more room for matches."""
    progress, counts = state.progress[0], state.counts[0]
    # An event's turn has two halves, each ended by expiry: first the clock moves, then the event is joined.
    while True:
        if progress.event >= 0 and not _expire(store, state, incoming):
            return False
        if progress.is_due:
            progress.is_due = False
            event = incoming.events[progress.event]
            if event.kind == INSTANCE:
                _on_instance(store, state, incoming, progress.event, text_at(incoming.instance_ids, event.row))
            elif event.kind == LABEL:
                _on_label(store, state, incoming, progress.event, text_at(incoming.label_ids, event.row))
        elif progress.event + 1 < len(incoming.events):
            progress.event += 1
            progress.is_due = incoming.admitted[progress.event].model != NO_MODEL
            counts.sequence += 1
            counts.clock = max(counts.clock, incoming.events[progress.event].time)
        else:
            return True


@kernel
def release_dropped(store: Store) -> None:
    while store.queues[DROPPED].size > 0:
        slot = store.queues[DROPPED].head
        payloads.free_payload(store, store.contents[slot])
        dequeue(store, slot)
        enqueue(store, slot, FREE)


@kernel
def room_needed(store: Store, incoming: JoinInput) -> tuple[int, int, int, int]:
    """The slots, blocks, index entries and scratch words that the batch would need if nothing in it joined."""
    blocks = longest = 0
    for at in range(len(incoming.events)):
        event, span = incoming.events[at], incoming.spans[at]
        if incoming.admitted[at].model == NO_MODEL:
            continue
        if event.kind == INSTANCE:
            words = payloads.words_for(len(text_at(incoming.instance_ids, event.row)), span.width, span.term_count)
        else:
            words = payloads.words_for(len(text_at(incoming.label_ids, event.row)), ORIGIN_WORDS, 0)
        blocks, longest = blocks + payloads.blocks_for(words), max(longest, words)
    slots = live_slots(store) + len(incoming.events)
    return slots, store.usage[0].live_blocks + blocks, slots, longest
