"""The adaptive strategy's work for each instance and each label. It stops for Python on rare events."""

from typing import NamedTuple

from stream_app.core.compiled import Array, Record
from stream_app.core.compiled.whole_program import part, whole
from stream_app.core.steps import PREDICT, StepBatch, numbers_of, serve, terms_of
from stream_app.strategies.adaptive.arithmetic import clear
from stream_app.strategies.adaptive.blend import blend_opinions, learn_blend, level
from stream_app.strategies.adaptive.concepts.pool import Pool
from stream_app.strategies.adaptive.concepts.selection import OUTDONE, weigh
from stream_app.strategies.adaptive.concepts.vote import note_example, restart_vote, vote
from stream_app.strategies.adaptive.ensembles import GENERALIST, GENERALIST_MEMBERS, MEMBERS, Committees, has, opine
from stream_app.strategies.adaptive.examples import Examples, entry_of, keep, oldest_in_full, recall, take_up
from stream_app.strategies.adaptive.inputs import trend as context
from stream_app.strategies.adaptive.scratch import Scratch
from stream_app.strategies.adaptive.served import NOT_KEPT, Served, keep_opinions, lacks_places, take_opinions
from stream_app.strategies.adaptive.training import correct, learn
from stream_app.strategies.alarms.error_cusum import DRIFT, QUIET
from stream_app.strategies.alarms.input_shift import InputShift, finds_signals, observe_instance
from stream_app.strategies.labelling.uncertainty import choose
from stream_app.strategies.row_log import finds_room

# The opinions that are blended: the generalist's, the serving concept's, then the context's.
CONCEPT = GENERALIST_MEMBERS
CONTEXT = CONCEPT + MEMBERS
OPINIONS = CONTEXT + context.CONTEXT_OPINIONS

# Why `advance` stopped, beside the verdicts on the active concept.
NEEDS_ROOM, INPUTS_SHIFTED, VOTED = range(OUTDONE + 1, OUTDONE + 4)
MOST_DISSENT = 32  # calm labels that overrule the inputs' vote


class Model(NamedTuple):
    examples: Examples
    committees: Committees
    surroundings: context.Context
    served: Served
    blend: Array
    pool: Pool
    inputs: InputShift
    choice: Array


@part
def _hold_vote(pool: Pool, code: Array, terms: Array, position: int) -> bool:
    """Returns whether another concept now serves."""
    ledger = pool.ledger[0]
    serving = ledger.serving
    if ledger.polled != pool.concepts[serving].id:
        ledger.polled = pool.concepts[serving].id
        restart_vote(pool.profiles)
    ledger.serving = vote(pool.profiles, serving, code, terms, position, ledger.vote_threshold)
    return ledger.serving != serving


@part
def _blend(model: Model, scratch: Scratch, terms: Array, movement: Array, probabilities: Array) -> None:
    """Gathers every opinion on the row in hand, and blends them."""
    classes, opinions, surroundings = len(probabilities), scratch.opinions[:OPINIONS], model.surroundings
    opine(model.committees, GENERALIST, terms, classes, scratch, opinions)
    opine(model.committees, model.pool.ledger[0].serving, terms, classes, scratch, opinions[CONCEPT:])
    novelty = context.trace(surroundings, scratch.code[: len(model.examples.axes)], movement)
    for opinion in range(context.CONTEXT_OPINIONS):
        scores = opinions[CONTEXT + opinion, :classes]
        if opinion == context.ECHO:
            # The echo hears only the opinions before its own, or it would feed on itself.
            blend_opinions(model.blend, opinions[: CONTEXT + opinion], probabilities)
            context.note_prediction(surroundings, probabilities, novelty)
        if not has(model.committees.progress[GENERALIST], MEMBERS + opinion):
            clear(scores)
        elif opinion == context.TREND:
            context.opine_on_trend(surroundings, movement, scratch.point[: len(movement)], scores)
        else:
            context.opine_on_shares(surroundings, opinion, scores)
        level(scores)
    blend_opinions(model.blend, opinions, probabilities)


@part
def _predict(model: Model, scratch: Scratch, batch: StepBatch, index: int) -> None:
    step, terms = batch.steps[index], terms_of(batch, batch.steps[index])
    classes, movement = int(step.classes), scratch.movement[: context.TREND_PARTS * len(model.examples.axes)]
    take_up(model.examples, numbers_of(batch, step), terms, scratch)
    if classes > 0:
        _blend(model, scratch, terms, movement, scratch.scores[:classes])
    serve(batch, index, scratch.scores, classes, model.pool.concepts[model.pool.ledger[0].serving].id)
    ranking = batch.rankings[index]
    choose(model.choice[0], batch, index, ranking[1].probability / ranking[0].probability if classes > 1 else 1.0)
    if classes > 0:
        keep_opinions(model.served, step, scratch.opinions[:OPINIONS], movement)


@part
def _learn_from_served(model: Model, scratch: Scratch, step: Record) -> None:
    opinions = scratch.opinions[:OPINIONS]
    context.note_label(model.surroundings, step.label, step.classes)
    at = take_opinions(model.served, step, opinions)
    if at != NOT_KEPT:
        place, movement = model.served.places[at], model.served.movements[at]
        point, scores = scratch.point[: len(movement)], scratch.scores[: step.classes]
        context.learn_trend(model.surroundings, movement, step.label, point, scores)
        if step.label < place.classes:
            learn_blend(model.blend, opinions, step.label, scores[: place.classes], scratch.layers)
        place.classes = 0


@part
def _learn(model: Model, scratch: Scratch, batch: StepBatch, index: int) -> int:
    step, examples, ledger = batch.steps[index], model.examples, model.pool.ledger[0]
    classes, verdict = int(step.classes), QUIET
    if step.is_correction:
        correct(model.committees, examples, step)
    number = keep(examples, batch, step)
    if not step.is_correction:
        _learn_from_served(model, scratch, step)
        if step.position >= ledger.from_position:
            verdict = weigh(
                model.pool, model.committees, examples, number, step, batch.instance_records[step.slot].reason, scratch
            )
    recall(examples, number, scratch)
    learn(model.committees, GENERALIST, examples, number, classes, scratch)

    if model.pool.watches[ledger.active].held == 0 and verdict < DRIFT:
        for cleared in range(max(ledger.taught, oldest_in_full(examples)), number + 1):
            if entry_of(examples, cleared).position >= ledger.from_position:
                terms = recall(examples, cleared, scratch)
                note_example(model.pool.profiles, ledger.active, scratch.code[: len(examples.axes)], terms)
                learn(model.committees, ledger.active, examples, cleared, classes, scratch)
        ledger.taught = number + 1
        ledger.dissent += step.position >= ledger.voted_at
        if ledger.dissent >= MOST_DISSENT:
            ledger.serving = ledger.active
    return verdict


@whole
def advance(model: Model, scratch: Scratch, batch: StepBatch, start: int, stop: int) -> tuple[int, int]:
    """Returns the index of the first step not done, and why it stopped there."""
    tally = model.examples.tally[0]
    for index in range(start, stop):
        step = batch.steps[index]
        if tally.count >= tally.survey_at or lacks_places(model.served):
            return index, NEEDS_ROOM
        if step.kind == PREDICT:
            if not finds_signals(model.inputs, step):
                return index, NEEDS_ROOM
            _predict(model, scratch, batch, index)
            if observe_instance(model.inputs, batch, step):
                return index + 1, INPUTS_SHIFTED
            if _hold_vote(model.pool, scratch.code[: len(model.examples.axes)], terms_of(batch, step), step.position):
                return index + 1, VOTED
        else:
            if not finds_room(model.examples.log, step):
                return index, NEEDS_ROOM
            verdict = _learn(model, scratch, batch, index)
            if verdict != QUIET:
                return index + 1, verdict
    return stop, QUIET
