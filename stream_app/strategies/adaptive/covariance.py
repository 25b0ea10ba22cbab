"""A block-diagonal covariance matrix, so that its cost grows with the width and not with the square of it.

Each block is packed as the rows of its lower triangle, end to end. A wider matrix thus begins with the narrower one.
"""

import math

import numpy as np

from stream_app.core.compiled import Array, part, view_kernel
from stream_app.strategies.adaptive.arithmetic import add_scaled, dot

BLOCK = 256  # wider undoes more correlations, at a cost in proportion
PRIOR_RESIDUALS = 8.0  # of unit variance, so that the first few labels make no dimension look exact
CAUTION = 2.0  # times the shrinkage that would best estimate the matrix, as it is its inverse that is used
LEAST_SHRINKAGE = 0.02


@part
def packed_size(width: int) -> int:
    rest = width % BLOCK
    return width // BLOCK * (BLOCK * (BLOCK + 1) // 2) + rest * (rest + 1) // 2


@view_kernel
def _row(matrix: Array, at: int) -> Array:
    """From its block's first column to the diagonal."""
    return matrix[packed_size(at) : packed_size(at + 1)]


@part
def add_outer_product(scatter: Array, vector: Array, weight: np.float32) -> None:
    for at in range(len(vector)):
        add_scaled(_row(scatter, at), vector[at - at % BLOCK :], weight * vector[at])


@part
def estimate(scatter: Array, residuals: float, variances: Array) -> float:
    """Fills one block's variances, and returns how far to shrink its correlations (Schäfer and Strimmer, 2005)."""
    squares = np.float32(1e-9)
    for at in range(len(variances)):
        row = _row(scatter, at)
        variances[at] = row[at] + PRIOR_RESIDUALS
        for other in range(at):
            squares += row[other] * row[other] / (variances[at] * variances[other])
    for at in range(len(variances)):
        variances[at] /= residuals + PRIOR_RESIDUALS
    by_chance = len(variances) * (len(variances) - 1) / 2 / max(1.0, residuals)
    return min(1.0, max(LEAST_SHRINKAGE, CAUTION * by_chance / float(squares)))


@part
def factorise(scatter: Array, gain: float, variances: Array, factor: Array) -> None:
    """One block's Cholesky factor, of `gain * scatter` with `variances` on its diagonal. It holds that inverted."""
    for at in range(len(variances)):
        source, row = _row(scatter, at), _row(factor, at)
        for other in range(at):
            above = _row(factor, other)
            row[other] = (np.float32(gain) * source[other] - dot(row, above[:other])) * above[other]
        row[at] = 1 / math.sqrt(max(variances[at] - dot(row, row[:at]), LEAST_SHRINKAGE * variances[at]))


@part
def solve(factor: Array, vector: Array) -> float:
    """Multiplies `vector` by the inverse covariance. Returns what was its squared Mahalanobis length."""
    for at in range(len(vector)):
        row, column = _row(factor, at), at % BLOCK
        vector[at] = (vector[at] - dot(row, vector[at - column : at])) * row[column]
    squares = dot(vector, vector)
    for at in range(len(vector) - 1, -1, -1):
        row, column = _row(factor, at), at % BLOCK
        vector[at] *= row[column]
        add_scaled(vector[at - column : at], row, -vector[at])
    return float(squares)
