"""Blends opinions into calibrated probabilities: a softmax of their weighted sum, and a share for what none foresees.

The weights are tracked by an extended Kalman filter. Members' opinions are much alike, and a filter that knows
this finds the good ones within tens of labels, where gradient steps take thousands.
"""

import numpy as np

from stream_app.core.compiled import Array
from stream_app.core.compiled.whole_program import part
from stream_app.strategies.adaptive.arithmetic import add_scaled, dot, to_probabilities, to_residuals

# A blend is the weights' covariance followed by these rows.
CEILINGS, RECENT_GRADIENTS, SCALARS, WEIGHTS = range(-4, 0)
STEP_SIZES, STEP_AGREEMENT, NOISE = range(3)  # in SCALARS

FIRST_NOISE, LEAST_NOISE, NOISE_RATE = 0.1, 1e-4, 0.005
GRADIENT_MEMORY, AGREEMENT_MEMORY = 0.97, 0.999
WANDER = 1e-5
WIDEST_GAP = 5.0


def new_blend(*priors: tuple[float, float]) -> Array:
    weights, variances = zip(*priors, strict=True)
    blend = np.vstack([np.diag(variances), variances, np.zeros((2, len(weights))), weights]).astype(np.float32)
    blend[SCALARS, NOISE] = FIRST_NOISE
    return blend


@part
def level(scores: Array) -> None:
    """Put an opinion's best score at 0, and bound how sure it can be."""
    top = scores[0]
    for score in scores:
        top = max(top, score)
    for label in range(len(scores)):
        scores[label] = max(scores[label] - top, np.float32(-WIDEST_GAP))


@part
def _weighted_sum(blend: Array, opinions: Array, scores: Array) -> None:
    for label in range(len(scores)):
        total = np.float32(0)
        for member in range(len(opinions)):
            total += blend[WEIGHTS, member] * opinions[member, label]
        scores[label] = total


@part
def blend_opinions(blend: Array, opinions: Array, probabilities: Array) -> None:
    _weighted_sum(blend, opinions, probabilities)
    to_probabilities(probabilities)
    for label in range(len(probabilities)):
        probabilities[label] += blend[SCALARS, NOISE] * (np.float32(1 / len(probabilities)) - probabilities[label])


@part
def learn_blend(blend: Array, opinions: Array, label: int, residuals: Array, spare: Array) -> None:
    members, scalars, recent = len(opinions), blend[SCALARS], blend[RECENT_GRADIENTS]
    gradient, step = spare[0, :members], spare[1, :members]
    _weighted_sum(blend, opinions, residuals)
    to_residuals(residuals, label)
    # A label that is more likely noise than not says little about the members.
    foreseen = (1 - scalars[NOISE]) * (1 - residuals[label])
    trust = foreseen / (foreseen + scalars[NOISE] / len(residuals))
    scalars[NOISE] = max(LEAST_NOISE, scalars[NOISE] + NOISE_RATE * (1 - trust - scalars[NOISE]))
    for member in range(members):
        gradient[member] = trust * dot(opinions[member], residuals)
    for member in range(members):
        step[member] = dot(blend[member], gradient)
    # Labels that keep pushing the same way are not independent, and count for less.
    size = dot(step, gradient)
    scalars[STEP_SIZES] = AGREEMENT_MEMORY * scalars[STEP_SIZES] + size + 1e-9
    scalars[STEP_AGREEMENT] = AGREEMENT_MEMORY * scalars[STEP_AGREEMENT] + dot(step, recent) + 1e-9
    redundancy = 1 + max(0.0, 2 * scalars[STEP_AGREEMENT] / scalars[STEP_SIZES])
    shrink = np.float32(1 / (redundancy + size))
    for member in range(members):
        recent[member] = GRADIENT_MEMORY * recent[member] + gradient[member] + 1e-9
        add_scaled(blend[member], step, -shrink * step[member])
        if blend[member, member] < blend[CEILINGS, member]:
            blend[member, member] += WANDER / redundancy
    add_scaled(blend[WEIGHTS], step, shrink)
