"""Finding and reading committed blobs in one partition of the state topic."""

import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from stream_app.errors import StateError
from stream_app.kafka import clients
from stream_app.kafka.failures import raise_if_lasting
from stream_app.kafka.state_topic.records import (
    CHUNK_BYTES,
    MANIFEST,
    NO_MANIFEST,
    PART,
    Blob,
    Manifest,
    StoredPart,
    parse_key,
)
from stream_app.kafka.topics import state_topic
from stream_app.settings.topology import Topology

SEEK_AFTER_BYTES = 2 << 20  # reading past less than this is cheaper than a seek
SILENT_SECONDS = 30
READER_DEFAULTS = {"max.partition.fetch.bytes": 4 << 20, "queued.max.messages.kbytes": 16 << 10}
ONE_BATCH_AT_A_TIME = {"max.partition.fetch.bytes": 1, "queued.min.messages": 1, "fetch.queue.backoff.ms": 2}


class StateReader:
    def __init__(
        self, topology: Topology, shard: int, end: int, step: Callable[[], None], reads_ahead: bool = True
    ) -> None:
        """Reads no further than `end`. `step` is called often, and may raise to give up."""
        self._topology, self._topic, self._shard = topology, state_topic(topology), shard
        self.end, self.step = end, step
        self._defaults = READER_DEFAULTS if reads_ahead else ONE_BATCH_AT_A_TIME
        self.offset = 0  # of the last record read

    @cached_property
    def _consumer(self) -> Consumer:
        rules: dict[str, Any] = {"auto.offset.reset": "earliest"}
        return clients.consumer(self._topology, self._defaults, **rules)

    def another(self, step: Callable[[], None], reads_ahead: bool = True) -> StateReader:
        return StateReader(self._topology, self._shard, self.end, step, reads_ahead)

    def close(self) -> None:
        """It connects again if it is used again."""
        if "_consumer" in vars(self):
            clients.close(vars(self).pop("_consumer"))

    def manifest(self) -> tuple[Blob, Manifest] | None:
        """The manifest in force, unless the shard has none yet."""
        offset = self.manifest_offset
        if offset == NO_MANIFEST:
            return None
        for blob, data in self.blobs(offset):
            if blob.kind == MANIFEST and blob.manifest_offset == offset:
                return blob, Manifest.unpacked(data)
        raise self.damaged("its snapshot's manifest")

    def parts(self, parts: dict[str, StoredPart]) -> Iterator[tuple[str, bytes]]:
        """As they lie in the partition, among older snapshots and journals, which are skipped."""
        wanted = {part.blob: (name, part.offset) for name, part in sorted(parts.items(), key=lambda it: it[1].offset)}
        while wanted:
            yield from self._nearby_parts(wanted)
        if parts:
            self._consumer.unassign()  # or it would go on fetching what follows

    def range_of(self, part: StoredPart, start: int, size: int) -> bytes:
        """Reads only the chunks that hold these bytes."""
        skipped, start = divmod(start, CHUNK_BYTES)
        pieces: list[bytes] = []
        for message in self._records(part.offset + skipped, self.end):
            if parse_key(message.key()) == (part.blob, skipped + len(pieces) + 1):
                pieces.append(message.value() or b"")
                if len(pieces) * CHUNK_BYTES >= start + size:
                    self._consumer.unassign()
                    return b"".join(pieces)[start : start + size]
        raise self.damaged("a part of its snapshot")

    def _nearby_parts(self, wanted: dict[Blob, tuple[str, int]]) -> Iterator[tuple[str, bytes]]:
        """Takes them out of `wanted`. A journal entry may lie between the chunks of a part."""
        pieces: dict[Blob, list[bytes]] = {}
        passed_bytes = 0
        for message in self._records(next(iter(wanted.values()))[1], self.end):
            (blob, chunk), value = parse_key(message.key()), message.value() or b""
            if blob in wanted:
                pieces.setdefault(blob, []).append(value)
                if len(pieces[blob]) != chunk:
                    break
                if chunk == blob.chunks:
                    yield wanted.pop(blob)[0], b"".join(pieces.pop(blob))
                passed_bytes = 0
            else:
                passed_bytes += len(value)
            is_far = passed_bytes > SEEK_AFTER_BYTES and not pieces
            if not wanted or (is_far and next(iter(wanted.values()))[1] > self.offset + 1):
                return
        raise self.damaged("a part of its snapshot")

    def blobs(self, start: int) -> Iterator[tuple[Blob, bytes]]:
        """From `start` on. A part comes without its bytes, as it may be of a snapshot that was never finished."""
        pieces: list[bytes] = []
        for message in self._records(start, self.end):
            blob, chunk = parse_key(message.key())
            if chunk == 1:
                current, pieces = blob, []
            if blob.kind == PART:
                yield from [(blob, b"")] * (chunk == 1)
            elif (chunk == 1 or (pieces and blob == current)) and len(pieces) == chunk - 1:
                pieces.append(message.value() or b"")
                if chunk == blob.chunks:
                    yield blob, b"".join(pieces)

    def damaged(self, missing: str) -> StateError:
        return StateError(
            f"The state of shard {self._shard} in {self._topic} is incomplete: {missing} is missing. Records have "
            "been deleted from the topic. Restore it from a copy, or start under a new name."
        )

    @cached_property  # so that compaction cannot take away what has been found, unnoticed
    def manifest_offset(self) -> int:
        """Reads backwards in growing steps, as the partition may end in a long aborted transaction."""
        stop, length = self.end, 4
        while stop > 0:
            start = max(0, stop - length)
            keys = [parse_key(message.key()) for message in self._records(start, stop)]
            if keys:
                return keys[-1][0].manifest_offset
            stop, length = start, length * 4
        if self._consumer.get_watermark_offsets(TopicPartition(self._topic, self._shard), timeout=10)[0] > 0:
            raise self.damaged("all of it")
        return NO_MANIFEST

    def _records(self, start: int, stop: int) -> Iterator[Message]:
        """Those that are committed and no tombstones."""
        self._consumer.assign([TopicPartition(self._topic, self._shard, start)])
        heard_at = time.monotonic()
        while True:
            self.step()
            message = self._consumer.poll(0.2)
            if message is None:
                if time.monotonic() - heard_at > SILENT_SECONDS:
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"{self._topic} delivers nothing"))
                continue
            offset, error = message.offset() or 0, message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise_if_lasting(error, f"read the topic {self._topic}", self._topology.name)
                clients.log_trouble(error)
                continue
            if offset >= stop:
                return
            if not error and message.value() is not None:
                self.offset = offset
                yield message
            heard_at = time.monotonic()
