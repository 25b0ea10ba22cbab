"""Detects a rise in errors: Page's CUSUM of the likelihood ratio between a higher error rate and the usual one.

Each prediction is compared with the usual rate of its own group, which is set by its confidence and by why its
label was requested. Asking for more hard labels therefore looks like no change at all. Evidence is discounted
where errors come in runs, and the usual rates learn nothing from labels that are still under suspicion.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, record, single
from stream_app.core.compiled.whole_program import part, whole
from stream_app.core.instance_records import UNCERTAIN

CONFIDENCE_BANDS = 4
GROUPS = 2 * CONFIDENCE_BANDS
RISES = (0.1, 0.4)  # the two rises looked for, as the share of right predictions that turn wrong
LOWEST_RATE = 0.005
REMEMBERED_LABELS = 500
CALM_BELOW = 2.0
LONGEST_SUSPICION = 600
WARNING_SHARE = 0.65
QUIET, WARNING, CLEARED, DRIFT = range(4)

ERROR_RISE = record(
    threshold=np.float64,
    usual_labels=(np.float32, GROUPS),
    usual_errors=(np.float32, GROUPS),
    held_labels=(np.float32, GROUPS),
    held_errors=(np.float32, GROUPS),
    # For each rise: its evidence, and the labels since that was last 0.
    evidence=(np.float64, len(RISES)),
    labels=(np.int32, len(RISES)),
    errors=(np.int32, len(RISES)),
    expected_errors=(np.float32, len(RISES)),
    held=np.int32,
    is_warning=np.bool_,
    last_residual=np.float32,
    residual_squares=np.float32,
    residual_products=np.float32,
    held_squares=np.float32,
    held_products=np.float32,
)


class Rise(NamedTuple):
    """The labels under suspicion: how many, the error rate that was expected of them, and the one that they had."""

    labels: int
    before: float
    after: float
    evidence: float


def new_watch(labels_between_false_alarms: float) -> Array:
    """A CUSUM of true likelihood ratios passes h by chance at most once in e^h labels."""
    return single(ERROR_RISE, threshold=math.log(len(RISES) * labels_between_false_alarms))


def renew(watches: Array) -> None:
    """Start again with no usual rates. How much errors come in runs belongs to the stream, and is kept."""
    for name in ERROR_RISE.names or ():
        if name not in ("threshold", "residual_squares", "residual_products"):
            watches[name] = 0


def rise_of(watch: Record) -> Rise:
    at = watch["evidence"].argmax()
    labels = max(1, int(watch["labels"][at]))
    rates = (float(watch[name][at]) / labels for name in ("expected_errors", "errors"))
    return Rise(labels, next(rates), next(rates), float(watch["evidence"][at]))


@part
def group_of(confidence: float, reason: int) -> int:
    """A confidence of NaN, for a prediction that has none, is in the lowest band."""
    return (
        int(confidence > 0.6)
        + int(confidence > 0.8)
        + int(confidence > 0.93)
        + CONFIDENCE_BANDS * (reason == UNCERTAIN)
    )


@part
def usual_rate(watch: Record, group: int) -> float:
    """One standard error on the high side, so that a lucky start is not taken for the rule."""
    labels = watch.usual_labels[group] + 1.0
    rate = (watch.usual_errors[group] + 0.5) / labels
    return min(0.99, max(LOWEST_RATE, rate + math.sqrt(rate * (1 - rate) / (labels + 4))))


@part
def evidence_of_rise(rate: float, rise: float, is_wrong: bool) -> float:
    return math.log(1 + rise * (1 - rate) / rate) if is_wrong else math.log(1 - rise)


@part
def independence(watch: Record) -> float:
    """What one label is worth, as a share of an independent one."""
    correlation = min(0.9, max(0.0, watch.residual_products / (watch.residual_squares + 3.0)))
    return (1 - correlation) / (1 + correlation)


@part
def _accept_held(watch: Record) -> None:
    for group in range(GROUPS):
        if watch.held_labels[group] > 0:
            labels = watch.usual_labels[group]
            # Early labels fade fast, as a young model soon leaves its first errors behind.
            fading = max(0.0, 1 - watch.held_labels[group] / min(REMEMBERED_LABELS, 2 * labels + 20))
            watch.usual_labels[group] = labels * fading + watch.held_labels[group]
            watch.usual_errors[group] = watch.usual_errors[group] * fading + watch.held_errors[group]
            watch.held_labels[group] = watch.held_errors[group] = 0
    fading = 1 - watch.held / (4 * REMEMBERED_LABELS)
    watch.residual_squares = watch.residual_squares * fading + watch.held_squares
    watch.residual_products = watch.residual_products * fading + watch.held_products
    watch.held = watch.held_squares = watch.held_products = 0


@whole
def forget_suspicion(watch: Record) -> None:
    """Drop the evidence and the labels under suspicion, and keep the usual rates."""
    for group in range(GROUPS):
        watch.held_labels[group] = watch.held_errors[group] = 0
    for at in range(len(RISES)):
        watch.evidence[at] = watch.labels[at] = watch.errors[at] = watch.expected_errors[at] = 0
    watch.held = watch.held_squares = watch.held_products = 0
    watch.is_warning = False


@part
def observe_error(watch: Record, group: int, is_wrong: bool) -> int:
    """Returns QUIET, WARNING, CLEARED or DRIFT. After a drift, call `renew` or `forget_suspicion`."""
    rate, worth = usual_rate(watch, group), independence(watch)
    for at, rise in enumerate(RISES):
        watch.evidence[at] += worth * evidence_of_rise(rate, rise, is_wrong)
        watch.labels[at] += 1
        watch.errors[at] += is_wrong
        watch.expected_errors[at] += (watch.usual_errors[group] + 0.5) / (watch.usual_labels[group] + 1)
        if watch.evidence[at] <= 0:
            watch.evidence[at] = watch.labels[at] = watch.errors[at] = watch.expected_errors[at] = 0
    watch.held_labels[group] += 1
    watch.held_errors[group] += is_wrong
    watch.held += 1

    residual = is_wrong - rate
    watch.held_squares += residual * residual
    watch.held_products += residual * watch.last_residual
    watch.last_residual = residual

    evidence = max(watch.evidence[0], watch.evidence[1])
    if evidence >= watch.threshold:
        return DRIFT
    if evidence < CALM_BELOW or watch.held >= LONGEST_SUSPICION:
        _accept_held(watch)
    was_warning = watch.is_warning
    watch.is_warning = evidence >= (CALM_BELOW if was_warning else WARNING_SHARE * watch.threshold)
    return QUIET if watch.is_warning == was_warning else WARNING if watch.is_warning else CLEARED
