"""A shard's work between two windows: when to take a snapshot, its next slice, and erasing."""

from collections.abc import Callable

from stream_app.engine.engine import Engine
from stream_app.kafka.completeness import now_in_milliseconds
from stream_app.kafka.pacing import LONG_SLICE_SECONDS, WindowSize
from stream_app.kafka.state_topic.segment_cache import SegmentCache
from stream_app.kafka.state_topic.writer import SnapshotCost, StateWriter

MOST_NEW_BYTES = 256 << 20  # of segments since the last snapshot, as what they replace stays on disk until the next
FEW_MODELS = 16  # that a window may have to copy before it changes them


class Maintenance:
    def __init__(
        self, engine: Engine, writer: StateWriter, disk: SegmentCache, report: Callable[[SnapshotCost], None]
    ) -> None:
        self._engine, self._writer, self._disk, self._report = engine, writer, disk, report
        self.wants_snapshot = False  # however short the journal is

    def advance(self, window_size: WindowSize) -> bool:
        """Does one short step, and tells whether there was any to do."""
        if self._writer.snapshot:
            self._continue(window_size.slice_seconds)
        elif self.wants_snapshot or self._writer.is_snapshot_due or self._disk.new_bytes > MOST_NEW_BYTES:
            if self._begin() > FEW_MODELS:
                window_size.start_small()
        else:
            has_erased = self._engine.erase_some(now_in_milliseconds())
            self.wants_snapshot = bool(has_erased)
            return has_erased is not None
        return True

    def finish(self) -> None:
        """Leaves no journal."""
        while self._writer.snapshot:
            self._continue()
        if self._writer.has_journal or self.wants_snapshot:
            self.write_whole()

    def write_whole(self) -> None:
        self._begin()
        while self._writer.snapshot:
            self._continue()

    def _begin(self) -> int:
        self.wants_snapshot, self._disk.new_bytes = False, 0
        return self._writer.begin_snapshot(self._engine).capture.unread_models

    def _continue(self, seconds: float = LONG_SLICE_SECONDS) -> None:
        if cost := self._writer.continue_snapshot(seconds):
            self._disk.snapshot_committed(self._writer.stored.manifest)
            self._report(cost)
