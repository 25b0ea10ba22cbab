"""Corrects for labels whose delay depends on their class (Chapelle, 2014, sets out the problem).

The labels so far then hold too many of the quick class, above all for kinds of instance that are new. A class's true
share is its labels over the instances that have waited as long as its labels take. Where one class's labels overtake
another's, offsets steer the mean probability of each to that share. Delays are counted in instances.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, grown, part, record, single
from stream_app.core.instance_records import NOT_REQUESTED, UNSERVED
from stream_app.core.state.layout import RecordArray, stored
from stream_app.strategies.adaptive.arithmetic import softmax
from stream_app.strategies.adaptive.tabular.stack import CARRIED

# A class is corrected if its labels lag more or less than the others' by this many standard errors,
LEAST_ERRORS = 4.0
LEAST_LAG = 1000.0  # and lags differ by this many instances, as fewer hardly bias the members' thousands of labels
REMEMBERED_DELAYS = 6.0  # a class's labels are halved after this many of its delays: more are steadier, and slower
REMEMBERED_LABELS = 400.0
STEERING_LAGS = 0.5  # how long an offset takes to follow. Shorter also flattens real changes in the share,
STEERING_INSTANCES = 200.0  # so it takes at least this many instances of the class.
WIDEST_OFFSET = 6.0
REVIEW_EVERY = 16  # labels

STACKED = CARRIED  # the stack's inputs before this one have an offset each, and so does its output

ARRIVALS = record(
    instances=np.int64,
    labels=np.int64,
    requested=np.float64,  # the share of the labels
    latest=np.int64,  # the latest instance that has a label
    front=np.int64,  # the same before the present run of labels. A label's lag is its distance behind this.
    run_at=np.int64,
    one_sided_until=np.int64,  # until then, the predictions since steering began have only their quick labels
    is_steering=np.bool_,
)
CLASS_ARRIVALS = record(
    labels=np.float64,
    counted_from=np.float64,  # as if they were the labels of the instances from this one on
    mean_delay=np.float64,
    mean_lag=np.float64,
    lag_variance=np.float64,
    share=np.float64,
    span=np.float64,  # of its steering, in instances
    steered_from=np.int64,
    steered_until=np.int64,
    offsets=(np.float64, STACKED + 1),
)


@stored(
    totals=RecordArray(ARRIVALS, "instances labels requested latest front run_at one_sided_until is_steering", 1),
    classes=RecordArray(
        CLASS_ARRIVALS,
        "labels counted_from mean_delay mean_lag lag_variance share span steered_from steered_until offsets",
        None,
    ),
)
class LabelDelays(NamedTuple):
    totals: Array
    classes: Array

    @classmethod
    def create(cls) -> LabelDelays:
        return cls(single(ARRIVALS), np.zeros(0, CLASS_ARRIVALS))

    def reserved(self, classes: int) -> LabelDelays:
        return LabelDelays(self.totals, grown(self.classes, classes))


@part
def _exposure(totals: Record, arrivals: Record) -> float:
    """The instances whose labels would have come by now, had they been of this class."""
    return max(1.0, totals.instances - arrivals.counted_from - arrivals.mean_delay)


@part
def _review(totals: Record, classes: Array) -> None:
    """A correction outlasts its evidence, as mean lags can cross while they still differ for each kind of instance."""
    labels = lags = squares = rates = 0.0
    for one in classes:
        labels, lags = labels + one.labels, lags + one.labels * one.mean_lag
        squares += one.labels * (one.lag_variance + one.mean_lag**2)
        rates += one.labels / _exposure(totals, one)
    deviation, now = math.sqrt(max(0.0, squares / labels - (lags / labels) ** 2)), totals.instances
    was_steering, totals.is_steering = totals.is_steering, False
    for one in classes:
        one.share, others = one.labels / _exposure(totals, one) / rates, labels - one.labels
        if min(one.labels, others) > 0.5 and totals.requested < 0.5:
            gap = abs(one.mean_lag - (lags - one.labels * one.mean_lag) / others)
            is_sure, reach = (
                gap > LEAST_ERRORS * deviation * math.sqrt(1 / one.labels + 1 / others),
                max(gap, deviation),
            )
            if is_sure and reach > min(LEAST_LAG, 32 + now / 10):
                if not was_steering:
                    totals.one_sided_until = now + int(reach)
                one.steered_from = one.steered_from if now < one.steered_until else now
                one.span, one.steered_until = STEERING_LAGS * reach, now + int(REMEMBERED_DELAYS * reach)
        totals.is_steering |= now < one.steered_until


@part
def observe_delay(delays: LabelDelays, step: Record, reason: int) -> None:
    """A label that is older than these counts, as after an upgrade, is left out."""
    totals, own, delay = delays.totals[0], delays.classes[step.label], step.seen - 1 - step.position
    if delay >= totals.instances:
        return
    if step.is_correction:
        delays.classes[step.replaced].labels = max(0.0, delays.classes[step.replaced].labels - 1)
    if step.seen != totals.run_at:
        totals.front, totals.run_at = totals.latest, step.seen
    totals.labels, totals.latest = totals.labels + 1, max(totals.latest, step.position)
    totals.requested += ((NOT_REQUESTED != reason != UNSERVED) - totals.requested) / min(
        totals.labels, REMEMBERED_LABELS
    )
    own.labels += 1
    own.mean_delay += (delay - own.mean_delay) / own.labels
    lag = max(0, totals.front - step.position)
    distance = lag - own.mean_lag
    own.mean_lag += distance / own.labels
    own.lag_variance += (distance * (lag - own.mean_lag) - own.lag_variance) / own.labels
    exposure = _exposure(totals, own)
    if own.labels > REMEMBERED_LABELS and exposure > REMEMBERED_DELAYS * own.mean_delay + LEAST_LAG:
        own.labels, own.counted_from = own.labels / 2, own.counted_from + exposure / 2
    if totals.labels % REVIEW_EVERY == 0 or own.labels < REVIEW_EVERY:
        _review(totals, delays.classes[: step.classes])


@part
def only_one_class_is_labelled(delays: LabelDelays, classes: int) -> bool:
    """As with chargebacks: its labels come unrequested, and most instances that have waited far longer have none."""
    if classes != 1 or delays.totals[0].requested >= 0.5:
        return False
    only = delays.classes[0]
    return bool(0 < 2 * only.labels < _exposure(delays.totals[0], only) - only.mean_delay - 8)


@part
def add_offsets(delays: LabelDelays, source: int, logits: Array) -> None:
    for label in range(len(logits) if delays.totals[0].is_steering else 0):
        one = delays.classes[label]
        logits[label] += one.offsets[source] if delays.totals[0].instances < one.steered_until else 0.0


@part
def _steer_source(delays: LabelDelays, source: int, probabilities: Array) -> None:
    """A stochastic Newton step, which is long at first."""
    now = delays.totals[0].instances
    for label, probability in enumerate(probabilities):
        one = delays.classes[label]
        variance = one.share * (1 - one.share)
        span = min(max(one.span * variance, STEERING_INSTANCES), 4 + (now - one.steered_from) * variance)
        offset = one.offsets[source] + (one.share - probability) / span if now < one.steered_until else 0.0
        one.offsets[source] = min(WIDEST_OFFSET, max(-WIDEST_OFFSET, offset))


@part
def steer(delays: LabelDelays, logits: Array, probabilities: Array) -> None:
    """From the stack's inputs, which it overwrites, and the probabilities that were served."""
    _steer_source(delays, STACKED, probabilities)
    for source in range(STACKED):
        softmax(logits[source, : len(probabilities)])
        _steer_source(delays, source, logits[source, : len(probabilities)])
