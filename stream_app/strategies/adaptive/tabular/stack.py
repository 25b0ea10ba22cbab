"""Stacking (Wolpert, 1992): the served logits are a weighted sum of the blend's, the tabular members' and the carried.

Its Kalman filter has few weights and moves them slowly, so probabilities stay comparable over days, as a ranking
needs. Each instance keeps the inputs' logits for its three likeliest classes, so the stack learns from every label,
however late: from which of those three it was.
"""

import math

import numpy as np

from stream_app.core.compiled import Array, Record, part
from stream_app.strategies.adaptive.arithmetic import dot, highest, to_residuals
from stream_app.strategies.adaptive.blend import kalman_step, new_blend, weighted_sum

BLEND, TREES, LIVE_NETWORK, AVERAGED_NETWORK, CARRIED = range(5)
STACK_INPUTS = 5
# One set of weights is for instances that carry no prediction, and one for those that do.
FIRST_STACKS = np.array(
    [
        new_blend((0.42, 0.02), (0.2, 0.02), (0.12, 0.02), (0.3, 0.02), (0.0, 0.0)),
        new_blend((0.05, 0.3), (0.05, 0.3), (0.0, 0.1), (0.05, 0.3), (1.0, 0.3)),
    ]
)
# Higher moves the weights sooner after a change, and ranks worse across time. The members follow a change themselves,
# and a carried model does not.
STACK_NOISE, CARRIED_NOISE = 1e-8, 1e-4
WIDEST_STACKED_GAP = 12.5  # between an input's logits: odds of one in 250,000
LEAST_CARRIED = 1e-5
BARE_CONFIDENCE = 0.9  # of a carried class that has no probability, until the stack's weight says better

CANDIDATES = 3
# What an instance keeps: twice its number of candidates, plus 1 if it carried a prediction; the low byte of each
# candidate; and each input's logits for them, against the first.
KIND, FIRST_CANDIDATE = range(2)
FIRST_GAP = FIRST_CANDIDATE + CANDIDATES
KEPT_STEPS_PER_NAT, KEPT_ZERO = 10, 128


@part
def carried_logits(step: Record, ranking: Array, logits: Array) -> bool:
    """Classes that it does not list share what is left. False if the instance carries nothing of use."""
    rest, listed = 1.0, max(1, step.carried_count)
    for ranked in ranking[: step.carried_count]:
        rest -= ranked.probability
    if step.carried_count == 0:
        rest = 1 - BARE_CONFIDENCE
    for label in range(len(logits)):
        logits[label] = math.log(max(LEAST_CARRIED, rest / max(1, len(logits) - listed)))
    for ranked in ranking[: step.carried_count]:
        logits[ranked.label] = math.log(max(LEAST_CARRIED, ranked.probability))
    if step.carried_count == 0 and step.carried_class >= 0:
        logits[step.carried_class] = math.log(BARE_CONFIDENCE)
    return bool(step.carried_count > 0 or step.carried_class >= 0)


@part
def bound_logits(logits: Array) -> None:
    top = highest(logits)
    for label in range(len(logits)):
        logits[label] = max(logits[label] - top, np.float32(-WIDEST_STACKED_GAP))


@part
def keep_candidates(logits: Array, has_carried: bool, ranking: Array, classes: int, kept: Array) -> None:
    kept[KIND], first = 2 * min(CANDIDATES, classes) + has_carried, ranking[0].label
    for rank in range(min(CANDIDATES, classes)):
        label = ranking[rank].label
        kept[FIRST_CANDIDATE + rank] = label & 255
        for at in range(STACK_INPUTS if rank else 0):
            steps = KEPT_STEPS_PER_NAT * (logits[at, label] - logits[at, first])
            kept[FIRST_GAP + (rank - 1) * STACK_INPUTS + at] = int(KEPT_ZERO + 0.5 + steps)


@part
def learn_stack(
    stacks: Array, kept: Array, label: int, is_fair: bool, logits: Array, scores: Array, spare: Array
) -> float:
    """Returns the probability that the stack gives the other classes, or 1 if the label was no candidate."""
    stack, count, found = stacks[kept[KIND] & 1], min(CANDIDATES, int(kept[KIND]) >> 1), -1
    for rank in range(count - 1, -1, -1):
        found = rank if kept[FIRST_CANDIDATE + rank] == label & 255 else found
        for at in range(STACK_INPUTS):
            steps = np.float32(kept[FIRST_GAP + (rank - 1) * STACK_INPUTS + at]) - KEPT_ZERO if rank else 0.0
            logits[at, rank] = steps / KEPT_STEPS_PER_NAT
    if found < 0:
        return 1.0
    residuals, gradient = scores[:count], spare[0, :STACK_INPUTS]
    weighted_sum(stack, logits, residuals)
    to_residuals(residuals, found)
    for at in range(STACK_INPUTS):
        gradient[at] = dot(logits[at], residuals)
    if is_fair:
        kalman_step(stack, gradient, spare[1, :STACK_INPUTS], CARRIED_NOISE if kept[KIND] & 1 else STACK_NOISE)
    return float(residuals[found])
