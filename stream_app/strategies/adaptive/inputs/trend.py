"""Trend features: an instance's distance from a quick and a slow moving average of the instances before it."""

import math

import numpy as np

from stream_app.core.compiled import Array, part
from stream_app.strategies.adaptive.inputs.quantising import LEVELS_PER_UNIT

AVERAGE_RATES = (0.7, 0.04)  # over about the last instance, and the last 25
TREND_PARTS = 1 + len(AVERAGE_RATES)  # the feature itself, and its distances


@part
def update_trend(averages: Array, quantised: Array, trend: Array) -> float:
    """Writes an instance's trend features, and adds it to `averages[feature, speed]`.

    Returns its novelty: near 0 if it continues the last few instances, and about 1 if it is no closer to them than to
    older ones.
    """
    near = far = np.float32(1)
    for feature in range(len(quantised)):
        trend[TREND_PARTS * feature] = quantised[feature]
        near += abs(quantised[feature] - averages[feature, 0])
        far += abs(quantised[feature] - averages[feature, 1])
        for speed, rate in enumerate(AVERAGE_RATES):
            distance = np.float32(quantised[feature]) - averages[feature, speed]
            averages[feature, speed] += np.float32(rate) * distance + np.float32(1e-9)
            # The root lets a small step count, as its direction often matters more than its size.
            root = math.sqrt(abs(distance) * np.float32(2 * LEVELS_PER_UNIT))
            trend[TREND_PARTS * feature + 1 + speed] = math.copysign(root, distance)
    return float(near / far)
