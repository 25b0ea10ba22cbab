"""The bytes of idle models and checkpoints: the newest in RAM, and the others on disk."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import xxhash

from stream_app.engine.memory.disk import Disk
from stream_app.errors import DiskError, StateError

RAM_BYTES = 32 << 20  # more spares a small application from writing any file


class Blobs:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._in_ram: dict[str, bytes] = {}
        self._on_disk: dict[str, int] = {}  # each one's hash
        self._ram_bytes = 0

    def put(self, name: str, data: bytes) -> None:
        self.drop(name)
        self._in_ram[name] = data
        self._ram_bytes += len(data)
        with suppress(DiskError):  # the batch must end, and the next one's `spill` raises it
            self.spill()

    def reader(self, name: str) -> Callable[[], bytes]:
        """Of its present content, for as long as the disk keeps what is discarded."""
        if name in self._in_ram:
            return partial(bytes, self._in_ram[name])
        return partial(self._read, name, self._on_disk[name])

    def drop(self, name: str) -> None:
        self._ram_bytes -= len(self._in_ram.pop(name, b""))
        if name in self._on_disk:
            self._disk.discard(_file(name, self._on_disk.pop(name)))

    def spill(self) -> None:
        while self._ram_bytes > RAM_BYTES:
            name, data = next(iter(self._in_ram.items()))
            hashed = xxhash.xxh3_64_intdigest(data)
            self._disk.write(_file(name, hashed), data)
            self.drop(name)
            self._on_disk[name] = hashed

    def _read(self, name: str, hashed: int) -> bytes:
        data = self._disk.read(_file(name, hashed))
        if xxhash.xxh3_64_intdigest(data) != hashed:
            raise StateError(f"The local copy of {name} is damaged. A worker takes it from Kafka when it restarts.")
        return data


def _file(name: str, hashed: int) -> str:
    return f"{name.replace('/', '-')}-{hashed:016x}"
