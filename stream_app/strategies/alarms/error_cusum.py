"""Detects a rise in errors: Page's CUSUM of the likelihood ratio between a higher error rate and the baseline.

Each prediction is compared with the baseline of its own group, which is set by its confidence and by why its label
was requested. Asking for more hard labels therefore looks like no change at all. Evidence is discounted where errors
come in runs. Labels are pending while they may be from after a change, and the baseline learns nothing from them.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, fast_kernel, part, record
from stream_app.core.instance_records import UNCERTAIN
from stream_app.core.state.layout import (
    RecordArray,
)

CONFIDENCE_BANDS = 4
GROUPS = 2 * CONFIDENCE_BANDS
RISES = (0.1, 0.4)  # the two rises looked for, as the share of right predictions that turn wrong
LOWEST_RATE = 0.005  # bounds what one error can prove
REMEMBERED_LABELS = 500  # by a baseline: more are more exact, and lag behind a model that improves
ACCEPT_BELOW = 2.0  # evidence under which pending labels join the baseline: higher lets a slow change in
MOST_PENDING = 600  # labels, after which a rise too small to prove becomes the baseline
WARNING_SHARE = 0.65  # of the threshold: lower warns sooner, and more often in vain

QUIET, WARNING, CLEARED, DRIFT = range(4)

ERROR_CUSUM = record(
    baseline_labels=(np.float32, GROUPS),
    baseline_errors=(np.float32, GROUPS),
    pending_labels=(np.float32, GROUPS),
    pending_errors=(np.float32, GROUPS),
    # For each rise: its evidence, and the labels since that was last 0.
    evidence=(np.float64, len(RISES)),
    labels=(np.int32, len(RISES)),
    errors=(np.int32, len(RISES)),
    expected_errors=(np.float32, len(RISES)),
    pending=np.int32,
    is_warning=np.bool_,
    last_residual=np.float32,
    residual_squares=np.float32,
    residual_products=np.float32,
    pending_squares=np.float32,
    pending_products=np.float32,
)


class Rise(NamedTuple):
    """The labels since the change: how many, the error rate that was expected of them, and the one that they had."""

    labels: int
    before: float
    after: float
    evidence: float


def cusum_layout(length: int | str) -> RecordArray:
    names = (
        "baseline_labels baseline_errors pending_labels pending_errors evidence labels errors expected_errors pending "
        "is_warning last_residual residual_squares residual_products pending_squares pending_products"
    )
    return RecordArray(ERROR_CUSUM, names, length)


def threshold_for(labels_between_false_alarms: float) -> float:
    """A CUSUM of true likelihood ratios passes h by chance at most once in e^h labels."""
    return math.log(len(RISES) * labels_between_false_alarms)


def reset_baseline(cusums: Array) -> None:
    """Start again with no baseline rates. How much errors come in runs belongs to the stream, and is kept."""
    for name in ERROR_CUSUM.names or ():
        if name not in ("residual_squares", "residual_products"):
            cusums[name] = 0


def rise_of(cusum: Record) -> Rise:
    at = cusum["evidence"].argmax()
    labels = max(1, int(cusum["labels"][at]))
    rates = (float(cusum[name][at]) / labels for name in ("expected_errors", "errors"))
    return Rise(labels, next(rates), next(rates), float(cusum["evidence"][at]))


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
def baseline_rate(cusum: Record, group: int) -> float:
    """One standard error on the high side, so that a lucky start is not taken for the rule."""
    labels = cusum.baseline_labels[group] + 1.0
    rate = (cusum.baseline_errors[group] + 0.5) / labels
    return min(0.99, max(LOWEST_RATE, rate + math.sqrt(rate * (1 - rate) / (labels + 4))))


@part
def evidence_of_rise(rate: float, rise: float, is_wrong: bool) -> float:
    return math.log(1 + rise * (1 - rate) / rate) if is_wrong else math.log(1 - rise)


@part
def independence(cusum: Record) -> float:
    """What one label is worth, as a share of an independent one."""
    correlation = min(0.9, max(0.0, cusum.residual_products / (cusum.residual_squares + 3.0)))
    return (1 - correlation) / (1 + correlation)


@part
def _accept_pending(cusum: Record) -> None:
    for group in range(GROUPS):
        if cusum.pending_labels[group] > 0:
            labels = cusum.baseline_labels[group]
            # Early labels fade fast, as a young model soon leaves its first errors behind.
            fading = max(0.0, 1 - cusum.pending_labels[group] / min(REMEMBERED_LABELS, 2 * labels + 20))
            cusum.baseline_labels[group] = labels * fading + cusum.pending_labels[group]
            cusum.baseline_errors[group] = cusum.baseline_errors[group] * fading + cusum.pending_errors[group]
            cusum.pending_labels[group] = cusum.pending_errors[group] = 0
    fading = 1 - cusum.pending / (4 * REMEMBERED_LABELS)
    cusum.residual_squares = cusum.residual_squares * fading + cusum.pending_squares
    cusum.residual_products = cusum.residual_products * fading + cusum.pending_products
    cusum.pending = cusum.pending_squares = cusum.pending_products = 0


@fast_kernel
def clear_evidence(cusum: Record) -> None:
    """Drop the evidence and the pending labels, and keep the baseline rates."""
    for group in range(GROUPS):
        cusum.pending_labels[group] = cusum.pending_errors[group] = 0
    for at in range(len(RISES)):
        cusum.evidence[at] = cusum.labels[at] = cusum.errors[at] = cusum.expected_errors[at] = 0
    cusum.pending = cusum.pending_squares = cusum.pending_products = 0
    cusum.is_warning = False


@part
def observe_error(cusum: Record, threshold: float, group: int, is_wrong: bool, is_fair: bool) -> int:
    """Returns QUIET, WARNING, CLEARED or DRIFT. After a drift, call `reset_baseline` or `clear_evidence`.

    A label that is no fair sample (see `label_order`) can take evidence away, and adds none.
    """
    rate, weight = baseline_rate(cusum, group), independence(cusum) * (is_fair or not is_wrong)
    for at, rise in enumerate(RISES):
        cusum.evidence[at] += weight * evidence_of_rise(rate, rise, is_wrong)
        cusum.labels[at] += 1
        cusum.errors[at] += is_wrong
        cusum.expected_errors[at] += (cusum.baseline_errors[group] + 0.5) / (cusum.baseline_labels[group] + 1)
        if cusum.evidence[at] <= 0:
            cusum.evidence[at] = cusum.labels[at] = cusum.errors[at] = cusum.expected_errors[at] = 0
    cusum.pending_labels[group] += 1
    cusum.pending_errors[group] += is_wrong
    cusum.pending += 1

    residual = is_wrong - rate
    cusum.pending_squares += residual * residual
    cusum.pending_products += residual * cusum.last_residual
    cusum.last_residual = residual

    evidence = max(cusum.evidence[0], cusum.evidence[1])
    if evidence >= threshold:
        return DRIFT
    if evidence < ACCEPT_BELOW or cusum.pending >= MOST_PENDING:
        _accept_pending(cusum)
    was_warning = cusum.is_warning
    cusum.is_warning = evidence >= (ACCEPT_BELOW if was_warning else WARNING_SHARE * threshold)
    return QUIET if cusum.is_warning == was_warning else WARNING if cusum.is_warning else CLEARED
