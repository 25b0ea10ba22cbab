"""A decision tree refitted on the latest labels, on a schedule or at a drift: Kmieciak and Stefanowski's baselines."""

from typing import ClassVar

import numpy as np

from stream_app.compiled import Array, kernel, record, single
from stream_app.detectors.error_watch import ErrorWatch, watch_label
from stream_app.detectors.interface import OUT_OF_CONTROL
from stream_app.features.rows import Shape
from stream_app.labelling.sampling import ask_evenly
from stream_app.learners.decision_tree import DecisionTree, class_of, leaf_of, serve_leaf
from stream_app.memory.row_log import RowLog, correct_label, has_room
from stream_app.memory.tickets import NO_CLASS
from stream_app.settings.trees import RetrainingSettings
from stream_app.state.tree import Tree, shaped_like, tree_of
from stream_app.strategies.interface import Change
from stream_app.strategies.work import PREDICT, Work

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
        self._watch = ErrorWatch.create(settings.detector, RowLog.create(settings.training_size))
        self._training = RowLog.create(settings.most_rows)

    def reserve(self, shape: Shape) -> None:
        """A tree is as large as its training set makes it."""

    def run(self, work: Work, start: int, stop: int) -> list[Change]:
        changes, schedule = [], self._schedule[0]
        while start < stop:
            watch, status = self._watch, self._watch.status
            start = _run_steps(work, start, stop, self._tree, watch, self._training, self._schedule)
            concept = int(schedule["concept"])
            if watch.status == OUT_OF_CONTROL:
                changes.append(watch.drift(start - 1, concept, concept + 1, is_reuse=False))
                schedule["concept"] += 1
                self._watch = ErrorWatch.create(self._settings.detector, watch.labelled)
            elif watch.status != status:
                changes.append(watch.alert(start - 1, concept))
            if watch.status == OUT_OF_CONTROL or schedule["labels"] >= schedule["due_at"]:
                self._refit()
            if start < stop:
                self._watch = self._watch.with_room(work.steps[start])
        return changes

    def _refit(self) -> None:
        settings, schedule, labelled = self._settings, self._schedule[0], self._watch.labelled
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
            "watch": self._watch.state(),
            "training": tree_of(self._training.trimmed()),
        }

    def restore(self, state: Tree) -> None:
        self._tree = shaped_like(self._tree, state["tree"])
        self._schedule = shaped_like(self._schedule, state["schedule"])
        self._watch = shaped_like(self._watch, state["watch"])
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
    work: Work, start: int, stop: int, tree: DecisionTree, watch: ErrorWatch, training: RowLog, schedules: Array
) -> int:
    """Returns the next step to run. Stops early for a new status, a refit that is due, or room."""
    schedule, status = schedules[0], watch.tally[0].status
    for index in range(start, stop):
        step = work.steps[index]
        leaf = leaf_of(tree, work, step)
        if step.kind == PREDICT:
            serve_leaf(tree, leaf, work, index, schedule.concept)
            ask_evenly(work, index)
            continue
        if not has_room(watch.labelled, step):
            return index
        if step.is_correction:
            correct_label(training, step)
        else:
            schedule.labels += 1
        predicted = class_of(tree, leaf) if schedule.trainings > 0 else NO_CLASS
        if watch_label(watch, work, step, predicted) != status or schedule.labels >= schedule.due_at:
            return index + 1
    return stop
