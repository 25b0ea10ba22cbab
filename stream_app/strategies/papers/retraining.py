"""A decision tree refitted on the latest labels, on a schedule or at a drift: Kmieciak and Stefanowski's baselines."""

from typing import ClassVar

import numpy as np

from stream_app.core.compiled import Array, kernel, record, single
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.rows import Shape
from stream_app.core.state.tree import Tree, shaped_like, tree_of
from stream_app.core.steps import PREDICT, StepBatch
from stream_app.core.strategy import Change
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


class Retraining:
    asks_about_past: ClassVar[bool] = False

    def __init__(self, settings: RetrainingSettings, seed: int) -> None:
        self._settings, self._seed = settings, seed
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
        self._tree = DecisionTree.fit(self._training, self._training.latest(), settings.tree, self._seed)
        schedule["fitted_at"] = labels
        if labels < settings.training_size:
            # Smaller trees serve until the first training set is full.
            schedule["due_at"] = min(2 * labels, settings.training_size)
        else:
            schedule["due_at"] = labels + settings.training_size if settings.periodic else NEVER
            schedule["trainings"] += 1

    def state(self) -> Tree:
        return {
            "tree": tree_of(self._tree),
            "schedule": self._schedule,
            "watch": self._tracker.state(),
            "training": tree_of(self._training.trimmed()),
        }

    def restore(self, state: Tree) -> None:
        self._tree = shaped_like(self._tree, state["tree"])
        self._schedule = shaped_like(self._schedule, state["schedule"])
        self._tracker = shaped_like(self._tracker, state["watch"])
        self._training = shaped_like(self._training, state["training"])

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
