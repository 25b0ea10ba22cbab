"""Extremely randomised trees (Geurts et al., 2006), regrown in turn from the replay buffer.

Between times each leaf keeps its latest labels, and splits when it is full and mixed.
"""

from typing import Any, NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, fast_kernel, part, record
from stream_app.core.compiled.arrays import resized, with_blank_row
from stream_app.core.state.layout import NOT_STORED, RecordArray, stored
from stream_app.strategies.adaptive.arithmetic import fast_log
from stream_app.strategies.adaptive.inputs.scaler import requantised
from stream_app.strategies.adaptive.member import GENERALIST, Prior, Priors, Query, Sizes, Update
from stream_app.strategies.adaptive.replay import REPLAY_ROWS, YOUNG_LABELS, extra_replays, newest_row
from stream_app.strategies.adaptive.trees.growing import GrowingTree, add_example, grow_tree, leaves_for, workspace_for
from stream_app.strategies.adaptive.trees.nodes import LEAF, LEAF_SIZE, NODE, find_leaves
from stream_app.strategies.adaptive.trees.splitting import MOST_BINS, SplitWorkspace

FEWEST_TREES, MOST_TREES = 6, 32  # CPU for steadier votes
VOTE_PRIOR = 0.15  # votes that all classes share beforehand: lower makes the logits sharper
LEAF_PRIOR = 2.0  # labels that a leaf counts as holding besides its own, so that a small one has a small vote
REGROWTH = 0.5  # regrowths of each tree while the replay buffer is replaced once: CPU for fresher splits
COARSE_BINS = 3

GROWTH = record(
    tree_due=np.int64,  # the number of labels at which the next tree is regrown
    trees=np.int32,
    next_tree=np.int32,
    splits=(np.int16, MOST_TREES),
)

_FOUND = np.zeros(MOST_TREES, np.uint32)


@stored(
    growth=RecordArray(GROWTH, "tree_due trees next_tree splits", "ensemble"),
    nodes=RecordArray(NODE, "feature threshold next leaf", "ensemble", "tree", None),
    leaves=RecordArray(LEAF, "count rows labels", "ensemble", "tree", None),
    found=NOT_STORED,
    workspace=NOT_STORED,
)
class Forest(NamedTuple):
    growth: Array  # [ensemble]
    nodes: Array  # [ensemble, tree, node]
    leaves: Array  # [ensemble, tree, leaf]
    found: Array  # workspace: the node that a row reaches in each tree
    workspace: SplitWorkspace

    @staticmethod
    def priors() -> Priors:
        return Priors(generalist=Prior(0.6, 0.1), concept=Prior(0.1, 0.06))

    @classmethod
    def create(cls) -> Forest:
        return cls(np.zeros(0, GROWTH), np.zeros((0, 0, 1), NODE), np.zeros((0, 0, 1), LEAF), _FOUND, workspace_for(0))

    def reserved(self, sizes: Sizes) -> Forest:
        shape = len(self.nodes), max(self.nodes.shape[1], _trees_for(sizes.classes))
        leaves = max(self.leaves.shape[2], leaves_for(sizes.replay_rows))
        arrays = resized(self.nodes, *shape, 2 * leaves - 1), resized(self.leaves, *shape, leaves)
        return Forest(self.growth, *arrays, _FOUND, workspace_for(sizes.classes))

    def with_new_ensemble(self, ensemble: int, rng: Record) -> Forest:
        growth, nodes, leaves = (with_blank_row(array, ensemble) for array in (self.growth, self.nodes, self.leaves))
        return Forest(growth, nodes, leaves, _FOUND, self.workspace)

    def follow_scaler(self, rescalings: Array, known_features: int, rngs: Any) -> None:
        _requantise_thresholds(self.growth, self.nodes, rescalings)

    @part
    def predict_logits(self, query: Query, logits: Array) -> None:
        nodes, leaves = self.nodes[query.ensemble], self.leaves[query.ensemble]
        found = self.found[: self.growth[query.ensemble].trees]
        find_leaves(nodes, query.row.quantised, found)
        for tree in range(len(found)):
            leaf = leaves[tree, nodes[tree, found[tree]].leaf]
            count = min(leaf.count, LEAF_SIZE)
            vote = np.float32(1 / (count + LEAF_PRIOR))
            for at in range(count):
                logits[leaf.labels[at]] += vote
        gain = np.float32(len(logits) / VOTE_PRIOR)
        for label in range(len(logits)):
            logits[label] = fast_log(np.float32(1) + gain * logits[label])

    @part
    def learn(self, update: Update) -> None:
        """Every tree takes the example, and now and then one is regrown."""
        if len(update.row.quantised) == 1:
            return
        growth, nodes, leaves = self.growth[update.ensemble], self.nodes[update.ensemble], self.leaves[update.ensemble]
        replay, rng, splits = update.replay, update.replay.progress, growth.splits
        row, trees, learned = newest_row(replay.progress), _trees_for(update.classes), replay.progress.learned
        is_generalist, is_due = update.ensemble == GENERALIST, learned >= growth.tree_due
        # The generalist's thresholds are coarse, or random with two classes, so that it errs unlike the concepts.
        bins = MOST_BINS if not is_generalist else COARSE_BINS if update.classes > 2 else 0
        find_leaves(nodes, update.row.quantised, self.found[: growth.trees])
        for at in range(trees):
            tree = GrowingTree(nodes[at], leaves[at], replay.quantised, replay.labels)
            if at >= growth.trees or (is_due and at == growth.next_tree):
                splits[at] = grow_tree(tree, learned, bins, self.workspace, rng)
            else:
                splits[at] = add_example(tree, int(splits[at]), self.found[at], row, self.workspace, rng)
        growth.trees = trees
        if is_due:
            extra = is_generalist * extra_replays(update.classes, learned)
            pace = (REGROWTH + extra / 3) * (2 if learned < YOUNG_LABELS else 1)
            growth.tree_due = learned + 1 + min(learned, REPLAY_ROWS) // (pace * trees)
            growth.next_tree = (growth.next_tree + 1) % trees


@part
def _trees_for(classes: int) -> int:
    """A leaf's few labels say less among many classes."""
    return min(MOST_TREES, FEWEST_TREES + 2 * max(0, classes - 2) // 3)


@fast_kernel
def _requantise_thresholds(growths: Array, nodes: Array, rescalings: Array) -> None:
    for ensemble, growth in enumerate(growths):
        for tree in range(growth.trees):
            for node in nodes[ensemble, tree, : 2 * growth.splits[tree] + 1]:
                if rescalings[node.feature].is_changed:
                    node.threshold = requantised(rescalings[node.feature], node.threshold)
