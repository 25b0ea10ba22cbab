"""Layer 2, label by label: weighs the active concept against each sleeping one, and against something new."""

import math

from stream_app.core.compiled import Array, Record
from stream_app.core.compiled.whole_program import part
from stream_app.strategies.adaptive.arithmetic import best_of
from stream_app.strategies.adaptive.blend import blend_opinions, learn_blend
from stream_app.strategies.adaptive.concepts.pool import VACANT, Pool
from stream_app.strategies.adaptive.ensembles import MEMBERS, Committees, opine
from stream_app.strategies.adaptive.examples import Examples, recall
from stream_app.strategies.adaptive.scratch import Scratch
from stream_app.strategies.alarms.error_cusum import (
    DRIFT,
    RISES,
    evidence_of_rise,
    group_of,
    independence,
    observe_error,
    usual_rate,
)

OUTDONE = DRIFT + 1  # a verdict beside the error detector's: a sleeping concept is better
LEAST_PROBABILITY = 0.02  # bounds what one wrong label can prove
LEAD_TOLL = 0.03  # so that an equal concept gathers no lead by chance
SURE_FIT = 8.0  # evidence that a sleeper errs no more than it used to
FORESEEN = 0.2  # a label given less probability than this is a surprise
TRIAL_STRIDE = 8
MOST_TRIALS = 128
PLAIN_EXCESS = 6  # errors beyond its usual ones
STRIDE = 4  # work that can wait is done for one label in this many
YOUNG_BLEND = 500


@part
def _judge(pool: Pool, committees: Committees, seat: int, terms: Array, classes: int, scratch: Scratch) -> None:
    """Puts one concept's probabilities for the example in `scratch` into `scratch.scores`."""
    opinions, probabilities = scratch.opinions[:MEMBERS], scratch.scores[:classes]
    opine(committees, seat, terms, classes, scratch, opinions)
    blend_opinions(pool.blends[seat], opinions, probabilities)


@part
def _is_on_trial(concept: Record) -> bool:
    """A trial ends early for a concept that is plainly another."""
    return concept.trials < MOST_TRIALS and concept.trial_errors < concept.trial_usual_errors + PLAIN_EXCESS


@part
def weigh(
    pool: Pool, committees: Committees, examples: Examples, number: int, step: Record, reason: int, scratch: Scratch
) -> int:
    """Returns the verdict on the active concept, which has not learned this example yet."""
    active, label, classes = pool.ledger[0].active, step.label, int(step.classes)
    terms = recall(examples, number, scratch)
    probabilities, watch = scratch.scores[:classes], pool.watches[active]
    _judge(pool, committees, active, terms, classes, scratch)
    best, likelihood = best_of(probabilities), probabilities[label]
    is_wrong = best != label
    verdict = observe_error(watch, group_of(probabilities[best], reason), is_wrong)
    is_due = number % STRIDE == 0 or committees.progress[active].learned < YOUNG_BLEND
    if is_due and not (watch.is_warning and watch.held > 2):
        learn_blend(pool.blends[active], scratch.opinions[:MEMBERS], label, probabilities, scratch.layers)

    for seat, concept in enumerate(pool.concepts):
        # A label that the active concept foresaw can give no other much of a lead, so most are spared the work.
        is_surprise = likelihood < FORESEEN and (watch.held > 1 or (number + seat) % STRIDE == 0)
        is_trial = (number + seat) % TRIAL_STRIDE == 0 and watch.held == 0 and _is_on_trial(concept)
        if concept.id == VACANT or seat == active or not (is_surprise or is_trial or concept.lead > 1):
            continue
        _judge(pool, committees, seat, terms, classes, scratch)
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
