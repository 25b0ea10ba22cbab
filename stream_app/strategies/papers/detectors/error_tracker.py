"""A detector on a learner's errors, with the latest labelled rows, and the events that it leads to."""

from typing import Any, NamedTuple, Self

import numpy as np

from stream_app.core.compiled import Array, Record, inline_kernel, record, single
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.state.layout import (
    NOT_STORED,
    OF_TEMPLATE,
    RecordArray,
    stored,
)
from stream_app.core.steps import StepBatch
from stream_app.core.strategy import Change
from stream_app.settings.strategies.detectors import DetectorSettings
from stream_app.strategies.alarms.moved_features import moved_between
from stream_app.strategies.papers.detectors.adwin import Adwin
from stream_app.strategies.papers.detectors.eddm import Eddm
from stream_app.strategies.papers.detectors.interface import IN_CONTROL, Detector
from stream_app.strategies.papers.detectors.spc import Spc
from stream_app.strategies.row_log import RowLog, append, correct_label


@stored(status=NOT_STORED)
class NoDetector(NamedTuple):
    status: int = IN_CONTROL

    def observe(self, is_wrong: bool) -> tuple[int, int]:
        return self.status, 0


# By `strategy.detector.kind`; each is given those settings.
DETECTORS: dict[str, Any] = {
    "none": lambda settings: NoDetector(),
    "spc": Spc.create,
    "eddm": Eddm.create,
    "adwin": Adwin.create,
}

ERROR_COUNTS = record(status=np.int64, warning_window=np.int64, labels=np.int64, errors=np.int64)


@stored(
    detector=OF_TEMPLATE,
    counts=RecordArray(ERROR_COUNTS, "status warning_window labels errors", 1),
    labelled=RowLog,
)
class ErrorTracker(NamedTuple):
    detector: Detector
    counts: Array  # since the last drift
    labelled: RowLog

    @classmethod
    def create(cls, settings: DetectorSettings, labelled: RowLog) -> Self:
        return cls(DETECTORS[settings.kind](settings), single(ERROR_COUNTS), labelled)

    @property
    def status(self) -> int:
        return self.counts.item()[0]

    def with_room(self, step: Record) -> Self:
        return self._replace(labelled=self.labelled.with_room(step))

    def trimmed(self) -> Self:
        return self._replace(labelled=self.labelled.trimmed())

    def recent_error(self, window: int) -> float:
        """Over at most `window` labels, none from before the last drift."""
        mistakes = self.labelled.latest()["was_wrong"][-min(window, self.counts.item()[2]) :]
        return np.count_nonzero(mistakes) / len(mistakes)

    def warning_window(self) -> Array:
        """The labelled rows from after the change, as far back as they are kept."""
        return self.labelled.latest()[-self.counts.item()[1] :]

    def alert(self, step: int, concept: int) -> Change:
        """The event for a warning that has just begun or ended."""
        return Change(step, "cleared" if self.status == IN_CONTROL else "warning", "labels", concept, concept)

    def drift(self, step: int, from_concept: int, to_concept: int, is_reuse: bool) -> Change:
        _, _, labels, errors = self.counts.item()
        after = self.warning_window()
        before = self.labelled.latest()[-labels : -len(after)]
        errors_after = int(np.count_nonzero(after["was_wrong"]))
        return Change(
            step,
            "drift",
            "labels",
            from_concept,
            to_concept,
            action="reuse" if is_reuse else "new",
            began_position=int(after["position"][0]),
            error_before=(errors - errors_after) / (labels - len(after)) if labels > len(after) else None,
            error_after=errors_after / len(after),
            changed=moved_between(self.labelled, before, after),
        )


@inline_kernel
def track_label(tracker: ErrorTracker, batch: StepBatch, step: Record, predicted: int) -> int:
    """The status after a label, given a fresh prediction for its instance. A correction is no second error."""
    counts = tracker.counts[0]
    if step.is_correction:
        correct_label(tracker.labelled, step)
        return counts.status
    is_wrong = predicted != step.label
    append(tracker.labelled, batch, step, is_wrong)
    if predicted != NO_CLASS:
        counts.labels += 1
        counts.errors += is_wrong
        counts.status, counts.warning_window = tracker.detector.observe(is_wrong)
    return counts.status
