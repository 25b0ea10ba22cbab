"""Short-term memory's segments as files, in a folder that only its user can read and only one process uses."""

import errno
import fcntl
import os
import shutil
import sys
import tempfile
import time
import weakref
from collections.abc import Buffer, Sequence
from contextlib import suppress
from itertools import count, groupby
from pathlib import Path
from typing import NoReturn

import platformdirs

from stream_app.errors import DiskError, SettingsError, StateError
from stream_app.settings.topology import Topology

TEMPORARY = "temporary"  # no application's folder has this name, as theirs have a prefix
FILES_AT_ONCE = 128  # open for one run of reads. More give the disk more to do at once, and near the limit on files.
LOCKING_SECONDS = 60  # a folder this new may be about to be locked by whoever made it


def state_dir(topology: Topology) -> Path:
    return Path(topology.worker.state_dir or platformdirs.user_cache_path("reprise") / "state").expanduser()


def application_folder(topology: Topology) -> Path:
    return state_dir(topology) / f"app-{topology.name}"


def make_private(folder: Path) -> None:
    if not folder.parent.is_dir():
        make_private(folder.parent)
    folder.mkdir(0o700, exist_ok=True)


def require_writable(topology: Topology) -> None:
    try:
        make_private(folder := state_dir(topology))
        if not os.access(folder, os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, "Permission denied")
    except OSError as error:
        raise SettingsError(f"Cannot write to {state_dir(topology)}: {error.strerror}. Set worker.state_dir.") from None


def lock(folder: Path) -> int | None:
    """A descriptor that holds the folder until it is closed or its process ends. None if another does."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def remove_abandoned(parent: Path, seconds: float) -> None:
    """The folders that no process holds, and that have not changed for this long."""
    for folder in parent.glob("*/"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > seconds and (descriptor := lock(folder)) is not None:
                shutil.rmtree(folder, ignore_errors=True)
                os.close(descriptor)


def _announce(descriptors: list[int], starts: Sequence[int], sizes: Sequence[int]) -> None:
    """Lets the disk work on all reads at once, where waiting for each in turn costs three times the CPU."""
    if sys.platform == "linux" and len(descriptors) > 1:
        for descriptor, start, size in zip(descriptors, starts, sizes, strict=True):
            os.posix_fadvise(descriptor, start, size, os.POSIX_FADV_WILLNEED)


class StateFolder:
    """Nothing is synced: every read is checked, and what a power cut has spoiled is fetched again."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, name: str, *pieces: Buffer) -> None:
        partial = self.path / f"{name}.partial"
        try:
            with open(partial, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.writelines(pieces)
            partial.rename(self.path / name)
        except OSError as error:
            with suppress(OSError):
                partial.unlink()
            raise self._unwritable(error) from None

    def read(self, name: str) -> bytes:
        with os.fdopen(self._open(name), "rb") as file:
            return file.read()

    def read_ranges(self, names: Sequence[str], starts: Sequence[int], sizes: Sequence[int]) -> bytes:
        pieces: list[bytes] = []
        files = [(name, len(list(same))) for name, same in groupby(names)]
        for first in range(0, len(files), FILES_AT_ONCE):
            descriptors: list[int] = []
            try:
                for name, ranges in files[first : first + FILES_AT_ONCE]:
                    descriptors += [self._open(name)] * ranges
                run = slice(len(pieces), len(pieces) + len(descriptors))
                _announce(descriptors, starts[run], sizes[run])
                pieces += map(os.pread, descriptors, sizes[run], starts[run], strict=False)
            finally:
                for descriptor in set(descriptors):
                    os.close(descriptor)
        return b"".join(pieces)

    def repair(self, name: str) -> NoReturn:
        raise StateError(f"{self.path / name} holds part of short-term memory, and is missing or damaged.")

    def discard(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def names(self) -> set[str]:
        return {path.name for path in self.path.glob("*") if path.is_file()}

    def _open(self, name: str) -> int:
        try:
            return os.open(f"{self.path}/{name}", os.O_RDONLY)
        except FileNotFoundError:
            self.repair(name)

    def _unwritable(self, error: OSError) -> DiskError:
        return DiskError(
            f"Cannot write short-term memory to {self.path}: {error.strerror}. Make room, or set worker.state_dir."
        )


class ShardFolder(StateFolder):
    """It outlasts its worker. If a frozen worker on this machine still holds the shard's folder, it takes another."""

    def __init__(self, topology: Topology, shard: int) -> None:
        for other in count():
            super().__init__(application_folder(topology) / f"shard-{shard}{f'.{other}' if other else ''}")
            try:
                make_private(self.path)
                if (descriptor := lock(self.path)) is not None:
                    self._descriptor: int = descriptor
                    return
            except OSError as error:
                raise self._unwritable(error) from None

    def write(self, name: str, *pieces: Buffer) -> None:
        if not os.fstat(self._descriptor).st_nlink:
            raise OSError(f"{self.path} has been removed.")
        super().write(name, *pieces)

    def close(self) -> None:
        with suppress(OSError):
            os.utime(self.path)
            self.path.rmdir()  # these two only if they are empty
            self.path.parent.rmdir()
        os.close(self._descriptor)


class TemporaryFolder(StateFolder):
    """Made at the first write, and removed with this object. One that a killed process left goes with the next."""

    def __init__(self, topology: Topology) -> None:
        super().__init__(state_dir(topology) / TEMPORARY)
        self._owner: int | None = None
        self._remove: weakref.finalize | None = None

    def write(self, name: str, *pieces: Buffer) -> None:
        self.made()
        super().write(name, *pieces)

    def made(self) -> Path:
        if self._remove is None:
            try:
                make_private(self.path)
                remove_abandoned(self.path, LOCKING_SECONDS)
                self.path, self._owner = Path(tempfile.mkdtemp(dir=self.path)), os.getpid()
                self._remove = weakref.finalize(self, _remove, self.path, lock(self.path), self._owner)
            except OSError as error:
                raise self._unwritable(error) from None
        return self.path

    def discard(self, name: str) -> None:
        if os.getpid() == self._owner:  # a forked child leaves its parent's files
            super().discard(name)

    def close(self) -> None:
        if self._remove is not None:
            self._remove()


def _remove(folder: Path, descriptor: int | None, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
    if descriptor is not None:
        os.close(descriptor)
