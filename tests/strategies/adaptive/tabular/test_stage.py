"""The tabular stage, as the predictions show it."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from stream_app import Reprise
from stream_app.engine.engine import Engine
from stream_app.settings.loading import load_topology
from tests.engine.models.test_forgetting import forget
from tests.engine.test_guarantees import run as run_in_batches
from tests.messages import process, restored
from tests.strategies.streams import accuracy, messages, run

HOUR = 3_600_000


def shares(rows, label, delay=0, settings=None):
    predictions = Reprise("default", settings).process(messages(rows, delay)).predictions
    return np.array([(one["probabilities"] or {}).get(label, 0) for one in predictions])


def payments(count, seed=0):
    """Each customer has a usual amount. A thief spends five times that, which is usual for some other customer."""
    random = np.random.default_rng(seed)
    usual, customers = random.lognormal(3, 1.5, 300), random.integers(300, size=count)
    is_fraud = random.random(count) < 0.02
    amounts = usual[customers] * random.normal(1, 0.2, count) * np.where(is_fraud, 5, 1)
    return [
        {"customer": f"Customer No {customer}", "amount": amount, "label": "fraud" if fraud else "legit"}
        for customer, amount, fraud in zip(customers.tolist(), amounts.tolist(), is_fraud.tolist(), strict=True)
    ]


def precision(rows, **options):
    truth, half = [row["label"] == "fraud" for row in rows], len(rows) // 2
    return average_precision_score(truth[half:], shares(rows, "fraud", **options)[half:])


def test_an_amount_is_judged_against_its_customers_usual():
    rows = payments(12_000)
    assert (
        precision(rows, delay=1000)
        > 0.8
        > 0.4
        > precision(rows, delay=1000, settings={"strategy.without": "histories"})
    )


def test_an_instance_does_not_learn_from_its_own_label():
    """Labels are random and each value comes twice. A history read as the label came would seem to foretell it."""
    random = np.random.default_rng(0)
    rows = [{"card": f"c{at // 2}", "label": "ab"[label]} for at, label in enumerate(random.integers(2, size=6000))]
    assert np.abs(shares(rows, "a")[3000:] - 0.5).mean() < 0.06


def test_each_value_may_have_a_rule_of_its_own():
    random = np.random.default_rng(0)
    rules, sites, points = (
        random.normal(size=(40, 3)),
        random.integers(40, size=10_000),
        random.normal(size=(10_000, 3)),
    )
    rows = [
        {"site": f"s{site}", "x": x, "y": y, "z": z, "label": str(rules[site] @ (x, y, z) > 0)}
        for site, (x, y, z) in zip(sites.tolist(), points.tolist(), strict=True)
    ]
    with_them, without = (
        accuracy(run(rows, "default", *it), rows, 7000) for it in ((), ["strategy.without=embeddings"])
    )
    assert with_them > 0.85 > without


def test_the_records_own_time_is_a_feature_whether_stamped_or_carried():
    times = (np.random.default_rng(0).integers(1, 9, 3000).cumsum() * HOUR).tolist()
    rows = [{"x": 1.0, "label": "night" if time // HOUR % 24 < 7 else "day"} for time in times]
    stamped = Reprise().process(messages(rows), np.repeat(times, 2).tolist()).predictions
    carrying = (one | {"event_time_ms": times[one["id"]]} for one in messages(rows))
    assert Reprise().process(carrying).predictions == stamped
    assert np.mean([one["label"] == row["label"] for one, row in zip(stamped, rows, strict=True)][2000:]) > 0.97


def test_probabilities_are_calibrated_for_a_class_of_one_in_a_thousand():
    random = np.random.default_rng(0)
    numbers = random.normal(size=60_000)
    truth = 1 / (1 + np.exp(9 - 2 * numbers))
    labels = np.where(random.random(len(truth)) < truth, "rare", "usual").tolist()
    found = shares([{"x": x, "label": label} for x, label in zip(numbers.tolist(), labels, strict=True)], "rare")
    for low, high in ((0, 1e-3), (1e-3, 1)):
        rows = 30_000 + np.flatnonzero((low < truth[30_000:]) & (truth[30_000:] <= high))
        assert 0.4 < found[rows].mean() / truth[rows].mean() < 2.5


@functools.cache
def eventful():
    """In 1 MB, histories are pruned and the reservoir wraps round. Columns, classes and corrections come late."""
    rows = [row | {"order": f"o{at}"} for at, row in enumerate(payments(2500))]
    for at, row in enumerate(rows[900:]):
        row |= {"fee": at % 7, "tax": at % 5, "channel": "ab"[at % 2]} | ({"label": "odd"} if at % 5 == 4 else {})
    stream = [*messages(rows, 50)]
    for at in range(300, len(stream), 97):
        stream.insert(at, {"id": at // 2 - 100, "label": "fraud"})
    topology = load_topology("default", {"models.max_megabytes": 1})
    return topology, stream, run_in_batches(topology, stream)


@settings(max_examples=4)
@given(st.lists(st.integers(0, 4900), min_size=3, max_size=12))
def test_batches_and_restores_change_nothing(cuts):
    topology, stream, expected = eventful()
    assert expected[-1]["models"]["default"]["gauges"]["histories"] < 1000
    assert run_in_batches(topology, stream, cuts, lambda engine, *_: restored(engine)) == expected


@pytest.mark.parametrize("field, value", [("customer", "Customer No 7"), ("card", "c7")])
def test_a_forgotten_value_leaves_the_histories_the_reservoir_and_the_embeddings(field, value):
    engine = Engine(load_topology("default"))
    rows = [row | {"card": f"c{row['customer'].split()[-1]}"} for row in payments(3000)]
    process(engine, list(messages(rows)))

    def sizes():
        stage = engine._shard.cache.use(0).strategy._model.tabular
        return np.array(
            [len(stage.histories.used), *map(np.count_nonzero, (stage.network.vectors["key"], stage.reservoir.weights))]
        )

    before, held = sizes(), sum(row[field] == value for row in rows[:2000])
    forget(engine, field, value)
    histories, vectors, weights = before - sizes()
    assert (histories, vectors) == (1, 1) and weights >= held > 0


def carrying(count, seed=0):
    """The user's model knows a signal that the features lack. From halfway on, a feature matters too."""
    random = np.random.default_rng(seed)
    for at, (hidden, x, noise) in enumerate(random.normal(0, (2, 2, 0.5), (count, 3)).tolist()):
        yes = 1 / (1 + np.exp(-3 * hidden))
        prediction = {"label": "yes" if yes > 0.5 else "no", "probabilities": {"yes": yes, "no": 1 - yes}}
        label = "yes" if hidden + x * (2 * at >= count) + noise > 0 else "no"
        yield {"features": {"x": x}, "prediction": prediction, "label": label}


def test_it_builds_on_a_carried_prediction_only_if_told_to():
    rows = list(carrying(8000))
    theirs = np.array([row["prediction"]["label"] == row["label"] for row in rows])
    result = run(rows, "default", "strategy.use_carried=true", delay=100)
    ours = np.array([served == row["label"] for served, row in zip(result.classes, rows, strict=True)])
    assert result.classes[:100] == [row["prediction"]["label"] for row in rows[:100]]
    assert ours[:4000].mean() > theirs[:4000].mean() - 0.01
    assert ours[5000:].mean() > theirs[5000:].mean() + 0.12
    assert result.summary["accuracy"] == pytest.approx(ours.mean())
    bare = [{"features": row["features"], "label": row["label"]} for row in rows[:1000]]
    assert run(rows[:1000], "default").classes == run(bare, "default").classes


@pytest.mark.parametrize("prediction", [{"label": "yes"}, {"label": "no", "probabilities": {"no": 1.0, "yes": 0.0}}])
def test_a_useless_carried_prediction_is_soon_outweighed_and_may_be_absent(prediction):
    numbers = np.random.default_rng(0).normal(size=3000).tolist()
    rows = [{"features": {"x": x}, "label": "yes" if x > 0 else "no"} for x in numbers]
    rows = [row | {"prediction": prediction} if at % 3 else row for at, row in enumerate(rows)]
    assert accuracy(run(rows, "default", "strategy.use_carried=true"), rows, 500) > 0.96
