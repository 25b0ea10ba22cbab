"""The last stage of a batch: notes each prediction as served, and scores the served one when its label comes.

Counts are kept apart for the instances that a strategy chose to have labelled, which are not a fair sample.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, inline_kernel, kernel, record
from stream_app.core.instance_records import DRIFT, NO_CLASS, UNCERTAIN
from stream_app.core.state.layout import (
    RecordArray,
    Values,
    stored,
)
from stream_app.core.steps import MOST_INDICATORS, RANKED_CLASSES, StepBatch
from stream_app.engine.memory.join_state import ARRIVED, LABELLED
from stream_app.engine.models.directory import Directory

OWN, CARRIED = range(2)
SOURCES = STRATA = 2
ORDINARY, CHOSEN = range(STRATA)
WINDOWS, WINDOW_LABELS = 10, 100
RECENT_PREDICTIONS = 1000
DELAY_EDGES = np.array([1, 10, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400, 30 * 86_400]) * 1000

SERVING = record(
    predictions=(np.int64, (STRATA,)),
    recent_chosen=np.float64,  # these two are running means over about RECENT_PREDICTIONS
    recent_confidence=np.float64,
    confident=np.int64,  # predictions that had a probability
    window=np.int64,
    window_labels=np.int64,
    last_labelled_at=np.int64,
    concept=np.int64,
)
HITS = record(labelled=np.int64, right=np.int64)
CLASS_HITS = record(labelled=np.int64, served=np.int64, right=np.int64)

SERVED = record(
    event=np.int32,
    model=np.int32,
    slot=np.int32,
    concept=np.int32,
    position=np.int64,
    version=np.int64,
    time=np.int64,
    indicators=(np.float32, (MOST_INDICATORS,)),
    ranked=np.int8,  # how many classes have a probability
    reason=np.int8,
)
SCORED = record(
    event=np.int32,
    model=np.int32,
    position=np.int64,
    served=np.int32,  # these four are codes
    carried=np.int32,
    label=np.int32,
    replaced=np.int32,
    confidence=np.float32,
    reason=np.int8,
    delay=np.int64,
)


@stored(
    serving=RecordArray(
        SERVING,
        "predictions recent_chosen recent_confidence confident window window_labels last_labelled_at concept",
        "model",
    ),
    hits=RecordArray(HITS, "labelled right", "model", SOURCES, STRATA),
    windows=RecordArray(HITS, "labelled right", "model", WINDOWS, SOURCES, STRATA),
    window_starts=Values(np.int64, "model", WINDOWS),
    classes=RecordArray(CLASS_HITS, "labelled served right", None, SOURCES, STRATA),
    delays=Values(np.int64, len(DELAY_EDGES) + 2),
)
class Scores(NamedTuple):
    serving: Array  # SERVING by model
    hits: Array  # HITS[model, source, stratum]
    windows: Array  # HITS[model, window, source, stratum]: the latest labels
    window_starts: Array  # int64[model, window]: the number of each window's first event
    classes: Array  # CLASS_HITS[code, source, stratum]
    delays: Array  # int64: labels by DELAY_EDGES, then those beyond, then the sum of all delays


class ScoringArrays(NamedTuple):
    served: Array  # SERVED
    codes: Array  # int32[prediction, rank]
    probabilities: Array  # float64[prediction, rank]
    scored: Array  # SCORED


@inline_kernel
def stratum_of(reason: int) -> int:
    return CHOSEN if reason in (UNCERTAIN, DRIFT) else ORDINARY


@inline_kernel
def _count_served(serving: Record, reason: int, confidence: float) -> None:
    serving.predictions[stratum_of(reason)] += 1
    count = min(serving.predictions[ORDINARY] + serving.predictions[CHOSEN], RECENT_PREDICTIONS)
    serving.recent_chosen += (stratum_of(reason) - serving.recent_chosen) / count
    if not math.isnan(confidence):
        serving.confident += 1
        serving.recent_confidence += (confidence - serving.recent_confidence) / min(
            serving.confident, RECENT_PREDICTIONS
        )


@inline_kernel
def _publish(
    step_batch: StepBatch, place: int, directory: Directory, serves_carried: bool, results: ScoringArrays, at: int
) -> float:
    """Copy a step's answer to the results, and return its confidence."""
    step, served = step_batch.steps[place], results.served[at]
    served.event, served.model, served.slot, served.concept = step.event, step.model, step.slot, step.concept
    served.position, served.version, served.time, served.reason = step.position, step.version, step.time, step.reason
    for indicator in range(MOST_INDICATORS):
        served.indicators[indicator] = step.indicators[indicator]
    codes, probabilities, ranking = results.codes[at], results.probabilities[at], step_batch.rankings[place]
    if serves_carried:
        codes[0], probabilities[0] = step_batch.instance_records[step.slot].carried, step.carried_confidence
        served.ranked = not math.isnan(step.carried_confidence) and codes[0] != NO_CLASS
        return probabilities[0]
    codes[0], probabilities[0], rank = NO_CLASS, 0.0, 0
    while rank < RANKED_CLASSES and ranking[rank].label != NO_CLASS:
        codes[rank], probabilities[rank] = (
            directory.class_codes[step.model, ranking[rank].label],
            ranking[rank].probability,
        )
        rank += 1
    served.ranked = rank
    return probabilities[0]


@inline_kernel
def _window_for(scores: Scores, match: Record, first_labelled_at: int) -> int:
    """A first label goes to the open window. A correction goes to its first label's, or to none if that is gone."""
    serving, starts = scores.serving[match.model], scores.window_starts[match.model]
    if match.replaced != NO_CLASS:
        for age in range(min(WINDOWS, serving.window + 1)):
            if starts[(serving.window - age) % WINDOWS] <= first_labelled_at:
                return (serving.window - age) % WINDOWS
        return -1
    # Labels that expire together share an event, and must share a window for a correction to find it.
    if serving.window_labels >= WINDOW_LABELS and match.sequence > serving.last_labelled_at:
        serving.window, serving.window_labels = serving.window + 1, 0
        starts[serving.window % WINDOWS] = match.sequence
        for hits in scores.windows[match.model, serving.window % WINDOWS].flat:
            hits.labelled = hits.right = 0
    serving.window_labels, serving.last_labelled_at = serving.window_labels + 1, match.sequence
    return serving.window % WINDOWS


@inline_kernel
def _count_label(scores: Scores, scored: Record, window: int, source: int, served: int, label: int, sign: int) -> None:
    stratum, right = stratum_of(scored.reason), sign * (served == label)
    scores.hits[scored.model, source, stratum].labelled += sign
    scores.hits[scored.model, source, stratum].right += right
    if window >= 0:
        scores.windows[scored.model, window, source, stratum].labelled += sign
        scores.windows[scored.model, window, source, stratum].right += right
    scores.classes[label, source, stratum].labelled += sign
    scores.classes[label, source, stratum].right += right
    if served != NO_CLASS:
        scores.classes[served, source, stratum].served += sign


@inline_kernel
def _score(
    match: Record, step_batch: StepBatch, directory: Directory, serves_carried: bool, scores: Scores, scored: Record
) -> None:
    instance = step_batch.instance_records[match.slot]
    scored.event, scored.model, scored.position, scored.reason = (
        match.event,
        match.model,
        instance.position,
        instance.reason,
    )
    scored.label, scored.replaced, scored.carried = match.code, match.replaced, instance.carried
    scored.confidence, scored.delay, scored.served = instance.confidence, match.time - instance.time, NO_CLASS
    if serves_carried:
        scored.served = instance.carried
    elif instance.served != NO_CLASS:
        scored.served = directory.class_codes[match.model, instance.served]
    window = _window_for(scores, match, step_batch.outcomes[match.slot].closed_at)
    for source in range(SOURCES if instance.carried != NO_CLASS else 1):
        served = scored.served if source == OWN else instance.carried
        _count_label(scores, scored, window, source, served, match.code, 1)
        if match.replaced != NO_CLASS:
            _count_label(scores, scored, window, source, served, match.replaced, -1)
    if match.replaced == NO_CLASS:
        bucket = 0
        while bucket < len(DELAY_EDGES) and scored.delay > DELAY_EDGES[bucket]:
            bucket += 1
        scores.delays[bucket] += 1
        scores.delays[-1] += scored.delay


@kernel
def score(
    matches: Array,
    places: Array,
    step_batch: StepBatch,
    directory: Directory,
    serves_carried: bool,
    scores: Scores,
    results: ScoringArrays,
) -> tuple[int, int, int, int]:
    """Returns how many predictions, scored labels, label requests and unmatched labels the batch has."""
    predictions = labels = requests = unmatched = 0
    for at in range(len(matches)):
        match = matches[at]
        if match.kind == ARRIVED:
            step, serving = step_batch.steps[places[at]], scores.serving[match.model]
            _count_served(
                serving, step.reason, _publish(step_batch, places[at], directory, serves_carried, results, predictions)
            )
            serving.concept = step.concept
            predictions, requests = predictions + 1, requests + (step.reason != 0)
        elif match.kind != LABELLED:
            unmatched += 1
        elif step_batch.instance_records[match.slot].position >= directory.models[match.model].learnable_from:
            _score(match, step_batch, directory, serves_carried, scores, results.scored[labels])
            labels += 1
    return predictions, labels, requests, unmatched
