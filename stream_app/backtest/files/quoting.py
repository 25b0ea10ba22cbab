"""Splits lines into cells so that one stray quote cannot swallow the rows after it."""

import csv
import re
from bisect import bisect
from collections.abc import Container, Iterator, Sequence
from itertools import accumulate, chain, pairwise, repeat
from typing import NamedTuple

from stream_app.backtest.files.text import Block
from stream_app.events.rejections import MAX_RECORD_BYTES

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


class SplitLines(NamedTuple):
    cells: list[str]  # row after row
    widths: list[int]
    lines: Sequence[int]  # where each row starts
    too_large: Container[int] = ()  # the lines that are over the limit

    def rows(self) -> Iterator[list[str]]:
        return (self.cells[start:stop] for start, stop in pairwise(accumulate(self.widths, initial=0)))

    def below(self, line: int) -> SplitLines:
        if not (above := bisect(self.lines, line)):
            return self
        return SplitLines(
            self.cells[sum(self.widths[:above]) :], self.widths[above:], self.lines[above:], self.too_large
        )


def split_blocks(blocks: Iterator[Block], separator: str) -> Iterator[SplitLines]:
    carried: list[str] = []  # the start of a row whose quoted cell goes on in the next block
    end = 1
    for block in blocks:
        end = block.first_line + len(block.lines)
        cells, carried = _split(Block(block.first_line - len(carried), carried + block.lines), separator, last=False)
        yield cells
    if carried:
        yield _split(Block(end - len(carried), carried), separator, last=True)[0]


def _split(block: Block, separator: str, last: bool) -> tuple[SplitLines, list[str]]:
    lines, text = block.lines, "".join(block.lines)
    numbers = range(block.first_line, block.first_line + len(lines))
    too_large: Container[int] = ()
    if len(text) > MAX_RECORD_BYTES:
        too_large = {number for number, line in zip(numbers, lines, strict=True) if len(line) > MAX_RECORD_BYTES}
    if '"' not in text:
        cells = text.removesuffix("\n").replace("\n", separator).split(separator)
        widths = [count + 1 for count in map(str.count, lines, repeat(separator))]
        return SplitLines(cells, widths, numbers, too_large), []
    rows, starts, at = [], [], 0
    while at < len(lines):
        resumed = at
        rest = map(lines.__getitem__, range(resumed, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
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
            rows.append([_unquoted(cell.strip()) for cell in lines[at].split(separator)])
            starts.append(block.first_line + at)
            at += 1
    return SplitLines(list(chain.from_iterable(rows)), list(map(len, rows)), starts, too_large), lines[at:]


def _are_rows(lines: list[str]) -> bool:
    """Many writers of TSV quote nothing. Lines that each have the same tabs are rows, whatever quotes they hold."""
    return len(lines) > 1 and "\t" in lines[0] and len({line.count("\t") for line in lines if line.strip()}) == 1


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*+"', cell) else cell
