"""Keeps a shard's models: the busy ones ready to run, the idle ones compressed, and their checkpoints."""

import zlib
from collections.abc import Iterator
from functools import partial

from stream_app.core.erasure import Erasure
from stream_app.core.state.layout import (
    Count,
    Fields,
    Json,
    require,
)
from stream_app.core.state.packing import FORMAT, Tree, checksum_of, format_of, pack, unpack
from stream_app.core.state.parts import Part
from stream_app.core.state.upgrade import read
from stream_app.engine.models.model import Model, new_strategy
from stream_app.errors import StateError
from stream_app.settings.topology import Topology

MOST_IDLED_AT_ONCE = 16  # so that many models going quiet together cause no pause
CHECKPOINT_SPACINGS = (1, 10)
CHECKPOINTS_OF_EACH = 2
PACKED, COMPRESSED, CHECKPOINT = "model", "idle", "checkpoint"

LAYOUT = Fields(
    turn=Json(Count),
    over=Json(Count),
    last_used=Json(list[tuple[Count, Count]]),
    forgotten=Json(list[tuple[Count, float]]),
)


class ModelCache:
    def __init__(self, topology: Topology) -> None:
        self._topology, self._settings = topology, topology.models
        self._ready: dict[int, Model] = {}
        self._idle: dict[int, bytes] = {}
        self._checkpoints: dict[int, dict[int, Part]] = {}  # by model and version
        self._last_used: dict[int, int] = {}  # in turns
        self._forgotten: dict[int, float] = {}  # the concepts that each model had forgotten when it went idle
        self._turn = 0
        self._next_sweep = 0
        self.over_max_in_memory = 0

    def use(self, number: int) -> Model:
        """The model, made or woken if need be, for a caller that may change it."""
        self._last_used[number] = self._turn
        model = self._ready.get(number)
        if model is None:
            model = self._ready[number] = self.peek(number)
            self._idle.pop(number, None)
        return model

    def peek(self, number: int) -> Model:
        if number in self._ready:
            return self._ready[number]
        return Model(self._topology, unpack(zlib.decompress(self._idle[number])) if number in self._idle else None)

    def replace(self, number: int, model: Model) -> None:
        self._ready[number], self._last_used[number] = model, self._turn
        self._idle.pop(number, None)
        self._checkpoints.pop(number, None)

    def end_turn(self, events: int) -> None:
        """Count a batch's events, and compress the models that are idle or too many."""
        self._turn += events + 1
        excess = len(self._ready) - self._settings.max_in_memory
        if excess <= 0 and self._turn < self._next_sweep:
            return
        oldest = sorted(self._ready, key=self._last_used.__getitem__)
        idle_before = self._turn - events - 1 - self._settings.idle_events
        idle = sum(self._last_used[number] < idle_before for number in oldest[:MOST_IDLED_AT_ONCE])
        for number in oldest[: max(idle, excess)]:
            if forgotten := self._ready[number].strategy.gauges().get("concepts_forgotten"):
                self._forgotten[number] = forgotten
            self._idle[number] = _compressed(self._ready.pop(number))
        self.over_max_in_memory += max(0, excess)
        self._next_sweep = self._turn + (0 if idle == MOST_IDLED_AT_ONCE else self._settings.idle_events // 16)

    def sizes(self) -> dict[str, int]:
        return {"ready": len(self._ready), "idle": len(self._idle)}

    def ready(self) -> Iterator[Model]:
        return iter(self._ready.values())

    def concepts(self) -> tuple[float, int]:
        """The most that a ready model keeps, and how many all models have forgotten."""
        gauges = {number: model.strategy.gauges() for number, model in self._ready.items()}
        forgotten = self._forgotten | {number: it.get("concepts_forgotten", 0) for number, it in gauges.items()}
        return max((it["concepts"] for it in gauges.values()), default=0), int(sum(forgotten.values()))

    def checkpoint(self, number: int, version: int) -> None:
        """Keeps the last two checkpoints, and the last two of every tenth."""
        self._keep(number, version, pack(self._ready[number].strategy.state()))
        spacings = [spacing * self._settings.checkpoint_every for spacing in CHECKPOINT_SPACINGS]
        self._checkpoints[number] = {
            kept: part
            for kept, part in self._checkpoints[number].items()
            if any(kept % step == 0 and 0 <= version - kept < CHECKPOINTS_OF_EACH * step for step in spacings)
        }

    def checkpoints(self, number: int) -> list[int]:
        return sorted(self._checkpoints.get(number, ()))

    def roll_back(self, number: int, version: int) -> None:
        """To a checkpoint, or to the untrained model for version 0. Later checkpoints go."""
        kept = self._checkpoints.get(number, {})
        self.use(number).roll_back(unpack(kept[version].read()) if version else None)
        self._checkpoints[number] = {earlier: part for earlier, part in kept.items() if earlier <= version}

    def erase(self, number: int, erasure: Erasure) -> None:
        self.use(number).strategy.erase(erasure)
        for version, part in list(self._checkpoints.get(number, {}).items()):
            strategy = new_strategy(self._topology, unpack(part.read()))
            strategy.erase(erasure)
            self._keep(number, version, pack(strategy.state()))

    def parts(self) -> Iterator[Part]:
        for number, model in self._ready.items():
            yield Part(f"{PACKED}/{number}", self._last_used[number], lambda model=model: pack(model.state()))  # type: ignore[misc]
        for number, data in self._idle.items():
            yield Part(f"{COMPRESSED}/{number}", self._last_used[number], partial(bytes, data))
        for checkpoints in self._checkpoints.values():
            yield from checkpoints.values()

    def state(self) -> Tree:
        by_model = list(self._last_used.items()), list(self._forgotten.items())
        return LAYOUT.dump((self._turn, self.over_max_in_memory, *by_model))

    def restore(self, state: Tree) -> None:
        self._turn, self.over_max_in_memory, *by_model = LAYOUT.load(state)
        self._last_used, self._forgotten = map(dict, by_model)

    def restore_part(self, name: str, data: bytes) -> None:
        """Idle models and checkpoints are opened too, so that a fault shows now, and are kept in the present format."""
        match name.split("/"):
            case [kind, number] if kind == PACKED and number.isdecimal():
                self._ready[int(number)] = Model(self._topology, read(data, "model"))
            case [kind, number] if kind == COMPRESSED and number.isdecimal():
                packed = _decompressed(data)
                model = Model(self._topology, read(packed, "model"))
                self._idle[int(number)] = (
                    data if format_of(packed) == FORMAT and not model.was_scrubbed else _compressed(model)
                )
            case [kind, number, version] if kind == CHECKPOINT and number.isdecimal() and version.isdecimal():
                strategy = new_strategy(self._topology, read(data, "checkpoint"))
                self._keep(int(number), int(version), data if format_of(data) == FORMAT else pack(strategy.state()))
            case _:
                raise StateError(f"The snapshot has an unknown part {name!r}.")

    def finish_restore(self) -> None:
        require(self._last_used.keys() == self._ready.keys() | self._idle.keys(), "lacks a model that it lists")

    def _keep(self, number: int, version: int, data: bytes) -> None:
        part = Part(f"{CHECKPOINT}/{number}/{version}", checksum_of(data), partial(bytes, data))
        self._checkpoints.setdefault(number, {})[version] = part


def _compressed(model: Model) -> bytes:
    return zlib.compress(pack(model.state()), 1)


def _decompressed(data: bytes) -> bytes:
    try:
        return zlib.decompress(data)
    except zlib.error:
        raise StateError("The state is damaged: an idle model cannot be decompressed.") from None
