"""The discriminant of `word-vectors` and `class-means`."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from stream_app.core.text_vectors import DIMENSIONS, STEP, VECTOR_SIZE, mark_of, pack, unpack
from stream_app.strategies.adaptive import covariance
from tests.strategies.adaptive.members.alone import Alone, row_of
from tests.strategies.streams import accuracy, run


def test_the_packed_blocks_solve_as_numpy_does(monkeypatch):
    monkeypatch.setattr(covariance, "BLOCK", 4)
    monkeypatch.setattr(covariance, "_row", covariance._row.py_func)
    residuals = np.random.default_rng(0).normal(size=(30, 7)).astype(np.float32)
    scatter, factor = np.zeros((2, covariance.packed_size(7)), np.float32)
    for residual in residuals:
        covariance.add_outer_product(scatter, residual, 1)
    whole = residuals.T @ residuals
    whole[:4, 4:] = whole[4:, :4] = 0
    for first in (0, 4):
        start = covariance.packed_size(first)
        covariance.factorise(scatter[start:], 1, whole.diagonal()[first : first + 4], factor[start:])
    vector, expected = residuals[0].copy(), np.linalg.solve(whole, residuals[0])
    assert covariance.solve(factor, vector) == pytest.approx(residuals[0] @ expected, 1e-4)
    assert vector == pytest.approx(expected, 1e-3)


def test_a_text_vector_comes_back_within_half_a_step():
    values, found = np.linspace(-2.6, 2.6, DIMENSIONS, dtype=np.float32), np.zeros(DIMENSIONS, np.float32)
    pack(values, 7, vector := np.zeros(VECTOR_SIZE, np.uint16))
    unpack(vector, found)
    assert (found, mark_of(vector)) == (pytest.approx(values, abs=STEP / 2 + 1e-5), 7)


def test_on_correlated_numbers_in_any_units_it_is_as_good_as_scikit_learns():
    random = np.random.default_rng(0)
    labels = np.r_[np.arange(5), random.integers(5, size=995)]
    noise = random.normal(size=(1000, 40)) + 2 * random.normal(size=(1000, 3)) @ random.normal(size=(3, 40))
    points = (random.normal(0, 0.45, (5, 40))[labels] + noise + 30) * np.logspace(-6, 9, 40)
    alone = Alone("class-means", features=41, classes=5)
    for point, label in zip(points[:500], labels[:500], strict=True):
        alone.predict(row_of(point))
        alone.learn(row_of(point), label)
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(points[:500] / points.std(0), labels[:500])
    ours = np.mean([alone.predict(row_of(point)).argmax() for point in points[500:]] == labels[500:])
    assert ours > theirs.score(points[500:] / points.std(0), labels[500:]) - 0.04 > 0.8


@pytest.mark.parametrize("signal", [np.full(200, 0.17), np.r_[np.zeros(198), 1.6, 1.6]], ids=["dense", "sparse"])
def test_numbers_past_the_bound_on_columns_are_learned_as_well_as_those_before(signal):
    random = np.random.default_rng(0)
    labels = random.choice([-1, 1], 900)
    points = np.c_[labels[:, None] * signal, np.zeros((900, 400))] + random.normal(size=(900, 600))

    def learned(vectors):
        rows = [{"v": vector, "label": str(label)} for vector, label in zip(vectors.tolist(), labels, strict=True)]
        return accuracy(run(rows, "default", "features.max_columns=300"), rows, 450)

    assert learned(points[:, ::-1]) > learned(points) - 0.02 > 0.93


def test_one_that_begins_in_a_model_that_knows_much_is_toned_down_until_it_has_caught_up():
    points, labels = np.random.default_rng(0).normal(size=(40, 2)) + np.tile([[2], [-2]], (20, 1)), [0, 1] * 20

    def gap(earlier_labels, count):
        alone = Alone("class-means", features=3)
        alone.progress["learned"] = earlier_labels
        for point, label in zip(points[:count], labels[:count], strict=True):
            alone.predict(row_of(point))
            alone.learn(row_of(point), label)
        return np.ptp(alone.predict(row_of([2, 2])))

    assert 0 < gap(400, 10) < gap(0, 10) / 3
    assert gap(400, 40) == gap(0, 40)
