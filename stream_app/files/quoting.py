"""Splits lines into cells so that one stray quote cannot swallow the rows after it."""

import csv
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

from stream_app.events.rejections import MAX_RECORD_BYTES
from stream_app.files.text import Block

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


class Cells(NamedTuple):
    rows: list[list[str]]
    lines: Sequence[int]  # where each row starts
    too_large: Container[int] = ()  # the lines that are over the limit


def split_blocks(blocks: Iterator[Block], separator: str) -> Iterator[Cells]:
    carried: list[str] = []  # the start of a row whose quoted cell goes on in the next block
    end = 1
    for block in blocks:
        end = block.first_line + len(block.lines)
        cells, carried = _split(Block(block.first_line - len(carried), carried + block.lines), separator, last=False)
        yield cells
    if carried:
        yield _split(Block(end - len(carried), carried), separator, last=True)[0]


def _reader(lines: Iterator[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)


def _split(block: Block, separator: str, last: bool) -> tuple[Cells, list[str]]:
    lines = block.lines
    if '"' not in "".join(lines) and max(map(len, lines)) <= MAX_RECORD_BYTES:
        numbers = range(block.first_line, block.first_line + len(lines))
        return Cells(list(_reader(iter(lines), separator)), numbers), []
    rows, starts, at = [], [], 0
    while at < len(lines):
        resumed = at
        reader = _reader((lines[index] for index in range(resumed, len(lines))), separator)
        try:
            for row in reader:
                if separator == "\t" and _are_rows(lines[at : resumed + reader.line_num]):
                    raise csv.Error
                rows.append(row)
                starts.append(block.first_line + at)
                at = resumed + reader.line_num
        except csv.Error as error:
            if "end of data" in str(error) and not last:
                break
            rows.append(_as_typed(lines[at], separator))
            starts.append(block.first_line + at)
            at += 1
    too_large = {number for number, line in enumerate(lines, block.first_line) if len(line) > MAX_RECORD_BYTES}
    return Cells(rows, starts, too_large), lines[at:]


def _are_rows(lines: list[str]) -> bool:
    """Many writers of TSV quote nothing. Lines that each have the same tabs are rows, whatever quotes they hold."""
    return len(lines) > 1 and "\t" in lines[0] and len({line.count("\t") for line in lines if line.strip()}) == 1


def _as_typed(line: str, separator: str) -> list[str]:
    return line.rstrip("\n").split(separator)
