"""A scikit-learn classifier with `partial_fit` as layer 1. It runs in Python, one row at a time.

Such an estimator fixes its classes and width at its first fit. When a label brings a new class, a new column or
the first term, a new one is made, and trained on the latest labelled rows.
"""

from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn import config_context
from sklearn.base import clone

from stream_app.core.compiled import Array, Record
from stream_app.core.erasure import Erasure
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.rows import Shape
from stream_app.core.state.layout import (
    UNCHECKED,
    Count,
    Fields,
    Json,
    Values,
)
from stream_app.core.state.packing import Tree
from stream_app.core.steps import Rows
from stream_app.settings.strategies.estimators import new_estimator, primed, restored, state_of, takes_only_positive
from stream_app.settings.strategies.two_layer import PlugInSettings
from stream_app.strategies.row_log import RowLog, append_row

MAX_DEVIATIONS = 5.0

LAYOUT = Fields(
    estimator=UNCHECKED,
    replay=RowLog,
    shape=Json(tuple[Count, Count, Count, Count]),
    moments=Values(np.float64, 3, None),
)


class PlugIn:
    def __init__(self, settings: PlugInSettings, seed: int) -> None:
        self._settings = settings
        self._estimator = new_estimator(settings.estimator, settings.parameters, seed)
        self._takes_only_positive = takes_only_positive(self._estimator)
        self._replay = RowLog.create(settings.replay)
        self._shape = Shape()  # of the estimator; `terms` is how many places they share
        self._moments = np.zeros((3, 0))  # each column's count, mean and sum of squared deviations

    def predict(self, rows: Rows, row: Record, classes: int, probabilities: Array) -> int:
        known = self._shape.classes
        if known == 0:
            return NO_CLASS
        probabilities[:classes] = 0
        scores = np.nan_to_num(self._scores(self._vector(rows, row)[None])[:known])
        probabilities[:known] = scores / scores.sum() if scores.sum() > 0 else 1 / known
        return int(probabilities[:known].argmax())

    def _scores(self, vectors: Array) -> Array:
        with config_context(assume_finite=True), np.errstate(all="ignore"):
            if hasattr(self._estimator, "predict_proba"):
                return self._estimator.predict_proba(vectors)[0]
            margins = self._estimator.decision_function(vectors)[0]
            return softmax(margins if margins.ndim else np.array([0, margins]))

    def learn(self, rows: Rows, row: Record, label: int) -> None:
        self._replay = self._replay.with_room(row)
        append_row(self._replay, rows.numbers, rows.terms, row, label, False)
        old = self._shape
        self._shape = Shape(
            columns=max(old.columns, int(row["width"])),
            terms=self._settings.term_places if row["term_count"] else old.terms,
            classes=max(old.classes, int(label) + 1),
        )
        self._update_moments(_numbers(rows, row))
        entries = self._replay.latest()[-1:]
        if self._shape != old:
            self._estimator, entries = clone(self._estimator), self._replay.latest()
        vectors = np.array([self._vector(self._replay, entry) for entry in entries])
        with config_context(assume_finite=True, skip_parameter_validation=True), np.errstate(all="ignore"):
            classes = np.arange(max(2, self._shape.classes)) if self._shape != old else None
            self._estimator.partial_fit(vectors, entries["label"], classes=classes)
        # A network notes its loss at every fit, without bound, and reads only the last.
        del getattr(self._estimator, "loss_curve_", [])[:-1]

    def _update_moments(self, numbers: Array) -> None:
        if len(numbers) > self._moments.shape[1]:
            self._moments = np.pad(self._moments, ((0, 0), (0, len(numbers) - self._moments.shape[1])))
        at = np.flatnonzero(~np.isnan(numbers))
        counts, means, squares = self._moments[:, at]
        # One wild value must not swamp the scale for good.
        reach = np.where((counts >= 10) & (squares > 0), 2 * MAX_DEVIATIONS * np.sqrt(squares / (counts + 1)), np.inf)
        distances = np.clip(numbers[at] - means, -reach, reach)
        counts += 1
        self._moments[:, at] = counts, means + distances / counts, squares + distances**2 * (counts - 1) / counts

    def _vector(self, rows: Rows, row: Record) -> Array:
        """Numbers in standard deviations and 0 where missing, then the terms that are present, at unit length."""
        columns, places = self._shape.columns, self._shape.terms
        vector, numbers = np.zeros(max(1, columns + places)), _numbers(rows, row)[:columns]
        counts, means, squares = self._moments[:, : len(numbers)]
        with np.errstate(all="ignore"):
            scaled = (numbers if self._takes_only_positive else numbers - means) / np.sqrt(squares / counts)
        lowest = 0 if self._takes_only_positive else -MAX_DEVIATIONS
        vector[: len(numbers)] = np.where(np.isfinite(scaled), scaled, 0).clip(lowest, MAX_DEVIATIONS)
        terms = rows.terms[row["terms_at"] : row["terms_at"] + row["term_count"]]
        if places and len(present := terms["index"][terms["value"] != 0]):
            vector[columns + present % places] = 1 if self._takes_only_positive else len(present) ** -0.5
        return vector

    def reserved(self, shape: Shape) -> Self:
        return self

    def erased(self, erasure: Erasure) -> Self:
        """Terms share the estimator's weights, so only the rows can go."""
        self._replay = self._replay.erased(erasure)
        return self

    def state(self) -> Tree:
        estimator = state_of(self._estimator) if self._shape.classes else None
        return LAYOUT.dump((estimator, self._replay.trimmed(), list(self._shape.sizes), self._moments))

    def restored(self, state: Tree) -> Self:
        estimator, self._replay, shape, self._moments = LAYOUT.load(state, (None, self._replay, None, None))
        self._shape = Shape(*shape)
        if self._shape.classes:
            width = max(1, self._shape.columns + self._shape.terms)
            self._estimator = restored(estimator, primed(self._estimator, width, max(2, self._shape.classes)))
        return self


def _numbers(rows: Rows, row: Record) -> Array:
    return rows.numbers[row["numbers_at"] : row["numbers_at"] + row["width"]]
