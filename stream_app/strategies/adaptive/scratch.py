"""Working space. Models share all of it that does not outlive a call of a kernel."""

import functools
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array
from stream_app.core.rows import Shape
from stream_app.strategies.adaptive.inputs.rows import RowBuffers
from stream_app.strategies.adaptive.inputs.trend import TREND_PARTS
from stream_app.strategies.adaptive.tabular.stack import STACK_INPUTS
from stream_app.strategies.adaptive.trials import Trials


class Scratch(NamedTuple):
    current: RowBuffers  # the row that members are given
    replayed: RowBuffers  # free for a member's own use, as is `scores`
    scores: Array  # [class]
    trend: Array
    logits: Array  # [blend input, class]
    blend_steps: Array  # [2, blend input]
    stacked: Array  # [stack input, class]
    trials: Trials


def scratch_for(blend_inputs: int, features: int, shape: Shape) -> Scratch:
    sizes = features, shape.terms, shape.fields, shape.classes, shape.columns
    shared = _scratch(blend_inputs, *(1 << max(4, size.bit_length()) for size in sizes))
    return shared._replace(trials=shared.trials.of_model(shape.owners))


@functools.lru_cache(maxsize=64)
def _scratch(blend_inputs: int, features: int, terms: int, fields: int, classes: int, columns: int) -> Scratch:
    def buffers() -> RowBuffers:
        vector, values, norms = (np.zeros(size, np.float32) for size in (TREND_PARTS * features, terms, fields))
        return RowBuffers(
            np.zeros(features, np.int8), vector, values, norms, np.zeros(terms, np.int32), np.zeros(0, np.uint16)
        )

    return Scratch(
        current=buffers(),
        replayed=buffers(),
        scores=np.zeros(classes, np.float32),
        trend=np.zeros(TREND_PARTS * features, np.int8),
        logits=np.zeros((blend_inputs, classes), np.float32),
        blend_steps=np.zeros((2, blend_inputs), np.float32),
        stacked=np.zeros((STACK_INPUTS, classes), np.float32),
        trials=Trials.create(features, columns, terms),
    )
