"""One contender on one workload: its process, its topics, and the rows that it has been sent so far."""

import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from confluent_kafka import Consumer, Producer, TopicPartition

from load_tests.harness.application import Application
from load_tests.harness.processes import Process
from load_tests.harness.waiting import PATIENCE_SECONDS
from load_tests.speed.contenders import Contender
from load_tests.speed.workloads import Encoded

LABEL_DELAY = 250
OPENING_ROWS = 5000
TRANSACTION_MILLISECONDS = 600_000


class Round(NamedTuple):
    first: int
    rows: int
    started: float
    seconds: float  # until the last commit
    cpu_seconds: float
    memory_bytes: int

    @property
    def end(self) -> int:
        return self.first + self.rows


class Served(NamedTuple):
    is_right: np.ndarray  # for each row
    written: np.ndarray  # when the broker took each row's prediction
    learned: int  # labels, by the versions in the last predictions


class Trial:
    """Each instance is followed by the label of the one LABEL_DELAY before it."""

    process: Process

    def __init__(self, application: Application, stream: Encoded, group: Consumer, folder: Path) -> None:
        self.application, self.stream, self.folder, self._group = application, stream, folder, group
        self.sent = 0
        self._topics = [application.topic("instances"), application.topic("labels")]
        self._ends = [0, 0]
        self._markers = 0
        self._first_stamp = round(time.time() - 86_400) * 1000
        settings = {"transactional.id": f"{self._topics[0]}-feed", "transaction.timeout.ms": TRANSACTION_MILLISECONDS}
        self._backlogs = self.producer(**settings, **{"linger.ms": 50})
        self._backlogs.init_transactions()

    def producer(self, **settings: object) -> Producer:
        return self.application.producer(**{"delivery.report.only.error": True, "retry.backoff.ms": 5}, **settings)

    def send(self, producer: Producer, rows: int) -> None:
        stream, produce, (instances, labels) = self.stream, producer.produce, self._topics
        for row in range(self.sent, self.sent + rows):
            stamp = self._first_stamp + 2 * row
            produce(instances, stream.instances[row], stream.keys[row], timestamp=stamp)
            if (late := row - LABEL_DELAY) >= 0:
                produce(labels, stream.labels[late], stream.keys[late], timestamp=stamp + 1)
        self.sent += rows
        self._ends = [self.sent + self._markers, self.sent - LABEL_DELAY + self._markers]

    @contextmanager
    def backlog(self, rows: int) -> Iterator[None]:
        """The rows are written in a transaction, so they all become readable at the moment that this block ends."""
        self.stream.reach(self.sent + rows)
        self._backlogs.begin_transaction()
        self.send(self._backlogs, rows)
        self._backlogs.flush()
        yield
        self._backlogs.commit_transaction()
        self._markers += 1

    def round(self, rows: int) -> Round:
        """From an idle worker, through a backlog, to the commit of its last offsets."""
        with self.backlog(rows):
            started, cpu = time.time(), self.cpu_seconds()
        self.wait_until_committed()
        seconds, cpu = time.time() - started, self.cpu_seconds() - cpu
        return Round(self.sent - rows, rows, started, seconds, cpu, self.process.memory_bytes(peak=True))

    def wait_until_committed(self) -> None:
        places, deadline = [TopicPartition(topic, 0) for topic in self._topics], time.monotonic() + PATIENCE_SECONDS
        while any(at.offset < end for at, end in zip(self._group.committed(places), self._ends, strict=True)):
            self.process.check_running()
            if time.monotonic() > deadline:
                raise TimeoutError(f"The worker did not commit its {self.sent:,} rows:\n{self.process.log[-3000:]}")
            time.sleep(0.01)

    def cpu_seconds(self) -> float:
        """Of all the worker's threads but a JVM's compilers."""
        return self.process.cpu_seconds() - self.process.thread_seconds("CompilerThre")

    def served(self) -> Served:
        """Fails unless there is one committed prediction for each instance, in order."""
        right, written, versions, stream = [], [], {}, self.stream
        for row, record in enumerate(self.application.records("predictions", self.sent)):
            prediction = orjson.loads(record.value())
            if row >= self.sent or prediction["id"].encode() != stream.keys[row]:
                raise RuntimeError(f"Prediction {row:,} of {self.sent:,} is for the instance {prediction['id']}")
            right.append(prediction["label"] == stream.classes[row])
            written.append(record.timestamp()[1])
            versions[prediction["model"]] = prediction["version"]
        return Served(np.array(right), np.array(written) / 1000, sum(versions.values()))


@contextmanager
def started_trial(servers: str, contender: Contender, stream: Encoded) -> Iterator[Trial]:
    """The worker has found OPENING_ROWS waiting at its start, and has dealt with them."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="reprise-speed-")))
        topology = contender.title if contender.is_reprise else "default"
        application = stack.enter_context(Application(servers, folder, topology=topology))
        stack.callback(_delete_changelogs, application)
        application.create_topic("predictions", config={"message.timestamp.type": "LogAppendTime"})
        application.create_topics()
        settings = {**application.client_settings, "group.id": application.topology.name}
        # A reader of committed records would be made to wait while a transaction holds newer offsets.
        group = stack.enter_context(closing(Consumer({**settings, "isolation.level": "read_uncommitted"})))
        trial = Trial(application, stream, group, folder)
        with trial.backlog(OPENING_ROWS):
            pass
        trial.process = contender.start(application, stream.workload, folder)
        stack.callback(lambda: trial.process.kill())
        trial.wait_until_committed()
        yield trial


def _delete_changelogs(application: Application) -> None:
    topics = application.admin.list_topics(timeout=30).topics
    if changelogs := [topic for topic in topics if application.topology.name in topic and "changelog" in topic]:
        wait(application.admin.delete_topics(changelogs).values())
