"""Blends members' logits into calibrated probabilities: a softmax of their weighted sum, plus an even share for noise.

The weights are tracked by an extended Kalman filter. Members' logits are highly correlated, and a filter that knows
this finds the good ones within tens of labels, where gradient steps take thousands.
"""

import numpy as np

from stream_app.core.compiled import Array, part
from stream_app.strategies.adaptive.arithmetic import add_scaled, dot, highest, softmax, to_residuals

# A blend is the weights' covariance followed by these rows.
EXTRA_ROWS = 4
CEILINGS, RECENT_GRADIENTS, SCALARS, WEIGHTS = range(-EXTRA_ROWS, 0)
STEP_SIZES, STEP_AGREEMENT, NOISE = range(3)  # in SCALARS

FIRST_NOISE, LEAST_NOISE, NOISE_RATE = 0.1, 1e-4, 0.005  # online EM: a higher rate follows sooner, and is noisier
GRADIENT_MEMORY, AGREEMENT_MEMORY = 0.97, 0.999  # the runs of labels that count as correlated, and the estimate's span
PROCESS_NOISE = 1e-5  # higher moves the weights sooner after a change, and less steadily between changes
WIDEST_GAP = 5.0  # between a member's logits: wider ranks rare classes better, and lets one sure member do more harm


def new_blend(*priors: tuple[float, float]) -> Array:
    weights, variances = zip(*priors, strict=True)
    blend = np.vstack([np.diag(variances), variances, np.zeros((2, len(weights))), weights]).astype(np.float32)
    blend[SCALARS, NOISE] = FIRST_NOISE
    return blend


def carried_over(old: Array, first: Array, old_places: list[int], places: list[int]) -> Array:
    """The blend `first`, with what `old` has learned about the inputs that both have."""
    blend, by_input = first.copy(), [RECENT_GRADIENTS, WEIGHTS]
    blend[np.ix_(places + by_input, places)] = old[np.ix_(old_places + by_input, old_places)]
    blend[SCALARS, : NOISE + 1] = old[SCALARS, : NOISE + 1]
    return blend


@part
def clear_logits(logits: Array, classes: int) -> None:
    for member in range(len(logits)):
        for label in range(classes):
            logits[member, label] = 0


@part
def clip_logits(logits: Array) -> None:
    """Put a member's highest logit at 0, and bound how sure it can be."""
    top = highest(logits)
    for label in range(len(logits)):
        logits[label] = max(logits[label] - top, np.float32(-WIDEST_GAP))


@part
def weighted_sum(blend: Array, logits: Array, scores: Array) -> None:
    for label in range(len(scores)):
        total = np.float32(0)
        for member in range(len(logits)):
            total += blend[WEIGHTS, member] * logits[member, label]
        scores[label] = total


@part
def blend_logits(blend: Array, logits: Array, probabilities: Array) -> None:
    weighted_sum(blend, logits, probabilities)
    softmax(probabilities)
    for label in range(len(probabilities)):
        probabilities[label] += blend[SCALARS, NOISE] * (np.float32(1 / len(probabilities)) - probabilities[label])


@part
def learn_blend(blend: Array, logits: Array, label: int, residuals: Array, spare: Array) -> None:
    members, scalars, gradient = len(logits), blend[SCALARS], spare[0, : len(logits)]
    weighted_sum(blend, logits, residuals)
    to_residuals(residuals, label)
    # A label that is more likely noise than not says little about the members.
    explained = (1 - scalars[NOISE]) * (1 - residuals[label])
    responsibility = explained / (explained + scalars[NOISE] / len(residuals))
    scalars[NOISE] = max(LEAST_NOISE, scalars[NOISE] + NOISE_RATE * (1 - responsibility - scalars[NOISE]))
    for member in range(members):
        gradient[member] = responsibility * dot(logits[member], residuals)
    kalman_step(blend, gradient, spare[1, :members], PROCESS_NOISE)


@part
def kalman_step(blend: Array, gradient: Array, step: Array, process_noise: float) -> None:
    """`gradient` is that of a label's log-likelihood by the weights, and `step` is workspace."""
    members, scalars, recent = len(gradient), blend[SCALARS], blend[RECENT_GRADIENTS]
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
            blend[member, member] += process_noise / redundancy
    add_scaled(blend[WEIGHTS], step, shrink)
