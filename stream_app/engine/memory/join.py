"""The join: each event meets what short-term memory holds for its id.

A label without a model goes to every shard, as any may have its instance, and one shard counts it: the one that its id
hashes to. That shard remembers the ids of the other shards' instances, and so knows the label's fate wherever it joins.
"""

from stream_app.core.compiled import Array, fast_kernel, part
from stream_app.core.compiled.hashing import ABSENT, look_up
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.text_vectors import vector_size_in
from stream_app.engine.memory import index, lateness, payloads
from stream_app.engine.memory.early_labels import class_hash_of, keep_label, room_for_label
from stream_app.engine.memory.expiry import expire_one, is_older, pay_off_expiry
from stream_app.engine.memory.join_state import (
    AMBIGUOUS,
    ARRIVED,
    FINISHED,
    GOES_ON,
    LABELLED,
    MOST_MATCHES_AT_ONCE,
    NEEDS_CLASS,
    NEEDS_MATCHES,
    NEEDS_ROOM,
    NEVER,
    ONE_CLASS_TOO_MANY,
    WITHDRAWN,
    JoinInput,
    JoinState,
    answer,
    drop,
    emit,
    enter,
    expiries,
    keep_only_id,
    new_slot,
)
from stream_app.engine.memory.store import (
    ANSWERED,
    EARLY,
    FOREIGN,
    NOWHERE,
    TERM_WORDS,
    WAITING,
    Store,
    feature_words,
    has_room,
    payload_words,
    words_for,
)
from stream_app.engine.models.directory import NO_HASH, NO_MODEL, code_key
from stream_app.events.batch import FOREIGN_INSTANCE, INSTANCE, LABEL
from stream_app.events.columns import text_at

NEW_CLASS, REFUSED = -3, -4  # in place of a code
MOST_SLOTS_AT_ONCE = 3  # an instance, and its id alone after each of two early labels


@part
def _code(state: JoinState, incoming: JoinInput, model: int, class_hash: int, is_label: bool, slot: int) -> int:
    """Classes that are only ever carried have a bound of their own, so that they take no room from labels."""
    if class_hash == NO_HASH:
        return WITHDRAWN if is_label else NO_CLASS
    if model == NO_MODEL:  # another shard's instance: this only has to tell its labels apart
        return index.top_of(class_hash) if is_label else NO_CLASS
    code, counts = look_up(incoming.names, code_key(model, class_hash)), incoming.models[model]
    if code != ABSENT and (incoming.codes[code].is_labelled or not is_label):
        return code
    if (counts.labelled_codes if is_label else counts.codes - counts.labelled_codes) >= state.limits[0].max_classes:
        return REFUSED
    if code == ABSENT:
        state.progress[0].needed, state.progress[0].class_slot = model, slot
        return NEW_CLASS
    incoming.codes[code].is_labelled = True
    counts.labelled_codes += 1
    return code


@part
def _attach(store: Store, state: JoinState, incoming: JoinInput, slot: int, code: int, is_counted: bool) -> int:
    """Give an instance a label, and return its slot. Under the silence policy it is held until the instance is old."""
    fates, outcome = state.counts[0 if is_counted else 1], store.outcomes[slot]
    replaced, queue = outcome.label, outcome.queue
    if replaced == code:
        fates.duplicate_labels += 1
    elif replaced == WITHDRAWN or (outcome.is_erased and queue != FOREIGN and code != WITHDRAWN):
        fates.withdrawn += 1
    elif code == WITHDRAWN:
        fates.withdrawn += 1
        state.counts[0].erasures += queue != FOREIGN
        if queue == ANSWERED:
            state.counts[0].last_sweep = state.counts[0].erasures
        return keep_only_id(store, state, slot, FOREIGN if queue == FOREIGN else ANSWERED, code)
    else:
        fates.joined += replaced == NO_CLASS
        fates.corrected += replaced != NO_CLASS
        if queue == FOREIGN:
            return keep_only_id(store, state, slot, FOREIGN, code)
        if queue == WAITING and state.limits[0].silence_after == NEVER:
            answer(store, state, incoming, slot, code)
            if not lateness.is_learned(incoming.models[store.instance_records[slot].model], incoming.codes, code):
                state.matches[state.progress[0].matches - 1].is_thinned = True
                state.counts[0].thinned_labels += 1
            return slot
        outcome.label = code
        state.counts[0].held += queue == WAITING and replaced == NO_CLASS
        if queue == ANSWERED:
            emit(store, state, incoming, LABELLED, slot, replaced)
    return slot


@part
def _refuse(store: Store, state: JoinState, incoming: JoinInput, kind: int, slot: int, is_counted: bool) -> None:
    state.counts[0].rejected_labels += is_counted
    state.counts[0].over_max_classes += kind == ONE_CLASS_TOO_MANY
    emit(store, state, incoming, kind, slot, NO_CLASS)


@part
def _early_labels(store: Store, state: JoinState, named: int, unnamed: int) -> tuple[int, int]:
    """The label that names the instance's model and the one that names none, in the order that they came."""
    if unnamed == NOWHERE:
        return named, unnamed
    if store.outcomes[unnamed].queue == FOREIGN and is_older(store, state, unnamed, state.limits[0].early_age):
        drop(store, state, unnamed)  # the shard that counts it has given it up
        return named, NOWHERE
    if named != NOWHERE and store.instance_records[named].position < store.instance_records[unnamed].position:
        return named, unnamed
    return unnamed, named


@part
def _early_code(store: Store, state: JoinState, incoming: JoinInput, model: int, slot: int) -> int:
    return NO_CLASS if slot == NOWHERE else _code(state, incoming, model, class_hash_of(store, state, slot), True, slot)


@part
def _take_early_label(store: Store, state: JoinState, incoming: JoinInput, slot: int, label: int, code: int) -> int:
    """Returns the instance's slot."""
    if label == NOWHERE:
        return slot
    is_counted = store.outcomes[label].queue == EARLY
    drop(store, state, label)
    if code != REFUSED:
        return _attach(store, state, incoming, slot, code, is_counted)
    _refuse(store, state, incoming, ONE_CLASS_TOO_MANY, label, is_counted)
    return slot


@part
def _open_instance(store: Store, state: JoinState, incoming: JoinInput, at: int, slot: int, carried: int) -> None:
    """Its id is in `store.words` already."""
    model, span, content = incoming.admitted[at].model, incoming.spans[at], store.contents[slot]
    content.width, content.term_count, content.extra_count = span.width, span.term_count, span.extra_count
    words = store.words[words_for(content.id_length) :]
    payloads.copy(incoming.numbers[span.numbers_at :][: span.width], words)
    payloads.copy(incoming.terms[span.terms_at * TERM_WORDS :][: span.term_count * TERM_WORDS], words[span.width :])
    store.words[feature_words(content) : payload_words(content)] = 0
    if vector_size_in(span.extra_count) > 0:
        payloads.end_extras_with(store, content, incoming.text_vectors[span.text_vector])
    enter(store, slot, WAITING)
    instance = store.instance_records[slot]
    instance.model, instance.position = model, incoming.models[model].seen
    instance.carried = NO_CLASS if carried == REFUSED else carried
    state.counts[0].over_max_classes += carried == REFUSED
    state.counts[0].predicted += 1
    incoming.models[model].seen += 1
    emit(store, state, incoming, ARRIVED, slot, NO_CLASS)


@part
def _on_instance(store: Store, state: JoinState, incoming: JoinInput, at: int, id_bytes: Array) -> int:
    admitted, span, key = incoming.admitted[at], incoming.spans[at], index.plain_key(id_bytes)
    model, is_own = admitted.model, admitted.model != NO_MODEL
    row_words = span.width + span.term_count * TERM_WORDS + words_for(2 * span.extra_count)
    state.progress[0].needed = words_for(len(id_bytes)) + (row_words if is_own else 0)
    if not has_room(store, MOST_SLOTS_AT_ONCE, state.progress[0].needed):
        return NEEDS_ROOM
    named, unnamed, _, others = index.find(store, key, admitted.owner, id_bytes)
    if named != NOWHERE and store.outcomes[named].queue != EARLY:
        state.counts[0].duplicate_instances += is_own
        return GOES_ON

    first, second = _early_labels(store, state, named, unnamed)
    carried = _code(state, incoming, model, admitted.class_hash, False, NOWHERE)
    first_code = NEW_CLASS if carried == NEW_CLASS else _early_code(store, state, incoming, model, first)
    second_code = NEW_CLASS if first_code == NEW_CLASS else _early_code(store, state, incoming, model, second)
    if second_code == NEW_CLASS:
        return NEEDS_CLASS

    slot = new_slot(store, state, admitted.owner, key, others >= index.MOST_PLAIN_KEYS, len(id_bytes))
    store.contents[slot].is_shared = others > 0
    payloads.stage_id(store, id_bytes)
    if is_own:
        _open_instance(store, state, incoming, at, slot, carried)
    else:
        enter(store, slot, FOREIGN)
    slot = _take_early_label(store, state, incoming, slot, first, first_code)
    _take_early_label(store, state, incoming, slot, second, second_code)
    return GOES_ON


@part
def _on_early_label(store: Store, state: JoinState, incoming: JoinInput, at: int, id_bytes: Array, earlier: int) -> int:
    """A different label replaces the one that waits, unless that is a withdrawal."""
    is_counted, class_hash = incoming.events[at].kind == LABEL, incoming.admitted[at].class_hash
    need = room_for_label(store, state, incoming, at, len(id_bytes))
    if need != GOES_ON:
        return need
    if earlier != NOWHERE:
        fates, replaced = state.counts[0 if is_counted else 1], class_hash_of(store, state, earlier)
        if replaced == class_hash:
            fates.duplicate_labels += 1
        elif NO_HASH in (replaced, class_hash):
            fates.withdrawn += 1
        else:
            fates.corrected += 1
        if replaced in (class_hash, NO_HASH):
            return GOES_ON
        drop(store, state, earlier)
    keep_label(store, state, incoming, at, index.plain_key(id_bytes), id_bytes, EARLY if is_counted else FOREIGN)
    return GOES_ON


@part
def _count_if_late(state: JoinState, incoming: JoinInput, at: int, key: int) -> int:
    """For a label that has found no instance."""
    admitted, place = incoming.admitted[at], lateness.find_expired(state.expired, key)
    if place == lateness.NOT_FOUND or admitted.class_hash == NO_HASH:
        return GOES_ON
    kept = state.expired[place]
    if admitted.owner != NO_HASH and look_up(incoming.names, admitted.owner) != kept.model:
        return GOES_ON
    code = _code(state, incoming, kept.model, admitted.class_hash, False, NOWHERE)
    if code == NEW_CLASS:
        return NEEDS_CLASS
    weight = lateness.take_weight(kept, expiries(state))
    state.counts[0].late_labels += round(weight)
    if code != REFUSED:
        lateness.count_late(incoming.models[kept.model], incoming.codes, code, kept, weight)
    return GOES_ON


@part
def _on_label(store: Store, state: JoinState, incoming: JoinInput, at: int, id_bytes: Array) -> int:
    admitted, is_counted = incoming.admitted[at], incoming.events[at].kind == LABEL
    is_named = admitted.owner != NO_HASH
    state.progress[0].needed = words_for(len(id_bytes))
    if not has_room(store, 1, state.progress[0].needed):
        return NEEDS_ROOM
    owner, key = admitted.owner if is_named else state.limits[0].default_owner, index.plain_key(id_bytes)
    slot, unnamed, other, others = index.find(store, key, owner, id_bytes)
    if slot == NOWHERE or store.outcomes[slot].queue == EARLY:
        if is_named and not is_counted:
            return GOES_ON
        if is_named or others == 0:
            if _count_if_late(state, incoming, at, key) == NEEDS_CLASS:
                return NEEDS_CLASS
            return _on_early_label(store, state, incoming, at, id_bytes, slot if is_named else unnamed)
        if others > 1 or store.contents[other].is_shared:
            if is_counted:
                _refuse(store, state, incoming, AMBIGUOUS, NOWHERE, True)
            return GOES_ON
        slot = other
    # The label of an erased instance will not be learned, so it needs no class.
    model = NO_MODEL if store.outcomes[slot].is_erased else store.instance_records[slot].model
    code = _code(state, incoming, model, admitted.class_hash, True, NOWHERE)
    if code == NEW_CLASS:
        return NEEDS_CLASS
    if code == REFUSED:
        _refuse(store, state, incoming, ONE_CLASS_TOO_MANY, NOWHERE, is_counted)
    else:
        _attach(store, state, incoming, slot, code, is_counted)
    return GOES_ON


@fast_kernel
def join(store: Store, state: JoinState, incoming: JoinInput) -> int:
    """Go on through the batch from where `progress` stands. Returns FINISHED, or what it needs."""
    progress, counts = state.progress[0], state.counts[0]
    # An event's turn has two halves, each ended by expiry: first the clock moves, then the event is joined.
    while True:
        if progress.matches + MOST_MATCHES_AT_ONCE > len(state.matches):
            return NEEDS_MATCHES
        need = expire_one(store, state, incoming) if progress.event >= 0 else FINISHED
        if need == FINISHED and progress.is_due:
            event = incoming.events[progress.event]
            if event.kind in (INSTANCE, FOREIGN_INSTANCE):
                need = _on_instance(store, state, incoming, progress.event, text_at(incoming.instance_ids, event.row))
            else:
                need = _on_label(store, state, incoming, progress.event, text_at(incoming.label_ids, event.row))
            progress.is_due = need != GOES_ON
        elif need == FINISHED and progress.event + 1 < len(incoming.events):
            progress.event += 1
            progress.is_due, need = incoming.admitted[progress.event].is_accepted, GOES_ON
            counts.sequence += 1
            pay_off_expiry(state, incoming.events[progress.event].kind)
            counts.clock = max(counts.clock, incoming.events[progress.event].time)
        if need != GOES_ON:
            return need
