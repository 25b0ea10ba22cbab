"""Predictions from an exported model that stays as it is."""

import copy
import mmap
import tempfile
import weakref
from collections.abc import Mapping
from itertools import count, repeat
from pathlib import Path
from time import time_ns
from typing import Any

import numpy as np

from stream_app.api import Reprise
from stream_app.core.compiled.references import Unboxed
from stream_app.core.state.layout import STORED_FIELDS
from stream_app.engine.models.exports import open_export
from stream_app.engine.models.model import Model
from stream_app.engine.models.sizes import arrays_in
from stream_app.engine.outputs import Message
from stream_app.errors import RepriseError
from stream_app.settings.topology import Topology

SMALLEST_MAPPED = 1 << 14  # bytes. A smaller array is copied sooner than its pages are mapped.


class Scorer:
    """`data` is a file of `backtest --save` or `models export`, and the other arguments are those of `Reprise`."""

    def __init__(
        self, data: bytes, topology: str | Path | None = None, settings: Mapping[str, Any] | None = None
    ) -> None:
        self._reprise = Reprise(topology, {**(settings or {}), "memory.max_waiting": 1})
        engine = self._reprise.engine
        export, model = open_export(data, engine.topology)
        self._name, self._seen, self._ids = export.name, export.seen, count()
        engine.import_model(data)
        engine.control({"action": "freeze", "model": export.name})
        model.reserve(len(export.classes))
        model.measure()  # or each copy would
        self._copies = _Copies(model, engine.topology)

    def predict(self, features: Any, time: int | None = None, prediction: Any = None) -> Message:
        """What the model would have served next, without an `id`. `prediction` is one that the instance carries.

        Predicting changes a model, if only its histories, so each instance is given a copy.
        """
        self._reprise.engine.rewind_model(self._name, self._copies.new(), self._seen)
        instance = {"id": next(self._ids), "model": self._name, "features": features, "prediction": prediction}
        results = self._reprise.process([instance], [time_ns() // 1_000_000 if time is None else time])
        if results.prediction is None:
            raise RepriseError(results.dead_letters[0]["detail"])
        return {key: value for key, value in results.prediction.items() if key != "id"}


class _Copies:
    """Copies of a model whose large arrays are mapped copy-on-write, so that one costs only the pages it touches."""

    def __init__(self, model: Model, topology: Topology) -> None:
        self._model, self._shared = model, {id(it): it for it in (topology, topology.strategy)}
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts = {}
        for array in arrays_in((model.schema, model.strategy)):
            if array.nbytes >= SMALLEST_MAPPED and array.flags.c_contiguous and not array.dtype.hasobject:
                self._starts[id(array)] = self._file.tell()
                self._file.write(array.tobytes() + bytes(-array.nbytes % mmap.PAGESIZE))
        self._file.write(bytes(1))  # an empty file cannot be mapped
        self._file.flush()
        held = (it.value if isinstance(it, Unboxed) else it for it in (model.schema, *vars(model.strategy).values()))
        self._tuples = [it for it in held if isinstance(it, tuple)]

    def new(self) -> Model:
        """`deepcopy` would take several times as long over the tuples of arrays, so it is given those ready."""
        pages = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_COPY)
        return copy.deepcopy(self._model, self._shared | {id(it): self._copy(it, pages) for it in self._tuples})

    def _copy(self, value: Any, pages: mmap.mmap) -> Any:
        if type(value) is np.ndarray:
            start = self._starts.get(id(value))
            return value.copy() if start is None else np.ndarray(value.shape, value.dtype, pages, start)
        if isinstance(value, tuple):
            parts = zip(value, STORED_FIELDS.get(type(value), repeat(True)), strict=False)
            return tuple.__new__(type(value), [self._copy(it, pages) if is_own else it for it, is_own in parts])
        return copy.deepcopy(value)
