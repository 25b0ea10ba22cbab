"""From records or documents to tables of instances and labels. Nothing here depends on earlier events."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from stream_app.core.compiled import Array
from stream_app.core.normalisation import class_names
from stream_app.events.batch import NO_TIME, NO_TIMES, REJECTED, SKIPPED, Instances, Labels
from stream_app.events.columns import Names, Texts
from stream_app.events.decoding.carried import CarriedReader
from stream_app.events.decoding.cells import cells_of, keep_cells, name_pattern
from stream_app.events.decoding.column_table import ColumnTable
from stream_app.events.decoding.concatenation import joined
from stream_app.events.decoding.fields import NOTHING, has_values, texts_of, values_at, without
from stream_app.events.decoding.parsing import Parser, parse_records
from stream_app.events.rejections import Rejection
from stream_app.events.transforms import transformed
from stream_app.settings.messages import Identity
from stream_app.settings.topology import Topology

DEFAULT_MODEL = "default"
DEFAULT_ID = Identity().id
WHOLE_MESSAGE = "."
LATEST_TIME = 10**15
RUN_BYTES, RECORD_OVERHEAD, FEWEST_IN_A_RUN = 400_000, 60, 64
NOT_AN_OBJECT = Rejection("not_an_object", "The record must be an object with named fields.")

Keys = Sequence[bytes | None] | None


class Decoded[Table: (Instances, Labels)](NamedTuple):
    table: Table  # a row for every record, whatever its status
    rejections: dict[int, Rejection]  # by row


class _Records:
    """Documents on their way into a table, and the first thing found wrong with each."""

    def __init__(self, documents: Any) -> None:
        self.documents: Any
        self.documents = documents if isinstance(documents, ColumnTable) else list(documents)
        self.rejections: dict[int, Rejection] = {}
        self.tombstones: list[int] = []
        for row in _rows_without_object(documents):
            document, self.documents[row] = documents[row], NOTHING
            if document is None:
                self.tombstones.append(row)
            else:
                self.rejections[row] = document if isinstance(document, Rejection) else NOT_AN_OBJECT

    def texts(self, path: str) -> list[Any]:
        return texts_of(values_at(self.documents, path), path, self.rejections)

    def miss(self, row: int, path: str) -> None:
        self.rejections.setdefault(row, Rejection("missing_field", f"The field {path} is missing, null or empty."))

    def required(self, texts: list[Any], path: str) -> list[Any]:
        if not all(texts):
            for row in [row for row, text in enumerate(texts) if text is None]:
                self.miss(row, path)
                texts[row] = ""
        return texts

    def identities(self, paths: Identity, keys: Keys, default_model: str | None = None) -> tuple[Texts, Names]:
        ids = self.texts(paths.id)
        if keys is not None and paths.id == DEFAULT_ID and not all(ids):
            ids = texts_of([text or key for text, key in zip(ids, keys, strict=True)], paths.id, self.rejections)
        models = Names.of(self.texts(paths.model), default=default_model)
        return Texts.of(self.required(ids, paths.id)), models

    def status(self) -> Array:
        status = np.zeros(len(self.documents), np.int8)
        for row in self.rejections:
            status[row] = REJECTED
        for row in self.tombstones:
            status[row] = SKIPPED
            self.rejections.pop(row, None)
        return status


def _rows_without_object(values: Sequence[Any] | ColumnTable) -> list[int]:
    if isinstance(values, ColumnTable) or set(map(type, values)) <= {dict}:
        return []
    return [row for row, value in enumerate(values) if not isinstance(value, dict)]


class Decoder:
    """Records are read where `messages.*` says; documents always have the default shape."""

    def __init__(self, topology: Topology) -> None:
        self._mapped = topology.messages
        self._keys_are_models = topology.keyed_by_model
        self._standard = type(topology.messages)()
        self._allowed = name_pattern(topology.features.allow) if topology.features.allow else None
        self._ignored = name_pattern(topology.features.ignore)
        self._carried = CarriedReader(topology)
        self._filters = bool(topology.features.allow or topology.features.ignore)

    def instances(
        self, values: Sequence[bytes | None], keys: Keys = None, parse: Parser = orjson.loads
    ) -> Decoded[Instances]:
        return _in_runs(self._instances, self._mapped.instances, values, self._id_keys(keys), parse, self._filters)

    def labels(
        self, values: Sequence[bytes | None], keys: Keys = None, parse: Parser = orjson.loads
    ) -> Decoded[Labels]:
        return _in_runs(self._labels, self._mapped.labels, values, self._id_keys(keys), parse, self._filters)

    def instance_documents(self, documents: Sequence[Any] | ColumnTable) -> Decoded[Instances]:
        """A `Rejection` may stand in for a document that could not be read."""
        return self._instances(_Records(documents), self._standard.instances, None)

    def label_documents(self, documents: Sequence[Any] | ColumnTable) -> Decoded[Labels]:
        return self._labels(_Records(documents), self._standard.labels, None)

    def _id_keys(self, keys: Keys) -> Keys:
        return None if self._keys_are_models else keys

    def _instances(self, records: _Records, paths: Any, keys: Keys) -> Decoded[Instances]:
        ids, models = records.identities(paths, keys, DEFAULT_MODEL)
        cells = cells_of(_features(records, paths), records.rejections)
        if self._filters:
            cells = keep_cells(cells, self._allowed, self._ignored)
        scores = values_at(records.documents, paths.predicted_probabilities)
        carried = self._carried.read(records.texts(paths.predicted_label), scores)
        times = _times(records, paths.time)
        return Decoded(Instances(records.status(), ids, models, cells, carried, times), records.rejections)

    def _labels(self, records: _Records, paths: Any, keys: Keys) -> Decoded[Labels]:
        ids, models = records.identities(paths, keys)
        classes = self._classes(_classes_or_withdrawals(records, paths))
        return Decoded(Labels(records.status(), ids, models, classes), records.rejections)

    def _classes(self, texts: list[Any]) -> Names:
        codes, names = Names.of(texts)
        return Names(codes, class_names(names, self._mapped.class_aliases))


def _in_runs[Table: (Instances, Labels)](
    decode: Callable[..., Decoded[Table]],
    paths: Any,
    values: Sequence[bytes | None],
    keys: Keys,
    parse: Parser,
    filters: bool,
) -> Decoded[Table]:
    """A run's documents stay in the CPU's cache until they are columns, and the next run reuses their memory."""
    size = max(FEWEST_IN_A_RUN, RUN_BYTES // (len(values[0] or b"") + RECORD_OVERHEAD)) if values else 1
    tables: list[Table] = []
    rejections: dict[int, Rejection] = {}
    for start in range(0, max(1, len(values)), size):
        run = slice(start, start + size)
        documents, run_keys = parse_records(values[run], parse), keys and keys[run]
        if paths.transform:
            documents = transformed(paths.transform, documents, run_keys, may_quote=not filters)
        table, rejected = decode(_Records(documents), paths, run_keys)
        tables.append(table)
        rejections |= {start + row: rejection for row, rejection in rejected.items()}
    return Decoded(joined(tables) if len(tables) > 1 else tables[0], rejections)


def _classes_or_withdrawals(records: _Records, paths: Any) -> list[Any]:
    """None for a withdrawal, whatever class it names."""
    texts = records.texts(paths.label)
    if not has_values(values_at(records.documents, paths.withdraw)):
        return records.required(texts, paths.label)
    withdraws = [text in ("true", "1") for text in records.texts(paths.withdraw)]
    texts = records.required(
        ["-" if is_out else text for text, is_out in zip(texts, withdraws, strict=True)], paths.label
    )
    return [None if is_out else text for text, is_out in zip(texts, withdraws, strict=True)]


def _times(records: _Records, path: str) -> Array:
    values = values_at(records.documents, path)
    if not has_values(values):
        return NO_TIMES
    for row, value in enumerate(values):
        if type(value) not in (int, float) or not abs(value) < LATEST_TIME:
            values[row] = NO_TIME
            if value is not None:
                detail = f"The field {path} must be a number of milliseconds since 1970."
                records.rejections.setdefault(row, Rejection("wrong_type", detail))
    return np.array(values, np.int64)


def _features(records: _Records, paths: Any) -> list[Any]:
    if paths.features == WHOLE_MESSAGE:
        features = records.documents
        for path in (paths.id, paths.model, paths.time, paths.predicted_label, paths.predicted_probabilities):
            features = [without(document, path) for document in features]
        return features
    features = values_at(records.documents, paths.features)
    for row in _rows_without_object(features):
        value, features[row] = features[row], NOTHING
        if value is None:
            records.miss(row, paths.features)
        elif isinstance(value, list | tuple | np.ndarray):
            features[row] = {"": value}
        else:
            detail = f"The field {paths.features} must be an object or a list."
            records.rejections.setdefault(row, Rejection("wrong_type", detail))
    return features
