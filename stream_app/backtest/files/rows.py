"""A source's rows as the instances and labels of the message contract."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from stream_app.backtest.files.reading import Reading
from stream_app.backtest.files.roles import find_roles, no_such_column
from stream_app.backtest.files.source import HEAD_ROWS, Document, FileReader, RawRows, quoted
from stream_app.backtest.files.times import TimeColumn
from stream_app.core.compiled import Array
from stream_app.events.batch import INSTANCE
from stream_app.events.dead_letters import dead_letter, json_of
from stream_app.events.decoding.column_table import ColumnTable, taken
from stream_app.events.redaction import UNREADABLE, redacted
from stream_app.events.rejections import Rejection
from stream_app.settings.topology import Topology

ROW_MILLISECONDS = 1000


class FileRows(NamedTuple):
    """A chunk of rows. Those that could not be read are in `dead_letters` alone."""

    instances: ColumnTable  # `id` and `features`, and where the file has them `model` and `prediction`
    classes: list[Any]  # None for a row with no label
    numbers: Array  # int64: each row's place in the file, from 0
    lines: Sequence[int]
    times: Array  # int64 milliseconds; never decreasing
    label_times: Array | None  # when each label became known, where the file tells
    dead_letters: list[Document]


class RowReader:
    def __init__(self, source: FileReader, reading: Reading, topology: Topology) -> None:
        self.source, self.id_prefix, self._topology = source, reading.id_prefix, topology
        self.roles, self.ignored = find_roles(source, reading)
        self.used = {role: name for role, name in self.roles._asdict().items() if name in source.names}
        self.count = 0
        self.latest = TimeColumn.MISSING
        self.out_of_order = 0

        chunks = source.chunks({*filter(None, self.roles), *self.ignored})
        first: list[RawRows] = []
        while sum(len(chunk.records) for chunk in first) < HEAD_ROWS and (chunk := next(chunks, None)):
            first.append(chunk)
        self.chunks = chain(first, chunks)
        self.clocks = {
            role: TimeColumn(
                name, [value for chunk in first for value in chunk.column(name)][:HEAD_ROWS], reading.time_format
            )
            for role, name in self.used.items()
            if role.endswith("timestamp")
        }
        head = [one for chunk in first if isinstance(chunk.records, list) for one in chunk.records][:HEAD_ROWS]
        self.quoted_numbers = [] if source.is_flat else _quoted_numbers(head)
        for name in self.ignored:
            if name not in source.names and not any(name in _nested_features(record) for record in head):
                raise no_such_column(source, name, "--ignore")

    def __iter__(self) -> Iterator[FileRows]:
        return (self._rows(chunk) for chunk in self.chunks if chunk.records)

    def notes(self) -> list[str]:
        notes = self.source.notes()
        if self.roles.label and "label" not in self.used and self.count:
            names = quoted(self.source.names)
            notes.append(f"No row has a {self.roles.label!r}. If the class is one of {names}, pass --label-column.")
        if self.out_of_order:
            notes.append(
                f"{self.out_of_order:,} rows are dated before an earlier row, and took that row's time. "
                "Rows are read in the file's order, which should be oldest first."
            )
        return notes

    def dead_letter(self, number: int, line: int, rejection: Rejection, payload: str | Document) -> Document:
        data = payload.encode(errors="surrogateescape") if isinstance(payload, str) else json_of(payload)
        kept = redacted(self._topology, INSTANCE, data, is_mapped=False)
        topic = self._topology.topics.named("instances")
        return dead_letter(topic, 0, number, rejection.reason, f"Line {line}: {rejection.detail}", kept)

    def _rows(self, chunk: RawRows) -> FileRows:
        numbers = np.arange(self.count, self.count + len(chunk.records))
        self.count += len(numbers)
        stamps = {role: clock.milliseconds(chunk) for role, clock in self.clocks.items()}
        letters = [
            self.dead_letter(int(numbers[at]), chunk.lines[at], why, UNREADABLE.decode() if self.ignored else payload)
            for at, (why, payload) in sorted(chunk.bad.items())
        ]
        if chunk.bad:
            good = [at for at in range(len(numbers)) if at not in chunk.bad]
            chunk, numbers = RawRows(taken(chunk.records, good), taken(chunk.lines, good), {}), numbers[good]
            stamps = {role: values[good] for role, values in stamps.items()}
        times = self._in_order(stamps["timestamp"]) if "timestamp" in stamps else numbers * ROW_MILLISECONDS
        return FileRows(
            *self._split(chunk, numbers), numbers, chunk.lines, times, stamps.get("label_timestamp"), letters
        )

    def _in_order(self, stamps: Array) -> Array:
        """A row with no time, or with an earlier one, takes the time of the row before it."""
        times = np.maximum.accumulate(np.maximum(stamps, self.latest))
        self.out_of_order += int(np.count_nonzero((stamps < times) & (stamps != TimeColumn.MISSING)))
        self.latest = times[-1] if len(times) else self.latest
        return np.where(times == TimeColumn.MISSING, self.clocks["timestamp"].first, times)

    def _split(self, chunk: RawRows, numbers: Array) -> tuple[ColumnTable, list[Any]]:
        roles = {role: self._pop(chunk, role, name) for role, name in self.roles._asdict().items()}
        for name in self.ignored:
            chunk.pop(name)
        fields: dict[str, Any] = {"id": self._ids(roles["id"], numbers), "model": roles["model"]}
        carried = [one if isinstance(one, dict) else {"label": one} for one in roles["prediction"] or ()]
        if roles["score"]:
            pairs = zip(carried or [{}] * len(numbers), roles["score"], strict=True)
            carried = [one | {"probabilities": _score(score)} for one, score in pairs]
        if isinstance(chunk.records, ColumnTable) or self.source.is_flat:
            fields |= {"features": chunk.records, "prediction": carried or None}
        else:
            inline = [_pop_prediction(record) if "prediction" in record else None for record in chunk.records]
            features = [self._unwrapped(record) if "features" in record else record for record in chunk.records]
            fields |= {"features": features, "prediction": carried or (inline if any(inline) else None)}
        present = {name: column for name, column in fields.items() if column is not None}
        return ColumnTable(present, len(numbers)), roles["label"] or [None] * len(numbers)

    def _unwrapped(self, record: Document) -> Any:
        """Beside other columns, `features` may also be the name of a plain feature."""
        features = record["features"]
        if not isinstance(features, dict):
            return features if len(record) == 1 else record
        return {key: value for key, value in features.items() if key not in self.ignored} if self.ignored else features

    def _ids(self, given: list[Any] | None, numbers: Array) -> list[Any]:
        if given and None not in given:
            return given
        numbered = list(map(str, numbers.tolist()))
        if self.id_prefix:
            numbered = [self.id_prefix + number for number in numbered]
        return [made if id is None else id for id, made in zip(given, numbered, strict=True)] if given else numbered

    def _pop(self, chunk: RawRows, role: str, name: str | None) -> list[Any] | None:
        """Removes a role's column from the records. None if it has no value."""
        if name is None or (self.source.has_fixed_columns and role not in self.used):
            return None
        values = chunk.pop(name)
        if values.count(None) == len(values):
            return None
        self.used[role] = name
        return values


def _score(cell: Any) -> float | None:
    """From 0 to 1, so a comma can only be the decimal mark."""
    try:
        text = str(cell).strip().replace(",", ".")
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        return None


def _nested_features(record: Document) -> Document:
    features = record.get("features")
    return features if isinstance(features, dict) else {}


def _quoted_numbers(head: list[Document]) -> list[str]:
    """The fields whose values are all whole numbers in quotes."""
    answers: dict[str, bool] = {}
    for record in head:
        for name, value in (_nested_features(record) or record).items():
            if isinstance(value, str):
                answers[name] = answers.get(name, True) and value.isdigit() and (value[0] != "0" or value == "0")
    return [name for name, answer in answers.items() if answer]


def _pop_prediction(record: Document) -> Document | None:
    """A number or a text under that name is a plain feature."""
    return record.pop("prediction") if isinstance(record["prediction"], dict | None) else None
