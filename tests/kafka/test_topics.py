"""Topics that are deleted, created again, or refused their settings."""

import time

import pytest

from load_tests.harness.waiting import wait_for
from stream_app.agents.shard_runner import RETRY_SECONDS
from stream_app.errors import BrokerError, StateError, UnavailableError
from stream_app.kafka import topics
from stream_app.kafka.positions import Position, still_valid
from stream_app.kafka.state_topic.read_only import check_stored_state
from stream_app.kafka.topic_watch import FRESH_SECONDS
from tests.kafka.operating import assert_stops, command, failures
from tests.kafka.shards import DrivenShard, stored_statistics


def instances(ids):
    return [{"id": id_, "features": {"x": 1}} for id_ in ids]


def recreate(app, role, partitions=1, config=None):
    app.delete_topic(role)
    app.create_topic(role, partitions, config)


@pytest.fixture
def app(application):
    """It has predicted 100 instances from two partitions."""
    app = application(topology="static")
    app.create_topic("instances", 2)
    app.create_topics()
    app.send("instances", instances(range(100)), partition=0)
    with DrivenShard(app) as shard:
        shard.read(100)
    return app


@pytest.mark.parametrize("count", [30, 100, 250])
def test_an_input_that_was_created_again_is_read_from_its_start(app, count, caplog):
    recreate(app, "instances")
    app.send("instances", instances(range(100, 100 + count)))
    for events in (count, 0):
        with DrivenShard(app) as shard:
            shard.read(events)

    assert [int(it["id"]) for it in app.read("predictions", 100 + count)] == list(range(100 + count))
    assert caplog.text.count(f"The topic {app.topic('instances')} was deleted") == 1


@pytest.mark.parametrize("count", [30, 250])
def test_a_running_shard_takes_nothing_from_the_middle_of_the_new_topic(app, count):
    with DrivenShard(app) as shard:
        recreate(app, "instances", 2)
        app.send("instances", instances(range(100, 100 + count)), partition=0)
        time.sleep(FRESH_SECONDS)
        with pytest.raises(UnavailableError, match="created again"):
            shard.read(1)

    assert stored_statistics(app)["instances"]["in"] == 100


def test_offsets_hold_in_a_copy_on_another_cluster_and_where_ids_are_unknown():
    origins = {"same": "a/1", "recreated": "a/1", "copied": "b/1", "unknown": ""}
    positions = [Position(topic, 0, 5, 0, origin) for topic, origin in origins.items()]
    now = dict.fromkeys(origins, "a/2") | {"same": "a/1"}

    assert [position.topic for position in still_valid(positions, now)] == ["same", "copied", "unknown"]


def test_a_worker_names_each_deleted_topic_and_loses_nothing_once_it_is_back(app):
    def delete(role):
        app.delete_topic(role)
        wait_for(lambda: f"{app.topic(role)} does not exist" in worker.get("/readyz")[1], "the topic's name")
        assert (worker.get("/readyz")[0], worker.metric("reprise_stalled", cause="topic")) == (503, 1)

    worker = app.start_worker("kafka.topic.metadata.propagation.max.ms=500").wait_until_ready()
    delete("instances")
    app.create_topics()
    app.send("instances", instances(range(100, 350)))
    assert [int(it["id"]) for it in app.read("predictions", 350)] == list(range(350))

    delete("predictions")
    app.send("instances", instances(range(350, 360)))
    wait_for(lambda: worker.metric("reprise_stalled", shard="0", cause="kafka"), "the commit to fail")
    recoveries = worker.log.count("is serving")
    time.sleep(3 * RETRY_SECONDS)
    assert worker.log.count("is serving") == recoveries
    app.create_topics()
    assert [int(it["id"]) for it in app.read("predictions", 10)] == list(range(350, 360))
    worker.wait_until_ready()

    recreate(app, "state", config=topics.COMPACTION)
    assert_stops(worker, "has been deleted", app.topic("state"))


def test_a_deleted_state_is_refused_until_the_group_is_deleted_too(app):
    app.delete_topic("state")
    assert "has been deleted" in failures(command(app, "check"))[0]
    assert_stops(app.start_worker(), "has been deleted", app.topic("state"))
    with pytest.raises(StateError, match="has been deleted"):
        check_stored_state(app.topology)  # the topic is there again, and empty

    app.admin.delete_consumer_groups([app.topology.name])[app.topology.name].result()
    check_stored_state(app.topology)


def test_the_state_topic_does_without_the_tuning_that_a_cluster_refuses(application, monkeypatch):
    monkeypatch.setitem(topics.STATE_TOPIC_TUNING, "segment.ms", "-1")
    app = application()
    app.create_topics()
    settings = topics.Cluster(app.topology).settings("topic", app.topic("state"))

    assert (settings["cleanup.policy"], settings["segment.bytes"]) == ("compact", str(64 << 20))
    assert int(settings["delete.retention.ms"]) >= 86_400_000


def test_a_cluster_that_refuses_compaction_is_no_outage(application, monkeypatch):
    monkeypatch.setitem(topics.COMPACTION, "cleanup.policy", "none such")
    with pytest.raises(BrokerError, match=r"Cannot create the missing topic .*-state: .*cleanup.policy"):
        application().create_topics()
