"""Documents held by column. A file's rows come this way, and a dict for each would cost more than a prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass
class ColumnTable:
    """A column is a list, an array, or for a field that holds flat objects a ColumnTable of its own."""

    columns: dict[str, Any]
    size: int

    def __len__(self) -> int:
        return self.size

    def values(self, name: str) -> Any:
        """A new list, or the field's ColumnTable."""
        column = self.columns.get(name)
        if column is None:
            return [None] * self.size
        return (
            column
            if isinstance(column, ColumnTable)
            else column.tolist()
            if isinstance(column, np.ndarray)
            else column[:]
        )

    def take(self, rows: Sequence[int]) -> ColumnTable:
        return ColumnTable({name: taken(column, rows) for name, column in self.columns.items()}, len(rows))

    def documents(self) -> list[dict[str, Any]]:
        columns = [
            some.documents() if isinstance(some, ColumnTable) else some for some in map(self.values, self.columns)
        ]
        rows = zip(*columns, strict=True) if columns else [()] * self.size
        return [dict(zip(self.columns, row)) for row in rows]  # noqa: B905


def taken(column: Any, rows: Sequence[int]) -> Any:
    return column.take(rows) if isinstance(column, ColumnTable | np.ndarray) else [column[row] for row in rows]
