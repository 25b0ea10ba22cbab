"""The options of the commands that read a file. `with_reading` adds those that say how to read it."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from stream_app.backtest.files.reading import Reading
from stream_app.errors import RepriseError


def _text(name: str, metavar: str, help: str) -> Any:
    return Annotated[str | None, typer.Option(name, metavar=metavar, help=help, show_default=False)]


def _list(name: str, help: str) -> Any:
    return Annotated[list[str] | None, typer.Option(name, metavar="A,B", help=help)]


File = Annotated[
    Path, typer.Argument(help="CSV, TSV, JSON Lines, Parquet or ARFF, plain or gzipped, oldest row first.")
]
LabelDelay = Annotated[
    str | None,
    typer.Option(
        metavar="ROWS|TIME", help="How late labels arrive, as in 250 or 2d. Default: label_timestamp, else 0."
    ),
]
WhichLabels = Annotated[
    str | None, typer.Option(metavar="all|SHARE|requested", help="Which labels arrive, as in 0.1. Default: all.")
]
LabelBudget = Annotated[
    str | None, typer.Option(metavar="SHARE|RATE", help="Request at most 0.1 or 200/day. Implies --labels requested.")
]

READING = {
    "label_column": _text("--label-column", "NAME", "The class. Default: label, or an ARFF file's last attribute."),
    "id_column": _text("--id-column", "NAME|none", "Default: id, else the row number."),
    "model_column": _text("--model-column", "NAME|none", "Each value gets a model of its own. Default: model."),
    "time_column": _text("--time-column", "NAME|none", "Default: timestamp, else one second a row."),
    "prediction_column": _text("--prediction-column", "NAME", "The class that your own model predicted."),
    "score_column": _text("--score-column", "NAME", "Its score, from 0 to 1. See messages.score_class."),
    "ignore": _list("--ignore", "Columns to drop. May be repeated."),
    "columns": _list("--columns", "The names of the columns, for a file with no header."),
    "separator": _text("--separator", "CHAR|tab", "Default: found from the first rows."),
    "decimal": _text("--decimal", ".|,", "The decimal mark. Default: found from the first rows."),
    "time_format": _text("--time-format", "FORMAT", "How times are spelled, as in '%d/%m/%Y %H:%M'; or s, ms, excel."),
    "encoding": _text("--encoding", "NAME", "Default: UTF-8, or what a byte-order mark says."),
}


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces the command's `reading` parameter by the options that make one."""

    @functools.wraps(command)
    def run(**values: Any) -> None:
        command(reading=_reading({name: values.pop(name) for name in READING}), **values)

    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "reading"]
    added = [
        inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=a) for n, a in READING.items()
    ]
    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *added]}
    return run


def which_labels(labels: str | None, budget: str | None) -> str:
    if budget is not None and labels not in (None, "requested"):
        raise RepriseError(f"--label-budget delivers the labels that are requested, so it excludes --labels {labels}.")
    return labels or ("all" if budget is None else "requested")


def _reading(values: dict[str, Any]) -> Reading:
    for name in ("ignore", "columns"):
        values[name] = [column.strip() for given in values[name] or () for column in given.split(",")]
    separator = values["separator"] = "\t" if values["separator"] in ("tab", "\\t") else values["separator"]
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise RepriseError("--separator takes one character, or the word tab.")
    if values["decimal"] not in (None, ".", ","):
        raise RepriseError("--decimal takes a point or a comma.")
    return Reading(**values)
