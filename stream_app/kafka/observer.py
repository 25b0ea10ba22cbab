"""What a shard tells those who watch it: the metrics, the web page, the demo."""

from collections import Counter
from typing import Any, NamedTuple

from stream_app.engine.engine import Engine
from stream_app.engine.outputs import Outputs
from stream_app.events.batch import Batch


class Commit(NamedTuple):
    batch: Batch | None  # None for a command
    outputs: Outputs | None  # None for a command that was refused or is another shard's
    dead_letters: list[dict[str, Any]]
    seconds: float  # that the transaction took


class Observer:
    """Hears of committed work only. It is called on the shard's own thread, and holds that shard up meanwhile."""

    def recovering(self, shard: int, share: float) -> None:
        """`share` of the stored state has been read."""

    def recovered(self, shard: int, seconds: float) -> None:
        """The shard starts to serve."""

    def committed(self, shard: int, commit: Commit) -> None:
        """One transaction's events and outputs."""

    def statistics(self, shard: int, statistics: dict[str, Any]) -> None:
        """`Engine.statistics()`, about once a second while it changes."""

    def inspect(self, shard: int, engine: Engine) -> None:
        """About once a second, after `statistics` and `lag`. The Engine may be read until this returns."""

    def lag(self, shard: int, lag: Counter[str]) -> None:
        """Unmerged offsets of each input topic."""

    def state_size(self, shard: int, state_bytes: int) -> None:
        """The size of the snapshot that a recovery has read."""

    def snapshot(self, shard: int, written_bytes: int, state_bytes: int, seconds: float) -> None:
        """A snapshot wrote `written_bytes`, and the whole state now takes `state_bytes`."""

    def released(self, shard: int) -> None:
        """The shard's memory has been dropped, for a hand-over or before a recovery."""
