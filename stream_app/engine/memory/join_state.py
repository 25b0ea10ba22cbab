"""What the join is given, what it counts, and the moves that its rules are made of."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, part, record
from stream_app.core.instance_records import NO_CLASS, NOT_REQUESTED, STILL_WAITING
from stream_app.engine.memory import index, payloads
from stream_app.engine.memory.store import (
    ANSWERED,
    DROPPED,
    NEWEST,
    NO_QUEUE,
    WAITING,
    Store,
    append,
    count_in,
    payload_words,
    take_slot,
    unlink,
)
from stream_app.engine.models.directory import NO_MODEL
from stream_app.events.columns import Texts

NEVER = -1  # for an age limit that is not set
WITHDRAWN = -2  # in place of a label's code

# Kinds of match. The last three are labels that become dead letters.
ARRIVED, LABELLED, UNMATCHED, AMBIGUOUS, ONE_CLASS_TOO_MANY = range(5)
MOST_MATCHES_AT_ONCE = 3

# Why the join returns to Python. It has changed nothing for the step that it will try again.
FINISHED, GOES_ON, NEEDS_ROOM, NEEDS_MATCHES, NEEDS_CLASS, NEEDS_NAMES, NEEDS_OLDEST, NEEDS_HELD = range(8)

# Something for the later stages to do.
MATCH = record(
    kind=np.int8,
    is_thinned=np.bool_,  # a label that is scored and not learned
    model=np.int32,
    slot=np.int32,  # NOWHERE for a refused label that is the event itself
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
    max_foreign=np.int64,
    max_feature_bytes=np.int64,
    max_charged_bytes=np.int64,
    max_foreign_bytes=np.int64,
    max_classes=np.int64,
    max_expiry_debt=np.int64,
    waiting_age=np.int64,
    early_age=np.int64,
    silence_after=np.int64,
    default_owner=np.uint64,
)

JOIN_COUNTS = record(
    sequence=np.int64,
    clock=np.int64,
    predicted=np.int64,
    history=np.int64,
    duplicate_instances=np.int64,
    joined=np.int64,
    duplicate_labels=np.int64,
    corrected=np.int64,
    withdrawn=np.int64,
    unmatched=np.int64,
    rejected_labels=np.int64,
    presumed=np.int64,
    held=np.int64,  # waiting instances that have their label
    erasures=np.int64,  # withdrawals and values forgotten
    expired_by_age=np.int64,
    over_max_waiting=np.int64,
    over_max_answered=np.int64,
    over_max_early=np.int64,
    over_max_megabytes=np.int64,
    over_max_gigabytes=np.int64,
    over_max_classes=np.int64,
    last_sweep=np.int64,  # the last erasure that may concern an entry which has left its segment
    late_labels=np.int64,  # an estimate
    thinned_labels=np.int64,
    expiry_debt=np.int64,  # recent work on expiry, which events pay off
)

JOIN_PROGRESS = record(
    event=np.int64,
    is_due=np.bool_,
    matches=np.int64,
    complete_until=np.int64,
    next_held=np.int64,
    needed=np.int64,  # words for NEEDS_ROOM, a queue for NEEDS_OLDEST, and a model for NEEDS_CLASS
    class_slot=np.int64,  # for NEEDS_CLASS: the early label that names it, or NOWHERE for the event
)


class JoinState(NamedTuple):
    limits: Array  # one LIMITS
    counts: Array  # JOIN_COUNTS: the shard's own, and one that takes the fates of labels that another shard counts
    progress: Array  # one JOIN_PROGRESS, through the present batch
    matches: Array  # MATCH
    held: Array  # the next slots whose labels are to be released, as the silence policy has been turned off
    early_label: Array  # scratch: one EARLY_LABEL
    expired: Array  # EXPIRED: a sample of the ids


class JoinInput(NamedTuple):
    events: Array
    admitted: Array  # ADMITTED by event
    instance_ids: Texts
    label_ids: Texts
    label_names: Texts  # the labels' models and then their classes; empty until the join needs them
    spans: Array  # the encoded rows, their numbers and terms seen as words
    numbers: Array
    terms: Array
    text_vectors: Array
    names: Array  # these three are the directory's `table`, `models` and `codes`
    models: Array
    codes: Array


@part
def emit(store: Store, state: JoinState, incoming: JoinInput, kind: int, slot: int, replaced: int) -> None:
    progress, counts = state.progress[0], state.counts[0]
    match = state.matches[progress.matches]
    progress.matches += 1
    match.kind, match.slot, match.event, match.replaced = kind, slot, progress.event, replaced
    match.sequence, match.time, match.model, match.is_thinned = counts.sequence, counts.clock, NO_MODEL, False
    if kind <= LABELLED:
        match.model, match.code = store.instance_records[slot].model, store.outcomes[slot].label
        match.seen = incoming.models[match.model].seen


@part
def new_slot(store: Store, state: JoinState, owner: int, key: int, is_qualified: bool, id_length: int) -> int:
    """Describe the rest of its payload in its content, put that in `store.words`, and then `enter` it."""
    slot = take_slot(store)
    instance, outcome, content = store.instance_records[slot], store.outcomes[slot], store.contents[slot]
    store.instance_records[slot : slot + 1].view(np.uint32)[:] = 0
    instance.model, instance.time, instance.position = NO_MODEL, state.counts[0].clock, state.counts[0].sequence
    instance.served, instance.carried, instance.reason = NO_CLASS, NO_CLASS, NOT_REQUESTED
    outcome.closed_at, outcome.label, outcome.is_erased = STILL_WAITING, NO_CLASS, False
    content.owner, content.is_qualified, content.is_shared = owner, is_qualified, False
    content.hash = index.top_of(index.qualified_key(owner, key) if is_qualified else key)
    content.id_length, content.width, content.term_count, content.extra_count = id_length, 0, 0, 0
    return slot


@part
def _enqueue(store: Store, slot: int, queue: int) -> None:
    store.outcomes[slot].queue = queue
    count_in(store, slot, 1)
    append(store, slot, NEWEST + queue)


@part
def enter(store: Store, slot: int, queue: int) -> None:
    payloads.write_words(store, slot, store.words[: payload_words(store.contents[slot])])
    index.insert(store, slot)
    _enqueue(store, slot, queue)


@part
def _dequeue(store: Store, state: JoinState, slot: int) -> None:
    outcome = store.outcomes[slot]
    state.counts[0].held -= outcome.queue == WAITING and outcome.label != NO_CLASS
    outcome.closed_at = min(outcome.closed_at, state.counts[0].sequence)
    count_in(store, slot, -1)
    unlink(store, slot)


@part
def drop(store: Store, state: JoinState, slot: int) -> None:
    index.remove(store, slot)
    _dequeue(store, state, slot)
    store.outcomes[slot].queue = NO_QUEUE
    append(store, slot, DROPPED)


@part
def answer(store: Store, state: JoinState, incoming: JoinInput, slot: int, code: int) -> None:
    """End a waiting instance's wait."""
    _dequeue(store, state, slot)
    store.outcomes[slot].label = code
    _enqueue(store, slot, ANSWERED)
    if not store.outcomes[slot].is_erased:
        emit(store, state, incoming, LABELLED, slot, NO_CLASS)


@part
def expiries(state: JoinState) -> int:
    counts = state.counts[0]
    return counts.expired_by_age + counts.over_max_waiting + counts.over_max_megabytes + counts.over_max_gigabytes


@part
def keep_only_id(store: Store, state: JoinState, slot: int, queue: int, label: int) -> int:
    """Replace an entry by one without features, at the end of `queue`. The old slot serves its batch's steps."""
    old, key = store.contents[slot], index.plain_key_of(store, slot)
    drop(store, state, slot)
    store.outcomes[slot].label = label  # which tells its segment of a withdrawal
    kept = new_slot(store, state, old.owner, key, old.is_qualified, old.id_length)
    store.contents[kept].is_shared = old.is_shared
    outcome = store.outcomes[kept]
    outcome.label, outcome.closed_at, outcome.is_erased = label, store.outcomes[slot].closed_at, True
    enter(store, kept, queue)
    return kept
