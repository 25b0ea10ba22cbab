"""The vector operations that members are made of. Logits are log-probabilities, give or take a constant."""

import math

import numpy as np

from stream_app.core.compiled import Array, part

NEGLIGIBLE = 1e-3  # a residual below this is not learned from, which spares most classes their update
POWER_OF_TWO = np.array([0.0134277, 0.0522390, 0.2412836, 0.6930439, 1], np.float32)  # fitted from 0 to 1
ROOT_OF_A_HALF = int(np.float32(math.sqrt(0.5)).view(np.int32))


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
def highest(values: Array) -> np.float32:
    top = values[0]
    for at in range(1, len(values)):
        top = max(top, values[at])
    return top


@part
def softmax(logits: Array) -> None:
    top, total = highest(logits), np.float32(0)
    for at in range(len(logits)):
        # The floor keeps results clear of denormal numbers, which are very slow.
        logits[at] = fast_exp(max(logits[at] - top, np.float32(-25)))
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
        logits[label] = fast_log(shares[label] + floor)


@part
def rough_log2(value: float) -> float:
    """Within 0.09, and rising with `value`: a float's bits are its exponent and then its mantissa."""
    return np.float32(value).view(np.int32) * 2.0**-23 - 127


@part
def fast_exp(value: np.float32) -> np.float32:
    """Within 0.001% between -40 and 40, and the same beyond. Unlike `math.exp`, it vectorises."""
    power = min(np.float32(40), max(np.float32(-40), value)) * np.float32(1 / math.log(2))
    exponent = np.floor(power)
    rest, mantissa = power - exponent, np.float32(0)
    for coefficient in POWER_OF_TWO:
        mantissa = mantissa * rest + coefficient
    return np.int32((np.int32(exponent) + 127) << 23).view(np.float32) * mantissa


@part
def fast_log(value: np.float32) -> np.float32:
    """Of a positive number, by the series of atanh on its mantissa. Unlike `math.log`, it vectorises."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(bits - ROOT_OF_A_HALF) >> 23
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    ratio = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    series = np.float32(2) + ratio * ratio * (np.float32(2 / 3) + np.float32(0.41) * ratio * ratio)
    return np.float32(np.int32(exponent)) * np.float32(math.log(2)) + ratio * series
