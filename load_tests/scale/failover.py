"""How soon a standby serves after `kill -9`, with twenty million instances waiting, with the disk kept and wiped."""

import random
import shutil
import time
from contextlib import closing
from itertools import islice

import numpy as np
from confluent_kafka import Message, TopicPartition

from load_tests.harness.waiting import wait_for
from load_tests.scale.ids import uuids
from load_tests.scale.rig import Rig, started_rig
from load_tests.scale.stream import LABEL_DELAY
from load_tests.speed.results import Results
from stream_app.state_folder import application_folder

WAITING, ROUND_ROWS = 20_000_000, 200_000
LATE_SHARE = 0.01  # of the labels before a kill. Even so few touch most segments, which a wiped disk must then fetch.
LIMITS = {"kept": 10, "wiped": 20}
CHECKED_AT_ONCE = 100_000


def failover(servers: str, results: Results, size: float) -> None:
    count, rows, chance = round(WAITING * size), max(LABEL_DELAY, round(ROUND_ROWS * size)), random.Random(0)
    late = iter(chance.sample(range(count - LABEL_DELAY), 2 * rows))
    with started_rig(servers, workers=2) as rig:
        costs = {"Filling": rig.work(rig.stream.unlabelled(count))}
        on_disk = sum(path.stat().st_size for path in application_folder(rig.application.topology).glob("*/*"))
        sizes = {"Bytes each on disk": on_disk / count, "In Kafka": rig.metric("reprise_state_bytes") / count}
        costs["Labels 250 late"] = rig.work(rig.stream.labelled(rows))
        costs["In no order"] = rig.work(rig.stream.answering(list(islice(late, rows))))
        for name, cost in costs.items():
            results.add("On Kafka", {"Traffic": name, **cost.cells()})
        results.add("Its size", {**sizes, "Peak memory of both workers (GB)": rig.peak_gigabytes()})
        for disk, limit in LIMITS.items():
            if len(rig.workers) < 2:
                rig.application.start_worker().wait_until_ready()
            prompt = range(rig.stream.rows - LABEL_DELAY, rig.stream.rows - LABEL_DELAY + rows)
            rig.work(rig.stream.answering([next(late) if chance.random() < LATE_SHARE else row for row in prompt]))
            row = {"Disk": disk, "Waiting": round(rig.metric("reprise_instances_waiting"))}
            seconds, cpu = _seconds_without_predictions(rig, is_wiped=disk == "wiped")
            row |= {"Until the next prediction (s)": seconds, "Recovery (s)": rig.metric("reprise_recovery_seconds")}
            results.add("Failover", row | {"The standby's CPU (s)": cpu})
            results.at_most(f"Failover with the disk {disk}", limit, seconds, " s")
        rig.work(rig.stream.answering(list(islice(late, rows // 2))))
        _check_every_event(rig)


def _seconds_without_predictions(rig: Rig, is_wiped: bool) -> tuple[float, float]:
    """From the kill until a reader has the prediction of an instance that was sent after it, and the CPU for that.

    The standby is on the same machine, so it finds the killed worker's folder as a restarted one would.
    """
    application = rig.application
    standby, owner = sorted(rig.workers, key=lambda worker: worker.metric("reprise_shard_serving"))
    [end] = application.end_offsets("predictions")
    with closing(application.consumer("predictions", **{"fetch.wait.max.ms": 20})) as reader:
        reader.assign([TopicPartition(application.topic("predictions"), 0, end)])
        killed_at, cpu = time.monotonic(), standby.cpu_seconds()
        owner.kill()
        if is_wiped:
            folder = application_folder(application.topology)
            shutil.rmtree(folder.rename(folder.with_name("wiped")))
        rig.send(rig.stream.unlabelled(1))
        wait_for(lambda: reader.consume(1, 0.5), "the standby's prediction")
        return time.monotonic() - killed_at, standby.cpu_seconds() - cpu


def _check_every_event(rig: Rig) -> None:
    keys, checked = map(Message.key, rig.application.records("predictions", rig.stream.rows)), 0
    while some := list(islice(keys, CHECKED_AT_ONCE)):
        if some != uuids(np.arange(checked, min(checked + len(some), rig.stream.rows))):
            raise RuntimeError(f"A prediction after the first {checked:,} is lost, repeated or out of order")
        checked += len(some)
    labels = rig.metric("reprise_labels_in_total")
    if not labels == rig.metric("reprise_labels_total", fate="joined") == rig.metric("reprise_model_version"):
        raise RuntimeError(f"Not each of {labels:,.0f} labels was joined and learned once")
