"""What is on disk stays small, is checked, and costs nothing when it cannot be written."""

import random

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.engine.memory import fetching
from stream_app.engine.memory.disk import RamDisk
from stream_app.engine.memory.segment_index import SegmentIndex
from stream_app.errors import DiskError, StateError
from stream_app.settings.loading import load_topology
from tests.messages import instance, label, process, restored, snapshot


def filled(rows, disk, **memory):
    memory = {"resident_megabytes": 0.02} | memory
    engine = Engine(load_topology("static", {f"memory.{key}": value for key, value in memory.items()}), disk)
    for start in range(0, rows, 100):
        process(engine, [instance(row, x=row) for row in range(start, start + 100)])
    return engine


def size_of(disk):
    return sum(map(len, disk.files.values()))


def test_the_disk_shrinks_as_labels_come_in_any_order():
    engine = filled(10_000, disk := RamDisk(), max_answered=0)
    full, files, rows = size_of(disk), len(disk.files), random.Random(0).sample(range(10_000), 9000)
    for start in range(0, len(rows), 25):
        assert len(process(engine, [label(row, "a") for row in rows[start : start + 25]]).scored) == 25
    assert size_of(disk) < 0.2 * full
    assert len(disk.files) < 0.3 * files


def test_the_bound_in_bytes_holds_on_disk_and_evicts_the_oldest():
    engine = filled(10_000, disk := RamDisk(), max_gigabytes=2**-10)
    statistics = engine.statistics()
    assert size_of(disk) < 2**20
    assert statistics["bounds"]["memory.max_gigabytes"]["hits"] == statistics["expired"] == 10_000 - 4096
    assert process(engine, [label(5904, "a"), label(5903, "a")]).scored.positions.tolist() == [5904]


def test_a_memory_that_is_full_of_waiting_instances_still_knows_duplicates():
    engine = filled(5000, RamDisk(), max_gigabytes=2**-10)
    process(engine, [label(4999, "a"), instance("new", x=1)])
    assert len(process(engine, [instance(4999, x=1), label(4999, "a")]).predictions) == 0
    assert engine.statistics()["labels"]["duplicate"] == 1


def test_corrections_of_what_is_on_disk_survive_restores_and_rewrites():
    engine = filled(2000, RamDisk())
    for value in "ab":
        for start in range(20):
            process(engine, [label(row, value) for row in range(start, 2000, 20)])
            engine = restored(engine) if start % 7 == 0 else engine
    assert len(process(restored(engine), [label(row, "b") for row in range(2000)]).scored) == 0
    assert engine.statistics()["labels"]["corrected"] == 2000


def test_a_segment_is_in_every_later_snapshot_unchanged():
    engine = filled(2000, RamDisk())
    process(engine, [None])
    before = {part.name: part.stamp for part in engine.parts()}
    process(engine, [label(0, "a")])
    changed = {part.name.split("/")[0] for part in engine.parts() if before.get(part.name) != part.stamp}
    assert changed == {"head", "model", "marks", "entries", "scores"}


def test_a_full_disk_refuses_the_batch_and_changes_nothing():
    class FullDisk(RamDisk):
        is_full = False

        def write(self, name, *pieces):
            if self.is_full:
                raise DiskError("No room")
            super().write(name, *pieces)

    engine, untroubled = filled(1000, disk := FullDisk()), filled(1000, RamDisk())
    messages, disk.is_full = [instance("new", x=1), *(label(row, "a") for row in range(1000))], True
    with pytest.raises(DiskError):
        process(engine, messages)
    disk.is_full = False
    assert process(engine, messages).predictions.messages() == process(untroubled, messages).predictions.messages()
    assert snapshot(engine) == snapshot(untroubled)


@pytest.mark.parametrize("spoil", [lambda data: data[:200], lambda data: bytes(len(data)), lambda data: data[::-1]])
def test_a_damaged_file_is_never_taken_for_instances(spoil):
    engine = filled(1000, disk := RamDisk())
    disk.files = {name: spoil(data) for name, data in disk.files.items()}
    with pytest.raises(StateError, match="damaged"):
        process(engine, [label(0, "a")])


def test_a_snapshot_that_lacks_a_part_is_refused():
    engine = filled(1000, RamDisk())
    process(engine, [label(0, "a")])
    parts = snapshot(engine)
    for kind in ("entries/", "marks/"):
        with pytest.raises(StateError):
            Engine.restore(engine.topology, [(name, data) for name, data in parts.items() if not name.startswith(kind)])


def test_the_index_finds_every_key_and_few_others():
    index, rng = SegmentIndex.create(), np.random.default_rng(0)
    keys = rng.integers(2**64, size=(46, 2**16), dtype=np.uint64)
    for place, own in enumerate(keys[:-1]):
        left = own.copy()
        while len(left := left[: fetching.add_to_index(index, left, place)]):
            index = index.with_another_table(4 * (place + 1) * 2**16)
    places, found = np.zeros(2**17, np.int64), np.zeros(2**17, np.uint64)
    count = fetching.search_index(index, keys[7], places, found)
    assert set(found[:count][places[:count] == 7]) == set(keys[7])
    assert fetching.search_index(index, keys[-1], places, found) < 2**16 / 1000
