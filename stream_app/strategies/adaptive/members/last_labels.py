"""An exponential moving average of the labels, for streams whose classes come in runs."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, grown, part
from stream_app.core.state.layout import Values, stored
from stream_app.strategies.adaptive.arithmetic import share_logits
from stream_app.strategies.adaptive.member import Prior, Priors, Query, Sizes, Update

RATE = 0.7  # the newest label's weight: higher follows short runs, lower estimates the class shares


@stored(shares=Values(np.float32, None))
class LastLabels(NamedTuple):
    shares: Array  # [class]

    @staticmethod
    def priors() -> Priors:
        return Priors(context=Prior(0.0, 0.01))

    @classmethod
    def create(cls) -> LastLabels:
        return cls(np.zeros(0, np.float32))

    def reserved(self, sizes: Sizes) -> LastLabels:
        return LastLabels(grown(self.shares, sizes.classes))

    @part
    def predict_logits(self, query: Query, logits: Array) -> None:
        share_logits(self.shares, logits)

    @part
    def learn(self, update: Update) -> None:
        for label in range(update.classes):
            self.shares[label] += RATE * ((label == update.label) - self.shares[label]) + 1e-9
