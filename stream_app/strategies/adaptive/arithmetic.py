"""The vector operations that the committee's members are made of.

A member's opinion is one score for each class: a log-probability, give or take a constant.
"""

import math

import numpy as np

from stream_app.core.compiled import Array
from stream_app.core.compiled.whole_program import part


@part
def dot(left: Array, right: Array) -> np.float32:
    total = np.float32(0)
    for at in range(len(right)):
        total += left[at] * right[at]
    return total


@part
def add_scaled(target: Array, source: Array, factor: np.float32) -> None:
    for at in range(len(target)):
        target[at] += factor * source[at]


@part
def clear(target: Array) -> None:
    for at in range(len(target)):
        target[at] = 0


@part
def best_of(scores: Array) -> int:
    best = 0
    for at in range(1, len(scores)):
        if scores[at] > scores[best]:
            best = at
    return best


@part
def to_probabilities(scores: Array) -> None:
    top, total = scores[best_of(scores)], np.float32(0)
    for at in range(len(scores)):
        # The floor keeps results clear of denormal numbers, which are very slow.
        scores[at] = math.exp(max(scores[at] - top, np.float32(-25)))
        total += scores[at]
    for at in range(len(scores)):
        scores[at] /= total


@part
def to_residuals(scores: Array, label: int) -> None:
    """The direction in which each score should move: the log-likelihood's gradient."""
    to_probabilities(scores)
    for at in range(len(scores)):
        scores[at] = -scores[at]
    scores[label] += np.float32(1)
