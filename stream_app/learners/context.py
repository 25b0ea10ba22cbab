"""Opinions drawn from an instance's neighbours in time, for streams that are not shuffled.

The trend is a linear model of how an instance differs from those just before it. The echoes repeat what was lately
predicted, as classes often come in runs. The last opinion repeats the latest labels. Where order carries no
information, the blend gives them all no weight.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_app.compiled import Array, grown
from stream_app.compiled.arrays import resized
from stream_app.compiled.whole_program import part
from stream_app.learners.arithmetic import to_residuals
from stream_app.learners.linear import score_point, step_point
from stream_app.learners.points import CODES_PER_UNIT, decode

TREND, SHORT_ECHO, LONG_ECHO, LAST_LABELS = range(4)
CONTEXT_OPINIONS = 4
TREND_PARTS = 3  # the point, and its distance from a quick and from a slow average

QUICK_AVERAGE = 0.7
SLOW_AVERAGE = 0.04
SHORT_RATE = 0.4
LONG_RATE = 0.03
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
def trace(context: Context, code: Array, movement: Array) -> None:
    """Describe an instance by its code and its distances from recent ones, which it then joins."""
    for axis in range(len(code)):
        movement[TREND_PARTS * axis] = code[axis]
        for speed, rate in enumerate((QUICK_AVERAGE, SLOW_AVERAGE)):
            distance = np.float32(code[axis]) - context.averages[axis, speed]
            context.averages[axis, speed] += np.float32(rate) * distance + np.float32(1e-9)
            # The root lets a small step count, as its direction often matters more than its size.
            movement[TREND_PARTS * axis + 1 + speed] = math.copysign(
                math.sqrt(abs(distance) * np.float32(2 * CODES_PER_UNIT)), distance
            )


@part
def opine_from_context(context: Context, movement: Array, point: Array, classes: int, opinions: Array) -> None:
    decode(movement, point)
    score_point(context.trend, point, opinions[TREND, :classes])
    floor = np.float32(SHARE_PRIOR / classes)
    for opinion in range(SHORT_ECHO, CONTEXT_OPINIONS):
        for label in range(classes):
            opinions[opinion, label] = math.log(context.shares[opinion, label] + floor)


@part
def note_prediction(context: Context, probabilities: Array) -> None:
    for label, probability in enumerate(probabilities):
        context.shares[SHORT_ECHO, label] += SHORT_RATE * (probability - context.shares[SHORT_ECHO, label])
        context.shares[LONG_ECHO, label] += LONG_RATE * (probability - context.shares[LONG_ECHO, label])


@part
def note_label(context: Context, label: int, classes: int) -> None:
    for other in range(classes):
        context.shares[LAST_LABELS, other] += (
            LABEL_RATE * ((other == label) - context.shares[LAST_LABELS, other]) + 1e-9
        )


@part
def learn_trend(context: Context, movement: Array, label: int, point: Array, scores: Array) -> None:
    decode(movement, point)
    score_point(context.trend, point, scores)
    to_residuals(scores, label)
    step_point(context.trend, point, scores, TREND_RATE)
