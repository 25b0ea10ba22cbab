"""Turns alarms into events: one for one change, though the inputs, the errors and a class's recall may all find it.

An alarm also starts a burst of label requests, by the model's `sampler`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from stream_app.core.compiled import Array, Record
from stream_app.core.rows import Shape
from stream_app.core.state.layout import Count, Fields, Json, ListOf, layout_of
from stream_app.core.strategy import Change, Moved
from stream_app.strategies.alarms.error_cusum import WARNING, Rise
from stream_app.strategies.alarms.inputs.input_test import InputTest
from stream_app.strategies.alarms.inputs.review import ReviewContext, Shift, review
from stream_app.strategies.alarms.inputs.routine import PastShift
from stream_app.strategies.alarms.moved_features import moved_between
from stream_app.strategies.alarms.served_errors import OVERALL
from stream_app.strategies.row_log import RowLog

REMEMBERED = 128
SAME_CHANGE = 400  # instances: a further shift within them is the same one. More hide a real second shift.


class Worsening(NamedTuple):
    """A rise in errors. Labels place it less exactly than inputs do: somewhere from `earliest` to `latest`."""

    earliest: int
    began: int
    latest: int
    error_before: float
    error_after: float
    changed: list[Moved]
    label: int | None = None  # the class whose errors these are

    @classmethod
    def of_cusum(cls, rise: Rise, log: RowLog, before: Array, after: Array, shape: Shape) -> Worsening:
        began = int(after["position"].min())
        earliest, latest = int(before["position"][-30:].min(initial=began)) - 32, int(after["position"].max())
        return cls(earliest, began, latest, rise.before, rise.after, moved_between(log, before, after, shape))

    @classmethod
    def of_served(cls, rise: Record, log: RowLog, shape: Shape) -> Worsening:
        series, began, latest, width, before, after = rise.item()
        entries, label = log.latest(), None if series == OVERALL else series - 1
        entries = entries if label is None else entries[entries["label"] == label]
        is_after = entries["position"] >= began
        changed = moved_between(log, entries[~is_after], entries[is_after], shape, by_class=True)
        return cls(began - max(2 * width, latest - began), began, latest, before, after, changed, label)


def warning_event(index: int, verdict: int, concept: int, sampler: Array) -> Change:
    """For a warning window that has opened or closed."""
    sampler["is_bursting"] = verdict == WARNING
    return Change(index, "warning" if verdict == WARNING else "cleared", "labels", concept, concept)


@dataclass
class Reporter:
    """Keeps where the changes began that one kind of evidence has reported, and the other has yet to find.

    A change that has been reported already is dropped, or with `must_tell` becomes a warning.
    """

    by_inputs: list[int] = field(default_factory=list)
    by_labels: list[int] = field(default_factory=list)
    last_shift: int = -SAME_CHANGE
    last_faults: list[str] = field(default_factory=list)  # the faulty features that the last shift named
    last_recall: int = -1  # the latest position at which the last fall in a recall may have begun
    is_reusing: bool = False  # the last change of concept was a reuse
    wrong_votes: int = 0  # in a row: the inputs chose a concept, and the labels did not bear it out
    past_shifts: list[PastShift] = field(default_factory=list)

    def __iter__(self) -> Iterator[Any]:
        return iter(vars(self).values())

    def after_review(
        self, change: Change, inputs: InputTest, shape: Shape, step: Record, sampler: Array
    ) -> tuple[InputTest, list[Change]]:
        """When the input test has stopped at this step. It may be another afterwards."""
        inputs, shift = review(inputs, ReviewContext(shape, self.past_shifts, int(step["event_time"])))
        return inputs, [] if shift is None else self.from_inputs(change, shift, sampler, must_tell=False)

    def from_inputs(self, change: Change, shift: Shift, sampler: Array, must_tell: bool) -> list[Change]:
        """A fault in a feature that has not been named yet is always news."""
        began = shift.began_position
        is_sequel, self.last_shift = began - self.last_shift < SAME_CHANGE, max(began, self.last_shift)
        named = self.last_faults[-REMEMBERED:] if is_sequel else []
        is_unnamed, self.last_faults = not set(shift.faulty) <= set(named), [*named, *shift.faulty]
        is_news = not is_sequel and _is_news(self.by_inputs, self.by_labels, began, began - 64, began + 256)
        change = replace(change, began_position=began, changed=shift.changed)
        return _events(change, sampler, is_news or is_unnamed, must_tell)

    def from_labels(self, change: Change, worsening: Worsening, sampler: Array, must_tell: bool) -> list[Change]:
        earliest, began, latest, before, after, changed, label = worsening
        is_news = began > self.last_recall and _is_news(self.by_labels, self.by_inputs, began, earliest, latest)
        self.last_recall = self.last_recall if label is None else latest
        change = replace(
            change, began_position=began, changed=changed, label=label, error_before=before, error_after=after
        )
        return _events(change, sampler, is_news, must_tell)


REPORTER_LAYOUT = Fields(
    Reporter,
    by_inputs=Json(list[Count]),
    by_labels=Json(list[Count]),
    last_shift=Json(int),
    last_faults=Json(list[str]),
    last_recall=Json(int),
    is_reusing=Json(bool),
    wrong_votes=Json(Count),
    past_shifts=ListOf(layout_of(PastShift)),
)


def _events(change: Change, sampler: Array, is_news: bool, must_tell: bool) -> list[Change]:
    # A recall depends on the thresholds, which must not change what is learned.
    sampler["is_bursting"] |= change.label is None
    if is_news:
        return [change]
    return [replace(change, kind="warning")] if must_tell else []


def _is_news(own: list[int], other: list[int], began: int, earliest: int, latest: int) -> bool:
    if told := [position for position in other if earliest <= position <= latest]:
        other.remove(told[0])
        return False
    own[:] = [*own[-REMEMBERED:], began]
    return True
