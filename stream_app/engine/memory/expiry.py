"""What leaves short-term memory, or stops waiting, because of a bound or an age."""

from stream_app.core.compiled import part
from stream_app.core.instance_records import NO_CLASS
from stream_app.engine.memory.index import plain_key_of
from stream_app.engine.memory.join_state import (
    FINISHED,
    GOES_ON,
    NEEDS_HELD,
    NEEDS_OLDEST,
    NEVER,
    UNMATCHED,
    JoinInput,
    JoinState,
    answer,
    drop,
    emit,
    expiries,
)
from stream_app.engine.memory.lateness import note_expired
from stream_app.engine.memory.store import ANSWERED, EARLY, FOREIGN, NO_QUEUE, ON_DISK, WAITING, Store, head_of
from stream_app.events.batch import TICK

ANSWERED_SHARE = 1 / 16  # of `memory.max_gigabytes` that waiting instances cannot take, so that duplicates are known
# Past `max_expiry_debt`, this many more expire with each event. More catch up sooner, and make a batch dearer.
EXPIRED_PER_EVENT, EXPIRED_PER_TICK = 32, 20_000
RELEASE_DEBT = 16  # of a held label, which is found by reading the instances around it


@part
def _byte_bounds_passed(store: Store, state: JoinState) -> tuple[bool, bool]:
    """`memory.max_megabytes`, and `memory.max_gigabytes`."""
    features, charged = 0, store.queues[FOREIGN].charged_bytes
    for queue in (WAITING, ANSWERED, EARLY):
        features, charged = features + store.queues[queue].feature_bytes, charged + store.queues[queue].charged_bytes
    return features > state.limits[0].max_feature_bytes, charged > state.limits[0].max_charged_bytes


@part
def _queue_over_bound(store: Store, state: JoinState, is_full: bool, has_too_many_features: bool) -> int:
    limits, foreign = state.limits[0], store.queues[FOREIGN]
    if foreign.size > limits.max_foreign or foreign.charged_bytes > limits.max_foreign_bytes:
        return FOREIGN
    answered, is_over_share = store.queues[ANSWERED], has_too_many_features or store.queues[WAITING].size == 0
    is_over_share |= answered.charged_bytes > ANSWERED_SHARE * limits.max_charged_bytes
    if is_full and not is_over_share and answered.size <= limits.max_answered:
        return WAITING
    for queue, most in ((ANSWERED, limits.max_answered), (WAITING, limits.max_waiting), (EARLY, limits.max_early)):
        if store.queues[queue].size > (0 if is_full else most):
            return queue
    return NO_QUEUE


@part
def _give_up_label(store: Store, state: JoinState, incoming: JoinInput, slot: int) -> None:
    state.counts[0].unmatched += 1
    emit(store, state, incoming, UNMATCHED, slot, NO_CLASS)
    drop(store, state, slot)


@part
def _expire(store: Store, state: JoinState, slot: int) -> None:
    """A held label goes with its instance. Learning it would teach the model only the classes that speak up."""
    outcome = store.outcomes[slot]
    if outcome.queue == WAITING and outcome.label == NO_CLASS:
        note_expired(state.expired, plain_key_of(store, slot), store.instance_records[slot], expiries(state))
    drop(store, state, slot)


@part
def _evict(
    store: Store, state: JoinState, incoming: JoinInput, slot: int, is_full: bool, has_too_many_features: bool
) -> None:
    counts, queue = state.counts[0], store.outcomes[slot].queue
    if queue == EARLY:
        counts.over_max_early += 1
        _give_up_label(store, state, incoming, slot)
        return
    if queue == ANSWERED:
        counts.over_max_answered += not is_full
    elif queue == WAITING and store.queues[WAITING].size > state.limits[0].max_waiting:
        counts.over_max_waiting += 1
    elif queue == WAITING:
        counts.over_max_megabytes += has_too_many_features
        counts.over_max_gigabytes += not has_too_many_features
    _expire(store, state, slot)


@part
def _needs_oldest(state: JoinState, queue: int) -> int:
    state.progress[0].needed = queue
    return NEEDS_OLDEST


@part
def is_older(store: Store, state: JoinState, slot: int, age: int) -> bool:
    now = min(state.counts[0].clock, state.progress[0].complete_until)
    return age != NEVER and store.instance_records[slot].time + age < now


@part
def _expire_by_age(store: Store, state: JoinState, incoming: JoinInput) -> int:
    limits, counts = state.limits[0], state.counts[0]
    if store.queues[WAITING].size > 0 and (limits.silence_after != NEVER or limits.waiting_age != NEVER):
        slot = head_of(store, WAITING)
        if slot == ON_DISK:
            return _needs_oldest(state, WAITING)
        if is_older(store, state, slot, limits.silence_after):
            code = store.outcomes[slot].label
            if code == NO_CLASS:
                counts.presumed += not store.outcomes[slot].is_erased
                code = incoming.models[store.instance_records[slot].model].silence_code
            answer(store, state, incoming, slot, code)
            return GOES_ON
        if is_older(store, state, slot, limits.waiting_age):
            counts.expired_by_age += 1
            _expire(store, state, slot)
            return GOES_ON
    if store.queues[EARLY].size > 0 and limits.early_age != NEVER:
        slot = head_of(store, EARLY)
        if slot == ON_DISK:
            return _needs_oldest(state, EARLY)
        if is_older(store, state, slot, limits.early_age):
            _give_up_label(store, state, incoming, slot)
            return GOES_ON
    return FINISHED


@part
def _release_held(store: Store, state: JoinState, incoming: JoinInput) -> int:
    progress = state.progress[0]
    if progress.next_held >= len(state.held):
        return NEEDS_HELD
    slot = state.held[progress.next_held]
    progress.next_held += 1
    if store.outcomes[slot].queue == WAITING:
        state.counts[0].expiry_debt += RELEASE_DEBT
        answer(store, state, incoming, slot, store.outcomes[slot].label)
    return GOES_ON


@part
def _expire_oldest(store: Store, state: JoinState, incoming: JoinInput) -> int:
    has_too_many_features, has_too_many_bytes = _byte_bounds_passed(store, state)
    is_full = has_too_many_features or has_too_many_bytes
    queue = _queue_over_bound(store, state, is_full, has_too_many_features)
    if queue == NO_QUEUE:
        return _expire_by_age(store, state, incoming)
    slot = head_of(store, queue)
    if slot == ON_DISK:
        return _needs_oldest(state, queue)
    _evict(store, state, incoming, slot, is_full, has_too_many_features)
    return GOES_ON


@part
def expire_one(store: Store, state: JoinState, incoming: JoinInput) -> int:
    """Deal with the oldest entry that is over a bound or an age. FINISHED if there is none, or it has to wait."""
    counts, limits = state.counts[0], state.limits[0]
    if counts.expiry_debt >= limits.max_expiry_debt:
        return FINISHED
    if counts.held > 0 and limits.silence_after == NEVER:
        return _release_held(store, state, incoming)
    need = _expire_oldest(store, state, incoming)
    counts.expiry_debt += need == GOES_ON
    return need


@part
def pay_off_expiry(state: JoinState, kind: int) -> None:
    counts = state.counts[0]
    counts.expiry_debt = max(0, counts.expiry_debt - (EXPIRED_PER_TICK if kind == TICK else EXPIRED_PER_EVENT))
