"""The adaptive strategy's work for each instance and each label. It stops for Python on rare events."""

from typing import NamedTuple

import numpy as np

from stream_app.compiled import Array, Record
from stream_app.compiled.whole_program import part, whole
from stream_app.concepts.weighing import OUTDONE, Concepts, weigh
from stream_app.detectors.error_rise import DRIFT, QUIET
from stream_app.detectors.input_shift import InputShift, finds_signals, observe_instance
from stream_app.labelling.choice import choose
from stream_app.learners.arithmetic import clear, to_probabilities
from stream_app.learners.blend import blend_scores, learn_blend, level
from stream_app.learners.committee import GENERALIST, MEMBERS, Committees, has, opine
from stream_app.learners.context import (
    CONTEXT_OPINIONS,
    TREND_PARTS,
    Context,
    learn_trend,
    note_label,
    note_prediction,
    opine_from_context,
    trace,
)
from stream_app.learners.examples import Examples, entry_of, keep, oldest_in_full, recall, take_up
from stream_app.learners.scratch import Scratch
from stream_app.learners.served import NOT_KEPT, Served, has_place, keep_opinions, take_opinions
from stream_app.learners.training import correct, learn
from stream_app.memory.row_log import finds_room
from stream_app.strategies.work import PREDICT, Work, numbers_of, serve, terms_of

# The opinions that are blended: the generalist's, the serving concept's, the neighbours', then the context's.
CONTEXT = 2 * MEMBERS - 1
OPINIONS = CONTEXT + CONTEXT_OPINIONS

# Why `advance` stopped, beside the verdicts on the active concept.
NEEDS_ROOM, INPUTS_SHIFTED = OUTDONE + 1, OUTDONE + 2
MOST_DISSENT = 32
SKIP_STALE = 2


class Model(NamedTuple):
    examples: Examples
    committees: Committees
    context: Context
    served: Served
    blend: Array
    pool: Concepts
    inputs: InputShift
    choice: Array


@part
def _consult(model: Model, seat: int, terms: Array, classes: int, scratch: Scratch) -> None:
    """The opinions of a concept's committee and of the generalist's, on the row in hand."""
    # The generalist's last row is empty, and the concept's first takes its place.
    opine(model.committees, GENERALIST, terms, classes, scratch, scratch.opinions)
    opine(model.committees, seat, terms, classes, scratch, scratch.opinions[MEMBERS - 1 :])


@part
def _predict(model: Model, scratch: Scratch, work: Work, index: int) -> None:
    step, examples, committees = work.steps[index], model.examples, model.committees
    classes, axes, seat = np.int64(step.classes), len(examples.axes), model.pool.ledger[0].serving
    probabilities, opinions = scratch.scores[0, :classes], scratch.opinions[:OPINIONS]
    code, movement, terms = scratch.code[:axes], scratch.movement[: TREND_PARTS * axes], terms_of(work, step)
    doubt = 1.0
    if classes > 0:
        take_up(examples, numbers_of(work, step), terms, scratch)
        _consult(model, seat, terms, classes, scratch)
        trace(model.context, code, movement)
        opine_from_context(model.context, movement, scratch.point[: len(movement)], classes, opinions[CONTEXT:])
        for opinion in range(CONTEXT_OPINIONS):
            if not has(committees.progress[GENERALIST], MEMBERS + opinion):
                clear(opinions[CONTEXT + opinion, :classes])
        level(opinions, classes)

        # The echoes hear only the opinions before their own, or they would feed on themselves.
        blend_scores(model.blend, opinions[: CONTEXT + 1], probabilities)
        to_probabilities(probabilities)
        note_prediction(model.context, probabilities)
        blend_scores(model.blend, opinions, probabilities)
        to_probabilities(probabilities)
    serve(work, index, probabilities, classes, model.pool.concepts[seat].id)
    if classes > 1:
        doubt = work.rankings[index, 1].probability / work.rankings[index, 0].probability
    choose(model.choice[0], work, index, doubt)
    if classes > 0:
        keep_opinions(model.served, step, seat, opinions, movement)


@part
def _learn_from_served(model: Model, scratch: Scratch, work: Work, index: int, number: int) -> None:
    step, opinions = work.steps[index], scratch.opinions[:OPINIONS]
    note_label(model.context, step.label, step.classes)
    at = take_opinions(model.served, step, opinions)
    if at != NOT_KEPT:
        place, movement = model.served.places[at], model.served.movements[at]
        learn_trend(
            model.context, movement, step.label, scratch.point[: len(movement)], scratch.scores[0, : step.classes]
        )
        active = model.pool.ledger[0].active
        if place.seat != active and SKIP_STALE == 2:
            terms = recall(model.examples, number, scratch)
            _consult(model, active, terms, np.int64(step.classes), scratch)
            level(opinions, np.int64(step.classes))
        if step.label < place.classes and (SKIP_STALE != 1 or place.seat == active):
            learn_blend(model.blend, opinions, step.label, scratch.scores[0, : place.classes], scratch.layers)
        place.classes = 0


@part
def _learn(model: Model, scratch: Scratch, work: Work, index: int) -> int:
    step, examples, ledger = work.steps[index], model.examples, model.pool.ledger[0]
    classes, verdict = np.int64(step.classes), QUIET
    if step.is_correction:
        correct(model.committees, examples, step)
    number = keep(examples, work, step)
    if not step.is_correction:
        _learn_from_served(model, scratch, work, index, number)
        ledger.latest_position = step.position
        if step.position >= ledger.from_position:
            verdict = weigh(
                model.pool, model.committees, examples, number, step, work.tickets[step.slot].reason, scratch
            )
    learn(model.committees, GENERALIST, examples, number, classes, scratch)

    if model.pool.watches[ledger.active].held == 0 and verdict < DRIFT:
        for cleared in range(max(ledger.taught, oldest_in_full(examples)), number + 1):
            if entry_of(examples, cleared).position >= ledger.from_position:
                learn(model.committees, ledger.active, examples, cleared, classes, scratch)
        ledger.taught = number + 1
        ledger.dissent += step.position >= ledger.voted_at
        if ledger.dissent >= MOST_DISSENT:
            ledger.serving = ledger.active
    return verdict


@whole
def advance(model: Model, scratch: Scratch, work: Work, start: int, stop: int) -> tuple[int, int]:
    """Returns the index of the first step not done, and why it stopped there."""
    tally = model.examples.tally[0]
    for index in range(start, stop):
        step = work.steps[index]
        if tally.count >= tally.survey_at:
            return index, NEEDS_ROOM
        if step.kind == PREDICT:
            if not (finds_signals(model.inputs, step) and has_place(model.served, step)):
                return index, NEEDS_ROOM
            _predict(model, scratch, work, index)
            if observe_instance(model.inputs, work, step):
                return index + 1, INPUTS_SHIFTED
        else:
            if not finds_room(model.examples.log, step):
                return index, NEEDS_ROOM
            verdict = _learn(model, scratch, work, index)
            if verdict != QUIET:
                return index + 1, verdict
    return stop, QUIET
