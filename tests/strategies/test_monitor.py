"""Watching a user's own model: alone with `monitor`, and beside a challenger with `default`."""

import numpy as np
import pytest

from stream_app import Reprise

DELAY = 500


def loans(*stretches, seed=0):
    """Each stretch is a count of rows, the carried model's error, and the mean rate. Labels are DELAY rows late."""
    rng, timed, row = np.random.default_rng(seed), [], 0
    for count, error, rate in stretches:
        for debt, noise, chance in zip(*rng.normal(size=(2, count)).tolist(), rng.random(count).tolist(), strict=True):
            truth, other = ("default", "repaid") if debt > 0 else ("repaid", "default")
            prediction = {"label": other if chance < error else truth, "probabilities": 0.5 + min(abs(debt), 2) / 4}
            instance = {"id": row, "features": {"debt": debt, "rate": rate + noise}, "prediction": prediction}
            timed += [(row, instance), (row + DELAY + 0.5, {"id": row, "label": truth})]
            row += 1
    return [message for _, message in sorted(timed, key=lambda pair: pair[0])]


def drifts_in(messages):
    return [event for event in Reprise("monitor").process(messages).drift_events if event["kind"] == "drift"]


def test_it_repeats_joins_and_scores_what_instances_carry():
    reprise = Reprise("monitor")
    carried = {"label": "a", "probabilities": {"a": 0.75, "b": 0.25}}
    reprise.learn(0, "b")
    first, *_ = reprise.process({"id": row, "features": {}, "prediction": carried} for row in range(100)).predictions
    reprise.process({"id": row, "label": "a"} for row in range(1, 10))
    assert (first["label"], first["probabilities"]) == ("a", {"a": 0.75})
    model = reprise.statistics()["models"]["default"]
    assert model["served"] == model["carried"]
    assert (model["carried"]["accuracy"], model["carried"]["labelled"], model["coverage"]) == (0.9, 10, 0.1)
    assert model["estimated_accuracy"] == 0.75


@pytest.mark.parametrize("seed", range(3))
def test_one_rise_in_errors_is_one_drift(seed):
    [drift] = drifts_in(loans((3000, 0.05, 0), (5000, 0.4, 0), seed=seed))
    assert (drift["evidence"], drift["action"]) == ("labels", "none")
    assert 3000 + DELAY < drift["position"] < 3200 + DELAY
    assert drift["began_position"] == pytest.approx(3000, abs=100)
    assert drift["error_before"] == pytest.approx(0.05, abs=0.03)
    assert drift["error_after"] > 0.25


@pytest.mark.parametrize("errors", [(0.4, 0.05), (0.2, 0.2), (0.01, 0.01)])
def test_an_improvement_or_a_steady_stream_is_no_drift(errors):
    assert drifts_in(loans(*((5000, error, 0) for error in errors))) == []


def test_inputs_that_move_are_one_drift_with_no_label():
    [drift] = drifts_in(message for message in loans((3000, 0.05, 0), (3000, 0.05, 2)) if "features" in message)
    assert (drift["evidence"], drift["changed"][0]["feature"]) == ("inputs", "rate")
    assert 3000 < drift["position"] < 3300
    assert drift["changed"][0]["after"] == pytest.approx(2, abs=0.6)


def test_inputs_and_errors_that_change_together_are_one_drift():
    assert [drift["evidence"] for drift in drifts_in(loans((3000, 0.05, 0), (3000, 0.4, 2)))] == ["inputs"]


def test_requests_keep_within_the_budget_and_go_to_doubtful_predictions():
    messages = loans((3000, 0.05, 0), (3000, 0.4, 2))
    requests = Reprise("monitor").process(messages).label_requests
    assert 0.04 * 6000 < len(requests) <= 0.05 * 6000
    assert all(count <= 0.05 * (int(request["id"]) + 1) + 1 for count, request in enumerate(requests, 1))
    assert {request["reason"] for request in requests} == {"uncertain", "audit", "drift"}
    confidences = {str(it["id"]): it["prediction"]["probabilities"] for it in messages if "features" in it}
    assert np.mean([confidences[it["id"]] for it in requests if it["reason"] == "uncertain"]) < 0.56


def test_instances_that_carry_nothing_get_null_and_raise_no_alarm():
    messages = loans((6000, 0.05, 0))
    for message in messages:
        if message["id"] >= 3000:
            message.pop("prediction", None)
    reprise = Reprise("monitor")
    results = reprise.process(messages)
    assert (results.prediction["label"], results.prediction["probabilities"]) == (None, {})
    assert [event for event in results.drift_events if event["kind"] == "drift"] == results.dead_letters == []
    carried = reprise.statistics()["models"]["default"]["carried"]
    assert (carried["labelled"], carried["accuracy"]) == (3000, pytest.approx(0.95, abs=0.02))


def test_the_default_is_scored_as_a_challenger_and_does_not_copy():
    messages, reprise = loans((4000, 0.3, 0)), Reprise("default")
    predictions = reprise.process(messages).predictions
    model = reprise.statistics()["models"]["default"]
    assert model["carried"]["labelled"] == model["served"]["labelled"] == 4000
    assert model["carried"]["recent_accuracy"] == pytest.approx(0.7, abs=0.05)
    assert model["served"]["recent_accuracy"] > 0.93
    bare = [{key: value for key, value in message.items() if key != "prediction"} for message in messages]
    assert Reprise("default").process(bare).predictions == predictions
