"""A seeded stream of instances and late labels whose concept changes now and then, and producing it."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import orjson

from load_tests.harness.application import Application
from load_tests.harness.waiting import PATIENCE_SECONDS

BLOCK = 4096
STAMP = "stamp"


class Event(NamedTuple):
    role: str  # instances or labels
    document: dict[str, Any]


def traffic(
    instances: int, models: int = 1, delay: int = 50, numbers: int = 4, concept_length: int = 2000, labelled: float = 1
) -> Iterator[Event]:
    """Each instance is followed by the label of the one `delay` before. Ids count from 0, and models take turns."""
    random, names = np.random.default_rng(0), [f"x{index}" for index in range(numbers)]
    waiting: dict[int, dict[str, Any]] = {}
    for start in range(0, instances, BLOCK):
        count = min(BLOCK, instances - start)
        block, answered = random.random((count, numbers)).round(4).tolist(), random.random(count) < labelled
        for row, values, is_answered in zip(range(start, instances), block, answered.tolist(), strict=False):
            identity = {"id": str(row), "model": f"m{row % models}"}
            yield Event("instances", {**identity, "features": dict(zip(names, values, strict=True))})
            if is_answered:
                is_reversed = row // (concept_length * models) % 2 == 1
                waiting[row] = {**identity, "label": "high" if (values[0] + values[1] > 1) != is_reversed else "low"}
            if row - delay in waiting:
                yield Event("labels", waiting.pop(row - delay))
    yield from (Event("labels", label) for label in waiting.values())


def fill(application: Application, events: Iterable[Event], key: str | None = "id", **partitioners: str) -> None:
    """Stamps the events a millisecond apart from a day ago, so that their order on any partitions is the given one.

    `key` names the field that keys them. The partitioner of each role is murmur2 unless given. Once sent, each document
    is given its STAMP, as a model learns from the time too.
    """
    roles = ("instances", "labels")
    producers = {role: application.producer(partitioner=partitioners.get(role, "murmur2_random")) for role in roles}
    topics = {role: application.topic(role) for role in roles}
    for (role, document), stamp in zip(events, application.stamps, strict=False):
        producers[role].produce(topics[role], orjson.dumps(document), key and str(document[key]), timestamp=stamp)
        document[STAMP] = stamp
        if stamp % 100_000 == 0:
            producers[role].flush()
    if any(producer.flush(PATIENCE_SECONDS) for producer in producers.values()):
        raise TimeoutError("Kafka did not take the events")
