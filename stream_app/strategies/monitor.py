"""Watches the predictions that instances carry: alarms from their errors and from the inputs, and label requests."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from stream_app.core.compiled import Array, single
from stream_app.core.compiled.whole_program import whole
from stream_app.core.erasure import Erasure, erased
from stream_app.core.rows import Shape
from stream_app.core.state.layout import NOT_STORED, Fields, stored
from stream_app.core.state.packing import Tree
from stream_app.core.steps import PREDICT, StepBatch, serve
from stream_app.core.strategy import Change, Traits
from stream_app.settings.strategies.adaptive import MonitorSettings
from stream_app.strategies.alarms.error_cusum import (
    DRIFT,
    ERROR_CUSUM,
    QUIET,
    cusum_layout,
    group_of,
    observe_error,
    reset_baseline,
    rise_of,
    threshold_for,
)
from stream_app.strategies.alarms.input_shift import InputShift, finds_signals, observe_instance
from stream_app.strategies.alarms.reporter import REPORTER_LAYOUT, Reporter, warning_event
from stream_app.strategies.labelling.uncertainty import SAMPLER_LAYOUT, choose, new_sampler
from stream_app.strategies.row_log import RowLog, append, finds_room

CONCEPT = 1  # the user's model is the only one
KEPT_LABELS = 512  # to say what moved
NEEDS_ROOM, INPUTS_SHIFTED = DRIFT + 1, DRIFT + 2


@stored(cusum=cusum_layout(1), threshold=NOT_STORED, labelled=RowLog, inputs=InputShift, sampler=SAMPLER_LAYOUT)
class MonitorModel(NamedTuple):
    cusum: Array
    threshold: float
    labelled: RowLog
    inputs: InputShift
    sampler: Array


LAYOUT = Fields(model=MonitorModel, reported=REPORTER_LAYOUT)


@whole
def _advance(model: MonitorModel, batch: StepBatch, start: int, stop: int) -> tuple[int, int]:
    """Returns the index of the first step not done, and why it stopped there."""
    for index in range(start, stop):
        step = batch.steps[index]
        if step.kind == PREDICT:
            if not finds_signals(model.inputs, step):
                return index, NEEDS_ROOM
            serve(batch, index, batch.numbers, 0, CONCEPT)
            batch.instance_records[step.slot].confidence = confidence = step.carried_confidence
            choose(model.sampler[0], batch, index, math.nan if math.isnan(confidence) else min(1, 1 / confidence - 1))
            if observe_instance(model.inputs, batch, step):
                return index + 1, INPUTS_SHIFTED
        elif step.carried_right >= 0 and not step.is_correction:
            if not finds_room(model.labelled, step):
                return index, NEEDS_ROOM
            is_wrong = step.carried_right == 0
            append(model.labelled, batch, step, is_wrong)
            # Not grouped by confidence: a model that errs more has got worse, even if it is less sure too.
            group = group_of(math.nan, batch.instance_records[step.slot].reason)
            verdict = observe_error(model.cusum[0], model.threshold, group, is_wrong)
            if verdict != QUIET:
                return index + 1, verdict
    return stop, QUIET


class Monitor:
    traits: ClassVar[Traits] = Traits(serves_carried=True)

    def __init__(self, settings: MonitorSettings, seed: int, max_bytes: int) -> None:
        every, self._reporter = settings.false_alarm_every, Reporter()
        labelled, inputs = RowLog.create(KEPT_LABELS), InputShift.create(every)
        self._model = MonitorModel(single(ERROR_CUSUM), threshold_for(every), labelled, inputs, new_sampler(seed))

    def reserve(self, shape: Shape) -> None:
        """Its arrays grow with the rows themselves."""

    def run(self, batch: StepBatch, start: int, stop: int) -> list[Change]:
        changes: list[Change] = []
        while start < stop:
            model = self._model
            start, event = _advance(model, batch, start, stop)
            if event == NEEDS_ROOM and batch.steps[start]["kind"] == PREDICT:
                self._model = model._replace(inputs=model.inputs.with_room(batch.steps[start]))
            elif event == NEEDS_ROOM:
                self._model = model._replace(labelled=model.labelled.with_room(batch.steps[start]))
            elif event == INPUTS_SHIFTED:
                change = Change(start - 1, "drift", "inputs", CONCEPT, CONCEPT)
                changes += self._reporter.from_inputs(change, model.inputs.shifted(), model.sampler, must_tell=False)
            elif event == DRIFT:
                changes += self._follow_labels(start - 1)
            elif event != QUIET:
                changes.append(warning_event(start - 1, event, CONCEPT, model.sampler))
        return changes

    def state(self) -> Tree:
        model = self._model._replace(labelled=self._model.labelled.trimmed(), inputs=self._model.inputs.trimmed())
        return LAYOUT.dump((model, self._reporter))

    def restore(self, state: Tree) -> None:
        self._model, self._reporter = LAYOUT.load(state, (self._model, None))

    def erase(self, erasure: Erasure) -> None:
        self._model = erased(self._model, erasure)

    def gauges(self) -> dict[str, float]:
        return {"concept": CONCEPT, "concepts": 1}

    def _follow_labels(self, index: int) -> list[Change]:
        model, change = self._model, Change(index, "drift", "labels", CONCEPT, CONCEPT)
        rise = rise_of(model.cusum[0])
        before, after = np.split(model.labelled.latest(), [-min(rise.labels, KEPT_LABELS // 2)])
        # The new error rate becomes the baseline, so a model that stays bad is not reported again.
        reset_baseline(model.cusum)
        return self._reporter.from_labels(change, rise, model.labelled, before, after, model.sampler, must_tell=True)
