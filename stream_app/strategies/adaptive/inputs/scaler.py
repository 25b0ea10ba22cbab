"""Fits each axis's scale to the examples, and says how to carry what was learned over to a new one."""

import math

import numpy as np

from stream_app.core.compiled import Array, Record, record
from stream_app.core.compiled.whole_program import part, whole
from stream_app.strategies.adaptive.inputs.quantising import CODES_PER_UNIT, LINEAR_REACH, SURVEYED_ROWS, scaled
from stream_app.strategies.row_log import RowLog

TAIL_SHARE = 0.02
REMEMBERED_EXAMPLES = 16_384
HIGHEST_CODE = 125

# A new code is about `ratio * old + shift`.
RESCALING = record(is_changed=np.bool_, ratio=np.float32, shift=np.float32)


def rescale(axes: Array, log: RowLog, fresh: int, tolerance: float) -> Array:
    """Takes in the `fresh` latest examples, and refits the axes that are off by more than `tolerance` units."""
    entries = log.latest()[-fresh:]
    entries = entries[:: -math.ceil(len(entries) / SURVEYED_ROWS)].copy()
    values, rescalings = np.empty((len(axes), len(entries)), np.float32), np.zeros(len(axes), RESCALING)
    _gather(axes, log.numbers, entries, values)
    values.sort(axis=1)
    _fit_axes(axes, values, fresh, tolerance, rescalings)
    return rescalings


@part
def recoded(rescaling: Record, code: float) -> float:
    return min(HIGHEST_CODE, max(-HIGHEST_CODE, math.floor(rescaling.ratio * code + rescaling.shift + 0.5)))


@whole
def _gather(axes: Array, numbers: Array, entries: Array, values: Array) -> None:
    for row, entry in enumerate(entries):
        for at, axis in enumerate(axes):
            values[at, row] = numbers[entry.numbers_at + axis.column] if 0 <= axis.column < entry.width else np.nan


@whole
def _fit_axes(axes: Array, values: Array, fresh: int, tolerance: float, rescalings: Array) -> None:
    for at, axis in enumerate(axes):
        count = values.shape[1]
        while count > 0 and math.isnan(values[at, count - 1]):
            count -= 1
        if count > 0 and _pool(axis, values[at, :count], fresh * count / values.shape[1]):
            off_centre, ratio = abs(axis.mean - axis.centre) * axis.gain, axis.spread * axis.gain
            if ratio == 0 or max(off_centre, abs(math.log(ratio))) > tolerance:
                centre, gain, rescaling = axis.centre, axis.gain, rescalings[at]
                axis.centre, axis.gain = axis.mean, 1 / axis.spread
                rescaling.is_changed, rescaling.ratio = True, axis.gain / gain if gain > 0 else 0.0
                rescaling.shift = scaled(axis, centre) * CODES_PER_UNIT


@part
def _pool(axis: Record, ordered: Array, weight: float) -> bool:
    """Adds to the mean and the spread, with both tails drawn in so that an outlier changes neither."""
    tail = int(TAIL_SHARE * len(ordered)) + (len(ordered) >= 8)
    low, high = np.float64(ordered[tail]), np.float64(ordered[-1 - tail])
    if low == high:
        low, high = np.float64(ordered[0]), np.float64(ordered[-1])
    total = squares = 0.0
    between = 0
    for value in ordered:
        offset = min(max(value, low), high) - low
        total, squares, between = total + offset, squares + offset * offset, between + (low < value < high)
    mean = total / len(ordered)
    # A rare flag would be many deviations from its mean, and outweigh the measurements.
    spread = math.sqrt(max(0.0, squares / len(ordered) - mean * mean)) if between else (high - low) / 2
    if spread < 1e-36 and abs(scaled(axis, low)) < LINEAR_REACH:
        if axis.gain == 0:
            axis.centre = low
        return False
    if 0 < spread * axis.gain * CODES_PER_UNIT < 0.5:
        axis.examples = 0  # its codes no longer tell it apart: it has changed units
    axis.examples = min(REMEMBERED_EXAMPLES, axis.examples + weight)
    share, distance = weight / axis.examples, low + mean - axis.mean
    axis.mean += share * distance
    axis.spread = math.sqrt((1 - share) * (axis.spread**2 + share * distance**2) + share * spread**2)
    return axis.spread > 1e-36
