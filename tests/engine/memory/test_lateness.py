"""Past the bound, a model must not come to believe that only the quick class exists."""

import random

import pytest

from stream_app import Reprise
from tests.messages import instance, label

WAITING = 500


def run(delays, weights, rows=30_000, model=None, size=1000, extra=lambda row: []):
    """`delays` gives a label's delay in rows, from its class, its row and chance."""
    rng, timed = random.Random(0), []
    for row in range(rows):
        [truth] = rng.choices(list(weights), weights.values())
        timed += [(row, instance(row, "eu", x=rng.random())), *((row, message) for message in extra(row))]
        timed.append((row + 0.5 + delays(truth, row, rng.random()), label(row, truth, model)))
    messages = [message for at, message in sorted(timed, key=lambda pair: pair[0]) if at < rows]
    reprise = Reprise("relearn", {"memory.max_waiting": WAITING, "memory.resident_megabytes": 0.03})
    for start in range(0, len(messages), size):
        reprise.process(messages[start : start + size])
        reprise = Reprise.load(reprise.save()) if size > 1000 else reprise
    return reprise


def fraud_probability(reprise):
    return reprise.predict("new", {"x": 0.5}, "eu").prediction["probabilities"].get("fraud", 0)


@pytest.mark.parametrize("model", ["eu", None])
def test_a_trained_model_stays_right_when_its_common_class_starts_to_come_too_late(model):
    def delays(truth, row, _):
        return 2000 if truth == "legit" and row > 8000 else 10

    reprise = run(delays, {"legit": 0.9, "fraud": 0.1}, model=model)
    statistics = reprise.statistics()
    assert statistics["late_labels"] == pytest.approx(0.9 * 20_000, rel=0.1)
    assert statistics["thinned_labels"] == pytest.approx(0.1 * 20_000, rel=0.1)
    assert statistics["models"]["eu"]["version"] == statistics["labels"]["joined"] - statistics["thinned_labels"]


def test_the_classes_are_learned_in_their_true_proportions_when_some_of_each_join():
    def delays(truth, _, chance):
        return 1000 if truth == "legit" and chance > 0.1 else 10

    statistics = run(delays, {"legit": 0.8, "fraud": 0.2}).statistics()
    classes = statistics["models"]["eu"]["served"]["classes"]
    fraud, legit = classes["fraud"]["labelled"], classes["legit"]["labelled"]
    assert fraud / (fraud + legit) > 0.7
    fraud -= statistics["thinned_labels"]
    assert fraud / (fraud + legit) == pytest.approx(0.2, abs=0.07)


@pytest.mark.parametrize(
    ("delays", "weights", "extra"),
    [
        (lambda _, __, chance: 3000 if chance > 0.2 else 10, {"legit": 0.98, "fraud": 0.02}, lambda row: []),
        (
            lambda truth, _, chance: 10**6 if chance > 0.5 else 3000 if truth == "odd" else 10,
            {"a": 0.5, "b": 0.47, "odd": 0.03},
            lambda row: [],
        ),
        (lambda *it: 10**6 if it[2] > 0.5 else 10, {"a": 0.5, "b": 0.5}, lambda row: [label(f"x{row}", "junk", "eu")]),
    ],
    ids=["all classes are equally late", "one rare class among several is late", "labels of instances that never came"],
)
def test_nothing_is_thinned_without_good_reason(delays, weights, extra):
    statistics = run(delays, weights, extra=extra).statistics()
    assert statistics["expired"] > 0
    assert statistics["thinned_labels"] == 0


def test_batches_and_restores_do_not_change_what_is_thinned():
    def delays(truth, _, chance):
        return 1000 if truth == "legit" and chance > 0.1 else 10

    small, large = (run(delays, {"legit": 0.8, "fraud": 0.2}, 6000, size=size) for size in (77, 2500))
    assert small.statistics()["thinned_labels"] == large.statistics()["thinned_labels"] > 0
    assert fraud_probability(small) == fraud_probability(large)
