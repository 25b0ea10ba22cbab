"""Twenty minutes of live traffic on one worker: do its memory and the time to recover it level off?"""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from load_tests.scale.rig import Rig, started_rig
from load_tests.scale.stream import LABEL_DELAY
from load_tests.speed.results import Results
from stream_app.agents.warm_up import warm_up
from stream_app.kafka.state_topic.read_only import copy_of_shard, read_only_reader

SECONDS, PERIODS, READINGS = 1200, 5, 4  # readings in each period
RATE, MODELS, LABELLED_SHARE = 1000, 4, 0.8
BURST_SECONDS = 0.25
# This rate would not reach the default bound. These are reached in the first period.
BOUNDS = ("memory.max_waiting=30000", "memory.max_answered=100000")
TITLES = ("Memory (MB)", "Snapshot (MB)", "Restoring it (CPU s)", "Replaying the journal (CPU s)")
MOST_GROWTH = (1.05, 1.05, 1.25)  # of the first three
LONGEST_REPLAY = 3


class Reading(NamedTuple):
    megabytes: float
    state_megabytes: float
    restore_seconds: float
    replay_seconds: float


def soak(servers: str, results: Results, size: float) -> None:
    """A period is given by its worst readings. The journal fills and is replaced, so it has a bound and no trend."""
    periods, seconds = [], SECONDS * size
    with started_rig(servers, *BOUNDS, models=MODELS) as rig, ThreadPoolExecutor(1) as sender:
        warm_up(rig.application.topology)
        started, sending = time.monotonic(), sender.submit(_send_live, rig, seconds)
        for period in range(PERIODS):
            readings = []
            for reading in range(1, READINGS + 1):
                time.sleep(max(0, started + seconds * (period + reading / READINGS) / PERIODS - time.monotonic()))
                readings.append(_reading(rig))
            periods.append(_worst(readings))
            cells = dict(zip(TITLES, periods[-1], strict=True))
            results.add("Soak", {"Minutes": (time.monotonic() - started) / 60, "Instances": rig.stream.rows, **cells})
        sending.result()
        rig.wait_until_done()
    for title, most, before, last in zip(
        TITLES, MOST_GROWTH, _worst(periods[-4:-2]), _worst(periods[-2:]), strict=False
    ):
        results.at_most(f"{title}, the last two periods beside the two before", most, last / before, " times")
    results.at_most("Longest replay", LONGEST_REPLAY, _worst(periods).replay_seconds, " s")


def _send_live(rig: Rig, seconds: float) -> None:
    chance, started = random.Random(0), time.monotonic()
    while (elapsed := time.monotonic() - started) < seconds:
        due = range(rig.stream.rows, round(RATE * elapsed))
        rig.send(rig.stream.answering([row - LABEL_DELAY if chance.random() < LABELLED_SHARE else -1 for row in due]))
        time.sleep(BURST_SECONDS)


def _worst(readings: list[Reading]) -> Reading:
    return Reading(*map(max, zip(*readings, strict=True)))


def _reading(rig: Rig) -> Reading:
    """The recovery is made in this process, as restarting the worker would hide a leak."""
    [worker], topology = rig.workers, rig.application.topology
    with read_only_reader(topology, 0) as reader:
        started, (_, stored) = time.thread_time(), copy_of_shard(topology, reader)
        restore_seconds = time.thread_time() - started - stored.replay_seconds
    return Reading(worker.memory_bytes() / 1e6, stored.state_bytes / 1e6, restore_seconds, stored.replay_seconds)
