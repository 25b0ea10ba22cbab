"""A generated stream of payments, in which three kinds of fraud come and go."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np

from stream_app.backtest.files.source import Document

SEASON_ROWS = 2500
LABEL_NOISE = 0.02
FEATURES = ("amount", "distance_km", "account_days", "basket_items")
TYPICAL, SPREAD = np.array([80.0, 40.0, 400.0, 8.0]), np.array([14.0, 7.0, 70.0, 1.4])
CHANNELS = ("web", "app", "shop")
# Of each season, in spreads: where its payments lie, and the direction in which they are fraud.
CENTRES = np.array([[0, 0, 0, 0], [2, 0, 0, 2], [0, 2, -2, 0]])
FRAUD_DIRECTIONS = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, -1]])
SEASONS = (0, 1, 0, 2, 1, 2, 0, 1, 2)


def payments(seed: int) -> Iterator[Document]:
    """Without end."""
    random = np.random.default_rng(seed)
    for season in cycle(SEASONS):
        offsets = random.normal(size=(SEASON_ROWS, len(FEATURES)))
        is_fraud = (offsets @ FRAUD_DIRECTIONS[season] > 0.3) != (random.random(SEASON_ROWS) < LABEL_NOISE)
        values = (TYPICAL + SPREAD * (CENTRES[season] + offsets)).round(2).tolist()
        for row, channel, fraud in zip(values, random.choice(CHANNELS, SEASON_ROWS).tolist(), is_fraud, strict=True):
            yield dict(zip(FEATURES, row, strict=True), channel=channel, label="fraud" if fraud else "legit")
