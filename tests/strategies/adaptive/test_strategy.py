"""The default strategy, as its outputs show it."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from load_tests.accuracy.generated import Recipe, boxes, curves, planes
from stream_app import Reprise
from stream_app.settings.loading import load_topology
from tests.engine.test_guarantees import run as run_in_batches
from tests.messages import restored
from tests.strategies.streams import accuracy, events, gauges_after, mail, messages, run, thresholds

DELAY = 200


def seasons(*order, shift, length=1500, seed=0):
    """Each season has a rule of its own on `x` and `y`, and moves `level` by `shift` times its number."""
    random = np.random.default_rng(seed)
    return [
        {"x": x, "y": y, "level": level + shift * season, "label": str((x > 0, x < 0, y > 0, y < 0)[season] ^ is_noise)}
        for season in order
        for (x, y, level), is_noise in zip(
            random.normal(size=(length, 3)).tolist(), (random.random(length) < 0.03).tolist(), strict=True
        )
    ]


def test_labels_wake_a_concept_that_the_inputs_cannot_show():
    result = run(seasons(0, 1, 2, 0, 1, shift=0), "default", delay=DELAY)
    drifts = events(result)
    assert [(it["evidence"], it["action"], it["to_concept"]) for it in drifts] == [
        *[("labels", "new", 2), ("labels", "new", 3)],
        *[("labels", "reuse", 1), ("labels", "reuse", 2)],
    ]
    for number, drift in enumerate(drifts, 1):
        assert DELAY < drift["position"] - 1500 * number < DELAY + 80
        assert abs(drift["began_position"] - 1500 * number) < 30
        assert drift["error_before"] < 0.15 < 0.35 < drift["error_after"]
    moved = drifts[0]["changed"][0]
    assert moved["feature"] == "x"
    assert (moved["before"] > 0.5, moved["after"] < 0) == (moved["class"] == "True",) * 2


def test_inputs_wake_a_concept_before_any_label_and_say_what_moved():
    rows = seasons(0, 1, 0, 1, shift=3)
    clocked = run([row | {"clock": 60 * number} for number, row in enumerate(rows)], "default", delay=DELAY)
    assert [moved["feature"] for moved in events(clocked)[0]["changed"]] == ["level"]
    result = run(rows, "default", delay=DELAY)
    assert [(it["evidence"], it["changed"][0]["feature"]) for it in events(result)] == [("inputs", "level")] * 3
    assert set(result.concepts[3060:4500]) == {1}
    assert set(result.concepts[4560:]) == {2}
    without_the_vote = run(rows, "default", "strategy.label_free_vote=false", delay=DELAY)
    assert without_the_vote.concepts[3060] == 2
    assert accuracy(result, rows, 3000) > accuracy(without_the_vote, rows, 3000)


def test_words_wake_a_concept_and_are_named():
    topics = [["gas", "legal"], ["gas", "social"]]
    rows = mail(*[(800, topics[season % 2]) for season in range(3)])
    for number, row in enumerate(rows):
        row["label"] = "keep" if (row["label"] == "gas") == (number // 800 != 1) else "drop"
    result = run(rows, "default", "features.reveal=body", delay=DELAY)
    assert set(result.concepts[1700:]) == {1}
    assert {"body:legal", "body:social"} & {moved["feature"] for moved in events(result)[-1]["changed"]}


def test_the_pool_is_bounded_and_counts_what_it_forgets():
    gauges = gauges_after(seasons(0, 1, 2, 3, shift=0), "default", {"strategy.max_concepts": 2})
    assert (gauges["concepts"], gauges["concepts_forgotten"]) == (2, 2)


def test_a_burst_of_wrong_labels_leaves_no_duplicate_concept():
    rows = thresholds((2000, False), (25, True), (2000, False), noise=0.02)
    result = run(rows, "default")
    assert result.concepts[-1] == 1
    assert accuracy(result, rows, 2200) > 0.95


def steady(width=4, positives=0.5, memory=0.0, rows=12_000):
    random = np.random.default_rng(1)
    points = random.normal(size=(rows, width))
    for row in range(1, rows):
        points[row] = memory * points[row - 1] + (1 - memory**2) ** 0.5 * points[row]
    scores = points[:, 0] + points[:, 1] + 0.3 * random.normal(size=rows)
    labels = (scores > np.quantile(scores, 1 - positives)).tolist()
    names = [f"x{column}" for column in range(width)]
    return [dict(zip(names, it, strict=True), label=label) for it, label in zip(points.tolist(), labels, strict=True)]


@pytest.mark.parametrize("shape", [{"width": 200, "rows": 4000}, {"positives": 0.01}, {"memory": 0.97}], ids=str)
def test_no_change_is_no_alarm(shape):
    assert events(run(steady(**shape), "default", delay=DELAY)) == []


def test_requests_keep_to_the_budget_hold_an_audit_and_raise_no_alarm():
    rows = steady()
    result = run(rows, "default", "labelling.budget=0.1", labels="requested")
    reasons = Counter(request["reason"] for request in result.label_requests)
    assert 1100 < reasons.total() <= 1200
    assert 200 < reasons["audit"] < 400 < reasons["uncertain"]
    assert events(result) == []
    assert accuracy(result, [row | {"label": str(row["label"]).lower()} for row in rows], 2000) > 0.9


@pytest.mark.parametrize(
    ("recipe", "least"),
    [(Recipe(planes, 30, 3, 10**6), 0.88), (Recipe(curves, 6, 12, 10**6), 0.75), (Recipe(boxes, 12, 3, 10**6), 0.9)],
    ids=["planes", "curves", "boxes"],
)
def test_it_learns_each_kind_of_rule_with_calibrated_probabilities(recipe, least):
    rows, _ = recipe._replace(rows=6000, concepts=1).stream()
    result = run(rows, "default", delay=DELAY)
    assert accuracy(result, rows, 3000) > least
    assert np.mean(result.confidences[3000:]) == pytest.approx(accuracy(result, rows, 3000), abs=0.025)


def test_a_change_of_units_in_mid_stream_is_learned_again():
    rows = thresholds((9000, False))
    rows[3000:] = [row | {"x": row["x"] / 1000} for row in rows[3000:]]
    assert accuracy(run(rows, "default"), rows, 7500) > 0.95


def test_batches_and_restores_change_nothing_through_votes_wakings_and_late_classes():
    rows = seasons(0, 1, 0, 2, 3, 1, shift=3, length=900)
    for number in range(3000, len(rows), 9):
        rows[number]["label"] = f"rare{number // 300}"
    topology, stream = load_topology("default", {"strategy.max_concepts": 3}), list(messages(rows, 100))
    expected = run_in_batches(topology, stream)
    assert {("inputs", "reuse"), ("labels", "new")} <= {(event["evidence"], event["action"]) for event in expected[1]}
    assert expected[-1]["models"]["default"]["gauges"]["concepts_forgotten"] > 0

    @settings(max_examples=8)
    @given(st.lists(st.integers(0, len(stream)), max_size=30))
    def check(cuts):
        assert run_in_batches(topology, stream, cuts, lambda engine, *_: restored(engine)) == expected

    check()


def test_events_chain_from_concept_to_concept_and_an_overturned_reuse_is_not_counted():
    """The inputs of the first season come back twice: with its rule, and then with a rule that is new."""
    rows = seasons(0, 1, 0, 1, shift=3) + seasons(2, shift=0, seed=1)
    result = run(rows, "default", delay=DELAY)
    changes = [event for event in result.drift_events if event["from_concept"] != event["to_concept"]]
    assert [(it["from_concept"], it["to_concept"], it["action"], it.get("overturns", False)) for it in changes] == [
        *[(1, 2, "new", False), (2, 1, "reuse", False), (1, 2, "reuse", False)],
        *[(2, 1, "reuse", False), (1, 3, "new", True)],
    ]
    reprise = Reprise()
    reprise.process(messages(rows, DELAY))
    assert result.summary["reuses"] == reprise.statistics()["reuses"] == 2


def test_labels_that_fit_the_old_concept_take_a_vote_back():
    moved = [row | {"level": row["level"] - 3} for row in seasons(1, shift=3, seed=1)]
    result = run(seasons(0, 1, shift=3) + moved, "default", delay=DELAY)
    vote, retraction = [event for event in result.drift_events if event["from_concept"] != event["to_concept"]][1:3]
    assert (vote["action"], vote["to_concept"]) == ("reuse", 1)
    assert [retraction[key] for key in ("kind", "from_concept", "to_concept", "overturns")] == ["cleared", 1, 2, True]
    assert result.summary["reuses"] == 0
    assert result.concepts[retraction["position"] + 1] == 2
