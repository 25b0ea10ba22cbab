"""Gradient-boosted trees (Friedman, 2001) in a ring. `tree_fitting` replaces the oldest, one at a time."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, part, record, single
from stream_app.core.compiled.arrays import resized
from stream_app.core.state.layout import NOT_STORED, RecordArray, Values, stored
from stream_app.strategies.adaptive.tabular.rows import FIRST_NUMBER, MOST_NUMBERS

TREES = 96  # more fit finer rules, for CPU at each prediction and a slower turnover
DEPTH = 5
LEAVES = 1 << DEPTH
NO_SPLIT = np.float32(np.inf)

# Node 1 is the root. A value above the threshold goes from node n to 2n + 1, and the others go to 2n.
SPLIT = record(column=np.uint32, threshold=np.float32)
BOOSTING = record(
    fitted=np.int64,
    admitted=np.int64,  # the reservoir's rows before this one have their margins
    credit=np.float64,  # work that labels have earned, less what trees have taken
)

_NODES = np.zeros(TREES, np.uint32)


@stored(
    progress=RecordArray(BOOSTING, "fitted admitted credit", 1),
    splits=RecordArray(SPLIT, "column threshold", "boosted tree", LEAVES),
    leaves=Values(np.float32, "boosted tree", LEAVES, "table class"),
    biases=Values(np.float32, "table class"),
    gains=Values(np.float32, None),
    nodes=NOT_STORED,
)
class BoostedTrees(NamedTuple):
    progress: Array
    splits: Array  # [tree, node]
    leaves: Array  # [tree, leaf, class]
    biases: Array  # [class]
    gains: Array  # [column]: what its splits have lately gained
    nodes: Array  # workspace: where a row is in each tree

    @classmethod
    def create(cls) -> BoostedTrees:
        arrays = np.zeros((0, LEAVES, 0), np.float32), np.zeros(0, np.float32), np.zeros(FIRST_NUMBER, np.float32)
        return cls(single(BOOSTING), np.zeros((0, LEAVES), SPLIT), *arrays, _NODES)

    def is_consistent(self) -> bool:
        has_trees = 0 <= min(self.progress["fitted"][0], TREES) <= len(self.splits) <= TREES
        has_columns = FIRST_NUMBER <= len(self.gains) <= FIRST_NUMBER + MOST_NUMBERS
        return has_trees and has_columns and bool((self.splits["column"] < len(self.gains)).all())

    def reserved(self, width: int, classes: int) -> BoostedTrees:
        """With room for one more tree. A new class starts as rare as the rarest."""
        fitted = int(self.progress["fitted"][0])
        trees = len(self.splits) if fitted < len(self.splits) else min(TREES, max(4, 2 * fitted))
        biases = resized(self.biases, classes)
        biases[len(self.biases) :] = self.biases.min(initial=0)
        arrays = resized(self.leaves, trees, LEAVES, classes), biases, resized(self.gains, FIRST_NUMBER + width)
        return BoostedTrees(self.progress, resized(self.splits, trees), *arrays, _NODES)


@part
def tree_logits(trees: BoostedTrees, columns: Array, logits: Array) -> None:
    """All trees descend in step, so that the processor waits for their nodes at once."""
    nodes = trees.nodes[: min(TREES, trees.progress[0].fitted)]
    for tree in range(len(nodes)):
        nodes[tree] = 1
    for _ in range(DEPTH):
        for tree in range(len(nodes)):
            split = trees.splits[tree, nodes[tree]]
            nodes[tree] = 2 * nodes[tree] + np.uint32(columns[split.column] > split.threshold)
    for label in range(len(logits)):
        logits[label] = trees.biases[label]
    if len(logits) == 2:
        total = np.float32(0)
        for tree in range(len(nodes)):
            total += trees.leaves[tree, np.uint32(nodes[tree] - LEAVES), 1]
        logits[1] += total
        return
    for tree in range(len(nodes)):
        leaf = trees.leaves[tree, np.uint32(nodes[tree] - LEAVES)]
        for label in range(len(logits)):
            logits[label] += leaf[label]
