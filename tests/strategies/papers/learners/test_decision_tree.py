import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from stream_app.strategies.papers.learners.c45.pruning import expected_errors
from tests.strategies.streams import run

UNPRUNED = "strategy.tree.confidence=1"


def served_after(training, queries, *settings):
    """The classes that a tree fitted on all of `training` gives."""
    result = run([*training, *queries], "sliding-window", f"strategy.training_size={len(training)}", *settings)
    return result.classes[len(training) :], result.confidences[len(training) :]


def rows_of(*groups):
    return [features | {"label": label} for features, labels in groups for label in labels]


def test_expected_errors_are_quinlans():
    """With no error among n rows, the upper limit of the rate is 1 - 0.25^(1/n)."""
    assert expected_errors(np.array([[6, 0], [9, 0], [0, 1]]), 0.25) == pytest.approx(
        6 * 0.206 + 9 * 0.143 + 0.75, 1e-3
    )


def test_a_split_that_chance_explains_is_pruned():
    training, queries = rows_of(({"x": 0}, "aaaaaabbbb"), ({"x": 1}, "aabbb")), [{"x": 1}]
    assert served_after(training, queries, UNPRUNED)[0] == ["b"]
    assert served_after(training, queries) == (["a"], [pytest.approx(8 / 15, abs=1e-4)])


def test_the_gain_ratio_prefers_a_small_pure_split_to_a_higher_gain():
    """`even` gains 0.278 bits and `rare` 0.236, at ratios of 0.278 and 0.328. `noise` lowers the average gain."""
    groups = [(1, 1, "a" * 4), (1, 0, "aaaabb"), (0, 0, "aa" + "b" * 8)]
    training = rows_of(*(({"even": even, "rare": rare}, labels) for even, rare, labels in groups))
    training = [row | {"noise": at % 3 == 0} for at, row in enumerate(training)]
    assert served_after(training, [{"even": 0, "rare": 1, "noise": 0}], UNPRUNED) == (["a"], [1])


def test_the_larger_branch_is_raised_where_it_serves_all_rows_as_well():
    """The root splits off six rows by `x`, which the larger branch's own split gets right too."""
    groups = [(1, 1, "a" * 6), (0, 1, "aaaaaabbb"), (0, 0, "a" * 4 + "b" * 9)]
    training = rows_of(*(({"x": x, "y": y}, labels) for x, y, labels in groups))
    assert served_after(training, [{"x": 1, "y": 0}], UNPRUNED)[0] == ["a"]
    assert served_after(training, [{"x": 1, "y": 0}])[0] == ["b"]


@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.2, 0.6])
def test_cost_complexity_pruning_is_scikit_learns(alpha):
    """With one feature, both grow the same splits."""
    groups = [(0, "a" * 20), (1, "a" * 15 + "b" * 5), (2, "b" * 18 + "aa"), (3, "b" * 20)]
    training = rows_of(*(({"x": x}, labels) for x, labels in groups))
    theirs = DecisionTreeClassifier(criterion="entropy", ccp_alpha=alpha)
    theirs.fit([[row["x"]] for row in training], [row["label"] for row in training])
    _, confidences = served_after(training, [{"x": x} for x in range(4)], UNPRUNED, f"strategy.tree.pruning={alpha}")
    assert confidences == pytest.approx(theirs.predict_proba([[0], [1], [2], [3]]).max(axis=1), abs=1e-4)


def test_a_bags_negative_values_are_told_from_absent_and_positive_ones():
    queries = [{"k": -2, "other": 1}, {"other": 1}, {"k": 3, "other": 1}]
    training = rows_of(*zip(queries, ["a" * 5, "b" * 5, "c" * 5], strict=True))
    assert served_after(training, queries, "features.types.*=bag")[0] == ["a", "b", "c"]


def test_a_missing_number_goes_the_way_of_the_median():
    training = [{"x": x, "label": "small" if x < 3 else "large"} for x in range(10)] + [{"label": "large"}]
    assert served_after(training, [{"x": 1}, {"x": None}, {"y": 1}])[0] == ["small", "large", "large"]


def test_numbers_and_terms_share_a_tree():
    combinations = [(x, shop) for x in (1, 2, 8, 9) for shop in ("books", "toys")]
    queries = [{"x": x, "shop": shop} for x, shop in combinations]
    labels = [f"{shop} {'cheap' if x < 5 else 'dear'}" for x, shop in combinations]
    training = [query | {"label": label} for query, label in zip(queries, labels, strict=True)]
    assert served_after(training, queries)[0] == labels


def test_rows_with_no_features_give_the_class_shares():
    classes, confidences = served_after([{"features": {}, "label": label} for label in "abbb"], [{"features": {}}])
    assert (classes, confidences) == (["b"], [0.75])
