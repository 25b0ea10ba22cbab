"""Grows the forest's trees: afresh from all of a replay buffer, and leaf by leaf as new examples come."""

import functools
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, part
from stream_app.strategies.adaptive.replay import REPLAY_ROWS
from stream_app.strategies.adaptive.trees.nodes import LEAF_SIZE, add_to_leaf
from stream_app.strategies.adaptive.trees.splitting import (
    MOST_BINS,
    MOST_SAMPLED,
    SplitWorkspace,
    best_split,
    partition,
    quick_split,
)

MOST_LEAVES, ROWS_PER_LEAF = 512, 3  # memory for finer rules
SMALLEST_SPLIT = 3
SMALLEST_SEARCH = 8  # smaller nodes are split at random, as a search would only fit their noise


class GrowingTree(NamedTuple):
    nodes: Array
    leaves: Array
    quantised: Array  # the replay buffer
    labels: Array


def workspace_for(classes: int) -> SplitWorkspace:
    return _workspace(1 << max(4, classes.bit_length()))


@functools.cache
def _workspace(classes: int) -> SplitWorkspace:
    return SplitWorkspace(
        rows=np.zeros(REPLAY_ROWS, np.uint16),
        spare=np.zeros(REPLAY_ROWS, np.uint16),
        runs=np.zeros((2 * MOST_LEAVES, 2), np.int32),
        sample=np.zeros((3, MOST_SAMPLED), np.int32),
        class_numbers=np.zeros(classes, np.int32),
        counts=np.zeros((MOST_BINS + 4) * classes, np.int32),
    )


def leaves_for(examples: int) -> int:
    return min(MOST_LEAVES, 1 + examples // ROWS_PER_LEAF)


@part
def _fill_leaf(tree: GrowingTree, at: int, leaf: int, rows: Array) -> None:
    tree.nodes[at].feature, tree.nodes[at].next, tree.nodes[at].leaf, tree.leaves[leaf].count = 0, at, leaf, 0
    for index in range(max(0, len(rows) - LEAF_SIZE), len(rows)):
        add_to_leaf(tree.leaves[leaf], int(rows[index]), int(tree.labels[rows[index]]))


@part
def grow_tree(tree: GrowingTree, learned: int, most_bins: int, workspace: SplitWorkspace, rng: Record) -> int:
    """Level by level, until the leaves run out. With no bins, thresholds are random. Returns the number of splits."""
    count = min(learned, len(tree.labels))
    for index in range(count):
        workspace.rows[index] = (learned - count + index) % len(workspace.rows)
    workspace.runs[0, 0], workspace.runs[0, 1] = 0, count
    at = splits = leaves = 0
    while at <= 2 * splits:
        start, stop = workspace.runs[at, 0], workspace.runs[at, 1]
        rows, feature, threshold = workspace.rows[start:stop], 0, 0
        if splits + 1 < len(tree.leaves) and len(rows) >= SMALLEST_SPLIT:
            if most_bins == 0 or len(rows) < SMALLEST_SEARCH:
                feature, threshold = quick_split(rows, tree.quantised, tree.labels, rng)
            else:
                feature, threshold = best_split(rows, tree.quantised, tree.labels, most_bins, workspace, rng)
        if feature == 0:
            _fill_leaf(tree, at, leaves, rows)
            leaves += 1
        else:
            node, middle = tree.nodes[at], start + partition(rows, tree.quantised, feature, threshold, workspace.spare)
            node.feature, node.threshold, node.next = feature, threshold, 2 * splits + 1
            workspace.runs[node.next, 0], workspace.runs[node.next, 1] = start, middle
            workspace.runs[node.next + 1, 0], workspace.runs[node.next + 1, 1] = middle, stop
            splits += 1
        at += 1
    return splits


@part
def add_example(tree: GrowingTree, splits: int, at: int, row: int, workspace: SplitWorkspace, rng: Record) -> int:
    """Adds a row at node `at`, whose leaf splits if it is full and mixed. Returns the tree's number of splits."""
    node = tree.nodes[at]
    leaf = tree.leaves[node.leaf]
    if leaf.count >= LEAF_SIZE and splits + 1 < len(tree.leaves):
        rows = workspace.rows[: LEAF_SIZE + 1]
        for index in range(LEAF_SIZE):
            rows[index] = leaf.rows[(leaf.count + index) % LEAF_SIZE]
        rows[LEAF_SIZE] = row
        feature, threshold = quick_split(rows, tree.quantised, tree.labels, rng)
        if feature != 0:
            middle = partition(rows, tree.quantised, feature, threshold, workspace.spare)
            node.feature, node.threshold, node.next = feature, threshold, 2 * splits + 1
            _fill_leaf(tree, 2 * splits + 1, int(node.leaf), rows[:middle])
            _fill_leaf(tree, 2 * splits + 2, splits + 1, rows[middle:])
            return splits + 1
    add_to_leaf(leaf, row, int(tree.labels[row]))
    return splits
