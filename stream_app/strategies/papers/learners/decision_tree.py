"""The decision tree of the second paper and its baselines, kept as arrays that a kernel walks."""

from typing import NamedTuple, Self

import numpy as np

from stream_app.core.compiled import Array, Record, inline_kernel
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.state.layout import RecordArray, Values, stored
from stream_app.core.steps import StepBatch, numbers_of, serve, terms_of
from stream_app.settings.strategies.trees import TreeSettings
from stream_app.strategies.papers.learners.c45.growing import grow
from stream_app.strategies.papers.learners.c45.nodes import DECISION_NODE, NO_LEAF, descend
from stream_app.strategies.papers.learners.c45.pruning import prune
from stream_app.strategies.row_log import RowLog


@stored(
    nodes=RecordArray(DECISION_NODE, "leaf feature is_term threshold if_missing left right", None),
    sizes=Values(np.float64, "leaf"),
    shares=Values(np.float64, "leaf", None),
)
class DecisionTree(NamedTuple):
    nodes: Array  # the root first; none before the first fit
    sizes: Array  # how many training instances reached each leaf
    shares: Array  # [leaf, class]: their classes

    @classmethod
    def create(cls) -> Self:
        return cls(np.zeros(0, DECISION_NODE), np.zeros(0), np.zeros((0, 0)))

    def is_consistent(self) -> bool:
        splits = self.nodes[self.nodes["leaf"] == NO_LEAF]
        children, leaves = np.append(splits["left"], splits["right"]), self.nodes["leaf"]
        has_children = ((children > 0) & (children < len(self.nodes))).all() and (splits["feature"] >= 0).all()
        has_leaves = ((leaves >= NO_LEAF) & (leaves < len(self.sizes))).all()
        return bool(has_children and has_leaves and (self.shares.size > 0 or len(self.nodes) == 0))

    @classmethod
    def fit(cls, log: RowLog, entries: Array, settings: TreeSettings) -> Self:
        rows = RowLog.create(len(entries)).with_rows(log, entries).trimmed()
        nodes = grow(rows, settings.min_leaf)
        counts, kept = prune(nodes, rows, settings), [0]
        for at in kept:
            if nodes["leaf"][at] == NO_LEAF:
                kept += nodes["left"][at], nodes["right"][at]
                nodes["left"][at], nodes["right"][at] = len(kept) - 2, len(kept) - 1
        is_leaf = nodes["leaf"][kept] != NO_LEAF
        tree, counts = np.zeros(len(kept), DECISION_NODE), counts[kept][is_leaf]
        tree[~is_leaf], tree["leaf"][is_leaf] = nodes[kept][~is_leaf], np.arange(len(counts))
        return cls(tree, counts.sum(axis=1), counts / counts.sum(axis=1, keepdims=True))


@inline_kernel
def leaf_of(tree: DecisionTree, batch: StepBatch, step: Record) -> int:
    if len(tree.nodes) == 0:
        return NO_LEAF
    return tree.nodes[descend(tree.nodes, 0, len(tree.nodes), numbers_of(batch, step), terms_of(batch, step))].leaf


@inline_kernel
def class_of(tree: DecisionTree, leaf: int) -> int:
    return NO_CLASS if leaf == NO_LEAF else int(np.argmax(tree.shares[leaf]))


@inline_kernel
def serve_leaf(tree: DecisionTree, leaf: int, batch: StepBatch, index: int, concept: int) -> None:
    if leaf == NO_LEAF:
        serve(batch, index, tree.sizes, 0, concept)
    else:
        serve(batch, index, tree.shares[leaf], tree.shares.shape[1], concept)
