"""Working space for the committee. Nothing in it outlives a call of a kernel, so models share it."""

import functools
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array
from stream_app.core.rows import Shape
from stream_app.strategies.adaptive.members.forest import MOST_TREES
from stream_app.strategies.adaptive.members.network import UNITS
from stream_app.strategies.adaptive.trees.growing import MOST_LEAVES
from stream_app.strategies.adaptive.trees.splitting import MOST_BINS, MOST_SAMPLED, SplitWorkspace

MOST_OPINIONS = 16
KEPT_EXAMPLES = 4096


class Scratch(NamedTuple):
    code: Array
    movement: Array
    point: Array
    strengths: Array  # of the terms of the row in hand
    lengths: Array  # of its fields
    opinions: Array  # [member, class]
    scores: Array
    layers: Array  # [2, unit]
    found: Array  # a leaf of each tree
    bench: SplitWorkspace


def scratch_for(axes: int, shape: Shape) -> Scratch:
    return _scratch(*(1 << max(4, size.bit_length()) for size in (axes, shape.terms, shape.fields, shape.classes)))


@functools.lru_cache(maxsize=64)
def _scratch(axes: int, terms: int, fields: int, classes: int) -> Scratch:
    return Scratch(
        code=np.zeros(axes, np.int8),
        movement=np.zeros(3 * axes, np.int8),
        point=np.zeros(3 * axes, np.float32),
        strengths=np.zeros(terms, np.float32),
        lengths=np.zeros(fields, np.float32),
        opinions=np.zeros((MOST_OPINIONS, classes), np.float32),
        scores=np.zeros(classes, np.float32),
        layers=np.zeros((2, UNITS), np.float32),
        found=np.zeros(MOST_TREES, np.uint32),
        bench=SplitWorkspace(
            rows=np.zeros(KEPT_EXAMPLES, np.uint16),
            spare=np.zeros(KEPT_EXAMPLES, np.uint16),
            runs=np.zeros((2 * MOST_LEAVES, 2), np.int32),
            sample=np.zeros((3, MOST_SAMPLED), np.int32),
            class_numbers=np.zeros(classes, np.int32),
            counts=np.zeros((MOST_BINS + 4) * classes, np.int32),
        ),
    )
