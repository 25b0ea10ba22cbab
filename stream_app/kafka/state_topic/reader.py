"""Finding and reading committed blobs in one partition of the state topic."""

import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from stream_app.errors import StateError
from stream_app.kafka import clients
from stream_app.kafka.failures import raise_if_lasting
from stream_app.kafka.state_topic.records import MANIFEST, NO_MANIFEST, Blob, Manifest, StoredPart, parse_key
from stream_app.kafka.topics import state_topic
from stream_app.settings.topology import Topology

SEEK_AFTER_BYTES = 8 << 20  # reading past less than this is cheaper than a seek
SILENT_SECONDS = 30
READER_DEFAULTS = {"max.partition.fetch.bytes": 4 << 20, "queued.max.messages.kbytes": 16 << 10}


class StateReader:
    def __init__(self, topology: Topology, shard: int, end: int, step: Callable[[], None]) -> None:
        """Reads no further than `end`. `step` is called often, and may raise to give up."""
        self._application, self._topic, self._shard = topology.name, state_topic(topology), shard
        self.end, self._step = end, step
        self.offset = 0  # of the last record read
        rules: dict[str, Any] = {"auto.offset.reset": "earliest"}
        self._consumer = clients.consumer(topology, READER_DEFAULTS, **rules)

    def close(self) -> None:
        clients.close(self._consumer)

    def manifest(self) -> tuple[Blob, Manifest] | None:
        """The manifest in force, unless the shard has none yet."""
        offset = self.manifest_offset
        if offset == NO_MANIFEST:
            return None
        for blob, data in self.blobs(offset):
            if blob.kind == MANIFEST and blob.manifest_offset == offset:
                return blob, Manifest.unpacked(data)
        raise self.damaged("its snapshot's manifest")

    def parts(self, manifest: Manifest) -> Iterator[tuple[str, bytes]]:
        """The Engine's first part, which it needs before the others, and then those as they lie in the partition."""
        first, *others = manifest.parts.items()
        yield from self._parts([first])
        yield from self._parts(sorted(others, key=lambda item: item[1].offset))

    def _parts(self, parts: list[tuple[str, StoredPart]]) -> Iterator[tuple[str, bytes]]:
        """They lie among older snapshots and journals, which are skipped."""
        blobs: Iterator[tuple[Blob, bytes]] | None = None
        for name, part in parts:
            blobs, passed_bytes = blobs or self.blobs(part.offset), 0
            while (found := next(blobs, None)) and found[0] != part.blob:
                passed_bytes += len(found[1])
                if passed_bytes > SEEK_AFTER_BYTES and part.offset > self.offset + 1:
                    blobs, passed_bytes = self.blobs(part.offset), 0
            if found is None:
                raise self.damaged("a part of its snapshot")
            yield name, found[1]

    def blobs(self, start: int) -> Iterator[tuple[Blob, bytes]]:
        """The whole ones, from `start` on."""
        pieces: list[bytes] = []
        for message in self._records(start, self.end):
            blob, chunk = parse_key(message.key())
            if chunk == 1:
                current, pieces = blob, []
            if (chunk == 1 or (pieces and blob == current)) and len(pieces) == chunk - 1:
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
            if last := [blob for blob, chunk in keys if chunk == blob.chunks]:
                return last[-1].manifest_offset
            stop, length = start, length * 4
        if self._consumer.get_watermark_offsets(TopicPartition(self._topic, self._shard), timeout=10)[0] > 0:
            raise self.damaged("all of it")
        return NO_MANIFEST

    def _records(self, start: int, stop: int) -> Iterator[Message]:
        """Those that are committed and no tombstones."""
        self._consumer.assign([TopicPartition(self._topic, self._shard, start)])
        heard_at = time.monotonic()
        while True:
            self._step()
            message = self._consumer.poll(0.2)
            if message is None:
                if time.monotonic() - heard_at > SILENT_SECONDS:
                    raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"{self._topic} delivers nothing"))
                continue
            offset, error = message.offset() or 0, message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise_if_lasting(error, f"read the topic {self._topic}", self._application)
                clients.log_trouble(error)
                continue
            if offset >= stop:
                return
            if not error and message.value() is not None:
                self.offset = offset
                yield message
            heard_at = time.monotonic()
