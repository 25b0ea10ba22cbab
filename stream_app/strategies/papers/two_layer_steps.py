"""The two-layer strategy between rare events: the in-control and warning branches of Algorithm 2."""

from collections.abc import Callable
from typing import Any, NamedTuple

from stream_app.core.compiled import Array, Record, inline_kernel, kernel
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.steps import PREDICT, StepBatch, serve
from stream_app.strategies.labelling.even import ask_evenly
from stream_app.strategies.papers.detectors.error_tracker import ErrorTracker, track_label
from stream_app.strategies.papers.detectors.interface import IN_CONTROL
from stream_app.strategies.papers.learners.interface import Learner
from stream_app.strategies.papers.learners.naive_bayes import NaiveBayes
from stream_app.strategies.papers.referees import train_referee
from stream_app.strategies.row_log import RowLog, append, has_room, note_label


class SecondLayer(NamedTuple):
    """Layer 2."""

    concept: int
    referee: NaiveBayes  # has no room where nothing is reused
    tracker: ErrorTracker
    recent: RowLog  # the latest instances, for the referees' vote


def for_learner(function: Any, learner: Learner) -> Callable[..., Any]:
    """A kernel itself, or its Python source for a learner that cannot be compiled."""
    return function if isinstance(learner, tuple) else getattr(function, "py_func", function)


@kernel
def run_steps(
    batch: StepBatch, start: int, stop: int, learner: Learner, control: SecondLayer, probabilities: Array
) -> tuple[int, bool]:
    """Returns the next step to run, and whether the last one changed the status. Stops early for that, or for room."""
    for index in range(start, stop):
        step = batch.steps[index]
        if not _has_room(control, step):
            return index, False
        predicted = learner.predict(batch, step, step["classes"], probabilities)
        if step["kind"] == PREDICT:
            _answer(batch, index, control, predicted, probabilities)
            continue
        before = control.tracker.counts[0]["status"]
        status = _supervise(batch, step, control, predicted, probabilities)
        if status == IN_CONTROL:
            learner.learn(batch, step, step["label"])
        if status != before:
            return index + 1, True
    return stop, False


@kernel
def train_on(learner: Learner, rows: RowLog, entries: Array) -> None:
    for entry in entries:
        learner.learn(rows, entry, entry["label"])


@inline_kernel
def _has_room(control: SecondLayer, step: Record) -> bool:
    return has_room(control.recent, step) if step.kind == PREDICT else has_room(control.tracker.labelled, step)


@inline_kernel
def _answer(batch: StepBatch, index: int, control: SecondLayer, predicted: int, probabilities: Array) -> None:
    step = batch.steps[index]
    serve(batch, index, probabilities, 0 if predicted == NO_CLASS else step.classes, control.concept)
    ask_evenly(batch, index)
    append(control.recent, batch, step, False)


@inline_kernel
def _supervise(batch: StepBatch, step: Record, control: SecondLayer, predicted: int, scratch: Array) -> int:
    status = track_label(control.tracker, batch, step, predicted)
    if control.recent.limit > 0:
        note_label(control.recent, step)
        if status == IN_CONTROL and predicted != NO_CLASS:
            train_referee(control.referee, batch, step, predicted == step.label, scratch)
    return status
