"""Lets new models and classes in, up to their bounds."""

from typing import Any

import numpy as np
import xxhash

from stream_app.core.compiled import Array, grown
from stream_app.core.compiled.hashing import ABSENT, enter, look_up, new_table, with_room
from stream_app.core.instance_records import NO_CLASS
from stream_app.core.state.layout import (
    Count,
    Fields,
    Json,
    require,
)
from stream_app.core.state.packing import Tree
from stream_app.engine.memory.join import ADMITTED, NO_MODEL
from stream_app.engine.models.directory import CODE, KINDS, MODEL, STATUSES, Directory, NameHashes, admit, code_key
from stream_app.engine.outputs import Refusal
from stream_app.events.batch import ACCEPTED, INSTANCE, REJECTED, Batch, Instances, Labels
from stream_app.events.columns import Names
from stream_app.settings.topology import Topology

LAYOUT = Fields(directory=Directory, models=Json(list[str]), classes=Json(list[str]), refused=Json(dict[str, Count]))


def _hash(name: str) -> Any:
    return np.uint64(xxhash.xxh3_64_intdigest(name.encode()) | 1)


def _hashes(names: list[str]) -> Array:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, map(str.encode, names)), np.uint64, len(names)) | np.uint64(1)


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
        self.refused = {"max_models": 0, "max_classes": 0}
        self._prepared: dict[type, tuple[Any, NameHashes]] = {}

    def admit(self, batch: Batch) -> tuple[Array, list[Refusal]]:
        """Each event's model and code, and the events that a bound keeps out."""
        names = self._name_hashes(batch.instances), self._name_hashes(batch.labels)
        admitted, refusals, at = np.empty(len(batch.events), ADMITTED), [], 0
        while (at := admit(self.directory, *names, batch.events, admitted, at)) < len(batch.events):
            kind, row, _, partition, offset = batch.events[at].item()
            table = batch.instances if kind == INSTANCE else batch.labels
            classes, model = _classes_of(table), int(admitted[at]["model"])
            if model == ABSENT:
                bound = "max_models" if self.model(table.models.names[table.models.codes[row]]) == ABSENT else None
            else:
                bound = "max_classes" if self.code(model, classes.names[classes.codes[row]]) == ABSENT else None
            if bound is None:
                continue
            self.refused[bound] += 1
            if bound == "max_classes" and kind == INSTANCE:
                # Only its carried prediction is one class too many.
                self.directory.intake[kind, ACCEPTED] += 1
            else:
                self.directory.intake[kind, REJECTED] += 1
                admitted[at] = (NO_MODEL, NO_CLASS)
                detail = f"There are already {getattr(self._bounds, bound):,}, which is the limit models.{bound}."
                refusals.append(Refusal(kind, partition, offset, bound.replace("max", "too_many"), detail, None, at))
            at += 1
        return admitted, refusals

    def find(self, name: str) -> int:
        return look_up(self.directory.table, _hash(name))

    def model(self, name: str) -> int:
        """The model's number, new if need be; ABSENT past the bound."""
        number = self.find(name)
        if number == ABSENT and len(self.model_names) < self._bounds.max_models:
            number = len(self.model_names)
            self.model_names.append(name)
            self._enter(_hash(name), number)
            self._set_silence(number)
        return number

    def code(self, model: int, name: str, *, always: bool = False) -> int:
        """The class's code, new if need be; ABSENT past the bound."""
        key = np.uint64(code_key(model, _hash(name)))
        code = look_up(self.directory.table, key)  # type: ignore[arg-type]
        if code == ABSENT and (always or self.directory.models[model]["codes"] < self._bounds.max_classes):
            code = len(self.class_names)
            self.class_names.append(name)
            self.directory.models[model]["codes"] += 1
            self._enter(key, code, classes=int(self.directory.models[model]["codes"]))
            self.directory.codes[code] = (model, NO_CLASS)
        return code

    def classes_of(self, model: int) -> list[str]:
        """The classes that the model has learned, by their number."""
        codes = self.directory.class_codes[model, : self.directory.models[model]["classes"]]
        return [self.class_names[code] for code in codes.tolist()]

    def renumber(self, model: int, names: list[str]) -> None:
        codes = [self.code(model, name, always=True) for name in names]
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
        for model in range(len(self.model_names)):
            self._set_silence(model)

    def _set_silence(self, model: int) -> None:
        if self._silence is not None:
            code = self.code(model, self._silence, always=True)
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
            names = NameHashes(table.status, models.codes, _hashes(models.names), classes.codes, _hashes(classes.names))
            prepared = self._prepared[type(table)] = table, names
        return prepared[1]
