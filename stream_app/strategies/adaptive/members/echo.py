"""A moving average of the blend's predictions, which smooths them over a run of similar instances."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, grown, part
from stream_app.core.state.layout import Values, stored
from stream_app.strategies.adaptive.arithmetic import share_logits
from stream_app.strategies.adaptive.blend import blend_logits
from stream_app.strategies.adaptive.member import HYPOTHETICAL, Prior, Priors, Query, Sizes, Update

LOWEST_RATE = 0.05  # for identical instances: lower smooths over more of them, and lags at the end of a run


@stored(shares=Values(np.float32, None))
class Echo(NamedTuple):
    shares: Array  # [class]

    @staticmethod
    def priors() -> Priors:
        return Priors(context=Prior(0.25, 0.01))

    @classmethod
    def create(cls) -> Echo:
        return cls(np.zeros(0, np.float32))

    def reserved(self, sizes: Sizes) -> Echo:
        return Echo(grown(self.shares, sizes.classes))

    @part
    def predict_logits(self, query: Query, logits: Array) -> None:
        # Its own logits are still zero here, which keeps the average from feeding back.
        probabilities = query.scratch.scores[: len(logits)]
        blend_logits(query.blend, query.logits, probabilities)
        rate = 0.0 if query.novelty == HYPOTHETICAL else min(1.0, LOWEST_RATE + query.novelty)
        for label, probability in enumerate(probabilities):
            self.shares[label] += rate * (probability - self.shares[label])
        share_logits(self.shares, logits)

    @part
    def learn(self, update: Update) -> None:
        """It reads no labels."""
