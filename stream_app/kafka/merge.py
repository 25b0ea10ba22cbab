"""Puts the records of many partitions into one order: by time, then kind, partition and offset.

A record is released only when no partition with backlog can still deliver an earlier one, so a catch-up gives the
order that live traffic had. Nothing here talks to a broker.
"""

from typing import Any, NamedTuple

import numpy as np

from stream_app.core.compiled import Array
from stream_app.events.batch import EVENT, INSTANCE, LABEL
from stream_app.kafka.headers import Headers, bytes_of

UNREAD = -1
CLOCK_SKEW = 60_000  # a timestamp further ahead of this machine's clock is from the future
RECORD_OVERHEAD = 120  # bytes that Python and the columns spend on a record
WINDOW_BYTES = 4 << 20  # of raw records, which may decode to a hundred times their size
UNEVEN_BYTES = 1 << 20  # in a smaller run, each record counts as the mean, which is quicker


class Records(NamedTuple):
    values: list[bytes | None]
    keys: list[bytes | None]
    headers: list[Headers]  # those to pass on; empty unless `messages.headers` names any

    @classmethod
    def empty(cls) -> Records:
        return cls([], [], [])

    def extend(self, more: Records) -> None:
        for own, others in zip(self, more, strict=True):
            own.extend(others)  # type: ignore[attr-defined]


class Merged(NamedTuple):
    """The rows of each kind are in the order of their events."""

    instances: Records
    labels: Records
    events: Array


class Input:
    """One input partition, with the records that have been read from it and not yet merged."""

    def __init__(
        self, kind: int, topic: str, partition: int, offset: int = UNREAD, time: int = 0, history_end: int = 0
    ) -> None:
        self.kind, self.topic, self.partition = kind, topic, partition
        self.read_offset = offset  # everything before it has been read
        self.read_time = self.merged_time = time
        self.history_end = history_end
        self.has_backlog = True
        self.is_stalled = False  # it has kept the others waiting for too long
        self.bytes = 0
        self._runs = [np.empty((3, 0), np.int64)]  # times, offsets and sizes, joined only when they are needed
        self._records = Records.empty()

    def __len__(self) -> int:
        return len(self._records.values)

    @property
    def times(self) -> Array:
        return self._columns()[0]

    @property
    def offsets(self) -> Array:
        return self._columns()[1]

    @property
    def sizes(self) -> Array:
        return self._columns()[2]

    @property
    def next_offset(self) -> int:
        """Where reading must start again after a crash."""
        return int(self._columns()[1, 0]) if len(self) else self.read_offset

    def add(self, records: Records, offsets: Array, timestamps: Array, now: int) -> None:
        times, _, sizes = run = np.empty((3, len(offsets)), np.int64)
        run[:2] = np.where(timestamps > now + CLOCK_SKEW, 0, timestamps), offsets
        times[0] = max(times[0], self.read_time)
        np.maximum.accumulate(times, out=times)
        sizes[:] = RECORD_OVERHEAD + sum(sum(map(len, filter(None, part))) for part in records[:2]) // len(offsets)
        if int(sizes[0]) * len(sizes) > UNEVEN_BYTES:
            sizes[:] = [
                RECORD_OVERHEAD + len(value or b"") + len(key or b"") for value, key in zip(*records[:2], strict=True)
            ]
        if records.headers:
            sizes += [bytes_of(headers) for headers in records.headers]
        self._runs.append(run)
        self._records.extend(records)
        self.bytes += int(sizes.sum())
        self.read_offset, self.read_time = int(offsets[-1]) + 1, int(times[-1])
        self.has_backlog, self.is_stalled = True, False

    def reach_end(self, offset: int) -> None:
        self.read_offset = max(self.read_offset, offset)
        self.has_backlog = self.is_stalled = False

    def take(self, count: int) -> tuple[Records, Array]:
        """The first records, and their offsets."""
        columns = self._columns()
        (times, offsets, sizes), self._runs = columns[:, :count], [columns[:, count:]]
        taken = Records(*(part[:count] for part in self._records))  # type: ignore[arg-type]
        for part in self._records:
            del part[:count]
        self.bytes -= int(sizes.sum())
        self.merged_time = int(times[-1])
        return taken, offsets

    def _columns(self) -> Array:
        if len(self._runs) > 1:
            self._runs = [np.concatenate(self._runs, axis=1)]
        return self._runs[0]


class Merge:
    def __init__(self) -> None:
        self.inputs: list[Input] = []  # in the order that breaks ties

    def include(self, new: Input) -> None:
        self.inputs = sorted([*self.inputs, new], key=lambda source: (source.kind, source.partition))

    def awaited(self) -> Input | None:
        """The input whose next record could come earliest."""
        waited_for = (source for source in self.inputs if source.has_backlog and not source.is_stalled)
        return min(waited_for, key=lambda source: source.read_time, default=None)

    def releasable(self) -> list[int]:
        """For each input, how many records no unread one can come before."""
        awaited = self.awaited()
        if awaited is None:
            return [len(source) for source in self.inputs]
        rank = self.inputs.index(awaited)
        return [
            len(source) and int(source.times.searchsorted(awaited.read_time, "right" if index <= rank else "left"))
            for index, source in enumerate(self.inputs)
        ]

    def take(self, most: int) -> Merged:
        """The events are all history, or none is."""
        offered = [(source, min(n, most)) for source, n in zip(self.inputs, self.releasable(), strict=True) if n]
        if not offered:
            return Merged(Records.empty(), Records.empty(), np.empty(0, EVENT))
        times = np.concatenate([source.times[:count] for source, count in offered])
        order = times.argsort(kind="stable")[:most]
        if sum(source.bytes for source, _ in offered) > WINDOW_BYTES:
            sizes = np.concatenate([source.sizes[:count] for source, count in offered])[order] - RECORD_OVERHEAD
            order = order[: max(1, int(sizes.cumsum().searchsorted(WINDOW_BYTES, "right")))]
        if any(source.next_offset < source.history_end for source, _ in offered):
            is_history = np.concatenate([source.offsets[:count] < source.history_end for source, count in offered])
            order = order[: int((is_history[order] != is_history[order[0]]).argmax()) or len(order)]
        origins = np.repeat(np.arange(len(offered)), [count for _, count in offered])[order]
        events = np.zeros(len(order), EVENT)
        events["time"] = times[order]
        runs: dict[int, list[tuple[Records, Array]]] = {INSTANCE: [], LABEL: []}
        for index, (source, _) in enumerate(offered):
            places = np.flatnonzero(origins == index)
            if len(places):
                records, events["offset"][places] = source.take(len(places))
                events["kind"][places], events["partition"][places] = source.kind, source.partition
                runs[source.kind].append((records, places))
        return Merged(_in_event_order(runs[INSTANCE], events), _in_event_order(runs[LABEL], events), events)


def _in_event_order(runs: list[tuple[Records, Array]], events: Array) -> Records:
    """Joins the records of one kind, and gives each of their events its row."""
    if not runs:
        return Records.empty()
    records, places = runs[0]
    if len(runs) > 1:
        for more, _ in runs[1:]:
            records.extend(more)
        places = np.concatenate([run[1] for run in runs])
        order = places.argsort(kind="stable")
        places, rows = places[order], order.tolist()
        parts: Any = (part and list(map(part.__getitem__, rows)) for part in records)
        records = Records(*parts)
    events["row"][places] = np.arange(len(places))
    return records
