"""A network with one hidden layer. Unit 0 is always 1, and gives each class its bias.

Each unit is linear between two bounds. Those from -1 to 1 learn steps and smooth borders quickly; those from 0 up
learn products and distances.
"""

import math

import numpy as np

from stream_app.core.compiled import Array, Record
from stream_app.core.compiled.rng import uniform
from stream_app.core.compiled.whole_program import part, whole
from stream_app.strategies.adaptive.arithmetic import add_scaled, clear, dot, to_residuals
from stream_app.strategies.adaptive.members.linear import NEGLIGIBLE, score_point

UNITS = 32
STEP_UNITS = 20
LOWEST = np.array([1] + [-1] * STEP_UNITS + [0] * (UNITS - STEP_UNITS - 1), np.float32)
HIGHEST = np.array([1] + [1] * STEP_UNITS + [50] * (UNITS - STEP_UNITS - 1), np.float32)
LABEL_NOISE = 0.1
INNER_RATE = 2.0
OUTER_RATE = 2.0
LEAK = 0.2


@whole
def randomise(inner: Array, first_axis: int, holder: Record) -> None:
    reach = math.sqrt(3 / len(inner))
    for axis in range(first_axis, len(inner)):
        for unit in range(inner.shape[1]):
            inner[axis, unit] = reach * (2 * uniform(holder) - 1)


@part
def shrink(inner: Array, outer: Array, factor: np.float32) -> None:
    """Weight decay. The tiny addition keeps unused weights from becoming denormal."""
    for weights in (inner, outer):
        for row in range(len(weights)):
            for unit in range(weights.shape[1]):
                weights[row, unit] = factor * weights[row, unit] + np.float32(1e-12)


@part
def score_network(inner: Array, outer: Array, point: Array, units: Array, scores: Array) -> None:
    clear(units)
    for axis in range(len(point)):
        add_scaled(units, inner[axis], point[axis])
    for unit in range(len(units)):
        units[unit] = min(max(units[unit], LOWEST[unit]), HIGHEST[unit])
    score_point(outer, units, scores)


@part
def step_network(
    inner: Array, outer: Array, point: Array, label: int, rate: float, offsets: Array, layers: Array, scores: Array
) -> None:
    units, blame = layers[0], layers[1]
    score_network(inner, outer, point, units, scores)
    add_scaled(scores, offsets, np.float32(1))
    to_residuals(scores, label)
    if scores[label] < 10 * NEGLIGIBLE:
        return
    # A label that the network finds absurd is more likely noise than news.
    likelihood = 1 - scores[label] + 0.003
    rate *= likelihood / (likelihood + LABEL_NOISE / len(scores))
    clear(blame)
    outer_rate = np.float32(rate * OUTER_RATE / (dot(units, units) + len(units) / 2))
    for other in range(len(scores)):
        if abs(scores[other]) > NEGLIGIBLE:
            add_scaled(blame, outer[other], scores[other])
            add_scaled(outer[other], units, outer_rate * scores[other])
    # A step shrinks as the weights grow, so that no run of labels can make them explode.
    inner_rate = np.float32(
        rate * INNER_RATE / math.sqrt(dot(point, point) + len(point)) / (4 + LEAK * dot(blame, blame))
    )
    for unit in range(len(units)):
        blame[unit] = (
            blame[unit] * inner_rate if (LOWEST[unit] < units[unit]) & (units[unit] < HIGHEST[unit]) else np.float32(0)
        )
    for axis in range(len(point)):
        add_scaled(inner[axis], blame, point[axis])
