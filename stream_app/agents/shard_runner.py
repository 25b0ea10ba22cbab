"""Drives one shard for as long as this worker holds its lease: recover, serve, and after any failure recover again."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from stream_app.agents.channels import Agents, WindowJob
from stream_app.errors import RepriseError, StateError, UnavailableError
from stream_app.kafka.lease import Lease, LeaseEndedError
from stream_app.kafka.observer import Observer
from stream_app.kafka.ownership import Ownership
from stream_app.kafka.pacing import Throttle
from stream_app.kafka.shard import Shard
from stream_app.kafka.source import Window
from stream_app.kafka.stalls import Stall
from stream_app.kafka.topic_watch import TopicWatch
from stream_app.settings.topology import Topology

log = logging.getLogger(__name__)

RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1, 16  # each try costs a recovery


class ShardRunner:
    def __init__(
        self, topology: Topology, lease: Lease, topics: TopicWatch, agents: Agents, observers: Sequence[Observer]
    ) -> None:
        self._topology, self.lease, self._topics = topology, lease, topics
        self._agents, self._observers = agents, observers
        self._thread = ThreadPoolExecutor(1, f"shard-{lease.shard}")
        self._is_serving = False
        self._retry_seconds = RETRY_SECONDS

    @property
    def stall(self) -> Stall | None:
        recovery = None if self._is_serving else Stall("recovering", "recovering", self.lease.shard)
        return self.lease.waiting or self.lease.failure or recovery or self.lease.undelivered

    async def run(self, ownership: Ownership) -> None:
        try:
            with suppress(LeaseEndedError):
                while not self.lease.ending.is_set():
                    await self._attempt(ownership)
            log.info("Shard %d is released", self.lease.shard)
        finally:
            self._thread.shutdown(wait=False)
            self.lease.released.set()

    async def _attempt(self, ownership: Ownership) -> None:
        """A refusal stops the worker. Anything else stalls this shard alone, or it would stop each owner in turn."""
        try:
            await self._serve(ownership)
        except StateError:
            # The next owner may have replaced the snapshot that was being read.
            if not await self._pause(RETRY_SECONDS):
                raise
        except Exception as failure:
            if isinstance(failure, LeaseEndedError | RepriseError) and not isinstance(failure, UnavailableError):
                raise
            await self._back_off(failure)

    async def _back_off(self, failure: Exception) -> None:
        """A worker that has lost its place in the group learns of it meanwhile, and so fences no successor.

        One that is still the owner after a zombie fenced it just starts again. It does not leave and rejoin, as
        librdkafka can ignore an unsubscribe for as long as rebalances follow one another.
        """
        stall = Stall.of(failure, self.lease.shard)
        is_repeated = self.lease.failure is not None and stall.cause != "kafka"
        self._retry_seconds = min(2 * self._retry_seconds, LONGEST_RETRY_SECONDS) if is_repeated else RETRY_SECONDS
        self.lease.failure, self.lease.waiting = stall, None
        log.warning("Shard %d drops its memory. %s", stall.shard, stall.text, exc_info=stall.cause == "error")
        while not await self._pause(self._retry_seconds) and self._topics.lacks_written_topic:
            pass

    async def _serve(self, ownership: Ownership) -> None:
        await self._call(self._topics.look)  # so that no new snapshot goes into the successor of a deleted state topic
        shard = Shard(self._topology, self.lease, self._observers)
        try:
            await self._call(shard.open, lambda: ownership.group_metadata, self._topics)
            self._is_serving = True
            while not self.lease.ending.is_set():
                window = await self._call(shard.next_window)
                if window and window.command:
                    await self._call(shard.obey, window, window.command)
                elif window:
                    await self._process(shard, window)
                if window:
                    self.lease.failure = None
            await self._call(shard.finish)
        finally:
            self._is_serving = False
            await self._call(shard.close)

    async def _process(self, shard: Shard, window: Window) -> None:
        """A registry that is down or a disk that is full has changed nothing, so the same window is tried again."""
        warnings = Throttle(30)
        while True:
            try:
                await self._agents.process(WindowJob(shard, window, self._call))
                self.lease.waiting = None
                return
            except UnavailableError as error:
                if error.cause not in ("registry", "disk"):
                    raise
                self.lease.waiting = Stall.of(error, self.lease.shard)
                warnings.run(partial(log.warning, "Shard %d waits: %s", self.lease.shard, error))
            await self._pause(RETRY_SECONDS)
            self.lease.step_unless_ending()

    async def _pause(self, seconds: float) -> bool:
        """Tells whether the lease is ending."""
        is_ending = await self._call(self.lease.ending.wait, seconds)
        self.lease.last_step = time.monotonic()
        return is_ending

    def _call(self, function: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        return asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)
