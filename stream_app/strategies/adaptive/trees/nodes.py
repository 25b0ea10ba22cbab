"""Trees over quantised features, whose leaves keep their latest labels."""

import numpy as np

from stream_app.core.compiled import Array, Record, part, record

LEAF_SIZE = 8  # labels that a leaf keeps: more are steadier, and follow a change later

# A value above `threshold` goes to node `next + 1`, the others to `next`. A leaf has feature 0, and leads to itself.
NODE = record(feature=np.uint16, threshold=np.int16, next=np.uint16, leaf=np.uint16)
LEAF = record(count=np.uint16, rows=(np.uint16, LEAF_SIZE), labels=(np.uint16, LEAF_SIZE))


@part
def add_to_leaf(leaf: Record, row: int, label: int) -> None:
    at = leaf.count % LEAF_SIZE
    leaf.rows[at], leaf.labels[at] = row, label
    leaf.count = leaf.count + 1 if leaf.count + 1 < 2 * LEAF_SIZE else LEAF_SIZE


@part
def find_leaves(nodes: Array, quantised: Array, found: Array) -> None:
    """All trees descend in step, so that the processor waits for their nodes at once."""
    for tree in range(len(found)):
        found[tree] = 0
    is_descending = True
    while is_descending:
        is_descending = False
        for tree in range(len(found)):
            node = nodes[tree, found[tree]]
            goes_right = np.uint16(quantised[node.feature] > node.threshold) * np.uint16(node.feature != 0)
            found[tree] = node.next + goes_right
            is_descending |= node.feature != 0
