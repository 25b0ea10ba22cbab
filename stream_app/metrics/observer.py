"""Keeps what the shards last reported, and turns it into metrics when Prometheus asks."""

from collections.abc import Iterator
from typing import Any

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from stream_app.kafka.observer import Observer
from stream_app.settings.topology import Topology


class Metrics(Observer):
    def __init__(self, topology: Topology) -> None:
        self._statistics: dict[int, dict[str, Any]] = {}
        self._recovered: dict[int, float] = {}
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def recovering(self, shard: int, share: float) -> None:
        self._recovered[shard] = share

    def recovered(self, shard: int, seconds: float) -> None:
        self._recovered[shard] = 1

    def statistics(self, shard: int, statistics: dict[str, Any]) -> None:
        self._statistics[shard] = statistics

    def released(self, shard: int) -> None:
        self._statistics.pop(shard, None)
        self._recovered.pop(shard, None)

    def collect(self) -> Iterator[Metric]:
        shards = list(self._statistics.items())
        predictions = CounterMetricFamily("reprise_predictions", "Committed predictions.", labels=["shard"])
        for shard, statistics in shards:
            predictions.add_metric([str(shard)], statistics["instances"]["predicted"])
        yield predictions
        for kind in ("instances", "labels"):
            arrived = CounterMetricFamily(f"reprise_{kind}_in", f"Committed {kind}.", labels=["shard"])
            fates = GaugeMetricFamily(f"reprise_{kind}", f"What became of those {kind}.", labels=["shard", "fate"])
            for shard, statistics in shards:
                arrived.add_metric([str(shard)], statistics[kind]["in"])
                for fate in statistics[kind].keys() - {"in"}:
                    fates.add_metric([str(shard), fate], statistics[kind][fate])
            yield from (arrived, fates)
        recovery = GaugeMetricFamily("reprise_recovery_ratio", "Share of the state that is read.", labels=["shard"])
        for shard, share in list(self._recovered.items()):
            recovery.add_metric([str(shard)], share)
        yield recovery
