"""Awkward streams that every learner must get right."""

import math

import numpy as np
import pytest

from stream_app import Reprise
from tests.strategies.streams import accuracy, events, mail, run, thresholds

each_learner = pytest.mark.parametrize("topology", ["default", "referee", "sliding-window"])


def trained(topology, examples):
    reprise = Reprise(topology)
    reprise.process(
        message
        for number, (features, label) in enumerate(examples)
        for message in ({"id": number, "features": features}, {"id": number, "label": label})
    )
    return reprise


@each_learner
def test_a_class_whose_feature_never_varies(topology):
    examples = [example for n in range(60) for example in (({"x": 0}, "a"), ({"x": 1 + n % 5}, "b"))]
    assert trained(topology, examples).predict("q", {"x": 0}).prediction["label"] == "a"


@each_learner
def test_a_far_value_and_a_long_text_give_finite_probabilities(topology):
    numbers = [({"x": centre + n % 3 - 1}, str(centre)) for n in range(60) for centre in (1, 11)]
    texts = [({"body": row["body"]}, row["label"]) for row in mail((120, ["gas", "legal"]))]
    long_text = " ".join(row["body"] for row in mail((625, ["legal"])))
    for examples, query, label in [(numbers, {"x": 30}, "11"), (texts, {"body": long_text}, "legal")]:
        prediction = trained(topology, examples).predict("q", query).prediction
        assert prediction["label"] == label
        assert math.fsum(prediction["probabilities"].values()) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("topology", ["default", "referee", "sliding-window", "leaf-shift"])
def test_no_class_and_then_only_one(topology):
    assert Reprise(topology).predict("q", {"x": 1}).prediction["label"] is None
    reprise = trained(topology, [({"x": x}, "a") for x in range(50)])
    assert reprise.predict("q", {"x": 1}).prediction["probabilities"] == {"a": 1}


@pytest.mark.parametrize("topology", ["default", "static", "landmark-window"])
@pytest.mark.parametrize(
    "disguise",
    [
        lambda number, row: row | {"x": row["x"] * 1e-6, "y": row["y"] * 1e9},
        lambda number, row: row | {"row": number, "clock": 1.8e9 + 60 * number},
    ],
    ids=["units", "ids and clocks"],
)
def test_units_ids_and_clocks_cost_little(topology, disguise):
    clean = thresholds((600, False))
    disguised = [disguise(number, row) for number, row in enumerate(clean)]
    assert accuracy(run(disguised, topology), clean, 100) > accuracy(run(clean, topology), clean, 100) - 0.02 > 0.9


@pytest.mark.parametrize("topology", ["default", "referee", "ddm-retrain"])
def test_one_error_after_a_thousand_right_is_no_alarm(topology):
    rows = [{"x": number % 2, "label": str(number % 2)} for number in range(1300)]
    rows[1250]["label"] = "1"
    result = run(rows, topology)
    assert events(result) == []


@pytest.mark.parametrize("topology", ["default", "referee"])
def test_a_rise_in_error_with_labels_in_flight_is_one_drift_and_a_fall_is_none(topology):
    def stream(first, second):
        cycle = np.arange(4000) % 20
        is_wrong = np.where(np.arange(4000) < 2000, np.isin(cycle, first), np.isin(cycle, second))
        return [{"x": 1, "label": "b" if wrong else "a"} for wrong in is_wrong]

    low, high = [10], [1, 4, 6, 9, 11, 14, 16, 19]
    assert len(events(run(stream(low, high), topology, delay=500))) == 1
    assert events(run(stream(high, low), topology, delay=500)) == []


@each_learner
def test_memory_levels_off_when_every_text_has_a_new_number(topology):
    bounds = {"features.max_terms": 256, "memory.max_answered": 0, "models.checkpoint_every": 0}
    reprise, sizes = Reprise(topology, bounds), []
    for start in range(0, 6000, 1500):
        reprise.process(
            message
            for number, row in enumerate(mail((1500, ["gas", "legal"])), start)
            for message in (
                {"id": number, "features": {"body": f"{row['body']} order{number}"}},
                {"id": number, "label": row["label"]},
            )
        )
        sizes.append(len(reprise.engine.export_model("default")))
    assert sizes[-1] < 1.1 * sizes[1]
