"""Blends opinions into calibrated probabilities: a softmax of their weighted sum.

The weights are tracked by an extended Kalman filter. Members' opinions are much alike, and a filter that knows
this finds the good ones within tens of labels, where gradient steps take thousands.
"""

import numpy as np

from stream_app.compiled import Array
from stream_app.compiled.whole_program import part
from stream_app.learners.arithmetic import add_scaled, dot, to_residuals

# A blend is the weights' covariance followed by these rows.
CEILINGS, RECENT_GRADIENTS, AGREEMENT, WEIGHTS = range(-4, 0)
TEMPER = 1.0
GRADIENT_MEMORY = 0.97
WANDER = 1e-5
WIDEST_GAP = 5.0


def new_blend(weights: list[float], variances: list[float]) -> Array:
    return np.vstack([np.diag(variances), variances, np.zeros((2, len(weights))), weights]).astype(np.float32)


@part
def level(opinions: Array, classes: int) -> None:
    """Put each member's best score at 0, and bound how sure it can be."""
    for member in range(len(opinions)):
        top = opinions[member, 0]
        for label in range(1, classes):
            top = max(top, opinions[member, label])
        for label in range(classes):
            opinions[member, label] = max(opinions[member, label] - top, np.float32(-WIDEST_GAP))


@part
def blend_scores(blend: Array, opinions: Array, scores: Array) -> None:
    for label in range(len(scores)):
        total = np.float32(0)
        for member in range(len(opinions)):
            total += blend[WEIGHTS, member] * opinions[member, label]
        scores[label] = total


@part
def learn_blend(blend: Array, opinions: Array, label: int, residuals: Array, spare: Array) -> None:
    members = len(opinions)
    gradient, step = spare[0, :members], spare[1, :members]
    blend_scores(blend, opinions, residuals)
    to_residuals(residuals, label)
    for member in range(members):
        gradient[member] = dot(opinions[member], residuals)
    for member in range(members):
        step[member] = dot(blend[member], gradient)
    # Labels that keep pushing the same way are not independent, and count for less.
    size, agreement, recent = dot(step, gradient), blend[AGREEMENT], blend[RECENT_GRADIENTS]
    agreement[0] = 0.999 * agreement[0] + size + 1e-9
    agreement[1] = 0.999 * agreement[1] + dot(step, recent) + 1e-9
    noise = 1 + TEMPER * max(0.0, 2 * agreement[1] / agreement[0])
    shrink = np.float32(1 / (noise + size))
    for member in range(members):
        recent[member] = GRADIENT_MEMORY * recent[member] + gradient[member] + 1e-9
        add_scaled(blend[member], step, -shrink * step[member])
        if blend[member, member] < blend[CEILINGS, member]:
            blend[member, member] += WANDER / noise
    add_scaled(blend[WEIGHTS], step, shrink)
