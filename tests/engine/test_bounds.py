import orjson
import pytest

from stream_app.engine.engine import Engine
from stream_app.settings.loading import load_topology
from tests.messages import assert_balanced, instance, label, process, restored


def test_a_model_past_the_bound_is_a_dead_letter_that_names_the_limit():
    engine = Engine(load_topology("static", ["models.max_models=2"]))
    outputs = process(engine, [instance(1, model, x=1) for model in "abca"] + [label(1, "y", "d")])
    assert outputs.predictions.models == ["a", "b"]
    assert [(letter.reason, letter.event) for letter in outputs.dead_letters] == [("too_many_models", 2)]
    assert "2, which is the limit models.max_models" in outputs.dead_letters[0].detail
    assert engine.statistics()["bounds"]["models.max_models"] == {"used": 2, "limit": 2, "hits": 1}
    assert_balanced(engine.statistics())


def test_a_class_past_the_bound_is_a_dead_letter_and_its_instance_goes_on_waiting():
    engine = Engine(load_topology("static", ["models.max_classes=2"]))
    outputs = process(
        engine, [one for name in "abc" for one in (instance(name, x=1), label(name, name))] + [label("c", "a")]
    )
    assert [letter.reason for letter in outputs.dead_letters] == ["too_many_classes"]
    assert outputs.scored.labels == ["a", "b", "a"]
    assert_balanced(engine.statistics())


@pytest.mark.parametrize("name", ["default", "referee"])
def test_late_classes_are_announced_and_the_ten_likeliest_are_given(name):
    engine, classes = Engine(load_topology(name)), [0, False, '<b>"&', *range(1, 10)]
    rows = [(row, row % len(classes)) for row in range(240)]
    outputs = process(engine, [one for row, x in rows for one in (instance(row, x=x), label(row, classes[x]))])
    announced = [(event["label"], event["position"]) for event in outputs.drift_events if event["kind"] == "new_class"]
    assert announced[:4] == [("0", 1), ("false", 2), ('<b>"&', 3), ("1", 4)]
    assert len(announced) == 12
    last = orjson.loads(outputs.predictions.messages()[-1])
    assert list(last["probabilities"].values()) == sorted(last["probabilities"].values(), reverse=True)
    assert (len(last["probabilities"]), next(iter(last["probabilities"]))) == (10, last["label"])


def test_an_idle_model_is_compressed_and_wakes_whole():
    engine = Engine(load_topology("default", ["models.idle_events=50"]))
    process(engine, [instance(1, "quiet", x=1), label(1, "a", "quiet")])
    for start in (0, 100):
        process(engine, [instance(start + row, "busy", x=1) for row in range(100)])
    assert engine.statistics()["bounds"]["models.max_in_memory"]["used"] == 1
    assert process(restored(engine), [instance(2, "quiet", x=1)]).predictions.labels == ["a"]


def test_a_snapshot_needs_only_the_parts_that_changed():
    engine = Engine(load_topology("static"))
    process(engine, [instance(row, "big", x=row) for row in range(40_000)] + [instance(0, "small", x=0)])
    engine = restored(engine)
    before = {part.name: (part.stamp, part.read()) for part in engine.parts()}
    process(engine, [label(0, "a", "small")])
    after = {part.name: (part.stamp, part.read()) for part in engine.parts()}
    before |= dict.fromkeys(after.keys() - before.keys(), (None, None))
    changed = {name for name in after if after[name][0] != before[name][0]}
    assert changed == {name for name in after if after[name][1] != before[name][1]}
    assert changed == {"head", "model/1", "entries/0/0", "entries/1/0", "scores/0/0"}
