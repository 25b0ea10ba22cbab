import pytest

from tests.strategies.streams import accuracy, events, gauges_after, mail, run, thresholds


@pytest.mark.parametrize(
    ("topology", "settings", "rows"),
    [
        ("sliding-window", {}, 100),
        ("landmark-window", {}, 300),
        ("landmark-window", {"strategy.max_training_size": 250}, 250),
    ],
)
def test_a_window_refits_after_each_block(topology, settings, rows):
    gauges = gauges_after(thresholds((350, False)), topology, settings)
    assert (gauges["trainings"], gauges["training_rows"]) == (3, rows)


def test_a_sliding_window_forgets_old_classes_and_a_landmark_window_keeps_them():
    rows = mail((100, ["gas", "legal"]), (100, ["social", "hiring"]), (100, ["gas", "legal"]))
    sliding, landmark = run(rows, "sliding-window"), run(rows, "landmark-window")
    assert accuracy(sliding, rows, 200) == 0
    assert accuracy(landmark, rows, 200) > 0.8
    assert events(sliding) == events(landmark) == []


def test_ddm_retrain_refits_at_drifts_alone():
    rows = thresholds((600, False), (900, True), noise=0.05)
    result = run(rows, "ddm-retrain", "strategy.training_set=limited", "strategy.training_size=40")
    first = next(event for event in events(result) if event["position"] > 600)
    assert first["position"] < 650
    assert result.concepts[first["position"]] == first["to_concept"] == first["from_concept"] + 1
    gauges = gauges_after(rows, "ddm-retrain", {"strategy.training_size": 40})
    assert gauges["trainings"] == 1 + gauges["concept"]
