"""Keeps a shard's models: the busy ones ready to run, and the others compressed. Which are which changes no result."""

import zlib
from collections.abc import Callable, Iterator
from itertools import islice

from stream_app.core.state.layout import Count, Fields, Json, require
from stream_app.core.state.packing import FORMAT, Tree, format_of, pack, unpack
from stream_app.core.state.parts import Part
from stream_app.core.state.upgrade import read
from stream_app.engine.memory.disk import Disk
from stream_app.engine.models.blobs import Blobs
from stream_app.engine.models.checkpoints import CHECKPOINT, Checkpoints
from stream_app.engine.models.model import Model
from stream_app.engine.models.sizes import ByteCount
from stream_app.errors import StateError
from stream_app.settings.topology import Topology

MOST_IDLED_AT_ONCE = 16  # so that many models going quiet together cause no pause
PACKED, COMPRESSED = "model", "idle"
COUNTED_GAUGES = ("concepts_forgotten", "terms_pruned")

LAYOUT = Fields(
    turn=Json(Count),
    over=Json(Count),
    over_megabytes=Json(Count),
    last_used=Json(list[tuple[Count, Count]]),
    forgotten=Json(list[tuple[Count, float]]),
    pruned=Json(list[tuple[Count, float]]),
)


class ModelCache:
    def __init__(self, topology: Topology, disk: Disk) -> None:
        self._topology, self._settings = topology, topology.models
        self._blobs = Blobs(disk)
        self.checkpoints = Checkpoints(topology, self._blobs)
        self._ready: dict[int, Model] = {}  # the least recently used first
        self._idle: set[int] = set()
        self._last_used: dict[int, int] = {}  # in turns
        self.before_change: Callable[[int], None] | None = None  # set while a snapshot is under way
        self._idle_gauges: dict[str, dict[int, float]] = {name: {} for name in COUNTED_GAUGES}
        self._turn = self._next_sweep = 0
        self._max_bytes = self._settings.max_total_megabytes << 20
        self.ready_total = ByteCount()
        self.over_max_in_memory = self.over_max_bytes = 0

    def prepare(self) -> None:
        """Before a batch, while a DiskError still changes nothing."""
        self._blobs.spill()

    def use(self, number: int) -> Model:
        """The model, made or woken if need be, for a caller that may change it until it uses another."""
        if self.before_change:
            self.before_change(number)
        model = self._ready.pop(number, None)
        if model is None:
            model = self.peek(number)
            self._take_in(number, model)
        if self.ready_total.bytes > self._max_bytes:
            self._make_room()
        self._ready[number], self._last_used[number] = model, self._turn
        return model

    def peek(self, number: int) -> Model:
        if number in self._ready:
            return self._ready[number]
        state = unpack(zlib.decompress(self._blobs.reader(_idle_name(number))())) if number in self._idle else None
        return Model(self._topology, state)

    def replace(self, number: int, model: Model) -> None:
        if self.before_change:
            self.before_change(number)
        if number in self._ready:
            self.ready_total.bytes -= self._ready.pop(number).size
        self._take_in(number, model)
        self._ready[number], self._last_used[number] = model, self._turn
        self.checkpoints.drop_after(number, -1)

    def end_turn(self, events: int) -> None:
        """Count a batch's events, and compress the models that are idle or too many."""
        self._turn += events + 1
        excess = len(self._ready) - self._settings.max_in_memory
        if excess <= 0 and self._turn < self._next_sweep:
            return
        idle_before = self._turn - events - 1 - self._settings.idle_events
        idle = sum(self._last_used[number] < idle_before for number in islice(self._ready, MOST_IDLED_AT_ONCE))
        for number in list(islice(self._ready, max(idle, excess))):
            self._compress(number)
        self.over_max_in_memory += max(0, excess)
        self._next_sweep = self._turn + (0 if idle == MOST_IDLED_AT_ONCE else self._settings.idle_events // 16)

    def ready(self) -> Iterator[Model]:
        return iter(self._ready.values())

    def gauges(self) -> dict[str, float]:
        """The most `concepts` that a ready model keeps, and each of COUNTED_GAUGES over all models."""
        gauges = {number: model.strategy.gauges() for number, model in self._ready.items()}
        return {"concepts": max((it["concepts"] for it in gauges.values()), default=0)} | {
            name: sum((idle | {number: it.get(name, 0) for number, it in gauges.items()}).values())
            for name, idle in self._idle_gauges.items()
        }

    def parts(self) -> Iterator[Part]:
        for number, model in self._ready.items():
            yield Part(f"{PACKED}/{number}", self._last_used[number], lambda model=model: pack(model.state()))  # type: ignore[misc]
        for number in sorted(self._idle):
            yield Part(_idle_name(number), self._last_used[number], self._blobs.reader(_idle_name(number)))
        yield from self.checkpoints.parts()

    def state(self) -> Tree:
        counts, gauges = (self._turn, self.over_max_in_memory, self.over_max_bytes), self._idle_gauges.values()
        return LAYOUT.dump((*counts, list(self._last_used.items()), *(list(it.items()) for it in gauges)))

    def restore(self, state: Tree) -> None:
        self._turn, self.over_max_in_memory, self.over_max_bytes, last_used, *gauges = LAYOUT.load(state)
        self._last_used, self._idle_gauges = dict(last_used), dict(zip(COUNTED_GAUGES, map(dict, gauges), strict=True))

    def restore_part(self, name: str, data: bytes) -> None:
        """An idle model is opened too, so that a fault shows now, and is kept in the present format."""
        match name.split("/"):
            case [kind, number] if kind == PACKED and number.isdecimal():
                model = self._ready[int(number)] = Model(self._topology, read(data, "model"))
                self._take_in(int(number), model)
                if self.ready_total.bytes > self._max_bytes:
                    self._compress(int(number))
            case [kind, number] if kind == COMPRESSED and number.isdecimal():
                packed = _decompressed(data)
                model = Model(self._topology, read(packed, "model"))
                is_current = format_of(packed) == FORMAT and not model.was_scrubbed
                self._blobs.put(_idle_name(int(number)), data if is_current else _compressed(model))
                self._idle.add(int(number))
            case [kind, number, version] if kind == CHECKPOINT and number.isdecimal() and version.isdecimal():
                self.checkpoints.restore(int(number), int(version), data)
            case _:
                raise StateError(f"The snapshot has an unknown part {name!r}.")

    def take_over(self, other: ModelCache, numbers: dict[int, int]) -> None:
        """Copy some of another shard's models, under new numbers."""
        self._turn = 1  # so that a model's next use changes its stamp
        for part in other.parts():
            kind, number, *version = part.name.split("/")
            if (new := numbers.get(int(number))) is not None:
                self._last_used[new] = 0
                self.restore_part("/".join([kind, str(new), *version]), part.read())
        for name, values in other._idle_gauges.items():
            self._idle_gauges[name] |= {numbers[old]: value for old, value in values.items() if old in numbers}

    def finish_restore(self) -> None:
        require(self._last_used.keys() == self._ready.keys() | self._idle, "lacks a model that it lists")
        self._ready = dict(sorted(self._ready.items(), key=lambda item: self._last_used[item[0]]))

    def _take_in(self, number: int, model: Model) -> None:
        self._idle.discard(number)
        self._blobs.drop(_idle_name(number))
        self.ready_total.bytes += model.size
        model.total = self.ready_total

    def _make_room(self) -> None:
        """Once all are of this batch, the latest goes: the batch visits them in order, and again from the first."""
        while self.ready_total.bytes > self._max_bytes and self._ready:
            number: int | None = next(iter(self._ready))
            if self._last_used[number] == self._turn:  # type: ignore[index]
                number = next((it for it in reversed(self._ready) if not self._ready[it].has_hidden_spellings), None)
            if number is None:
                return
            self._compress(number)
            self.over_max_bytes += 1

    def _compress(self, number: int) -> None:
        model = self._ready.pop(number)
        self.ready_total.bytes -= model.size
        gauges = model.strategy.gauges()
        for name, by_model in self._idle_gauges.items():
            by_model.pop(number, None)
            if gauges.get(name):
                by_model[number] = gauges[name]
        self._blobs.put(_idle_name(number), _compressed(model))
        self._idle.add(number)


def _idle_name(number: int) -> str:
    return f"{COMPRESSED}/{number}"


def model_of(part: str) -> int | None:
    """The model that a part of a snapshot belongs to, if any."""
    kind, *rest = part.split("/")
    return int(rest[0]) if kind in (PACKED, COMPRESSED, CHECKPOINT) else None


def _compressed(model: Model) -> bytes:
    return zlib.compress(pack(model.state()), 1)


def _decompressed(data: bytes) -> bytes:
    try:
        return zlib.decompress(data)
    except zlib.error:
        raise StateError("The state is damaged: an idle model cannot be decompressed.") from None
