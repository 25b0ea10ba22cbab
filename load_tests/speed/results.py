"""The run's tables. They are saved after every row, as JSON and as Markdown."""

import json
import sys
import time
from pathlib import Path

Cell = str | int | float | None
TARGETS = "Targets"


class Results:
    def __init__(self, folder: Path, name: str = "speed") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file, self._started = folder / name, time.monotonic()
        self.tables: dict[str, list[dict[str, Cell]]] = {TARGETS: []}

    def add(self, table: str, row: dict[str, Cell]) -> None:
        self.tables.setdefault(table, []).append(row)
        print(f"{time.monotonic() - self._started:4.0f} s  {table}:", *map(_text, row.values()), file=sys.stderr)
        self._file.with_suffix(".json").write_text(json.dumps(self.tables, indent=1))
        self._file.with_suffix(".md").write_text(self.markdown())

    def at_least(self, what: str, bound: float, measured: float, unit: str) -> None:
        self._target(what, f"at least {bound:g}{unit}", _text(measured) + unit, measured >= bound)

    def at_most(self, what: str, bound: float, measured: float, unit: str) -> None:
        self._target(what, f"at most {bound:g}{unit}", _text(measured) + unit, measured <= bound)

    def markdown(self) -> str:
        return "\n".join(f"### {title}\n\n{_table(rows)}\n" for title, rows in self.tables.items() if rows)

    def _target(self, what: str, target: str, measured: str, is_met: bool) -> None:
        self.add(TARGETS, {"What": what, "Target": target, "Measured": measured, "Met": "yes" if is_met else "**no**"})


def _table(rows: list[dict[str, Cell]]) -> str:
    rule = ["---" if isinstance(cell, str) else "--:" for cell in rows[0].values()]
    lines = [list(rows[0]), rule, *(map(_text, row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(cell: Cell) -> str:
    """A measurement gets three significant digits."""
    if isinstance(cell, float):
        return f"{float(f'{cell:.3g}'):,.0f}" if cell >= 99.95 else f"{cell:#.3g}"
    return f"{cell:,}" if isinstance(cell, int) else cell or ""
