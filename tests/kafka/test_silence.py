import time

import orjson

from tests.kafka.shards import DrivenShard, stored_statistics


def test_silence_waits_for_a_lagging_labels_topic_and_then_needs_no_further_record(application):
    policy = "labelling.silence_means=legit", "labelling.silence_after=1m"
    app = application(*policy, "worker.merge_wait=100ms", topology="static")
    app.create_topics()
    an_hour_ago = round(time.time() - 3600) * 1000
    app.send("instances", ({"id": row, "features": {"x": row}} for row in range(100)), timestamp=an_hour_ago)
    # The chargebacks were written in time, but no reader gets them until their transaction ends.
    labeller = app.producer(**{"transactional.id": app.topic("labels")})
    labeller.init_transactions()
    labeller.begin_transaction()
    for row in range(10):
        labeller.produce(app.topic("labels"), orjson.dumps({"id": row, "label": "fraud"}), timestamp=an_hour_ago + 500)
    labeller.flush()

    with DrivenShard(app) as shard:
        shard.read(100)
        app.send("instances", [{"id": "now", "features": {"x": 1}}])
        shard.read(1)
        deadline = time.monotonic() + 2  # two of its questions about where the topics end
        shard.run_until(lambda: time.monotonic() > deadline)
        lagging = stored_statistics(app)
        labeller.commit_transaction()
        shard.read(10)
        shard.run_until(lambda: stored_statistics(app)["memory"]["waiting"] == 1)

    assert (lagging["instances"]["predicted"], lagging["presumed_labels"]) == (101, 0)
    statistics = stored_statistics(app)
    assert (statistics["presumed_labels"], statistics["labels"]["corrected"]) == (90, 0)
    classes = statistics["models"]["default"]["served"]["classes"]
    assert {name: counts["labelled"] for name, counts in classes.items()} == {"legit": 90, "fraud": 10}
