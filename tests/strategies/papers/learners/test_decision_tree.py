import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from tests.strategies.streams import run


def served_after(training, queries):
    """The classes that a tree fitted on all of `training` gives."""
    result = run([*training, *queries], "sliding-window", f"strategy.training_size={len(training)}")
    return result.classes[len(training) :], result.confidences[len(training) :]


def test_the_arrays_predict_as_scikit_learns_tree_does():
    random = np.random.default_rng(0)
    table = random.normal(size=(200, 3)).astype(np.float32)
    labels = np.digitize(table[:, 0] + table[:, 1] * table[:, 2] + random.normal(0, 0.3, 200), [-0.5, 0.5])
    theirs = DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, random_state=0).fit(table, labels)
    queries = [dict(zip("xyz", row, strict=True)) for row in table.tolist()]
    _, confidences = served_after([row | {"label": int(y)} for row, y in zip(queries, labels, strict=True)], queries)
    assert len(set(confidences)) > 1
    assert confidences == pytest.approx(theirs.predict_proba(table).max(axis=1), abs=1e-4)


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
