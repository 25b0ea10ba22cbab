"""Snapshots, the journal and recovery."""

import random
from unittest.mock import Mock

import pytest
from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from load_tests.harness.traffic import Event, fill, traffic
from load_tests.harness.waiting import wait_for
from stream_app.core.state import packing
from stream_app.errors import StateError
from stream_app.kafka.state_topic import writer
from stream_app.kafka.state_topic.read_only import check_stored_state
from stream_app.kafka.state_topic.records import JOURNAL, MANIFEST, PART, Manifest, parse_key
from tests.kafka.shards import DrivenShard, stored_statistics, topology_of, undisturbed

ALWAYS_SNAPSHOT = "worker.snapshot_after=0s"


class CrashError(Exception):
    pass


def live_records(app):
    """What compaction would leave."""
    app.settle("state")
    latest = {message.key(): message.value() for message in app.records("state")}
    return {key: value for key, value in latest.items() if value is not None}


def assert_only_the_snapshot_is_live(app):
    live = {parse_key(key): value for key, value in live_records(app).items()}
    [(manifest_blob, _)] = [key for key in live if key[0].kind == MANIFEST]
    parts = Manifest.unpacked(live[manifest_blob, 1]).parts.values()
    assert {blob for blob, _ in live} == {manifest_blob, *(part.blob for part in parts)}


def set_cleanup_policy(app, policy):
    entry = ConfigEntry("cleanup.policy", policy, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", app.topic("state"), incremental_configs=[entry])
    app.admin.incremental_alter_configs([resource])[resource].result()
    wait_for(lambda: app.admin.describe_configs([resource])[resource].result()[entry.name].value == policy, policy)


def wordy_traffic(count):
    """Enough different words for a model of several megabytes."""
    choose = random.Random(0).choices
    words = ["".join(choose("abcdefghijklmnopqrstuvwxyz", k=8)) for _ in range(60_000)]
    for row in range(count):
        yield Event("instances", {"id": row, "features": {"text": " ".join(choose(words, k=200))}})
        yield Event("labels", {"id": row, "label": row % 4})


def test_a_crash_between_the_chunks_of_a_large_snapshot_leaves_the_one_before(application, monkeypatch):
    monkeypatch.setattr(writer, "TRANSACTION_BYTES", 1)
    app, events = application(topology="referee"), list(wordy_traffic(900))
    app.create_topics()
    fill(app, events[:1200])
    with DrivenShard(app) as shard:
        shard.read(1200)
        shard.before_each_transaction = Mock(side_effect=[None, None, None, CrashError])
        with pytest.raises(CrashError):
            shard.finish()
    dying = app.producer(**{"transactional.id": f"{app.topology.name}-shard-0"})
    dying.init_transactions()
    dying.begin_transaction()
    dying.produce(app.topic("state"), b"half a model", "2:part:999:1/2")
    dying.flush()
    fill(app, events[1200:])

    with DrivenShard(app) as shard:
        shard.read(600)
        shard.finish()

    assert app.read("predictions", 900) == undisturbed(events, "referee").predictions
    assert max(parse_key(key)[0].chunks for key in live_records(app) if PART.encode() in key) > 1
    assert_only_the_snapshot_is_live(app)
    assert stored_statistics(app)["labels"]["joined"] == 900


def test_recovery_ends_and_is_whole_after_a_long_aborted_transaction(application):
    app, events = application(), list(traffic(1000))
    app.create_topics()
    fill(app, events[:1000])
    with DrivenShard(app) as shard:
        shard.read(1000)
    aborting = app.producer(**{"transactional.id": f"{app.topology.name}-shard-0"})
    aborting.init_transactions()
    aborting.begin_transaction()
    for number in range(300):
        aborting.produce(app.topic("state"), b"never committed", f"77:journal:{number}:1/1")
    aborting.flush()
    aborting.abort_transaction()
    fill(app, events[1000:])

    with DrivenShard(app) as shard:
        shard.read(1000)

    assert app.read("predictions", 1000) == undisturbed(events).predictions


def test_recovery_is_whole_after_compaction(application):
    app, events = application(), list(traffic(3000, models=5))
    eager = {"segment.ms": "1", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "1"}
    app.create_topic("state", config={"cleanup.policy": "compact", **eager})
    app.create_topics()
    for start in (0, 1500, 3000):
        fill(app, events[start : start + 1500])
        with DrivenShard(app) as shard:
            shard.read(1500)
            if start < 3000:
                shard.finish()
    wait_for(lambda: not any(b":journal:1:" in it.key() and it.value() for it in app.records("state")), "compaction")
    fill(app, events[4500:])

    with DrivenShard(app) as shard:
        shard.read(1500)

    assert app.read("predictions", 3000) == undisturbed(events).predictions


def test_a_snapshot_writes_only_what_changed_and_recovery_finds_the_older_parts(application, monkeypatch):
    monkeypatch.setattr("stream_app.kafka.state_topic.reader.SEEK_AFTER_BYTES", 1000)
    app, events = application(), list(traffic(400, models=40, delay=0))
    later = [[Event("instances", {"id": "new", "model": f"m{model}", "features": {"x0": 1}})] for model in range(4)]
    app.create_topics()
    for some in (events, *later):
        fill(app, some)
        with DrivenShard(app) as shard:
            shard.read(len(some))
            shard.finish()

    [(written_bytes, state_bytes)] = shard.snapshots
    assert written_bytes < state_bytes / 2
    assert app.read("predictions", 404) == undisturbed([*events, *(one for [one] in later)]).predictions
    assert_only_the_snapshot_is_live(app)


def test_a_snapshot_comes_by_itself_once_the_journal_is_long(application):
    app = application(ALWAYS_SNAPSHOT)
    app.create_topics()
    fill(app, traffic(500))
    with DrivenShard(app) as shard:
        shard.read(1000)
        fill(app, traffic(50_000, models=2))
        shard.run_until(lambda: len(shard.snapshots) > 1)

    assert not any(b":journal:1:" in key for key in live_records(app))


def test_a_journal_is_replayed_under_the_bounds_that_it_was_written_with(application):
    app, events = application(), list(traffic(300, models=3, delay=0))
    app.create_topics()
    fill(app, events[:300])
    with DrivenShard(app, "models.max_models=2") as shard:
        shard.read(300)
    fill(app, events[300:])

    with DrivenShard(app) as shard:
        shard.read(300)

    counts = stored_statistics(app)["instances"]
    assert (counts["predicted"], counts["rejected"]) == (250, 50)


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_fenced_shard_commits_nothing(application):
    app = application()
    app.create_topics()
    with DrivenShard(app) as zombie, DrivenShard(app) as owner:
        fill(app, traffic(100))
        with pytest.raises(KafkaException):
            zombie.read(200)
        owner.read(200)

    assert (zombie.events, len(app.read("predictions", 100))) == (0, 100)


def test_a_gap_in_the_journal_stops_recovery(application):
    app = application()
    app.create_topics()
    with DrivenShard(app) as shard:
        fill(app, traffic(10))
        shard.read(20)
    key, value = [record for record in live_records(app).items() if JOURNAL.encode() in record[0]][-1]
    blob = parse_key(key)[0]
    app.send("state", [value], key=blob._replace(number=str(int(blob.number) + 2)).keys()[0])

    with pytest.raises(StateError, match=f"journal entry {int(blob.number) + 1} is missing"), DrivenShard(app):
        pass


def test_state_that_was_deleted_is_not_taken_for_a_fresh_start(application):
    app = application()
    app.create_topics()
    with DrivenShard(app):
        app.settle("state")
    set_cleanup_policy(app, "compact,delete")
    with pytest.raises(StateError, match="deletes state by age"):
        app.create_topics()
    [deleted] = app.admin.delete_records([TopicPartition(app.topic("state"), 0, -1)]).values()
    deleted.result()

    with pytest.raises(StateError, match="is incomplete"), DrivenShard(app):
        pass


def test_state_that_does_not_fit_is_refused_and_left_untouched(application, monkeypatch):
    app = application("shards=2", topology="referee")
    app.create_topics()
    with DrivenShard(app, number=1):
        before = live_records(app)

    check_stored_state(topology_of(app, "strategy.reuse=false"))
    for change in ("shards=3", "keyed_by_model=true", "strategy.detector.kind=eddm", "topics.labels=others"):
        with pytest.raises(StateError, match="Set it back"):
            check_stored_state(topology_of(app, change))
    with pytest.raises(StateError, match=r"detector\.kind"), DrivenShard(app, "strategy.detector.kind=eddm", number=1):
        pass
    monkeypatch.setattr(packing, "FORMAT", packing.FORMAT - 1)
    with pytest.raises(StateError, match="Upgrade Reprise"):
        check_stored_state(app.topology)

    assert live_records(app) == before
