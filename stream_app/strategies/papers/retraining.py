"""A decision tree refitted on the latest labels, on a schedule or at a drift: Kmieciak and Stefanowski's baselines."""

from typing import ClassVar

import numpy as np

from stream_app.core.compiled import Array, kernel, record, single
from stream_app.core.erasure import Erasure, erased
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.rows import Shape
from stream_app.core.state.layout import (
    Fields,
    RecordArray,
)
from stream_app.core.state.packing import Tree
from stream_app.core.steps import PREDICT, StepBatch
from stream_app.core.strategy import Change, Traits
from stream_app.settings.strategies.trees import RetrainingSettings
from stream_app.strategies.labelling.even import ask_evenly
from stream_app.strategies.papers.detectors.error_tracker import ErrorTracker, track_label
from stream_app.strategies.papers.detectors.interface import OUT_OF_CONTROL
from stream_app.strategies.papers.learners.decision_tree import DecisionTree, class_of, leaf_of, serve_leaf
from stream_app.strategies.row_log import RowLog, correct_label, has_room

NEVER = np.iinfo(np.int64).max
SCHEDULE = record(
    concept=np.int64,
    labels=np.int64,
    fitted_at=np.int64,  # in labels, as is `due_at`
    due_at=np.int64,
    trainings=np.int64,  # on a full training set
)


LAYOUT = Fields(
    tree=DecisionTree,
    schedule=RecordArray(SCHEDULE, "concept labels fitted_at due_at trainings", 1),
    tracker=ErrorTracker,
    training=RowLog,
)


class Retraining:
    traits: ClassVar[Traits] = Traits()

    def __init__(self, settings: RetrainingSettings, seed: int, max_bytes: int) -> None:
        self._settings = settings
        self._tree = DecisionTree.create()
        self._schedule = single(SCHEDULE, due_at=1)
        self._tracker = ErrorTracker.create(settings.detector, RowLog.create(settings.training_size))
        self._training = RowLog.create(settings.most_rows)

    def reserve(self, shape: Shape) -> None:
        """A tree is as large as its training set makes it."""

    def run(self, batch: StepBatch, start: int, stop: int) -> list[Change]:
        changes, schedule = [], self._schedule[0]
        while start < stop:
            tracker, status = self._tracker, self._tracker.status
            start = _run_steps(batch, start, stop, self._tree, tracker, self._training, self._schedule)
            concept = int(schedule["concept"])
            if tracker.status == OUT_OF_CONTROL:
                changes.append(tracker.drift(start - 1, concept, concept + 1, is_reuse=False))
                schedule["concept"] += 1
                self._tracker = ErrorTracker.create(self._settings.detector, tracker.labelled)
            elif tracker.status != status:
                changes.append(tracker.alert(start - 1, concept))
            if tracker.status == OUT_OF_CONTROL or schedule["labels"] >= schedule["due_at"]:
                self._refit()
            if start < stop:
                self._tracker = self._tracker.with_room(batch.steps[start])
        return changes

    def _refit(self) -> None:
        settings, schedule, labelled = self._settings, self._schedule[0], self._tracker.labelled
        labels = int(schedule["labels"])
        self._training = self._training.with_rows(labelled, labelled.latest()[schedule["fitted_at"] - labels :])
        self._tree = DecisionTree.fit(self._training, self._training.latest(), settings.tree)
        schedule["fitted_at"] = labels
        schedule["trainings"] += labels >= settings.training_size
        self._schedule_refit()

    def _schedule_refit(self) -> None:
        schedule, size = self._schedule[0], self._settings.training_size
        if schedule["fitted_at"] < size:
            # Smaller trees serve until the first training set is full.
            schedule["due_at"] = min(max(1, 2 * schedule["fitted_at"]), size)
        else:
            schedule["due_at"] = schedule["fitted_at"] + size if self._settings.periodic else NEVER
        schedule["due_at"] = max(schedule["due_at"], schedule["labels"] + 1)

    def state(self) -> Tree:
        return LAYOUT.dump((self._tree, self._schedule, self._tracker.trimmed(), self._training.trimmed()))

    def restore(self, state: Tree) -> None:
        loaded = LAYOUT.load(state, (None, None, self._tracker, self._training))
        self._tree, self._schedule, self._tracker, self._training = loaded
        self._schedule_refit()

    def erase(self, erasure: Erasure) -> None:
        self._tracker, self._training = erased((self._tracker, self._training), erasure)

    def gauges(self) -> dict[str, float]:
        schedule = self._schedule[0]
        return {
            "concept": int(schedule["concept"]),
            "concepts": 1,
            "trainings": int(schedule["trainings"]),
            "training_rows": len(self._training.latest()),
        }


@kernel
def _run_steps(
    batch: StepBatch,
    start: int,
    stop: int,
    tree: DecisionTree,
    tracker: ErrorTracker,
    training: RowLog,
    schedules: Array,
) -> int:
    """Returns the next step to run. Stops early for a new status, a refit that is due, or room."""
    schedule, status = schedules[0], tracker.counts[0].status
    for index in range(start, stop):
        step = batch.steps[index]
        leaf = leaf_of(tree, batch, step)
        if step.kind == PREDICT:
            serve_leaf(tree, leaf, batch, index, schedule.concept)
            ask_evenly(batch, index)
            continue
        if not has_room(tracker.labelled, step):
            return index
        if step.is_correction:
            correct_label(training, step)
        else:
            schedule.labels += 1
        predicted = class_of(tree, leaf) if schedule.trainings > 0 else NO_CLASS
        if track_label(tracker, batch, step, predicted) != status or schedule.labels >= schedule.due_at:
            return index + 1
    return stop
