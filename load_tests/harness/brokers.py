"""Finding or starting Apache Kafka."""

import os
import random
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from load_tests.harness.waiting import wait_for

LOCAL_KAFKA = Path(__file__).parents[2] / "deploy" / "local-kafka"
IMAGE = "confluentinc/cp-kafka:7.9.0"  # testcontainers drives Confluent's images
# A killed broker's partitions have no leader, and it cannot come back, until its session ends: by default after 9 s.
QUICK_FAILOVER = ("broker.session.timeout.ms=3000", "broker.heartbeat.interval.ms=500")

_given_out: set[int] = set()


def free_port(count: int = 1) -> int:
    """The first of `count` in a row, below the ports that outgoing connections take."""
    while True:
        first = random.SystemRandom().randrange(20_000, 32_000)
        ports = set(range(first, first + count))
        with suppress(OSError), ExitStack() as sockets:
            for port in ports:
                sockets.enter_context(socket.socket()).bind(("127.0.0.1", port))
            if not ports & _given_out:
                _given_out.update(ports)
                return first


class LocalBroker:
    """One `deploy/local-kafka` process, which can be killed and started again on the same data."""

    def __init__(
        self, folder: Path, port: int = 0, cluster: Sequence[int] = (), properties: Sequence[str] = ()
    ) -> None:
        self.port = port or free_port(2)
        self.servers = f"127.0.0.1:{self.port}"
        self._folder = folder / f"broker-{self.port}"
        self._folder.mkdir(parents=True)
        self._command = [str(LOCAL_KAFKA), "--port", str(self.port), "--dir", str(self._folder)]
        self._command += ["--cluster", ",".join(map(str, cluster or [self.port]))]
        self._command += [word for line in properties for word in ("--set", line)]
        self.start()

    def start(self) -> None:
        with (self._folder / "log").open("ab") as log:
            self.process = subprocess.Popen(self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def is_up(self) -> bool:
        if self.process.poll() is not None:
            raise ChildProcessError(f"Kafka has ended:\n{(self._folder / 'log').read_text()[-3000:]}")
        admin = AdminClient({"bootstrap.servers": self.servers, "log_level": 0, "reconnect.backoff.max.ms": 200})
        with suppress(KafkaException):
            return self.port in admin.list_topics(timeout=1).brokers
        return False

    def wait_until_up(self) -> None:
        wait_for(self.is_up, f"Kafka on {self.servers}", 600)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


@contextmanager
def local_cluster(nodes: int = 1, properties: Sequence[str] = ()) -> Iterator[list[LocalBroker]]:
    ports = [free_port(2) for _ in range(nodes)]
    with tempfile.TemporaryDirectory(prefix="reprise-kafka-") as folder, ExitStack() as running:
        brokers = []
        for port in ports:
            brokers.append(LocalBroker(Path(folder), port, ports, properties))
            running.callback(brokers[-1].kill)
        for broker in brokers:
            broker.wait_until_up()
        yield brokers


def _docker_runs() -> bool:
    return bool(shutil.which("docker")) and subprocess.run(["docker", "info"], capture_output=True).returncode == 0


@contextmanager
def any_broker() -> Iterator[str]:
    """Bootstrap servers: KAFKA_BOOTSTRAP_SERVERS, else a container, else `deploy/local-kafka`."""
    if servers := os.environ.get("KAFKA_BOOTSTRAP_SERVERS"):
        yield servers
    elif _docker_runs():
        from testcontainers.kafka import KafkaContainer

        with KafkaContainer(IMAGE).with_kraft() as container:
            yield container.get_bootstrap_server()
    elif shutil.which("java"):
        with local_cluster() as [broker]:
            yield broker.servers
    else:
        raise RuntimeError("No Kafka. Set KAFKA_BOOTSTRAP_SERVERS, start Docker, or install Java 25 and Maven.")
