"""The boosted trees and their reservoir, read straight from a model that has learned."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier

from stream_app import Reprise
from stream_app.strategies.adaptive.arithmetic import fast_exp, fast_log, rough_log2
from stream_app.strategies.adaptive.tabular.boosting import TREES, tree_logits
from stream_app.strategies.adaptive.tabular.rows import FIRST_NUMBER, TableRow
from tests.strategies.adaptive.members.alone import compiled
from tests.strategies.streams import messages


def stage_after(points, labels, settings=None):
    reprise, names = Reprise("default", settings), [f"x{at}" for at in range(points.shape[1])]
    rows = [
        dict(zip(names, row, strict=True), label=label)
        for row, label in zip(points.tolist(), labels.tolist(), strict=True)
    ]
    reprise.process(messages(rows), [0] * (2 * len(rows)))
    return reprise.engine._shard.cache.use(0).strategy._model.tabular


def boosted(stage, points):
    found, row = np.zeros((len(points), len(stage.trees.biases)), np.float32), TableRow.create()
    row.columns[: len(stage.reservoir.levels)] = stage.reservoir.levels[:, 0]
    for point, logits in zip(points, found, strict=True):
        row.columns[FIRST_NUMBER:][: len(point)] = point
        compiled(tree_logits)(stage.trees, row.columns, logits)
    return found


@pytest.mark.parametrize("classes", [2, 5])
def test_the_trees_are_about_as_accurate_as_scikit_learns(classes):
    points = np.random.default_rng(0).uniform(0, 3, (9000, 4))
    points[:classes, :2] = [(0.5 + at % 3, 0.5 + at // 3) for at in range(classes)]  # the classes come in their order
    labels = (points[:, 0].astype(int) + 3 * points[:, 1].astype(int)) % classes
    reference = HistGradientBoostingClassifier(max_iter=30).fit(points[:8000], labels[:8000])
    ours = np.mean(boosted(stage_after(points[:8000], labels[:8000]), points[8000:]).argmax(1) == labels[8000:])
    assert ours > reference.score(points[8000:], labels[8000:]) - 0.03 > 0.9


@pytest.fixture(scope="module")
def rare():
    """One in 300 is positive, mostly in the far tail of a skewed number. The reservoir has wrapped round."""
    random = np.random.default_rng(0)
    points = random.lognormal(0, 1.5, (40_000, 2))
    labels = (random.random(len(points)) < np.where(points[:, 0] > 60, 0.8, 0.0005)).astype(int)
    return points, labels, stage_after(points, labels, {"models.max_megabytes": 4})


def test_the_reservoir_keeps_the_rare_class_over_the_same_long_span(rare):
    _, labels, stage = rare
    reservoir = stage.reservoir
    assert sum(array.nbytes for array in reservoir[2:]) <= reservoir.max_bytes
    assert reservoir.ring["admitted"][0] > len(reservoir.labels)
    first = reservoir.positions.min()
    assert len(labels) - first > 5 * len(reservoir.labels)
    assert reservoir.labels.sum() > 0.95 * labels[first:].sum()
    assert reservoir.weights.sum() == pytest.approx(len(labels) - first, rel=0.1)


def test_the_trees_are_calibrated_in_both_tails(rare):
    body, tail = softmax(boosted(rare[2], [(1, 1), (200, 1)]), axis=1)[:, 1]
    assert 0.0001 < body < 0.002 and 0.6 < tail < 0.95


def test_each_rows_margin_is_the_sum_of_the_present_trees(rare):
    stage = rare[2]
    trees, reservoir = stage.trees, stage.reservoir
    fresh = reservoir.ring["admitted"][0] - trees.progress["admitted"][0]
    rows = np.argsort(-reservoir.positions)[fresh:]
    assert trees.progress["fitted"][0] > TREES
    expected = boosted(stage, reservoir.numbers[:, rows].T) - trees.biases
    assert pytest.approx(expected, abs=1e-3) == reservoir.margins[:, rows].T


def test_the_quick_functions_are_as_close_as_they_say():
    for value in np.linspace(-39, 39, 301, dtype=np.float32):
        assert compiled(fast_exp)(value) == pytest.approx(np.exp(value), rel=1e-5)
        assert compiled(fast_log)(np.exp(value)) == pytest.approx(value, abs=1e-5)
        assert compiled(rough_log2)(np.exp(value)) == pytest.approx(value / np.log(2), abs=0.09)
