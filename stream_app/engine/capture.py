"""A snapshot that is read a part at a time, while its Engine goes on."""

from collections import deque
from collections.abc import Callable

from stream_app.core.state.parts import Part
from stream_app.engine.memory.snapshot import PREFIXES
from stream_app.engine.models.cache import model_of
from stream_app.engine.shard_state import ShardState


class Capture:
    """Copy on write: a model is read when it is taken or just before it changes, whichever comes first.

    Short-term memory's parts never change, so the disk only has to keep what is discarded. The rest is read at once.
    """

    def __init__(self, shard: ShardState, is_stored: Callable[[Part], bool]) -> None:
        self._cache = shard.cache
        self._read: deque[tuple[str, bytes]] = deque()
        self._by_model: dict[int, list[Part]] = {}
        self._of_memory: deque[Part] = deque()
        self.stamps: dict[str, object] = {}  # of every part, stored or not
        self.read_bytes = 0  # that wait to be taken
        for part in shard.parts():
            self.stamps[part.name] = part.stamp
            if is_stored(part):
                continue
            if part.name.startswith(PREFIXES):
                self._of_memory.append(part)
            elif (number := model_of(part.name)) is not None:
                self._by_model.setdefault(number, []).append(part)
            else:
                self._keep(part)
        self._cache.before_change = self._read_model

    @property
    def unread_models(self) -> int:
        return len(self._by_model)

    def take(self) -> tuple[str, bytes] | None:
        if not self._read and self._by_model:
            self._read_model(next(reversed(self._by_model)))
        elif not self._read and self._of_memory:
            self._keep(self._of_memory.popleft())
        if not self._read:
            self._cache.before_change = None
            return None
        self.read_bytes -= len(self._read[0][1])
        return self._read.popleft()

    def _read_model(self, number: int) -> None:
        for part in self._by_model.pop(number, ()):
            self._keep(part)

    def _keep(self, part: Part) -> None:
        self._read.append((part.name, part.read()))
        self.read_bytes += len(self._read[-1][1])
