"""Commands on the control topic."""

import random

from load_tests.harness.traffic import fill, traffic
from stream_app import Reprise
from stream_app.kafka.control import send_command
from stream_app.kafka.routing import shard_of
from stream_app.kafka.state_topic.records import CHUNK_BYTES
from tests.kafka.shards import DrivenShard, stored_statistics


def control_events(app, at_least=0):
    return [event for event in app.read("drift_events", at_least) if event["kind"] == "control"]


def test_a_model_of_several_chunks_is_imported_once_before_any_backlog_and_survives_a_crash(application):
    trained, choose = Reprise("referee"), random.Random(0).choices
    for row in range(400):
        trained.predict(row, {"text": " ".join("".join(choose("abcdefghij", k=8)) for _ in range(200))})
        trained.learn(row, row % 4)
    payload = trained.engine.export_model("default")
    app = application(topology="referee")
    app.create_topics()
    fill(app, traffic(10, labelled=0))
    send_command(app.topology, {"action": "import", "model": "m0"}, payload)

    with DrivenShard(app) as shard:
        shard.read(10)
    app.send("instances", [{"id": "after", "model": "m0", "features": {"x0": 1}}])
    with DrivenShard(app) as shard:
        shard.read(1)

    assert len(payload) > CHUNK_BYTES
    assert [prediction["version"] for prediction in app.read("predictions", 11)] == [400] * 11
    assert [(event["command"], event["applied"]) for event in control_events(app, 1)] == [("import", True)]


def test_only_the_owner_obeys_and_shard_0_reports_what_is_no_command(application):
    app, model = application("shards=2"), "m1"
    app.create_topics()
    fill(app, traffic(10, models=2))
    with DrivenShard(app, number=0) as first, DrivenShard(app, number=1) as second:
        for shard in (first, second):
            shard.read(20)
        app.send("control", [b"freeze it"])
        send_command(app.topology, {"action": "freeze", "model": model})
        for shard in (first, second):
            commits = shard.commits
            shard.run_until(lambda shard=shard, commits=commits: shard.commits >= commits + 2)
        first.run_until(lambda: second.step() or control_events(app))

    assert [event["model"] for event in control_events(app)] == [model]
    assert stored_statistics(app, shard=shard_of(model, 2))["models"][model]["mode"] == "frozen"
    assert [letter["reason"] for letter in app.read("dead_letters", 1)] == ["not_a_command"]
