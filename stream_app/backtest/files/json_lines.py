"""One JSON object on each line."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from stream_app.backtest.files.reading import Reading
from stream_app.backtest.files.source import BadRow, FileError, FileReader, RawRows
from stream_app.backtest.files.text import Block, blocks, head_lines
from stream_app.events.decoding.decoder import NOT_AN_OBJECT
from stream_app.events.decoding.parsing import parse_records
from stream_app.events.rejections import Rejection

SPANS_LINES = re.compile(r'\s*(\[\s*\{|\{\s*\n\s*")')


class JsonLines(FileReader):
    is_flat = False
    has_fixed_columns = False

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.encoding = path, reading.encoding
        lines = head_lines(blocks(path, self.encoding))
        if SPANS_LINES.match("".join(lines)):
            raise FileError(
                f"{path} is not JSON Lines, which has one whole object on each line and no array around them. "
                "`jq -c '.[]'` converts an array, and `jq -c .` objects that span lines."
            )
        head = _records(Block(1, lines))
        self.names = list(dict.fromkeys(name for record in head.documents(range(len(head.lines))) for name in record))

    def chunks(self, verbatim: set[str]) -> Iterator[RawRows]:
        return map(_records, blocks(self.path, self.encoding))


def _records(block: Block) -> RawRows:
    numbers = [number for number, line in enumerate(block.lines, block.first_line) if not line.isspace()]
    lines: list[Any] = [line for line in block.lines if not line.isspace()]
    records, bad = parse_records(lines, orjson.loads), {}
    for index in [index for index, record in enumerate(records) if type(record) is not dict]:
        rejection = records[index] if isinstance(records[index], Rejection) else NOT_AN_OBJECT
        bad[index], records[index] = BadRow(rejection, lines[index].rstrip("\n")), {}
    return RawRows(records, numbers, bad)
