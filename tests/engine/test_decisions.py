"""`decision.thresholds`."""

import numpy as np
import pytest

from stream_app import Reprise
from stream_app.errors import RepriseError
from tests.messages import instance, label


def stream(rows, classes, seed=0, spread=1.5):
    """Class c0 is commonest, and each class lies around a point of its own."""
    rng, messages = np.random.default_rng(seed), []
    centres = rng.normal(size=(classes, 3)) * spread
    for row in range(rows):
        truth = 0 if rng.random() < 0.6 else int(rng.integers(classes))
        x, y, z = (centres[truth] + rng.normal(size=3)).tolist()
        messages += [instance(row, x=x, y=y, z=z), label(row, f"c{truth}")]
    return messages


@pytest.mark.parametrize("topology", ["default", "referee", "leaf-shift"])
@pytest.mark.parametrize("threshold", [0.1, 0.9])
def test_a_class_is_served_exactly_when_it_reaches_its_threshold_and_learning_is_the_same(topology, threshold):
    messages = stream(1200, 3, spread=0.8)
    plain = Reprise(topology).process(messages).predictions
    served = Reprise(topology, {"decision.thresholds.c1": threshold}).process(messages).predictions
    assert [it["probabilities"] for it in served] == [it["probabilities"] for it in plain]
    assert any(new["label"] != old["label"] for new, old in zip(served, plain, strict=True))
    for prediction in served:
        shares = prediction["probabilities"]
        others = next((name for name in shares if name != "c1"), None)
        assert prediction["label"] == ("c1" if shares.get("c1", 0) >= threshold else others)


def test_a_threshold_is_met_by_the_probability_as_published():
    messages = stream(300, 2)
    for at in (150, 200, 250):
        share = Reprise("static").process(messages).predictions[at]["probabilities"]["c1"] or 1e-6
        served = Reprise("static", {"decision.thresholds.c1": share}).process(messages).predictions
        assert all((it["label"] == "c1") == (it["probabilities"]["c1"] >= share) for it in served[50:])


def test_a_class_beyond_the_ten_that_are_published_still_reaches_its_threshold():
    served = Reprise("static", {"decision.thresholds.c7": 0.001}).process(stream(2000, 40, spread=0.1)).predictions
    assert any("c7" not in it["probabilities"] for it in served[1500:])
    assert np.mean([it["label"] == "c7" for it in served[1500:]]) > 0.9


def test_where_every_class_has_a_threshold_the_label_may_be_null_and_that_is_a_miss():
    reprise = Reprise(
        "static", {"decision.thresholds": {"c0": 0.9, "other": 0.9}, "messages.class_aliases.other": "c1"}
    )
    served = reprise.process(stream(600, 2, spread=0.5)).predictions[100:]
    assert all((it["label"] is None) == (max(it["probabilities"].values()) < 0.9) for it in served)
    quality = reprise.statistics()["models"]["default"]["served"]
    assert quality["null"] == 1 and quality["classes"]["c0"]["recall"] < 0.9


@pytest.mark.parametrize("value", [0, 1.5, "high"])
def test_a_threshold_is_a_probability(value):
    with pytest.raises(RepriseError, match=r"decision\.thresholds\.fraud"):
        Reprise("default", {"decision.thresholds.fraud": value})
