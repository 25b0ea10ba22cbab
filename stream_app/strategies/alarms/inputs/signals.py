"""A signal is one statistic of one feature, measured on each block of instances, with a two-sided CUSUM on it.

Evidence is scaled by the signal's long-run variance, so a feature that wanders says little or nothing. Every signal is
in units in which an instance has a variance of about 1, so one least effect and one threshold serve them all.
"""

import math

import numpy as np

from stream_app.core.compiled import Record, part, record
from stream_app.core.state.layout import RecordArray

BLOCK = 16  # instances: fewer find a shift sooner, for more CPU
SHIFT = 0.7  # the shift looked for, in units; one of under half this is never announced
CLIP = 4.0  # units, so that an outlier is no shift
WARM_UP_BLOCKS = 12
DOUBT_BLOCKS = 32  # a variance that rests on this many blocks is doubled, as it may be too low
REMEMBERED_BLOCKS = 256  # more find slower shifts, and take longer to accept a wandering feature
FEWEST_BLOCKS = 6.5  # that can make an alarm, so that a brief spike makes none
PERIODS = (24, 7 * 24)  # hours

COLUMN, FIELD, TERM = range(3)  # what a signal is of: a number, a category or text as a whole, or one of its values
MEAN, SPREAD, MISSING, REPEATS, LENGTH, NOVELTY, SHARE = range(7)
# An owner's signals lie side by side, in this order.
KINDS = {COLUMN: (MEAN, SPREAD, MISSING, REPEATS), FIELD: (LENGTH, NOVELTY, MISSING, REPEATS), TERM: (SHARE,)}
NO_SIGNAL = -1

MEASUREMENT = record(
    level=np.float32,  # what is tested; NaN if the block says nothing
    plain=np.float32,  # the same as a user would put it: a mean, a standard deviation or a share
    variance=np.float32,  # of the values in the block, for a MEAN
    count=np.float32,  # the instances that it rests on
)
SIGNAL = record(
    owner=np.int8,
    kind=np.int8,
    field=np.int16,  # of a term, which may no longer be in any kept row
    source=np.int32,  # the number of the column, field or term
    centre=np.float64,
    unit=np.float64,  # 1, or for a MEAN the standard deviation, which is 0 until it has varied
    plain=np.float32,  # at the centre
    blocks=np.int32,
    centre_blocks=np.int32,  # how many the centre rests on
    # The residual of the last block, and running means of the squares of residuals and of their steps.
    residual=np.float32,
    squares=np.float32,
    steps=np.float32,
    # The blocks that may be from after a change, and their sums of the same. They count once the evidence has gone.
    pending=np.int32,
    pending_squares=np.float32,
    pending_steps=np.float32,
    evidence=(np.float32, 2),  # of a fall and of a rise
    warning_blocks=(np.int32, 2),
    # By period: the levels about this time one period ago, and where the centre stood among them. NaN if unknown.
    past_low=(np.float32, len(PERIODS)),
    past_level=(np.float32, len(PERIODS)),
    past_high=(np.float32, len(PERIODS)),
    past_centre=(np.float64, len(PERIODS)),
)
SIGNALS_LAYOUT = RecordArray(
    SIGNAL,
    "owner kind field source centre unit plain blocks centre_blocks residual squares steps pending pending_squares "
    "pending_steps evidence warning_blocks past_low past_level past_high past_centre",
    "signal",
)


@part
def _clipped(value: float, limit: float) -> float:
    return min(limit, max(-limit, value))


@part
def expected_level(signal: Record, level: float) -> float:
    """The nearest to `level` of the centre and of where the clock took the signal a day and a week ago."""
    low = high = signal.centre
    for period in range(len(PERIODS)):
        if not math.isnan(signal.past_level[period]):
            offset = signal.centre - signal.past_centre[period]
            noise = signal.unit / 8  # the standard error of a past level, which rests on 64 instances or more
            low = min(low, signal.past_low[period] + offset + noise)
            high = max(high, signal.past_high[period] + offset - noise)
    return min(high, max(low, level))


@part
def residual_of(signal: Record, level: float, expected: float) -> float:
    return _clipped((level - expected) / (signal.unit + 1e-7 * abs(expected) + 1e-30), CLIP)


@part
def long_run_variance(signal: Record) -> float:
    """The variance that a block's residual would need, were blocks independent, to add up as these do."""
    return signal.squares * max(1.0, 4 * signal.squares / (signal.steps + 1e-9) - 1)


@part
def _learn(signal: Record, measurement: Record, expected: float, residual: float) -> None:
    signal.blocks = min(signal.blocks + 1, REMEMBERED_BLOCKS)
    signal.centre_blocks = min(signal.centre_blocks + 1, REMEMBERED_BLOCKS)
    if signal.blocks > 3:
        rate = 2 / (signal.blocks - 4 + 2 * signal.pending)
        kept = 1 - rate * signal.pending
        signal.squares = kept * signal.squares + rate * signal.pending_squares + 1e-12
        signal.steps = kept * signal.steps + rate * signal.pending_steps + 1e-12
    signal.pending = signal.pending_squares = signal.pending_steps = 0
    rate = 2 / (signal.centre_blocks + 1)
    signal.centre += rate * (expected + residual * signal.unit - signal.centre)
    signal.plain += rate * (measurement.plain - signal.plain)
    for period in range(len(PERIODS)):
        if math.isnan(signal.past_level[period]):
            signal.past_centre[period] = signal.centre
        else:
            distance = signal.past_level[period] - signal.past_centre[period]
            signal.past_centre[period] += rate * _clipped(distance, CLIP * signal.unit + abs(expected - signal.centre))
    # A stuck number keeps its unit, so that it is judged as before when it recovers.
    if signal.kind == MEAN and (measurement.variance > 0 or residual != 0):
        variance = measurement.variance + (measurement.level - expected) ** 2
        if signal.unit == 0:
            signal.unit = math.sqrt(variance)
        elif measurement.variance > 0:
            ratio = min(CLIP * CLIP, max(0.05, variance / signal.unit**2))
            signal.unit *= math.sqrt(1 + 2 / (signal.blocks + 1) * (ratio - 1))


@part
def observe_block(signal: Record, measurement: Record, threshold: float) -> None:
    """While there is evidence, the signal learns nothing: the block may be from after a change."""
    if signal.blocks == 0:
        signal.centre = measurement.level
    expected = expected_level(signal, measurement.level)
    residual = residual_of(signal, measurement.level, expected)
    if signal.blocks >= WARM_UP_BLOCKS:
        variance = max(1 / measurement.count, long_run_variance(signal) * (1 + DOUBT_BLOCKS / signal.blocks))
        margin = SHIFT / 2 + math.sqrt(variance / (signal.centre_blocks + 1))
        for side in range(2):
            evidence = SHIFT * ((2 * side - 1) * residual - margin) / variance
            signal.evidence[side] = max(0.0, signal.evidence[side] + min(evidence, threshold / FEWEST_BLOCKS))
            signal.warning_blocks[side] = signal.warning_blocks[side] + 1 if signal.evidence[side] > 0 else 0
    signal.pending += 1
    signal.pending_squares += residual * residual
    signal.pending_steps += (residual - signal.residual) ** 2
    if signal.blocks < WARM_UP_BLOCKS or max(signal.evidence[0], signal.evidence[1]) < threshold / 8:
        _learn(signal, measurement, expected, residual)
    signal.residual = residual
