"""Places a shift, compares every signal's level since then with its usual one, and makes the new level usual."""

import math

import numpy as np

from stream_app.core.compiled import Array, fast_kernel, record
from stream_app.strategies.alarms.inputs.input_test import KEPT_BLOCKS, InputTest
from stream_app.strategies.alarms.inputs.signals import (
    CLIP,
    WARM_UP_BLOCKS,
    expected_level,
    long_run_variance,
    residual_of,
)

FEWEST_BLOCKS = 3
LARGEST_SIZE = 8.0  # units: beyond this, one shift is as large as another

COMPARISON = record(
    level=np.float64,
    plain=np.float64,
    deviation=np.float64,  # of the values, for a MEAN
    size=np.float64,  # from what was expected, in units
    errors=np.float64,  # the same in standard errors
    wandering=np.float64,  # the signal's long-run variance, over that of independent instances; 0 if it cannot be said
)


def blocks_since_shift(inputs: InputTest, at: int) -> int:
    """The likeliest change point of a signal that has alarmed."""
    signal = inputs.signals[at]
    warned = int(signal["warning_blocks"][signal["evidence"].argmax()])
    levels = inputs.measurements["level"][(inputs.blocks - np.arange(min(warned, KEPT_BLOCKS))) % KEPT_BLOCKS, at]
    limit = CLIP * signal["unit"] or np.inf
    totals = np.nancumsum(np.clip(levels - signal["centre"], -limit, limit))
    blocks = 1 + int((totals**2 / np.arange(1, len(totals) + 1)).argmax())
    return warned if blocks > KEPT_BLOCKS - 2 else max(FEWEST_BLOCKS, blocks)


def compared(inputs: InputTest, blocks: int) -> Array:
    """A COMPARISON for each signal, over its last `blocks`."""
    comparisons = np.zeros(len(inputs.signals), COMPARISON)
    _compare(inputs.signals, inputs.measurements, inputs.blocks, blocks, comparisons)
    return comparisons


@fast_kernel
def _compare(signals: Array, measurements: Array, newest: int, blocks: int, comparisons: Array) -> None:
    for at, signal in enumerate(signals):
        found, count, instances, residuals = comparisons[at], 0, 0.0, 0.0
        for age in range(blocks):
            measurement = measurements[(newest - age) % KEPT_BLOCKS, at]
            if not math.isnan(measurement.level):
                count, instances = count + 1, instances + measurement.count
                residuals += residual_of(signal, measurement.level, expected_level(signal, measurement.level))
                found.level += measurement.level
                found.plain += measurement.plain
                found.deviation += measurement.variance
        if count > 0 and signal.blocks >= WARM_UP_BLOCKS:
            found.level, found.plain = found.level / count, found.plain / count
            found.deviation = math.sqrt(found.deviation / count)
            unit = max(signal.unit, found.deviation) + 1e-7 * abs(signal.centre) + 1e-30
            size = (found.level - expected_level(signal, found.level)) / unit
            found.size = min(LARGEST_SIZE, max(-LARGEST_SIZE, size))
            found.wandering = max(1.0, long_run_variance(signal) * instances / count)
            found.errors = abs(residuals) / count * math.sqrt(instances / found.wandering)


def recentre(signals: Array, found: Array, chosen: Array, blocks: int) -> None:
    for name in ("evidence", "warning_blocks", "residual", "pending", "pending_squares", "pending_steps"):
        signals[name][chosen] = 0
    chosen = chosen & (found["wandering"] > 0)
    signals["centre"][chosen], signals["plain"][chosen] = found["level"][chosen], found["plain"][chosen]
    signals["centre_blocks"][chosen] = blocks
    levels = signals["past_level"][chosen]
    signals["past_centre"][chosen] = np.where(np.isnan(levels), found["level"][chosen, None], levels)
    # A unit follows a small change by itself. It may stay well above the deviation within blocks, if those wander.
    deviations, units = found["deviation"], signals["unit"]
    is_rescaled = chosen & (deviations > 0) & ((deviations > 2 * units) | (8 * deviations < units))
    units[is_rescaled] = deviations[is_rescaled]
