"""CSV, TSV and their relatives."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from stream_app.backtest.files.cells import FeatureColumn, decimal_mark, number_in, verbatim_values
from stream_app.backtest.files.layout import find_layout
from stream_app.backtest.files.quoting import SplitLines, split_blocks
from stream_app.backtest.files.reading import Reading
from stream_app.backtest.files.source import BadRow, FileReader, RawRows
from stream_app.backtest.files.text import head_lines, strict_blocks
from stream_app.events.decoding.column_table import ColumnTable
from stream_app.events.rejections import TOO_LARGE, Rejection

TOTALS = {"Total", "Totals", "TOTAL", "total", "Grand Total", "Sum"}
A_ROW_OF_TOTALS = Rejection("bad_row", "The row is a spreadsheet's totals, not an instance.")


class Delimited(FileReader):
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.reading = path, reading
        self.layout = find_layout(path, head_lines(strict_blocks(path, reading.encoding)), reading)
        self.names = [name for name in self.layout.names if name]
        self.features: dict[str, FeatureColumn] = {}

    def chunks(self, verbatim: set[str]) -> Iterator[RawRows]:
        names, separator = self.layout.names, self.layout.separator
        head = {
            name: [row[index] for row in self.layout.head if index < len(row)]
            for index, name in enumerate(names)
            if name and name not in verbatim
        }
        self.decimal = self.reading.decimal or decimal_mark(head, separator)
        self.features = {name: FeatureColumn(name, cells, self.decimal) for name, cells in head.items()}
        for found in split_blocks(strict_blocks(self.path, self.reading.encoding), separator):
            cells, lines, bad = self._rectangular(found.below(self.layout.header_line))
            columns: dict[str, Any] = {}
            for index, name in enumerate(names):
                if name in self.features:
                    columns[name] = self.features[name].values(cells[index :: len(names)], lines)
                elif name:
                    columns[name] = verbatim_values(cells[index :: len(names)])
            yield RawRows(ColumnTable(columns, len(lines)), lines, bad)

    def notes(self) -> list[str]:
        return self.layout.notes + [note for column in self.features.values() for note in column.notes()]

    def _rectangular(self, found: SplitLines) -> tuple[list[str], Sequence[int], dict[int, BadRow]]:
        """Drops empty rows and repeats of the header, and blanks the rows that do not fit."""
        names = self.layout.names
        width, suspicious = len(names), {"", names[0], *TOTALS}
        is_regular = set(found.widths) == {width} and not found.too_large
        if is_regular and suspicious.isdisjoint(map(str.strip, found.cells[::width])):
            return found.cells, found.lines, {}
        kept: list[str] = []
        lines: list[int] = []
        bad = {}
        for row, line in zip(found.rows(), found.lines, strict=True):
            if len(row) != width or row[0].strip() in suspicious or line in found.too_large:
                cells = [cell.strip() for cell in row]
                if not any(cells) or cells == names:
                    continue
                if fault := TOO_LARGE if line in found.too_large else self._fault(cells):
                    bad[len(lines)], row = BadRow(fault, self.layout.separator.join(row)), []
                row = (row + [""] * width)[:width]
            kept += row
            lines.append(line)
        return kept, lines, bad

    def _fault(self, cells: list[str]) -> Rejection | None:
        names = self.layout.names
        if any(cells[len(names) :]) or any(names[len(cells) :]):
            return Rejection("bad_row", f"The row has {len(cells)} cells for {len(names)} columns.")
        if (
            cells[0] in TOTALS
            and "" in cells
            and all(not c or number_in(c, self.decimal) is not None for c in cells[1:])
        ):
            return A_ROW_OF_TOTALS
        return None
