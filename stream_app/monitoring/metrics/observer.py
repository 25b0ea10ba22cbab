"""Keeps what the shards last reported, and turns it into metrics when Prometheus asks."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector

from stream_app.kafka.observer import Commit, Observer
from stream_app.kafka.stalls import Stall
from stream_app.monitoring.metrics.exposition import WorkerReadings, families
from stream_app.monitoring.metrics.readings import Readings
from stream_app.settings.topology import Topology

Reasons = Callable[[], list[str]]


class Metrics(Observer):
    """Shards call it on their threads and scrapes on another, so a reading is replaced whole and never changed."""

    def __init__(
        self,
        topology: Topology,
        why_unhealthy: Reasons = list,
        why_unready: Reasons = list,
        stalls: Callable[[], list[Stall]] = list,
    ) -> None:
        self._topology, self._version = topology, version("reprise")
        self.why_unhealthy, self.why_unready, self._stalls = why_unhealthy, why_unready, stalls
        self._shards: dict[int, Readings] = defaultdict(Readings)
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def recovering(self, shard: int, share: float) -> None:
        self._shards[shard].recovered_share = share

    def recovered(self, shard: int, seconds: float) -> None:
        readings = self._shards[shard]
        readings.recovered_share, readings.recovery_seconds = 1, seconds

    def committed(self, shard: int, commit: Commit) -> None:
        readings = self._shards[shard]
        readings.commits = readings.commits.including(np.array([commit.seconds]))
        if commit.outputs is not None:
            ages = time.time() - commit.outputs.predictions.table["time"] / 1000
            readings.latency = readings.latency.including(ages.clip(0))
        if commit.dead_letters:
            letters = Counter((letter["topic"], letter["reason"]) for letter in commit.dead_letters)
            readings.dead_letters = readings.dead_letters + letters

    def statistics(self, shard: int, statistics: dict[str, Any]) -> None:
        self._shards[shard].statistics = statistics

    def lag(self, shard: int, lag: Counter[str]) -> None:
        self._shards[shard].lag = lag

    def state_size(self, shard: int, state_bytes: int) -> None:
        self._shards[shard].state_bytes = state_bytes

    def snapshot(self, shard: int, written_bytes: int, state_bytes: int, seconds: float) -> None:
        readings = self._shards[shard]
        readings.state_bytes = state_bytes
        readings.snapshots += 1
        readings.snapshot_bytes += written_bytes
        readings.snapshot_seconds += seconds

    def released(self, shard: int) -> None:
        self._shards.pop(shard, None)

    def collect(self) -> Iterator[Any]:
        topology, is_ready, is_healthy = self._topology, not self.why_unready(), not self.why_unhealthy()
        silence = (topology.labelling.silence_after or 0) / 1000
        stalls = {("" if it.shard is None else str(it.shard), it.cause): 1 for it in self._stalls()}
        worker = WorkerReadings(
            self._version, topology.strategy.kind, topology.shards, silence, is_ready, is_healthy, stalls
        )
        return families(topology, worker, dict(self._shards))
