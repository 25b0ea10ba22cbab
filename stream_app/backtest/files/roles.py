"""Which columns are not features, and what each of them is."""

from typing import NamedTuple

from stream_app.backtest.files.reading import Reading
from stream_app.backtest.files.source import FileError, FileReader, quoted, same_name


class Roles(NamedTuple):
    """A column's name as the file spells it, or None where that role is switched off."""

    label: str | None
    id: str | None
    model: str | None
    timestamp: str | None
    label_timestamp: str | None
    prediction: str | None
    score: str | None


def find_roles(source: FileReader, reading: Reading) -> tuple[Roles, list[str]]:
    """The roles, and the columns to drop."""
    ignored = [_column(source, name) or name for name in reading.ignore]
    named = {reading.label_column, reading.id_column, reading.model_column, reading.time_column, *ignored}

    def role(given: str | None, usual: str, option: str) -> str | None:
        if given is not None:
            return None if given == "none" else _required(source, given, option)
        # A JSON line far down the file may be the first to have the usual name.
        found = _column(source, usual) or usual
        return None if found in named or found in source.words else found

    label = reading.label_column or source.class_column
    if label != "none" and (reading.label_column or source.has_fixed_columns):
        _required(source, label, "--label-column")
    roles = Roles(
        label=None if label == "none" else _column(source, label) or label,
        id=role(reading.id_column, "id", "--id-column"),
        model=role(reading.model_column, "model", "--model-column"),
        timestamp=role(reading.time_column, "timestamp", "--time-column"),
        label_timestamp=role(None, "label_timestamp", ""),
        prediction=role(reading.prediction_column or "none", "", "--prediction-column"),
        score=role(reading.score_column or "none", "", "--score-column"),
    )
    return roles, ignored


def no_such_column(source: FileReader, name: str, option: str) -> FileError:
    return FileError(f"There is no column {name!r}. The columns are {quoted(source.names, 12)}. Check {option}.")


def _required(source: FileReader, name: str, option: str) -> str:
    if found := _column(source, name):
        return found
    raise no_such_column(source, name, option)


def _column(source: FileReader, wanted: str) -> str | None:
    return wanted if wanted in source.names else next((n for n in source.names if same_name(n, wanted)), None)
