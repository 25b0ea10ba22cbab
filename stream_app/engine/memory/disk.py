"""Where the Engine's caller keeps segments for it."""

from collections.abc import Buffer, Sequence
from typing import Protocol

from stream_app.errors import StateError


class Disk(Protocol):
    """Files that never change. A name stands for one content, whoever wrote it."""

    def write(self, name: str, *pieces: Buffer) -> None:
        """All of it, or an error."""

    def read(self, name: str) -> bytes: ...

    def read_ranges(self, names: Sequence[str], starts: Sequence[int], sizes: Sequence[int]) -> bytes:
        """End to end. Those of one file stand together."""

    def repair(self, name: str) -> None:
        """What was read is damaged. Get the file again, or raise a StateError."""

    def discard(self, name: str) -> None:
        """The Engine needs it no more."""


class RamDisk:
    """For an Engine that is given no disk, as it is small or short-lived."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def write(self, name: str, *pieces: Buffer) -> None:
        self.files[name] = b"".join(pieces)

    def read(self, name: str) -> bytes:
        if name not in self.files:
            self.repair(name)
        return self.files[name]

    def read_ranges(self, names: Sequence[str], starts: Sequence[int], sizes: Sequence[int]) -> bytes:
        return b"".join(self.read(name)[at : at + size] for name, at, size in zip(names, starts, sizes, strict=True))

    def repair(self, name: str) -> None:
        raise StateError(f"The state is damaged: its segment {name} is missing or unreadable.")

    def discard(self, name: str) -> None:
        self.files.pop(name, None)
