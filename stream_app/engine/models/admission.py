"""Lets new models and classes in, up to their bounds."""

from typing import Any

import numpy as np
import xxhash

from stream_app.core.compiled import Array, grown
from stream_app.core.compiled.hashing import ABSENT, enter, look_up, new_table, with_room
from stream_app.core.compiled.kernels import unchecked
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.normalisation import composed
from stream_app.core.state.layout import (
    Count,
    Fields,
    Json,
    require,
)
from stream_app.core.state.packing import Tree
from stream_app.engine.models.directory import (
    ADMITTED,
    CODE,
    KINDS,
    MODEL,
    STATUSES,
    Directory,
    NameHashes,
    admit,
    code_key,
)
from stream_app.engine.outputs import Refusal
from stream_app.events.batch import ACCEPTED, INSTANCE, LABEL, REJECTED, TICK, Batch, Instances, Labels
from stream_app.events.columns import NO_NAME, Names, Texts
from stream_app.settings.topology import Topology

LAYOUT = Fields(directory=Directory, models=Json(list[str]), classes=Json(list[str]), refused=Json(dict[str, Count]))


def name_hash(name: str) -> Any:
    return name_hashes([name])[0]


def name_hashes(names: list[str]) -> Array:
    return np.array([xxhash.xxh3_64_intdigest(name.encode()) | 1 for name in names], np.uint64)


def _classes_of(table: Instances | Labels) -> Names:
    return table.carried.labels if isinstance(table, Instances) else table.classes


class Admission:
    def __init__(self, topology: Topology) -> None:
        self._bounds, self._silence = topology.models, topology.labelling.silence_means
        self.directory = Directory(
            new_table(),
            np.zeros(0, MODEL),
            np.zeros(0, CODE),
            np.zeros((0, 0), np.int32),
            np.zeros((KINDS, STATUSES), np.int64),
        )
        self.model_names: list[str] = []
        self.class_names: list[str] = []  # by code
        self.refused = {"max_models": 0}
        self._label_names: tuple[Labels, Texts] | None = None
        self._prepared: dict[type, tuple[Any, NameHashes]] = {}

    def admit(self, batch: Batch) -> tuple[Array, list[Refusal]]:
        """Each event's ADMITTED, and the events that the bound on models keeps out."""
        names = self._name_hashes(batch.instances), self._name_hashes(batch.labels)
        admitted, refusals, at = np.empty(len(batch.events), ADMITTED), [], 0
        admit_from = unchecked(admit)
        while (at := admit_from(self.directory, *names, batch.events, admitted, at, self._is_full)) < len(batch.events):
            kind, row, _, partition, offset = batch.events[at].item()
            models = (batch.instances if kind == INSTANCE else batch.labels).models
            if self.model(models.names[models.codes[row]]) == ABSENT:
                self.refused["max_models"] += 1
                self.directory.intake[kind, REJECTED] += 1
                detail = f"There are already {self._bounds.max_models:,}, which is the limit models.max_models."
                refusals.append(Refusal(kind, partition, offset, "too_many_models", detail, None, at))
                at += 1
        return admitted, refusals

    def admit_every_name(self, batch: Batch) -> None:
        """As format 1 did, whose journal has the codes that came of it. What it refused is taken out of the batch."""
        for kind, row in batch.events[["kind", "row"]].tolist():
            table = batch.instances if kind == INSTANCE else batch.labels
            if kind == TICK or table.status[row] != ACCEPTED:
                continue
            model, (codes, names) = self.model(table.models.names[table.models.codes[row]]), _classes_of(table)
            if model != ABSENT and codes[row] != NO_NAME:
                has_room = self.directory.models[model]["codes"] < self._bounds.max_classes
                if has_room or self._find_code(model, names[codes[row]]) != ABSENT:
                    self.code(model, names[codes[row]])
                    continue
                codes[row] = NO_NAME
            if kind == LABEL:
                table.status[row] = REJECTED

    def class_name(self, batch: Batch, event: int) -> str:
        """A label's class, or an instance's carried prediction."""
        kind, row, *_ = batch.events[event].item()
        codes, names = _classes_of(batch.instances if kind == INSTANCE else batch.labels)
        return names[codes[row]]

    def label_names(self, labels: Labels) -> Texts:
        """In the order that ADMITTED counts them."""
        if self._label_names is None or self._label_names[0] is not labels:
            self._label_names = labels, Texts.of([*labels.models.names, *labels.classes.names])
        return self._label_names[1]

    def find(self, name: str) -> int:
        return look_up(self.directory.table, name_hash(name))

    def model(self, name: str) -> int:
        """The model's number, new if need be; ABSENT past the bound."""
        number = self.find(name)
        if number == ABSENT and not self._is_full:
            number = len(self.model_names)
            self.model_names.append(name)
            self._enter(name_hash(name), number)
            self._set_silence(number)
        return number

    def code(self, model: int, name: str) -> int:
        """The class's code, new if need be. The join keeps the bound."""
        code = self._find_code(model, name)
        if code == ABSENT:
            code = len(self.class_names)
            self.class_names.append(name)
            self.directory.models[model]["codes"] += 1
            self._enter(np.uint64(code_key(model, name_hash(name))), code, int(self.directory.models[model]["codes"]))
            self.directory.codes["model"][code], self.directory.codes["number"][code] = model, NO_CLASS
            self._join_composed(code)
        return code

    def classes_of(self, model: int) -> list[str]:
        """The classes that the model has learned, by their number."""
        codes = self.directory.class_codes[model, : self.directory.models[model]["classes"]]
        return [self.class_names[code] for code in codes.tolist()]

    def renumber(self, model: int, names: list[str]) -> None:
        codes = [self._labelled_code(model, name) for name in names]
        directory = self.directory
        directory.codes["number"][directory.codes["model"] == model] = NO_CLASS
        directory.codes["number"][codes] = range(len(codes))
        directory.class_codes[model, : len(codes)] = codes
        directory.models[model]["classes"] = len(codes)

    def state(self) -> Tree:
        return LAYOUT.dump((self.directory, self.model_names, self.class_names, self.refused))

    def restore(self, state: Tree) -> None:
        self.directory, self.model_names, self.class_names, refused = LAYOUT.load(state)
        self.refused |= refused
        models = min(len(self.directory.models), len(self.directory.class_codes))
        require(len(self.model_names) <= models, "names more models than it holds")
        require(len(self.class_names) <= len(self.directory.codes), "names more classes than it holds")
        for code in range(len(self.class_names)):
            self._join_composed(code)
        for model in range(len(self.model_names)):
            self._set_silence(model)

    def _join_composed(self, code: int) -> None:
        """Format 1 did not normalise classes. Such a class keeps its spelling, and takes the labels of its NFC form."""
        if (name := composed(self.class_names[code])) != self.class_names[code]:
            model = int(self.directory.codes[code]["model"])
            if self._find_code(model, name) == ABSENT:
                self._enter(np.uint64(code_key(model, name_hash(name))), code)

    @property
    def _is_full(self) -> bool:
        return len(self.model_names) >= self._bounds.max_models

    def _find_code(self, model: int, name: str) -> int:
        return look_up(self.directory.table, np.uint64(code_key(model, name_hash(name))))  # type: ignore[arg-type]

    def _labelled_code(self, model: int, name: str) -> int:
        code = self.code(model, name)
        self.directory.models[model]["labelled_codes"] += not self.directory.codes[code]["is_labelled"]
        self.directory.codes[code]["is_labelled"] = True
        return code

    def _set_silence(self, model: int) -> None:
        if self._silence is not None:
            code = self._labelled_code(model, self._silence)
            self.directory.models[model]["silence_code"] = code

    def _enter(self, key: Any, number: int, classes: int = 0) -> None:
        table, models, codes, class_codes, intake = self.directory
        table = with_room(table, len(self.model_names) + len(self.class_names))
        enter(table, key, number)
        models, codes = grown(models, len(self.model_names)), grown(codes, len(self.class_names))
        self.directory = Directory(table, models, codes, grown(class_codes, len(models), classes), intake)

    def _name_hashes(self, table: Instances | Labels) -> NameHashes:
        prepared = self._prepared.get(type(table))
        if prepared is None or prepared[0] is not table:
            models, classes = table.models, _classes_of(table)
            names = NameHashes(
                table.status, models.codes, name_hashes(models.names), classes.codes, name_hashes(classes.names)
            )
            prepared = self._prepared[type(table)] = table, names
        return prepared[1]
