"""Commands on the control topic."""

import random

import pytest

from load_tests.harness.proxy import END_TRANSACTION, Proxy
from load_tests.harness.traffic import fill, traffic
from load_tests.harness.waiting import wait_for
from stream_app import Reprise
from stream_app.kafka.control import send_command
from stream_app.kafka.routing import shard_of
from stream_app.kafka.state_topic.records import CHUNK_BYTES
from tests.kafka.operating import command
from tests.kafka.shards import DrivenShard, stored_statistics
from tests.schemas import assert_valid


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


def test_no_malformed_command_stops_a_shard_or_its_next_owner(application):
    app, freeze = application(topology="static"), {"action": "freeze", "model": "m0"}
    app.create_topics()
    fill(app, traffic(10))
    nested = b'{"action": "freeze", "model": "m0", "id": %b}' % (b"[" * 300 + b"]" * 300)
    odd = {"id": {}}, {"model": "m" * 900_000}, {"model": ""}, {"model": 1}, {"action": None}, {"version": 0.5}
    malformed = [nested, b"[" * 100_000, b'{"model": "\\ud800"}', b"\xff", None, *(freeze | it for it in odd)]
    refused = [{"action": "import", "model": "m0"}, {"action": "x", "model": "m0", "id": 1.5}]
    refused += [{"action": "rollback", "model": "m0", "version": version} for version in (-1, 2**64 - 1)]
    with DrivenShard(app) as shard:
        shard.read(20)
        app.send("control", [*malformed, *refused, freeze])
        commits = shard.commits + len(malformed) + len(refused) + 1
        shard.run_until(lambda: shard.commits >= commits)

    assert stored_statistics(app)["models"]["m0"]["mode"] == "frozen"
    assert [letter["reason"] for letter in app.read("dead_letters", 1)] == ["not_a_command"] * len(malformed)
    assert [event["applied"] for event in control_events(app)] == [False] * len(refused) + [True]
    assert_valid("drift-events", control_events(app))


@pytest.mark.parametrize("stop", ["crash", "clean"])
def test_a_command_that_is_sent_twice_is_applied_once(application, stop):
    app = application("models.checkpoint_every=100", topology="static")
    app.create_topics()
    fill(app, traffic(250))
    for count in (1, 2):
        with DrivenShard(app) as shard:
            shard.read(500 * (count == 1))
            send_command(app.topology, {"action": "rollback", "model": "m0", "id": "once"})
            shard.run_until(lambda count=count: len(control_events(app)) == count)
            if stop == "clean":
                shard.finish()

    assert stored_statistics(app)["models"]["m0"]["version"] == 200
    assert [(event["applied"], "repeated" in event) for event in control_events(app)] == [(True, False), (False, True)]
    assert_valid("drift-events", control_events(app))


def test_a_rollback_whose_commit_gets_no_reply_succeeds_and_goes_back_once(application, servers, monkeypatch):
    monkeypatch.setattr("stream_app.kafka.control.SEND_SECONDS", 3)
    app = application("models.checkpoint_every=100", topology="static")
    app.create_topics()
    fill(app, traffic(250))
    worker = app.start_worker()
    wait_for(lambda: worker.metric("reprise_model_version") == 250, "the labels")
    with Proxy(servers) as proxy:
        proxy.cuts_reply, through = END_TRANSACTION.__eq__, [f"kafka.bootstrap.servers={proxy.servers}"]
        answered = command(app, "models", "rollback", "m0", "--id", "mine", overrides=through)
        unanswered = command(app, "models", "rollback", "m0", "--id", "mine", "--wait", 0, overrides=through)
    again = command(app, "models", "rollback", "m0", "--id", "mine")

    assert (answered.status, "back at version 200" in answered.out) == (0, True)
    assert (unanswered.status, "safe to run again with --id mine" in unanswered.err) == (1, True)
    assert (again.status, "applied before" in again.out) == (0, True)
    assert stored_statistics(app)["models"]["m0"]["version"] == 200
