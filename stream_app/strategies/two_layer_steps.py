"""The two-layer strategy between rare events: the in-control and warning branches of Algorithm 2."""

from collections.abc import Callable
from typing import Any, NamedTuple

from stream_app.compiled import Array, Record, inline_kernel, kernel
from stream_app.concepts.referees import coach
from stream_app.detectors.error_watch import ErrorWatch, watch_label
from stream_app.detectors.interface import IN_CONTROL
from stream_app.labelling.sampling import ask_evenly
from stream_app.learners.interface import Learner
from stream_app.learners.naive_bayes import NaiveBayes
from stream_app.memory.row_log import RowLog, append, has_room, note_label
from stream_app.memory.tickets import NO_CLASS
from stream_app.strategies.work import PREDICT, Work, serve


class Control(NamedTuple):
    """Layer 2."""

    concept: int
    referee: NaiveBayes  # has no room where nothing is reused
    watch: ErrorWatch
    recent: RowLog  # the latest instances, for the referees' vote


def for_learner(function: Any, learner: Learner) -> Callable[..., Any]:
    """A kernel itself, or its Python source for a learner that cannot be compiled."""
    return function if isinstance(learner, tuple) else function.py_func


@kernel
def run_steps(
    work: Work, start: int, stop: int, learner: Learner, control: Control, probabilities: Array
) -> tuple[int, bool]:
    """Returns the next step to run, and whether the last one changed the status. Stops early for that, or for room."""
    for index in range(start, stop):
        step = work.steps[index]
        if not _has_room(control, step):
            return index, False
        predicted = learner.predict(work, step, step["classes"], probabilities)
        if step["kind"] == PREDICT:
            _answer(work, index, control, predicted, probabilities)
            continue
        before = control.watch.tally[0]["status"]
        status = _supervise(work, step, control, predicted, probabilities)
        if status == IN_CONTROL:
            learner.learn(work, step, step["label"])
        if status != before:
            return index + 1, True
    return stop, False


@kernel
def teach(learner: Learner, rows: RowLog, entries: Array) -> None:
    for entry in entries:
        learner.learn(rows, entry, entry["label"])


@inline_kernel
def _has_room(control: Control, step: Record) -> bool:
    return has_room(control.recent, step) if step.kind == PREDICT else has_room(control.watch.labelled, step)


@inline_kernel
def _answer(work: Work, index: int, control: Control, predicted: int, probabilities: Array) -> None:
    step = work.steps[index]
    serve(work, index, probabilities, 0 if predicted == NO_CLASS else step.classes, control.concept)
    ask_evenly(work, index)
    append(control.recent, work, step, False)


@inline_kernel
def _supervise(work: Work, step: Record, control: Control, predicted: int, scratch: Array) -> int:
    status = watch_label(control.watch, work, step, predicted)
    if control.recent.limit > 0:
        note_label(control.recent, step)
        if status == IN_CONTROL and predicted != NO_CLASS:
            coach(control.referee, work, step, predicted == step.label, scratch)
    return status
