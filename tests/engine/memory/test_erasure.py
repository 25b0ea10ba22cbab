"""Withdrawing an instance and forgetting a value, wherever the instance lies."""

import numpy as np
import pytest

from stream_app.core.erasure import Erasure
from stream_app.core.rows import NO_COLUMN
from stream_app.engine.engine import Engine
from stream_app.engine.memory.disk import RamDisk
from stream_app.settings.loading import load_topology
from tests.messages import assert_balanced, instance, label, process, restored, snapshot, withdrawal

SILENCE = {"labelling.silence_means": "legit", "labelling.silence_after": "1000ms"}
SECRET = 12345.678
HOUR = 3_600_000

pytestmark = pytest.mark.parametrize("resident", [0.002, 16])


def engine_with(resident, settings=None, disk=None):
    return Engine(load_topology("static", {"memory.resident_megabytes": resident} | (settings or {})), disk)


def pad(engine, name):
    """Enough other instances to push everything before them to a small memory's disk."""
    for start in (0, 20, 40):
        process(engine, [instance(f"{name}{start + row}", "other", x=1) for row in range(20)], [0] * 20)


def holds_secret(engine, disk):
    stored = [data for name, data in snapshot(engine).items() if not name.startswith(("model", "head"))]
    return any(np.float32(SECRET).tobytes() in data for data in [*stored, *disk.files.values()])


@pytest.mark.parametrize("order", ["iw", "wi", "ilw", "lwi", "wli", "iwl"])
def test_a_withdrawn_instance_is_predicted_and_never_learned_scored_or_presumed(resident, order):
    engine = engine_with(resident, SILENCE)
    messages = {"i": instance(1, x=1), "l": label(1, "fraud"), "w": withdrawal(1)}
    for letter in order:
        assert not process(engine, [messages[letter]], [0]).dead_letters
        pad(engine, letter)
    outputs = process(engine, [None, messages["i"], messages["w"]], [5000] * 3)
    assert (set(outputs.scored.models), len(outputs.predictions)) == ({"other"}, 0)
    statistics = engine.statistics()
    assert (statistics["models"]["default"]["seen"], statistics["models"]["default"]["version"]) == (1, 0)
    assert statistics["labels"]["withdrawn"] + statistics["labels"]["joined"] == len(order) - 1
    assert statistics["labels"]["duplicate"] == 1
    assert_balanced(statistics)


@pytest.mark.parametrize("is_answered", [False, True])
def test_its_features_leave_the_disk_and_the_snapshot(resident, is_answered):
    engine = engine_with(resident, disk=(disk := RamDisk()))
    process(engine, [instance(1, x=SECRET)])
    pad(engine, "a")
    process(engine, [label(1, "a")] * is_answered + [label(f"a{row}", "a", "other") for row in range(30, 60)])
    pad(engine, "b")
    assert holds_secret(engine, disk)
    process(engine, [withdrawal(1)])
    assert any(engine.erase_some(100 * HOUR) for _ in range(100))
    assert not holds_secret(engine, disk)
    assert len(process(engine, [label("a0", "a", "other")]).scored) == 1


def test_withdrawing_a_waiting_instance_rewrites_only_its_own_segment(resident):
    engine = engine_with(resident, disk=(disk := RamDisk()))
    for name in "abcdef":
        pad(engine, name)
    process(engine, [label(f"{name}{row}", "a", "other") for name in "abcdef" for row in range(0, 60, 10)])
    process(engine, [withdrawal("c5", "other")])
    process(engine, [None])
    before = set(disk.files)
    engine.erase_all()
    assert len(before - set(disk.files)) == (2 if resident < 1 else 0)


def test_the_disk_is_rewritten_no_more_often_than_the_setting_says(resident):
    engine = engine_with(resident)
    for row, hour, is_done in ((1, 100, True), (2, 111, False), (3, 112, True)):
        process(engine, [instance(row, x=1), withdrawal(row)])
        assert bool(engine.erase_some(hour * HOUR)) == is_done


@pytest.mark.parametrize("is_rewritten", [False, True])
@pytest.mark.parametrize("is_number", [False, True])
def test_forgetting_a_value_erases_the_instances_that_held_it(resident, is_rewritten, is_number):
    engine = engine_with(resident, disk=(disk := RamDisk()))
    cards = [
        instance(row, card="theirs", x=SECRET) if row % 10 == 0 else instance(row, card="other", x=1)
        for row in range(100)
    ]
    for start in range(0, 100, 20):
        process(engine, [*cards[start : start + 20], label(start, "a")])
    first_term = Erasure(np.zeros(1, np.int32), NO_COLUMN, np.float32(0))
    by_number = first_term._replace(terms=first_term.terms[:0], column=0, number=np.float32(SECRET))
    with_another_term = first_term._replace(terms=np.array([1, 0], np.int32))  # which no instance has both of
    engine._shard.memory.forget([(0, with_another_term), (0, by_number if is_number else first_term)])
    if is_rewritten:
        engine.erase_all()
        assert not holds_secret(engine, disk)
    engine = restored(engine)
    process(engine, [instance(100, card="theirs", x=1)])
    pad(engine, "a")
    scored = process(engine, [label(row, "b") for row in range(101)]).scored
    assert scored.positions.tolist() == [row for row in range(100) if row % 10] + [100]
    assert engine.statistics()["labels"]["withdrawn"] == 10
