import numpy as np
import pytest

from stream_app import Reprise
from tests.strategies.streams import accuracy, events, gauges_after, run, thresholds


def block(shop, label, count, wrong_every=0, other="other"):
    return [
        {"shop": shop, "label": other if wrong_every and number % wrong_every == wrong_every // 2 else label}
        for number in range(count)
    ]


def seasons(*names):
    """In winter the rule is flipped, and the shop is another. One label in ten is wrong."""
    return [
        {"x": number % 2, "shop": name, "label": str((number + (name == "winter") + (number % 10 == 5)) % 2)}
        for name in names
        for number in range(300)
    ]


def moves(result):
    return [(event["action"], event["from_concept"], event["to_concept"]) for event in events(result)]


def test_algorithm_2_by_hand():
    # The first label is not judged, so SPC sees 10 errors in 100 and then only errors: it warns at the fourth of
    # those and is out of control at the seventh.
    rows = block("ba", "a", 1) + (block("ba", "b", 1) + block("ba", "a", 9)) * 10 + block("ba", "c", 9)
    reprise = Reprise("referee")
    served, changes = [], []
    for number, row in enumerate(rows):
        served.append(reprise.predict(number, {"shop": row["shop"]}).prediction)
        changes += [event for event in reprise.learn(number, row["label"]).drift_events if event["kind"] != "new_class"]

    assert [(event["kind"], event["position"]) for event in changes] == [("warning", 105), ("drift", 108)]
    assert changes[1]["began_position"] == 104
    assert changes[1]["error_before"] == pytest.approx(13 / 103, abs=1e-3)
    assert changes[1]["error_after"] == 1
    # In the warning zone the learner stays as it was: 91 a, 10 b and 3 c.
    assert served[107]["probabilities"] == pytest.approx({"a": 91 / 104, "b": 10 / 104, "c": 3 / 104}, abs=1e-4)
    # Its successor knows the warning zone and nothing else.
    assert (served[108]["concept"], served[108]["label"], served[108]["probabilities"]["c"]) == (1, "c", 1)


def test_a_concept_that_comes_back_is_woken_by_its_referee():
    assert moves(run(seasons("summer", "winter", "summer"), "referee", delay=20)) == [("new", 0, 1), ("reuse", 1, 0)]


def test_relearn_never_reuses_and_static_never_alarms():
    rows = seasons("summer", "winter", "summer")
    assert moves(run(rows, "relearn", delay=20)) == [("new", 0, 1), ("new", 1, 2)]
    assert moves(run(rows, "static", delay=20)) == []


def test_the_pool_is_bounded():
    rows = thresholds(*[(300, is_flipped) for is_flipped in (0, 1, 0, 1)], noise=0.05)
    gauges = gauges_after(rows, "referee", {"strategy.max_concepts": 2, "strategy.reuse_below": 0.01}, delay=100)
    assert gauges["concepts"] == 2
    assert gauges["concepts_forgotten"] >= 2


def test_the_retired_concept_wins_only_if_allowed():
    rows = thresholds((500, False), (100, True), noise=0.05)
    assert moves(run(rows, "referee", "strategy.reuse_below=1"))[0] == ("new", 0, 1)
    assert moves(run(rows, "referee", "strategy.reuse_below=1", "strategy.retired_may_win=true"))[0] == ("reuse", 0, 0)


@pytest.mark.parametrize("detector", ["spc", "eddm", "adwin"])
def test_each_detector_recovers_from_a_flip(detector):
    rows = thresholds((1000, False), (1000, True), noise=0.05)
    result = run(rows, "relearn", f"strategy.detector.kind={detector}", delay=50)
    assert any(1050 < event["position"] < 1250 for event in events(result))
    assert accuracy(result, rows, 1400) > 0.85


def test_a_drift_names_the_feature_that_moved():
    rows = thresholds((600, False), (200, True), noise=0.05)
    for row in rows[600:]:
        row["y"] += 5
    result = run(rows, "relearn", "strategy.detector.kind=adwin")
    (moved,) = events(result)[0]["changed"]
    assert moved["feature"] == "y"
    assert (moved["before"], moved["after"]) == pytest.approx((0, 5), abs=1.5)


def test_a_correction_is_learned_and_is_no_further_error():
    reprise = Reprise("referee")
    for number, row in enumerate(block("ba", "a", 100, wrong_every=10, other="b")):
        reprise.process([{"id": number, "features": {}}, {"id": number, "label": row["label"]}])
    results = reprise.process({"id": number, "label": "c"} for number in range(50))
    assert [event["kind"] for event in results.drift_events] == ["new_class"]
    assert reprise.predict("next", {}).prediction["probabilities"]["c"] == pytest.approx(50 / 150, abs=1e-4)


def test_requests_use_the_budget_and_stay_within_it():
    rows = thresholds((2000, False))
    result = run(rows, "referee", "labelling.budget=0.1", labels="requested")
    requested = np.array([int(request["id"]) for request in result.label_requests])
    assert 198 <= len(requested) <= 201
    assert np.diff(requested).max() <= 20
    assert np.bincount(requested % 10, minlength=10).min() > 10  # not in step with a periodic stream
    assert accuracy(result, rows, 500) > 0.85
