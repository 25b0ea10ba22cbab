"""An instance as a point: its numbers on a common scale, and flags for its commonest categories.

A point is stored as one byte for each axis, its code. Axis 0 is always 1, which gives every member a bias.
"""

import math

import numpy as np

from stream_app.core.compiled import Array, Record, record
from stream_app.core.compiled.whole_program import part
from stream_app.core.rows import CATEGORY
from stream_app.strategies.row_log import RowLog

NO_COLUMN = -1
AXIS = record(
    column=np.int32,
    centre=np.float32,
    gain=np.float32,  # 0 until it has varied
    # The scale follows these three, which describe the examples so far, only when it is far from them.
    examples=np.float32,
    mean=np.float64,
    spread=np.float64,
)

CODES_PER_UNIT = 25
LINEAR_REACH = 3.0  # values further from the centre are squeezed into the two units that remain
FLAG_CODE = 40
MOST_FLAGS = 48
FLAG_SHARE = 0.04
SURVEYED_ROWS = 256


@part
def scaled(axis: Record, number: float) -> float:
    value = (np.float64(number) - axis.centre) * axis.gain
    if abs(value) > LINEAR_REACH:
        return math.copysign(LINEAR_REACH + 2 - 4 / (abs(value) - LINEAR_REACH + 2), value)
    return value


@part
def encode(axes: Array, axis_of_term: Array, numbers: Array, terms: Array, code: Array) -> None:
    """A missing number lies at the centre."""
    for at, axis in enumerate(axes):
        is_there = 0 <= axis.column < len(numbers) and not math.isnan(numbers[axis.column])
        code[at] = math.floor(scaled(axis, numbers[axis.column]) * CODES_PER_UNIT + 0.5) if is_there else 0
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
