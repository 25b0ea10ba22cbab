"""Watches the predictions that instances carry: alarms from their errors and from the inputs, and label requests."""

import math
from typing import ClassVar, NamedTuple

import numpy as np

from stream_app.core.compiled import Array, Record, fast_kernel, single
from stream_app.core.erasure import Erasure, erased
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.rows import Shape
from stream_app.core.state.layout import NOT_STORED, Fields, OrFresh, stored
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
from stream_app.strategies.alarms.inputs.input_test import InputTest, has_room_for, observe_instance
from stream_app.strategies.alarms.label_order import is_fair_sample
from stream_app.strategies.alarms.reporter import REPORTER_LAYOUT, Reporter, Worsening, warning_event
from stream_app.strategies.alarms.served_errors import ServedErrors, observe_served
from stream_app.strategies.labelling.near_copies import RecentRequests
from stream_app.strategies.labelling.uncertainty import SAMPLER_LAYOUT, choose, new_sampler
from stream_app.strategies.row_log import RowLog, append, finds_room

CONCEPT = 1  # the user's model is the only one
KEPT_LABELS = 512  # to say what moved
NEEDS_ROOM, INPUTS_STOPPED, ERRORS_ROSE = range(DRIFT + 1, DRIFT + 4)


@stored(
    cusum=cusum_layout(1),
    threshold=NOT_STORED,
    labelled=RowLog,
    inputs=OrFresh(InputTest),
    errors=OrFresh(ServedErrors),
    sampler=SAMPLER_LAYOUT,
    requests=OrFresh(RecentRequests),
)
class MonitorModel(NamedTuple):
    cusum: Array
    threshold: float
    labelled: RowLog
    inputs: InputTest
    errors: ServedErrors
    sampler: Array
    requests: RecentRequests


LAYOUT = Fields(model=MonitorModel, reported=REPORTER_LAYOUT)


@fast_kernel
def _advance(model: MonitorModel, batch: StepBatch, start: int, stop: int) -> tuple[int, int]:
    """Returns the index of the first step not done, and why it stopped there."""
    for index in range(start, stop):
        step = batch.steps[index]
        if step.kind == PREDICT:
            if not has_room_for(model.inputs, step):
                return index, NEEDS_ROOM
            serve(batch, index, batch.numbers, 0, CONCEPT)
            instance = batch.instance_records[step.slot]
            instance.confidence = confidence = math.nan if instance.carried == NO_CLASS else step.carried_confidence
            choose(
                model.sampler[0],
                model.requests,
                batch,
                index,
                math.nan if math.isnan(confidence) else min(1, 1 / confidence - 1),
            )
            if observe_instance(model.inputs, batch, step):
                return index + 1, INPUTS_STOPPED
        elif step.carried_right >= 0 and not step.is_correction:
            if not finds_room(model.labelled, step):
                return index, NEEDS_ROOM
            is_wrong = step.carried_right == 0
            append(model.labelled, batch, step, is_wrong)
            # Not grouped by confidence: a model that errs more has got worse, even if it is less sure too.
            group = group_of(math.nan, batch.instance_records[step.slot].reason)
            is_fair = is_fair_sample(model.errors.order[0], step)
            verdict = observe_error(model.cusum[0], model.threshold, group, is_wrong, is_fair)
            has_risen = observe_served(model.errors, step, is_wrong, is_fair, False)
            if has_risen and verdict == QUIET and not model.cusum[0].is_warning:
                return index + 1, ERRORS_ROSE
            if verdict != QUIET:
                return index + 1, verdict
    return stop, QUIET


class Monitor:
    traits: ClassVar[Traits] = Traits(serves_carried=True)

    def __init__(self, settings: MonitorSettings, seed: int, max_bytes: int) -> None:
        every, self._reporter, self._shape = settings.false_alarm_every, Reporter(), Shape()
        tests = RowLog.create(KEPT_LABELS), InputTest.create(every), ServedErrors.create(every)
        self._model = MonitorModel(
            single(ERROR_CUSUM), threshold_for(every), *tests, new_sampler(seed), RecentRequests.create()
        )

    def reserve(self, shape: Shape) -> None:
        """Its other arrays grow with the rows themselves."""
        self._model = self._model._replace(requests=self._model.requests.reserved(shape))
        self._model, self._shape = self._model._replace(errors=self._model.errors.with_room(shape.classes)), shape

    def run(self, batch: StepBatch, start: int, stop: int) -> list[Change]:
        changes: list[Change] = []
        while start < stop:
            model = self._model
            start, event = _advance(model, batch, start, stop)
            if event == NEEDS_ROOM and batch.steps[start]["kind"] == PREDICT:
                self._model = model._replace(inputs=model.inputs.with_room(batch.steps[start]))
            elif event == NEEDS_ROOM:
                self._model = model._replace(labelled=model.labelled.with_room(batch.steps[start]))
            elif event == INPUTS_STOPPED:
                changes += self._follow_inputs(start - 1, batch.steps[start - 1])
            elif event in (DRIFT, ERRORS_ROSE):
                changes += self._follow_labels(start - 1, batch.steps[start - 1], event)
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

    def _follow_inputs(self, index: int, step: Record) -> list[Change]:
        model, change = self._model, Change(index, "drift", "inputs", CONCEPT, CONCEPT)
        inputs, changes = self._reporter.after_review(change, model.inputs, self._shape, step, model.sampler)
        self._model = model._replace(inputs=inputs)
        return changes

    def _follow_labels(self, index: int, step: Record, event: int) -> list[Change]:
        model, change = self._model, Change(index, "drift", "labels", CONCEPT, CONCEPT)
        if event == DRIFT:
            rise = rise_of(model.cusum[0])
            before, after = np.split(model.labelled.latest(), [-min(rise.labels, KEPT_LABELS // 2)])
            worsening = Worsening.of_cusum(rise, model.labelled, before, after, self._shape)
        else:
            worsening = Worsening.of_served(model.errors.rise[0], model.labelled, self._shape)
        # The new error rate becomes the baseline, so a model that stays bad is not reported again.
        model.errors.restart(step["seen"], worsening.label)
        if worsening.label is None:
            reset_baseline(model.cusum)
        return self._reporter.from_labels(change, worsening, model.sampler, must_tell=True)
