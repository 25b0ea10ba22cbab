"""Randomised trees, regrown in turn from recent examples. Between times, each leaf keeps its latest labels."""

import math

import numpy as np

from stream_app.core.compiled import Array, Record, record
from stream_app.core.compiled.whole_program import part

FEWEST_TREES, MOST_TREES = 6, 32
LEAF_SIZE = 8

# A code above `cut` goes to node `next + 1`, the others to `next`. A leaf leads to itself.
NODE = record(axis=np.uint16, cut=np.int16, next=np.uint16, leaf=np.uint16)
LEAF = record(count=np.uint16, rows=(np.uint16, LEAF_SIZE), labels=(np.uint16, LEAF_SIZE))

VOTE_PRIOR = 0.15
LEAF_PRIOR = 2.0


@part
def trees_for(classes: int) -> int:
    """A leaf's few labels say less among many classes."""
    return min(MOST_TREES, FEWEST_TREES + 2 * max(0, classes - 2) // 3)


@part
def add_to_leaf(leaf: Record, row: int, label: int) -> None:
    at = leaf.count % LEAF_SIZE
    leaf.rows[at], leaf.labels[at] = row, label
    leaf.count = leaf.count + 1 if leaf.count + 1 < 2 * LEAF_SIZE else LEAF_SIZE


@part
def find_leaves(nodes: Array, code: Array, found: Array) -> None:
    """All trees descend in step, so that the processor waits for their nodes at once."""
    for tree in range(len(found)):
        found[tree] = 0
    is_descending = True
    while is_descending:
        is_descending = False
        for tree in range(len(found)):
            node = nodes[tree, found[tree]]
            found[tree] = node.next + np.uint16(code[node.axis] > node.cut) * np.uint16(node.axis != 0)
            is_descending |= node.axis != 0


@part
def score_leaves(nodes: Array, leaves: Array, found: Array, scores: Array) -> None:
    for tree in range(len(found)):
        leaf = leaves[tree, nodes[tree, found[tree]].leaf]
        count = min(leaf.count, LEAF_SIZE)
        vote = np.float32(1 / (count + LEAF_PRIOR))
        for at in range(count):
            scores[leaf.labels[at]] += vote
    gain = np.float32(len(scores) / VOTE_PRIOR)
    for label in range(len(scores)):
        if scores[label] > 0:
            scores[label] = math.log(np.float32(1) + gain * scores[label])
