"""The bytes of idle models and checkpoints: the newest in RAM, and the others on disk."""

from collections.abc import Buffer, Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import xxhash

from stream_app.core.state.packing import bytes_in
from stream_app.engine.memory.disk import Disk
from stream_app.errors import DiskError, StateError

RAM_BYTES = 32 << 20  # more spares a small application from writing any file
LARGEST_IN_RAM = RAM_BYTES // 4  # a larger one would soon be written anyway, so it is spared a copy


class Digest(NamedTuple):
    hash: int
    size: int


class Blobs:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._blobs: dict[str, Digest] = {}
        self._in_ram: dict[str, bytes] = {}
        self._ram_bytes = 0

    def put(self, name: str, *pieces: Buffer) -> Digest:
        self.drop(name)
        digest = xxhash.xxh3_64()
        for piece in pieces:
            digest.update(piece)
        blob = self._blobs[name] = Digest(digest.intdigest(), bytes_in(pieces))
        # The batch must end even if the disk is full. The next one's `spill` raises that.
        with suppress(DiskError):
            if blob.size > LARGEST_IN_RAM:
                self._disk.write(_file(name, blob), *pieces)
                return blob
        self._in_ram[name] = b"".join(pieces)
        self._ram_bytes += blob.size
        with suppress(DiskError):
            self.spill()
        return blob

    def reader(self, name: str) -> Callable[[], bytes]:
        """Of its present content, for as long as the disk keeps what is discarded."""
        if name in self._in_ram:
            return partial(bytes, self._in_ram[name])
        return partial(self._read, name, self._blobs[name])

    def drop(self, name: str) -> None:
        blob = self._blobs.pop(name, None)
        if name in self._in_ram:
            self._ram_bytes -= len(self._in_ram.pop(name))
        elif blob:
            self._disk.discard(_file(name, blob))

    def spill(self) -> None:
        while self._ram_bytes > RAM_BYTES:
            name, data = next(iter(self._in_ram.items()))
            self._disk.write(_file(name, self._blobs[name]), data)
            self._ram_bytes -= len(self._in_ram.pop(name))

    def _read(self, name: str, blob: Digest) -> bytes:
        data = self._disk.read(_file(name, blob))
        if xxhash.xxh3_64_intdigest(data) != blob.hash:
            raise StateError(f"The local copy of {name} is damaged. A worker takes it from Kafka when it restarts.")
        return data


def _file(name: str, blob: Digest) -> str:
    return f"{name.replace('/', '-')}-{blob.hash:016x}"
