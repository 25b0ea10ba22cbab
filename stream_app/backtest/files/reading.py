"""The user's word on how to read a file. The command line imports this, so it imports nothing slow."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    """How to read a file. A column left at None is found by its usual name, and `none` means that there is none."""

    label_column: str | None = None
    id_column: str | None = None
    model_column: str | None = None
    time_column: str | None = None
    prediction_column: str | None = None
    score_column: str | None = None
    ignore: Sequence[str] = ()
    columns: Sequence[str] = ()
    separator: str | None = None
    decimal: str | None = None
    time_format: str | None = None
    encoding: str | None = None
    id_prefix: str = ""
