"""Scoring with an exported model."""

import numpy as np
import pytest

from stream_app import Reprise, Scorer
from stream_app.errors import RepriseError, StateError
from stream_app.settings.loading import shipped_topologies

NOW = 1_700_000_000_000


def payments(rows, seed):
    random = np.random.default_rng(seed)
    for amount, card, word in zip(random.random(rows).tolist(), *random.integers(900, size=(2, rows)), strict=True):
        features = {"amount": amount, "card": f"c{card}", "memo": f"a note of more than six words about w{word}"}
        yield features, "fraud" if amount > 0.8 or card < 90 else "legit"


def exported(name, model="shop-7"):
    reprise, messages = Reprise(name), []
    for row, (features, label) in enumerate(payments(1500, seed=0)):
        messages += [{"id": row, "model": model, "features": features}, {"id": row, "label": label}]
    reprise.process(messages, range(NOW - len(messages), NOW))
    return reprise.engine.export_model(model)


@pytest.fixture(scope="module")
def default_model():
    return exported("default")


@pytest.mark.parametrize("name", shipped_topologies())
def test_each_prediction_is_the_one_that_the_model_would_have_served_next(name):
    data, carried = exported(name), {"label": "fraud"}
    scorer = Scorer(data, name)
    for features in [*(features for features, _ in payments(4, seed=1)), {"amount": 0.9, "new": "field"}] * 2:
        instance = {"id": "x", "model": "shop-7", "features": features, "prediction": carried}
        served = Reprise.load(data, topology=name).process([instance], [NOW]).prediction

        assert served["label"] is not None
        assert scorer.predict(features, NOW, carried) | {"id": "x"} == served


def test_a_thousand_predictions_leave_no_trace(default_model):
    scorer, features = Scorer(default_model), {"amount": 0.75, "card": "c3"}
    first = scorer.predict(features, NOW)
    for amount in range(1000):
        scorer.predict({"amount": amount, "card": "c3", f"field{amount}": "new"}, NOW + amount)

    assert scorer.predict(features, NOW) == first
    assert scorer._reprise.statistics()["memory"]["waiting"] == 1


def test_settings_give_thresholds_and_reasons(default_model):
    settings = {"decision.thresholds": {"fraud": 0.000001}, "decision.explain": ["fraud"]}
    served = Scorer(default_model, settings=settings).predict({"amount": 0.95, "card": "c500"})

    assert (served["label"], served["reasons"][0]["feature"]) == ("fraud", "amount")


def test_a_loaded_export_goes_on_learning(default_model):
    reprise = Reprise.load(default_model)
    reprise.predict("x", {"amount": 0.9}, "shop-7")
    reprise.learn("x", "fraud")

    assert reprise.statistics()["models"]["shop-7"]["version"] == 1501


def test_what_cannot_be_scored_is_refused(default_model):
    with pytest.raises(RepriseError, match="must be an object or a list"):
        Scorer(default_model).predict("text")
    with pytest.raises(StateError, match=r"strategy\.kind"):
        Scorer(default_model, "referee")
    with pytest.raises(StateError, match="not a model"):
        Scorer(Reprise().save())
    with pytest.raises(RepriseError, match="its own topology"):
        Reprise.load(Reprise().save(), topology="referee")
