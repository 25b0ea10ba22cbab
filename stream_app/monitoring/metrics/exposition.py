"""From the shards' readings to Prometheus's families of series."""

from collections.abc import Iterator, Mapping
from itertools import accumulate, islice
from typing import Any, NamedTuple

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.utils import floatToGoString

from stream_app.monitoring.metrics.catalogue import CLASS, METRICS, MODEL, OWNER, PREFIX, SHARD, SOURCE, WORKER, Metric
from stream_app.monitoring.metrics.readings import Histogram, Readings
from stream_app.settings.topology import Topology

FAMILIES: dict[str, Any] = {
    "counter": CounterMetricFamily,
    "gauge": GaugeMetricFamily,
    "histogram": HistogramMetricFamily,
}
SOURCES = ("served", "carried")

Labels = tuple[str, ...]


class WorkerReadings(NamedTuple):
    version: str
    strategy: str
    shards: int
    silence_after_seconds: float
    is_ready: bool
    is_healthy: bool
    stalls: dict[tuple[str, str], int]  # by shard and cause


def families(topology: Topology, worker: WorkerReadings, shards: Mapping[int, Readings]) -> Iterator[Any]:
    subjects = _subjects(worker, shards, topology.metrics.max_classes)
    for metric in METRICS:
        family = FAMILIES[metric.type](PREFIX + metric.name, metric.help, labels=("application", *metric.labels))
        for labels, subject in subjects[metric.scope].items():
            for more, value in _values(metric, subject):
                family.add_metric((topology.name, *labels, *more), *value)
        yield family


def _subjects(worker: WorkerReadings, shards: Mapping[int, Readings], max_classes: int) -> dict[str, dict[Labels, Any]]:
    owners: dict[Labels, Any] = {(str(number),): readings for number, readings in shards.items()}
    statistics = {labels: owner.statistics for labels, owner in owners.items() if owner.statistics}
    models: dict[Labels, Any] = {(name,): it for shard in statistics.values() for name, it in shard["models"].items()}
    sources = {(*labels, source): it[source] for labels, it in models.items() for source in SOURCES if it[source]}
    classes: dict[Labels, Any] = {
        (model, source, name): counts | ({"estimate": models[model,]["estimates"][name]} if source == "served" else {})
        for (model, source), it in sources.items()
        for name, counts in islice(it["classes"].items(), max_classes)
    }
    return {WORKER: {(): worker}, OWNER: owners, SHARD: statistics, MODEL: models, SOURCE: sources, CLASS: classes}


def _values(metric: Metric, subject: Any) -> Iterator[tuple[Labels, tuple[Any, ...]]]:
    """What is undefined, such as the recall of a class without labels, has no series."""
    read = metric.read(subject)
    for key, value in read.items() if metric.by else [((), read)]:
        if value is not None:
            yield (key,) if isinstance(key, str) else key, _buckets(value) if metric.is_histogram else (float(value),)


def _buckets(histogram: Histogram) -> tuple[list[tuple[str, float]], float]:
    edges = map(floatToGoString, [*histogram.edges, float("inf")])
    return list(zip(edges, accumulate(map(float, histogram.counts)), strict=True)), histogram.sum
