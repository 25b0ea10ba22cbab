"""The latest labelled instances in full, numbered as they come, and the axes that are fitted to them."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, record, single, view_kernel
from stream_app.core.compiled.whole_program import part
from stream_app.core.steps import StepBatch, numbers_of, terms_of
from stream_app.strategies.adaptive.inputs.quantising import AXIS, NO_COLUMN, decode, encode, with_new_axes
from stream_app.strategies.adaptive.inputs.scaler import rescale
from stream_app.strategies.adaptive.members.linear import weigh_terms
from stream_app.strategies.adaptive.scratch import Scratch
from stream_app.strategies.row_log import RowLog, append

KEPT_IN_FULL = 1024
SETTLED_AFTER = 256
SETTLED_TOLERANCE = 1.0

TALLY = record(count=np.int64, survey_at=np.int64, surveyed_at=np.int64, widest=np.int64, widened_at=np.int64)


class Examples(NamedTuple):
    tally: Array
    log: RowLog
    axes: Array
    axis_of_term: Array

    @classmethod
    def create(cls) -> "Examples":
        axes = single(AXIS, column=NO_COLUMN)
        return cls(single(TALLY, survey_at=2), RowLog.create(KEPT_IN_FULL), axes, np.zeros(0, np.int16))

    @property
    def total(self) -> int:
        return int(self.tally["count"][0])

    @property
    def is_survey_due(self) -> bool:
        return self.total >= self.tally["survey_at"][0]

    def trimmed(self) -> "Examples":
        return self._replace(log=self.log.trimmed())

    def surveyed(self) -> tuple["Examples", Array]:
        """With axes that fit the examples so far, and the RESCALING of each. Scales change freely only at first."""
        count, _, surveyed_at, _, widened_at = self.tally.item()
        self.tally["survey_at"] = count + min(KEPT_IN_FULL, max(2, count - widened_at, count // 16))
        self.tally["surveyed_at"] = count
        axes, axis_of_term = with_new_axes(self.axes, self.axis_of_term, self.log)
        fresh, tolerance = count - surveyed_at, SETTLED_TOLERANCE if count > SETTLED_AFTER else 0.0
        if count <= SETTLED_AFTER:
            axes["examples"], fresh = 0, count
        return Examples(self.tally, self.log, axes, axis_of_term), rescale(axes, self.log, fresh, tolerance)

    def entries(self, first: int, stop: int) -> Array:
        """The log's entries for those of the examples from `first` up to `stop` that it still has."""
        latest = self.log.latest()
        oldest = self.total - len(latest)
        return latest[max(0, first - oldest) : max(0, stop - oldest)]


@part
def oldest_in_full(examples: Examples) -> int:
    return max(0, examples.tally[0].count - KEPT_IN_FULL)


@part
def entry_of(examples: Examples, number: int) -> Record:
    return examples.log.entries[examples.log.used[0].entries - (examples.tally[0].count - number)]


@part
def keep(examples: Examples, batch: StepBatch, step: Record) -> int:
    """Returns the new example's number. A survey is due once `tally.count` reaches `tally.survey_at`."""
    tally = examples.tally[0]
    append(examples.log, batch, step, False)
    tally.count += 1
    if step.width > tally.widest:
        tally.widest, tally.widened_at = step.width, tally.count - 1
        tally.survey_at = min(tally.survey_at, tally.count + 1 + min(16, tally.count // 16))
    return tally.count - 1


@part
def take_up(examples: Examples, numbers: Array, terms: Array, scratch: Scratch) -> None:
    """Put a row in hand: its code, its point and its terms' strengths go into `scratch`."""
    axes = len(examples.axes)
    encode(examples.axes, examples.axis_of_term, numbers, terms, scratch.code)
    decode(scratch.code, scratch.point[:axes])
    weigh_terms(terms, scratch.lengths, scratch.strengths)


@view_kernel
def recall(examples: Examples, number: int, scratch: Scratch) -> Array:
    """Puts an example in hand, and returns its terms."""
    entry = entry_of(examples, number)
    terms = terms_of(examples.log, entry)
    take_up(examples, numbers_of(examples.log, entry), terms, scratch)
    return terms
