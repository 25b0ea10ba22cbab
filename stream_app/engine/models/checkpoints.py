"""Each model's earlier strategies, which `models rollback` returns to."""

from collections.abc import Buffer, Iterator

from stream_app.core.erasure import Erasure
from stream_app.core.state.packing import FORMAT, Tree, format_of, packed_pieces, unpack
from stream_app.core.state.parts import Part
from stream_app.core.state.upgrade import read
from stream_app.engine.models.blobs import Blobs, Digest
from stream_app.engine.models.model import new_strategy
from stream_app.settings.topology import Topology

CHECKPOINT = "checkpoint"
SPACINGS = (1, 10)
KEPT_OF_EACH = 2


class Checkpoints:
    def __init__(self, topology: Topology, blobs: Blobs) -> None:
        self._topology, self._blobs = topology, blobs
        self._kept: dict[int, dict[int, Digest]] = {}  # by model and version

    def versions(self, number: int) -> list[int]:
        return sorted(self._kept.get(number, ()))

    def state_at(self, number: int, version: int) -> Tree:
        return unpack(self._blobs.reader(_name(number, version))())

    def add(self, number: int, version: int, state: Tree) -> None:
        """Keeps the last two, and the last two of every tenth. The oldest go while they outweigh two full models."""
        self._put(number, version, packed_pieces(state))
        settings = self._topology.models
        spacings, room = [it * settings.checkpoint_every for it in SPACINGS], 2 * settings.max_megabytes << 20
        for kept in reversed(self.versions(number)):
            is_due = any(kept % step == 0 and 0 <= version - kept < KEPT_OF_EACH * step for step in spacings)
            room -= is_due * self._kept[number][kept].size
            if not is_due or (room < 0 and kept != version):
                self._drop(number, kept)

    def drop_after(self, number: int, version: int) -> None:
        for kept in self.versions(number):
            if kept > version:
                self._drop(number, kept)

    def erase(self, number: int, erasures: list[Erasure]) -> None:
        for version in self.versions(number):
            strategy = new_strategy(self._topology, self.state_at(number, version))
            for erasure in erasures:
                strategy.erase(erasure)
            self._put(number, version, packed_pieces(strategy.state()))

    def parts(self) -> Iterator[Part]:
        for number, kept in self._kept.items():
            for version, (checksum, _) in kept.items():
                yield Part(_name(number, version), checksum, self._blobs.reader(_name(number, version)))

    def restore(self, number: int, version: int, data: bytes) -> None:
        """It is opened, so that a fault shows now, and kept in the present format."""
        strategy = new_strategy(self._topology, read(data, "checkpoint"))
        self._put(number, version, [data] if format_of(data) == FORMAT else packed_pieces(strategy.state()))

    def _put(self, number: int, version: int, pieces: list[Buffer]) -> None:
        self._kept.setdefault(number, {})[version] = self._blobs.put(_name(number, version), *pieces)

    def _drop(self, number: int, version: int) -> None:
        del self._kept[number][version]
        self._blobs.drop(_name(number, version))


def _name(number: int, version: int) -> str:
    return f"{CHECKPOINT}/{number}/{version}"
