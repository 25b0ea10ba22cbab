"""A worker process: checks the cluster, joins the group, serves the shards that it is given, and stops cleanly."""

import asyncio
import gc
import logging
import signal
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from stream_app.agents.app import App
from stream_app.agents.bound_log import BoundLog
from stream_app.agents.channels import Agents
from stream_app.agents.shard_runner import ShardRunner
from stream_app.agents.warm_up import warm_up
from stream_app.errors import RepriseError, UnavailableError
from stream_app.kafka.lease import Lease
from stream_app.kafka.observer import Observer
from stream_app.kafka.ownership import Ownership
from stream_app.kafka.state_topic.recovery import check_stored_state
from stream_app.kafka.topics import Cluster, input_topics
from stream_app.monitoring.metrics.observer import Metrics
from stream_app.monitoring.pages.live import LivePage, add_page
from stream_app.monitoring.probes import add_probes
from stream_app.settings.topology import Topology

log = logging.getLogger(__name__)

PROBE_SECONDS = 2
YOUNG_OBJECTS = 500_000  # a window's messages and documents hold no cycles, so collecting among them is waste


class Worker:
    def __init__(self, topology: Topology, observers: Sequence[Observer] = (), embedded: bool = False) -> None:
        """`embedded` is for librdkafka's built-in broker, which has no admin calls."""
        self._topology = topology
        self._cluster = Cluster(topology, embedded)
        self._metrics = Metrics(topology, self.why_unhealthy, self.why_unready)
        self._page = LivePage(topology)
        self._observers = [self._metrics, self._page, BoundLog(), *observers]
        self._ownership = Ownership(topology)
        self._runners: dict[int, ShardRunner] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._partitions: dict[str, int] = {}
        self._outage: str | None = None
        self._stopping = threading.Event()
        self._failure: BaseException | None = None

    def run(self) -> None:
        """Blocks the main thread until SIGTERM, SIGINT or `stop`."""
        asyncio.run(self._run())
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        self._stopping.set()
        self._ownership.leave()

    def why_unhealthy(self) -> list[str]:
        stuck_since = time.monotonic() - self._topology.worker.stuck_after / 1000
        return [f"shard {shard} is stuck" for shard, it in self._runners.items() if it.lease.last_step < stuck_since]

    def why_unready(self) -> list[str]:
        """A standby is ready, or a rolling upgrade would wait for it for ever."""
        reasons = [f"shard {shard}: {runner.trouble}" for shard, runner in self._runners.items() if runner.trouble]
        if self._outage:
            reasons.append(self._outage)
        if self._stopping.is_set() or not self._ownership.is_member:
            reasons.append("not in the consumer group")
        return reasons + self.why_unhealthy()

    async def _run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal, number)
        app = App(self._topology)
        self._agents = Agents(app, self._topology)
        add_probes(app, self._metrics)
        add_page(app, self._page)
        try:
            await self._start(app)
            await asyncio.to_thread(self._prepare)
            if not self._stopping.is_set():
                await self._serve()
        finally:
            self.stop()
            await app.stop()

    async def _start(self, app: App) -> None:
        host, port = self._topology.web.host, self._topology.web.port
        try:
            await app.start()
        except OSError as error:
            raise RepriseError(f"Cannot serve on {host}:{port}: {error.strerror}. Set web.port or web.host.") from None
        log.info("Serving /, /metrics, /healthz and /readyz on http://%s:%d", host, port)

    def _prepare(self) -> None:
        """All that may refuse or take long, before the group gives this worker anything."""
        for step in (self._cluster.ensure_topics, self._count_partitions, lambda: check_stored_state(self._topology)):
            while not self._try(step):
                if self._stopping.wait(1):
                    return
        log.info("Loading or compiling the kernels before joining the group")
        warm_up(self._topology)
        gc.collect()
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()

        def on_lease(lease: Lease) -> None:
            loop.call_soon_threadsafe(self._spawn, self._hold(lease))

        log.info("Joining the group %s", self._topology.name)
        self._spawn(asyncio.to_thread(self._ownership.run, on_lease))
        self._spawn(asyncio.to_thread(self._watch_cluster))
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def _hold(self, lease: Lease) -> None:
        while lease.shard in self._runners:  # its earlier lease was lost, and is still winding down
            await asyncio.sleep(0.05)
        self._runners[lease.shard] = ShardRunner(self._topology, lease, self._agents, self._observers)
        try:
            await self._runners[lease.shard].run(self._ownership, self._partitions)
        finally:
            del self._runners[lease.shard]

    def _watch_cluster(self) -> None:
        while not self._stopping.wait(PROBE_SECONDS):
            self._try(self._count_partitions)

    def _count_partitions(self) -> None:
        for topic in input_topics(self._topology):
            # A broker that has just started may not know of a topic yet, or of all its partitions.
            if not (count := self._cluster.partitions(topic)):
                raise UnavailableError(f"Kafka does not know of the topic {topic}")
            self._partitions[topic] = max(count, self._partitions.get(topic, 0))

    def _try(self, step: Callable[[], None]) -> bool:
        try:
            step()
        except UnavailableError as error:
            if not self._outage:
                log.warning("%s. Trying again until it does.", str(error).rstrip("."))
            self._outage = str(error)
            return False
        if self._outage:
            log.info("Kafka answers again")
        self._outage = None
        return True

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Its failure stops the worker."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_done)

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            self._failure = self._failure or task.exception()
            self.stop()

    def _on_signal(self, number: signal.Signals) -> None:
        """A second signal ends the process at once, which is safe and only slower to recover from."""
        log.info("Stopping")
        signal.signal(number, signal.SIG_DFL)
        self.stop()
