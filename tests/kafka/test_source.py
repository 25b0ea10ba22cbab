"""Order, time and offsets of the inputs."""

import time
from datetime import UTC, datetime

import orjson
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from load_tests.harness.traffic import fill, traffic
from load_tests.harness.waiting import wait_for
from stream_app.errors import BrokerError
from tests.kafka.shards import DrivenShard, by_id, stored_statistics, undisturbed

HOUR = 3_600_000


def instances(*ids):
    return [{"id": id_, "features": {"x": 1}} for id_ in ids]


def labels(*ids):
    return [{"id": id_, "label": "a"} for id_ in ids]


def hours_ago(hours):
    return round(time.time() * 1000 - hours * HOUR)


@pytest.mark.parametrize("key", ["id", None])
def test_any_keys_and_partition_counts_give_the_order_of_the_timestamps(application, key):
    app, events = application(), list(traffic(3000, models=3))
    app.create_topic("instances", 6)
    app.create_topic("labels", 3)
    app.create_topics()
    fill(app, events, key, instances="murmur2_random", labels="consistent_random")

    with DrivenShard(app) as shard:
        shard.read(6000)

    assert app.read("predictions", 3000) == undisturbed(events).predictions
    assert stored_statistics(app)["labels"]["joined"] == 3000


@pytest.mark.parametrize("padded", ["instances", "labels"])
def test_a_topic_that_is_read_far_ahead_expires_nothing(application, padded):
    """The other topic's records are large, so it is fetched slowly. The buffer is small, so reading is paused."""
    bounds = ["memory.max_waiting=60", "memory.max_early=5", "memory.waiting_age=1s", "memory.early_age=1s"]
    app, events = application(*bounds, "worker.buffer_bytes=200000"), list(traffic(6000, delay=50))
    for role, document in events:
        document["padding"] = "x" * 2000 * (role == padded)
    app.create_topics()
    fill(app, events)

    with DrivenShard(app) as shard:
        shard.read(12_000)

    statistics = stored_statistics(app)
    assert (statistics["labels"]["joined"], statistics["expired"]) == (6000, 0)
    assert by_id(app.read("predictions", 6000)) == undisturbed(events).predictions


def test_a_burst_after_a_quiet_spell_is_merged_in_order(application):
    """Both topics had been read to their ends, and what was fetched first must not overtake the rest."""
    app, events = application(), list(traffic(5000))
    app.create_topics()
    fill(app, events[:200])

    with DrivenShard(app) as shard:
        shard.read(200)
        fill(app, events[200:])
        time.sleep(1)
        shard.read(len(events) - 200)

    assert app.read("predictions", 5000) == undisturbed(events).predictions


def test_predictions_flow_while_labels_are_silent_and_an_idle_shard_commits_nothing(application):
    app = application()
    app.create_topics()
    app.send("instances", instances(1, 2, 3))

    with DrivenShard(app) as shard:
        shard.read(3)
        commits, deadline = shard.commits, time.monotonic() + 2.5
        shard.run_until(lambda: time.monotonic() > deadline)

    assert len(app.read("predictions", 3)) == 3
    assert shard.commits <= commits + 1  # one may record where the silent partitions end


def test_an_age_limit_runs_out_while_no_record_comes(application):
    app = application("memory.early_age=1s")
    app.create_topics()
    app.send("labels", labels("never"))

    with DrivenShard(app) as shard:
        shard.run_until(lambda: app.read("dead_letters"))

    [letter] = app.read("dead_letters")
    assert (letter["topic"], letter["offset"], letter["reason"]) == (app.topic("labels"), 0, "unmatched_label")


def test_nothing_expires_past_a_label_in_an_open_transaction(application):
    app = application("memory.waiting_age=1s")
    app.create_topics()
    labeller = app.producer(**{"transactional.id": app.topic("labels")})
    labeller.init_transactions()
    labeller.begin_transaction()
    stamp = hours_ago(1)
    app.send("instances", instances(1), timestamp=stamp)
    labeller.produce(app.topic("labels"), orjson.dumps(labels(1)[0]), timestamp=stamp + 500)
    labeller.flush()
    app.send("instances", instances(2))

    with DrivenShard(app) as shard:
        shard.read(2)
        commits = shard.commits
        shard.run_until(lambda: shard.commits > commits)
        labeller.commit_transaction()
        shard.read(1)

    assert stored_statistics(app)["labels"]["joined"] == 1


def test_a_record_dated_2099_stalls_nothing_and_expires_nothing(application):
    app = application("memory.waiting_age=1d")
    app.create_topic("instances", config={"message.timestamp.after.max.ms": str(2**63 - 1)})
    app.create_topics()
    app.send("instances", instances(1, 2), timestamp=hours_ago(3))
    app.send("instances", instances(3), timestamp=round(datetime(2099, 1, 1, tzinfo=UTC).timestamp() * 1000))
    app.send("instances", instances(4), timestamp=hours_ago(2))
    app.send("labels", labels(1, 2, 3, 4), timestamp=hours_ago(1))

    with DrivenShard(app) as shard:
        shard.read(8)

    statistics = stored_statistics(app)
    assert (statistics["labels"]["joined"], statistics["expired"]) == (4, 0)
    assert [prediction["version"] for prediction in app.read("predictions", 4)] == [0, 0, 0, 0]


def test_aborted_input_is_never_seen(application):
    app = application()
    app.create_topics()
    producer = app.producer(**{"transactional.id": app.topic("instances")})
    producer.init_transactions()
    for id_, end in ((1, producer.commit_transaction), (2, producer.abort_transaction)) * 2:
        producer.begin_transaction()
        producer.produce(app.topic("instances"), orjson.dumps(instances(id_)[0]))
        producer.flush()
        end()
    app.send("labels", labels(1))

    with DrivenShard(app) as shard:
        shard.read(3)

    assert [prediction["id"] for prediction in app.read("predictions", 1)] == ["1"]


def test_a_new_partition_is_read_from_its_start(application):
    app = application()
    app.create_topics()
    with DrivenShard(app) as shard:
        app.admin.create_partitions([NewPartitions(app.topic("instances"), 2)])[app.topic("instances")].result()
        wait_for(lambda: app.partitions("instances") == 2, "the new partition")
        app.send("instances", instances(1, 2), partition=1)
        shard.topics.look()
        shard.read(2)

    assert len(app.read("predictions", 2)) == 2


def test_an_outdated_count_of_partitions_loses_no_position(application):
    app = application()
    app.create_topic("instances", 2)
    app.create_topics()
    app.send("instances", instances(1), partition=1)
    with DrivenShard(app) as shard:
        shard.read(1)
    app.send("instances", instances(2), partition=0)
    misinformed = DrivenShard(app)
    misinformed.topics.look()
    misinformed.topics.partitions[app.topic("instances")] = 1
    misinformed.topics.look = lambda *_: None
    with misinformed:
        misinformed.read(1)

    with DrivenShard(app) as shard:
        app.send("instances", instances(3), partition=1)
        shard.run_until(lambda: len(app.read("predictions")) == 3)

    assert stored_statistics(app)["instances"]["in"] == 3


def test_unread_records_that_have_aged_out_stop_the_shard_unless_it_may_skip_them(application):
    app = application()
    app.create_topics()
    app.send("instances", instances(0, 1))
    with DrivenShard(app) as shard:
        shard.read(2)
    app.send("instances", instances(2, 3, 4, 5))
    [deleted] = app.admin.delete_records([TopicPartition(app.topic("instances"), 0, 5)]).values()
    deleted.result()

    gap = rf"Offsets 2 to 4 of {app.topic('instances')} partition 0 .* worker.skip_gaps=true"
    with pytest.raises(BrokerError, match=gap), DrivenShard(app) as shard:
        shard.read(1)
    with DrivenShard(app, "worker.skip_gaps=true") as shard:
        shard.read(1)

    assert [prediction["id"] for prediction in app.read("predictions", 3)] == ["0", "1", "5"]


def test_each_bad_record_is_one_dead_letter_that_says_where_it_was(application):
    app = application("models.max_classes=2")
    app.create_topics()
    app.send("instances", [*instances(1), b"\xff\x00", None, *instances(2, 3)], timestamp=hours_ago(1))
    app.send("labels", [b"[]", *({"id": id_, "label": f"class {id_}"} for id_ in (1, 2, 3))])

    with DrivenShard(app) as shard:
        shard.read(9)

    assert [(it["topic"], it["offset"], it["reason"], it["payload"]) for it in app.read("dead_letters", 3)] == [
        (app.topic("instances"), 1, "invalid_json", "/wA="),
        (app.topic("labels"), 0, "not_an_object", "[]"),
        (app.topic("labels"), 3, "too_many_classes", '{"id":3,"label":"class 3"}'),
    ]
    assert [message.key() for message in app.records("predictions", 3)] == [b"1", b"2", b"3"]
