from itertools import chain

import numpy as np
import pytest
from sklearn import metrics

from stream_app import Reprise
from stream_app.backtest import backtest
from stream_app.backtest.files import documents
from stream_app.settings.loading import load_topology
from tests.commands import reprise, some_payments, write_csv
from tests.engine.quality.test_ranking import SHAPES, payments


def static(*overrides):
    return load_topology("static", overrides)


def test_the_figures_are_those_of_the_served_predictions():
    rows = some_payments(600)
    rows[300]["label"] = None
    result = backtest(rows, static(), label_delay=50)
    truths, served = zip(
        *((r["label"], c or "null") for r, c in zip(rows, result.classes, strict=True) if r["label"]), strict=True
    )
    summary = result.summary
    assert result.classes[:51] == [None] * 51 and result.classes[51] is not None
    assert (summary["rows"], summary["scored"], summary["labels_used"]) == (600, 599, 599)
    assert summary["accuracy"] == pytest.approx(metrics.accuracy_score(truths, served))
    assert summary["kappa"] == pytest.approx(metrics.cohen_kappa_score(truths, served))
    [precision], [recall], _, _ = metrics.precision_recall_fscore_support(
        truths[51:], served[51:], labels=["fraud"], average=None
    )
    assert (summary["classes"]["fraud"]["precision"], summary["classes"]["fraud"]["recall"]) == (precision, recall)
    assert summary["estimated_accuracy"] == pytest.approx(sum(result.confidences) / 600)


def test_each_models_floors_know_only_the_labels_that_have_arrived():
    rows = [{"model": model, "x": 1, "label": label} for model, label in ["pa", "qb", "pa", "pb", "qb", "pa", "pa"]]
    assert backtest(rows, static()).summary["floors"] == {"majority class": 4 / 7, "last label": 3 / 7}
    assert backtest(rows, static(), label_delay=2).summary["floors"] == {"majority class": 3 / 7, "last label": 2 / 7}


def test_the_estimates_error_is_taken_in_windows_so_that_misses_do_not_cancel():
    carried = {"label": "a", "probabilities": {"a": 0.75, "b": 0.25}}
    rows = [{"features": {}, "prediction": carried, "label": label} for label in "a" * 1000 + "ab" * 500]
    summary = backtest(rows, load_topology("monitor")).summary
    assert (summary["accuracy"], summary["estimated_accuracy"], summary["estimate_error"]) == (0.75, 0.75, 0.25)
    assert list(summary["floors"]) == ["majority class", "last label"]


def test_a_monitor_with_nothing_to_watch_says_so():
    summary = backtest([{"x": 1, "label": "a"}], load_topology("monitor")).summary
    assert "--prediction-column" in summary["notes"][0]


def test_delays_that_are_not_what_they_seem_are_noted():
    rows = [{"timestamp": 100, "label_timestamp": known, "label": "a"} for known in (200, None, 99, 100)]
    (note,) = backtest([*rows, {"timestamp": 100}], static()).summary["notes"]
    assert note.startswith("2 labels have no label_timestamp")
    assert backtest(rows, static(), label_delay="2d").summary["notes"] == []
    summary = backtest([{"x": 1, "label": "a"}], static(), label_delay="48h").summary
    assert summary["labels"] == "all labels, 2d late"
    assert "one second a row" in summary["notes"][0]


def test_no_rows_give_no_figures():
    summary = backtest([], static()).summary
    assert (summary["rows"], summary["accuracy"], summary["estimate_error"]) == (0, None, None)


def test_spellings_of_a_class_are_one_class_and_look_alikes_are_noted():
    rows = [{"x": 1, "label": label} for label in (1, 1.0, "1", "one", "01", True, "true", "True", "NA")]
    summary = backtest(rows, static("messages.class_aliases.one=1")).summary
    counts = {name: figures["rows"] for name, figures in summary["classes"].items()}
    assert counts == {"1": 4, "01": 1, "true": 2, "True": 1, "NA": 1}
    assert [note.partition(" count")[0] for note in summary["notes"]] == ["'NA'", "'true', 'True'"]


def test_every_row_is_predicted_skipped_or_a_dead_letter():
    rows = [
        {"id": "a", "x": 1, "label": "p"},
        {"id": "a", "x": 1, "label": "p"},
        {"id": "b", "features": "oops"},
        {"id": "c", "x": 1, "label": ["p"]},
        {"id": "d", "x": 1, "label": "q"},
        {"id": "e", "x": 1, "label": "r"},
    ]
    result = backtest(rows, static("models.max_classes=2"))
    assert (result.summary["rows_read"], result.summary["rows"]) == (6, 4)
    assert [(letter["topic"], letter["offset"], letter["reason"]) for letter in result.dead_letters] == [
        ("instances", 2, "wrong_type"),
        ("labels", 3, "wrong_type"),
        ("labels", 5, "too_many_classes"),
    ]
    assert '"label":"r"' in result.dead_letters[-1]["payload"]
    assert "1 rows repeat an earlier id" in result.summary["notes"][1]


def test_a_carried_prediction_is_scored_beside_the_models_own():
    rows = [{"features": {"x": 1}, "prediction": {"label": "a"}, "label": label} for label in "aaab"]
    assert backtest(rows, static()).summary["floors"]["your model"] == 0.75


@pytest.mark.parametrize("name", ["default", "leaf-shift"])
def test_labels_on_request_match_a_caller_who_answers_one_event_at_a_time(name, monkeypatch):
    monkeypatch.setattr(documents, "CHUNK_ROWS", 128)
    rows, delay, topology = some_payments(500), 7, load_topology(name, ["labelling.budget=0.8"])
    result = backtest(rows, topology, delay, "requested")

    model, served, asked = Reprise(name, {"labelling.budget": 0.8}), [], []
    for number, row in enumerate(rows):
        features = {name: value for name, value in row.items() if name != "label"}
        outputs = model.process([{"id": number, "features": features}])
        served.append(outputs.predictions[0]["label"])
        asked += [int(request["id"]) for request in outputs.label_requests]
        while due := [earlier for earlier in asked if earlier + delay <= number]:
            asked = [earlier for earlier in asked if earlier not in due]
            outputs = model.process([{"id": earlier, "label": rows[earlier]["label"]} for earlier in due])
            asked += [int(request["id"]) for request in outputs.label_requests]
    assert result.classes == served
    assert 100 < result.summary["labels_used"] == len(result.label_requests) <= 400


def rare_rows(count, rate=0.02, seed=0):
    rng = np.random.default_rng(seed)
    is_fraud = rng.random(count) < rate
    amounts = (rng.normal(size=count) + 3 * is_fraud).tolist()
    return [{"features": {"x": x}, "label": "fraud" if y else "legit"} for x, y in zip(amounts, is_fraud, strict=True)]


def test_the_ranking_and_each_threshold_are_those_of_the_published_probabilities():
    rows = rare_rows(8000)
    summary, model = backtest(rows, static()).summary, Reprise("static")
    pairs = (({"id": at, "features": it["features"]}, {"id": at, "label": it["label"]}) for at, it in enumerate(rows))
    served = model.process(chain.from_iterable(pairs)).predictions[1:]
    truths = np.array([row["label"] == "fraud" for row in rows[1:]])
    scores = np.array([it["probabilities"].get("fraud", 0) for it in served])
    fraud = summary["classes"]["fraud"]
    assert fraud["roc_auc"] == pytest.approx(metrics.roc_auc_score(truths, scores), abs=1e-4)
    assert fraud["average_precision"] == pytest.approx(metrics.average_precision_score(truths, scores), abs=1e-3)
    assert summary["log_loss"] == pytest.approx(metrics.log_loss(truths, scores.clip(1e-6, 1 - 1e-6)), abs=1e-4)
    assert summary["recent_log_loss"] == pytest.approx(metrics.log_loss(truths[-1000:], scores[-1000:]), abs=1e-4)
    assert (summary["rare_class"], len(summary["thresholds"])) == ("fraud", 9)
    for row in summary["thresholds"]:
        flagged = truths[scores >= row["threshold"]]
        assert (row["caught"], row["false_alarms"]) == (flagged.sum(), (~flagged).sum())


@pytest.mark.parametrize("topology", ["static", "monitor"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_carried_model_is_ranked_in_the_same_way(shape, topology):
    is_fraud, scores = payments(3000, 0.05)
    rows = [
        {"features": {}, "prediction": SHAPES[shape](score), "label": "fraud" if truth else "legit"}
        for truth, score in zip(is_fraud, scores.tolist(), strict=True)
    ]
    summary = backtest(rows, load_topology(topology), label_delay=2000).summary
    carried = summary["carried"] or summary
    assert carried["accuracy"] == np.mean((scores >= 0.5) == is_fraud)
    assert carried["log_loss"] == pytest.approx(metrics.log_loss(is_fraud, scores), abs=0.002)
    expected = metrics.average_precision_score(is_fraud, scores)
    assert carried["classes"]["fraud"]["average_precision"] == pytest.approx(expected, abs=0.01)


def test_a_score_column_is_a_carried_score(tmp_path):
    is_fraud, scores = payments(1000, 0.1)
    rows = [
        {"x": 1, "risk": f"{p:f}".replace(".", ","), "label": "fraud" if y else "legit"}
        for y, p in zip(is_fraud, scores, strict=True)
    ]
    command = "backtest", write_csv(tmp_path / "rows.csv", rows), "--out", tmp_path, "--topology", "monitor"
    assert "No score could be used" in reprise(*command, "--score-column", "risk").out
    printed = reprise(*command, "--score-column", "risk", "--set", "messages.score_class=fraud").out
    assert f"ROC AUC {metrics.roc_auc_score(is_fraud, scores):.3f}" in printed


def test_silence_is_scored_as_its_class_and_null_predictions_are_apart():
    rows = rare_rows(4000, 0.1)
    one_sided = [row if row["label"] == "fraud" else {"features": row["features"]} for row in rows]
    result = backtest(one_sided, static("labelling.silence_means=legit", "labelling.silence_after=500s"))
    summary, nulls = result.summary, result.classes.count(None)
    truths, served = [row["label"] for row in rows[nulls:]], result.classes[nulls:]
    assert (summary["scored"], summary["null_predictions"], nulls) == (4000, nulls, 501)
    for name, figures in summary["classes"].items():
        [precision], [recall], _, _ = metrics.precision_recall_fscore_support(
            truths, served, labels=[name], average=None
        )
        assert (figures["precision"], figures["recall"]) == (precision, recall)
    assert summary["answered"]["accuracy"] == metrics.accuracy_score(truths, served)
    assert summary["answered"]["kappa"] == pytest.approx(metrics.cohen_kappa_score(truths, served))
    assert summary["floors"]["majority class"] == pytest.approx(truths.count("legit") / 4000, abs=0.002)


def notes_on(rows, *overrides):
    return " ".join(backtest(rows, static(*overrides)).summary["notes"])


def test_a_sorted_file_a_floor_that_wins_and_a_prediction_among_the_features_are_noted():
    rows = rare_rows(600, 0.3)
    assert notes_on(rows) == notes_on(rare_rows(600, 0.001, seed=1)).partition("A floor")[0] == ""
    in_order = notes_on(sorted(rows, key=lambda row: row["label"]))
    assert "sorted by class: 600 labels come in 2 runs" in in_order and "the last label is right 99.67%" in in_order
    flat = [{"prediction": row["label"], "label": row["label"]} for row in rows]
    assert "'prediction' became a feature" in notes_on(flat)
    assert "'Fraud', which is no class" in notes_on(rows, "decision.thresholds.Fraud=0.4")
