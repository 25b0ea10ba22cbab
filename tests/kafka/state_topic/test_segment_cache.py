"""A worker's disk is only a cache: kept, wiped, damaged or full, the results are the same."""

import errno
import random
import shutil
import stat
from contextlib import closing
from unittest.mock import Mock

import numpy as np
import pytest

from load_tests.harness.traffic import Event, fill, traffic
from load_tests.harness.waiting import wait_for
from stream_app.errors import DiskError
from stream_app.kafka.state_topic.reader import StateReader
from stream_app.kafka.state_topic.records import CHUNK_BYTES, PART, Blob, StoredPart
from stream_app.kafka.state_topic.segment_cache import SegmentCache
from stream_app.kafka.state_topic.snapshot import records_of
from stream_app.state_folder import application_folder
from tests.kafka.shards import DrivenShard, stored_statistics, undisturbed
from tests.kafka.state_topic.test_recovery import assert_only_the_snapshot_is_live, live_records

SMALL = "memory.resident_megabytes=0.02"
SECRET = 12345.678


def files(app):
    return sorted(application_folder(app.topology).glob("*/*"))


@pytest.fixture
def app(application):
    made = application(SMALL, topology="static")
    made.create_topics()
    return made


@pytest.fixture
def events(app):
    """The first 2,000 have been read: 1,500 are in a snapshot, and 500 in the journal."""
    events = list(traffic(2000, delay=1200))
    for some, is_finished in ((events[:1500], True), (events[1500:2000], False)):
        fill(app, some)
        with DrivenShard(app) as shard:
            shard.read(len(some))
            if is_finished:
                shard.finish()
    return events


def goes_on_unharmed(app, events):
    fill(app, events[2000:])
    with DrivenShard(app) as shard:
        shard.read(2000)
        shard.finish()
    assert app.read("predictions", 2000) == undisturbed(events, "static").predictions
    assert stored_statistics(app)["labels"]["joined"] == 2000
    assert_only_the_snapshot_is_live(app)


def test_files_that_were_kept_are_private_and_not_fetched_again(app, events, monkeypatch):
    assert {stat.S_IMODE(path.stat().st_mode) for path in (*files(app), files(app)[0].parent)} == {0o600, 0o700}
    with monkeypatch.context() as patched:
        parts = Mock(side_effect=StateReader.parts)
        patched.setattr(StateReader, "parts", lambda *arguments: parts(*arguments))
        with DrivenShard(app):
            pass
    assert not [name for call in parts.call_args_list for name in call.args[1] if name.startswith("segment/")]
    goes_on_unharmed(app, events)


def test_a_wiped_disk_fetches_what_a_label_needs_when_it_comes(app, events, monkeypatch):
    monkeypatch.setattr(SegmentCache, "fill_in_background", lambda _: None)
    shutil.rmtree(app.topology.worker.state_dir)
    goes_on_unharmed(app, events)


def test_one_late_label_waits_for_no_whole_segment(app, events, monkeypatch):
    with DrivenShard(app) as shard:
        shard.finish()
    monkeypatch.setattr(SegmentCache, "fill_in_background", lambda _: None)
    segments = [path for path in files(app) if path.suffix == ".entries"]
    shutil.rmtree(app.topology.worker.state_dir)
    joined, late = stored_statistics(app)["labels"]["joined"], next(it for it in events[2000:] if it.role == "labels")
    fill(app, [late])
    with DrivenShard(app) as shard:
        shard.read(1)
        assert segments
        assert not any(path.exists() for path in segments)
    assert stored_statistics(app)["labels"]["joined"] == joined + 1


def test_any_range_of_a_part_is_found_among_other_records(app):
    data, producer = random.Random(0).randbytes(3 * CHUNK_BYTES - 5), app.producer()
    blob = Blob.of(data, 0, PART, 0)
    for at, (key, chunk) in enumerate(records_of(blob, data)):
        producer.produce(app.topic("state"), chunk, key, partition=0)
        producer.produce(app.topic("state"), b"between", f"0:journal:{at}:1/1", partition=0)
    producer.flush()
    with closing(StateReader(app.topology, 0, 6, lambda: None, reads_ahead=False)) as reader:
        for start, size in (
            (0, 9),
            (CHUNK_BYTES - 9, 9),
            (CHUNK_BYTES, 9),
            (2 * CHUNK_BYTES - 4, 9),
            (len(data) - 9, 9),
        ):
            assert reader.range_of(StoredPart(blob, 0, len(data)), start, size) == data[start : start + size]


def test_a_wiped_disk_fills_again_with_no_traffic(app, events):
    with DrivenShard(app) as shard:
        shard.finish()
    before = {path.name for path in files(app)}
    shutil.rmtree(app.topology.worker.state_dir)
    with DrivenShard(app):
        wait_for(lambda: {path.name for path in files(app)} == before, "the segments", 30)


def test_damaged_files_are_fetched_again(app, events):
    for path in files(app):
        path.write_bytes(random.Random(path.name).choice([b"", bytes(path.stat().st_size), path.read_bytes()[:300]]))
    goes_on_unharmed(app, events)


def test_files_that_vanish_before_kafka_has_them_cost_a_recovery(app, events):
    fill(app, events[2000:])
    with DrivenShard(app) as shard:
        shutil.rmtree(app.topology.worker.state_dir)
        with pytest.raises(OSError, match=r"removed|missing"):
            shard.read(2000)
    with DrivenShard(app) as owner:
        owner.read(2000 - shard.events)
    assert app.read("predictions", 2000) == undisturbed(events, "static").predictions


def test_a_full_disk_stops_commits_and_loses_nothing(app, events, monkeypatch):
    fill(app, events[2000:])
    with DrivenShard(app) as shard, monkeypatch.context() as patched:
        patched.setattr("pathlib.Path.rename", Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
        with pytest.raises(DiskError, match="No space left"):
            shard.read(2000)
    with DrivenShard(app) as owner:
        owner.read(2000 - shard.events)
    assert app.read("predictions", 2000) == undisturbed(events, "static").predictions


def test_a_frozen_workers_folder_is_left_alone(app, events):
    with DrivenShard(app):
        held = files(app)
        goes_on_unharmed(app, events)
        assert all(path.exists() for path in held)


def test_other_settings_write_no_segment_again(app, events):
    with DrivenShard(app) as shard:
        shard.finish()
    with DrivenShard(app, "memory.max_early=7") as shard:
        [(written_bytes, state_bytes)] = shard.snapshots
    assert state_bytes - written_bytes == sum(path.stat().st_size for path in files(app))


def test_a_withdrawn_instance_leaves_the_disk_and_the_topic_by_itself(app):
    def holders():
        stored = [path.read_bytes() for path in files(app)], live_records(app).values()
        spellings = np.float32(SECRET).tobytes(), np.float64(SECRET).tobytes()
        return [any(spelling in data for data in kept for spelling in spellings) for kept in stored]

    events = list(traffic(1500, labelled=0))
    events[300].document["features"]["x0"] = SECRET
    with DrivenShard(app) as shard:
        fill(app, events)
        shard.read(1500)
        shard.finish()
        assert holders() == [True, True]
        snapshots = len(shard.snapshots)
        fill(app, [Event("labels", {"id": "300", "withdraw": True})])
        shard.run_until(lambda: len(shard.snapshots) > snapshots)
        assert holders() == [False, False]
    assert stored_statistics(app)["memory"]["waiting"] == 1499
