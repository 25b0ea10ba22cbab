"""Concept selection by labels: tests the active concept against each sleeping one, and against something new.

Each sleeping concept keeps a CUSUM of its log-likelihood ratio against the active one, as in SELeCT (arXiv 2408.09324).
"""

import math

from stream_app.core.compiled import Record, part
from stream_app.strategies.adaptive.arithmetic import argmax
from stream_app.strategies.adaptive.blend import blend_logits, clear_logits, learn_blend
from stream_app.strategies.adaptive.concepts.pool import VACANT, Pool
from stream_app.strategies.adaptive.ensembles import Ensembles
from stream_app.strategies.adaptive.inputs.rows import Row
from stream_app.strategies.adaptive.member import Query
from stream_app.strategies.adaptive.scopes import CONCEPT_INPUTS, predict_ensemble
from stream_app.strategies.adaptive.scratch import Scratch
from stream_app.strategies.alarms.error_cusum import (
    DRIFT,
    RISES,
    baseline_rate,
    evidence_of_rise,
    group_of,
    independence,
    observe_error,
)

OUTDONE = DRIFT + 1  # a verdict beside the error CUSUM's: a sleeping concept is better
LEAST_PROBABILITY = 0.02  # bounds what one wrong label can prove
RATIO_SLACK = 0.03  # taken off each label's log ratio, so that an equal concept gathers none by chance
SURE_FIT = 8.0  # evidence that a sleeping concept errs no more than it used to: higher wakes it later, and more surely
SURPRISE_BELOW = 0.2  # sleeping concepts are tried on labels given less probability than this: CPU for delay
SAMPLE_STRIDE, MOST_SAMPLES = 8, 128  # of the test for duplicates: CPU for certainty
PLAIN_EXCESS = 6  # errors beyond its baseline, which end that test early
STRIDE = 4  # work that can wait is done for one label in this many
YOUNG_BLEND = 500  # labels until a concept's own blend can wait


@part
def _predict(pool: Pool, ensembles: Ensembles, ensemble: int, row: Row, classes: int, scratch: Scratch) -> None:
    """Puts one concept's own probabilities into `scratch.scores`."""
    blend, logits = pool.blends[ensemble], scratch.logits[:CONCEPT_INPUTS]
    clear_logits(logits, classes)
    query = Query(ensemble, row, scratch.trend[:0], 0.0, blend, logits, scratch)
    predict_ensemble(ensembles.members, ensembles.absent, query, classes, 0)
    blend_logits(blend, logits, scratch.scores[:classes])


@part
def _may_be_duplicate(concept: Record) -> bool:
    return concept.samples < MOST_SAMPLES and concept.sample_errors < concept.sample_baseline_errors + PLAIN_EXCESS


@part
def select_concept(
    pool: Pool, ensembles: Ensembles, row: Row, number: int, step: Record, reason: int, is_fair: bool, scratch: Scratch
) -> int:
    """Returns the verdict on the active concept, which has not learned example `number` yet."""
    active, label, classes = pool.state[0].active, int(step.label), int(step.classes)
    probabilities, cusum = scratch.scores[:classes], pool.cusums[active]
    _predict(pool, ensembles, active, row, classes, scratch)
    best, likelihood = argmax(probabilities), probabilities[label]
    is_wrong = best != label
    verdict = observe_error(cusum, pool.error_threshold, group_of(probabilities[best], reason), is_wrong, is_fair)
    is_due = number % STRIDE == 0 or ensembles.progress[active].learned < YOUNG_BLEND
    if is_due and not (cusum.is_warning and cusum.pending > 2):
        learn_blend(pool.blends[active], scratch.logits[:CONCEPT_INPUTS], label, probabilities, scratch.blend_steps)
    for ensemble, concept in enumerate(pool.concepts):
        # A label that the active concept expected can give no other a high ratio, so most are spared the work.
        is_surprise = likelihood < SURPRISE_BELOW and (
            cusum.pending > 1 or not is_fair or (number + ensemble) % STRIDE == 0
        )
        is_sample = (number + ensemble) % SAMPLE_STRIDE == 0 and cusum.pending == 0 and _may_be_duplicate(concept)
        if concept.id == VACANT or ensemble == active or not (is_surprise or is_sample or concept.log_ratio > 1):
            continue
        _predict(pool, ensembles, ensemble, row, classes, scratch)
        best, weight = argmax(probabilities), independence(cusum)
        ratio = (probabilities[label] + LEAST_PROBABILITY) / (likelihood + LEAST_PROBABILITY)
        rate = baseline_rate(pool.cusums[ensemble], group_of(probabilities[best], reason))
        if is_sample:
            concept.samples += 1
            concept.sample_errors += best != label
            concept.sample_baseline_errors += rate
            concept.sample_active_errors += is_wrong
        concept.log_ratio += weight * (math.log(ratio) - RATIO_SLACK)
        concept.fit = min(SURE_FIT, max(0.0, concept.fit - weight * evidence_of_rise(rate, RISES[-1], best != label)))
        concept.log_ratio_labels += 1
        if concept.log_ratio <= 0:
            concept.log_ratio = concept.fit = concept.log_ratio_labels = 0
        if concept.log_ratio >= pool.error_threshold and concept.fit >= SURE_FIT and is_fair and verdict != DRIFT:
            verdict = OUTDONE
    return verdict
