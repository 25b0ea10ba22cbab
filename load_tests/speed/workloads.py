"""Seeded streams without end. Each has four concepts that take turns, and one label in twenty is wrong."""

import string
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import orjson

BLOCK = 5000
CONCEPTS = 4
CONCEPT_LENGTH = 20_000  # instances of each model
NOISE = 0.05
VOCABULARY, TOPIC_WORDS, SUBJECT_WORDS, BODY_WORDS = 30_000, 200, 6, 120


@dataclass(frozen=True)
class Workload:
    title: str
    usual_rows: int
    numbers: int = 0
    categories: tuple[int, ...] = ()  # how many values each has
    has_text: bool = False
    classes: int = 2
    models: int = 1

    @cached_property
    def class_names(self) -> list[str]:
        return [f"class{index}" for index in range(self.classes)]

    @cached_property
    def number_names(self) -> list[str]:
        return [f"x{index}" for index in range(self.numbers)]

    @cached_property
    def category_values(self) -> dict[str, list[str]]:
        return {f"kind{at}": [f"v{value}" for value in range(size)] for at, size in enumerate(self.categories)}

    @property
    def text_names(self) -> list[str]:
        return ["subject", "body"] if self.has_text else []

    def blocks(self) -> Iterator[tuple[list[dict[str, Any]], list[str]]]:
        """The features and the classes of BLOCK rows at a time."""
        random = np.random.default_rng(0)
        names = [*self.number_names, *self.category_values, *self.text_names]
        maker = _Mail(self, random) if self.has_text else _Table(self, random)
        start = 0
        while True:
            concepts = np.arange(start, start + BLOCK) // (CONCEPT_LENGTH * self.models) % CONCEPTS
            columns, classes = maker.block(concepts)
            wrong = (classes + random.integers(1, self.classes, BLOCK)) % self.classes
            classes = np.where(random.random(BLOCK) < NOISE, wrong, classes)
            features = [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
            yield features, [self.class_names[index] for index in classes.tolist()]
            start += BLOCK


class _Table:
    """The class has the highest score: a weighted sum of the features and of one product of two numbers."""

    def __init__(self, workload: Workload, random: np.random.Generator) -> None:
        self._workload, self._random = workload, random
        self._scales = 10 ** random.uniform(0, 2, workload.numbers)
        self._weights = random.normal(size=(CONCEPTS, workload.numbers + 1, workload.classes))
        self._weights[:, -1] *= np.sqrt(workload.numbers) / 2
        self._effects = [random.normal(size=(CONCEPTS, size, workload.classes)) for size in workload.categories]

    def block(self, concepts: np.ndarray) -> tuple[list[list[Any]], np.ndarray]:
        numbers = self._random.normal(size=(BLOCK, self._workload.numbers))
        terms = np.column_stack([numbers, numbers[:, 0] * numbers[:, 1]])
        scores = (terms @ self._weights)[concepts, np.arange(BLOCK)]
        columns = ((numbers + 1) * self._scales).round(3).T.tolist()
        for values, effects in zip(self._workload.category_values.values(), self._effects, strict=True):
            chosen = _zipf(self._random, len(values), BLOCK)
            scores += effects[concepts, chosen]
            columns.append(np.array(values, object)[chosen].tolist())
        return columns, scores.argmax(axis=1)


class _Mail:
    """A tenth of a mail's words belong to one of eight topics, and the concept says which class each topic has."""

    def __init__(self, workload: Workload, random: np.random.Generator) -> None:
        self._random = random
        letters = random.choice(list(string.ascii_lowercase), (VOCABULARY, 9)).tolist()
        lengths = random.integers(3, 10, VOCABULARY).tolist()
        self._words = np.array(["".join(word[:length]) for word, length in zip(letters, lengths, strict=True)], object)
        self._topics = random.integers(VOCABULARY, size=(8, TOPIC_WORDS))
        self._classes = np.array([random.permutation(8) % workload.classes for _ in range(CONCEPTS)])

    def block(self, concepts: np.ndarray) -> tuple[list[list[Any]], np.ndarray]:
        random, shape = self._random, (BLOCK, SUBJECT_WORDS + BODY_WORDS)
        topics = random.integers(len(self._topics), size=BLOCK)
        own = self._topics[topics[:, None], _zipf(random, TOPIC_WORDS, shape)]
        words = self._words[np.where(random.random(shape) < 0.1, own, _zipf(random, VOCABULARY, shape))]
        parts = words[:, :SUBJECT_WORDS], words[:, SUBJECT_WORDS:]
        return [list(map(" ".join, part.tolist())) for part in parts], self._classes[concepts, topics]


def _zipf(random: np.random.Generator, values: int, shape: Any) -> np.ndarray:
    return ((values + 1) ** random.random(shape)).astype(int) - 1


class Encoded:
    """A workload as records, made when first wanted and then kept for the next contender. The id is the row."""

    def __init__(self, workload: Workload) -> None:
        self.workload, self._blocks = workload, workload.blocks()
        self.keys: list[bytes] = []
        self.instances: list[bytes] = []
        self.labels: list[bytes] = []
        self.classes: list[str] = []

    def reach(self, rows: int) -> None:
        while len(self.keys) < rows:
            for features, label in zip(*next(self._blocks), strict=True):
                key, model = str(len(self.keys)), f"m{len(self.keys) % self.workload.models}"
                self.keys.append(key.encode())
                self.instances.append(_compact({"id": key, "model": model, "features": features}))
                self.labels.append(_compact({"id": key, "model": model, "label": label}))
                self.classes.append(label)


def _compact(document: dict[str, Any]) -> bytes:
    """orjson leaves kilobytes of spare room in what it returns, which a copy drops."""
    return bytes(memoryview(orjson.dumps(document)))


WORKLOADS = {
    "numbers": Workload("8 numbers", 100_000, numbers=8),
    "wide": Workload("200 numbers", 8_000, numbers=200),
    "mixed": Workload("Mixed categories", 25_000, numbers=6, categories=(3, 7, 12, 50, 300, 2000)),
    "mail": Workload("Mail", 8_000, has_text=True),
    "classes": Workload("40 classes", 10_000, numbers=16, classes=40),
    "models": Workload("1,000 models", 25_000, numbers=8, models=1000),
}
