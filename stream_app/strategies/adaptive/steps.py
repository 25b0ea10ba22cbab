"""The default strategy's work for each instance and each label. It returns to Python on rare events."""

import numpy as np

from stream_app.core.compiled import Record, fast_kernel, part
from stream_app.core.instance_records import NO_CLASS, THE_CARRIED
from stream_app.core.steps import PREDICT, StepBatch, extras_of, numbers_of, serve, terms_of, text_vector_of
from stream_app.strategies.adaptive.blend import learn_blend
from stream_app.strategies.adaptive.concepts.pool import Pool
from stream_app.strategies.adaptive.concepts.selection import OUTDONE, select_concept
from stream_app.strategies.adaptive.concepts.vote import note_example, restart_vote, vote
from stream_app.strategies.adaptive.ensembles import replay_buffer
from stream_app.strategies.adaptive.examples import entry_of, keep, oldest_in_full, recall
from stream_app.strategies.adaptive.inputs.rows import Row, row_of
from stream_app.strategies.adaptive.inputs.term_slots import takes_terms
from stream_app.strategies.adaptive.inputs.trend import TREND_PARTS, update_trend
from stream_app.strategies.adaptive.label_delays import observe_delay, only_one_class_is_labelled, steer
from stream_app.strategies.adaptive.member import GENERALIST, Update
from stream_app.strategies.adaptive.model import AdaptiveModel
from stream_app.strategies.adaptive.predicting import blend_members
from stream_app.strategies.adaptive.reasons import find_effects, wants_effects
from stream_app.strategies.adaptive.scopes import (
    learn_context,
)
from stream_app.strategies.adaptive.scratch import Scratch
from stream_app.strategies.adaptive.served import NOT_KEPT, keep_logits, lacks_places, take_logits
from stream_app.strategies.adaptive.tabular.rows import HEAD_BYTES, STACK_AT
from stream_app.strategies.adaptive.tabular.stack import CARRIED, carried_logits, keep_candidates
from stream_app.strategies.adaptive.tabular.steps import (
    NEEDS_NOTHING,
    describe,
    is_stacked,
    learn_tabular,
    need_of,
    stack_probabilities,
)
from stream_app.strategies.adaptive.training import correct, train
from stream_app.strategies.alarms.error_cusum import DRIFT, QUIET
from stream_app.strategies.alarms.inputs.input_test import has_room_for, observe_instance
from stream_app.strategies.alarms.label_order import is_fair_sample
from stream_app.strategies.alarms.served_errors import observe_served
from stream_app.strategies.labelling.uncertainty import choose
from stream_app.strategies.row_log import finds_room

# Why `advance` stopped, beside the verdicts on the active concept.
ERRORS_ROSE, OVERRULED, NEEDS_ROOM, NEEDS_SLOTS, INPUTS_STOPPED, VOTED = range(OUTDONE + 1, OUTDONE + 7)
TABULAR_NEEDS = 100  # with what the tabular stage needs added
HAS_EFFECTS = 1 << 16  # added to any of those
MOST_CONTRARY_LABELS = 32  # labels that fit the active concept overrule the inputs' vote: fewer undo a right vote too


@part
def _hold_vote(pool: Pool, row: Row, position: int) -> bool:
    """Returns whether another concept now serves."""
    state = pool.state[0]
    serving = state.serving
    if state.voted_against != pool.concepts[serving].id:
        state.voted_against = pool.concepts[serving].id
        restart_vote(pool.profiles)
    state.serving = vote(pool.profiles, serving, row.quantised, row.terms, position, pool.vote_threshold)
    return state.serving != serving


@part
def _predict(
    model: AdaptiveModel, scratch: Scratch, batch: StepBatch, index: int, row: Row, is_informative: bool
) -> bool:
    """Returns whether it has left the prediction's effects in `scratch.trials`."""
    step = batch.steps[index]
    classes, trend = int(step.classes), scratch.trend[: TREND_PARTS * len(row.quantised)]
    scores, ranking, has_carried = scratch.scores[:classes], batch.rankings[index], False
    model.delays.totals[0].instances += 1
    if classes > 0:
        blend_members(model, scratch, row, trend, update_trend(model.averages, row.quantised, trend), scores)
    if classes > 1 and model.tabular.switches[0].uses_carried:
        has_carried = carried_logits(step, batch.carried[index], scratch.stacked[CARRIED, :classes])
    is_stack_used = classes > 1 and is_stacked(model.tabular, model.delays, has_carried, is_informative)
    if is_stack_used:
        stack_probabilities(model.tabular, model.delays, has_carried, len(row.text_vector) > 0, scratch.stacked, scores)
    served = 0 if only_one_class_is_labelled(model.delays, classes) else classes
    serve(batch, index, scratch.scores, served, model.pool.concepts[model.pool.state[0].serving].id)
    instance = batch.instance_records[step.slot]
    if classes < 2 and model.tabular.switches[0].uses_carried and instance.carried != NO_CLASS:
        instance.served = THE_CARRIED
    if is_stack_used:
        keep_candidates(
            scratch.stacked, has_carried, ranking, classes, extras_of(batch, step).view(np.uint8)[STACK_AT:]
        )
        if model.delays.totals[0].is_steering:
            steer(model.delays, scratch.stacked, scores)
    uncertainty = ranking[1].probability / ranking[0].probability if classes > 1 else 1.0
    choose(model.sampler[0], model.requests, batch, index, uncertainty)
    if classes > 0:
        keep_logits(model.served, step, scratch.logits, trend)
    if not wants_effects(batch, step):
        return False
    find_effects(model, scratch, batch, step, row, is_stack_used, has_carried)
    return True


@part
def _learn_from_served(model: AdaptiveModel, scratch: Scratch, step: Record, row: Row) -> None:
    """The blend and the context learn from what they had when the prediction was served."""
    ensembles, at = model.ensembles, take_logits(model.served, step, scratch.logits)
    trend = scratch.trend[:0] if at == NOT_KEPT else model.served.trends[at]
    replay, label, classes = replay_buffer(ensembles, GENERALIST), int(step.label), int(step.classes)
    update = Update(GENERALIST, row, trend, label, classes, 1.0, replay, model.examples, scratch)
    learn_context(ensembles.members, ensembles.absent, update)
    if at != NOT_KEPT:
        place = model.served.places[at]
        if label < place.classes:
            learn_blend(model.blend, scratch.logits, label, scratch.scores[: place.classes], scratch.blend_steps)
        place.classes = 0


@part
def _train_active_concept(model: AdaptiveModel, scratch: Scratch, newest: int, row: Row, classes: int) -> None:
    """On the newest example, whose row this is, and on those that a warning window had held back."""
    examples, state = model.examples, model.pool.state[0]
    first = max(state.learned_until, oldest_in_full(examples))
    for number in range(first, newest + 1):
        if entry_of(examples, number).position >= state.from_position:
            if first < newest:
                row = recall(examples, number, scratch.current)
            note_example(model.pool.profiles, state.active, row.quantised, row.terms)
            train(model.ensembles, state.active, examples, number, row, classes, scratch)
    state.learned_until = newest + 1


@part
def _judge(model: AdaptiveModel, scratch: Scratch, step: Record, instance: Record, row: Row, number: int) -> int:
    """The verdict of a label on the active concept, or else on the predictions that were served."""
    is_fair, verdict = is_fair_sample(model.errors.order[0], step), QUIET
    if step.position >= model.pool.state[0].from_position:
        verdict = select_concept(model.pool, model.ensembles, row, number, step, instance.reason, is_fair, scratch)
    was_wrong = instance.served != step.label
    if instance.served >= 0 and observe_served(model.errors, step, was_wrong, is_fair, True):
        # In a warning window, the concept's own test may be about to find the same change.
        is_awaited = verdict != QUIET or model.pool.cusums[model.pool.state[0].active].is_warning
        return verdict if is_awaited else ERRORS_ROSE
    return verdict


@part
def _learn(model: AdaptiveModel, scratch: Scratch, batch: StepBatch, index: int, row: Row) -> int:
    step, examples, state = batch.steps[index], model.examples, model.pool.state[0]
    classes, verdict = int(step.classes), QUIET
    if step.is_correction:
        correct(model.ensembles, examples, step)
    number = keep(examples, batch, step)
    observe_delay(model.delays, step, batch.instance_records[step.slot].reason)
    if not step.is_correction:
        _learn_from_served(model, scratch, step, row)
        verdict = _judge(model, scratch, step, batch.instance_records[step.slot], row, number)
    train(model.ensembles, GENERALIST, examples, number, row, classes, scratch)
    if model.pool.cusums[state.active].pending == 0 and verdict < DRIFT:
        _train_active_concept(model, scratch, number, row, classes)
        state.contrary_labels += step.position >= state.voted_at
        if state.contrary_labels >= MOST_CONTRARY_LABELS and state.serving != state.active and verdict == QUIET:
            return OVERRULED
    return verdict


@fast_kernel
def advance(model: AdaptiveModel, scratch: Scratch, batch: StepBatch, start: int, stop: int) -> tuple[int, int]:
    """Returns the index of the first step not done, and why it stopped there."""
    examples = model.examples
    for index in range(start, stop):
        step = batch.steps[index]
        if examples.counts[0].count >= examples.counts[0].refit_at or lacks_places(model.served):
            return index, NEEDS_ROOM
        if not (has_room_for(model.inputs, step) if step.kind == PREDICT else finds_room(examples.log, step)):
            return index, NEEDS_ROOM
        numbers, terms = numbers_of(batch, step), terms_of(batch, step)
        need = need_of(model.tabular, step, terms)
        if need != NEEDS_NOTHING:
            return index, TABULAR_NEEDS + need
        weights = step.classes * len(model.ensembles.progress)
        if step.kind != PREDICT and not takes_terms(examples.term_slots, terms, weights):
            return index, NEEDS_SLOTS
        row = row_of(
            examples.features,
            examples.feature_of_term,
            examples.term_slots.slot_of_term,
            numbers,
            terms,
            text_vector_of(batch, step),
            scratch.current,
        )
        kept, is_informative = extras_of(batch, step).view(np.uint8), False
        if len(kept) >= HEAD_BYTES:  # an instance that has waited since format 1 has none
            is_informative = describe(model.tabular, step, numbers, terms, kept)
            if step.kind != PREDICT:
                learn_tabular(model.tabular, model.delays, step, kept, is_informative, scratch)
        if step.kind == PREDICT:
            event = HAS_EFFECTS * _predict(model, scratch, batch, index, row, is_informative)
            if observe_instance(model.inputs, batch, step):
                event += INPUTS_STOPPED
            elif _hold_vote(model.pool, row, step.position):
                event += VOTED
            if event != QUIET:
                return index + 1, event
        else:
            verdict = _learn(model, scratch, batch, index, row)
            if verdict != QUIET:
                return index + 1, verdict
    return stop, QUIET
