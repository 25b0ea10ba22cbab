"""Keeps a shard's models: the busy ones ready to run, the idle ones compressed, and their checkpoints."""

import zlib
from collections.abc import Iterator
from functools import partial

from stream_app.core.state.packing import checksum_of, pack, unpack
from stream_app.core.state.parts import Part
from stream_app.engine.models.model import Model
from stream_app.settings.topology import Topology

MOST_IDLED_AT_ONCE = 16  # so that many models going quiet together cause no pause
CHECKPOINT_SPACINGS = (1, 10)
CHECKPOINTS_OF_EACH = 2
PACKED, COMPRESSED = "model", "idle"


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
            self._idle[number] = zlib.compress(pack(self._ready.pop(number).state()), 1)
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

    def parts(self) -> Iterator[Part]:
        for number, model in self._ready.items():
            yield Part(f"{PACKED}/{number}", self._last_used[number], lambda model=model: pack(model.state()))  # type: ignore[misc]
        for number, data in self._idle.items():
            yield Part(f"{COMPRESSED}/{number}", self._last_used[number], partial(bytes, data))
        for checkpoints in self._checkpoints.values():
            yield from checkpoints.values()

    def state(self) -> dict[str, object]:
        by_model = {"last_used": list(self._last_used.items()), "forgotten": list(self._forgotten.items())}
        return {"turn": self._turn, "over": self.over_max_in_memory, **by_model}

    def restore(self, state: dict) -> None:
        self._turn, self._last_used, self.over_max_in_memory = state["turn"], dict(state["last_used"]), state["over"]
        self._forgotten = dict(state["forgotten"])

    def restore_part(self, name: str, data: bytes) -> None:
        kind, number, *version = name.split("/")
        if kind == PACKED:
            self._ready[int(number)] = Model(self._topology, unpack(data))
        elif kind == COMPRESSED:
            self._idle[int(number)] = data
        else:
            self._keep(int(number), int(version[0]), data)

    def _keep(self, number: int, version: int, data: bytes) -> None:
        part = Part(f"checkpoint/{number}/{version}", checksum_of(data), partial(bytes, data))
        self._checkpoints.setdefault(number, {})[version] = part
