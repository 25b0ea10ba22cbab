"""How a batch model is retrained as labels arrive, and how any model's probabilities are scored."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from stream_app.core.compiled import Array

DAY = 86_400_000
GROWTH, FEWEST_FITS, FEWEST_ROWS = 1.25, 20, 20
LEAST_PROBABILITY = 1e-4  # that the log loss counts

# From the rows to train on, their classes and the rows to predict: a probability for each class that it was shown.
Learner = Callable[[Array, Array, slice], Array]


class Fit(NamedTuple):
    known: Array  # the rows whose labels have arrived
    served: slice  # the rows that this fit predicts


def as_labels_grow(arrivals: Array) -> Iterator[Fit]:
    """On all labels, whenever they have grown by a quarter, and at least 20 times.

    `arrivals` holds, for each row, the first row that is predicted after its label has come.
    """
    rows, ordered = len(arrivals), np.sort(arrivals)
    start = int(ordered[FEWEST_ROWS])
    while start < rows:
        known = np.flatnonzero(arrivals <= start)
        grown_at = ordered[min(rows - 1, int(GROWTH * len(known)))]
        stop = min(rows, start + int(np.clip(grown_at - start, FEWEST_ROWS, max(FEWEST_ROWS, rows // FEWEST_FITS))))
        yield Fit(known, slice(start, stop))
        start = stop


def nightly(arrivals: Array, times: Array, days: int) -> Iterator[Fit]:
    """Each midnight, on the latest `days` of rows that have labels."""
    starts = np.flatnonzero(np.diff(times // DAY)) + 1
    for start, stop in zip(starts, [*starts[1:], len(times)], strict=True):
        known = np.flatnonzero(arrivals <= start)
        if len(known):
            yield Fit(known[times[known] > times[known].max() - days * DAY], slice(start, stop))


def retrained(learner: Learner, fits: Iterator[Fit], classes: Array) -> Array:
    """Each row's probabilities. They are zeros until the first fit."""
    probabilities = np.zeros((len(classes), classes.max() + 1))
    for known, served in fits:
        shown, renumbered = np.unique(classes[known], return_inverse=True)
        probabilities[served, shown] = learner(known, renumbered, served) if len(shown) > 1 else 1
    return probabilities


def scores(probabilities: Array, classes: Array) -> dict[str, float]:
    """Accuracy counts every row. The others leave out the first tenth, in which nothing has learned much."""
    is_right = (probabilities.argmax(axis=1) == classes) & probabilities.any(axis=1)
    probabilities, classes = probabilities[len(classes) // 10 :], classes[len(classes) // 10 :]
    likelihoods = np.maximum(LEAST_PROBABILITY, probabilities[np.arange(len(classes)), classes])
    found = {"accuracy": 100 * is_right.mean(), "log loss": -np.log(likelihoods).mean()}
    if probabilities.shape[1] == 2:
        rare = np.bincount(classes).argmin()
        found["ROC AUC"] = 100 * roc_auc_score(classes == rare, probabilities[:, rare])
        found["average precision"] = 100 * average_precision_score(classes == rare, probabilities[:, rare])
    return found
