"""The time from an instance's send to a reader's receipt of its committed prediction, and the CPU of an idle worker."""

import time
from contextlib import closing

import numpy as np
from confluent_kafka import TopicPartition

from load_tests.harness.waiting import PATIENCE_SECONDS
from load_tests.speed.trial import Trial

SETTLING_SECONDS = 0.5  # sent before the measured rows, while connections open
PAUSE_SECONDS = 0.001
MOST_AT_ONCE = 2000


def latencies(trial: Trial, rate: float, seconds: float) -> np.ndarray:
    """In milliseconds, from when each instance was due, so a sender that falls behind hides nothing."""
    first, rows = trial.sent, round(rate * (seconds + SETTLING_SECONDS))
    trial.stream.reach(first + rows)
    producer, received, count = trial.producer(**{"linger.ms": 0 if rate < 1000 else 2}), np.zeros(rows), 0
    place = TopicPartition(trial.application.topic("predictions"), 0)
    with closing(trial.application.consumer("predictions", **{"fetch.wait.max.ms": 50})) as reader:
        place.offset = reader.get_watermark_offsets(place)[1]
        reader.assign([place])
        started = time.perf_counter()
        while count < rows:
            elapsed = time.perf_counter() - started
            due = min(rows, int(elapsed * rate) + 1)
            trial.send(producer, min(first + due - trial.sent, MOST_AT_ONCE))
            if arrived := len(reader.consume(10_000, 0)):
                received[count : count + arrived] = time.perf_counter() - started
                count += arrived
            elif elapsed > PATIENCE_SECONDS:
                raise TimeoutError(f"Only {count:,} of {rows:,} predictions came:\n{trial.process.log[-3000:]}")
            else:
                time.sleep(PAUSE_SECONDS)
    producer.flush()
    trial.wait_until_committed()
    return 1000 * (received - np.arange(rows) / rate)[round(rate * SETTLING_SECONDS) :]


def idle_percent(trial: Trial, seconds: float) -> float:
    time.sleep(seconds / 4)
    before = trial.cpu_seconds()
    time.sleep(seconds)
    return 100 * (trial.cpu_seconds() - before) / seconds
