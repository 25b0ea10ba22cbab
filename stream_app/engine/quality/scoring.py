"""The last stage of a batch: notes each prediction as served, and scores the served one when its label comes."""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, fast_kernel, part, record
from stream_app.core.decisions import PROBABILITY_SCALE
from stream_app.core.instance_records import (
    DRIFT,
    NO_CLASS,
    NO_SHARE,
    SHARES,
    THE_CARRIED,
    UNCERTAIN,
    UNSERVED,
    is_denial,
    share_of,
)
from stream_app.core.steps import MOST_INDICATORS, RANKED_CLASSES, StepBatch
from stream_app.engine.carried import other_class
from stream_app.engine.memory.join_state import ARRIVED, LABELLED
from stream_app.engine.models.directory import Directory
from stream_app.engine.quality.class_windows import (
    ENOUGH_OF_EACH,
    MOST_LABELS,
    admit_label,
    count_label,
    log_loss,
)
from stream_app.engine.quality.scores import CARRIED, CHOSEN, DELAY_EDGES, EDGES, ORDINARY, OWN, WINDOWS, Scores

WINDOW_LABELS = 100
RECENT_PREDICTIONS = 1000
# Labels count as selective once chosen instances get them this many times as often as others do.
SELECTIVE_RATIO, SELECTIVE_AFTER = 1.5, 10

SERVED = record(
    event=np.int32,
    model=np.int32,
    concept=np.int32,
    position=np.int64,
    version=np.int64,
    time=np.int64,
    served=np.int32,  # a code
    confidence=np.float32,
    carried_confidence=np.float32,
    indicators=(np.float32, (MOST_INDICATORS,)),
    share_classes=(np.int16, (SHARES,)),
    share_odds=(np.uint16, (SHARES,)),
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
    is_null=np.bool_,  # it served no class and no probability
    delay=np.int64,
)


class ScoringArrays(NamedTuple):
    served: Array  # SERVED
    codes: Array  # int32[prediction, rank]
    probabilities: Array  # float64[prediction, rank]
    scored: Array  # SCORED
    listed: Array  # LISTED, with room for SHARES + 1: scratch


@part
def stratum_of(reason: int) -> int:
    return CHOSEN if reason in (UNCERTAIN, DRIFT) else ORDINARY


@part
def chosen_weight(ordinary_labels: float, chosen_labels: float, chosen_share: float) -> float:
    """What a chosen instance's label counts for beside another's, as chosen ones lean to hard cases."""
    ordinary, chosen = ordinary_labels * chosen_share, chosen_labels * (1 - chosen_share)
    return ordinary / chosen if chosen_labels >= SELECTIVE_AFTER and chosen > SELECTIVE_RATIO * ordinary else 1.0


@part
def _list_probabilities(
    instance: Record, is_carried: bool, directory: Directory, pair: Record, sequence: int, listed: Array
) -> int:
    """Those that the record kept of one source's prediction. Returns their count."""
    codes, count = directory.class_codes[instance.model], 0
    start, stop = (0, instance.carried_shares) if is_carried else (instance.carried_shares, SHARES)
    if not is_carried and instance.served != NO_CLASS:
        listed[0].code, listed[0].probability, count = codes[instance.served], instance.confidence, 1
    for at in range(start, stop):
        if instance.share_odds[at] != NO_SHARE:
            label = instance.share_classes[at]
            listed[count].code = codes[label] if label >= 0 else instance.carried
            listed[count].probability = share_of(instance, at)
            count += 1
    other = other_class(pair, listed[0].code, sequence) if count == 1 else NO_CLASS
    if other != NO_CLASS:
        listed[1].code, listed[1].probability, count = other, 1 - listed[0].probability, 2
    return count


@part
def _estimate(serving: Record, served: Record, listed: Array, estimates: Array) -> None:
    """What the probabilities say of quality, with no label. A class's sums halve once they hold enough of it."""
    serving.predictions[stratum_of(served.reason)] += 1
    predictions = serving.predictions[ORDINARY] + serving.predictions[CHOSEN]
    serving.recent_chosen += (stratum_of(served.reason) - serving.recent_chosen) / min(predictions, RECENT_PREDICTIONS)
    serving.concept = served.concept
    if not math.isnan(served.confidence):
        serving.confident += 1
        span = min(serving.confident, RECENT_PREDICTIONS)
        serving.recent_confidence += (served.confidence - serving.recent_confidence) / span
    for entry in listed:
        estimate, age = estimates[entry.code], predictions - estimates[entry.code].halved_at
        if age >= MOST_LABELS or (2 * age >= RECENT_PREDICTIONS and estimate.expected >= 2 * ENOUGH_OF_EACH):
            estimate.served, estimate.right = estimate.served / 2, estimate.right / 2
            estimate.expected, estimate.halved_at = estimate.expected / 2, predictions
        estimate.expected += entry.probability
        if entry.code == served.served:
            estimate.served, estimate.right = estimate.served + 1, estimate.right + entry.probability


@part
def _publish(
    step_batch: StepBatch, place: int, directory: Directory, serves_carried: bool, results: ScoringArrays, at: int
) -> None:
    """Copy a step's answer to the results."""
    step, served = step_batch.steps[place], results.served[at]
    instance, class_codes = step_batch.instance_records[step.slot], directory.class_codes[step.model]
    served.event, served.model, served.concept = step.event, step.model, step.concept
    served.position, served.version, served.time, served.reason = step.position, step.version, step.time, step.reason
    served.carried_confidence = step.carried_confidence
    for indicator in range(MOST_INDICATORS):
        served.indicators[indicator] = step.indicators[indicator]
    for share in range(SHARES):
        served.share_classes[share], served.share_odds[share] = (
            instance.share_classes[share],
            instance.share_odds[share],
        )
    codes, probabilities, ranking = results.codes[at], results.probabilities[at], step_batch.rankings[place]
    if serves_carried:
        served.served = NO_CLASS if is_denial(instance) else instance.carried
        served.confidence, served.ranked = step.carried_confidence, instance.carried_shares > 0
        codes[0] = instance.carried
        probabilities[0] = 1 - np.float64(served.confidence) if is_denial(instance) else served.confidence
        return
    served.served = NO_CLASS if instance.served == NO_CLASS else class_codes[instance.served]
    served.confidence, rank = instance.confidence, 0
    while rank < RANKED_CLASSES and ranking[rank].label != NO_CLASS:
        codes[rank], probabilities[rank] = class_codes[ranking[rank].label], ranking[rank].probability
        rank += 1
    served.ranked = rank


@part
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
            hits.labelled = hits.right = hits.ranked = hits.loss = 0
    serving.window_labels, serving.last_labelled_at = serving.window_labels + 1, match.sequence
    return serving.window % WINDOWS


@part
def _add(hits: Record, sign: int, is_right: bool, is_ranked: bool, loss: float) -> None:
    hits.labelled += sign
    hits.right += sign * is_right
    hits.ranked += sign * is_ranked
    hits.loss += sign * loss


@part
def _count_hits(
    scores: Scores, scored: Record, window: int, source: int, listed: Array, served: int, label: int, sign: int
) -> None:
    stratum, classes = stratum_of(scored.reason), scores.serving[scored.model].labelled_classes
    loss = log_loss(listed, label, classes, 1 / PROBABILITY_SCALE) if len(listed) > 0 else 0.0
    _add(scores.hits[scored.model, source, stratum], sign, served == label, len(listed) > 0, loss)
    if window >= 0:
        _add(scores.windows[scored.model, window, source, stratum], sign, served == label, len(listed) > 0, loss)
    counts = scores.classes[label, source, stratum]
    counts.labelled += sign
    counts.right += sign * (served == label)
    counts.null += sign * (served == NO_CLASS and len(listed) == 0)
    if served != NO_CLASS:
        scores.classes[served, source, stratum].served += sign


@part
def _weight_of(scores: Scores, scored: Record) -> float:
    if stratum_of(scored.reason) == ORDINARY:
        return 1.0
    hits, predictions = scores.hits[scored.model, OWN], scores.serving[scored.model].predictions
    share = predictions[CHOSEN] / max(1, predictions[ORDINARY] + predictions[CHOSEN])
    return chosen_weight(float(hits[ORDINARY].labelled), float(hits[CHOSEN].labelled), share)


@part
def _carried_class(instance: Record, label: int, pair: Record, sequence: int) -> int:
    """A prediction of any class but one is right whenever that one is not the label."""
    if not is_denial(instance):
        return instance.carried
    return label if label != instance.carried else other_class(pair, label, sequence)


@part
def _score(
    match: Record,
    step_batch: StepBatch,
    directory: Directory,
    serves_carried: bool,
    scores: Scores,
    scored: Record,
    scratch: Array,
) -> None:
    instance, pair = step_batch.instance_records[match.slot], scores.pairs[match.model]
    first_labelled_at, is_first = step_batch.outcomes[match.slot].closed_at, match.replaced == NO_CLASS
    scored.event, scored.model, scored.position = match.event, match.model, instance.position
    scored.label, scored.replaced, scored.reason = match.code, match.replaced, instance.reason
    scored.confidence, scored.delay = instance.confidence, match.time - instance.time
    scored.served = NO_CLASS if instance.served < 0 else directory.class_codes[match.model, instance.served]
    scored.carried = _carried_class(instance, match.code, pair, first_labelled_at)
    own, scored.served = scored.served, scored.carried if serves_carried else scored.served
    scores.serving[match.model].labelled_classes += not scores.estimates[match.code].has_label
    scores.estimates[match.code].has_label = True
    window, weight = _window_for(scores, match, first_labelled_at), _weight_of(scores, scored)
    for source in range(1 + (instance.carried != NO_CLASS)):
        is_carried = serves_carried or source == CARRIED
        classes = scores.own_windows if source == OWN else scores.carried_windows
        listed = scratch[: _list_probabilities(instance, is_carried, directory, pair, first_labelled_at, scratch)]
        if source == OWN:
            scored.is_null = scored.served == NO_CLASS and len(listed) == 0
        for turn in range(1 if is_first else 2):
            label, sign = (match.code, 1) if turn == 0 else (match.replaced, -1)
            served = _carried_class(instance, label, pair, first_labelled_at) if is_carried else own
            _count_hits(scores, scored, window, source, listed, served, label, sign)
            if served != NO_CLASS or len(listed) > 0:
                if is_first:
                    admit_label(
                        classes, scores.totals[match.model, source], listed, served, label, weight, match.sequence
                    )
                count_label(classes, EDGES, listed, served, label, sign * weight, first_labelled_at)
    if is_first:
        bucket = 0
        while bucket < len(DELAY_EDGES) and scored.delay > DELAY_EDGES[bucket]:
            bucket += 1
        scores.delays[bucket] += 1
        scores.delays[-1] += scored.delay


@fast_kernel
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
        if match.kind in (ARRIVED, LABELLED) and step_batch.instance_records[match.slot].reason == UNSERVED:
            continue
        if match.kind == ARRIVED:
            served, instance = results.served[predictions], step_batch.instance_records[match.slot]
            is_passed_on = serves_carried or instance.served == THE_CARRIED
            _publish(step_batch, places[at], directory, is_passed_on, results, predictions)
            pair, listed = scores.pairs[match.model], results.listed
            count = _list_probabilities(instance, is_passed_on, directory, pair, match.sequence, listed)
            _estimate(scores.serving[match.model], served, listed[:count], scores.estimates)
            predictions, requests = predictions + 1, requests + (served.reason != 0)
        elif match.kind != LABELLED:
            unmatched += 1
        elif step_batch.instance_records[match.slot].position >= directory.models[match.model].learnable_from:
            is_passed_on = serves_carried or step_batch.instance_records[match.slot].served == THE_CARRIED
            _score(match, step_batch, directory, is_passed_on, scores, results.scored[labels], results.listed)
            labels += 1
    return predictions, labels, requests, unmatched
