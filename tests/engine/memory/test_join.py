import random

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.engine.engine import Engine
from stream_app.settings.loading import load_topology
from tests.messages import assert_balanced, instance, label, process, restored

SILENCE = {"labelling.silence_means": "legit", "labelling.silence_after": "100ms"}


def engine_with(**memory):
    return Engine(load_topology("static", {f"memory.{key}": value for key, value in memory.items()}))


def labels_of(engine):
    return {fate: count for fate, count in engine.statistics()["labels"].items() if count and fate != "in"}


def test_a_late_label_joins_on_model_and_id():
    engine = engine_with()
    outputs = process(engine, [instance("1", "eu", x=1), instance("1", "us", x=1), label("1", "a", "us")])
    assert (outputs.scored.models, outputs.scored.labels) == (["us"], ["a"])
    assert engine.statistics()["memory"] | {"megabytes": 0} == {"waiting": 1, "answered": 1, "early": 0, "megabytes": 0}


def test_an_instance_twice_is_predicted_once_and_a_label_twice_is_learned_once():
    engine, one = engine_with(), instance("1", x=1)
    outputs = process(engine, [one, one, label("1", "a"), label("1", "a"), one, instance("2", x=1)])
    assert [(p["id"], p["version"]) for p in outputs.predictions.documents()] == [("1", 0), ("2", 1)]
    assert engine.statistics()["instances"]["duplicate"] == 2
    assert labels_of(engine) == {"joined": 1, "duplicate": 1}


def test_past_the_window_a_duplicate_is_new():
    engine = engine_with(max_answered=1)
    messages = [instance("1", x=1), label("1", "a"), instance("2", x=1), label("2", "a"), instance("1", x=1)]
    assert process(engine, messages).predictions.ids == ["1", "2", "1"]


def test_a_correction_wins_in_the_metrics_and_is_learned():
    engine = engine_with()
    process(engine, [instance("0", x=0), label("0", "a"), instance("1", x=9), label("1", "a")])
    assert engine.model_statistics("default")["served"]["right"] == 1
    outputs = process(engine, [label("1", "b"), instance("2", x=9)])
    served = engine.model_statistics("default")["served"]
    assert (served["labelled"], served["right"], served["recent_accuracy"]) == (2, 0, 0)
    assert {name: counts["labelled"] for name, counts in served["classes"].items()} == {"a": 1, "b": 1}
    assert next(outputs.predictions.documents())["version"] == 3
    assert "b" in next(outputs.predictions.documents())["probabilities"]
    assert labels_of(engine) == {"joined": 2, "corrected": 1}


def test_an_early_label_waits_and_is_learned_only_after_its_instance_is_predicted():
    engine = engine_with()
    process(engine, [label("1", "a")])
    assert labels_of(engine) == {"waiting": 1}
    assert process(engine, [instance("1", x=1), instance("2", x=1)]).predictions.labels == [None, "a"]
    assert labels_of(engine) == {"joined": 1}


@pytest.mark.parametrize("limit", [{"max_early": 1}, {"early_age": "5ms"}])
def test_a_label_whose_instance_never_comes_is_a_dead_letter(limit):
    engine = engine_with(**limit)
    process(engine, [None, label('"1"', "a", "eu")], [0, 0])
    (letter,) = process(restored(engine), [label("2", "b")], [6]).dead_letters
    assert (letter.reason, letter.offset) == ("unmatched_label", 1)
    assert orjson.loads(letter.payload) == {"id": '"1"', "model": "eu", "label": "a"}


def test_answered_instances_do_not_push_out_waiting_ones():
    engine = engine_with(max_waiting=2, max_answered=2)
    others = [message for row in range(50) for message in (instance(row, x=1), label(row, "a"))]
    process(engine, [instance("patient", x=1), *others, label("patient", "b")])
    assert labels_of(engine) == {"joined": 51}


def test_nothing_expires_by_age_by_default():
    engine = engine_with()
    process(engine, [instance("1", x=1), label("1", "a")], [0, 10**13])
    assert labels_of(engine) == {"joined": 1}


def test_nothing_expires_past_a_lagging_input():
    engine = engine_with(waiting_age="10ms")
    process(engine, [instance("1", x=1), instance("2", x=1), None], [0, 5, 1000], complete_until=12)
    assert engine.statistics()["expired"] == 1
    process(engine, [label("2", "a")], [13], complete_until=13)
    assert labels_of(engine) == {"joined": 1}


def test_features_stay_within_their_megabytes():
    engine = engine_with(max_megabytes=1)
    process(engine, [instance(row, x=[row + 0.5] * 1000) for row in range(400)])
    bound = engine.statistics()["bounds"]["memory.max_megabytes"]
    assert 0.99 < bound["used"] <= 1
    assert bound["hits"] == 400 - engine.statistics()["memory"]["waiting"] > 0


def test_silence_means_a_class_and_positives_are_learned_no_sooner():
    engine = Engine(load_topology("static", SILENCE))
    early = process(engine, [instance("1", x=1), instance("2", x=9), label("2", "fraud"), None], [0, 1, 2, 100])
    assert len(early.scored) == 0
    assert process(engine, [None], [102]).scored.labels == ["legit", "fraud"]
    late = process(engine, [label("1", "fraud")], [200]).scored
    assert (late.labels, late.is_correction.tolist()) == (["fraud"], [True])
    assert engine.statistics()["presumed_labels"] == 1
    assert_balanced(engine.statistics())


def test_silence_means_nothing_while_the_labels_lag():
    engine = Engine(load_topology("static", SILENCE))
    assert len(process(engine, [instance("1", x=1), None], [0, 10**9], complete_until=50).scored) == 0


@pytest.mark.parametrize("resident", [0.001, 16])
def test_turning_silence_off_releases_the_labels_that_it_held(resident):
    memory = {"memory.resident_megabytes": resident}
    engine = Engine(load_topology("static", SILENCE | memory))
    for start in range(0, 120, 20):
        rows = range(start, start + 20)
        process(engine, [instance(row, x=row) for row in rows], [0] * 20)
        process(engine, [label(row - 30, "fraud") for row in rows if row >= 30 and row % 3 == 0], [0] * 20)
    engine = restored(engine, load_topology("static", memory))
    assert process(engine, [None]).scored.positions.tolist() == list(range(0, 90, 3))
    assert engine.statistics()["memory"]["waiting"] == 90
    assert process(engine, [label(1, "legit")]).scored.labels == ["legit"]


def test_labels_that_join_nothing_take_no_class_and_make_no_model():
    engine = Engine(load_topology("static", {"models.max_classes": 2, "memory.max_early": 100}))
    process(engine, [label(row, f"junk{row}", model) for row in range(100) for model in ("default", "ghost", None)])
    outputs = process(engine, [instance("a", x=1), label("a", "fraud"), instance("b", x=1), label("b", "legit")])
    assert outputs.scored.labels == ["fraud", "legit"]
    assert engine.model_names() == ["default"]
    assert list(engine.model_statistics("default")["served"]["classes"]) == ["fraud", "legit"]


def test_scores_that_are_carried_as_classes_take_no_room_from_labels():
    engine = Engine(load_topology("static", {"models.max_classes": 2}))
    process(engine, [instance(row, x=1) | {"prediction": {"label": row / 100}} for row in range(1, 50)])
    assert process(engine, [label(1, "fraud"), label(2, "legit")]).scored.labels == ["fraud", "legit"]


def test_an_early_label_of_one_class_too_many_is_refused_when_its_instance_comes():
    engine = Engine(load_topology("static", {"models.max_classes": 2}))
    process(engine, [label(name, name) for name in "abc"])
    (letter,) = process(engine, [instance(name, x=1) for name in "abc"]).dead_letters
    assert (letter.reason, letter.offset, orjson.loads(letter.payload)["label"]) == ("too_many_classes", 2, "c")
    assert labels_of(engine) == {"joined": 2, "rejected": 1}


def plain_join(events, max_waiting, max_answered, max_early):
    """The join's rules on dicts, which keep their order."""
    waiting, answered, early, said = {}, {}, {}, []
    for key, value in events:
        if value is None and key not in waiting and key not in answered:
            said.append(("predicted", key))
            waiting[key], value = None, early.pop(key, None)
        if value is not None and (key in waiting or key in answered):
            if answered.get(key) != value:
                said.append(("scored", value))
            waiting.pop(key, None)
            answered[key] = value
        elif value is not None and early.get(key) != value:
            early.pop(key, None)
            early[key] = value
        for queue, bound in ((answered, max_answered), (waiting, max_waiting), (early, max_early)):
            if len(queue) > bound:
                del queue[oldest := next(iter(queue))]
                said += [("unmatched", oldest)] * (queue is early)
    return said


@settings(max_examples=40)
@given(
    seed=st.integers(),
    bounds=st.tuples(st.integers(1, 900), st.integers(0, 900), st.integers(0, 900)),
    ids=st.integers(1, 2000),
    resident=st.sampled_from([0.002, 0.02, 16]),
)
def test_the_join_follows_its_rules(seed, bounds, ids, resident):
    rng = random.Random(seed)
    events = [
        ("é" * (key % 70) + str(key), rng.choice([None, None, "a", "a", "b"]))
        for key in rng.choices(range(ids), k=2000)
    ]
    messages = [
        instance(key, x=[0.5] * (len(key) % 30)) if value is None else label(key, value) for key, value in events
    ]
    engine = engine_with(
        resident_megabytes=resident, **dict(zip(("max_waiting", "max_answered", "max_early"), bounds, strict=True))
    )
    said = {"predicted": [], "scored": [], "unmatched": []}
    for start in range(0, len(messages), 100):
        outputs = process(engine, messages[start : start + 100])
        said["predicted"] += outputs.predictions.ids
        said["scored"] += outputs.scored.labels
        said["unmatched"] += [orjson.loads(letter.payload)["id"] for letter in outputs.dead_letters]
    expected = plain_join(events, *bounds)
    assert said == {kind: [what for did, what in expected if did == kind] for kind in said}
    assert_balanced(engine.statistics())
