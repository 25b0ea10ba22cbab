"""Layer 2, label by label: weighs the active concept against each sleeping one, and against something new."""

import math
from typing import NamedTuple

import numpy as np

from stream_app.compiled import Array, Record, record
from stream_app.compiled.whole_program import part
from stream_app.detectors.error_rise import (
    DRIFT,
    RISES,
    evidence_of_rise,
    group_of,
    independence,
    observe_error,
    usual_rate,
)
from stream_app.learners.arithmetic import best_of, to_probabilities
from stream_app.learners.blend import blend_scores, learn_blend, level
from stream_app.learners.committee import MEMBERS, Committees, opine
from stream_app.learners.examples import Examples, recall
from stream_app.learners.scratch import Scratch

VACANT = 0
OUTDONE = DRIFT + 1  # a verdict beside the error detector's: a sleeping concept is better
LEAST_PROBABILITY = 0.02
LEAD_TOLL = 0.03
SURE_FIT = 8.0
FORESEEN = 0.2
TRIAL_STRIDE = 8
MOST_TRIALS = 128

CONCEPT = record(
    id=np.int32,  # VACANT if the seat is free
    lead_labels=np.int32,  # how many labels the lead was gathered over
    lead=np.float32,  # a CUSUM of its log-likelihood ratio against the active concept
    fit=np.float32,  # the same against something new, which is to say against its own errors having risen
    # A sample of the calm labels in the active concept's stay shows whether this one is its duplicate.
    trials=np.int32,
    trial_errors=np.int32,
    trial_usual_errors=np.float32,
    trial_active_errors=np.int32,
    left_at=np.int64,  # the number of examples when it last went to sleep; 0 if it never has
)
LEDGER = record(
    active=np.int64,  # the seat of the concept that the arriving labels belong to
    serving=np.int64,  # the seat of the one that predicts, which the inputs may have put ahead of the labels
    from_position=np.int64,  # labels of earlier instances are not the active concept's
    taught=np.int64,  # it has learned its examples before this one; the rest are under suspicion
    voted_at=np.int64,  # the position from which the inputs chose the serving concept
    dissent=np.int64,  # calm labels since then that have stayed with the active one
    latest_position=np.int64,
    concepts_made=np.int64,
)


class Concepts(NamedTuple):
    """The arrays after `ledger` go by seat, as the committees do. Seat 0 is the generalist's, and stays vacant here."""

    ledger: Array
    concepts: Array
    watches: Array  # ERROR_RISE
    blends: Array


@part
def judge(pool: Concepts, committees: Committees, seat: int, terms: Array, classes: int, scratch: Scratch) -> None:
    """Puts one concept's probabilities for the example in `scratch` into its first row of scores."""
    opinions, probabilities = scratch.opinions[:MEMBERS], scratch.scores[0, :classes]
    opine(committees, seat, terms, classes, scratch, opinions)
    level(opinions, classes)
    blend_scores(pool.blends[seat], opinions, probabilities)
    to_probabilities(probabilities)


@part
def weigh(
    pool: Concepts, committees: Committees, examples: Examples, number: int, step: Record, reason: int, scratch: Scratch
) -> int:
    """Returns the verdict on the active concept, which has not learned this example yet."""
    active, label, classes = pool.ledger[0].active, step.label, np.int64(step.classes)
    terms = recall(examples, number, scratch)
    probabilities, watch = scratch.scores[0, :classes], pool.watches[active]
    judge(pool, committees, active, terms, classes, scratch)
    best, likelihood = best_of(probabilities), probabilities[label]
    is_wrong = best != label
    verdict = observe_error(watch, group_of(probabilities[best], reason), is_wrong)
    if watch.held <= 2 or not watch.is_warning:
        learn_blend(pool.blends[active], scratch.opinions[:MEMBERS], label, probabilities, scratch.layers)

    for seat, concept in enumerate(pool.concepts):
        # A label that the active concept foresaw can give no other much of a lead, so most are spared the work.
        is_trial = (number + seat) % TRIAL_STRIDE == 0 and concept.trials < MOST_TRIALS and watch.held == 0
        if concept.id == VACANT or seat == active or not (is_trial or concept.lead > 0 or likelihood < FORESEEN):
            continue
        judge(pool, committees, seat, terms, classes, scratch)
        best, worth = best_of(probabilities), independence(watch)
        ratio = (probabilities[label] + LEAST_PROBABILITY) / (likelihood + LEAST_PROBABILITY)
        rate = usual_rate(pool.watches[seat], group_of(probabilities[best], reason))
        if is_trial:
            concept.trials += 1
            concept.trial_errors += best != label
            concept.trial_usual_errors += rate
            concept.trial_active_errors += is_wrong
        concept.lead += worth * (math.log(ratio) - LEAD_TOLL)
        concept.fit = min(SURE_FIT, max(0.0, concept.fit - worth * evidence_of_rise(rate, RISES[-1], best != label)))
        concept.lead_labels += 1
        if concept.lead <= 0:
            concept.lead = concept.fit = concept.lead_labels = 0
        if concept.lead >= watch.threshold and concept.fit >= SURE_FIT and verdict != DRIFT:
            verdict = OUTDONE
    return verdict
