"""Several shards."""

import pytest

from load_tests.harness.traffic import fill, traffic
from stream_app.errors import BrokerError, StateError
from stream_app.kafka.routing import shard_of
from stream_app.kafka.topics import ensure_topics
from tests.kafka.shards import DrivenShard, by_id, stored_statistics, topology_of, undisturbed


def test_a_models_shard_is_where_the_murmur2_partitioner_puts_it(application):
    app = application()
    app.create_topic("instances", 12)
    producer = app.producer(partitioner="murmur2")
    for model in ["é" * (length % 3) + "m" * length for length in range(1, 40)]:
        producer.produce(app.topic("instances"), b"", model)
    producer.flush()

    for message in app.records("instances", 39):
        assert [shard_of(message.key().decode(), shards) for shards in (12, 4)] == [
            message.partition(),
            message.partition() % 4,
        ]


def test_shards_share_the_models_whatever_the_keys_and_report_a_bad_record_once(application):
    app, events = application("shards=3"), list(traffic(1500, models=9))
    app.create_topics()
    fill(app, events, key="id")
    app.send("instances", [b"{", None])

    for number in range(3):
        with DrivenShard(app, number=number) as shard:
            shard.read(3002)

    counts = [stored_statistics(app, shard=number)["instances"] for number in range(3)]
    assert by_id(app.read("predictions", 1500)) == undisturbed(events).predictions
    assert min(count["predicted"] for count in counts) > 0
    assert [sum(count[fate] for count in counts) for fate in ("in", "rejected", "skipped")] == [1502, 1, 1]
    assert len(app.read("dead_letters", 1)) == 1


def test_keyed_shards_read_their_own_partitions_and_refuse_a_stray(application):
    app, events = application("shards=2", "keyed_by_model=true", "worker.partitions=4"), list(traffic(900, models=9))
    app.create_topics()
    fill(app, events, key="model")
    app.send("instances", [{"id": "stray", "model": "m0", "features": {}}], partition=1 - shard_of("m0", 2))
    app.send("instances", [{"model": "m0", "features": {}}], key="m0", partition=shard_of("m0", 2))

    for number in range(2):
        own = 1 + sum(shard_of(event.document["model"], 2) == number for event in events)
        with DrivenShard(app, number=number) as shard:
            shard.read(own)
        assert shard.events == own

    assert by_id(app.read("predictions", 900)) == undisturbed(events).predictions
    assert sorted(letter["reason"] for letter in app.read("dead_letters", 2)) == ["missing_field", "wrong_partition"]


def test_partition_counts_that_do_not_fit_the_shards_are_refused(application):
    app = application("shards=2", "worker.partitions=3")
    app.create_topics()

    with pytest.raises(StateError, match=r"has 2 partitions.*reprise reshard"):
        ensure_topics(topology_of(app, "shards=3"))
    with pytest.raises(BrokerError, match="needs a multiple of 2 partitions"):
        ensure_topics(topology_of(app, "keyed_by_model=true"))
