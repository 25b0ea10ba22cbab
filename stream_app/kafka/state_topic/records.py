"""What the state topic's records are: chunks of journal entries, of snapshots' parts and of manifests."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from stream_app.core.state.layout import (
    Count,
    Fields,
    Json,
)
from stream_app.core.state.packing import Tree, pack
from stream_app.core.state.upgrade import read
from stream_app.errors import StateError
from stream_app.kafka.positions import Position

CHUNK_BYTES = 900_000  # under the broker's default limit
JOURNAL, PART, MANIFEST = "journal", "part", "manifest"
KEY = re.compile(rb"(-?\d+):(journal|part|manifest):([\d.]+):(\d+)/(\d+)")
NO_MANIFEST = -1
CARRIED_ENTRIES = "journal/"  # among a manifest's parts: the entries that were written while its snapshot was


def chunks(data: bytes) -> Iterator[bytes]:
    return (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))


POSITIONS_LAYOUT = Json(list[Position])
MANIFEST_LAYOUT = Fields(
    number=Json(Count),
    version=Json(str),
    settings=Json(dict[str, Any]),
    positions=POSITIONS_LAYOUT,
    parts=Json(list[tuple[str, int, str, str, Count, Count, Count]]),
)


class Blob(NamedTuple):
    """Names some stored bytes. No two committed blobs have one name, so compaction removes only what is tombstoned.

    Each name starts with the offset from which the manifest in force is found. A recovery reads it off the
    partition's last record, and so never wades through what compaction has yet to remove.
    """

    manifest_offset: int
    kind: str
    number: str
    chunks: int

    @classmethod
    def of(cls, data: bytes, manifest_offset: int, kind: str, number: object) -> Blob:
        return cls(manifest_offset, kind, str(number), -(-len(data) // CHUNK_BYTES))

    def keys(self) -> list[str]:
        start = f"{self.manifest_offset}:{self.kind}:{self.number}"
        return [f"{start}:{chunk}/{self.chunks}" for chunk in range(1, self.chunks + 1)]


def parse_key(key: bytes | None) -> tuple[Blob, int]:
    """A record's blob, and which of its chunks the record is, from 1."""
    match = KEY.fullmatch(key or b"")
    if not match:
        raise StateError("The state topic holds a record that this version of Reprise did not write.")
    return Blob(int(match[1]), match[2].decode(), match[3].decode(), int(match[5])), int(match[4])


class StoredPart(NamedTuple):
    blob: Blob
    offset: int  # at or before its first record
    bytes: int


class Manifest(NamedTuple):
    """A snapshot counts once this has been committed."""

    number: int  # of the last journal entry that it includes
    version: str
    settings: Tree  # those of the snapshot, and of every journal entry after it
    positions: list[Position]
    parts: dict[str, StoredPart]

    def packed(self) -> bytes:
        parts = [[name, *part.blob, part.offset, part.bytes] for name, part in self.parts.items()]
        return pack(MANIFEST_LAYOUT.dump((*self[:3], list(map(list, self.positions)), parts)))

    @classmethod
    def unpacked(cls, data: bytes) -> Manifest:
        number, version, settings, positions, rows = MANIFEST_LAYOUT.load(read(data, "manifest"))
        parts = {name: StoredPart(Blob(*blob), offset, size) for name, *blob, offset, size in rows}
        return cls(number, version, settings, positions, parts)
