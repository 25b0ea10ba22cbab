"""Labels whose delay depends on their class, or that come for one class only."""

import numpy as np

from stream_app import Reprise
from tests.strategies.streams import run


def served(rows, delays):
    """A row's label comes `delays[row]` instances later, or never if that is None."""
    events = [(at, 0, {"id": at, "features": row["features"]}) for at, row in enumerate(rows)]
    for at, (row, delay) in enumerate(zip(rows, delays, strict=True)):
        events += [] if delay is None else [(at + delay, 1, {"id": at, "label": row["label"]})]
    return Reprise().process(event[2] for event in sorted(events, key=lambda event: event[:2])).predictions


def payments(count, share):
    random = np.random.default_rng(0)
    frauds = (random.random(count) < share).tolist()
    return [{"features": {"x": random.normal(3 * fraud)}, "label": "fraud" if fraud else "legit"} for fraud in frauds]


def test_fraud_that_is_reported_sooner_is_not_served_for_everything():
    rows = payments(7000, 0.1)
    labels = np.array([one["label"] for one in served(rows, [40 if row["label"] == "fraud" else 3000 for row in rows])])
    assert (labels == "fraud").reshape(-1, 1000).mean(axis=1).max() < 0.2
    assert np.mean(labels[4000:] == [row["label"] for row in rows[4000:]]) > 0.95


def test_a_feature_that_grows_with_time_does_not_stand_in_for_the_quick_class():
    """The latest days have only cancellations so far, so the day seems to foretell one."""
    random = np.random.default_rng(0)
    labels = np.where(random.random(12_000) < 0.3, "cancelled", "kept").tolist()
    rows = [{"features": {"day": at // 100}, "label": label} for at, label in enumerate(labels)]
    delays = [int(random.uniform(0, 500) + 2500 * (label == "kept")) for label in labels]
    assert 0.25 < np.mean([one["probabilities"]["cancelled"] for one in served(rows, delays)[6000:]]) < 0.37


def test_chargebacks_alone_give_null():
    rows = payments(3000, 0.02)
    predictions = served(rows, [20 if row["label"] == "fraud" else None for row in rows])
    assert {one["label"] for one in predictions[300:]} == {None}


def test_one_class_is_served_where_all_get_it_or_its_labels_were_requested():
    rows = payments(2000, 0)
    assert {one["label"] for one in served(rows, [500] * len(rows))[501:]} == {"legit"}
    assert set(run(rows, "default", labels="requested").classes[200:]) == {"legit"}
