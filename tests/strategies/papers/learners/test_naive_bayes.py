import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from stream_app import Reprise

WORDS = [first + second + "x" for first in "bcdfg" for second in "aeiou"]


def probabilities(features, labels, queries, smoothing=1.0):
    """Of each query, with the classes in sorted order."""
    reprise = Reprise("static", {"strategy.learner.smoothing": smoothing})
    for number, (one, label) in enumerate(zip(features, labels, strict=True)):
        reprise.process([{"id": number, "features": one}, {"id": number, "label": str(label)}])
    served = reprise.process({"id": f"q{number}", "features": one} for number, one in enumerate(queries)).predictions
    return np.array([[one["probabilities"].get(str(label), 0) for label in sorted(set(labels))] for one in served])


def named(table):
    return [{f"x{column}": value for column, value in enumerate(row)} for row in table.tolist()]


def texts(random, labels):
    tastes = random.dirichlet(np.ones(len(WORDS)), 3)
    return [" ".join(random.choice(WORDS, 6, p=tastes[label])) for label in labels]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def labels(random):
    return random.choice(3, 150, p=[0.5, 0.3, 0.2])


def test_numbers_agree_with_gaussian_nb(random, labels):
    table = random.normal(labels[:, None], [1, 2, 3], (150, 3))
    expected = GaussianNB(var_smoothing=0).fit(table, labels).predict_proba(table[:20])
    assert probabilities(named(table), labels, named(table[:20]), 1e-9) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("unit", [1, -7.5])
def test_two_valued_numbers_agree_with_bernoulli_nb(random, labels, unit):
    table = (random.random((150, 5)) < (labels[:, None] + 1) / 5).astype(int)
    expected = BernoulliNB().fit(table, labels).predict_proba(table[:20])
    assert probabilities(named(table * unit), labels, named(table[:20] * unit)) == pytest.approx(expected, abs=1e-4)


def test_categories_agree_with_categorical_nb(random, labels):
    table = random.binomial([2, 4], (labels[:, None] + 1) / 4)
    features = named(np.array(WORDS)[table])
    expected = CategoricalNB(alpha=0.5).fit(table, labels).predict_proba(table[:20])
    assert probabilities(features, labels, features[:20], 0.5) == pytest.approx(expected, abs=1e-4)


def test_each_text_field_is_a_multinomial_nb_of_its_own(random, labels):
    fields = {"subject": texts(random, labels), "body": texts(random, labels)}
    prior = np.bincount(labels) / len(labels)
    expected = np.tile(prior, (20, 1))
    for field in fields.values():
        counts = CountVectorizer().fit_transform(field)
        expected *= MultinomialNB().fit(counts, labels).predict_proba(counts[:20]) / prior
    features = [{"subject": subject, "body": body} for subject, body in zip(*fields.values(), strict=True)]
    expected /= expected.sum(axis=1, keepdims=True)
    assert probabilities(features, labels, features[:20]) == pytest.approx(expected, abs=1e-4)


def test_what_is_missing_or_unknown_leaves_the_prior():
    features = [{"x": x, "shop": shop} for x, shop in [(1, "ba"), (2, "ba"), (3, "ba"), (9, "ce")]]
    queries = [{}, {"x": None, "shop": "new"}, {"y": 4}]
    assert probabilities(features, "aaab", queries) == pytest.approx(np.tile([0.75, 0.25], (3, 1)))


def test_a_wild_value_leaves_later_predictions_unharmed(random):
    labels = np.arange(400) % 2
    table = random.normal(6 * labels[:, None])
    table[100] = 1e5
    assert probabilities(named(table), labels, [{"x0": 0}, {"x0": 6}]).diagonal().min() > 0.95
