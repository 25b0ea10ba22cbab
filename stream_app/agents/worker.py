"""A worker process: checks the cluster, joins the group, serves the shards that it is given, and stops cleanly."""

import asyncio
import gc
import logging
import signal
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any

from stream_app.agents.app import App
from stream_app.agents.bound_log import BoundLog
from stream_app.agents.channels import Agents
from stream_app.agents.shard_runner import ShardRunner
from stream_app.agents.warm_up import warm_up
from stream_app.errors import RepriseError, UnavailableError
from stream_app.kafka.lease import Lease
from stream_app.kafka.observer import Observer
from stream_app.kafka.ownership import Ownership, SoleOwnership
from stream_app.kafka.stalls import Stall
from stream_app.kafka.state_topic.read_only import check_stored_state
from stream_app.kafka.topic_watch import TopicWatch
from stream_app.kafka.topics import Cluster
from stream_app.monitoring.metrics.observer import Metrics
from stream_app.monitoring.pages.live import LivePage, add_page
from stream_app.monitoring.probes import add_probes
from stream_app.settings.topology import Topology
from stream_app.state_folder import application_folder, remove_abandoned, require_writable

log = logging.getLogger(__name__)

PROBE_SECONDS = 2
UNUSED_FOLDER_SECONDS = 3600  # a shard that comes back sooner finds its files, but no erasure reaches them meanwhile
# A window's messages hold no cycles, so collecting among them is waste. Many more objects would make a long pause.
YOUNG_OBJECTS, YOUNG_COLLECTIONS = 100_000, 50


class Worker:
    def __init__(self, topology: Topology, observers: Sequence[Observer] = (), embedded: bool = False) -> None:
        """`embedded` is for librdkafka's built-in broker, which has no admin calls, and one worker and shard."""
        self._topology = topology
        self._cluster = Cluster(topology, embedded)
        self._metrics = Metrics(topology, self.why_unhealthy, self.why_unready, self.stalls)
        self._page = LivePage(topology, self.stalls)
        self._observers = [self._metrics, self._page, BoundLog(), *observers]
        self._ownership = SoleOwnership(topology) if embedded else Ownership(topology)
        self._runners: dict[int, ShardRunner] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._topics = TopicWatch(topology, self._cluster)
        self._outage: Stall | None = None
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

    def stalls(self) -> list[Stall]:
        """What holds up this worker, or one of its shards. Any thread may ask."""
        stuck = {shard: Stall("stuck", "stuck on one step", shard) for shard in self._stuck_shards()}
        of_shards = [stuck.get(shard) or runner.stall for shard, runner in sorted(self._runners.copy().items())]
        return [stall for stall in (self._outage, *of_shards) if stall]

    def why_unhealthy(self) -> list[str]:
        return [f"shard {shard} is stuck" for shard in self._stuck_shards()]

    def why_unready(self) -> list[str]:
        """A standby is ready, or a rolling upgrade would wait for it for ever."""
        is_outside = self._stopping.is_set() or not self._ownership.is_member
        return [*map(str, self.stalls()), *["not in the consumer group"] * is_outside]

    def _stuck_shards(self) -> list[int]:
        stuck_since = time.monotonic() - self._topology.worker.stuck_after / 1000
        return [shard for shard, runner in self._runners.copy().items() if runner.lease.last_step < stuck_since]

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
        require_writable(self._topology)
        check_state = partial(check_stored_state, self._topology, self._cluster)
        for step in (self._cluster.ensure_topics, self._topics.look, self._topics.opening_positions, check_state):
            while not self._try(step):
                if self._stopping.wait(1):
                    return
        log.info("Loading or compiling the kernels before joining the group")
        warm_up(self._topology)
        gc.collect()
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS, YOUNG_COLLECTIONS)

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
        self._runners[lease.shard] = ShardRunner(self._topology, lease, self._topics, self._agents, self._observers)
        try:
            await self._runners[lease.shard].run(self._ownership)
        finally:
            del self._runners[lease.shard]

    def _watch_cluster(self) -> None:
        started = time.monotonic()
        while not self._stopping.wait(PROBE_SECONDS):
            if time.monotonic() - started > UNUSED_FOLDER_SECONDS:
                remove_abandoned(application_folder(self._topology), UNUSED_FOLDER_SECONDS)
            self._try(self._topics.require_all)

    def _try(self, step: Callable[[], object]) -> bool:
        try:
            step()
        except UnavailableError as error:
            if not self._outage or self._outage.cause != error.cause:
                log.warning("%s. Waiting for that to change.", str(error).rstrip("."))
            self._outage = Stall.of(error)
            return False
        if self._outage:
            log.info("Kafka answers again, with every topic")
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
