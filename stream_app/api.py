"""The Engine for Python programs: messages in and out as dicts, with no broker."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from time import time_ns
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import ValidationError

from stream_app.core.state.layout import (
    Count,
    Fields,
    Json,
    ListOf,
    Values,
)
from stream_app.core.state.packing import Tree, pack
from stream_app.core.state.upgrade import read
from stream_app.engine.engine import Engine
from stream_app.engine.models.exports import is_export
from stream_app.engine.outputs import Message, Refusal
from stream_app.errors import DiskError, RepriseError, StateError
from stream_app.events.batch import EVENT, INSTANCE, LABEL, Batch
from stream_app.events.dead_letters import dead_letter, json_of
from stream_app.events.decoding.decoder import DEFAULT_MODEL, LATEST_TIME, Decoded, Decoder
from stream_app.events.redaction import redacted
from stream_app.settings.loading import load_topology
from stream_app.settings.topology import Topology
from stream_app.state_folder import TemporaryFolder

ROLES = {INSTANCE: "instances", LABEL: "labels"}
SECOND = 1000


LAYOUT = Fields(
    topology=Json(dict[str, Any]),
    offset=Json(Count),
    time=Json(int),
    parts=ListOf(Fields(name=Json(str), data=Values(np.uint8, None))),
)
NOT_SAVED: Any = {"kafka": True, "registry": True, "messages": {role: {"transform"} for role in ROLES.values()}}


class Results(NamedTuple):
    """What would have gone to each output topic."""

    predictions: list[Message]
    drift_events: list[Message]
    label_requests: list[Message]
    dead_letters: list[Message]

    @property
    def prediction(self) -> Message | None:
        """The last prediction. A duplicate or a dead letter has none."""
        return self.predictions[-1] if self.predictions else None


class Reprise:
    """`topology` is a name or a path, and `settings` maps keys to values as `--set` does."""

    _offset: int
    _time: int
    _none: tuple[Decoded[Any], Decoded[Any]]

    def __init__(self, topology: str | Path | None = None, settings: Mapping[str, Any] | None = None) -> None:
        loaded = load_topology(topology, settings or {})
        self._folder = TemporaryFolder(loaded)
        self._start(Engine(loaded, self._folder), offset=0, time=0)

    def predict(self, id: Any, features: Any, model: str = DEFAULT_MODEL, time: int | None = None) -> Results:
        return self.process([{"id": id, "model": model, "features": features}], None if time is None else [time])

    def learn(self, id: Any, label: Any, model: str | None = None, time: int | None = None) -> Results:
        return self.process([{"id": id, "model": model, "label": label}], None if time is None else [time])

    def withdraw(self, id: Any, model: str | None = None, time: int | None = None) -> Results:
        return self.process([{"id": id, "model": model, "withdraw": True}], None if time is None else [time])

    def process(self, messages: Iterable[Any], times: Iterable[int] | None = None) -> Results:
        """Instances and labels in the order that they happened; a label has `label` or `withdraw` and no `features`.

        `times` are milliseconds since 1970. Without them, each instance comes a second after the one before.
        """
        messages = list(messages)
        is_label = [
            isinstance(one, dict) and "features" not in one and ("label" in one or "withdraw" in one)
            for one in messages
        ]
        before, events = (self._offset, self._time), self._events(is_label, times)
        documents: tuple[list[Any], list[Any]] = [], []
        for message, kind in zip(messages, is_label, strict=True):
            documents[kind].append(message)
        instances = self._decoder.instance_documents(documents[INSTANCE]) if documents[INSTANCE] else self._none[0]
        labels = self._decoder.label_documents(documents[LABEL]) if documents[LABEL] else self._none[1]
        try:
            self.engine.erase_some(time_ns() // 1_000_000)
            outputs = self.engine.process(Batch(instances.table, labels.table, events))
        except DiskError:
            self._offset, self._time = before
            raise
        refusals = [*_refusals(events, INSTANCE, instances), *_refusals(events, LABEL, labels), *outputs.dead_letters]
        predictions = list(outputs.predictions.documents()) if len(outputs.predictions) else []
        dead_letters = [self._dead_letter(refusal, messages) for refusal in refusals]
        return Results(predictions, outputs.drift_events, outputs.label_requests, dead_letters)

    def statistics(self, models: int | None = None) -> dict[str, Any]:
        return self.engine.statistics(models)

    def save(self) -> bytes:
        """All of the state, with the topology but for transforms, and `kafka.*` and `registry.*` with their secrets."""
        self.engine.erase_all()
        parts = [(part.name, np.frombuffer(part.read(), np.uint8)) for part in self.engine.parts()]
        topology = self.engine.topology.model_dump(mode="json", exclude=NOT_SAVED)
        return pack(LAYOUT.dump((topology, self._offset, self._time, parts)))

    @classmethod
    def load(
        cls,
        data: bytes,
        state_dir: str | Path | None = None,
        topology: str | Path | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> Self:
        """From `save`, or from an exported model, which alone takes a `topology` and `settings`.

        Its files go where this machine keeps them, or to `state_dir`, and never where the data says.
        """
        place = {"worker.state_dir": str(state_dir)} if state_dir else {}
        if is_export(tree := read(data, "save")):
            loaded = cls(topology, {**(settings or {}), **place})
            loaded.engine.import_model(data)
            return loaded
        if not isinstance(tree, dict) or "parts" not in tree:
            raise StateError("This is not what Reprise.save(), `backtest --save` or `models export` wrote.")
        if topology or settings:
            raise RepriseError("What Reprise.save() wrote has its own topology and settings, and takes no others.")
        return cls._restored(tree, place)

    @classmethod
    def _restored(cls, saved: Tree, place: dict[str, str]) -> Self:
        settings, offset, time, parts = LAYOUT.load(saved)
        try:
            topology = Topology.model_validate(settings)
        except ValidationError as error:
            raise StateError(f"The stored topology is not valid: {error.errors()[0]['msg']}.") from None
        loaded = cls.__new__(cls)
        loaded._folder = TemporaryFolder(load_topology("default", place))
        engine = Engine.restore(topology, ((name, part.tobytes()) for name, part in parts), loaded._folder)
        loaded._start(engine, offset, time)
        return loaded

    def close(self) -> None:
        """Remove its files now, which otherwise go when the object does. It is of no use afterwards."""
        self._folder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self, engine: Engine, offset: int, time: int) -> None:
        self.engine, self._decoder, self._offset, self._time = engine, Decoder(engine.topology), offset, time
        self._none = self._decoder.instance_documents([]), self._decoder.label_documents([])

    def _events(self, is_label: list[bool], times: Iterable[int] | None) -> Any:
        given = None if times is None else list(times)
        if given is not None and len(given) != len(is_label):
            raise RepriseError(f"There are {len(is_label)} messages and {len(given)} times.")
        if given and not -LATEST_TIME < min(given) <= max(given) < LATEST_TIME:
            raise RepriseError("A time must be a number of milliseconds since 1970.")
        events, rows = [], [0, 0]
        for at, kind in enumerate(is_label):
            self._time = self._time + SECOND * (not kind) if given is None else int(given[at])
            events.append((kind, rows[kind], self._time, 0, self._offset + at))
            rows[kind] += 1
        self._offset += len(events)
        return np.array(events, EVENT)

    def _dead_letter(self, refusal: Refusal, messages: list[Any]) -> Message:
        topology, payload = self.engine.topology, refusal.payload
        if refusal.event is not None:
            payload = redacted(topology, refusal.kind, json_of(messages[refusal.event]), is_mapped=False)
        topic = topology.topics.named(ROLES[refusal.kind])
        return dead_letter(topic, refusal.partition, refusal.offset, refusal.reason, refusal.detail, payload)


def _refusals(events: Any, kind: int, decoded: Decoded[Any]) -> list[Refusal]:
    if not decoded.rejections:
        return []
    places = np.flatnonzero(events["kind"] == kind).tolist()
    return [
        Refusal(kind, 0, int(events["offset"][places[row]]), *rejection, None, places[row])
        for row, rejection in sorted(decoded.rejections.items())
    ]
