"""Kmieciak and Stefanowski (2011): a tree that finds drift without labels, then requests some and is refitted.

It goes round three phases: collecting a training set, watching the leaf statistic, and delaying after an alarm.
"""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from stream_app.core.compiled import Array, Record, single
from stream_app.core.erasure import Erasure, erased
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.rows import Shape
from stream_app.core.state.layout import (
    dump,
    load,
)
from stream_app.core.state.packing import Tree
from stream_app.core.steps import LEARN, StepBatch
from stream_app.core.strategy import Change, PastRequest, Traits
from stream_app.settings.strategies.trees import LeafShiftSettings
from stream_app.strategies.alarms.moved_features import moved_between
from stream_app.strategies.papers.detectors.leaf_statistic import LeafStatistic
from stream_app.strategies.papers.leaf_shift_steps import (
    COLLECTING,
    DELAYING,
    NO_ALARM,
    ROUND,
    WATCHING,
    LeafShiftArrays,
    request_past,
    run_steps,
)
from stream_app.strategies.papers.learners.decision_tree import DecisionTree
from stream_app.strategies.row_log import RowLog

Reports = list[Change | PastRequest]


class LeafShift:
    traits: ClassVar[Traits] = Traits(asks_about_past=True, indicators=("leaf distance", "expected loss"))
    slots_by_position: Callable[[int, Array], Array]

    def __init__(self, settings: LeafShiftSettings, seed: int, max_bytes: int) -> None:
        self._settings = settings
        size, tree = settings.training_size, DecisionTree.create()
        self._min_answers = min(settings.min_answers, size)
        # With no old tree to serve meanwhile, the first round fits one from its first label on.
        first = single(ROUND, phase=COLLECTING, countdown=settings.patience, unrequested=size, missing=size, fit_at=1)
        first["began_position"] = NO_ALARM
        # The previous training set is kept too, to say what moved.
        labelled = RowLog.create(max(settings.most_rows, 2 * size))
        self._arrays = LeafShiftArrays(
            tree, LeafStatistic.create(tree, settings.trend, size), first, RowLog.create(size), labelled
        )

    @property
    def _round(self) -> Record:
        return self._arrays.rounds[0]

    def reserve(self, shape: Shape) -> None:
        """A tree is as large as its training set makes it."""

    def run(self, batch: StepBatch, start: int, stop: int) -> Reports:
        reports: Reports = []
        while start < stop:
            start, needs_decision = run_steps(batch, start, stop, self._arrays)
            if needs_decision:
                reports += self._decide(batch, start - 1)
            elif start < stop:
                self._make_room(batch.steps[start])
        return reports

    def _make_room(self, step: Record) -> None:
        if step["kind"] == LEARN:
            self._arrays = self._arrays._replace(labelled=self._arrays.labelled.with_room(step))
        else:
            self._arrays = self._arrays._replace(recent=self._arrays.recent.with_room(step))

    def _decide(self, batch: StepBatch, index: int) -> Reports:
        if batch.steps[index]["kind"] == LEARN:
            return self._train(index)
        if self._round["phase"] == COLLECTING:
            return self._stop_waiting(index)
        if self._round["phase"] == WATCHING and len(self._arrays.tree.sizes) > 1:
            return self._raise_alarm(batch, index)
        # The delay is over, or the patience with a tree of one leaf, whose statistic can never move.
        return self._open_round(batch, index)

    def _raise_alarm(self, batch: StepBatch, index: int) -> Reports:
        present, concept = self._round, int(self._round["concept"])
        began = int(batch.steps[index]["position"]) - self._settings.trend.horizon + 1
        present["phase"], present["countdown"] = DELAYING, self._settings.delay_period
        present["began_position"], present["missing"] = began, 0
        warning = Change(index, "warning", "inputs", concept, concept, began_position=began)
        return [warning, *self._open_round(batch, index)] if present["countdown"] == 0 else [warning]

    def _open_round(self, batch: StepBatch, index: int) -> Reports:
        """The new training set is the latest instances: take the labels that have come, and request the others."""
        present, size, recent = self._round, self._settings.training_size, self._arrays.recent
        window = recent.latest()
        answered, unanswered = window[window["label"] != NO_CLASS], window[window["label"] == NO_CLASS]
        slots = self.slots_by_position(int(batch.steps[index]["model"]), unanswered["position"])
        is_granted = np.zeros(len(slots), np.bool_)
        self._arrays = self._arrays._replace(labelled=self._arrays.labelled.with_rows(recent, answered))
        request_past(batch, index, slots, is_granted)
        present["phase"], present["countdown"], present["is_overdue"] = COLLECTING, self._settings.patience, False
        present["first_position"] = window["position"][0]
        present["gathered"], present["missing"], present["fit_at"] = len(answered), size - len(answered), size
        present["unrequested"] = present["missing"] - np.count_nonzero(is_granted)
        if present["missing"] == 0:
            return self._train(index)
        return [PastRequest(index, slot) for slot in slots[is_granted].tolist()]

    def _stop_waiting(self, index: int) -> Reports:
        present = self._round
        present["is_overdue"] = True
        if present["gathered"] >= self._min_answers:
            return self._train(index)
        present["countdown"], present["unrequested"] = self._settings.patience, present["missing"]
        present["fit_at"] = min(present["fit_at"], self._min_answers)
        return []

    def _train(self, index: int) -> Reports:
        """Fit a tree on what has come. Answers after that refit it each time that they double its set."""
        settings, present, labelled = self._settings, self._round, self._arrays.labelled
        gathered = int(present["gathered"])
        entries = labelled.latest()[-(gathered if settings.training_set == "limited" else settings.most_rows) :]
        # Windows can overlap, and answers come in any order.
        entries = entries[np.unique(entries["position"], return_index=True)[1]]
        tree = DecisionTree.fit(labelled, entries, settings.tree)
        statistic = LeafStatistic.create(tree, settings.trend, settings.training_size)
        self._arrays = self._arrays._replace(tree=tree, statistic=statistic)
        present["fit_at"] = min(2 * gathered, settings.training_size)
        present["unrequested"] = min(present["unrequested"], present["missing"])
        has_enough = present["missing"] == 0 or (present["is_overdue"] and gathered >= self._min_answers)
        return self._end_collecting(index) if present["phase"] == COLLECTING and has_enough else []

    def _end_collecting(self, index: int) -> Reports:
        present, labelled = self._round, self._arrays.labelled
        began = int(present["began_position"])
        present["phase"], present["countdown"], present["began_position"] = WATCHING, self._settings.patience, NO_ALARM
        present["trainings"] += 1
        if began == NO_ALARM:
            return []
        present["concept"] += 1
        concept, entries = int(present["concept"]), labelled.latest()
        earlier, gathered = np.split(entries, [len(entries) - present["gathered"]])
        changed = moved_between(labelled, earlier[-self._settings.training_size :], gathered)
        return [Change(index, "drift", "inputs", concept - 1, concept, "new", began, changed=changed)]

    def state(self) -> Tree:
        arrays = self._arrays
        return dump(arrays._replace(recent=arrays.recent.trimmed(), labelled=arrays.labelled.trimmed()))

    def restore(self, state: Tree) -> None:
        arrays = load(state, self._arrays)
        self._arrays = arrays._replace(statistic=arrays.statistic.with_horizon(self._settings.trend.horizon))

    def erase(self, erasure: Erasure) -> None:
        self._arrays = erased(self._arrays, erasure)

    def gauges(self) -> dict[str, float]:
        return {
            "concept": int(self._round["concept"]),
            "concepts": 1,
            "trainings": int(self._round["trainings"]),
            "training_rows": int(self._arrays.tree.sizes.sum()),
        }
