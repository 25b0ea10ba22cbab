"""Reading the state beside its owner."""

from load_tests.harness.traffic import fill, traffic
from load_tests.harness.waiting import wait_for
from stream_app.kafka.state_topic.read_only import copy_of_shard, read_state
from tests.kafka.shards import DrivenShard

EAGER = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}


def test_a_snapshot_that_compaction_removes_while_it_is_read_is_no_damage(application):
    app, events = application(topology="static"), list(traffic(300))
    app.create_topic("state", config=EAGER)
    app.create_topics()

    def serve(some):
        fill(app, some)
        with DrivenShard(app) as shard:
            shard.read(len(some))
            shard.finish()
        app.settle("state")

    def overtaken(reader):
        if not reads:
            keys = reader.manifest()[0].keys()
            serve(events[200:400])
            serve(events[400:])
            wait_for(
                lambda: not any(it.value() and it.key().decode() in keys for it in app.records("state")), "compaction"
            )
        reads.append(reader.end)
        return copy_of_shard(app.topology, reader)[0]

    serve(events[:200])
    reads = []
    assert read_state(app.topology, 0, overtaken).statistics()["instances"]["in"] == 300
    assert len(reads) > 1
