"""Drift from unlabelled instances (Kmieciak and Stefanowski, 2011): a rising trend in how far their spread over a
tree's leaves is from that of its training set.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from stream_app.core.compiled import Array, kernel
from stream_app.core.state.layout import (
    NOT_STORED,
    Values,
    stored,
)
from stream_app.settings.strategies.trees import TrendSettings
from stream_app.strategies.papers.learners.decision_tree import DecisionTree

RULES = ("records", "monotonic", "slope")
RECORDS, MONOTONIC, SLOPE = range(len(RULES))


@stored(
    rule=NOT_STORED,
    threshold=NOT_STORED,
    warm_up=NOT_STORED,
    reference=Values(np.float64, "leaf"),
    errors=Values(np.float64, "leaf"),
    counts=Values(np.float64, "leaf"),
    seen=Values(np.int64, 1),
    distances=Values(np.float64, None),
)
class LeafStatistic(NamedTuple):
    rule: int
    threshold: float
    warm_up: int
    reference: Array  # each leaf's share of the training set
    errors: Array  # each leaf's error on it
    counts: Array  # instances in each leaf since the training
    seen: Array  # their total
    distances: Array  # the latest, oldest first

    @classmethod
    def create(cls, tree: DecisionTree, trend: TrendSettings, training_size: int) -> Self:
        return cls(
            rule=RULES.index(trend.rule),
            threshold=trend.slope if trend.rule == "slope" else float(_share_of(trend.horizon, trend.share)),
            warm_up=max(trend.horizon, _share_of(training_size, trend.warm_up)),
            reference=tree.sizes / tree.sizes.sum(),
            errors=1 - tree.shares.max(axis=1, initial=0),
            counts=np.zeros(len(tree.sizes)),
            seen=np.zeros(1, np.int64),
            distances=np.zeros(trend.horizon),
        )

    def with_horizon(self, horizon: int) -> Self:
        """A longer one is padded with the oldest distance, which counts as no rise."""
        kept = self.distances[-horizon:]
        return self._replace(distances=np.pad(kept, (horizon - len(kept), 0), mode="edge"))

    def is_consistent(self) -> bool:
        return len(self.distances) > 0


def _share_of(count: int, share: float) -> int:
    """Rounded down, as in exact arithmetic: 0.7 * 90 is a hair under 63 in floating point."""
    return math.floor(round(count * share, 6))


@kernel
def observe_leaf(statistic: LeafStatistic, leaf: int) -> tuple[float, float]:
    """Count an instance. Returns the distance (equations 1 and 2) and the expected loss of Fan et al. (2004)."""
    statistic.counts[leaf] += 1
    statistic.seen[0] += 1
    distance, loss = 0.0, 0.0
    for at in range(len(statistic.counts)):
        share = statistic.counts[at] / statistic.seen[0]
        distance += abs(share - statistic.reference[at]) / 2
        loss += share * statistic.errors[at]
    distances = statistic.distances
    for at in range(1, len(distances)):
        distances[at - 1] = distances[at]
    distances[-1] = distance
    return distance, loss


@kernel
def is_rising(statistic: LeafStatistic) -> bool:
    if statistic.seen[0] < statistic.warm_up:
        return False
    if statistic.rule == RECORDS:
        return count_records(statistic.distances) >= statistic.threshold
    if statistic.rule == MONOTONIC:
        return longest_rise(statistic.distances) >= statistic.threshold
    return fitted_slope(statistic.distances) >= statistic.threshold


# Sums that are equal in exact arithmetic must not count as a rise.
ROUNDING = 1e-12


@kernel
def count_records(values: Array) -> int:
    """How many values exceed every earlier one. The first does."""
    count, highest = 0, -np.inf
    for value in values:
        if value > highest + ROUNDING:
            count, highest = count + 1, value
    return count


@kernel
def longest_rise(values: Array) -> int:
    """The most values in a row that increase strictly."""
    longest, current = 1, 1
    for at in range(1, len(values)):
        current = current + 1 if values[at] > values[at - 1] + ROUNDING else 1
        longest = max(longest, current)
    return longest


@kernel
def fitted_slope(values: Array) -> float:
    count, weighted = len(values), 0.0
    for at in range(count):
        weighted += (at - (count - 1) / 2) * values[at]
    return weighted * 12 / (count * (count * count - 1))
