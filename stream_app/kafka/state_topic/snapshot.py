"""One snapshot on its way to the state topic, in slices between a shard's other transactions."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import repeat

from stream_app.core.state.packing import Tree
from stream_app.core.state.parts import Part
from stream_app.engine.engine import Engine
from stream_app.engine.memory.segments import FILES
from stream_app.kafka.state_topic.records import (
    CARRIED_ENTRIES,
    MANIFEST,
    PART,
    Blob,
    Manifest,
    StoredPart,
    chunks,
)
from stream_app.kafka.state_topic.recovery import Stored

Record = tuple[str, bytes | None]  # a key and a value


class Snapshot:
    """It holds the Engine as it stood after one journal entry. Its manifest also lists the entries written since."""

    def __init__(self, engine: Engine, stored: Stored, end: int, reuses_parts: bool) -> None:
        """`stored` goes on changing."""
        self._stored, self._number, self._replaced = stored, stored.number, stored.replaceable.copy()
        self._replay_seconds = stored.replay_seconds
        self._old = stored.manifest.parts if stored.manifest else {}

        def is_stored(part: Part) -> bool:
            is_same = reuses_parts and stored.stamps.get(part.name) == part.stamp
            return part.name in self._old and (is_same or part.name.startswith(FILES))

        self.capture = engine.capture(is_stored)
        self._written: dict[str, StoredPart] = {}
        self._unsent: deque[Record] = deque()  # the rest of one part
        self._carried: dict[str, StoredPart] = {}
        self._offset = end  # no record yet to be written will lie before it
        self.is_sent = False

    @property
    def written_bytes(self) -> int:
        return sum(part.bytes for part in self._written.values())

    @property
    def segment_bytes(self) -> int:
        return sum(part.bytes for name, part in self._written.items() if name.startswith(FILES))

    def slice(self, end: int, most_bytes: float, seconds: float) -> list[Record]:
        """The next records, to be written at the partition's `end`. Parts count for nothing without their manifest."""
        records: list[Record] = []
        self._offset, deadline = end, time.monotonic() + seconds
        while most_bytes > 0 and (not records or time.monotonic() < deadline) and self._has_more():
            records.append(self._unsent.popleft())
            self._offset, most_bytes = self._offset + 1, most_bytes - len(records[-1][1] or b"")
        return records

    def carry(self, blob: Blob, size: int) -> None:
        """A journal entry that has been committed since the last slice."""
        self._carried[CARRIED_ENTRIES + blob.number] = StoredPart(blob, self._offset, size)

    def conclusion(self, end: int, version: str, settings: Tree) -> tuple[list[Record], Stored]:
        """For one transaction: the tombstones of all that it replaces, and its manifest. Then what is stored."""
        stored, stamps = self._stored, self.capture.stamps
        parts = {name: self._written.get(name) or self._old[name] for name in stamps} | self._carried
        manifest = Manifest(self._number, version, settings, stored.positions, parts)
        data = manifest.packed()
        blob = Blob.of(data, end, MANIFEST, self._number)
        replaced = self._replaced + [part.blob for name, part in self._old.items() if parts.get(name) != part]
        tombstones = zip((key for old in replaced for key in old.keys()), repeat(None))  # noqa: SIM118
        seconds = stored.replay_seconds - self._replay_seconds
        after = Stored(manifest, end, stamps, stored.number, stored.positions, [blob], seconds)
        return [*tombstones, *records_of(blob, data)], after

    def _has_more(self) -> bool:
        if not self._unsent and (part := self.capture.take()):
            name, data = part
            blob = Blob.of(data, self._stored.manifest_offset, PART, self._offset)
            self._written[name] = StoredPart(blob, self._offset, len(data))
            self._unsent.extend(records_of(blob, data))
        self.is_sent = not self._unsent
        return not self.is_sent


def records_of(blob: Blob, data: bytes) -> Iterator[Record]:
    return zip(blob.keys(), chunks(data), strict=True)
