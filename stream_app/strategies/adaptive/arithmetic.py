"""The vector operations that members are made of. Logits are log-probabilities, give or take a constant."""

import math

import numpy as np

from stream_app.core.compiled import Array, part

NEGLIGIBLE = 1e-3  # a residual below this is not learned from, which spares most classes their update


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
def argmax(values: Array) -> int:
    best = 0
    for at in range(1, len(values)):
        if values[at] > values[best]:
            best = at
    return best


@part
def softmax(logits: Array) -> None:
    top, total = logits[argmax(logits)], np.float32(0)
    for at in range(len(logits)):
        # The floor keeps results clear of denormal numbers, which are very slow.
        logits[at] = math.exp(max(logits[at] - top, np.float32(-25)))
        total += logits[at]
    for at in range(len(logits)):
        logits[at] /= total


@part
def to_residuals(logits: Array, label: int) -> None:
    """The gradient of the log-likelihood by each logit: one-hot(label) - softmax(logits)."""
    softmax(logits)
    for at in range(len(logits)):
        logits[at] = -logits[at]
    logits[label] += np.float32(1)


@part
def linear_logits(weights: Array, vector: Array, logits: Array) -> None:
    for label in range(len(logits)):
        logits[label] = dot(weights[label], vector)


@part
def linear_step(weights: Array, vector: Array, residuals: Array, rate: float) -> None:
    """A gradient step, normalised by the vector's length."""
    rate /= math.sqrt(dot(vector, vector) + len(vector))
    for label in range(len(residuals)):
        if abs(residuals[label]) > NEGLIGIBLE:
            add_scaled(weights[label, : len(vector)], vector, np.float32(rate * residuals[label]))


@part
def share_logits(shares: Array, logits: Array) -> None:
    """The logarithms of class shares, smoothed by a tenth of an even share."""
    floor = np.float32(0.1 / len(logits))
    for label in range(len(logits)):
        logits[label] = math.log(shares[label] + floor)


@part
def rough_log2(value: float) -> float:
    """Within 0.09, and rising with `value`: a float's bits are its exponent and then its mantissa."""
    return np.float32(value).view(np.int32) * 2.0**-23 - 127


@part
def rough_exp(value: np.float32) -> np.float32:
    """Within 0.4% between -40 and 40, and the same beyond. Unlike `math.exp`, it vectorises."""
    power = min(np.float32(40), max(np.float32(-40), value)) * np.float32(1 / math.log(2)) + np.float32(127)
    exponent = np.int32(power)
    rest = power - np.float32(exponent)
    mantissa = np.float32(1) + rest * (np.float32(0.6565) + np.float32(0.3435) * rest)
    return np.int32(exponent << 23).view(np.float32) * mantissa
