"""Drives one shard for as long as this worker holds its lease: recover, serve, and after any failure recover again."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaException

from stream_app.agents.channels import Agents, WindowJob
from stream_app.errors import StateError, UnavailableError
from stream_app.kafka.failures import FENCED_ERRORS, GENERATION_ERRORS
from stream_app.kafka.lease import Lease, LeaseEndedError
from stream_app.kafka.observer import Observer
from stream_app.kafka.ownership import Ownership
from stream_app.kafka.pacing import Throttle
from stream_app.kafka.shard import Shard
from stream_app.kafka.source import Window
from stream_app.settings.topology import Topology

log = logging.getLogger(__name__)

RETRY_SECONDS = 1


class ShardRunner:
    def __init__(self, topology: Topology, lease: Lease, agents: Agents, observers: Sequence[Observer]) -> None:
        self._topology, self.lease, self._agents, self._observers = topology, lease, agents, observers
        self._thread = ThreadPoolExecutor(1, f"shard-{lease.shard}")
        self.trouble: str | None = "recovering"  # why the shard is not serving

    async def run(self, ownership: Ownership, partitions: Mapping[str, int]) -> None:
        try:
            with suppress(LeaseEndedError):
                while not self.lease.ending.is_set():
                    await self._attempt(ownership, partitions)
            log.info("Shard %d is released", self.lease.shard)
        finally:
            self._thread.shutdown(wait=False)
            self.lease.released.set()

    async def _attempt(self, ownership: Ownership, partitions: Mapping[str, int]) -> None:
        try:
            await self._serve(ownership, partitions)
        except KafkaException as failure:
            error = failure.args[0]
            log.warning("Shard %d drops its memory, as Kafka failed: %s", self.lease.shard, error.str())
            # A worker that has lost its place in the group learns of it meanwhile, and so fences no successor.
            await self._call(self.lease.ending.wait, RETRY_SECONDS)
            if error.code() in FENCED_ERRORS | GENERATION_ERRORS:
                ownership.rejoin(self.lease)
                while not await self._call(self.lease.ending.wait, RETRY_SECONDS):
                    self.lease.step()
        except StateError:
            # The next owner may have replaced the snapshot that was being read.
            if not await self._call(self.lease.ending.wait, RETRY_SECONDS):
                raise

    async def _serve(self, ownership: Ownership, partitions: Mapping[str, int]) -> None:
        shard = Shard(self._topology, self.lease, self._observers)
        try:
            await self._call(shard.open, lambda: ownership.group_metadata, partitions)
            self.trouble = None
            while not self.lease.ending.is_set():
                window = await self._call(shard.next_window)
                if window and window.command:
                    await self._call(shard.obey, window, window.command)
                elif window:
                    await self._process(shard, window)
            await self._call(shard.finish)
        finally:
            self.trouble = "recovering"
            await self._call(shard.close)

    async def _process(self, shard: Shard, window: Window) -> None:
        """A decoder that cannot reach its registry has changed nothing, so the same window is tried again."""
        warnings = Throttle(30)
        while True:
            try:
                await self._agents.process(WindowJob(shard, window, self._call))
                self.trouble = None
                return
            except UnavailableError as error:
                self.trouble = str(error)
            warnings.run(lambda: log.warning("Shard %d waits: %s", self.lease.shard, self.trouble))
            await self._call(self.lease.ending.wait, RETRY_SECONDS)
            self.lease.step_unless_ending()

    def _call(self, function: Callable[..., Any], *arguments: Any) -> asyncio.Future[Any]:
        return asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)
