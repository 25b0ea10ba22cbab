"""How soon a standby serves after `kill -9`, with a million instances waiting."""

import time
from contextlib import closing

import orjson
from confluent_kafka import TopicPartition

from load_tests.harness.waiting import wait_for
from load_tests.scale.rig import Rig, started_rig
from load_tests.speed.results import Results

WAITING, LABELLED, KILLS = 1_000_000, 100_000, 3


def failover(servers: str, results: Results, size: float) -> None:
    with started_rig(servers, workers=2) as rig:
        rig.work(rig.stream.unlabelled(round(WAITING * size)))
        slowest = 0.0
        for kill in range(KILLS):
            if kill:
                rig.application.start_worker().wait_until_ready()
            rig.work(rig.stream.labelled(round(LABELLED * size)))  # leaves a journal to replay
            waiting = rig.metric("reprise_instances_waiting")
            seconds = _seconds_without_predictions(rig)
            slowest = max(slowest, seconds)
            row = {"Waiting": round(waiting), "Until the next prediction (s)": seconds}
            results.add("Failover", row | {"Of which recovery (s)": rig.metric("reprise_recovery_seconds")})
    results.at_most("Slowest failover", 15, slowest, " s")


def _seconds_without_predictions(rig: Rig) -> float:
    """From the kill until a reader has the prediction of an instance that was sent after it."""
    application = rig.application
    [owner] = [worker for worker in rig.workers if worker.metric("reprise_shard_serving")]
    [end] = application.end_offsets("predictions")
    with closing(application.consumer("predictions", **{"fetch.wait.max.ms": 20})) as reader:
        reader.assign([TopicPartition(application.topic("predictions"), 0, end)])
        killed_at = time.monotonic()
        owner.kill()
        rig.send(rig.stream.unlabelled(1))
        [message] = wait_for(lambda: reader.consume(1, 0.5), "the standby's prediction")
        seconds = time.monotonic() - killed_at
    if orjson.loads(message.value())["id"] != str(rig.stream.rows - 1):
        raise RuntimeError(f"The standby began with another prediction: {message.value()}")
    return seconds
