"""Alarms from labels: their order is no drift, and a rare class's recall is watched."""

from random import Random

import pytest

from stream_app import Reprise

TOPOLOGIES = ["monitor", "default"]


def payments(count, fraud, changes_at=None, seed=0, separation=2.0):
    """Each carries a fixed rule's prediction. From `changes_at`, the features say nothing, and look as they did."""
    random, rows = Random(seed), []
    for at in range(count):
        is_fraud = random.random() < fraud
        mean = separation * (is_fraud if changes_at is None or at < changes_at else random.random() < fraud)
        features = {"a": random.gauss(mean, 1), "b": random.gauss(mean, 1)}
        said = "fraud" if features["a"] + features["b"] > separation + 1 else "legit"
        rows.append(
            {"id": at, "features": features, "prediction": {"label": said}, "label": ("legit", "fraud")[is_fraud]}
        )
    return rows


def instance(row):
    return {key: value for key, value in row.items() if key != "label"}


def label(row):
    return {"id": row["id"], "label": row["label"]}


def in_batches(rows, size, key):
    for first in range(0, len(rows), size):
        yield from map(instance, rows[first : first + size])
        yield from map(label, sorted(rows[first : first + size], key=key))


def delayed(rows, delay):
    timed = [(row["id"], instance(row)) for row in rows] + [(row["id"] + 0.5 + delay(row), label(row)) for row in rows]
    return [message for _, message in sorted(timed, key=lambda pair: pair[0])]


def drifts(topology, messages):
    events = Reprise(topology).process(messages).drift_events
    assert "control" not in {event["kind"] for event in events}
    return [event for event in events if event["kind"] == "drift" and event["evidence"] == "labels"]


def is_missed(row):
    return row["label"] != row["prediction"]["label"]


ORDERS = {
    "class": lambda row: row["label"],
    "class, reversed": lambda row: (row["label"] == "fraud", -row["id"]),
    "feature": lambda row: row["features"]["a"],
    "errors first": lambda row: not is_missed(row),
    "errors last": is_missed,
    "shuffled": lambda row: Random(row["id"]).random(),
}


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(("size", "fraud"), [(100, 0.4), (1000, 0.1), (4000, 0.4)])
def test_the_order_of_a_batch_is_no_drift(topology, order, size, fraud):
    assert drifts(topology, in_batches(payments(12_000, fraud, separation=1.5), size, ORDERS[order])) == []


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("order", ORDERS)
def test_a_real_change_shows_in_the_first_batch_whatever_its_order(topology, order):
    [drift] = drifts(topology, in_batches(payments(9000, 0.3, changes_at=6000), 1000, ORDERS[order]))
    assert drift["position"] == 7000
    assert drift["began_position"] == pytest.approx(6000, abs=300)
    assert drift["error_before"] == pytest.approx(0.09, abs=0.03)
    assert drift["error_before"] + 0.05 < drift["error_after"] < 0.5


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_one_sorted_backfill_in_an_orderly_stream_is_no_drift(topology):
    rows = payments(9000, 0.1, separation=1.5)
    messages = [*delayed(rows[:6000], lambda row: 0), *in_batches(rows[6000:], 3000, ORDERS["class"])]
    assert drifts(topology, messages) == []


def test_missed_fraud_that_is_reported_in_a_later_batch_is_no_drift():
    rows = payments(30_000, 0.03, separation=1.5)
    assert drifts("monitor", delayed(rows, lambda row: 5000 - row["id"] % 5000 if is_missed(row) else 10)) == []


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_random_delays_hardly_slow_an_alarm(topology):
    random = Random(0)
    [drift] = drifts(topology, delayed(payments(9000, 0.3, changes_at=6000), lambda row: random.uniform(0, 600)))
    assert 6000 < drift["position"] < 6900


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_a_fall_in_a_rare_recall_is_one_drift_that_names_the_class(topology):
    [drift] = drifts(topology, delayed(payments(30_000, 0.01, changes_at=20_000, separation=3), lambda row: 100))
    assert 20_000 < drift["position"] < 24_000
    assert (drift["class"], drift["action"]) == ("fraud", "none")
    assert drift["error_before"] < 0.3 < 0.5 < drift["error_after"]


def test_a_young_model_follows_a_change_through_jittered_labels():
    random = Random(0)
    [drift] = drifts("default", delayed(payments(700, 0.5, 400, separation=4), lambda row: random.choice([0, 10, 30])))
    assert (drift["action"], drift["position"] < 550) == ("new", True)


@pytest.mark.parametrize("seed", range(3))
def test_a_steady_rare_class_is_no_drift(seed):
    assert drifts("monitor", delayed(payments(30_000, 0.02, seed=seed, separation=1.2), lambda row: 100)) == []


def test_requests_do_not_depend_on_batches_when_a_carried_label_is_null():
    random, one_by_one = Random(0), Reprise("monitor")
    said = [{"label": "a" if at % 10 else None, "probabilities": random.uniform(0.5, 1)} for at in range(600)]
    messages = [{"id": at, "features": {}, "prediction": prediction} for at, prediction in enumerate(said)]
    singly = [request for message in messages for request in one_by_one.process([message]).label_requests]
    assert Reprise("monitor").process(messages).label_requests == singly != []
