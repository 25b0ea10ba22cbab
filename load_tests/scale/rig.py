"""An application with its workers running, and what a backlog costs them."""

import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from load_tests.harness.application import Application
from load_tests.harness.waiting import PATIENCE_SECONDS, wait_for
from load_tests.harness.workers import Scrape, WorkerProcess
from load_tests.scale.stream import INSTANCES, LABELS, Record, Stream
from stream_app.kafka.ends import Ends
from stream_app.kafka.topics import input_topics

SENT_AT_ONCE = 100_000
LOOK_SECONDS = 0.04


class Cost(NamedTuple):
    instances: int
    cpu_seconds: float  # of all threads of all workers
    seconds: float
    longest_pause: float  # between two commits of predictions

    @classmethod
    def of_all(cls, costs: Iterable[Cost]) -> Cost:
        instances, cpu_seconds, seconds, pauses = zip(*costs, strict=True)
        return cls(sum(instances), sum(cpu_seconds), sum(seconds), max(pauses))

    @property
    def microseconds(self) -> float:
        return self.cpu_seconds / self.instances * 1e6

    def cells(self) -> dict[str, float]:
        return {
            "Instances": self.instances,
            "CPU an instance (µs)": self.microseconds,
            "Instances a second": self.instances / self.seconds,
            "Longest pause (s)": self.longest_pause,
        }


class Rig:
    def __init__(self, application: Application, models: int) -> None:
        self.application, self.stream = application, Stream(models)
        self._topics = input_topics(application.topology)
        self._producer = application.producer(partitioner="murmur2", **{"linger.ms": 20})
        self._sent, self._stamps = [0, 0], count(round(time.time() - 86_400) * 1000)

    @property
    def workers(self) -> list[WorkerProcess]:
        return [worker for worker in self.application.workers if worker.is_running]

    def metric(self, name: str, **labels: str) -> float:
        return Scrape(self.workers).metric(name, **labels)

    def peak_gigabytes(self) -> float:
        return sum(worker.memory_bytes(peak=True) for worker in self.workers) / 1e9

    def snapshots(self) -> dict[str, float]:
        return {
            "Snapshots": round(self.metric("reprise_snapshots_total")),
            "They wrote (MB)": self.metric("reprise_snapshot_written_bytes_total") / 1e6,
            "They took (s)": self.metric("reprise_snapshot_seconds_total"),
        }

    def send(self, records: Iterator[Record]) -> None:
        """Keyed by model, and a millisecond apart, so that the worker merges them in this order."""
        produce, topics, sent = self._producer.produce, self._topics, self._sent
        before = None
        while sent != before:
            before = sent.copy()
            for kind, model, value in islice(records, SENT_AT_ONCE):
                produce(topics[kind], value, model, timestamp=next(self._stamps))
                sent[kind] += 1
            if self._producer.flush(PATIENCE_SECONDS):
                raise TimeoutError("Kafka did not take the records")

    def work(self, records: Iterator[Record]) -> Cost:
        """They are sent faster than the workers deal with them. Fails unless each instance is predicted."""
        instances = self.stream.rows - self._sent[INSTANCES]
        topic, partitions = self.application.topic("predictions"), self.application.partitions("predictions")
        with ThreadPoolExecutor(1) as sender, closing(Ends(self.application.topology, only_settled=True)) as ends:

            def committed() -> int:
                return sum(ends.of((topic, partition) for partition in range(partitions)))

            target, started, cpu = committed() + instances, time.monotonic(), self._cpu_seconds()
            sending = sender.submit(self.send, records)
            longest_pause = _longest_pause(committed, target)
            sending.result()
        seconds = time.monotonic() - started
        self.wait_until_done()
        return Cost(instances, self._cpu_seconds() - cpu, seconds, longest_pause)

    def wait_until_done(self) -> None:
        def is_done() -> bool:
            time.sleep(0.5)  # a scrape costs the workers CPU
            counts = self.metric("reprise_predictions_total"), self.metric("reprise_labels_in_total")
            return counts == (self._sent[INSTANCES], self._sent[LABELS])

        wait_for(is_done, "the workers to predict every instance and read every label")

    def _cpu_seconds(self) -> float:
        return sum(worker.cpu_seconds() for worker in self.workers)


def _longest_pause(committed: Callable[[], int], target: int) -> float:
    """Returns once `committed` has reached `target`."""
    longest, offset, moved_at = 0.0, committed(), time.monotonic()
    while offset < target:
        time.sleep(LOOK_SECONDS)
        before, offset, now = offset, committed(), time.monotonic()
        longest = max(longest, now - moved_at)
        if offset > before:
            moved_at = now
        elif longest > PATIENCE_SECONDS:
            raise TimeoutError("The workers have stopped predicting")
    return longest


@contextmanager
def started_rig(servers: str, *settings: str, models: int = 1, workers: int = 1) -> Iterator[Rig]:
    """The shards are spread evenly by the time that it is handed over."""
    with (
        tempfile.TemporaryDirectory(prefix="reprise-scale-") as folder,
        Application(servers, Path(folder), *settings) as application,
    ):
        application.create_topics()
        started = [application.start_worker() for _ in range(workers)]
        shards = application.topology.shards

        def is_balanced() -> bool:
            served = [worker.wait_until_ready().metric("reprise_shard_serving") for worker in started]
            return sum(served) == shards and max(served) - min(served) <= 1

        wait_for(is_balanced, "the shards to be spread")
        yield Rig(application, models)
