"""Watches the predictions that instances carry: alarms from their errors and from the inputs, and label requests."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from stream_app.core.compiled import Array, single
from stream_app.core.compiled.whole_program import whole
from stream_app.core.rows import Shape
from stream_app.core.state.tree import Tree, shaped_like, tree_of
from stream_app.core.steps import PREDICT, StepBatch, serve
from stream_app.core.strategy import Change
from stream_app.settings.strategies.adaptive import MonitorSettings
from stream_app.strategies.alarms.deduplication import Announced
from stream_app.strategies.alarms.error_cusum import (
    DRIFT,
    QUIET,
    WARNING,
    group_of,
    new_watch,
    observe_error,
    renew,
    rise_of,
)
from stream_app.strategies.alarms.input_shift import InputShift, finds_signals, observe_instance
from stream_app.strategies.alarms.moved_features import moved_between
from stream_app.strategies.labelling.uncertainty import CHOICE, choose
from stream_app.strategies.row_log import RowLog, append, finds_room

CONCEPT = 1  # the user's model is the only one
KEPT_LABELS = 512
NEEDS_ROOM, INPUTS_SHIFTED = DRIFT + 1, DRIFT + 2


class Watched(NamedTuple):
    errors: Array  # one ERROR_RISE
    labelled: RowLog
    inputs: InputShift
    choice: Array


@whole
def _advance(watched: Watched, batch: StepBatch, start: int, stop: int) -> tuple[int, int]:
    """Returns the index of the first step not done, and why it stopped there."""
    for index in range(start, stop):
        step = batch.steps[index]
        if step.kind == PREDICT:
            if not finds_signals(watched.inputs, step):
                return index, NEEDS_ROOM
            serve(batch, index, batch.numbers, 0, CONCEPT)
            batch.instance_records[step.slot].confidence = confidence = step.carried_confidence
            choose(watched.choice[0], batch, index, math.nan if math.isnan(confidence) else min(1, 1 / confidence - 1))
            if observe_instance(watched.inputs, batch, step):
                return index + 1, INPUTS_SHIFTED
        elif step.carried_right >= 0 and not step.is_correction:
            if not finds_room(watched.labelled, step):
                return index, NEEDS_ROOM
            is_wrong = step.carried_right == 0
            append(watched.labelled, batch, step, is_wrong)
            # Not grouped by confidence: a model that errs more has got worse, even if it doubts more too.
            verdict = observe_error(
                watched.errors[0], group_of(math.nan, batch.instance_records[step.slot].reason), is_wrong
            )
            if verdict != QUIET:
                return index + 1, verdict
    return stop, QUIET


class Monitor:
    asks_about_past: ClassVar[bool] = False

    def __init__(self, settings: MonitorSettings, seed: int) -> None:
        self._announced = Announced()
        self._watched = Watched(
            new_watch(settings.false_alarm_every),
            RowLog.create(KEPT_LABELS),
            InputShift.create(settings.false_alarm_every),
            single(CHOICE, chance=seed),
        )

    def reserve(self, shape: Shape) -> None:
        """Its arrays grow with the rows themselves."""

    def run(self, batch: StepBatch, start: int, stop: int) -> list[Change]:
        changes: list[Change] = []
        while start < stop:
            watched = self._watched
            start, event = _advance(watched, batch, start, stop)
            if event == NEEDS_ROOM and batch.steps[start]["kind"] == PREDICT:
                self._watched = watched._replace(inputs=watched.inputs.with_room(batch.steps[start]))
            elif event == NEEDS_ROOM:
                self._watched = watched._replace(labelled=watched.labelled.with_room(batch.steps[start]))
            elif event != QUIET:
                watched.choice["is_bursting"] = event in (WARNING, DRIFT, INPUTS_SHIFTED)
                changes += self._follow_inputs(start - 1) if event == INPUTS_SHIFTED else self._follow(start - 1, event)
        return changes

    def state(self) -> Tree:
        watched = self._watched._replace(
            labelled=self._watched.labelled.trimmed(), inputs=self._watched.inputs.trimmed()
        )
        return {"watched": tree_of(watched), "announced": vars(self._announced)}

    def restore(self, state: Tree) -> None:
        self._watched, self._announced = shaped_like(self._watched, state["watched"]), Announced(**state["announced"])

    def gauges(self) -> dict[str, float]:
        return {"concept": CONCEPT, "concepts": 1}

    def _follow(self, index: int, verdict: int) -> list[Change]:
        if verdict != DRIFT:
            return [Change(index, "warning" if verdict == WARNING else "cleared", "labels", CONCEPT, CONCEPT)]
        errors, log = self._watched.errors, self._watched.labelled
        rise, entries = rise_of(errors[0]), log.latest()
        before, after = np.split(entries, [-min(rise.labels, KEPT_LABELS // 2)])
        # The new error rate becomes the usual one, so a model that stays bad is not announced again.
        renew(errors)
        began = int(after["position"].min())
        is_news = self._announced.is_news_from_labels(before, after)
        kind, changed = "drift" if is_news else "warning", moved_between(log, before, after)
        return [Change(index, kind, "labels", CONCEPT, CONCEPT, "none", began, rise.before, rise.after, changed)]  # type: ignore[arg-type]

    def _follow_inputs(self, index: int) -> list[Change]:
        shift = self._watched.inputs.shifted()
        if not self._announced.is_news_from_inputs(shift.began_position):
            return []
        return [Change(index, "drift", "inputs", CONCEPT, CONCEPT, "none", shift.began_position, changed=shift.changed)]
