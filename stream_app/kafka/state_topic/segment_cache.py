"""A shard's disk as a cache of its state topic: a segment that is missing or damaged is fetched from there."""

import logging
import threading
from collections import Counter
from collections.abc import Buffer, Callable, Sequence
from contextlib import suppress
from functools import partial

from confluent_kafka import KafkaException

from stream_app.core.state.packing import bytes_in, is_intact
from stream_app.engine.memory.segments import ENTRIES_FILE, FILE_NAME, FILES
from stream_app.errors import DiskError, RepriseError, StateError
from stream_app.kafka.state_topic.reader import StateReader
from stream_app.kafka.state_topic.records import CHUNK_BYTES, Manifest, StoredPart
from stream_app.state_folder import StateFolder

log = logging.getLogger(__name__)

YIELD_SECONDS = 0.01  # between two files in the background, so that one that a batch waits for goes first
RETRY_SECONDS = 5
MOST_RANGES_FETCHED = 4  # of one missing file. More would cost as much as all of it.
BACKGROUND = "segment-cache"


class SegmentCache:
    """A `Disk`. After an OSError a batch may be half done, so the Engine must be dropped and recovered."""

    def __init__(self, folder: StateFolder, reader: StateReader) -> None:
        self._folder = folder
        self._stored: dict[str, StoredPart] = {}  # by file
        self._discarded: set[str] = set()
        self._downloading = threading.Lock()
        self._closed = threading.Event()
        step = partial(_step, self._closed, reader.step)
        self._reader, self._range_reader = reader.another(step), reader.another(step, reads_ahead=False)
        self._misses = Counter[str]()  # by file
        self.new_bytes = 0  # of segments written, since whoever takes snapshots last cleared it

    def open(self, manifest: Manifest | None) -> dict[str, StoredPart]:
        """Removes every other file. Returns the parts that a restore needs, which of a segment are only its keys."""
        self._note(manifest)
        present = self._folder.names()
        for name in present - self._stored.keys():
            self._folder.discard(name)
        skipped = {FILES + name for name in self._stored if name in present or name.endswith(ENTRIES_FILE)}
        return {name: part for name, part in (manifest.parts if manifest else {}).items() if name not in skipped}

    def fill_in_background(self) -> None:
        present = self._folder.names()
        if missing := sorted(self._stored.keys() - present, key=lambda name: self._stored[name].offset):
            threading.Thread(target=self._fill, args=(missing,), name=BACKGROUND, daemon=True).start()

    def snapshot_committed(self, manifest: Manifest | None) -> None:
        """Until now a recovery, or the snapshot itself, could have needed what was discarded."""
        self._note(manifest)
        for name in self._discarded - self._stored.keys():
            self._discarded.remove(name)
            self._folder.discard(name)

    def close(self) -> None:
        self._closed.set()
        self._close_readers()

    def write(self, name: str, *pieces: Buffer) -> None:
        self._folder.write(name, *pieces)
        self._discarded.discard(name)
        if FILE_NAME.fullmatch(name) and name not in self._stored:
            self.new_bytes += bytes_in(pieces)

    def read(self, name: str) -> bytes:
        return self._with_file(name, lambda: self._folder.read(name))

    def read_ranges(self, names: Sequence[str], starts: Sequence[int], sizes: Sequence[int]) -> bytes:
        with suppress(StateError):
            return self._folder.read_ranges(names, starts, sizes)
        self._misses.update(names)
        return b"".join(map(self._read_range, names, starts, sizes, strict=True))

    def repair(self, name: str) -> None:
        with suppress(StateError):
            if is_intact(self._folder.read(name)):
                return
        self._folder.discard(name)
        self._download(name)

    def discard(self, name: str) -> None:
        if FILE_NAME.fullmatch(name):
            self._discarded.add(name)
        else:
            self._folder.discard(name)

    def _note(self, manifest: Manifest | None) -> None:
        parts = manifest.parts if manifest else {}
        self._stored = {name.removeprefix(FILES): part for name, part in parts.items() if name.startswith(FILES)}

    def _close_readers(self) -> None:
        with self._downloading:
            self._reader.close()
            self._range_reader.close()

    def _read_range(self, name: str, start: int, size: int) -> bytes:
        """A recovery's few late labels touch most segments, and should not wait for the whole of each."""
        part = self._stored.get(name)
        is_small = self._misses[name] <= MOST_RANGES_FETCHED and size <= CHUNK_BYTES
        if is_small and part and part.offset < self._reader.end and not self._folder.has(name):
            with self._downloading:
                self._range_reader.step()  # once closed, it must not connect again
                return self._range_reader.range_of(part, start, size)
        return self._with_file(name, lambda: self._folder.read_ranges([name], [start], [size]))

    def _with_file(self, name: str, read: Callable[[], bytes]) -> bytes:
        with suppress(StateError):
            return read()
        self._download(name)
        try:
            return read()
        except StateError as error:
            raise OSError(str(error)) from None

    def _download(self, name: str) -> None:
        with self._downloading:
            if self._folder.has(name) or self._closed.is_set():
                return
            part = self._stored.get(name)
            if part is None or part.offset >= self._reader.end:
                raise OSError(f"{self._folder.path / name} is missing or damaged.")
            [(_, data)] = self._reader.parts({name: part})
            try:
                self._folder.write(name, data)
            except DiskError as error:
                raise OSError(str(error)) from None

    def _fill(self, missing: list[str]) -> None:
        for name in missing:
            while not self._closed.wait(YIELD_SECONDS) and name in self._stored and name not in self._discarded:
                try:
                    self._download(name)
                    break
                except (OSError, KafkaException, RepriseError) as error:
                    if not self._closed.wait(RETRY_SECONDS):
                        log.warning("Cannot fetch a segment ahead of its need: %s", error)
            if name not in self._stored:  # a snapshot dropped it during its download
                self._folder.discard(name)
        self._close_readers()
        if not self._closed.is_set():
            log.info("%s now has all of its segments", self._folder.path)


def _step(closed: threading.Event, owners_step: Callable[[], None]) -> None:
    if closed.is_set():
        raise OSError("The shard has been closed.")
    if threading.current_thread().name != BACKGROUND:
        owners_step()
