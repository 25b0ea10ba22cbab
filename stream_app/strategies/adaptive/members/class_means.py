"""A discriminant on the numbers, those past `features.max_columns` included. It suits embeddings."""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, grown, part, record, single
from stream_app.core.erasure import Erasure
from stream_app.core.rows import NUMBER
from stream_app.core.state.layout import RecordArray, Values, stored
from stream_app.strategies.adaptive.arithmetic import clear
from stream_app.strategies.adaptive.discriminant import INPUT, WIDEST, Discriminant, discriminate, train_discriminant
from stream_app.strategies.adaptive.inputs.rows import Row
from stream_app.strategies.adaptive.member import Prior, Priors, Query, Sizes, Update

REACH = np.float32(4)  # standard deviations, at which a number is clipped
FEWEST_VALUES, REMEMBERED_VALUES = 4, 4096  # for a number's scale
COLUMNS, TERMS = range(2)
NO_DIMENSION = 0  # the others count from 1

SCALE = record(values=np.float32, mean=np.float32, deviation=np.float32, gain=np.float32)
USE = record(width=np.int64)


@stored(
    use=RecordArray(USE, "width", 1),
    dimensions=Values(np.int16, 2, None),
    scales=RecordArray(SCALE, "values mean deviation gain", None),
    discriminant=Discriminant,
)
class ClassMeans(NamedTuple):
    use: Array
    dimensions: Array  # [COLUMNS or TERMS, index]
    scales: Array  # by dimension
    discriminant: Discriminant

    @staticmethod
    def priors() -> Priors:
        return Priors(generalist=Prior(0.0, 0.01))

    @classmethod
    def create(cls) -> ClassMeans:
        return cls(single(USE), np.zeros((2, 0), np.int16), np.zeros(0, SCALE), Discriminant.create())

    def is_consistent(self) -> bool:
        width = self.use["width"][0]
        has_room = width <= min(len(self.scales), len(self.discriminant.centre))
        return has_room and np.array_equal(np.sort(self.dimensions[self.dimensions != 0]), np.arange(1, width + 1))

    def reserved(self, sizes: Sizes) -> ClassMeans:
        shape = sizes.shape
        width = min(WIDEST, shape.columns + shape.overflow)
        dimensions = grown(self.dimensions, 2, max(shape.columns, shape.terms if shape.overflow else 0))
        return ClassMeans(
            self.use, dimensions, grown(self.scales, width), self.discriminant.reserved(sizes.classes, width)
        )

    def erased(self, erasure: Erasure) -> ClassMeans:
        self.discriminant.forget_rare_classes()
        return self

    @part
    def predict_logits(self, query: Query, logits: Array) -> None:
        if _read(self, query.row, False):
            discriminate(self.discriminant, logits)

    @part
    def learn(self, update: Update) -> None:
        if _read(self, update.row, True):
            train_discriminant(self.discriminant, self.use[0].width, update)


@part
def _read(member: ClassMeans, row: Row, is_learning: bool) -> bool:
    """Standardises the row's numbers into the discriminant's input. False if it has none."""
    clear(member.discriminant.workspace[INPUT, : member.use[0].width])
    count = 0
    for column, number in enumerate(row.numbers):
        if not math.isnan(number):
            count += _read_number(member, COLUMNS, column, number, is_learning)
    for term in row.terms:
        if term.kind == NUMBER:
            count += _read_number(member, TERMS, term.index, term.value, is_learning)
    return count > 0


@part
def _read_number(member: ClassMeans, kind: int, index: int, number: np.float32, is_learning: bool) -> bool:
    if member.dimensions[kind, index] == NO_DIMENSION:
        if not is_learning or member.use[0].width == WIDEST:
            return False
        member.use[0].width += 1
        member.dimensions[kind, index] = member.use[0].width
    at = member.dimensions[kind, index] - 1
    scale = member.scales[at]
    distance = number - scale.mean
    value = min(REACH, max(-REACH, distance * scale.gain))
    member.discriminant.workspace[INPUT, at] = value
    if is_learning:
        # The mean absolute deviation, of values that are clipped, so that an outlier hardly moves the scale.
        scale.values = min(REMEMBERED_VALUES, scale.values + 1)
        if scale.gain > 0:
            distance = min(4 * REACH * scale.deviation, max(-4 * REACH * scale.deviation, distance))
        scale.mean += distance / scale.values
        scale.deviation += (abs(distance) * (scale.values > 1) - scale.deviation) / scale.values
        scale.gain = 0.8 / scale.deviation if scale.values >= FEWEST_VALUES and scale.deviation > 1e-30 else 0
    return True
