"""Streams whose concepts recur, in other shapes than those in the data folder."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stream_app.core.compiled import Array

Rule = Callable[[Array], Array]


def planes(random: np.random.Generator, width: int, classes: int) -> Rule:
    weights = random.normal(size=(width, classes))
    return lambda points: (points @ weights).argmax(1)


def curves(random: np.random.Generator, width: int, classes: int) -> Rule:
    inner, outer = 1.5 * random.normal(size=(width, 8)) / width**0.5, random.normal(size=(8, classes))
    return lambda points: (np.tanh(points @ inner) @ outer).argmax(1)


def boxes(random: np.random.Generator, width: int, classes: int) -> Rule:
    columns, cuts = random.choice(width, 4, replace=False), random.normal(0, 0.4, 4)
    table = random.permutation(16) % classes
    return lambda points: table[(points[:, columns] > cuts) @ (1 << np.arange(4))]


class Recipe(NamedTuple):
    rule: Callable[[np.random.Generator, int, int], Rule]
    width: int
    classes: int
    segment: int  # the mean length
    transition: int = 0  # rows over which one concept gives way to the next
    shift: float = 0.0  # how far each concept moves the inputs
    concepts: int = 4
    noise: float = 0.05
    rows: int = 30_000

    def stream(self, seed: int = 0) -> tuple[list[dict[str, Any]], list[int]]:
        """The rows, and where each change begins."""
        random = np.random.default_rng(seed)
        lengths = random.integers(self.segment // 2, 3 * self.segment // 2, 2 * self.rows // self.segment + 1)
        starts = np.cumsum(lengths)
        order = np.cumsum(random.integers(1, max(2, self.concepts), len(starts) + 1)) % self.concepts
        blurred = np.arange(self.rows) - random.integers(0, self.transition + 1, self.rows)
        concepts = order[np.searchsorted(starts, blurred, side="right")]
        points = random.normal(size=(self.rows, self.width))
        labels = np.zeros(self.rows, int)
        for concept in range(self.concepts):
            own = concepts == concept
            labels[own] = self.rule(random, self.width, self.classes)(points[own])
            points[own] += self.shift * random.normal(size=self.width)
        labels = np.where(random.random(self.rows) < self.noise, random.integers(0, self.classes, self.rows), labels)
        names = [f"x{column}" for column in range(self.width)]
        rows = [
            dict(zip(names, point, strict=True), label=f"c{label}")
            for point, label in zip(points.round(3).tolist(), labels.tolist(), strict=True)
        ]
        return rows, starts[starts < self.rows].tolist() if self.concepts > 1 else []


RECIPES = {
    "3 numbers, 2 classes": Recipe(curves, 3, 2, 2000),
    "40 numbers, 3 classes": Recipe(planes, 40, 3, 3000),
    "12 classes": Recipe(curves, 8, 12, 3000),
    "short segments": Recipe(curves, 6, 3, 800),
    "long segments": Recipe(boxes, 15, 3, 7000, concepts=2),
    "gradual changes": Recipe(curves, 8, 3, 3000, transition=1000),
    "gradual, inputs move": Recipe(boxes, 6, 4, 3000, transition=600, shift=0.8),
    "inputs move, 20% noise": Recipe(planes, 20, 2, 1500, shift=0.6, noise=0.2),
    "no change": Recipe(boxes, 25, 5, 3000, concepts=1),
}
