"""Prunes from the leaves up. A subtree gives way to a leaf, or to its larger branch, if that should err less."""

import numpy as np

from stream_app.core.compiled import Array
from stream_app.settings.strategies.trees import TreeSettings
from stream_app.strategies.papers.learners.c45.nodes import NO_LEAF, route
from stream_app.strategies.row_log import RowLog

ERROR_SLACK = 0.1  # errors by which the smaller tree may be worse


def expected_errors(counts: Array, confidence: float) -> float:
    """Of these leaves, from the upper confidence limit of each one's binomial error rate."""
    from scipy.special import betaincinv

    sizes, right = counts.sum(axis=-1), counts.max(axis=-1)
    return float(np.sum(sizes * betaincinv(sizes - right + 1, right, 1 - confidence)))


def prune(nodes: Array, log: RowLog, settings: TreeSettings) -> Array:
    """Changes `nodes` in place, and returns the training rows of each class that reach each."""
    labels, confidence = log.entries["label"], settings.confidence
    counts = np.zeros((len(nodes), labels.max() + 1))
    errors, costs = np.zeros((2, len(nodes)))
    waiting: list[tuple[int, Array, Array | None]] = [(0, np.arange(len(labels)), None)]
    while waiting:
        at, rows, sides = waiting.pop()
        node = nodes[at]
        children = [int(node["left"]), int(node["right"])]
        if sides is None and node["leaf"] == NO_LEAF:
            sides = route(nodes, at, 1, log, rows)
            waiting += [(at, rows, sides), *((child, rows[sides == child], None) for child in children)]
            continue
        counts[at] = np.bincount(labels[rows], minlength=counts.shape[1])
        errors[at], costs[at] = (
            expected_errors(counts[at], confidence),
            _bits(counts[at]) + settings.pruning * len(labels),
        )
        if sides is None:
            continue
        larger = max(children, key=lambda child: counts[child].sum())
        as_tree, others = errors[children].sum(), rows[sides != larger]
        as_branch = errors[larger] + _added_errors(
            counts, route(nodes, larger, len(nodes), log, others), labels[others], confidence
        )
        is_pessimistic = confidence < 1
        if costs[at] <= costs[children].sum() or (
            is_pessimistic and errors[at] <= min(as_tree, as_branch) + ERROR_SLACK
        ):
            node["leaf"] = 0
        elif is_pessimistic and as_branch <= as_tree + ERROR_SLACK:
            nodes[at] = nodes[larger]
            waiting.append((at, rows, None))
        else:
            errors[at], costs[at] = as_tree, costs[children].sum()
    return counts


def _bits(counts: Array) -> float:
    """The entropy of a node's classes, times its rows: the cost in cost-complexity pruning (Breiman et al., 1984)."""
    present = counts[counts > 0]
    return float(present @ np.log2(present.sum() / present))


def _added_errors(counts: Array, leaves: Array, labels: Array, confidence: float) -> float:
    """If rows with these labels reached these leaves too."""
    reached, places = np.unique(leaves, return_inverse=True)
    after = counts[reached]
    np.add.at(after, (places, labels), 1)
    return expected_errors(after, confidence) - expected_errors(counts[reached], confidence)
