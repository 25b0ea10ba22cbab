"""When each label arrives. A backtest and a feed both follow this one order of events."""

from collections import OrderedDict
from collections.abc import Container, Iterator
from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np

from stream_app.backtest.files.rows import FileRows
from stream_app.backtest.files.source import Document
from stream_app.core.compiled import Array
from stream_app.errors import RepriseError
from stream_app.events.batch import EVENT, LABEL
from stream_app.events.decoding.column_table import ColumnTable
from stream_app.events.decoding.decoder import DEFAULT_MODEL
from stream_app.events.decoding.fields import texts_of
from stream_app.settings.section import MILLISECONDS, parse_duration

END = np.iinfo(np.int64).max
NO_LABELS = ColumnTable({}, 0)


@dataclass(frozen=True)
class Arrival:
    """Which labels arrive, and how late. With neither delay, the file's `label_timestamp` decides, else none."""

    delay_rows: int | None = None
    delay_milliseconds: int | None = None
    share: float = 1.0
    requested: bool = False

    @staticmethod
    def parse(delay: str | int | None = None, labels: str | float = "all") -> Arrival:
        """From the spelling of `--label-delay` and `--labels`."""
        in_rows = delay is not None and str(delay).isdecimal()
        try:
            rows = int(str(delay)) if in_rows else None
            milliseconds = None if delay is None or in_rows else parse_duration(delay)
            if max(rows or 0, milliseconds or 0) > 10**15:
                raise ValueError
        except ValueError:
            raise RepriseError(f"--label-delay takes rows (250) or a duration (90s, 2d), not {delay!r}.") from None
        try:
            share = 1.0 if labels in ("all", "requested") else float(labels)
            if not 0 <= share <= 1:
                raise ValueError
        except ValueError:
            raise RepriseError(f"--labels takes all, requested or a share from 0 to 1, not {labels!r}.") from None
        return Arrival(rows, milliseconds, share, labels == "requested")


MOST_REMEMBERED = 1_000_000  # rows whose labels may still be requested, as they are kept in RAM


class Step(NamedTuple):
    """Events in order. An instance's `row` is in the chunk, a label's in `labels`, and `offset` is the file's row."""

    events: Array
    labels: ColumnTable


class Pending(NamedTuple):
    """Labels on their way, the soonest first."""

    due: Array  # int64: a label arrives before the first instance whose clock is past this
    numbers: Array  # int64
    ids: Array  # these three hold objects, as the file spells them
    models: Array
    classes: Array

    def take(self, rows: Array | slice) -> Pending:
        return Pending(*[column[rows] for column in self])


class Schedule:
    """The clock is the row number, or the time where the delay is one."""

    def __init__(self, arrival: Arrival, columns: Container[str], seed: int, remembered: int = 0) -> None:
        """`columns` are the roles that the file has. Requests may concern the last `remembered` rows."""
        self.arrival, self.remembered = arrival, min(remembered, MOST_REMEMBERED)
        has_delay = arrival.delay_rows is not None or arrival.delay_milliseconds is not None
        self.by_label_time = "label_timestamp" in columns and not has_delay
        if self.by_label_time and "timestamp" not in columns:
            raise RepriseError("The file has a label_timestamp but no timestamp. Pass --time-column or --label-delay.")
        self.by_time = self.by_label_time or arrival.delay_milliseconds is not None
        self.counts_seconds = bool(arrival.delay_milliseconds) and "timestamp" not in columns
        self.undated = 0  # labels whose label_timestamp could not be used
        self.random = np.random.default_rng(seed)
        self.pending = Pending(*np.empty((2, 0), np.int64), *np.empty((3, 0), object))
        self.unasked: OrderedDict[tuple[str, str], tuple[Pending, int]] = OrderedDict()
        self.clock, self.time = -END, 0  # of the last instance

    def steps(self, rows: FileRows, *, singly: bool = False, at_least: int = 1) -> Iterator[Step]:
        """The chunk's events. Call `request` between steps: none holds a row that an answer should come before.

        `singly` is for a model that asks about earlier rows, whose answers may be due at once.
        """
        clocks, count = rows.times if self.by_time else rows.numbers, len(rows.numbers)
        due = self._due(rows, clocks)
        columns = rows.instances.values("id"), rows.instances.values("model"), rows.classes
        labels = Pending(due, rows.numbers, *(np.fromiter(column, object, count) for column in columns))
        has_label = np.not_equal(labels.classes, None) & (labels.classes != "")  # type: ignore[call-overload]
        if self.by_label_time and rows.label_times is not None:
            self.undated += int(np.count_nonzero(has_label & (rows.label_times < clocks)))
        instances = np.zeros(count, EVENT)
        instances["row"], instances["time"], instances["offset"] = np.arange(count), rows.times, rows.numbers
        if not self.arrival.requested:
            self._add(labels.take(has_label & (self.random.random(count) < self.arrival.share)))
            if count:
                yield self._step(instances, clocks)
            return
        self._remember(labels.take(has_label))
        stops = np.minimum.accumulate(np.searchsorted(clocks, due, "right")[::-1])[::-1].tolist()
        start = 0
        while start < count:
            while singly and len(self.pending.due) and self.pending.due[0] < clocks[start]:
                yield self._merged(instances[:0], clocks[:0], clocks[start])
            stop = min(count, max(start + at_least, start + 1 if singly else stops[start]))
            yield self._step(instances[start:stop], clocks[start:stop])
            start = stop

    def last_steps(self) -> Iterator[Step]:
        """The labels that are still on their way when the rows end."""
        while len(self.pending.due):
            yield self._merged(np.zeros(0, EVENT), np.zeros(0, np.int64), END)

    def request(self, requests: list[Document]) -> None:
        """A requested label arrives at the later of now and its usual time."""
        keys = [(request["model"], request["id"]) for request in requests]
        found = [self.unasked.pop(key) for key in keys if key in self.unasked]
        answers = [labels.take(slice(row, row + 1)) for labels, row in found]
        self._add(*(answer._replace(due=np.maximum(answer.due, self.clock)) for answer in answers))

    def describe(self) -> str:
        rows, milliseconds, share, requested = astuple(self.arrival)
        which = "requested labels" if requested else "all labels" if share == 1 else f"{100 * share:g}% of the labels"
        if self.by_label_time:
            return f"{which}, at their label_timestamp"
        if milliseconds:
            unit, size = next((unit, size) for unit, size in reversed(MILLISECONDS.items()) if milliseconds % size == 0)
            return f"{which}, {milliseconds // size:,}{unit} late"
        return f"{which}, {rows:,} rows late" if rows else f"{which}, with no delay"

    def notes(self) -> Iterator[str]:
        if self.counts_seconds:
            yield "The file has no timestamp, so the delay counts one second a row. Name its times with --time-column."
        if self.undated:
            yield f"{self.undated:,} labels have no label_timestamp, or one before their row, and arrived at once."

    def _due(self, rows: FileRows, clocks: Array) -> Array:
        if self.by_label_time and rows.label_times is not None:
            return np.maximum(clocks, rows.label_times)
        return clocks + (self.arrival.delay_milliseconds or self.arrival.delay_rows or 0)

    def _remember(self, labels: Pending) -> None:
        while len(self.unasked) > self.remembered:
            self.unasked.popitem(last=False)
        ids, models = (texts_of(column.tolist(), "", {}) for column in (labels.ids, labels.models))
        for row, (model, id) in enumerate(zip(models, ids, strict=True)):
            self.unasked.setdefault((model or DEFAULT_MODEL, id), (labels, row))

    def _add(self, *more: Pending) -> None:
        self.pending = Pending(*map(np.concatenate, zip(self.pending, *more, strict=True)))
        if (self.pending.due[1:] < self.pending.due[:-1]).any():
            self.pending = self.pending.take(np.argsort(self.pending.due, kind="stable"))

    def _step(self, instances: Array, clocks: Array) -> Step:
        is_quiet = not len(self.pending.due) or self.pending.due[0] >= clocks[-1]
        step = Step(instances, NO_LABELS) if is_quiet else self._merged(instances, clocks, clocks[-1])
        self.clock, self.time = clocks[-1], instances["time"][-1]
        return step

    def _merged(self, instances: Array, clocks: Array, before: int) -> Step:
        """The instances, with the labels that are due before the clock reads `before` in their places."""
        count = int(self.pending.due.searchsorted(before))
        due, numbers, ids, models, classes = self.pending.take(slice(count))
        self.pending = self.pending.take(slice(count, None))
        places = clocks.searchsorted(due, "right")
        at = places + np.arange(count)
        events = np.zeros(len(instances) + count, EVENT)
        kinds = events["kind"]
        kinds[at] = LABEL
        events[kinds != LABEL] = instances
        events["row"][at], events["offset"][at] = np.arange(count), numbers
        events["time"][at] = due if self.by_time else np.concatenate(([self.time], instances["time"]))[places]
        return Step(events, ColumnTable({"id": ids, "model": models, "label": classes}, count))
