import numpy as np
import pytest

from stream_app.settings.strategies.trees import TrendSettings
from stream_app.strategies.papers.detectors.leaf_statistic import (
    LeafStatistic,
    count_records,
    fitted_slope,
    is_rising,
    longest_rise,
    observe_leaf,
)
from stream_app.strategies.papers.learners.decision_tree import DecisionTree

# Leaves with 50, 30 and 20 training instances, of which 10%, 0% and 25% are misclassified.
TREE = DecisionTree.create()._replace(
    sizes=np.array([50.0, 30, 20]), shares=np.array([[0.9, 0.1], [0, 1], [0.75, 0.25]])
)
STEADY = [0, 1, 0, 2, 0, 1, 0, 2, 0, 1]


def first_alarm(leaves, training_size=100, **trend):
    statistic = LeafStatistic.create(TREE, TrendSettings(**trend), training_size)
    for count, leaf in enumerate(leaves, 1):
        observe_leaf(statistic, leaf)
        if is_rising(statistic):
            return count
    return None


def test_equations_1_and_2_and_the_expected_loss():
    statistic = LeafStatistic.create(TREE, TrendSettings(), 100)
    results = [observe_leaf(statistic, leaf) for leaf in [0, 2, 2, 2, 1]]
    # P = (1, 0, 0), so d = (0.5 + 0.3 + 0.2) / 2
    assert results[0] == pytest.approx((0.5, 0.1))
    # P = (0.2, 0.2, 0.6), so d = (0.3 + 0.1 + 0.4) / 2 and the loss is 0.2 * 0.1 + 0.6 * 0.25
    assert results[4] == pytest.approx((0.4, 0.17))


def test_the_three_rules_on_one_sequence():
    values = np.array([0.1, 0.3, 0.2, 0.3, 0.4, 0.5, 0.45, 0.6])
    assert count_records(values) == 5  # 0.1, 0.3, 0.4, 0.5, 0.6; the second 0.3 exceeds nothing
    assert longest_rise(values) == 4  # 0.2, 0.3, 0.4, 0.5
    assert fitted_slope(values) == pytest.approx(np.polyfit(range(8), values, 1)[0])


@pytest.mark.parametrize("rule", ["records", "monotonic", "slope"])
def test_a_steady_spread_raises_no_alarm(rule):
    assert first_alarm(STEADY * 100, rule=rule) is None


def test_a_monotonic_rise_needs_21_of_30():
    # The distance is 0 at instance 200 and rises with each one after it.
    assert first_alarm(STEADY * 20 + [2] * 100, rule="monotonic") == 220


def test_records_forgive_the_dips_that_break_a_monotonic_rise():
    leaves = STEADY * 20 + ([2] * 9 + [0]) * 10
    assert first_alarm(leaves, rule="monotonic") is None
    assert 200 < first_alarm(leaves, rule="records") <= 230


def test_the_slope_must_reach_its_threshold():
    # The distance is 0.8 k / (200 + k) after k shifted instances: a slope that starts at 0.004.
    leaves = STEADY * 20 + [2] * 100
    assert 200 < first_alarm(leaves, rule="slope", slope=0.003) <= 230
    assert first_alarm(leaves, rule="slope", slope=0.004) is None


@pytest.mark.parametrize(("training_size", "warm_up"), [(100, 80), (200, 160), (301, 240)])
def test_no_alarm_before_the_warm_up_ends(training_size, warm_up):
    assert first_alarm(STEADY + [2] * 400, training_size) == warm_up


def test_a_constant_distance_is_no_rise():
    assert first_alarm([1] * 1000) is None
