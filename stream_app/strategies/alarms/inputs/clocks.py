"""Tells the features that are dates, times or counters. They always move, so they never alarm."""

import numpy as np

from stream_app.core.rows import Shape
from stream_app.strategies.alarms.inputs.input_test import InputTest

# The range of a date that is given as a number, and the most that it varies by: a year, yyyymm, yyyymmdd, and the
# time since 1970 in seconds, milliseconds, microseconds and nanoseconds.
NUMERIC_DATES = (
    (1990, 2100, 1),
    (199001, 210012, 100),
    (19900101, 21001231, 10**4),
    *((6e8 * unit, 4.2e9 * unit, 3e7 * unit) for unit in (1, 1e3, 1e6, 1e9)),
)


def is_clock(inputs: InputTest, shape: Shape, column: int) -> bool:
    if column in shape.times.columns:
        return True
    mean, entries = inputs.signals[inputs.column_signals[column]], inputs.log.latest()
    values = inputs.log.numbers[entries["numbers_at"][entries["width"] > column] + column]
    values = values[~np.isnan(values)]
    steps = np.diff(values)
    is_date = any(low <= mean["centre"] <= high and mean["unit"] < most for low, high, most in NUMERIC_DATES)
    is_counter = np.count_nonzero(steps) > 2 and steps.min() >= 0
    return bool(is_counter or (is_date and not (values % 1).any()))
