"""An entropy tree, grown by scikit-learn and kept as arrays that a kernel walks."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from stream_app.core.compiled import Array, Record, inline_kernel, kernel, record
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.state.layout import (
    RecordArray,
    Values,
    stored,
)
from stream_app.core.steps import StepBatch, numbers_of, serve, terms_of
from stream_app.settings.strategies.trees import TreeSettings
from stream_app.strategies.row_log import RowLog

NO_LEAF = -1
DECISION_NODE = record(
    leaf=np.int32,  # NO_LEAF where the node splits
    feature=np.int32,  # a column, or a term's index
    is_term=np.bool_,
    threshold=np.float64,  # a value up to this goes left
    if_missing=np.float64,
    left=np.int32,
    right=np.int32,
)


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

    @classmethod
    def fit(cls, log: RowLog, entries: Array, settings: TreeSettings, seed: int) -> Self:
        from sklearn import config_context
        from sklearn.tree import DecisionTreeClassifier

        table = _TrainingMatrix(RowLog.create(len(entries)).with_rows(log, entries).trimmed())
        grower = DecisionTreeClassifier(
            criterion="entropy",
            min_samples_leaf=settings.min_leaf,
            ccp_alpha=settings.pruning,
            random_state=seed % 2**32,
        )
        with config_context(skip_parameter_validation=True):
            grown = grower.fit(table.matrix, entries["label"], check_input=False).tree_
        is_leaf = grown.children_left < 0
        nodes = np.zeros(grown.node_count, DECISION_NODE)
        nodes["leaf"] = np.where(is_leaf, np.cumsum(is_leaf) - 1, NO_LEAF)
        nodes["left"], nodes["right"] = grown.children_left, grown.children_right
        table.describe_splits(nodes, np.flatnonzero(~is_leaf), grown.feature, grown.threshold)
        shares = np.zeros((np.count_nonzero(is_leaf), grower.classes_.max() + 1))
        shares[:, grower.classes_] = grown.value[is_leaf, 0]
        return cls(nodes, grown.n_node_samples[is_leaf].astype(np.float64), shares)


class _TrainingMatrix:
    """Rows as scikit-learn takes them: the numbers, then the terms that occur more than once.

    A number is given as its rank in its column, since scikit-learn takes values within 1e-7 for equal. A missing
    one takes the median's, since a sparse matrix cannot hold NaN.
    """

    def __init__(self, rows: RowLog) -> None:
        from scipy import sparse

        count, widths = len(rows.entries), rows.entries["width"]
        numbers = np.full((count, max(1, widths.max())), np.nan)
        numbers[np.arange(numbers.shape[1]) < widths[:, None]] = rows.numbers
        self._medians = np.nan_to_num(
            np.take_along_axis(np.sort(numbers, axis=0), np.count_nonzero(~np.isnan(numbers), axis=0)[None] // 2, 0)[0]
        )
        self._values, ranks = zip(
            *(
                np.unique(column, return_inverse=True)
                for column in np.where(np.isnan(numbers), self._medians, numbers).T
            ),
            strict=True,
        )
        self.matrix: Any = np.array(ranks, np.float32).T

        indices, columns, uses = np.unique(rows.terms["index"], return_inverse=True, return_counts=True)
        self._terms = indices[uses > 1]
        if len(self._terms):
            owners = np.repeat(np.arange(count, dtype=np.int32), rows.entries["term_count"])
            terms = sparse.csc_matrix((rows.terms["value"], (owners, columns)))
            terms.resize(count, len(indices))
            self.matrix = sparse.hstack([sparse.csc_matrix(self.matrix), terms[:, uses > 1]], format="csc")

    def describe_splits(self, nodes: Array, splits: Array, features: Array, thresholds: Array) -> None:
        for at in splits.tolist():
            node, feature, threshold = nodes[at], features[at], thresholds[at]
            if feature < len(self._values):
                lower, upper = self._values[feature][int(threshold) : int(threshold) + 2]
                node["feature"], node["threshold"] = feature, (lower + upper) / 2
                node["if_missing"] = self._medians[feature]
            else:
                node["feature"], node["threshold"] = self._terms[feature - len(self._values)], threshold
                node["is_term"] = True


@kernel
def _descend(nodes: Array, numbers: Array, terms: Array) -> int:
    node = nodes[0]
    while node.leaf == NO_LEAF:
        value = node.if_missing
        if node.is_term:
            for term in terms:
                if term.index == node.feature:
                    value = term.value
                    break
        elif node.feature < len(numbers) and not math.isnan(numbers[node.feature]):
            value = numbers[node.feature]
        node = nodes[node.left if value <= node.threshold else node.right]
    return node.leaf


@inline_kernel
def leaf_of(tree: DecisionTree, batch: StepBatch, step: Record) -> int:
    return _descend(tree.nodes, numbers_of(batch, step), terms_of(batch, step)) if len(tree.nodes) else NO_LEAF


@inline_kernel
def class_of(tree: DecisionTree, leaf: int) -> int:
    return NO_CLASS if leaf == NO_LEAF else int(np.argmax(tree.shares[leaf]))


@inline_kernel
def serve_leaf(tree: DecisionTree, leaf: int, batch: StepBatch, index: int, concept: int) -> None:
    if leaf == NO_LEAF:
        serve(batch, index, tree.sizes, 0, concept)
    else:
        serve(batch, index, tree.shares[leaf], tree.shares.shape[1], concept)
