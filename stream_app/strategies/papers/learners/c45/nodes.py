"""A tree's nodes, and the way of a row through them."""

import math

import numpy as np

from stream_app.core.compiled import Array, Record, inline_kernel, kernel, record
from stream_app.core.steps import numbers_of, terms_of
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


@inline_kernel
def _child(node: Record, numbers: Array, terms: Array) -> int:
    value = node.if_missing
    if node.is_term:
        for term in terms:
            if term.index == node.feature:
                value = term.value
                break
    elif node.feature < len(numbers) and not math.isnan(numbers[node.feature]):
        value = numbers[node.feature]
    return node.left if value <= node.threshold else node.right


@kernel
def descend(nodes: Array, at: int, levels: int, numbers: Array, terms: Array) -> int:
    """The node that a row reaches from `at`: a leaf, or the one so many levels down."""
    while levels > 0 and nodes[at].leaf == NO_LEAF:
        at, levels = _child(nodes[at], numbers, terms), levels - 1
    return at


@kernel
def _route(nodes: Array, at: int, levels: int, log: RowLog, rows: Array, reached: Array) -> None:
    for place, row in enumerate(rows):
        entry = log.entries[row]
        reached[place] = descend(nodes, at, levels, numbers_of(log, entry), terms_of(log, entry))


def route(nodes: Array, at: int, levels: int, log: RowLog, rows: Array) -> Array:
    """`descend` for these rows of the log."""
    reached = np.empty(len(rows), np.int64)
    _route(nodes, at, levels, log, rows, reached)
    return reached
