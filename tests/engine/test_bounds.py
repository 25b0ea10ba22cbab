import gc
import tracemalloc
import weakref

import orjson
import pytest

from stream_app.api import Reprise
from stream_app.engine.engine import Engine
from stream_app.engine.memory.disk import RamDisk
from stream_app.engine.models import blobs
from stream_app.engine.models.cache import ModelCache
from stream_app.errors import DiskError
from stream_app.settings.loading import load_topology
from tests.messages import assert_balanced, instance, label, process, restored


def test_a_model_past_the_bound_is_a_dead_letter_that_names_the_limit():
    engine = Engine(load_topology("static", ["models.max_models=2"]))
    outputs = process(engine, [instance(1, model, x=1) for model in "abca"] + [label(1, "y", "d")])
    assert outputs.predictions.models == ["a", "b"]
    assert [(letter.reason, letter.event) for letter in outputs.dead_letters] == [
        ("too_many_models", 2),
        ("too_many_models", 4),
    ]
    assert "2, which is the limit models.max_models" in outputs.dead_letters[0].detail
    assert engine.statistics()["bounds"]["models.max_models"] == {"used": 2, "limit": 2, "hits": 2}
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


def wide_rows(models, rows):
    return [
        message
        for row in range(rows)
        for model in range(models)
        for message in (
            instance(row, f"m{model}", v=[row % 2 + at for at in range(300)]),
            label(row, row % 2, f"m{model}"),
        )
    ]


@pytest.mark.parametrize("bound", ["RAM_BYTES", "LARGEST_IN_RAM"])
def test_models_and_checkpoints_past_their_room_go_to_disk_even_within_a_batch(monkeypatch, bound):
    monkeypatch.setattr(blobs, bound, 0)
    settings, messages = {"models.checkpoint_every": 20}, wide_rows(40, 50)
    roomy, disk = Engine(load_topology("default", settings)), RamDisk()
    tight = Engine(load_topology("default", settings | {"models.max_total_megabytes": 3}), disk)
    most, take_in = [], ModelCache._take_in
    monkeypatch.setattr(
        ModelCache, "_take_in", lambda it, *model: (take_in(it, *model), most.append(it.ready_total.bytes))
    )
    served = process(tight, messages).predictions.messages()
    assert max(most) < 5 << 20
    assert served == process(roomy, messages).predictions.messages()
    assert roomy.statistics()["bounds"]["models.max_total_megabytes"]["used"] > 15
    assert tight.statistics()["bounds"]["models.max_total_megabytes"]["hits"] > 30
    assert sum(name.startswith("checkpoint") for name in disk.files) == 80
    assert restored(tight).control({"action": "rollback", "model": "m0"}).drift_events[0]["applied"]


def test_the_gauge_of_models_is_near_what_they_take():
    engine, messages = Engine(load_topology("default")), wide_rows(20, 50)
    process(Engine(engine.topology), messages[:200])  # so that nothing is loaded below
    tracemalloc.start()
    process(engine, messages)
    with_models = tracemalloc.get_traced_memory()[0]
    gauge = engine.statistics()["bounds"]["models.max_total_megabytes"]["used"] * 2**20
    engine._shard.cache._ready.clear()
    taken = with_models - tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 0.75 < gauge / taken < 1.35


def test_the_oldest_checkpoints_go_when_they_outweigh_two_full_models():
    def kept(megabytes):
        engine = Engine(load_topology("default", {"models.checkpoint_every": 100, "models.max_megabytes": megabytes}))
        process(engine, wide_rows(1, 1350))
        return engine.model_statistics("m0")["checkpoints"]

    assert (kept(256), kept(1)) == ([1000, 1200, 1300], [1300])


@pytest.mark.parametrize("largest", [0, blobs.LARGEST_IN_RAM])
def test_a_disk_that_fills_during_a_batch_stops_the_next_and_loses_nothing(monkeypatch, largest):
    def refuse(*_):
        raise DiskError("full")

    monkeypatch.setattr(blobs, "RAM_BYTES", 0)
    monkeypatch.setattr(blobs, "LARGEST_IN_RAM", largest)
    engine = Engine(load_topology("static", {"models.max_in_memory": 1}), disk := RamDisk())
    disk.write = refuse
    process(engine, [instance(1, "a", x=1), label(1, "yes", "a"), instance(1, "b", x=1)])
    with pytest.raises(DiskError):
        process(engine, [instance(2, "a", x=1)])
    del disk.write
    assert process(engine, [instance(2, "a", x=1)]).predictions.labels == ["yes"]


@pytest.mark.parametrize("name", ["static", "leaf-shift"])
def test_a_dropped_engine_is_freed_without_the_garbage_collector(name):
    engine = Engine(load_topology(name))
    for _ in range(2):  # the first may compile, which leaves cycles that hold its callers' frames
        engine = Engine(engine.topology)
        process(engine, [instance(1, x=1), label(1, "a")])
    parts = [weakref.ref(part) for part in (engine._shard, engine._shard.encoder, engine._shard.memory)]
    gc.disable()
    try:
        del engine
        assert [part() for part in parts] == [None] * 3
    finally:
        gc.enable()


def test_a_request_that_would_expire_after_the_year_9999_expires_at_its_end():
    with Reprise("static", {"labelling.budget": "100%", "labelling.expire_after": "1h"}) as reprise:
        [request] = reprise.predict(1, {"x": 1}, time=900_000_000_000_000).label_requests
    assert request["expires_at"] == "9999-12-31T23:59:59Z"
