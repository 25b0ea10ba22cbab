"""The three agents. Each event on their channels is a whole window of one shard.

instances ─► instances agent ─┐
                              ├─► learning agent ─► Engine ─► one transaction
labels ────► labels agent ────┘
"""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import faust

from stream_app.events.batch import INSTANCE, LABEL
from stream_app.events.decoding.decoder import Decoded, Decoder
from stream_app.events.registry import parsers
from stream_app.kafka.merge import Records
from stream_app.kafka.shard import Shard
from stream_app.kafka.source import Window
from stream_app.kafka.topics import INPUT_ROLES
from stream_app.settings.topology import Topology


@dataclass
class WindowJob:
    shard: Shard
    window: Window
    on_shards_thread: Callable[..., Awaitable[Any]]
    decoded: dict[int, Decoded] = field(default_factory=dict)
    committed: asyncio.Future[None] = field(default_factory=asyncio.Future)

    @contextmanager
    def taking_failures(self) -> Iterator[None]:
        """A failure is its shard's to deal with, and the agents go on serving the others."""
        try:
            yield
        except Exception as error:
            if not self.committed.done():
                self.committed.set_exception(error)


class Agents:
    def __init__(self, app: faust.App, topology: Topology) -> None:
        self._decoder, self._new_parsers = Decoder(topology), [parsers(topology, role) for role in INPUT_ROLES]
        self._empty: dict[int, Decoded] = {
            INSTANCE: self._decoder.instances([], []),
            LABEL: self._decoder.labels([], []),
        }
        channels: list[Any] = [app.channel() for _ in range(3)]
        self._instances, self._labels, self._decoded = channels
        agents = {self._instances: self.instances, self._labels: self.labels, self._decoded: self.learning}
        for channel, agent in agents.items():
            # A shard has one window under way, so this keeps its order and lets no shard hold up another.
            app.agent(channel, name=agent.__name__, concurrency=topology.shards)(agent)

    async def process(self, job: WindowJob) -> None:
        """Returns once the window is committed."""
        await self._instances.put(job)
        await self._labels.put(job)
        await job.committed

    async def instances(self, jobs: AsyncIterable[WindowJob]) -> None:
        async for job in jobs:
            await self._decode(job, INSTANCE, self._decoder.instances, job.window.merged.instances)

    async def labels(self, jobs: AsyncIterable[WindowJob]) -> None:
        async for job in jobs:
            await self._decode(job, LABEL, self._decoder.labels, job.window.merged.labels)

    async def learning(self, jobs: AsyncIterable[WindowJob]) -> None:
        async for job in jobs:
            with job.taking_failures():
                await job.on_shards_thread(job.shard.learn, job.window, job.decoded[INSTANCE], job.decoded[LABEL])
                job.committed.set_result(None)

    async def _decode(self, job: WindowJob, kind: int, decode: Callable[..., Decoded], records: Records) -> None:
        with job.taking_failures():
            arguments = records.values, records.keys, self._new_parsers[kind]()
            decoded = await job.on_shards_thread(decode, *arguments) if records.values else self._empty[kind]
            job.decoded[kind] = decoded
            if len(job.decoded) == len(self._empty):
                await self._decoded.put(job)
