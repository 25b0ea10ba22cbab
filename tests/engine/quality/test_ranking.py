"""ROC AUC, average precision and log loss of what was served or carried, against scikit-learn's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics

from stream_app import Reprise
from tests.engine.test_decisions import stream


def payments(rows, rate, separation=3.0, seed=0):
    """Whether each is fraud, and a calibrated model's probability of that."""
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(rows) < rate
    x = rng.normal(size=rows) + separation * is_fraud
    return is_fraud, expit(separation * x - separation**2 / 2 + np.log(rate / (1 - rate))).round(6)


def watch(reprise, is_fraud, predictions, first=0):
    messages = []
    for row, (truth, prediction) in enumerate(zip(is_fraud.tolist(), predictions, strict=True), first):
        messages += [{"id": row, "features": {}, "prediction": prediction}]
        messages += [{"id": row, "label": "fraud" if truth else "legit"}]
    return reprise.process(messages).predictions


def quality(reprise, source="carried"):
    return reprise.statistics()["models"]["default"][source]


def verdict(score):
    return "fraud" if score >= 0.5 else "legit"


SHAPES = {
    "whole": lambda p: {"label": verdict(p), "probabilities": {"fraud": p, "legit": 1 - p}},
    "no label": lambda p: {"probabilities": {"legit": 1 - p, "fraud": p}},
    "one class": lambda p: {"probabilities": {"fraud": p}},
    "one class and a label": lambda p: {"label": verdict(p), "probabilities": {"fraud": p}},
    "bare fraud score": lambda p: {"label": verdict(p), "probabilities": p},
    "bare legit score": lambda p: {"label": verdict(p), "probabilities": 1 - p},
    "bare confidence": lambda p: {"label": verdict(p), "probabilities": max(p, 1 - p)},
}


@pytest.mark.parametrize("topology", ["monitor", "static"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_a_carried_prediction_is_ranked_alike(shape, topology):
    (is_fraud, scores), reprise = payments(4000, 0.05), Reprise(topology)
    served = watch(reprise, is_fraud, map(SHAPES[shape], scores.tolist()))
    carried = quality(reprise)
    fraud = carried["classes"]["fraud"]
    assert carried["labelled"] == 4000
    assert carried["accuracy"] == pytest.approx(np.mean((scores >= 0.5) == is_fraud), abs=0.001)
    assert carried["log_loss"] == pytest.approx(metrics.log_loss(is_fraud, scores), abs=0.002)
    assert fraud["roc_auc"] == pytest.approx(metrics.roc_auc_score(is_fraud, scores), abs=0.003)
    assert fraud["average_precision"] == pytest.approx(metrics.average_precision_score(is_fraud, scores), abs=0.01)
    if topology == "monitor":
        assert [it["label"] for it in served[200:]] == list(map(verdict, scores[200:]))
        assert quality(reprise, "served") == carried


def test_a_bare_confidence_of_a_class_with_a_low_threshold_is_not_turned_over():
    (is_fraud, scores), reprise = payments(6000, 0.05), Reprise("monitor")
    said = [
        {"label": "fraud", "probabilities": p} if p > 0.03 else {"label": "legit", "probabilities": 1 - p}
        for p in scores
    ]
    watch(reprise, is_fraud, said)
    assert quality(reprise)["log_loss"] == pytest.approx(metrics.log_loss(is_fraud, scores), abs=0.01)


def test_a_score_of_a_named_class_needs_no_label_and_takes_a_threshold():
    is_fraud, scores = payments(1000, 0.05)
    reprise = Reprise("monitor", {"messages.score_class": "fraud", "decision.thresholds.fraud": 0.1})
    served = watch(reprise, is_fraud, ({"probabilities": p} for p in scores.tolist()))
    assert [it["label"] == "fraud" for it in served] == (scores >= 0.1).tolist()
    assert quality(reprise)["classes"]["fraud"]["recall"] == np.mean(scores[is_fraud] >= 0.1)


def test_probabilities_that_are_none_are_left_out_and_spellings_add_up():
    reprise = Reprise("monitor", {"messages.class_aliases.chargeback": "fraud"})
    shares = {"legit": 0.4, "fraud": 0.25, "chargeback": 0.35, "a": "high", "b": 7, "c": None, "": 0.9, "d": 10**400}
    prediction = reprise.process([{"id": 1, "features": {}, "prediction": {"probabilities": shares}}]).prediction
    assert (prediction["label"], prediction["probabilities"]) == ("fraud", {"fraud": 0.6})


def test_a_class_of_one_in_a_thousand_has_recent_figures_of_its_own():
    (is_fraud, scores), reprise = payments(150_000, 0.001, 4), Reprise("monitor")
    watch(reprise, is_fraud, map(SHAPES["whole"], scores.tolist()))
    fraud = quality(reprise)["classes"]["fraud"]
    assert fraud["roc_auc"] == pytest.approx(metrics.roc_auc_score(is_fraud, scores), abs=0.001)
    assert fraud["average_precision"] == pytest.approx(metrics.average_precision_score(is_fraud, scores), abs=0.005)
    assert fraud["recent_labelled"] == is_fraud.sum() > 100
    estimate = reprise.statistics()["models"]["default"]["estimates"]["fraud"]
    assert (estimate["precision"], estimate["recall"]) == pytest.approx((fraud["precision"], fraud["recall"]), abs=0.1)


def test_recent_figures_forget():
    (is_fraud, scores), reprise = payments(20_000, 0.05), Reprise("monitor")
    scores[15_000:] = np.random.default_rng(1).random(5000) / 10
    watch(reprise, is_fraud, map(SHAPES["whole"], scores.tolist()))
    carried = quality(reprise)
    fraud = carried["classes"]["fraud"]
    assert (fraud["recent_recall"], fraud["recent_precision"], 100 <= fraud["recent_labelled"] <= 200) == (
        0,
        None,
        True,
    )
    assert fraud["recent_roc_auc"] == pytest.approx(0.5, abs=0.07) and fraud["roc_auc"] > 0.8
    assert carried["recent_log_loss"] == pytest.approx(metrics.log_loss(is_fraud[-1000:], scores[-1000:]), abs=0.002)


@pytest.mark.parametrize("classes", [2, 5])
def test_its_own_predictions_are_ranked_as_they_were_published(classes):
    messages, reprise = stream(3000, classes, seed=1, spread=0.8), Reprise()
    served = reprise.process(messages).predictions
    pairs = [
        (it["probabilities"], label["label"]) for it, label in zip(served, messages[1::2], strict=True) if it["label"]
    ]
    own = quality(reprise, "served")
    assert own["null"] == 3000 - len(pairs) > 0
    assert own["log_loss"] == pytest.approx(np.mean([-np.log(max(p.get(y, 0), 1e-6)) for p, y in pairs]), abs=0.005)
    for name, figures in own["classes"].items():
        truths, scores = [y == name for _, y in pairs], [p.get(name, 0) for p, _ in pairs]
        assert figures["roc_auc"] == pytest.approx(metrics.roc_auc_score(truths, scores), abs=0.004)
        assert figures["average_precision"] == pytest.approx(metrics.average_precision_score(truths, scores), abs=0.01)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_a_corrected_label_counts_as_if_it_had_come_first(seed):
    is_fraud, scores = payments(1500, 0.3, 1.5, seed)
    said, direct, corrected = list(map(SHAPES["whole"], scores.tolist())), Reprise("monitor"), Reprise("monitor")
    is_late = is_fraud & (np.random.default_rng(seed + 1).random(1500) < 0.3)
    is_fraud[0], is_late[0] = True, False  # a class has no probability until its model has met it
    watch(direct, is_fraud, said)
    watch(corrected, is_fraud & ~is_late, said)
    corrected.process({"id": row, "label": "fraud"} for row in np.flatnonzero(is_late).tolist())
    ours, theirs = quality(corrected), quality(direct)
    assert (ours["log_loss"], ours["recent_log_loss"]) == pytest.approx(
        (theirs["log_loss"], theirs["recent_log_loss"]), 1e-4
    )
    for figure in ("roc_auc", "average_precision", "recall"):
        assert ours["classes"]["fraud"][figure] == pytest.approx(theirs["classes"]["fraud"][figure])


def test_labels_that_were_chosen_do_not_bias_the_ranking():
    (is_fraud, scores), reprise = payments(40_000, 0.3, 1.5), Reprise("monitor", {"labelling.budget": 0.3})
    for first in range(0, len(scores), 200):
        rows = range(first, first + 200)
        asked = reprise.process({"id": r, "features": {}, "prediction": SHAPES["whole"](scores[r])} for r in rows)
        ids = [int(request["id"]) for request in asked.label_requests]
        reprise.process({"id": row, "label": "fraud" if is_fraud[row] else "legit"} for row in ids)
    carried = quality(reprise)
    assert carried["selective"]
    assert carried["classes"]["fraud"]["roc_auc"] == pytest.approx(metrics.roc_auc_score(is_fraud, scores), abs=0.02)
    assert carried["log_loss"] == pytest.approx(metrics.log_loss(is_fraud, scores), abs=0.03)
