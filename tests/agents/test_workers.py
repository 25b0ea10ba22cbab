"""Whole worker processes, and what may befall them."""

import time
from contextlib import closing

from confluent_kafka import Consumer, ConsumerGroupState

from load_tests.harness.brokers import QUICK_FAILOVER, local_cluster
from load_tests.harness.traffic import fill, traffic
from load_tests.harness.waiting import wait_for
from stream_app.agents.shard_runner import RETRY_SECONDS
from stream_app.kafka.ownership import GROUP_DEFAULTS, GROUP_RULES
from tests.kafka.shards import DrivenShard, by_id, by_model, patched_worker, stored_statistics, undisturbed

SMALL_WINDOWS = patched_worker("from stream_app.kafka import pacing; pacing.MOST_EVENTS = 64")
HANGING_CLIENTS = patched_worker("""
import itertools, threading
from stream_app.kafka import clients, transactions
clients.CLOSE_SECONDS, calls, for_ever = 0.1, itertools.count(1), threading.Event().wait

class Consumer(clients.Consumer):
    def close(self):
        for_ever()

class Producer(clients.Producer):
    def send_offsets_to_transaction(self, *arguments):
        if next(calls) == 3:  # the first after the opening snapshot
            for_ever()
        super().send_offsets_to_transaction(*arguments)

clients.Consumer, clients.Producer = Consumer, Producer
""")


def held_up_while(flag, module, function):
    """A worker that is slow in `function` for as long as the file `flag` exists."""
    return patched_worker(f"""
import os, time, {module} as module
from stream_app.kafka import ownership
ownership.HAND_OVER_SECONDS = 2
plain = module.{function}
def slow(*arguments):
    while os.path.exists({str(flag)!r}):
        print("held up", flush=True)
        time.sleep(0.1)
    return plain(*arguments)
module.{function} = slow
""")


def test_kill_9_mid_stream_changes_no_output(application):
    app, events = application(), list(traffic(30_000, models=2))
    app.create_topic("instances", 6)
    app.create_topic("labels", 3)
    app.create_topics()
    fill(app, events, instances="murmur2_random", labels="consistent_random")
    first = app.start_worker(program=SMALL_WINDOWS)
    next(message for message in app.records("predictions", 30_000) if message.offset() > 3000)
    first.kill()
    served_before = len(app.read("predictions"))

    second = app.start_worker()
    predictions, expected = app.read("predictions", 30_000), undisturbed(events)
    wait_for(lambda: second.metric("reprise_labels_total", fate="joined") == 30_000, "every label to join")

    assert second.stop() == 0
    assert served_before < 30_000
    assert predictions == expected.predictions
    assert app.read("drift_events") == expected.drift_events != []
    assert app.read("label_requests") == expected.label_requests != []
    *_, last = app.records("state")
    assert b":manifest:" in last.key()  # the clean stop left no journal


def test_a_frozen_worker_that_wakes_after_its_shard_has_moved_commits_nothing(application, tmp_path):
    app, events, flag = application(), list(traffic(2000)), tmp_path / "flag"
    frozen = app.start_worker(program=held_up_while(flag, "stream_app.kafka.shard", "output_writes"))
    frozen.wait_until_ready()
    standby = app.start_worker().wait_until_ready()
    flag.touch()
    fill(app, events[:2000])
    frozen.wait_for_log("held up")
    frozen.freeze()  # with a window's outputs in hand
    wait_for(lambda: standby.metric("reprise_labels_in_total") == 975, "the standby to take over")

    flag.unlink()
    frozen.thaw()
    frozen.wait_for_log("Shard 0 is released")
    fill(app, events[2000:])

    assert [prediction["id"] for prediction in by_id(app.read("predictions", 2000))] == list(map(str, range(2000)))
    assert frozen.wait_until_ready().stop() == standby.stop() == 0
    assert len(app.read("predictions")) == stored_statistics(app)["instances"]["in"] == 2000


def test_a_worker_joins_and_leaves_while_another_is_recovering(application, tmp_path):
    app, events, flag = application("shards=2"), list(traffic(3000, models=6)), tmp_path / "flag"
    app.create_topics()
    fill(app, events)
    for number in range(2):
        with DrivenShard(app, number=number) as shard:
            shard.read(1)
    flag.touch()
    recovering = app.start_worker(program=held_up_while(flag, "stream_app.kafka.state_topic.entries", "replay"))
    recovering.wait_for_log("held up")
    assert "recovering" in recovering.get("/readyz")[1]

    passing = app.start_worker()
    passing.wait_for_log("is serving")
    assert passing.stop() == 0
    flag.unlink()

    assert by_id(app.read("predictions", 3000)) == undisturbed(events).predictions
    wait_for(lambda: recovering.metric("reprise_labels_total", fate="joined") == 3000, "both shards to be back")
    assert by_model(app.read("drift_events")) == by_model(undisturbed(events).drift_events)


def test_a_broker_outage_fails_readiness_alone_and_a_stuck_loop_fails_health(application, tmp_path):
    events, flag = list(traffic(1000)), tmp_path / "flag"
    with local_cluster(1, QUICK_FAILOVER) as [broker]:
        app = application("worker.stuck_after=5s", servers=broker.servers)
        worker = app.start_worker(program=held_up_while(flag, "stream_app.kafka.shard", "output_writes"))
        worker.wait_until_ready()
        flag.touch()
        fill(app, events[:1000])
        wait_for(lambda: worker.get("/healthz") == (503, "shard 0 is stuck\n"), "/healthz to fail")

        broker.kill()
        flag.unlink()  # its commit now meets no broker
        wait_for(lambda: "does not answer" in worker.get("/readyz")[1], "/readyz to fail")
        wait_for(lambda: worker.get("/healthz")[0] == 200, "/healthz to pass")
        broker.start()
        broker.wait_until_up()
        fill(app, events[1000:])

        assert [prediction["id"] for prediction in app.read("predictions", 1000)] == list(map(str, range(1000)))
        assert app.read("dead_letters") == []
        assert worker.wait_until_ready().stop() == 0


def test_calls_that_never_return_hold_up_neither_a_shard_nor_a_stop(application):
    app = application()
    worker = app.start_worker(program=HANGING_CLIENTS).wait_until_ready()
    fill(app, traffic(10))

    assert len(app.read("predictions", 10)) == 10
    assert worker.stop() == 0
    assert "did not take the offsets" in worker.log
    assert "A Kafka client has not closed" in worker.log


def test_a_refusal_at_start_up_is_one_message(application):
    app = application()
    app.create_topics()
    worker = app.start_worker("shards=2")

    assert worker.wait() == 1
    assert "Error: shards is 2" in worker.log
    assert "Traceback" not in worker.log


def test_a_worker_that_is_fenced_during_a_rebalance_serves_again(application):
    app = application()
    worker = app.start_worker().wait_until_ready()
    wait_for(lambda: worker.metric("reprise_shard_serving"), "the shard")
    settings = {**app.client_settings, **GROUP_DEFAULTS, **GROUP_RULES, "group.id": app.topology.name}

    def is_group(state, members):
        [group] = app.admin.describe_consumer_groups([app.topology.name]).values()
        return (group.result().state, len(group.result().members)) == (state, members)

    with closing(Consumer(settings)) as newcomer, closing(Consumer(settings)) as unpolled:
        # A member that has not taken its assignment holds the next rebalance open.
        unpolled.subscribe([app.topic("labels")], on_assign=lambda *_: None)
        wait_for(lambda: is_group(ConsumerGroupState.STABLE, 2), "a second member")
        newcomer.subscribe([app.topic("labels")])
        wait_for(lambda: is_group(ConsumerGroupState.PREPARING_REBALANCING, 3), "a rebalance")
        app.producer(**{"transactional.id": f"{app.topology.name}-shard-0"}).init_transactions()
        app.send("instances", [{"id": 1, "features": {"x": 1}}])
        worker.wait_for_log("drops its memory")
        time.sleep(2 * RETRY_SECONDS)
        unpolled.poll(0)

    assert [prediction["id"] for prediction in app.read("predictions", 1)] == ["1"]
