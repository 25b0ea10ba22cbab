"""Takes the oldest boosted tree out, and fits a new one to the gradients of the rest.

Its splits come from a sample of the rows, and its leaves are Newton steps over all of them. With many classes a leaf
holds a step for each, and the splits separate a random half of the classes from the other half, so one tree serves
them all (as in SketchBoost; Iosipoi and Vakhrushev, 2022). With two, the first class's margin stays 0.
"""

import math

import numpy as np

from stream_app.core.compiled import Array, Record, fast_kernel, part
from stream_app.core.compiled.rng import uniform
from stream_app.strategies.adaptive.arithmetic import fast_exp
from stream_app.strategies.adaptive.tabular.boosting import DEPTH, LEAVES, NO_SPLIT, TREES, BoostedTrees
from stream_app.strategies.adaptive.tabular.reservoir import Reservoir
from stream_app.strategies.adaptive.tabular.rows import FIRST_NUMBER
from stream_app.strategies.adaptive.tabular.split_search import LEAF_PENALTY, TreeWorkspace, choose_splits

LEARNING_RATE = 0.1
LONGEST_STEP = 4.0  # of Newton's, before that rate: longer learn a rare rule sooner, and overshoot more
OLDEST_WEIGHT = 0.4  # beside the newest row's: lower follows a change sooner, and is noisier


@part
def _send_right(values: Array, threshold: np.float32, first: np.uint8, half: np.uint8, leaves: Array) -> None:
    for row in range(len(leaves)):
        goes_right = (leaves[row] == first) & (np.float32(values[row]) > threshold)
        leaves[row] = leaves[row] | half if goes_right else leaves[row]


@part
def _route(splits: Array, reservoir: Reservoir, start: int, leaves: Array) -> None:
    """Finds the leaves of a run of rows, with one vectorised pass for each split."""
    for row in range(len(leaves)):
        leaves[row] = 0
    for depth in range(DEPTH):
        for node in range(1 << depth):
            split, width = splits[(1 << depth) + node], LEAVES >> depth
            first, half, column = np.uint8(node * width), np.uint8(width // 2), np.int64(split.column)
            if split.threshold == NO_SPLIT:
                continue
            if column < FIRST_NUMBER:
                _send_right(reservoir.levels[column, start:], split.threshold, first, half, leaves)
            else:
                _send_right(reservoir.numbers[column - FIRST_NUMBER, start:], split.threshold, first, half, leaves)


@part
def _add_leaves(values: Array, sign: float, reservoir: Reservoir, start: int, leaves: Array) -> None:
    classes = len(reservoir.margins)
    for label in range(classes == 2, classes):
        margins = reservoir.margins[label, start:]
        for row in range(len(leaves)):
            margins[row] += np.float32(sign) * values[leaves[row], label]


@part
def _catch_up(trees: BoostedTrees, reservoir: Reservoir, workspace: TreeWorkspace) -> int:
    """Gives the rows since the last tree their margins, and returns how many they are."""
    ring, progress = reservoir.ring[0], trees.progress[0]
    fresh, progress.admitted = min(ring.size, ring.admitted - progress.admitted), ring.admitted
    for start, stop in ((max(0, ring.next - fresh), ring.next), (ring.size - max(0, fresh - ring.next), ring.size)):
        for label in range(len(reservoir.margins)):
            for row in range(start, stop):
                reservoir.margins[label, row] = 0
        for tree in range(min(TREES, progress.fitted) if start < stop else 0):
            _route(trees.splits[tree], reservoir, start, workspace.leaves[: stop - start])
            _add_leaves(trees.leaves[tree], 1.0, reservoir, start, workspace.leaves[: stop - start])
    return fresh


@part
def _start_biases(reservoir: Reservoir, biases: Array) -> None:
    for label in range(len(biases)):
        biases[label] = 0.5
    for row in range(reservoir.ring[0].size):
        biases[reservoir.labels[row]] += reservoir.weights[row]
    for label in range(len(biases) - 1, -1, -1):
        biases[label] = math.log(biases[label] / biases[0])


@part
def _softmax(reservoir: Reservoir, biases: Array, workspace: TreeWorkspace) -> None:
    size = reservoir.ring[0].size
    totals = workspace.gradients[:size]
    for row in range(size):
        totals[row] = 0
    for label in range(len(biases)):
        shares, margins, bias = workspace.probabilities[label * size :], reservoir.margins[label], biases[label]
        for row in range(size):
            shares[row] = fast_exp(margins[row] + bias)
            totals[row] += shares[row]
    for label in range(len(biases)):
        shares = workspace.probabilities[label * size :]
        for row in range(size):
            shares[row] /= totals[row]


@part
def _weigh_rows(reservoir: Reservoir, weights: Array) -> None:
    size, newest = np.int32(len(weights)), np.int32(reservoir.ring[0].next - 1)
    top, slope = np.float32(2 / (1 + OLDEST_WEIGHT)), np.float32((1 - OLDEST_WEIGHT) / size)
    for row in range(len(weights)):
        age = np.float32(np.int32(newest - row))
        age += np.float32(size) if age < 0 else np.float32(0)
        weights[row] = reservoir.weights[row] * top * (np.float32(1) - slope * age)


@part
def _gradients(reservoir: Reservoir, workspace: TreeWorkspace, rng: Record) -> None:
    """Of the log-likelihood that a row's class is among the chosen ones."""
    size, classes = reservoir.ring[0].size, len(reservoir.margins)
    gradients, is_chosen, weights = workspace.gradients[:size], workspace.is_chosen, workspace.weights
    for row in range(size):
        gradients[row] = 0
    wanted = classes // 2
    for label in range(classes):
        is_chosen[label] = uniform(rng) * (classes - label) < wanted
        if is_chosen[label]:
            wanted, shares = wanted - 1, workspace.probabilities[label * size :]
            for row in range(size):
                gradients[row] += shares[row]
    for row in range(size):
        workspace.hessians[row] = weights[row] * gradients[row] * max(np.float32(0), np.float32(1) - gradients[row])
    for row in range(size):
        gradients[row] = weights[row] * (is_chosen[reservoir.labels[row]] - gradients[row])


@part
def _fit_leaves(values: Array, biases: Array, reservoir: Reservoir, workspace: TreeWorkspace) -> None:
    size, sums = reservoir.ring[0].size, workspace.leaf_sums
    for label in range(len(biases) == 2, len(biases)):
        shares = workspace.probabilities[label * size :]
        for leaf in range(LEAVES):
            sums[leaf, 0] = sums[leaf, 1] = 0
        for row in range(size):
            weight, share, leaf = workspace.weights[row], shares[row], workspace.leaves[row]
            sums[leaf, 0] += weight * (np.float32(reservoir.labels[row] == label) - share)
            sums[leaf, 1] += weight * share * (np.float32(1) - share)
        gradient = hessian = 0.0
        for leaf in range(LEAVES):
            gradient, hessian = gradient + sums[leaf, 0], hessian + sums[leaf, 1]
        shift = 0.5 * min(1.0, max(-1.0, gradient / (hessian + 1)))
        biases[label] += shift
        for leaf in range(LEAVES):
            step = (sums[leaf, 0] - shift * sums[leaf, 1]) / (sums[leaf, 1] + LEAF_PENALTY)
            values[leaf, label] = LEARNING_RATE * min(LONGEST_STEP, max(-LONGEST_STEP, step))


@fast_kernel
def fit_tree(trees: BoostedTrees, reservoir: Reservoir, workspace: TreeWorkspace) -> None:
    """Takes its work, in about nanoseconds, off the trees' credit."""
    progress, ring = trees.progress[0], reservoir.ring[0]
    fresh, tree, leaves = _catch_up(trees, reservoir, workspace), progress.fitted % TREES, workspace.leaves[: ring.size]
    if progress.fitted == 0:
        _start_biases(reservoir, trees.biases)
    elif progress.fitted >= TREES:
        _route(trees.splits[tree], reservoir, 0, leaves)
        _add_leaves(trees.leaves[tree], -1.0, reservoir, 0, leaves)
    _softmax(reservoir, trees.biases, workspace)
    _weigh_rows(reservoir, workspace.weights[: ring.size])
    _gradients(reservoir, workspace, ring)
    searched = choose_splits(trees.splits[tree], trees.gains, reservoir, workspace)
    _route(trees.splits[tree], reservoir, 0, leaves)
    _fit_leaves(trees.leaves[tree], trees.biases, reservoir, workspace)
    _add_leaves(trees.leaves[tree], 1.0, reservoir, 0, leaves)
    progress.fitted += 1
    progress.credit -= 50_000 + 10 * searched + (ring.size + fresh) * (10 + 4 * len(trees.biases))
