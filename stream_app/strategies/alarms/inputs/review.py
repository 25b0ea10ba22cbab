"""What is done when the input test stops: says what moved and how, and whether that is news."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array
from stream_app.core.rows import Column, Shape, Term, TermField
from stream_app.core.strategy import How, Moved
from stream_app.strategies.alarms.inputs.clocks import is_clock
from stream_app.strategies.alarms.inputs.comparison import blocks_since_shift, compared, recentre
from stream_app.strategies.alarms.inputs.input_test import KEPT_BLOCKS, KEPT_INSTANCES, LOG_LIKELY_TERMS, InputTest
from stream_app.strategies.alarms.inputs.rare_values import FEWEST_WARNING_BLOCKS, LEAST_SHARE, MOST_TERMS
from stream_app.strategies.alarms.inputs.routine import PastShift, is_routine
from stream_app.strategies.alarms.inputs.signals import (
    BLOCK,
    COLUMN,
    FIELD,
    KINDS,
    LENGTH,
    MEAN,
    MISSING,
    NOVELTY,
    REPEATS,
    SHIFT,
    SPREAD,
    TERM,
)
from stream_app.strategies.alarms.moved_features import MOST_NAMED, moved_between

HOWS: tuple[How, ...] = ("mean", "spread", "missing", "stuck", "mean", "share", "share")  # by kind of signal
# By kind again. Of one feature's signals, the largest by this weight is named, as it explains the others.
WEIGHTS = np.array([1, 0.1, 8, 4, 1, 0.1, 1])
CLEAR_ERRORS, RECENTRED_ERRORS = 4.0, 2.0  # standard errors, for a signal beside the one that alarmed
NEARLY_ALARMED = 0.6  # of the threshold
MANY = 0.4  # of the instances: a fault, if they go missing or stick
STUCK, CONSTANT = 0.9, 0.995  # of the instances repeat the one before
WANDERING = 2.5  # times the variance of independent instances
OTHER_UNIT = 30  # times or a part of the mean: a fault
SETTLED_BLOCKS = 100
LEAST_RISE, LEAST_TOLD_SHARE = 3, 0.03  # for a rare value: times its usual share, and of the instances
OPEN_VOCABULARY = 0.002  # of a field's terms are new all the time, so that one more is no fault
UNKNOWN = 0.01  # of the blocks: a value in fewer is as good as new


class Shift(NamedTuple):
    began_position: int
    changed: list[Moved]
    faulty: Sequence[str] = ()  # the features with a fault, as a PastShift names them


class MovedFeature(NamedTuple):
    feature: str
    is_fault: bool
    size: float
    moved: Moved
    is_news: bool


class ReviewContext(NamedTuple):
    """What a review needs besides the test's own arrays."""

    shape: Shape
    past: list[PastShift]
    time: int


def review(inputs: InputTest, context: ReviewContext) -> tuple[InputTest, Shift | None]:
    """Call it when `observe_instance` says so. There is no shift if the test only needed room, or found no news."""
    findings: list[MovedFeature] = []
    progress, blocks = inputs.progress[0], 0
    if progress["evidence"] >= progress["threshold"]:
        findings, blocks = _review_signals(inputs, context)
    if progress["has_risen_term"]:
        risen, risen_for = _review_terms(inputs, context)
        findings, blocks = findings + risen, blocks or risen_for
    inputs = inputs.with_signals() if progress["lacks_signals"] else inputs
    if not any(finding.is_news for finding in findings):
        return inputs, None
    findings.sort(key=lambda finding: (not finding.is_fault, -finding.size))
    began, changed = max(0, inputs.blocks - blocks) * BLOCK, [finding.moved for finding in findings[:MOST_NAMED]]
    return inputs, Shift(began, changed, [it.feature for it in findings if it.is_fault and it.is_news])


def shift_of_last(inputs: InputTest, instances: int, shape: Shape) -> Shift:
    """For a change that something else has found."""
    before, after = np.split(inputs.log.latest(), [-min(instances, KEPT_INSTANCES - BLOCK)])
    return Shift(int(after["position"][0]), moved_between(inputs.log, before, after, shape))


def _review_signals(inputs: InputTest, context: ReviewContext) -> tuple[list[MovedFeature], int]:
    signals = inputs.signals
    evidence = signals["evidence"].max(axis=1) / inputs.progress["threshold"][0]
    blocks = blocks_since_shift(inputs, int(evidence.argmax()))
    whole_blocks = min(blocks - 1, KEPT_BLOCKS)  # the first may be partly from before
    found, is_alarmed = compared(inputs, whole_blocks), evidence >= 1
    is_alarmed[evidence.argmax()] = True
    is_moved = is_alarmed | ((abs(found["size"]) > SHIFT / 2) & (found["errors"] > CLEAR_ERRORS))
    is_moved &= _matters(signals, found)
    owners, findings = signals["source"] * len(KINDS) + signals["owner"], []
    for owner in np.unique(owners[is_moved]).tolist():
        is_own = owners == owner
        took = inputs.seasons.time_for(blocks) if evidence[is_own].max() >= NEARLY_ALARMED else None
        findings += _finding(inputs, context, found, np.flatnonzero(is_moved & is_own), took)
    if any(finding.is_news for finding in findings):
        is_alarmed |= found["errors"] > RECENTRED_ERRORS
    recentre(signals, found, np.isin(owners, owners[is_alarmed]), whole_blocks)
    return findings, blocks


def _matters(signals: Array, found: Array) -> Array:
    """A few more or fewer repeats do not, unless a feature sticks or a constant number starts to vary."""
    before, after = signals["plain"], found["plain"]
    sticks = (abs(after - before) > MANY) | (after > CONSTANT) | ((before > CONSTANT) & (signals["owner"] == COLUMN))
    return np.select([signals["kind"] == REPEATS, signals["kind"] == NOVELTY], [sticks, after > before], True)


def _are_faults(signals: Array, found: Array) -> Array:
    kinds, sizes, is_many = signals["kind"], abs(found["size"]), abs(found["plain"] - signals["plain"]) > MANY
    is_stuck = is_many & (np.maximum(found["plain"], signals["plain"]) > STUCK)
    before, after = abs(signals["centre"]), abs(found["level"])
    is_rescaled = (2 * before > signals["unit"]) & (2 * after > found["deviation"])
    is_rescaled &= np.maximum(before, after) > OTHER_UNIT * np.minimum(before, after)
    # The last two are a sevenfold spread, and a text four times as long or as short.
    faults = {MISSING: is_many, REPEATS: is_stuck, MEAN: is_rescaled, SPREAD: sizes > 2.5, LENGTH: sizes > 1.4}
    return np.select([kinds == kind for kind in faults], list(faults.values()), False)


def _finding(
    inputs: InputTest, context: ReviewContext, found: Array, own: Array, took: float | None
) -> list[MovedFeature]:
    """For one feature, whose signals `own` have moved. Without `took` it has not alarmed, and is only named."""
    signals = inputs.signals
    named = own[(WEIGHTS[signals["kind"][own]] * abs(found["size"][own])).argmax()]
    owner, source = int(signals["owner"][named]), int(signals["source"][named])
    if owner == COLUMN:
        name, first = f"column {source}", inputs.column_signals[source]
        if is_clock(inputs, context.shape, source):
            return []
    else:
        field = source if owner == FIELD else int(signals["field"][named])
        name, first = f"field {field}", inputs.field_signals[field]
        if field in context.shape.times.fields:
            return []
    faults = own[_are_faults(signals[own], found[own])]
    at, repeats = faults[0] if len(faults) else named, first + KINDS[COLUMN].index(REPEATS)
    if owner == COLUMN and named == repeats and 0 < signals["plain"][named] - found["plain"][named] < MANY:
        named = first  # a constant has started to vary, which its mean tells better
    feature = (Column(source), TermField(source), Term(source))[owner]
    moved = Moved(feature, HOWS[signals["kind"][named]], float(signals["plain"][named]), float(found["plain"][named]))
    size, is_news = float(found["size"][at]), False
    if took is not None:
        # A feature that stays put between steps, such as a rate that is set daily, has no scale to judge a step by.
        is_stepped = min(signals["plain"][repeats], found["plain"][repeats]) > STUCK and signals["kind"][at] != MISSING
        is_wandering = bool(is_stepped or found["wandering"][at] > WANDERING)
        is_settled = not is_wandering and signals["blocks"][at] > SETTLED_BLOCKS and abs(size) > 1
        key, step = -1 - source if owner == TERM else int(at), math.copysign(1, size) if is_stepped else size
        shift = PastShift(name, key, step, inputs.blocks * BLOCK, context.time - int(took), len(faults) > 0)
        is_news = not is_routine(context.past, shift, is_wandering, is_settled, took)
    return [MovedFeature(name, len(faults) > 0, abs(size), moved, is_news)]


def _review_terms(inputs: InputTest, context: ReviewContext) -> tuple[list[MovedFeature], int]:
    inputs.progress["has_risen_term"] = False
    terms = inputs.terms_since()
    indices, places = np.unique(terms["index"], return_index=True)
    rates = inputs.term_rates.take(indices % MOST_TERMS, mode="clip")
    evidence = (
        (indices % MOST_TERMS < len(inputs.term_rates)) * rates["evidence"] / (inputs.threshold + LOG_LIKELY_TERMS)
    )
    is_alarmed = (evidence >= 1) & (rates["warning_blocks"] >= FEWEST_WARNING_BLOCKS)
    blocks = int(rates["warning_blocks"][(evidence * is_alarmed).argmax()])
    shares = np.bincount(terms["index"])[indices] / len(inputs.log.latest())
    usual_shares = 1 - np.maximum(0, 1 - rates["usual"]) ** (1 / BLOCK)
    is_risen = (evidence >= NEARLY_ALARMED) & (shares > np.maximum(LEAST_RISE * usual_shares, LEAST_TOLD_SHARE))
    is_risen &= ~np.isin(terms["field"][places], list(context.shape.times.fields))
    findings, judged, took = [], set(), inputs.seasons.time_for(blocks)
    for at in sorted(np.flatnonzero(is_risen).tolist(), key=lambda at: -shares[at]):
        field, size = int(terms["field"][places[at]]), 2 * math.asin(math.sqrt(min(1.0, shares[at])))
        novelty = inputs.signals["plain"][inputs.field_signals[field] + KINDS[FIELD].index(NOVELTY)]
        is_new, is_news = bool(rates["usual"][at] < UNKNOWN and novelty < OPEN_VOCABULARY), False
        if is_alarmed[at] and field not in judged:
            judged.add(field)
            now = inputs.blocks * BLOCK, context.time - int(took)
            shift = PastShift(f"field {field}", -1 - int(indices[at]), max(1.0, size), *now, is_new)
            is_news = not is_routine(context.past, shift, False, False, took)
        moved = Moved(Term(int(indices[at])), "share", float(usual_shares[at]), float(shares[at]))
        findings.append(MovedFeature(f"field {field}", is_new, size, moved, is_news))
    # A value that fell just short gets another chance, as its share is uncertain. The others' shares become usual.
    is_doubtful = is_alarmed & (shares <= LEAST_TOLD_SHARE) & (rates["warning_blocks"] < SETTLED_BLOCKS)
    is_accepted = ~is_doubtful & (is_alarmed | (is_risen & any(finding.is_news for finding in findings)))
    usual = inputs.progress["faded_blocks"] * (1 - (1 - np.clip(shares, LEAST_SHARE, 1)) ** BLOCK)
    inputs.term_rates["blocks"][indices[is_accepted] % MOST_TERMS] = np.maximum(rates["blocks"], usual)[is_accepted]
    inputs.term_rates["evidence"][indices[is_accepted] % MOST_TERMS] = 0
    inputs.term_rates["evidence"][indices[is_doubtful] % MOST_TERMS] *= NEARLY_ALARMED
    return findings, blocks
