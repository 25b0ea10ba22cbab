"""An instance as a point: its numbers on a common scale, and flags for its commonest categories.

A point is stored as one byte for each axis, its code. Axis 0 is always 1, which gives every member a bias.
"""

import math

import numpy as np

from stream_app.compiled import Array, Record, record
from stream_app.compiled.whole_program import part, whole
from stream_app.features.rows import CATEGORY
from stream_app.memory.row_log import RowLog

NO_COLUMN = -1
AXIS = record(column=np.int32, centre=np.float32, gain=np.float32)  # a gain of 0: nothing has varied yet

CODES_PER_UNIT = 25
LINEAR_REACH = 3.0  # values further from the centre are squeezed into the two units that remain
FLAG_CODE = 40
MOST_FLAGS = 48
FLAG_SHARE = 0.04
SURVEYED_ROWS = 256
TAIL_SHARE = 0.02


@part
def encode(axes: Array, axis_of_term: Array, numbers: Array, terms: Array, code: Array) -> None:
    """A missing number lies at the centre."""
    for at in range(len(axes)):
        axis, value = axes[at], 0.0
        if 0 <= axis.column < len(numbers) and not math.isnan(numbers[axis.column]):
            value = (np.float64(numbers[axis.column]) - axis.centre) * axis.gain
            if abs(value) > LINEAR_REACH:
                value = math.copysign(LINEAR_REACH + 2 - 4 / (abs(value) - LINEAR_REACH + 2), value)
        code[at] = math.floor(value * CODES_PER_UNIT + 0.5)
    for term in terms:
        if term.index < len(axis_of_term):
            code[axis_of_term[term.index]] = FLAG_CODE
    code[0] = CODES_PER_UNIT


@part
def decode(code: Array, point: Array) -> None:
    for at in range(len(point)):
        point[at] = np.float32(code[at]) * np.float32(1 / CODES_PER_UNIT)


def with_new_axes(axes: Array, axis_of_term: Array, log: RowLog) -> tuple[Array, Array]:
    """Adds an axis for each new column, and for categories that have become common."""
    entries = log.latest()[-SURVEYED_ROWS:]
    columns = list(range(int(axes["column"].max()) + 1, int(entries["width"].max())))
    room = MOST_FLAGS + 1 - np.count_nonzero(axes["column"] == NO_COLUMN)
    terms = log.terms[entries["terms_at"][0] : log.used["terms"][0]]
    if len(terms) and room:
        indices, counts = np.unique(terms["index"][terms["kind"] == CATEGORY], return_counts=True)
        is_new = ~np.isin(indices, np.flatnonzero(axis_of_term)) & (counts >= max(3, FLAG_SHARE * len(entries)))
        common = indices[is_new][np.argsort(-counts[is_new], kind="stable")[:room]]
        if len(common):
            axis_of_term = np.pad(axis_of_term, (0, max(0, common.max() + 1 - len(axis_of_term))))
            axis_of_term[common] = len(axes) + len(columns) + np.arange(len(common))
            columns += [NO_COLUMN] * len(common)
    if columns:
        added = np.zeros(len(axes) + len(columns), AXIS)
        added[: len(axes)], added["column"][len(axes) :] = axes, columns
        axes = added
    return axes, axis_of_term


def rescale(axes: Array, log: RowLog, tolerance: float) -> bool:
    """Fits the axes whose scale is off by more than `tolerance` units. Returns whether there were any."""
    entries = log.latest()
    entries = entries[:: -math.ceil(len(entries) / SURVEYED_ROWS)].copy()
    values = np.full((len(axes), len(entries)), np.nan, np.float32)
    _gather(axes, log.numbers, entries, values)
    values.sort(axis=1)
    return _fit_axes(axes, values, tolerance)


@whole
def _gather(axes: Array, numbers: Array, entries: Array, values: Array) -> None:
    for row, entry in enumerate(entries):
        for at, axis in enumerate(axes):
            if 0 <= axis.column < entry.width:
                values[at, row] = numbers[entry.numbers_at + axis.column]


@whole
def _fit_axes(axes: Array, values: Array, tolerance: float) -> bool:
    changed = False
    for at in range(len(axes)):
        count = values.shape[1]
        while count > 0 and math.isnan(values[at, count - 1]):
            count -= 1
        if count > 0:
            changed |= _fit_axis(axes[at], values[at, :count], tolerance)
    return changed


@part
def _fit_axis(axis: Record, ordered: Array, tolerance: float) -> bool:
    """The mean and deviation with both tails drawn in, so that an outlier changes neither."""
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
    if spread < 1e-36:
        return False
    ratio = spread * axis.gain
    if ratio > 0 and max(abs(low + mean - axis.centre) * axis.gain, abs(math.log(ratio))) <= tolerance:
        return False
    axis.centre, axis.gain = low + mean, 1 / spread
    return True
