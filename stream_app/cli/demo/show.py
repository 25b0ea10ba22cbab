"""Starts the broker, the worker and the feed, and stops them together."""

import threading
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import Producer
from pydantic import SecretStr

from stream_app.agents.worker import Worker
from stream_app.backtest.files.rows import RowReader
from stream_app.backtest.files.schedule import Arrival
from stream_app.cli.demo.screen import Screen
from stream_app.cli.feed.feeder import Feeder
from stream_app.cli.feed.stamps import Stamps
from stream_app.settings.topology import Topology

# The broker keeps 5 MB of the state, too little to recover from. So no pause of the process may fail a transaction.
PATIENCE = {"transaction.timeout.ms": 2_000_000_000, "message.timeout.ms": 0, "socket.timeout.ms": 300_000}


class EmbeddedBroker:
    """librdkafka's built-in broker, which lives as long as the client that asked for it."""

    def __init__(self) -> None:
        self._client = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        [broker] = self._client.list_topics(timeout=10).brokers.values()
        self.address = f"{broker.host}:{broker.port}"

    def serving(self, topology: Topology) -> Topology:
        """A topology's own cluster, and its logins, have no part in the demo."""
        kafka = {"bootstrap.servers": self.address, **PATIENCE}
        changes = {
            "kafka": {key: SecretStr(str(value)) for key, value in kafka.items()},
            "worker": topology.worker.model_copy(update={"skip_gaps": True}),
            "shards": 1,
        }
        return topology.model_copy(update=changes)


def show(topology: Topology, reader: RowReader, arrival: Arrival, rate: float, seconds: float | None) -> None:
    """`seconds` count from when the worker serves."""
    screen = Screen()
    worker = Worker(topology, [screen], embedded=True)
    feeder = Feeder(topology, arrival, screen.say, rate)
    timer = threading.Timer(seconds or 0, worker.stop)

    def feed() -> None:
        screen.serving.wait()
        if feeder.stop.is_set():
            return
        screen.say(f"The worker is serving. Feeding {rate:g} rows a second; Ctrl-C stops.")
        if seconds is not None:
            timer.start()
        try:
            feeder.feed(reader, Stamps(0))
        except Exception:
            worker.stop()
            raise
        if not feeder.stop.is_set():
            screen.say("The file has been fed. The worker and its page stay up.")

    with screen.live, ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(feed)
        try:
            worker.run()
        finally:
            feeder.stop.set()
            screen.serving.set()
            timer.cancel()
        feeding.result()
    screen.say(screen.figures)
