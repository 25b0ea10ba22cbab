"""Opinions drawn from an instance's neighbours in time, for streams that are not shuffled.

The trend is a linear model of how an instance differs from those just before it. The echo repeats what was predicted
for them, if they were alike, as classes often come in runs. The last opinion repeats the latest labels. Where order
carries no information, the blend gives them all no weight.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, grown
from stream_app.core.compiled.arrays import resized
from stream_app.core.compiled.whole_program import part
from stream_app.strategies.adaptive.arithmetic import to_residuals
from stream_app.strategies.adaptive.inputs.quantising import CODES_PER_UNIT, decode
from stream_app.strategies.adaptive.members.linear import score_point, step_point

TREND, LAST_LABELS, ECHO = range(3)
CONTEXT_OPINIONS = 3
TREND_PARTS = 3  # the point, and its distance from a quick and from a slow average

AVERAGE_RATES = (0.7, 0.04)
SLOWEST_ECHO = 0.05
LABEL_RATE = 0.7
TREND_RATE = 0.1
SHARE_PRIOR = 0.1


class Context(NamedTuple):
    averages: Array  # [axis, 2]
    trend: Array  # [class, TREND_PARTS * axis]
    shares: Array  # [opinion, class]

    @classmethod
    def create(cls) -> "Context":
        return cls(*(np.zeros(shape, np.float32) for shape in [(1, 2), (0, TREND_PARTS), (CONTEXT_OPINIONS, 0)]))

    def with_room(self, axes: int, classes: int) -> "Context":
        trend = grown(self.trend, classes)
        return Context(
            resized(self.averages, axes), resized(trend, len(trend), TREND_PARTS * axes), grown(self.shares, 0, classes)
        )


@part
def trace(context: Context, code: Array, movement: Array) -> float:
    """Describe an instance by its code and its distances from recent ones, which it then joins.

    Returns its novelty: near 0 if it continues the last few instances, and about 1 if it is no closer to them than to
    older ones.
    """
    near = far = np.float32(1)
    for axis in range(len(code)):
        movement[TREND_PARTS * axis] = code[axis]
        near += abs(code[axis] - context.averages[axis, 0])
        far += abs(code[axis] - context.averages[axis, 1])
        for speed, rate in enumerate(AVERAGE_RATES):
            distance = np.float32(code[axis]) - context.averages[axis, speed]
            context.averages[axis, speed] += np.float32(rate) * distance + np.float32(1e-9)
            # The root lets a small step count, as its direction often matters more than its size.
            root = math.sqrt(abs(distance) * np.float32(2 * CODES_PER_UNIT))
            movement[TREND_PARTS * axis + 1 + speed] = math.copysign(root, distance)
    return float(near / far)


@part
def opine_on_shares(context: Context, opinion: int, scores: Array) -> None:
    floor = np.float32(SHARE_PRIOR / len(scores))
    for label in range(len(scores)):
        scores[label] = math.log(context.shares[opinion, label] + floor)


@part
def opine_on_trend(context: Context, movement: Array, point: Array, scores: Array) -> None:
    decode(movement, point)
    score_point(context.trend, point, scores)


@part
def note_prediction(context: Context, probabilities: Array, novelty: float) -> None:
    rate = min(1.0, SLOWEST_ECHO + novelty)
    for label, probability in enumerate(probabilities):
        context.shares[ECHO, label] += rate * (probability - context.shares[ECHO, label])


@part
def note_label(context: Context, label: int, classes: int) -> None:
    shares = context.shares[LAST_LABELS]
    for other in range(classes):
        shares[other] += LABEL_RATE * ((other == label) - shares[other]) + 1e-9


@part
def learn_trend(context: Context, movement: Array, label: int, point: Array, scores: Array) -> None:
    opine_on_trend(context, movement, point, scores)
    to_residuals(scores, label)
    step_point(context.trend, point, scores, TREND_RATE)
