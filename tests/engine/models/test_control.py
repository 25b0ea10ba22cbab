import pytest

from stream_app.engine.engine import Engine
from stream_app.errors import StateError
from stream_app.settings.loading import load_topology, shipped_topologies
from stream_app.strategies import strategy_class
from tests.messages import assert_balanced, eventful_stream, instance, label, process, restored


def lessons(rows, low="a", high="b", model="default"):
    return [
        one
        for row in rows
        for one in (instance(row, model, x=row % 2 * 10 + row % 3), label(row, (low, high)[row % 2], model))
    ]


def answer(engine, id_, model="default"):
    return next(process(engine, [instance(id_, model, x=1)]).predictions.documents())


def command(engine, action, payload=None, model="default", **more):
    (event,) = engine.control({"action": action, "model": model, **more}, payload).drift_events
    assert event["kind"] == "control"
    return event


def test_a_frozen_model_predicts_and_is_scored_but_learns_nothing():
    engine = Engine(load_topology())
    process(engine, lessons(range(200)))
    assert command(engine, "freeze")["applied"]
    engine = restored(engine)
    process(engine, lessons(range(200, 900), "b", "c"))
    assert (answer(engine, "p")["label"], answer(engine, "q")["version"]) == ("a", 200)
    assert engine.model_statistics("default")["served"]["labelled"] == 900
    command(engine, "unfreeze")
    process(engine, lessons(range(900, 910)))
    assert answer(engine, "r")["version"] == 210


def test_a_rollback_undoes_bad_labels():
    engine = Engine(load_topology("default", {"models.checkpoint_every": 200}))
    process(engine, lessons(range(2000)) + lessons(range(2000, 2900), "c", "a"))
    assert engine.model_statistics("default")["checkpoints"] == [2000, 2600, 2800]
    assert answer(engine, "p")["label"] == "c"
    engine = restored(engine)
    assert not command(engine, "rollback", version=2200)["applied"]
    assert command(engine, "rollback", version=2000)["applied"]
    assert (answer(engine, "q")["label"], answer(engine, "r")["version"]) == ("a", 2000)


@pytest.mark.parametrize("name", shipped_topologies())
def test_every_topology_goes_on_after_each_command(name):
    engine, messages = Engine(load_topology(name, {"models.checkpoint_every": 100})), eventful_stream(3, rows=1200)
    process(engine, messages[:500])
    exported = engine.export_model("default")
    steps = [("freeze", {}), ("unfreeze", {}), ("rollback", {}), ("import", {}), ("rollback", {"version": 0})]
    for start, (action, more) in zip(range(500, 2500, 400), steps, strict=True):
        assert command(engine, action, exported, **more)["applied"]
        outputs = process(engine, messages[start : start + 400])
        assert not outputs.failures
        assert len(outputs.predictions.messages()) > 100
    assert_balanced(engine.statistics())


def test_an_import_is_a_warm_start_under_any_name():
    teacher, engine = Engine(load_topology()), Engine(load_topology())
    process(teacher, lessons(range(300)))
    process(engine, [*lessons(range(20), "z", "a", "eu"), instance("before", "eu", y=5)])
    assert command(engine, "import", teacher.export_model("default"), "eu")["applied"]
    process(engine, [label("before", "b", "eu")])
    assert answer(engine, "p", "eu") | {"model": "default"} == answer(teacher, "p")


def test_a_command_that_cannot_apply_says_why_and_changes_nothing():
    engine, other = Engine(load_topology("referee")), Engine(load_topology("static"))
    for one in (engine, other):
        process(one, lessons(range(10)))
    refusals = {
        "no model": command(engine, "freeze", model="nobody"),
        "one of": command(engine, "explode"),
        "not Reprise's": command(engine, "import", b"junk"),
        "strategy.": command(engine, "import", other.export_model("default")),
    }
    for cause, event in refusals.items():
        assert not event["applied"]
        assert cause in event["detail"]
    assert (answer(engine, "p")["version"], engine.model_names()) == (10, ["default"])


def test_an_incompatible_topology_is_refused_and_other_settings_may_change():
    engine = Engine(load_topology("referee"))
    process(engine, [instance(row, x=1) for row in range(10)])
    with pytest.raises(StateError, match=r"features\.max_terms = 131072"):
        restored(engine, load_topology("referee", ["features.max_terms=99"]))
    smaller = restored(engine, load_topology("referee", ["memory.max_waiting=3", "labelling.budget=1/day"]))
    process(smaller, [None])
    assert smaller.statistics()["memory"]["waiting"] == 3


def test_one_failing_model_does_not_stop_the_others(monkeypatch):
    engine = Engine(load_topology("static"))
    process(engine, lessons(range(10), model="bad") + lessons(range(10), model="good"))
    strategy = strategy_class("two-layer")
    run = strategy.run
    monkeypatch.setattr(
        strategy, "run", lambda self, work, start, stop: run(self, work, start, stop) if start else 1 / 0
    )
    outputs = process(engine, [instance("p", "bad", x=1), instance("p", "good", x=1)])
    assert outputs.predictions.labels == [None, "a"]
    assert [(event["model"], event["command"]) for event in outputs.drift_events] == [("bad", "fail")]
    assert "ZeroDivisionError" in outputs.failures[0]
    monkeypatch.undo()
    assert engine.statistics()["modes"] == {"running": 1, "frozen": 0, "failed": 1}
    command(engine, "unfreeze", model="bad")
    assert answer(engine, "q", "bad")["label"] == "a"
