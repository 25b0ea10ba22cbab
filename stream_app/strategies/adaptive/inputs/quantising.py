"""The features that members read: standardised numbers, and one-hot flags for the commonest categories.

Each is quantised to a byte. Feature 0 is always 1, which gives every member a bias.
"""

import math

import numpy as np

from stream_app.core.compiled import Array, Record, part, record
from stream_app.core.rows import CATEGORY, NO_COLUMN
from stream_app.strategies.row_log import RowLog

FEATURE = record(
    column=np.int32,
    centre=np.float32,
    gain=np.float32,  # 0 until it has varied
    # The scale follows these three, which describe the examples so far, only when it is far from them.
    examples=np.float32,
    mean=np.float64,
    spread=np.float64,
)

LEVELS_PER_UNIT = 25  # of a standard deviation, so that five fit a byte
LINEAR_REACH = 3.0  # values further from the centre are squeezed into the two deviations that remain
FLAG_LEVEL = 40  # a flag's weight beside the numbers
MOST_FLAGS = 48  # each costs as much CPU as a number
FLAG_SHARE = 0.04  # rarer categories stay terms only
SAMPLED_ROWS = 256  # for each fit of the scaler: CPU for exact scales


@part
def scaled(feature: Record, number: float) -> float:
    value = (np.float64(number) - feature.centre) * feature.gain
    if abs(value) > LINEAR_REACH:
        return math.copysign(LINEAR_REACH + 2 - 4 / (abs(value) - LINEAR_REACH + 2), value)
    return value


@part
def quantise(features: Array, feature_of_term: Array, numbers: Array, terms: Array, quantised: Array) -> None:
    """A missing number lies at the centre."""
    for at, feature in enumerate(features):
        is_there = 0 <= feature.column < len(numbers) and not math.isnan(numbers[feature.column])
        quantised[at] = np.floor(scaled(feature, numbers[feature.column]) * LEVELS_PER_UNIT + 0.5) if is_there else 0
    for term in terms:
        if term.index < len(feature_of_term):
            quantised[feature_of_term[term.index]] = FLAG_LEVEL
    quantised[0] = LEVELS_PER_UNIT


@part
def dequantise(quantised: Array, vector: Array) -> None:
    for at in range(len(vector)):
        vector[at] = np.float32(quantised[at]) * np.float32(1 / LEVELS_PER_UNIT)


def with_new_features(features: Array, feature_of_term: Array, log: RowLog) -> tuple[Array, Array]:
    """Adds a feature for each new column, and for categories that have become common."""
    entries = log.latest()[-SAMPLED_ROWS:]
    columns = list(range(int(features["column"].max()) + 1, int(entries["width"].max())))
    room = MOST_FLAGS + 1 - np.count_nonzero(features["column"] == NO_COLUMN)
    terms = log.terms[entries["terms_at"][0] : log.used["terms"][0]]
    if len(terms) and room:
        indices, counts = np.unique(terms["index"][terms["kind"] == CATEGORY], return_counts=True)
        is_new = ~np.isin(indices, np.flatnonzero(feature_of_term)) & (counts >= max(3, FLAG_SHARE * len(entries)))
        common = indices[is_new][np.argsort(-counts[is_new], kind="stable")[:room]]
        if len(common):
            feature_of_term = np.pad(feature_of_term, (0, max(0, common.max() + 1 - len(feature_of_term))))
            feature_of_term[common] = len(features) + len(columns) + np.arange(len(common))
            columns += [NO_COLUMN] * len(common)
    if columns:
        added = np.zeros(len(features) + len(columns), FEATURE)
        added[: len(features)], added["column"][len(features) :] = features, columns
        features = added
    return features, feature_of_term
