"""Opens a file, gzipped or not, as bytes or as blocks of lines."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from stream_app.backtest.files import source
from stream_app.backtest.files.source import FileError

GZIP_MAGIC = b"\x1f\x8b"
MARKED_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


class Block(NamedTuple):
    first_line: int  # counted from 1
    lines: list[str]  # each with its line end


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == GZIP_MAGIC


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    try:
        with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
            yield file
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FileError(f"{path} is damaged or cut short: {error}") from None


def blocks(path: Path, encoding: str | None) -> Iterator[Block]:
    """Bytes that do not decode become surrogates, so that the caller can name their line."""
    with open_bytes(path) as file:
        encoding = encoding or MARKED_ENCODINGS.get(file.peek(2)[:2], "utf-8-sig")
        try:
            text, first_line = io.TextIOWrapper(file, encoding, errors="surrogateescape"), 1
            size = source.CHUNK_CHARACTERS
            # `text.readlines` would ask a gzip file, in Python and for each line, whether it is closed.
            while lines := io.StringIO(text.read(size) + text.readline()).readlines():
                yield Block(first_line, lines)
                first_line += len(lines)
                if len(lines) < source.FEWEST_CHUNK_ROWS:
                    size = min(2 * size, source.MOST_CHUNK_GROWTH * source.CHUNK_CHARACTERS)
        except (LookupError, UnicodeError) as error:
            raise FileError(f"Cannot read {path} as {encoding}: {error}. Check --encoding.") from None


def strict_blocks(path: Path, encoding: str | None) -> Iterator[Block]:
    for block in blocks(path, encoding):
        text = "".join(block.lines)
        try:
            text.encode()
        except UnicodeEncodeError as error:
            line = block.first_line + text.count("\n", 0, error.start)
            raise FileError(
                f"Line {line} of {path} is not {encoding or 'UTF-8'} text. Name the file's encoding, as in "
                "--encoding cp1252 for one that Excel saved in Western Europe or America."
            ) from None
        yield block


def head_lines(found: Iterator[Block]) -> list[str]:
    return list(islice(chain.from_iterable(block.lines for block in found), source.HEAD_ROWS))
