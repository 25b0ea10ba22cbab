"""Writing a shard's journal, and now and then a snapshot that replaces it."""

import math
import time
from collections.abc import Iterable
from importlib.metadata import version
from typing import NamedTuple

from confluent_kafka import TopicPartition

from stream_app.core.state.packing import Tree
from stream_app.engine.engine import Engine
from stream_app.kafka.ends import Ends
from stream_app.kafka.pacing import LONG_SLICE_SECONDS, SHORT_SLICE_SECONDS
from stream_app.kafka.positions import Position
from stream_app.kafka.state_topic import entries
from stream_app.kafka.state_topic.compatibility import stored_settings
from stream_app.kafka.state_topic.records import CHUNK_BYTES, JOURNAL, Blob
from stream_app.kafka.state_topic.recovery import Stored
from stream_app.kafka.state_topic.snapshot import Record, Snapshot, records_of
from stream_app.kafka.topics import state_topic
from stream_app.kafka.transactions import Transactions, Writes
from stream_app.settings.topology import Topology

VERSION = version("reprise")
TRANSACTION_BYTES = 32 << 20
SLICE_BYTES_PER_JOURNAL_BYTE = 2  # at least, so that a snapshot gains on the journal however slow the link
MOST_COPIED_BYTES = 128 << 20  # of models that have changed before their turn. Past this, predictions wait for Kafka.
JOURNAL_BYTES = 24 << 20  # bounds what a recovery has to read when events come fast
WORK_PER_SNAPSHOT = 10  # when the state is large, snapshots are spaced out to take about a tenth of the time
SENDING_SECONDS_PER_BYTE = 2e-9  # about; librdkafka's threads spend it, and this thread's clock misses it


class SnapshotCost(NamedTuple):
    written_bytes: int
    state_bytes: int
    seconds: float  # that the shard spent on it


class StateWriter:
    def __init__(self, topology: Topology, shard: int, stored: Stored, transactions: Transactions, ends: Ends) -> None:
        self._topic, self._shard = state_topic(topology), shard
        self.stored, self._transactions, self._ends = stored, transactions, ends
        self._settings = stored_settings(topology)
        self._replay_limit = topology.worker.snapshot_after / 1000
        self.snapshot: Snapshot | None = None  # the one under way
        self._ready: list[Record] = []  # a slice of it, for the next transaction
        self._journal_bytes = self._unmatched_bytes = 0  # since the last snapshot began, and since its last slice
        self._next_snapshot_at = 0.0  # in this thread's CPU time
        self._bytes_per_second = CHUNK_BYTES / LONG_SLICE_SECONDS
        self._quickest_commit = math.inf
        self._spent_seconds = self._spent_cpu = 0.0

    def commit(self, entry: Tree, positions: list[Position], outputs: list[Writes], replay_seconds: float) -> None:
        stored = self.stored
        data = entries.packed(entry, positions)
        blob = Blob.of(data, stored.manifest_offset, JOURNAL, stored.number + 1)
        records, self._ready = [*self._ready, *records_of(blob, data)], []
        self._commit([*outputs, self._writes(records)], positions)
        stored.number += 1
        stored.positions = positions
        stored.replaceable.append(blob)
        stored.replay_seconds += replay_seconds
        self._journal_bytes += len(data)
        if self.snapshot:
            self.snapshot.carry(blob, len(data))
            self._unmatched_bytes += len(data)

    @property
    def is_manifest_current(self) -> bool:
        """Otherwise a snapshot must come before any journal entry, which is read under its manifest's settings."""
        manifest = self.stored.manifest
        return manifest is not None and (manifest.version, manifest.settings) == (VERSION, self._settings)

    @property
    def has_journal(self) -> bool:
        return self.stored.manifest is None or self.stored.number > self.stored.manifest.number

    @property
    def is_snapshot_due(self) -> bool:
        is_long = self.stored.replay_seconds >= self._replay_limit or self._journal_bytes >= JOURNAL_BYTES
        return is_long and self.has_journal and time.thread_time() >= self._next_snapshot_at

    def begin_snapshot(self, engine: Engine) -> Snapshot:
        started, cpu = time.monotonic(), time.thread_time()
        self.snapshot = Snapshot(engine, self.stored, self._end(), self.is_manifest_current)
        self._journal_bytes = 0
        self._spent_seconds, self._spent_cpu = time.monotonic() - started, time.thread_time() - cpu
        return self.snapshot

    def continue_snapshot(self, seconds: float = LONG_SLICE_SECONDS) -> SnapshotCost | None:
        """Sends a slice, or else the manifest. Only then does it return the snapshot's cost.

        A short slice is left for a window that may follow, as a commit of its own would take longer than it does.
        """
        assert self.snapshot
        snapshot, started, cpu = self.snapshot, time.monotonic(), time.thread_time()
        if snapshot.is_sent and not self._ready:
            writes, stored = self.conclusion()
            self._commit([writes], stored.positions)
            self.stored, self.snapshot = stored, None
        else:
            if self._ready or seconds > SHORT_SLICE_SECONDS:
                self.send_slice(snapshot, seconds)
            else:
                self._ready = self._slice(snapshot, seconds)
            while snapshot.capture.read_bytes > MOST_COPIED_BYTES and snapshot.capture.unread_models:
                self.send_slice(snapshot)
        self._spent_seconds += time.monotonic() - started
        self._spent_cpu += time.thread_time() - cpu
        if self.snapshot:
            return None
        # Segments are written once whenever snapshots come, so they are no reason to wait.
        written, repeated = snapshot.written_bytes, snapshot.written_bytes - snapshot.segment_bytes
        cost = (self._spent_cpu / max(1, written) + SENDING_SECONDS_PER_BYTE) * repeated
        self._next_snapshot_at = time.thread_time() + WORK_PER_SNAPSHOT * cost
        return SnapshotCost(written, self.stored.state_bytes, self._spent_seconds)

    def send_slice(self, snapshot: Snapshot, seconds: float = LONG_SLICE_SECONDS) -> None:
        """Its size follows the time that the last one took, so that it suits any link."""
        started = time.monotonic()
        records, self._ready = self._ready or self._slice(snapshot, seconds), []
        if records:
            self._commit([self._writes(records)], self.stored.positions)
            size, taken = sum(len(value or b"") for _, value in records), time.monotonic() - started
            fitting = size * (seconds + self._quickest_commit) / taken
            if fitting > self._bytes_per_second * seconds or fitting < size:
                self._bytes_per_second = min(fitting / seconds, 2 * self._bytes_per_second)

    def conclusion(self) -> tuple[Writes, Stored]:
        assert self.snapshot
        records, stored = self.snapshot.conclusion(self._end(), VERSION, self._settings)
        return self._writes(records), stored

    def _slice(self, snapshot: Snapshot, seconds: float) -> list[Record]:
        least, self._unmatched_bytes = SLICE_BYTES_PER_JOURNAL_BYTE * self._unmatched_bytes, 0
        return snapshot.slice(
            self._end(), min(max(self._bytes_per_second * seconds, least), TRANSACTION_BYTES), seconds
        )

    def _writes(self, records: Iterable[Record]) -> Writes:
        keys, values = zip(*records, strict=True)
        return Writes(self._topic, values, keys, self._shard)

    def _commit(self, writes: Iterable[Writes], positions: list[Position]) -> None:
        started = time.monotonic()
        offsets = [TopicPartition(it.topic, it.partition, it.offset) for it in positions if it.offset >= 0]
        self._transactions.commit(writes, offsets)
        self._quickest_commit = min(self._quickest_commit, time.monotonic() - started)

    def _end(self) -> int:
        return self._ends.of([(self._topic, self._shard)])[0]
