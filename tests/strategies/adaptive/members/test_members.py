"""Every member alone: the contract that all keep, and each against a reference."""

import numpy as np
import pytest
from scipy.special import log_softmax, softmax
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.naive_bayes import ComplementNB

from stream_app.strategies.adaptive.blend import FIRST_NOISE
from stream_app.strategies.adaptive.inputs.quantising import LEVELS_PER_UNIT
from stream_app.strategies.adaptive.members import MEMBERS, bayes, echo, last_labels, linear, network
from tests.strategies.adaptive.members.alone import Alone, row_of


def easy_run(alone, labels, seed=0):
    """The class shows in a number, in a word, in the labels before it, and in an earlier member's logits."""
    random, found = np.random.default_rng(seed), []
    for label in labels:
        numbers = random.normal(0, 0.3, alone.quantised.shape[1] - 1)
        numbers[label] += 2
        row = row_of(numbers, [label])
        found.append(alone.predict(row, 3 * np.eye(alone.classes)[label]))
        alone.learn(row, label)
    return np.array(found)


def runs_of(*classes):
    return np.repeat(classes, 25).tolist()


@pytest.mark.parametrize("name", MEMBERS)
class TestEveryMember:
    def test_it_learns_an_easy_problem(self, name):
        alone, labels = Alone(name, features=3, terms=2), runs_of(0, 1, 0, 1)
        easy_run(alone, labels)
        assert np.mean(easy_run(alone, labels).argmax(1) == labels) > 0.9

    def test_it_survives_new_classes_features_and_terms(self, name):
        alone, labels = Alone(name, features=3, terms=2), runs_of(4, 0, 2, 1, 3)
        easy_run(alone, runs_of(0, 1))
        alone.grow(features=40, classes=5, terms=300)
        easy_run(alone, labels + labels)
        logits = easy_run(alone, labels)
        assert np.isfinite(logits).all()
        assert np.mean(logits.argmax(1) == labels) > 0.85

    def test_it_restores_exactly_and_spare_room_changes_nothing(self, name):
        kept, restored = (Alone(name, features=3, terms=2) for _ in range(2))
        for alone in (kept, restored):
            easy_run(alone, runs_of(0, 1, 0))
        restored.restore()
        restored.grow(features=3, classes=20, terms=100)
        restored.classes = 2
        assert np.array_equal(easy_run(kept, runs_of(1, 0)), easy_run(restored, runs_of(1, 0)))

    def test_it_predicts_with_no_feature_and_no_label(self, name):
        assert np.ptp(Alone(name).predict(row_of())) < 1e-6


def numeric_gradient(weights, log_likelihood):
    gradient = np.zeros(weights.shape)
    for at in np.ndindex(weights.shape):
        value, ends = weights[at], []
        for step in (1e-2, -1e-2):
            weights[at] = value + step
            ends.append(log_likelihood())
        weights[at], gradient[at] = value, (ends[0] - ends[1]) / 2e-2
    return gradient


def cosine(left, right):
    return np.vdot(left, right) / np.linalg.norm(left) / np.linalg.norm(right)


def test_linear_steps_along_the_gradient_and_its_terms_by_adagrad():
    alone, row = Alone("linear", features=4, classes=3, terms=2), row_of([0.5, -1, 2], [0, 1])
    weights, term_weights = alone.member.weights[0], alone.member.term_weights[0, 1:, linear.WEIGHT]
    weights[:] = np.random.default_rng(0).normal(0, 0.3, weights.shape)
    gradient, by_term = (
        numeric_gradient(it, lambda: log_softmax(alone.predict(row))[2]) for it in (weights, term_weights)
    )
    before = weights.copy()
    alone.learn(row, 2)
    assert cosine(weights - before, gradient) > 0.9999
    assert term_weights == pytest.approx(
        linear.TERM_RATE * by_term / np.sqrt(by_term**2 + linear.FIRST_SQUARES), abs=1e-3
    )


def test_the_network_steps_along_the_gradient_in_both_layers():
    random, vector = np.random.default_rng(0), np.float32([1, 0.5, -1, 2])
    hidden, output = (random.normal(0, 0.3, (rows, network.UNITS)).astype(np.float32) for rows in (4, 3))
    layers, logits = np.zeros((2, network.UNITS), np.float32), np.zeros(3, np.float32)

    def log_likelihood():
        network.forward(hidden, output, vector, layers[0], logits)
        return log_softmax(logits.astype(float))[1]

    expected = [(weights, weights.copy(), numeric_gradient(weights, log_likelihood)) for weights in (hidden, output)]
    log_likelihood()
    network.backward(hidden, output, vector, 1, 0.1, layers, logits)
    for weights, before, gradient in expected:
        assert cosine(weights - before, gradient) > 0.999


def test_the_forest_is_about_as_accurate_as_scikit_learns_on_a_rule_that_is_not_linear():
    points = np.random.default_rng(0).uniform(-2, 2, (1000, 2))
    labels, alone = (points.prod(1) > 0).astype(int), Alone("forest", features=3)
    for point, label in zip(points[:500], labels[:500].tolist(), strict=True):
        alone.predict(row_of(point))
        alone.learn(row_of(point), label)
    reference = ExtraTreesClassifier(6, min_samples_leaf=2, random_state=0).fit(points[:500], labels[:500])
    ours = np.mean([alone.predict(row_of(point)).argmax() for point in points[500:]] == labels[500:])
    assert ours > reference.score(points[500:], labels[500:]) - 0.03 > 0.85


def test_bayes_gives_scikit_learns_complement_scores_but_for_their_scale():
    random, alone = np.random.default_rng(0), Alone("bayes", classes=3, terms=8)
    labels, counts = np.arange(450) % 3, np.zeros((450, 8))
    for at, label in enumerate(labels.tolist()):
        terms = random.choice(8, 3, replace=False, p=softmax(1.0 * (np.arange(8) % 3 == label)))
        counts[at, terms] = 1
        alone.predict(row_of(terms=terms))
        alone.learn(row_of(terms=terms), label)
    reference = ComplementNB(alpha=bayes.SMOOTHING).fit(counts, labels).predict_joint_log_proba(counts[:20])
    ours = np.array([alone.predict(row_of(terms=np.flatnonzero(row))) for row in counts[:20]])
    assert cosine(*(it - it.mean(1, keepdims=True) for it in (ours, reference))) > 0.9999


def test_the_trend_steps_along_the_gradient_of_the_features_as_served():
    alone, row = Alone("trend", features=3), row_of([1, -2])
    weights = alone.member.weights
    weights[:] = np.random.default_rng(0).normal(0, 0.1, weights.shape)
    assert alone.predict(row) == pytest.approx(weights @ alone.trend / LEVELS_PER_UNIT, abs=1e-5)
    gradient = numeric_gradient(weights, lambda: log_softmax(weights @ alone.trend / LEVELS_PER_UNIT)[0])
    before = weights.copy()
    alone.learn(row, 0)
    assert cosine(weights - before, gradient) > 0.9999


def test_last_labels_is_their_moving_average():
    alone, expected = Alone("last-labels", classes=3), np.zeros(3)
    for label in (0, 2, 2, 1):
        alone.predict(row_of())
        alone.learn(row_of(), label)
        expected += last_labels.RATE * (np.eye(3)[label] - expected)
    assert alone.predict(row_of()) == pytest.approx(np.log(expected + 0.1 / 3), abs=1e-5)


def test_the_echo_is_a_moving_average_of_the_blend_that_speeds_up_for_a_novel_instance():
    alone, expected, rates = Alone("echo", features=2), np.zeros(2), []
    for number, earlier in [*[(1, (2, 0))] * 5, (1, (0, 2)), (-3, (0, 2))]:
        logits = alone.predict(row_of([number]), earlier)
        rates.append(min(1, echo.LOWEST_RATE + alone.novelty))
        expected += rates[-1] * ((1 - FIRST_NOISE) * softmax(earlier) + FIRST_NOISE / 2 - expected)
        assert logits == pytest.approx(np.log(expected + 0.05), abs=1e-5)
    assert rates[-2] < 0.1 < 0.9 < rates[-1]
