"""Softmax regression on how an instance differs from moving averages of the instances before it."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, grown, part
from stream_app.core.compiled.arrays import resized
from stream_app.core.state.layout import Values, stored
from stream_app.strategies.adaptive.arithmetic import linear_logits, linear_step, to_residuals
from stream_app.strategies.adaptive.inputs.quantising import dequantise
from stream_app.strategies.adaptive.inputs.trend import TREND_PARTS
from stream_app.strategies.adaptive.member import Prior, Priors, Query, Sizes, Update

RATE = 0.1  # higher follows a change sooner, and is noisier


@stored(weights=Values(np.float32, None, "trend feature"))
class Trend(NamedTuple):
    weights: Array  # [class, trend feature]

    @staticmethod
    def priors() -> Priors:
        return Priors(context=Prior(0.0, 0.01))

    @classmethod
    def create(cls) -> Trend:
        return cls(np.zeros((0, 0), np.float32))

    def reserved(self, sizes: Sizes) -> Trend:
        weights = grown(self.weights, sizes.classes)
        return Trend(resized(weights, len(weights), TREND_PARTS * sizes.features))

    @part
    def predict_logits(self, query: Query, logits: Array) -> None:
        vector = query.scratch.replayed.vector[: len(query.trend)]
        dequantise(query.trend, vector)
        linear_logits(self.weights, vector, logits)

    @part
    def learn(self, update: Update) -> None:
        if len(update.trend) > 0:
            vector = update.scratch.replayed.vector[: len(update.trend)]
            residuals = update.scratch.scores[: update.classes]
            dequantise(update.trend, vector)
            linear_logits(self.weights, vector, residuals)
            to_residuals(residuals, update.label)
            linear_step(self.weights, vector, residuals, RATE)
