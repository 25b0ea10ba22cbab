"""Grows the forest's trees: afresh from all of a committee's examples, and leaf by leaf as new ones come."""

from typing import NamedTuple

from stream_app.core.compiled import Array, Record
from stream_app.core.compiled.whole_program import part
from stream_app.strategies.adaptive.members.forest import LEAF_SIZE, add_to_leaf
from stream_app.strategies.adaptive.trees.splitting import SplitWorkspace, best_split, partition, quick_split

MOST_LEAVES = 512
ROWS_PER_LEAF = 3
SMALLEST_SPLIT = 3
SMALLEST_SEARCH = 8


class Tree(NamedTuple):
    nodes: Array
    leaves: Array
    codes: Array  # the committee's examples
    labels: Array


def leaves_for(examples: int) -> int:
    return min(MOST_LEAVES, 1 + examples // ROWS_PER_LEAF)


@part
def _fill_leaf(tree: Tree, at: int, leaf: int, rows: Array) -> None:
    tree.nodes[at].axis, tree.nodes[at].next, tree.nodes[at].leaf, tree.leaves[leaf].count = 0, at, leaf, 0
    for index in range(max(0, len(rows) - LEAF_SIZE), len(rows)):
        add_to_leaf(tree.leaves[leaf], int(rows[index]), int(tree.labels[rows[index]]))


@part
def grow_tree(tree: Tree, learned: int, most_bins: int, bench: SplitWorkspace, holder: Record) -> int:
    """Level by level, until the leaves run out. With no bins, cuts are random. Returns the number of splits."""
    count = min(learned, len(tree.labels))
    for index in range(count):
        bench.rows[index] = (learned - count + index) % len(bench.rows)
    bench.runs[0, 0], bench.runs[0, 1] = 0, count
    at = splits = leaves = 0
    while at <= 2 * splits:
        start, stop = bench.runs[at, 0], bench.runs[at, 1]
        rows, axis, cut = bench.rows[start:stop], 0, 0
        if splits + 1 < len(tree.leaves) and len(rows) >= SMALLEST_SPLIT:
            if most_bins == 0 or len(rows) < SMALLEST_SEARCH:
                axis, cut = quick_split(rows, tree.codes, tree.labels, holder)
            else:
                axis, cut = best_split(rows, tree.codes, tree.labels, most_bins, bench, holder)
        if axis == 0:
            _fill_leaf(tree, at, leaves, rows)
            leaves += 1
        else:
            node, middle = tree.nodes[at], start + partition(rows, tree.codes, axis, cut, bench.spare)
            node.axis, node.cut, node.next = axis, cut, 2 * splits + 1
            bench.runs[node.next, 0], bench.runs[node.next, 1] = start, middle
            bench.runs[node.next + 1, 0], bench.runs[node.next + 1, 1] = middle, stop
            splits += 1
        at += 1
    return splits


@part
def add_example(tree: Tree, splits: int, at: int, row: int, bench: SplitWorkspace, holder: Record) -> int:
    """Adds a row at node `at`, whose leaf splits if it is full and mixed. Returns the tree's number of splits."""
    node = tree.nodes[at]
    leaf = tree.leaves[node.leaf]
    if leaf.count >= LEAF_SIZE and splits + 1 < len(tree.leaves):
        rows = bench.rows[: LEAF_SIZE + 1]
        for index in range(LEAF_SIZE):
            rows[index] = leaf.rows[(leaf.count + index) % LEAF_SIZE]
        rows[LEAF_SIZE] = row
        axis, cut = quick_split(rows, tree.codes, tree.labels, holder)
        if axis != 0:
            middle = partition(rows, tree.codes, axis, cut, bench.spare)
            node.axis, node.cut, node.next = axis, cut, 2 * splits + 1
            _fill_leaf(tree, 2 * splits + 1, int(node.leaf), rows[:middle])
            _fill_leaf(tree, 2 * splits + 2, splits + 1, rows[middle:])
            return splits + 1
    add_to_leaf(leaf, row, int(tree.labels[row]))
    return splits
