"""Rows that are already in memory, shaped like the lines of a JSON Lines file."""

from collections.abc import Iterable, Iterator
from itertools import chain, count, islice

from stream_app.backtest.files.source import HEAD_ROWS, Document, FileReader, RawRows

CHUNK_ROWS = 4096


class Documents(FileReader):
    is_flat = False
    has_fixed_columns = False

    def __init__(self, documents: Iterable[Document]) -> None:
        rest = iter(documents)
        head = list(islice(rest, HEAD_ROWS))
        self.documents = chain(head, rest)
        self.names = list(dict.fromkeys(chain.from_iterable(head)))

    def chunks(self, verbatim: set[str]) -> Iterator[RawRows]:
        for first in count(1, CHUNK_ROWS):
            records = list(map(dict, islice(self.documents, CHUNK_ROWS)))
            if not records:
                return
            yield RawRows(records, range(first, first + len(records)), {})
