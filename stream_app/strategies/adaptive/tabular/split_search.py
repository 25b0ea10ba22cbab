"""Chooses a boosted tree's splits from histograms of a sample of the rows.

Rows are sampled by the size of their gradients (minimal variance sampling; Ibragimov and Gusev, 2019). Each tree draws
its bins' edges from that sample, so the edges are finest where the errors are, which for a rare class is in the tails.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, part
from stream_app.core.compiled.rng import below, uniform
from stream_app.strategies.adaptive.tabular.boosting import DEPTH, LEAVES, NO_SPLIT
from stream_app.strategies.adaptive.tabular.reservoir import MOST_ROWS, Reservoir
from stream_app.strategies.adaptive.tabular.rows import FIRST_NUMBER, MOST_NUMBERS

# Each of these buys better splits with CPU.
SAMPLED_ROWS = 2048
SEARCHED_COLUMNS = 20
BINS = 64

GAIN_MEMORY = 0.98  # from tree to tree
GAIN_BIAS = 2.0  # how much likelier a column that has gained is to be searched: higher finds a new one later
HESSIAN_SHARE = 0.1  # in a row's chance to be sampled, which keeps rows that are fitted well from being too heavy
# Each of these trades finer rules for less noise.
LEAF_PENALTY = 5.0
LEAST_HESSIAN = 1.0
LEAST_GAIN = 4.0

HALF_BITS = 32  # a gradient and a hessian share an integer, so that one addition serves both


class TreeWorkspace(NamedTuple):
    probabilities: Array  # [class, row], flat
    is_chosen: Array  # by class
    weights: Array  # these five by row
    gradients: Array
    hessians: Array
    chances: Array
    leaves: Array
    leaf_sums: Array  # [leaf, gradient or hessian]
    sample: Array  # these three by sampled row
    pairs: Array
    nodes: Array
    draws: Array  # by column
    columns: Array  # these five by searched column
    values: Array
    edge_counts: Array
    edges: Array
    bins: Array
    histograms: Array  # [node, bin], flat
    best: Array  # [node, searched column or bin]
    best_gains: Array


@functools.lru_cache(maxsize=8)
def tree_workspace(most_classes: int, most_margins: int) -> TreeWorkspace:
    def floats(*shape: int) -> Array:
        return np.zeros(shape, np.float32)

    sampled = SAMPLED_ROWS + 1
    return TreeWorkspace(
        probabilities=floats(most_margins),
        is_chosen=floats(most_classes),
        weights=floats(MOST_ROWS),
        gradients=floats(MOST_ROWS),
        hessians=floats(MOST_ROWS),
        chances=floats(MOST_ROWS),
        leaves=np.zeros(MOST_ROWS, np.uint8),
        leaf_sums=floats(LEAVES, 2),
        sample=np.zeros(sampled + 1, np.uint32),
        pairs=np.zeros(sampled, np.int64),
        nodes=np.zeros(sampled, np.uint16),
        draws=floats(FIRST_NUMBER + MOST_NUMBERS),
        columns=np.zeros(SEARCHED_COLUMNS, np.int64),
        values=floats(SEARCHED_COLUMNS, sampled),
        edge_counts=np.zeros(SEARCHED_COLUMNS, np.int64),
        edges=floats(SEARCHED_COLUMNS, BINS),
        bins=np.zeros((SEARCHED_COLUMNS, sampled), np.uint8),
        histograms=np.zeros(LEAVES // 2 * BINS, np.int64),
        best=np.zeros((LEAVES, 2), np.int64),
        best_gains=floats(LEAVES),
    )


@part
def _sample_rows(size: int, workspace: TreeWorkspace, rng: Record) -> tuple[int, float]:
    """Returns how many there are, and the value of 1 in their `pairs`."""
    gradients, hessians, chances, total = workspace.gradients, workspace.hessians, workspace.chances, np.float32(0)
    for row in range(size):
        spread = np.float32(HESSIAN_SHARE) * hessians[row] * workspace.weights[row]
        chances[row] = np.sqrt(gradients[row] * gradients[row] + spread)
        total += chances[row]
    gain = np.float32(1e30 if size <= SAMPLED_ROWS else SAMPLED_ROWS / (total + 1e-9))
    count, running = 0, np.int64(uniform(rng) * 2**24)
    for row in range(size):
        chances[row] = min(np.float32(1), chances[row] * gain)
        running += np.int64(chances[row] * np.float32(2**24))
        workspace.sample[np.uint32(count)] = row
        count, running = min(SAMPLED_ROWS, count + int(running >> 24)), running & 2**24 - 1
    largest = 1e-9
    for row in workspace.sample[:count]:
        largest += (abs(gradients[row]) + hessians[row]) / chances[row]
    scale = 2 ** (HALF_BITS - 2) / largest
    for at, row in enumerate(workspace.sample[:count]):
        factor = scale / chances[row]
        workspace.pairs[at] = (np.int64(gradients[row] * factor) << HALF_BITS) + np.int64(hessians[row] * factor)
    return count, 1 / scale


@part
def _gather(column: Array, sample: Array, values: Array) -> None:
    for at in range(len(sample)):
        values[at] = column[sample[at]]


@part
def _bin(values: Array, edges: Array, bins: Array, rng: Record) -> int:
    """Returns the number of edges, which is 0 if the values are all the same."""
    low = high = values[0]
    for at in range(len(values)):
        low, high = values[at] if values[at] < low else low, values[at] if values[at] > high else high
    count = 0
    for draw in range(min(BINS - 1, 4 + len(values) // 16) if low < high else 0):
        edge, place, is_new = values[below(rng, len(values))] if draw else low, 0, True
        for at in range(count):
            place, is_new = place + (edges[at] < edge), is_new & (edges[at] != edge)
        if is_new and edge < high:
            for at in range(count, place, -1):
                edges[at] = edges[at - 1]
            edges[place], count = edge, count + 1
    for at in range(len(values)):
        bins[at] = 0
    for edge in edges[:count]:
        for at in range(len(values)):
            bins[at] += np.uint8(values[at] > edge)
    return count


@part
def _choose_columns(gains: Array, reservoir: Reservoir, sampled: int, workspace: TreeWorkspace) -> int:
    """Draws columns that vary, favouring those that have gained, and bins them. Returns how many."""
    rng, draws, mean_gain = reservoir.ring[0], workspace.draws[: len(gains)], 1e-9
    sample, count = workspace.sample[:sampled], 0
    for column in range(len(gains)):
        gains[column] = GAIN_MEMORY * gains[column] + 1e-9
        mean_gain += gains[column] / (len(reservoir.levels) + len(reservoir.numbers))
    for column in range(len(gains)):
        draws[column] = np.inf
        if column < len(reservoir.levels) or column >= FIRST_NUMBER:
            draws[column] = -math.log(1 - uniform(rng)) / (1 + GAIN_BIAS * math.sqrt(gains[column] / mean_gain))
    while count < SEARCHED_COLUMNS:
        column = 0
        for other in range(len(draws)):
            column = other if draws[other] < draws[column] else column
        if draws[column] == np.inf:
            break
        draws[column], workspace.columns[count], values = np.inf, column, workspace.values[count, :sampled]
        if column < FIRST_NUMBER:
            _gather(reservoir.levels[column], sample, values)
        else:
            _gather(reservoir.numbers[column - FIRST_NUMBER], sample, values)
        workspace.edge_counts[count] = _bin(values, workspace.edges[count], workspace.bins[count], rng)
        count += workspace.edge_counts[count] > 0
    return count


@part
def _best_bin(histogram: Array, unit: np.float32) -> tuple[np.float32, int]:
    """The gain of the best split of a node on one column, and the last bin on its left."""
    for at in range(1, len(histogram)):
        histogram[at] += histogram[at - 1]
    gradient = np.float32(np.int32(histogram[-1] >> HALF_BITS)) * unit
    hessian, penalty, best = np.float32(np.int32(histogram[-1])) * unit, np.float32(LEAF_PENALTY), np.int32(0)
    for at in range(len(histogram) - 1):
        left, on_left = np.float32(np.int32(histogram[at] >> HALF_BITS)) * unit, np.float32(np.int32(histogram[at]))
        on_left *= unit
        right, on_right = gradient - left, hessian - on_left
        score = left * left / (on_left + penalty) + right * right / (on_right + penalty)
        score = score if min(on_left, on_right) >= np.float32(LEAST_HESSIAN) else np.float32(0)
        # Positive floats sort as their bits do. With the bin in the lowest bits, the search is a vectorised maximum.
        best = max(best, np.int32(np.float32(score).view(np.int32) & -BINS | at))
    return np.int32(best).view(np.float32) - gradient * gradient / (hessian + penalty), int(best & BINS - 1)


@part
def _search_level(nodes: int, searched: int, sampled: int, unit: np.float32, workspace: TreeWorkspace) -> None:
    histograms, places, pairs = workspace.histograms, workspace.nodes, workspace.pairs
    for node in range(nodes):
        workspace.best_gains[node], workspace.best[node, 0], workspace.best[node, 1] = LEAST_GAIN, 0, BINS
    for column in range(searched):
        bins, width = workspace.bins[column], workspace.edge_counts[column] + 1
        for at in range(nodes * BINS):
            histograms[at] = 0
        for at in range(sampled):
            histograms[np.uint32(places[at] * BINS + bins[at])] += pairs[at]
        for node in range(nodes):
            gain, last_bin = _best_bin(histograms[node * BINS :][:width], unit)
            if gain > workspace.best_gains[node]:
                workspace.best_gains[node], workspace.best[node, 0], workspace.best[node, 1] = gain, column, last_bin


@part
def _halfway(edge: np.float32, values: Array) -> np.float32:
    """To the next value above, so that a tree holds no row's number."""
    above = NO_SPLIT
    for at in range(len(values)):
        above = values[at] if edge < values[at] < above else above
    return edge / np.float32(2) + above / np.float32(2)


@part
def choose_splits(splits: Array, gains: Array, reservoir: Reservoir, workspace: TreeWorkspace) -> int:
    """From the gradients and hessians in `workspace`, level by level. Returns how many values it searched."""
    sampled, unit = _sample_rows(reservoir.ring[0].size, workspace, reservoir.ring[0])
    searched = _choose_columns(gains, reservoir, sampled, workspace) if sampled else 0
    for split in splits:
        split.column, split.threshold = 0, NO_SPLIT
    for at in range(sampled):
        workspace.nodes[at] = 0
    for depth in range(DEPTH):
        _search_level(1 << depth, searched, sampled, np.float32(unit), workspace)
        has_split = False
        for node in range(1 << depth):
            column, last_bin, split = workspace.best[node, 0], workspace.best[node, 1], splits[(1 << depth) + node]
            if last_bin < BINS:
                split.column = workspace.columns[column]
                split.threshold = _halfway(workspace.edges[column, last_bin], workspace.values[column, :sampled])
                gains[split.column] += workspace.best_gains[node]
                has_split = True
        if not has_split:
            break
        for at in range(sampled):
            node = workspace.nodes[at]
            goes_right = workspace.bins[np.uint32(workspace.best[node, 0]), at] > workspace.best[node, 1]
            workspace.nodes[at] = 2 * node + goes_right
    return searched * (sampled + 256)
