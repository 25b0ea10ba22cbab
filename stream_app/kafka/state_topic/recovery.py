"""From the state topic to an Engine: the manifest's parts, then the journal since."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain

from stream_app.engine.engine import Engine
from stream_app.engine.memory.segments import FILES
from stream_app.kafka.state_topic import entries
from stream_app.kafka.state_topic.compatibility import as_stored, check_compatible
from stream_app.kafka.state_topic.reader import StateReader
from stream_app.kafka.state_topic.records import CARRIED_ENTRIES, JOURNAL, NO_MANIFEST, Blob, Manifest, Position
from stream_app.kafka.state_topic.segment_cache import SegmentCache
from stream_app.settings.topology import Topology


@dataclass
class Stored:
    """What a shard's partition holds, as far as its next writer must know."""

    manifest: Manifest | None = None
    manifest_offset: int = NO_MANIFEST
    stamps: dict[str, object] = field(default_factory=dict)  # of the Engine's parts when they were stored
    number: int = 0  # of the last journal entry
    positions: list[Position] = field(default_factory=list)
    replaceable: list[Blob] = field(default_factory=list)  # the manifest and everything written since
    replay_seconds: float = 0.0

    @property
    def state_bytes(self) -> int:
        return sum(part.bytes for part in self.manifest.parts.values()) if self.manifest else 0


def recover(
    topology: Topology, reader: StateReader, disk: SegmentCache, progress: Callable[[float], None] = lambda share: None
) -> tuple[Engine, Stored]:
    """`progress` counts the snapshot and the journal as half each."""
    found = reader.manifest()
    if found is None:
        disk.open(None)
        return Engine(topology, disk), without_engine(reader)
    manifest_blob, manifest = found
    check_compatible(manifest.settings, topology)
    needed, carried = disk.open(manifest), {}

    def parts() -> Iterator[tuple[str, bytes]]:
        """The Engine needs its first part before the others."""
        first, *others = needed.items()
        for count, (name, data) in enumerate(chain(reader.parts(dict([first])), reader.parts(dict(others))), 1):
            if name.startswith(CARRIED_ENTRIES):
                carried[manifest.parts[name].blob] = data
            else:
                yield name, data
            progress(count / len(needed) / 2)

    engine = Engine.restore(as_stored(manifest.settings, topology), parts(), disk)
    stamps: dict[str, object] = {part.name: part.stamp for part in engine.parts()}
    start = manifest_blob.manifest_offset
    stored = Stored(manifest, start, stamps, manifest.number, manifest.positions)

    def replay(blob: Blob, data: bytes) -> None:
        stored.number += 1
        if int(blob.number) != stored.number:
            raise reader.damaged(f"journal entry {stored.number}")
        reader.step()
        stored.positions = entries.replay(data, engine)

    started = time.thread_time()
    for blob in list(carried):
        replay(blob, carried.pop(blob))
    for blob, data in reader.blobs(start):
        stored.replaceable.append(blob)
        if blob.kind == JOURNAL and blob.manifest_offset == start:
            replay(blob, data)
            progress((1 + (reader.offset - start) / (reader.end - start)) / 2)
    stored.replay_seconds = time.thread_time() - started
    if engine.topology != topology:
        in_ram = ((part.name, part.read()) for part in engine.parts() if not part.name.startswith(FILES))
        engine = Engine.restore(topology, in_ram, disk)
    return engine, stored


def without_engine(reader: StateReader) -> Stored:
    """Of a partition whose contents are only to be replaced."""
    found, start = reader.manifest(), reader.manifest_offset
    blobs = [blob for blob, _ in reader.blobs(max(0, start))] if reader.end else []
    return Stored(found and found[1], start, replaceable=blobs)
