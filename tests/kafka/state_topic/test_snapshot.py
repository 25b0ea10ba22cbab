"""A snapshot goes out in slices, while the shard goes on predicting."""

import time

import pytest

from load_tests.harness.traffic import fill, traffic
from stream_app.kafka.state_topic import writer
from stream_app.kafka.state_topic.records import CARRIED_ENTRIES, MANIFEST, Manifest, parse_key
from stream_app.kafka.transactions import Transactions
from tests.kafka.shards import DrivenShard, undisturbed
from tests.kafka.state_topic.test_recovery import assert_only_the_snapshot_is_live, live_records, wordy_traffic


@pytest.mark.parametrize("is_finished", [False, True])
@pytest.mark.parametrize("settings", [(), ("models.max_in_memory=3", "models.checkpoint_every=10")])
def test_models_that_change_meanwhile_are_stored_as_they_were(application, monkeypatch, settings, is_finished):
    monkeypatch.setattr(writer, "TRANSACTION_BYTES", 1)
    app = application("memory.resident_megabytes=0.02", "worker.snapshot_after=1h", *settings, topology="referee")
    events = list(traffic(1500, models=8, delay=300))
    app.create_topics()
    fill(app, events)
    with DrivenShard(app) as shard:
        shard.read(1000)
        shard.limit_windows(10)
        shard.want_snapshot()
        for _ in range(4):
            shard.step()
        with monkeypatch.context() as held:
            held.setattr(writer.StateWriter, "continue_snapshot", lambda *_: None)
            shard.read(60)
        shard.run_until(lambda: len(shard.snapshots) == 1 + is_finished)
    [manifest] = [value for key, value in live_records(app).items() if parse_key(key)[0].kind == MANIFEST]
    assert any(name.startswith(CARRIED_ENTRIES) for name in Manifest.unpacked(manifest).parts) == is_finished

    with DrivenShard(app) as owner:
        owner.read(3000 - shard.events)
        owner.finish()

    assert app.read("predictions", 1500) == undisturbed(events, "referee").predictions
    assert_only_the_snapshot_is_live(app)


def test_a_shard_that_is_always_due_to_report_still_takes_snapshots(application, monkeypatch):
    monkeypatch.setattr("stream_app.kafka.pacing.Throttle.run", lambda *_: True)
    app = application(topology="static")
    app.create_topics()
    with DrivenShard(app) as shard:
        shard.want_snapshot()
        shard.run_until(lambda: len(shard.snapshots) > 1)
    assert_only_the_snapshot_is_live(app)


def test_on_a_slow_link_a_large_model_goes_a_chunk_at_a_time_between_predictions(application, monkeypatch):
    app, events = application("worker.snapshot_after=1h", topology="referee"), list(wordy_traffic(700))
    app.create_topics()
    fill(app, events)
    commit, sizes = Transactions.commit, []

    def slowly(self, writes, offsets):
        writes = [it._replace(values=list(it.values)) for it in writes]
        sizes.append(sum(len(value or b"") for it in writes for value in it.values))
        time.sleep(sizes[-1] / 4e6)
        commit(self, writes, offsets)

    with DrivenShard(app) as shard:
        shard.limit_windows(100)
        shard.read(1000)
        shard.limit_windows(2)
        before = shard.events
        monkeypatch.setattr(Transactions, "commit", slowly)
        shard.want_snapshot()
        shard.run_until(lambda: len(shard.snapshots) > 1)
    assert shard.snapshots[1][0] > 4e6
    assert max(sizes) < 2e6
    assert shard.events > before + 8
    monkeypatch.undo()

    with DrivenShard(app) as owner:
        owner.read(1400 - shard.events)

    assert app.read("predictions", 700) == undisturbed(events, "referee").predictions
