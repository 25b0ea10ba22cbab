"""Randomised trees, regrown in turn from recent examples. Between times, each leaf keeps its latest labels."""

import math

import numpy as np

from stream_app.compiled import Array, Record, record
from stream_app.compiled.whole_program import part

TREES = 6
LEAF_SIZE = 8

# A code above `cut` goes to node `next + 1`, the others to `next`. A leaf leads to itself.
NODE = record(axis=np.uint16, cut=np.int16, next=np.uint16, leaf=np.uint16)
LEAF = record(count=np.uint16, rows=(np.uint16, LEAF_SIZE), labels=(np.uint16, LEAF_SIZE))

VOTE_PRIOR = 0.3
LEAF_PRIOR = 1.0
NEAR_PRIOR = 0.1
NEAR_SQUARINGS = 4


@part
def add_to_leaf(leaf: Record, row: int, label: int) -> None:
    at = leaf.count % LEAF_SIZE
    leaf.rows[at], leaf.labels[at] = row, label
    leaf.count = leaf.count + 1 if leaf.count + 1 < 2 * LEAF_SIZE else LEAF_SIZE


@part
def find_leaves(nodes: Array, code: Array, found: Array) -> None:
    """All trees descend in step, so that the processor waits for their nodes at once."""
    for tree in range(TREES):
        found[tree] = 0
    is_descending = True
    while is_descending:
        is_descending = False
        for tree in range(TREES):
            node = nodes[tree, found[tree]]
            found[tree] = node.next + np.uint16(code[node.axis] > node.cut) * np.uint16(node.axis != 0)
            is_descending |= node.axis != 0


@part
def _votes_to_scores(scores: Array, prior: float) -> None:
    gain = np.float32(len(scores) / prior)
    for label in range(len(scores)):
        if scores[label] > 0:
            scores[label] = math.log(np.float32(1) + gain * scores[label])


@part
def score_leaves(nodes: Array, leaves: Array, found: Array, scores: Array) -> None:
    for tree in range(len(leaves)):
        leaf = leaves[tree, nodes[tree, found[tree]].leaf]
        count = min(leaf.count, LEAF_SIZE)
        vote = np.float32(1 / (count + LEAF_PRIOR))
        for at in range(count):
            scores[leaf.labels[at]] += vote
    _votes_to_scores(scores, VOTE_PRIOR)


@part
def score_neighbours(
    nodes: Array, leaves: Array, found: Array, codes: Array, labels: Array, code: Array, distances: Array, scores: Array
) -> None:
    """Nearest neighbours, sought only among the examples that share a leaf with `code`."""
    nearest = np.float32(np.inf)
    for tree in range(len(leaves)):
        leaf = leaves[tree, nodes[tree, found[tree]].leaf]
        for at in range(min(leaf.count, LEAF_SIZE)):
            other, distance = codes[leaf.rows[at]], np.int32(len(code))
            for axis in range(len(code)):
                distance = np.int32(distance + abs(np.int32(code[axis]) - np.int32(other[axis])))
            distances[tree * LEAF_SIZE + at] = distance
            nearest = min(nearest, np.float32(distance))
    for tree in range(len(leaves)):
        leaf = leaves[tree, nodes[tree, found[tree]].leaf]
        for at in range(min(leaf.count, LEAF_SIZE)):
            closeness = nearest / distances[tree * LEAF_SIZE + at]
            for _ in range(NEAR_SQUARINGS):
                closeness *= closeness
            scores[labels[leaf.rows[at]]] += closeness
    _votes_to_scores(scores, NEAR_PRIOR)
