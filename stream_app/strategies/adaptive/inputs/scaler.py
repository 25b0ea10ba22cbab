"""Fits each feature's scale to the examples, and says how to carry what was learned over to a new one."""

import math

import numpy as np

from stream_app.core.compiled import Array, Record, fast_kernel, part, record
from stream_app.strategies.adaptive.inputs.quantising import LEVELS_PER_UNIT, LINEAR_REACH, SAMPLED_ROWS, scaled
from stream_app.strategies.row_log import RowLog

TAIL_SHARE = 0.02  # winsorised at each end: more resists outliers, and understates a heavy tail
REMEMBERED_EXAMPLES = 16_384  # more keep a scale steady, and follow a real change later
HIGHEST_LEVEL = 125

# A new level is about `ratio * old + shift`.
RESCALING = record(is_changed=np.bool_, ratio=np.float32, shift=np.float32)


def rescale(features: Array, log: RowLog, fresh: int, tolerance: float) -> Array:
    """Takes in the `fresh` latest examples, and refits the features that are off by more than `tolerance` units."""
    entries = log.latest()[-fresh:]
    entries = entries[:: -math.ceil(len(entries) / SAMPLED_ROWS)].copy()
    values, rescalings = np.empty((len(features), len(entries)), np.float32), np.zeros(len(features), RESCALING)
    _gather(features, log.numbers, entries, values)
    values.sort(axis=1)
    _fit_features(features, values, fresh, tolerance, rescalings)
    return rescalings


@part
def requantised(rescaling: Record, level: float) -> float:
    return min(HIGHEST_LEVEL, max(-HIGHEST_LEVEL, math.floor(rescaling.ratio * level + rescaling.shift + 0.5)))


@fast_kernel
def _gather(features: Array, numbers: Array, entries: Array, values: Array) -> None:
    for row, entry in enumerate(entries):
        for at, feature in enumerate(features):
            values[at, row] = (
                numbers[entry.numbers_at + feature.column] if 0 <= feature.column < entry.width else np.nan
            )


@fast_kernel
def _fit_features(features: Array, values: Array, fresh: int, tolerance: float, rescalings: Array) -> None:
    for at, feature in enumerate(features):
        count = values.shape[1]
        while count > 0 and math.isnan(values[at, count - 1]):
            count -= 1
        if count > 0 and _pool(feature, values[at, :count], fresh * count / values.shape[1]):
            off_centre, ratio = abs(feature.mean - feature.centre) * feature.gain, feature.spread * feature.gain
            if ratio == 0 or max(off_centre, abs(math.log(ratio))) > tolerance:
                centre, gain, rescaling = feature.centre, feature.gain, rescalings[at]
                feature.centre, feature.gain = feature.mean, 1 / feature.spread
                rescaling.is_changed, rescaling.ratio = True, feature.gain / gain if gain > 0 else 0.0
                rescaling.shift = scaled(feature, centre) * LEVELS_PER_UNIT


@part
def _pool(feature: Record, ordered: Array, weight: float) -> bool:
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
    if spread < 1e-36 and abs(scaled(feature, low)) < LINEAR_REACH:
        if feature.gain == 0:
            feature.centre = low
        return False
    if 0 < spread * feature.gain * LEVELS_PER_UNIT < 0.5:
        feature.examples = 0  # its levels no longer tell it apart: it has changed units
    feature.examples = min(REMEMBERED_EXAMPLES, feature.examples + weight)
    share, distance = weight / feature.examples, low + mean - feature.mean
    feature.mean += share * distance
    feature.spread = math.sqrt((1 - share) * (feature.spread**2 + share * distance**2) + share * spread**2)
    return feature.spread > 1e-36
