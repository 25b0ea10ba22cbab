"""Working space for `reasons`, where an instance is tried with one field after another made usual."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, record
from stream_app.core.rows import TERM
from stream_app.strategies.adaptive.inputs.trend import TREND_PARTS
from stream_app.strategies.adaptive.tabular.rows import TableRow

MOST_TRIALS = 64  # each costs a prediction
REFERENCE_ROWS = 48  # that say what is usual: more are steadier, and cost their square

TRIAL = record(kind=np.int32, source=np.int32, priority=np.float32, effect=np.float32)


class Trials(NamedTuple):
    # These three are the model's own. Python reads the trials after the kernel, when another shard's may have run.
    owners: Array  # `Shape.owners`
    used: Array  # how many of the trials
    trials: Array
    # The instance as it is tried.
    numbers: Array
    terms: Array
    trend: Array
    served: TableRow  # as it was served
    usual: Array  # as a table row's columns
    references: Array  # [ROWS, WEIGHTS or VALUES, reference row]

    @classmethod
    def create(cls, features: int, columns: int, terms: int) -> Trials:
        tried = np.zeros(columns, np.float32), np.zeros(terms, TERM), np.zeros(TREND_PARTS * features, np.int8)
        references = np.zeros((3, REFERENCE_ROWS), np.float32)
        return cls(*_own(()), *tried, TableRow.create(), TableRow.create().columns, references)

    def of_model(self, owners: Sequence[int]) -> Trials:
        own, used, trials = _own(owners)
        return self._replace(owners=own, used=used, trials=trials)


def _own(owners: Sequence[int]) -> tuple[Array, Array, Array]:
    return np.array(owners, np.int32), np.zeros(1, np.int64), np.zeros(MOST_TRIALS, TRIAL)
