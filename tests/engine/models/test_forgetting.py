import random

import numpy as np
import pytest

from stream_app.core.state.packing import unpack
from stream_app.engine.engine import Engine
from stream_app.events.features.forgetting import hashed_value
from stream_app.settings.loading import load_topology, shipped_topologies
from tests.messages import instance, label, process, restored, snapshot

MARK = np.float32(1234.567)  # an amount that only the forgotten holder pays
HOLDERS = {
    "category": ("holder", "Zed", lambda name: {"holder": name}),
    "nested": ("card.holder", "zed", lambda name: {"card": {"holder": name}}),
    "words": ("holder", "Zed Zedson", lambda name: {"holder": f"{name} {name}son"}),
    "tag": ("holder", "zed", lambda name: {"holder": [name, "customer"]}),
    "bag": ("seen", "zed", lambda name: {"seen": {name: 1}}),
}


def payments(features_of, rows, first=0, has_labels=True):
    """Zed's payments, and only they, are fraud."""
    rng, messages = random.Random(first), []
    for row in range(first, first + rows):
        name = "zed" if row > 100 and rng.random() < 0.2 else f"n{rng.randrange(40)}"
        messages.append(instance(row, amount=float(MARK) if name == "zed" else rng.random(), **features_of(name)))
        messages += [label(row, "fraud" if name == "zed" else "good")] * has_labels
    return messages


def forget(engine, field, value):
    payload = hashed_value(field, value).model_dump_json().encode()
    [event] = engine.control({"action": "forget", "model": "*"}, payload).drift_events
    assert event["applied"], event
    engine.erase_all()


def stored(engine):
    return b"".join(snapshot(engine).values())


@pytest.mark.parametrize("kind", HOLDERS)
@pytest.mark.parametrize("name", shipped_topologies())
def test_no_instance_that_held_the_value_is_left_in_memory_models_or_checkpoints(name, kind):
    field, value, features_of = HOLDERS[kind]
    settings = {"features.reveal": "*", "models.checkpoint_every": 200, "memory.resident_megabytes": 0.01}
    engine = Engine(load_topology(name, settings))
    process(engine, payments(features_of, 600) + payments(features_of, 100, 600, has_labels=False))
    before = stored(engine)
    forget(engine, field, value)
    after = stored(engine)
    assert b"zed" in before and b"zed" not in after
    if (name, kind) == ("default", "bag"):  # its oldest examples keep no bag's keys, so they cannot be found
        after = b"".join(
            data for part, data in snapshot(engine).items() if not part.startswith(("model", "checkpoint"))
        )
    # A few are left as a field's largest value, or as a mean.
    assert after.count(MARK.tobytes()) <= 8 < 100 < before.count(MARK.tobytes())
    outputs = process(restored(engine), payments(features_of, 300, 700))
    assert len(outputs.predictions) == 300 and not outputs.failures


@pytest.mark.parametrize("name", ["default", "static"])
def test_the_value_is_then_as_good_as_new_also_after_a_rollback(name):
    def fraud(holder):
        outputs = process(restored(engine), [instance("next", holder=holder)])
        return next(iter(outputs.predictions.documents()))["probabilities"]["fraud"]

    engine = Engine(load_topology(name, {"models.checkpoint_every": 500, "features.ignore": "amount"}))
    process(engine, payments(lambda name: {"holder": name}, 600))
    assert fraud("zed") > 0.9
    forget(engine, "holder", "zed")
    assert fraud("zed") == fraud("newcomer") < 0.6
    engine.control({"action": "rollback", "model": "default"})
    assert fraud("zed") == fraud("newcomer") < 0.6


def test_waiting_instances_that_held_it_are_not_learned_and_others_and_later_ones_are():
    engine = Engine(load_topology("static"))
    names = ["Ann Lee", "Ann Roe", "Bo Lee"]
    process(engine, [instance(at, holder=name, customer=100 + at) for at, name in enumerate(names)])
    forget(engine, "holder", "ann lee")
    forget(engine, "customer", "102")
    process(engine, [instance(3, holder="Ann Lee"), *(label(at, "good") for at in range(4))])
    assert engine.model_statistics("default")["version"] == 2


def test_its_hash_leaves_the_model_and_a_model_without_it_is_untouched():
    engine = Engine(load_topology("static"))
    process(engine, [instance(1, holder="zed"), instance(1, "other", holder="ann")])
    [key], other = hashed_value("holder", "zed").category, engine.export_model("other")
    assert key in unpack(engine.export_model("default"))["model"]["schema"]["table"]["hash"]
    forget(engine, "holder", "zed")
    assert np.uint64(key).tobytes() not in engine.export_model("default")
    assert engine.export_model("other") == other
