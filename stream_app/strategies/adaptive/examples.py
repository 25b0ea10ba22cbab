"""The latest labelled instances in full, numbered as they come, and the features that are fitted to them."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, part, record, single, view_kernel
from stream_app.core.rows import NO_COLUMN
from stream_app.core.state.layout import (
    RecordArray,
    Values,
    stored,
)
from stream_app.core.steps import StepBatch, numbers_of, terms_of
from stream_app.strategies.adaptive.inputs.quantising import FEATURE, with_new_features
from stream_app.strategies.adaptive.inputs.rows import Row, RowBuffers, row_of
from stream_app.strategies.adaptive.inputs.scaler import rescale
from stream_app.strategies.adaptive.inputs.term_slots import TermSlots
from stream_app.strategies.row_log import RowLog, append

KEPT_IN_FULL = 1024  # with their terms: memory for replaying text, and for a longer warning window
SETTLED_AFTER = 256  # examples. Until then every fit changes the scales.
SETTLED_TOLERANCE = 1.0  # deviations by which a scale may then be off, as each change disturbs the weights

EXAMPLE_COUNTS = record(count=np.int64, refit_at=np.int64, refitted_at=np.int64, widest=np.int64, widened_at=np.int64)


@stored(
    counts=RecordArray(EXAMPLE_COUNTS, "count refit_at refitted_at widest widened_at", 1),
    log=RowLog,
    features=RecordArray(FEATURE, "column centre gain examples mean spread", "feature"),
    feature_of_term=Values(np.int16, None),
    term_slots=TermSlots,
)
class Examples(NamedTuple):
    counts: Array
    log: RowLog
    features: Array
    feature_of_term: Array
    term_slots: TermSlots

    @classmethod
    def create(cls, term_bytes: int) -> Examples:
        features = single(FEATURE, column=NO_COLUMN)
        return cls(
            single(EXAMPLE_COUNTS, refit_at=2),
            RowLog.create(KEPT_IN_FULL),
            features,
            np.zeros(0, np.int16),
            TermSlots.create(term_bytes),
        )

    @property
    def total(self) -> int:
        return int(self.counts["count"][0])

    @property
    def is_refit_due(self) -> bool:
        return self.total >= self.counts["refit_at"][0]

    def trimmed(self) -> Examples:
        return self._replace(log=self.log.trimmed())

    def refitted(self) -> tuple[Examples, Array]:
        """With features that fit the examples so far, and the RESCALING of each. Scales change freely only at first."""
        count, _, refitted_at, _, widened_at = self.counts.item()
        self.counts["refit_at"] = count + min(KEPT_IN_FULL, max(2, count - widened_at, count // 16))
        self.counts["refitted_at"] = count
        features, feature_of_term = with_new_features(self.features, self.feature_of_term, self.log)
        fresh, tolerance = count - refitted_at, SETTLED_TOLERANCE if count > SETTLED_AFTER else 0.0
        if count <= SETTLED_AFTER:
            features["examples"], fresh = 0, count
        return self._replace(features=features, feature_of_term=feature_of_term), rescale(
            features, self.log, fresh, tolerance
        )

    def entries(self, first: int, stop: int) -> Array:
        """The log's entries for those of the examples from `first` up to `stop` that it still has."""
        latest = self.log.latest()
        oldest = self.total - len(latest)
        return latest[max(0, first - oldest) : max(0, stop - oldest)]


@part
def oldest_in_full(examples: Examples) -> int:
    return max(0, examples.counts[0].count - KEPT_IN_FULL)


@part
def entry_of(examples: Examples, number: int) -> Record:
    return examples.log.entries[examples.log.used[0].entries - (examples.counts[0].count - number)]


@part
def keep(examples: Examples, batch: StepBatch, step: Record) -> int:
    """Returns the new example's number. The scaler is due a refit once `counts.count` reaches `counts.refit_at`."""
    counts = examples.counts[0]
    append(examples.log, batch, step, False)
    counts.count += 1
    if step.width > counts.widest:
        counts.widest, counts.widened_at = step.width, counts.count - 1
        counts.refit_at = min(counts.refit_at, counts.count + 1 + min(16, counts.count // 16))
    return counts.count - 1


@view_kernel
def recall(examples: Examples, number: int, buffers: RowBuffers) -> Row:
    entry = entry_of(examples, number)
    numbers, terms = numbers_of(examples.log, entry), terms_of(examples.log, entry)
    return row_of(
        examples.features,
        examples.feature_of_term,
        examples.term_slots.slot_of_term,
        numbers,
        terms,
        buffers.no_text_vector,
        buffers,
    )
