"""Seeded streams without end, and their records."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import orjson

from load_tests.scale.ids import uuids
from load_tests.speed.generators import (
    BLOCK,
    CONCEPTS,
    Embeddings,
    Generator,
    Mail,
    Payments,
    Shape,
    Table,
    Tickets,
    event_times,
)
from load_tests.speed.peers.job import Schema

CONCEPT_LENGTH = 20_000  # instances of each model


@dataclass(frozen=True)
class Workload(Shape):
    title: str
    usual_rows: int
    generator: type[Generator] = Table
    models: int = 1
    has_uuids: bool = False  # otherwise the id is the row
    peer_learning_rate: float = 0.01  # River's default, which is too low for inputs of about unit length

    @cached_property
    def schema(self) -> Schema:
        return self.generator(self, np.random.default_rng(0)).schema

    def blocks(self) -> Iterator[tuple[list[dict[str, Any]], list[str]]]:
        """The features and the classes of BLOCK rows at a time."""
        random = np.random.default_rng(0)
        generator, names = self.generator(self, random), self.schema.classes
        for start in count(0, BLOCK):
            rows = np.arange(start, start + BLOCK)
            columns, classes = generator.block(rows, rows // (CONCEPT_LENGTH * self.models) % CONCEPTS)
            wrong = (classes + random.integers(1, len(names), BLOCK)) % len(names)
            classes = np.where(random.random(BLOCK) < generator.noise, wrong, classes)
            features = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
            yield features, [names[index] for index in classes.tolist()]


class Encoded:
    """A workload as records, made when first wanted and then kept for the next contender. The key is the id."""

    def __init__(self, workload: Workload) -> None:
        self.workload, self._blocks = workload, workload.blocks()
        self.keys: list[bytes] = []
        self.instances: list[bytes] = []
        self.labels: list[bytes] = []
        self.classes: list[str] = []

    def reach(self, rows: int) -> None:
        workload = self.workload
        while len(self.keys) < rows:
            block = range(len(self.keys), len(self.keys) + BLOCK)
            keys = uuids(np.array(block)) if workload.has_uuids else (b"%d" % row for row in block)
            for row, key, features, label in zip(block, keys, *next(self._blocks), strict=True):
                names = {"id": key.decode(), "model": f"m{row % workload.models}"}
                # The records' timestamps are the run's, against which a time field's age would only ever change.
                time = {"event_time_ms": event_times(row)} if workload.schema.times else {}
                self.keys.append(key)
                self.instances.append(_compact({**names, **time, "features": features}))
                self.labels.append(_compact({**names, "label": label}))
                self.classes.append(label)


def _compact(document: dict[str, Any]) -> bytes:
    """orjson leaves kilobytes of spare room in what it returns, which a copy drops."""
    return bytes(memoryview(orjson.dumps(document)))


HEADLINE = "numbers"
WORKLOADS = {
    "numbers": Workload("8 numbers", 100_000, numbers=8),
    "wide": Workload("200 numbers", 6_000, numbers=200),
    "mixed": Workload("Mixed categories", 20_000, numbers=6, categories=(3, 7, 12, 50, 300, 2000)),
    "mail": Workload("Mail", 6_000, Mail),
    "classes": Workload("40 classes", 10_000, numbers=16, classes=40),
    "two-classes": Workload("2 classes", 10_000, numbers=16),
    "models": Workload("1,000 models", 25_000, numbers=8, models=1000),
    "payments": Workload("Raw payments", 20_000, Payments, has_uuids=True),
    "tickets": Workload("Tickets in 77 queues", 4_000, Tickets, has_uuids=True, peer_learning_rate=0.5),
    "embeddings": Workload(
        "768-wide embeddings", 1_500, Embeddings, has_uuids=True, peer_learning_rate=0.5, numbers=768, classes=10
    ),
}
