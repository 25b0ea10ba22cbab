import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.settings.loading import load_topology
from tests.messages import instance, label, process


def trained():
    """Predicts `a` for small x and `b` for large, and has been scored on nothing."""
    teacher = Engine(load_topology("static"))
    rows = [(0, "a"), (1, "a"), (10, "b"), (11, "b")]
    process(teacher, [one for x, y in rows for one in (instance(f"t{x}", x=x), label(f"t{x}", y))])
    engine = Engine(teacher.topology)
    engine.control({"action": "import", "model": "default"}, teacher.export_model("default"))
    return engine


def test_accuracy_is_of_the_labelled_and_coverage_says_how_many():
    engine = trained()
    process(engine, [instance(row, x=0) for row in range(100)] + [label(row, "ab"[row == 0]) for row in range(10)])
    statistics = engine.model_statistics("default")
    served = statistics["served"]
    assert (served["accuracy"], served["recent_accuracy"], served["labelled"], statistics["coverage"]) == (
        0.9,
        0.9,
        10,
        0.1,
    )


def test_quality_is_of_what_was_served_and_not_of_what_the_model_would_say_now():
    engine = Engine(load_topology("static"))
    process(engine, [instance(row, x=0) for row in range(10)] + [label(row, "a") for row in range(10)])
    assert engine.model_statistics("default")["served"]["accuracy"] == 0


def test_kappa_precision_and_recall_and_a_carried_prediction_beside_them():
    engine = trained()
    rows = [(0, "a")] * 4 + [(0, "b")] * 2 + [(10, "b")] * 3 + [(10, "a")]
    carried = {"prediction": {"label": "b"}}
    process(engine, [instance(row, x=x) | carried for row, (x, _) in enumerate(rows)])
    process(engine, [label(row, y) for row, (_, y) in enumerate(rows)])
    statistics = engine.model_statistics("default")
    assert statistics["served"]["kappa"] == pytest.approx(0.4)
    expected = {"labelled": 5, "served": 4, "right": 3, "precision": 0.75, "recall": 0.6, "recent_recall": 0.6}
    assert statistics["served"]["classes"]["b"].items() >= expected.items()
    assert (statistics["carried"]["accuracy"], statistics["carried"]["kappa"]) == (0.5, 0)


def test_the_recall_of_a_class_without_labels_is_undefined():
    engine = trained()
    process(engine, [instance(1, x=0), label(1, "a")])
    assert engine.model_statistics("default")["served"]["classes"]["b"]["recall"] is None


def test_recent_accuracy_forgets():
    engine = trained()
    engine.control({"action": "freeze", "model": "default"})
    process(engine, [one for row in range(3000) for one in (instance(row, x=0), label(row, "ab"[row < 2000]))])
    served = engine.model_statistics("default")["served"]
    assert (served["accuracy"], served["recent_accuracy"], served["recent_labelled"]) == (pytest.approx(1 / 3), 1, 1000)


def test_labels_that_were_chosen_do_not_bias_accuracy():
    rng, engine = np.random.default_rng(0), Engine(load_topology("default", {"labelling.budget": 0.2}))
    x = rng.normal(size=30_000)
    truths, right = np.where(x + rng.normal(0, 0.4, len(x)) > 0, "a", "b").tolist(), 0
    for start in range(0, len(x), 100):
        outputs = process(engine, [instance(row, x=float(x[row])) for row in range(start, start + 100)])
        right += sum(map(str.__eq__, truths[start:], map(str, outputs.predictions.labels), strict=False))
        process(engine, [label(ask["id"], truths[int(ask["id"])]) for ask in outputs.label_requests])
    served = engine.model_statistics("default")["served"]
    assert served["right"] / served["labelled"] < right / len(x) - 0.05
    assert served["accuracy"] == pytest.approx(right / len(x), abs=0.02)
