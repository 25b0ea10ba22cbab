"""Writing a shard's journal, and now and then a snapshot that replaces it."""

import time
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from itertools import repeat

from confluent_kafka import TopicPartition

from stream_app.core.state.packing import Tree
from stream_app.engine.engine import Engine
from stream_app.kafka.ends import Ends
from stream_app.kafka.state_topic import entries
from stream_app.kafka.state_topic.compatibility import stored_settings
from stream_app.kafka.state_topic.records import JOURNAL, MANIFEST, PART, Blob, Manifest, Position, StoredPart, chunks
from stream_app.kafka.state_topic.recovery import Stored
from stream_app.kafka.topics import state_topic
from stream_app.kafka.transactions import Transactions, Writes
from stream_app.settings.topology import Topology

VERSION = version("reprise")
TRANSACTION_BYTES = 32 << 20
JOURNAL_BYTES = 24 << 20  # bounds what a snapshot has to write, and so its pause, when events come fast
WORK_PER_SNAPSHOT = 10  # when the state is large, snapshots are spaced out to take about a tenth of the time
SENDING_SECONDS_PER_BYTE = 2e-9  # about; librdkafka's threads spend it, and this thread's clock misses it


class StateWriter:
    def __init__(self, topology: Topology, shard: int, stored: Stored, transactions: Transactions, ends: Ends) -> None:
        self._topic, self._shard = state_topic(topology), shard
        self._stored, self._transactions, self._ends = stored, transactions, ends
        self._settings = stored_settings(topology)
        self._replay_limit = topology.worker.snapshot_after / 1000
        self._journal_bytes = 0
        self._next_snapshot_at = 0.0  # in this thread's CPU time

    def commit(self, entry: Tree, positions: list[Position], outputs: list[Writes], replay_seconds: float) -> None:
        stored = self._stored
        data = entries.packed(entry, positions)
        blob = Blob.of(data, stored.manifest_offset, JOURNAL, stored.number + 1)
        self._commit([*outputs, self._writes(blob, data)], positions)
        stored.number += 1
        stored.positions = positions
        stored.replaceable.append(blob)
        stored.replay_seconds += replay_seconds
        self._journal_bytes += len(data)

    @property
    def is_manifest_current(self) -> bool:
        """Otherwise a snapshot must come before any journal entry, which is read under its manifest's settings."""
        manifest = self._stored.manifest
        return manifest is not None and (manifest.version, manifest.settings) == (VERSION, self._settings)

    @property
    def has_journal(self) -> bool:
        return self._stored.manifest is None or self._stored.number > self._stored.manifest.number

    @property
    def is_snapshot_due(self) -> bool:
        is_long = self._stored.replay_seconds >= self._replay_limit or self._journal_bytes >= JOURNAL_BYTES
        return is_long and time.thread_time() >= self._next_snapshot_at

    def snapshot(self, engine: Engine) -> tuple[int, int]:
        """Returns the bytes written, and those of the whole state."""
        stored, started = self._stored, time.thread_time()
        old_parts = stored.manifest.parts if stored.manifest else {}
        reusable = stored.stamps if self.is_manifest_current else {}
        current = list(engine.parts())
        stamps: dict[str, object] = {part.name: part.stamp for part in current}
        changed = [part for part in current if part.name not in old_parts or reusable.get(part.name, ()) != part.stamp]

        # 1. The parts that changed. They count for nothing yet, so they may take several transactions.
        written = self._write_parts((part.name, part.read()) for part in changed)
        parts = {name: written.get(name) or old_parts[name] for name in stamps}

        # 2. The manifest, in one transaction with the tombstones of all that it replaces.
        manifest = Manifest(stored.number, VERSION, self._settings, stored.positions, parts)
        data, offset = manifest.packed(), self._end()
        blob = Blob.of(data, offset, MANIFEST, stored.number)
        replaced = stored.replaceable + [part.blob for name, part in old_parts.items() if parts.get(name) != part]
        keys = [key for old in replaced for key in old.keys()]  # noqa: SIM118
        self._commit([Writes(self._topic, repeat(None), keys, self._shard), self._writes(blob, data)], stored.positions)

        self._stored = Stored(manifest, offset, stamps, stored.number, stored.positions, [blob])
        self._journal_bytes = 0
        written_bytes = sum(part.bytes for part in written.values())
        cost = time.thread_time() - started + SENDING_SECONDS_PER_BYTE * written_bytes
        self._next_snapshot_at = time.thread_time() + WORK_PER_SNAPSHOT * cost
        return written_bytes, self._stored.state_bytes

    def _write_parts(self, parts: Iterator[tuple[str, bytes]]) -> dict[str, StoredPart]:
        written: dict[str, StoredPart] = {}

        def one_transaction(first: tuple[str, bytes]) -> Iterator[Writes]:
            offset, size = self._end(), 0
            part: tuple[str, bytes] | None = first
            while part:
                name, data = part
                blob = Blob.of(data, self._stored.manifest_offset, PART, offset)
                written[name] = StoredPart(blob, offset, len(data))
                yield self._writes(blob, data)
                offset, size = offset + blob.chunks, size + len(data)
                part = next(parts, None) if size < TRANSACTION_BYTES else None

        for first in parts:
            self._commit(one_transaction(first), self._stored.positions)
        return written

    def _writes(self, blob: Blob, data: bytes) -> Writes:
        return Writes(self._topic, chunks(data), blob.keys(), self._shard)

    def _commit(self, writes: Iterable[Writes], positions: list[Position]) -> None:
        offsets = [TopicPartition(it.topic, it.partition, it.offset) for it in positions if it.offset >= 0]
        self._transactions.commit(writes, offsets)

    def _end(self) -> int:
        return self._ends.of([(self._topic, self._shard)])[0]
