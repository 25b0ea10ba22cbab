"""Finds a rise in the errors of served predictions, in whatever order labels arrive: for each class, and over all.

Labels are counted in bins by their instance's position. The test is a likelihood ratio for one change point, in
which the labels that usually come and have not yet are taken to be right. Their order can then delay an alarm, and
cannot cause one. The ratio is divided by how much more the earlier bins varied than independent labels would.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, grown, part, record, single
from stream_app.core.state.layout import NOT_STORED, RecordArray, Values, stored
from stream_app.strategies.alarms.label_order import LABEL_ORDER, LABEL_ORDER_LAYOUT

OVERALL = 0  # the series of all labels; that of a class is its number plus 1
BINS, DROPPED_BINS = 64, 8
LABELS, ERRORS = range(2)
KEPT_LABELS = (4096, 512)  # over all, and of a class: more give a surer baseline, and place a change less exactly
FEWEST_LABELS = (256, 32)  # in a baseline
FEWEST_INSTANCES = 1024  # since a change: a recall that dips for fewer is no news
YOUNG_LABELS = (2000, 32)  # until then a model that learns calls rare classes too often, so their recall will fall
LEARNER_DOUBT = 1.4  # times the evidence, for the recall of a model that learns, which varies by itself
FEWEST_BINS = 8  # in a baseline, to show how much it varies
LEAST_RISE = (0.05, 0.25)  # as the share of right predictions that turn wrong
RARE = 0.2  # of the labels: a fall in a commoner class's recall shows in the errors over all

SERIES = record(
    start=np.int64,  # the position at which the first bin starts
    doublings=np.int64,  # a bin is 2 to this power wide
    front=np.int64,  # the latest position with a label
    labels=np.int64,  # in the bins
    too_late=np.int64,  # labels that came after their bin had been dropped
    from_position=np.int64,  # earlier instances are from before a drift, or from a young model
    ever=np.int64,  # labels
)
ERROR_RISE = record(
    series=np.int64, began=np.int64, latest=np.int64, width=np.int64, before=np.float64, after=np.float64
)


@stored(
    threshold=NOT_STORED,
    order=LABEL_ORDER_LAYOUT,
    series=RecordArray(SERIES, "start doublings front labels too_late from_position ever", "series"),
    bins=Values(np.int32, "series", BINS, 2),
    rise=NOT_STORED,
)
class ServedErrors(NamedTuple):
    threshold: float
    order: Array
    series: Array
    bins: Array  # [series, bin, LABELS or ERRORS]
    rise: Array  # what the last alarm found

    @classmethod
    def create(cls, labels_between_false_alarms: float) -> ServedErrors:
        arrays = single(LABEL_ORDER), single(SERIES), np.zeros((1, BINS, 2), np.int32), single(ERROR_RISE)
        return cls(math.log(labels_between_false_alarms), *arrays)

    def is_consistent(self) -> bool:
        series, labels = self.series, self.bins[:, :, LABELS].sum(axis=1)
        is_in_range = (series["doublings"] >= 0) & (series["doublings"] < 56) & (series["start"] >= 0)
        return len(series) > 0 and bool((is_in_range & (series["labels"] == labels)).all())

    def with_room(self, classes: int) -> ServedErrors:
        series = grown(self.series, classes + 1)
        series["from_position"][len(self.series) :] = self.series["from_position"][OVERALL]
        return self._replace(series=series, bins=grown(self.bins, classes + 1))

    def restart(self, position: int, label: int | None = None) -> None:
        """After a drift, all series or one class's take their baselines from the instances that are still to come."""
        chosen = slice(None) if label is None else slice(label + 1, label + 2)
        self.bins[chosen] = self.series["labels"][chosen] = 0
        self.series["from_position"][chosen] = position


@part
def _make_room(series: Record, bins: Array, kept_labels: int) -> None:
    """Bins are merged until they hold enough labels and reach back as far as labels are late. Then the oldest go."""
    is_merged = series.labels < kept_labels or 8 * series.too_late > series.labels
    for at in range(BINS):
        if not is_merged and at < DROPPED_BINS:
            series.labels -= bins[at, LABELS]
        for count in range(2):
            if is_merged:
                bins[at, count] = bins[2 * at, count] + bins[2 * at + 1, count] if 2 * at < BINS else 0
            else:
                bins[at, count] = bins[at + DROPPED_BINS, count] if at + DROPPED_BINS < BINS else 0
    if is_merged:
        series.doublings += 1
    else:
        series.start += DROPPED_BINS << series.doublings
        series.too_late -= series.too_late // 8


@part
def _log_likelihood(errors: float, labels: float) -> float:
    rate = errors / labels
    return errors * math.log(rate + 1e-12) + (labels - errors) * math.log(1 - rate + 1e-12)


@part
def _dispersion(bins: Array, rate: float) -> float:
    """The long-run variance of these bins' errors, over that of independent labels, and at least 1."""
    squares, products, variance, last = 0.0, 0.0, 1.0, 0.0
    for at in range(len(bins)):
        residual = bins[at, ERRORS] - rate * bins[at, LABELS]
        squares, products, last = squares + residual * residual, products + residual * last, residual
        variance += bins[at, LABELS] * rate * (1 - rate)
    correlation = min(0.8, max(0.0, products / (squares + 1e-9)))
    return max(1.0, squares / variance * (1 + correlation) / (1 - correlation))


@part
def _has_risen(errors: ServedErrors, number: int, last: int, threshold: float) -> bool:
    """Tries each bin up to `last` as the first after a change, and keeps the likeliest."""
    series, bins, of_class = errors.series[number], errors.bins[number], int(number != OVERALL)
    width, all_labels, all_wrong = 1 << series.doublings, 0, 0
    for at in range(last + 1):
        all_labels, all_wrong = all_labels + bins[at, LABELS], all_wrong + bins[at, ERRORS]
    end = min(last + 1.0, (series.front + 1 - series.start) / width)
    labels, wrong, pairs, best, first, rise = 0.0, 0.0, 0.0, threshold, 0, errors.rise[0]
    for at in range(last + 1):
        is_lasting = not of_class or (end - at) * width >= FEWEST_INSTANCES
        if at >= FEWEST_BINS and labels >= FEWEST_LABELS[of_class] and is_lasting:
            # The usual labels in a bin, as a label finds them: bins that have none yet do not count.
            later, later_wrong = max(all_labels - labels, pairs / labels * (end - at), 1.0), all_wrong - wrong
            if (later - later_wrong) * labels < (1 - LEAST_RISE[of_class]) * (labels - wrong) * later:
                ratio = _log_likelihood(wrong, labels) + _log_likelihood(later_wrong, later)
                ratio -= _log_likelihood(all_wrong, labels + later)
                if ratio > best:
                    best, first, rise.before, rise.after = ratio, at, wrong / labels, later_wrong / later
        labels, wrong = labels + bins[at, LABELS], wrong + bins[at, ERRORS]
        pairs += bins[at, LABELS] * (bins[at, LABELS] - 1.0)
    rise.series, rise.width = number, width
    rise.began, rise.latest = series.start + first * width, series.start + int(end * width)
    return first > 0 and best >= threshold * _dispersion(bins[:first], rise.before)


@part
def observe_served(errors: ServedErrors, step: Record, is_wrong: bool, is_fair: bool, learns: bool) -> bool:
    """Returns whether a rare class's recall has fallen or, while labels are no fair sample, the errors have risen."""
    has_risen = False
    for number in (OVERALL, int(step.label) + 1):
        series, bins = errors.series[number], errors.bins[number]
        series.ever += 1
        if learns and number != OVERALL and (step.version < YOUNG_LABELS[0] or series.ever < YOUNG_LABELS[1]):
            series.from_position = step.seen
        if step.position < series.from_position:
            continue
        if series.labels == 0:
            series.start, series.doublings, series.too_late = max(series.from_position, step.position - BINS), 0, 0
            series.front = step.position
        if step.position < series.start:
            series.too_late += 1
            continue
        while (step.position - series.start) >> series.doublings >= BINS:
            _make_room(series, bins, KEPT_LABELS[int(number != OVERALL)])
        at = (step.position - series.start) >> series.doublings
        bins[at, LABELS] += 1
        bins[at, ERRORS] += is_wrong
        series.labels, series.front = series.labels + 1, max(series.front, step.position)
        if is_wrong and not has_risen:
            share = series.labels / (series.front + 1 - series.start) * max(1.0, errors.order[0].usual_gap)
            if number == OVERALL and not is_fair:
                has_risen = _has_risen(errors, number, at, errors.threshold)
            elif number != OVERALL and share < RARE:
                # A class has few labels and so few chances of a false alarm, which the other classes share.
                threshold = (errors.threshold + math.log(share) / 2) * (LEARNER_DOUBT if learns else 1.0)
                has_risen = _has_risen(errors, number, at, threshold)
    return has_risen
