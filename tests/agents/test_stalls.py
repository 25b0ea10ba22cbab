"""A shard that cannot go on says why, and goes on once it can."""

import pytest

from load_tests.harness.proxy import END_TRANSACTION, Proxy
from load_tests.harness.waiting import wait_for
from tests.kafka.operating import assert_stops
from tests.kafka.shards import patched_worker

FETCH = 1


def send(app, id_, model="m0"):
    app.send("instances", [{"id": id_, "model": model, "features": {"x": 1}}])


def wait_for_stall(worker, cause, words):
    wait_for(lambda: words in worker.get("/readyz")[1], f"/readyz to say {words!r}")
    assert (worker.get("/readyz")[0], worker.get("/healthz")[0]) == (503, 200)
    assert worker.metric("reprise_stalled", cause=cause) >= 1


@pytest.fixture
def proxy(servers):
    with Proxy(servers) as proxy:
        yield proxy


def test_a_step_that_keeps_failing_stalls_its_shard_alone(application, tmp_path):
    app, flag = application("shards=2", topology="static"), tmp_path / "flag"
    failing = patched_worker(f"""
import errno, pathlib
from stream_app.kafka.shard import Shard
flag, plain = pathlib.Path({str(flag)!r}), Shard.learn
def learn(shard, *arguments):
    if shard._number == 1 and flag.exists():
        raise OSError(errno.ENOSPC, "No space left") if flag.read_text() == "disk" else KeyError("4111-private")
    plain(shard, *arguments)
Shard.learn = learn
""")
    worker = app.start_worker(program=failing).wait_until_ready()
    flag.write_text("error")
    for number in range(6):
        send(app, number, f"m{number}")
    wait_for_stall(worker, "error", "shard 1: It raised KeyError")
    assert 0 < len(app.read("predictions", 1)) < 6
    assert "4111" not in worker.get("/readyz")[1] and "Traceback" in worker.log
    flag.write_text("disk")
    wait_for_stall(worker, "disk", "No space left")

    flag.unlink()
    assert sorted(it["id"] for it in app.read("predictions", 6)) == list("012345")
    assert worker.wait_until_ready().stop() == 0


def test_lost_connections_cost_no_recovery_and_failing_commits_or_fetches_are_named(application, proxy):
    app = application(topology="static")
    quick = patched_worker("from stream_app.kafka import delivery; delivery.PERIOD_SECONDS = 0.5")
    worker = app.start_worker(f"kafka.bootstrap.servers={proxy.servers}", program=quick).wait_until_ready()
    for count in (1, 2):
        send(app, count)
        app.read("predictions", count)
        app.settle("state")
        proxy.reset()
    send(app, 3)
    app.read("predictions", 3)
    assert worker.log.count("is serving") == 1

    for id_, api, words in ((4, END_TRANSACTION, "write to one of the topics"), (5, FETCH, app.topic("instances"))):
        proxy.cuts_reply = api.__eq__
        send(app, id_)
        wait_for_stall(worker, "kafka", words)
        proxy.restore()
        assert [it["id"] for it in app.read("predictions", id_)] == list("12345")[:id_]
        worker.wait_until_ready()


def test_a_shared_group_instance_id_stops_the_older_worker_with_one_message(application):
    app = application("kafka.group.instance.id=same", topology="static")
    older = app.start_worker().wait_until_ready()
    app.start_worker()
    assert_stops(older, "same kafka.group.instance.id")


def test_a_session_timeout_that_the_brokers_refuse_is_one_message(application):
    app = application("kafka.session.timeout.ms=3600000", "kafka.max.poll.interval.ms=3600000", topology="static")
    assert_stops(app.start_worker(), "kafka.session.timeout.ms")
