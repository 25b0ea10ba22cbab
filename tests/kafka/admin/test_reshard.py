"""`reprise reshard` on a real broker."""

from unittest.mock import Mock

import pytest

from load_tests.harness.traffic import fill, traffic
from stream_app.errors import RepriseError, StateError
from stream_app.kafka.admin import reshard as resharding
from stream_app.kafka.state_topic.read_only import check_stored_state
from stream_app.kafka.state_topic.writer import StateWriter
from tests.kafka.operating import command
from tests.kafka.shards import DrivenShard, by_id, stored_statistics, topology_of, undisturbed

SMALL = "memory.resident_megabytes=0.02"


class CrashError(Exception):
    pass


def drain(app, shards, counts=None):
    """Each shard reads to the end, or is killed after about that many events."""
    for number in range(shards):
        with DrivenShard(app, f"shards={shards}", number=number) as shard:
            if counts:
                shard.limit_windows(100)
                shard.read(counts[number])
            else:
                shard.read_to_end(app)


def reshard(app, before, after):
    resharding.reshard(topology_of(app, f"shards={before}"), after, print)


def total(app, shards, fate):
    return sum(stored_statistics(app, f"shards={shards}", shard=shard)["labels"][fate] for shard in range(shards))


@pytest.mark.parametrize("is_keyed", [False, True])
def test_up_and_down_with_labels_in_flight_and_shards_at_different_places(application, is_keyed):
    app = application(SMALL, f"keyed_by_model={is_keyed}", "worker.partitions=6", topology="referee")
    events = list(traffic(1500, models=7, delay=400))
    for event in events[::3]:
        if event.role == "labels" and not is_keyed:
            del event.document["model"]
    app.create_topics()
    fill(app, events, key="model" if is_keyed else "id")
    drain(app, 1, [900])
    reshard(app, 1, 3)
    drain(app, 3, [100, 0, 200] if is_keyed else [300, 0, 900])
    reshard(app, 3, 2)
    drain(app, 2)

    assert by_id(app.read("predictions", 1500)) == undisturbed(events, "referee").predictions
    assert (total(app, 2, "in"), total(app, 2, "joined"), app.read("dead_letters")) == (1500, 1500, [])
    with pytest.raises(StateError, match="reprise reshard"):
        check_stored_state(topology_of(app, "shards=3"))


@pytest.mark.parametrize("fault", ["crash", "worker"])
def test_an_interruption_leaves_the_old_state_whole(application, monkeypatch, fault):
    app, events = application(SMALL, "shards=2", topology="referee"), list(traffic(600, models=5, delay=300))
    app.create_topics()
    fill(app, events[:700])
    drain(app, 2)
    conclusion = StateWriter.conclusion

    def interrupted(writer):
        monkeypatch.undo()
        if fault == "crash":
            monkeypatch.setattr("stream_app.kafka.transactions.Transactions.flush", Mock(side_effect=CrashError))
        else:
            with DrivenShard(app, number=0):
                pass
        return conclusion(writer)

    monkeypatch.setattr(StateWriter, "conclusion", interrupted)
    with pytest.raises(CrashError if fault == "crash" else RepriseError):
        reshard(app, 2, 3)
    monkeypatch.undo()
    app.create_topics()
    fill(app, events[700:900])
    drain(app, 2)
    assert "now has 3 shards" in command(app, "reshard", "--shards", 3).err
    assert "3 shards already" in command(app, "reshard", "--shards", 3).err
    fill(app, events[900:])
    drain(app, 3)

    assert by_id(app.read("predictions", 600)) == undisturbed(events, "referee").predictions
    assert total(app, 3, "joined") == 600


def test_it_refuses_while_a_worker_runs_or_where_there_is_no_state(application, monkeypatch):
    monkeypatch.setattr(resharding, "LEAVING_SECONDS", 0)
    app = application(topology="static")
    with pytest.raises(RepriseError, match="has no state"):
        reshard(app, 1, 2)
    app.start_worker().wait_for_log("is serving")
    with pytest.raises(RepriseError, match="Stop the workers first"):
        reshard(app, 1, 2)
    assert app.partitions("state") == 1
