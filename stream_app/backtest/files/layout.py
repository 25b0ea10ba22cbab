"""Finds a delimited file's separator and header from its first lines."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from stream_app.backtest.files.quoting import split_blocks
from stream_app.backtest.files.reading import Reading
from stream_app.backtest.files.source import FileError, quoted, same_name
from stream_app.backtest.files.text import Block

SEPARATORS = "\t;,|"
EXCELS_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\n')
MOST_TITLE_ROWS = 30


class SplitRow(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class FileLayout(NamedTuple):
    separator: str
    names: list[str]  # one for each cell of a row; empty for a column that is not read
    header_line: int  # 0 without a header
    head: list[list[str]]  # the first rows under it
    notes: list[str]


def find_layout(path: Path, lines: list[str], reading: Reading) -> FileLayout:
    declared = EXCELS_SEPARATOR_LINE.fullmatch(lines[0])
    text = "".join(lines)
    present = [separator for separator in SEPARATORS if separator in text] or [","]
    candidates = reading.separator or (declared[1] if declared else present)
    tables = {separator: _rows(lines, separator)[bool(declared) :] for separator in candidates}
    separator = max(tables, key=lambda separator: _fit(tables[separator], reading))
    rows = tables[separator]
    if not rows:
        raise FileError(f"{path} has no rows.")
    if reading.columns:
        return _with_given_names(path, separator, rows, list(reading.columns))

    at = _header_index(rows, reading)
    if at is None:
        raise FileError(
            f"{path} has no column {reading.label_column or 'label'!r}. Its first row has {quoted(rows[0].cells)}. "
            "Name the class with --label-column, or the columns with --columns if there is no header."
        )
    header, head = rows[at], [row.cells for row in rows[at + 1 :]]
    names, notes = list(header.cells), []
    if at:
        notes.append(f"The header is on line {header.line}; the lines above it were skipped.")
    width = _usual_width(head) if head else len(names)
    if width == len(names) + 1 and any(cells[-1] for cells in head if len(cells) == width):
        if len({cells[0] for cells in head}) < len(head):
            raise FileError(
                f"The header of {path} is short: {len(names)} names for {width} cells in a row. Complete it, or name "
                "every column with --columns. If the file has decimal commas, its separator cannot be a comma too."
            )
        notes.append("The header is one name short, as R writes it, so the first cell of each row was left out.")
        names.insert(0, "")
    elif unnamed := [i for i, name in enumerate(names) if not name and any(any(c[i : i + 1]) for c in head)]:
        notes.append(f"Left out for having no name in the header: column {', '.join(str(i + 1) for i in unnamed)}.")
    return FileLayout(separator, _distinct(path, names), header.line, head, notes)


def _rows(lines: list[str], separator: str) -> list[SplitRow]:
    rows = (
        SplitRow(line, list(map(str.strip, cells)))
        for found in split_blocks(iter([Block(1, lines)]), separator)
        for line, cells in zip(found.lines, found.rows(), strict=True)
    )
    return [row for row in rows if any(row.cells)]


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0]


def _fit(rows: list[SplitRow], reading: Reading) -> tuple[bool, float]:
    """The right separator gives a header, and splits most rows alike."""
    width = _usual_width([row.cells for row in rows]) if rows else 0
    alike = sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 else 0.0
    return (width == len(reading.columns) if reading.columns else _header_index(rows, reading) is not None), alike


def _header_index(rows: list[SplitRow], reading: Reading) -> int | None:
    """The first row that names the class, under nothing but shorter rows such as a title."""
    wanted, fullest = reading.label_column or "label", 0
    most = max((row.filled for row in rows[:MOST_TITLE_ROWS]), default=0)
    for index, row in enumerate(rows[:MOST_TITLE_ROWS]):
        is_header = row.filled >= most - 1 if wanted == "none" else any(same_name(c, wanted) for c in row.cells)
        if is_header and row.filled > fullest:
            return index
        fullest = max(fullest, row.filled)
    return None


def _with_given_names(path: Path, separator: str, rows: list[SplitRow], names: list[str]) -> FileLayout:
    width = _usual_width([row.cells for row in rows])
    if width != len(names):
        raise FileError(f"--columns has {len(names)} names, but the rows of {path} have {width} cells.")
    has_header = {cell.casefold() for cell in rows[0].cells} <= {name.casefold() for name in names}
    head = [row.cells for row in rows[has_header:]]
    return FileLayout(separator, _distinct(path, names), rows[0].line if has_header else 0, head, [])


def _distinct(path: Path, names: list[str]) -> list[str]:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise FileError(f"{path} has more than one column named {quoted(repeated)}. Give each its own name.")
    return names
