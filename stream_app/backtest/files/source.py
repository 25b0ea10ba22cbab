"""What the reader of each format is told, and what it gives."""

import re
from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

from stream_app.errors import RepriseError
from stream_app.events.decoding.column_table import ColumnTable, taken
from stream_app.events.rejections import Rejection

HEAD_ROWS = 1000  # how a file is laid out and spelled is judged from this many rows, whatever the size of a chunk
CHUNK_CHARACTERS = 2**18
FEWEST_CHUNK_ROWS, MOST_CHUNK_GROWTH = 500, 8  # a chunk of long rows grows, as each column costs it some fixed time
WORD_GAP = re.compile(r"(?<=[^\W_])[ _-](?=[^\W_])")

Document = dict[str, Any]


class FileError(RepriseError):
    """A file cannot be read without guessing."""


class BadRow(NamedTuple):
    """Becomes a dead letter."""

    rejection: Rejection
    payload: str | Document


class RawRows(NamedTuple):
    """A chunk of rows. The receiver may change them."""

    records: list[Document] | ColumnTable  # a ColumnTable holds no objects or lists, and its arrays are of numbers
    lines: Sequence[int]  # where each starts in the file
    bad: dict[int, BadRow]  # by index; the record there means nothing

    def column(self, name: str) -> list[Any]:
        return (
            self.records.values(name)
            if isinstance(self.records, ColumnTable)
            else [one.get(name) for one in self.records]
        )

    def pop(self, name: str) -> list[Any]:
        if not isinstance(self.records, ColumnTable):
            return [record.pop(name, None) for record in self.records]
        values = self.column(name)
        self.records.columns.pop(name, None)
        return values

    def documents(self, rows: Sequence[int]) -> list[Document]:
        some = taken(self.records, rows)
        return some.documents() if isinstance(some, ColumnTable) else some


class FileReader(ABC):
    names: list[str]  # the columns, as far as the first rows show them
    class_column = "label"
    is_flat = True  # no row holds an object
    has_fixed_columns = True
    words: Container[str] = ()  # columns that count a word, be it `id` or `model`

    @abstractmethod
    def chunks(self, verbatim: set[str]) -> Iterator[RawRows]:
        """`verbatim` names the columns whose text must not be made into numbers."""

    def notes(self) -> list[str]:
        """What the user should know about how the rows so far were read."""
        return []


def same_name(name: str, wanted: str) -> bool:
    """`Label Timestamp` and `labelTimestamp` are `label_timestamp`, but `_id` is not `id`."""
    return WORD_GAP.sub("", name.strip().casefold()) == WORD_GAP.sub("", wanted.strip().casefold())


def quoted(values: Sequence[str], most: int = 8) -> str:
    """For messages: a few of the user's names or values."""
    shown = ", ".join(repr(value[:40]) for value in values[:most])
    return shown + (f" and {len(values) - most} more" if len(values) > most else "")
