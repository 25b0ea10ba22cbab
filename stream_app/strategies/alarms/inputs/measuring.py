"""Measures every signal on one block of instances."""

import math

import numpy as np

from stream_app.core.compiled import Array, Record, part
from stream_app.strategies.alarms.inputs.signals import BLOCK, COLUMN, FIELD, MEAN, MISSING, SHARE

FEWEST_FOR_SPREAD = 6  # values in a block that differ from the one before. A flag's spread says nothing new.
FEWEST_TO_WINSORISE = 8
DEVIATION_PER_MAD = math.sqrt(math.pi / 2)  # of a normal distribution
LOG_MAD_ERROR = math.sqrt(math.pi / 2 - 1)  # the standard error of a log mean absolute deviation, times the root of n


@part
def _put(measurement: Record, level: float, plain: float, count: int) -> None:
    measurement.level, measurement.plain, measurement.count, measurement.variance = level, plain, count, 0


@part
def _put_share(measurement: Record, share: float, count: int) -> None:
    """The arcsine gives a share the same variance at any level (Cohen's h)."""
    level = np.nan if count < 2 else 0.0 if share == 0 else 2 * math.asin(math.sqrt(share))
    _put(measurement, level, share, count)


@part
def _measure_presence(values: Array, missing: Record, repeats: Record) -> int:
    """Returns how many values are present."""
    count, same, last = 0, 0, np.float32(np.nan)
    for value in values:
        if not math.isnan(value):
            count, same, last = count + 1, same + (value == last), value
    _put_share(missing, 1 - count / BLOCK, BLOCK)
    _put_share(repeats, same / max(1, count - 1), count - 1)
    return count


@part
def _measure_number(values: Array, count: int, repeats: float, mean: Record, spread: Record) -> None:
    """The level of the mean has its lowest and highest value drawn in to the next ones."""
    _put(mean, np.nan, np.nan, count)
    _put(spread, np.nan, np.nan, count)
    if count < 2:
        return
    lowest = low = np.float32(np.inf)
    highest = high = np.float32(-np.inf)
    total = 0.0
    for value in values:
        if not math.isnan(value):
            total += value
            low, lowest = min(low, max(lowest, value)), min(lowest, value)
            high, highest = max(high, min(highest, value)), max(highest, value)
    if count < FEWEST_TO_WINSORISE:
        low, high = lowest, highest
    plain, inner, distances, squares = total / count, np.float64(0), 0.0, 0.0
    for value in values:
        if not math.isnan(value):
            inner += min(high, max(low, value))
            distances += abs(value - plain)
            squares += (value - plain) ** 2
    _put(mean, float(low) if low == high else inner / count, plain, count)
    if highest > lowest:
        mean.variance = squares / (count - 1)
        if count * (1 - repeats) >= FEWEST_FOR_SPREAD and low < high:
            mad = distances / math.sqrt(count * (count - 1))
            _put(spread, math.log(mad) / LOG_MAD_ERROR, DEVIATION_PER_MAD * mad, count)


@part
def _total(values: Array) -> float:
    total = 0.0
    for value in values:
        total += value
    return total


@part
def clear_values(signals: Array, values: Array) -> None:
    """`values[signal, instance]` is filled anew for each block. An owner's first row is NaN where it is missing.

    It holds a number, or a checksum of a field's terms. A field's next two rows count its terms and its new terms.
    """
    for at, signal in enumerate(signals):
        is_first = at + 2 < len(signals) and signals[at + 2].kind == MISSING
        if signal.owner != COLUMN or is_first:
            for instance in range(BLOCK):
                values[at, instance] = np.nan if is_first else 0


@part
def measure(signals: Array, values: Array, measurements: Array) -> None:
    for at, signal in enumerate(signals):
        if signal.kind == SHARE:
            _put_share(measurements[at], _total(values[at]) / BLOCK, BLOCK)
        elif signal.kind == MISSING:
            first = at - 2
            count = _measure_presence(values[first], measurements[at], measurements[at + 1])
            if signals[first].kind == MEAN:
                repeats = measurements[at + 1].plain
                _measure_number(values[first], count, repeats, measurements[first], measurements[first + 1])
            elif signal.owner == FIELD:
                terms = _total(values[first + 1])
                _put(measurements[first], math.log(terms / count) if count > 1 else np.nan, terms / count, count)
                _put_share(measurements[first + 1], _total(values[at]) / max(1.0, terms), count)
