"""Turns alarms into events: one for one change, though both the inputs and the labels may find it.

An alarm also starts a burst of label requests, by the model's `sampler`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from stream_app.core.compiled import Array
from stream_app.core.state.layout import Count, Fields, Json
from stream_app.core.strategy import Change
from stream_app.strategies.alarms.error_cusum import WARNING, Rise
from stream_app.strategies.alarms.input_shift import Shift
from stream_app.strategies.alarms.moved_features import moved_between
from stream_app.strategies.row_log import RowLog

REMEMBERED = 128
SAME_CHANGE = 400  # instances: a further shift within them is the same one. More hide a real second shift.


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

    def __iter__(self) -> Iterator[Any]:
        return iter(vars(self).values())

    def from_inputs(self, change: Change, shift: Shift, sampler: Array, must_tell: bool) -> list[Change]:
        began = shift.began_position
        is_sequel, self.last_shift = began - self.last_shift < SAME_CHANGE, began
        is_news = not is_sequel and _is_news(self.by_inputs, self.by_labels, began, began - 64, began + 256)
        return _events(replace(change, began_position=began, changed=shift.changed), sampler, is_news, must_tell)

    def from_labels(
        self, change: Change, rise: Rise, log: RowLog, before: Array, after: Array, sampler: Array, must_tell: bool
    ) -> list[Change]:
        """Labels place a change less exactly: somewhere from the last few entries `before` it to the last `after`."""
        began = int(after["position"].min())
        earliest = int(before["position"][-30:].min(initial=began)) - 32
        is_news = _is_news(self.by_labels, self.by_inputs, began, earliest, int(after["position"].max()))
        changed = moved_between(log, before, after) if is_news or must_tell else []
        change = replace(change, began_position=began, error_before=rise.before, error_after=rise.after)
        return _events(replace(change, changed=changed), sampler, is_news, must_tell)


REPORTER_LAYOUT = Fields(Reporter, by_inputs=Json(list[Count]), by_labels=Json(list[Count]), last_shift=Json(int))


def _events(change: Change, sampler: Array, is_news: bool, must_tell: bool) -> list[Change]:
    sampler["is_bursting"] = True
    if is_news:
        return [change]
    return [replace(change, kind="warning")] if must_tell else []


def _is_news(own: list[int], other: list[int], began: int, earliest: int, latest: int) -> bool:
    if told := [position for position in other if earliest <= position <= latest]:
        other.remove(told[0])
        return False
    own[:] = [*own[-REMEMBERED:], began]
    return True
