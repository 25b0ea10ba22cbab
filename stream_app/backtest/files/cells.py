"""What a cell of a delimited file means: a number, a boolean, text or nothing."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import orjson

from stream_app.backtest.files.source import FileError
from stream_app.core.compiled import Array

EXACT_DIGITS = 15  # a longer run of digits is an id, which a float would round
TO_JSON = {".": str.maketrans(';,"[{tfn', ",!!!!!!!"), ",": str.maketrans(';,."[{tfn', ",.!!!!!!!")}
BOOLEANS = {"true": True, "false": False}
NO_NUMBER = re.compile(r"n/?a|null|none|[+-]?(nan|inf|infinity)|[?.-]|\\N|#[\w/]+[!?]?", re.IGNORECASE)
NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
WITH_UNIT = re.compile(r"[(-]?([$€£¥])\s?[(-]?[\d.,]+\)?|-?\d[\d.,\s]*?(\s?[%$€£¥°]\S{0,5}|\s[^\W\d]\S{0,5})")
CODE = re.compile(r"0[0-9]+")


def _number_pattern(decimal: str, groups: str) -> re.Pattern[str]:
    whole = rf"0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{3}})+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?")


NUMBERS = {".": _number_pattern(".", ", '"), ",": _number_pattern(",", ". '")}
TO_PYTHON = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}


def number_in(cell: str, decimal: str) -> float | None:
    """Also as spreadsheets and accountants spell it: `1,234.5`, `(12.5)`, `12.5-`, a typographic minus."""
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    if text.endswith((")", "-")) and (negative := NEGATIVE.fullmatch(text)):
        text = f"-{negative[1] or negative[2]}"
    if not NUMBERS[decimal].fullmatch(text):
        return None
    text = text.translate(TO_PYTHON[decimal])
    digits = text.lstrip("+-")
    number = float(text)
    return None if (len(digits) > EXACT_DIGITS and digits.isdigit()) or abs(number) == float("inf") else number


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell and not NO_NUMBER.fullmatch(cell)]


def unit_of(cells: Sequence[str]) -> str:
    """What stands beside the number in every cell, as in a column of prices or shares. Empty if nothing does."""
    units = set()
    for cell in cells:
        if found := WITH_UNIT.fullmatch(cell):
            units.add((found[1] or found[2]).strip())
        elif cell and not NO_NUMBER.fullmatch(cell):
            return ""
    return units.pop() if len(units) == 1 else ""


def without_unit(cells: Sequence[str], unit: str) -> Sequence[str]:
    if not unit:
        return cells
    spaced = re.compile(rf"\s*{re.escape(unit)}\s*")
    return [spaced.sub("", cell, count=1) for cell in cells]


def decimal_mark(columns: dict[str, list[str]], separator: str) -> str:
    """The mark that the cells prove. `1,234` proves none, and is refused where nothing else does."""
    if separator == "," and not any("," in "".join(cells) for cells in columns.values()):
        return "."
    proofs, doubtful = {".": 0, ",": 0}, None
    for name, cells in columns.items():
        for cell in set(without_unit(cells, unit_of(cells))):
            if "." not in cell and "," not in cell:
                continue
            with_point, with_comma = number_in(cell, "."), number_in(cell, ",")
            if (with_point is None) != (with_comma is None):
                proofs["." if with_comma is None else ","] += 1
            elif with_point != with_comma and (separator == ";" or (separator != "," and "," in cell)):
                doubtful = min(doubtful or (name, cell), (name, cell))
    if doubtful and not any(proofs.values()):
        raise FileError(
            f"{doubtful[1]!r} in column {doubtful[0]!r} has a decimal mark or a thousands mark, and nothing shows "
            "which. Pass --decimal . or --decimal ,"
        )
    return "," if proofs[","] > proofs["."] else "."


def verbatim_values(cells: Sequence[str]) -> list[str | None]:
    """Ids, classes and times keep their spelling, except that `1.0` is `1`."""
    values: list[Any] = list(map(str.strip, cells))
    text = "".join(values)
    if not all(values):
        values = [value or None for value in values]
    if ".0" in text:
        values = [value and re.sub(r"^(-?(?:0|[1-9][0-9]*))\.0+$", r"\1", value) for value in values]
    return values if text.isascii() else [value and unicodedata.normalize("NFC", value) for value in values]


class FeatureColumn:
    """Reads one column's cells, and keeps count of those that do not fit it."""

    def __init__(self, name: str, head: Sequence[str], decimal: str) -> None:
        self.name, self.decimal, self.unit = name, decimal, unit_of(head)
        self.misfits, self.first_misfit = 0, (0, "")
        self.is_numeric, self.first_code, self.first_with_unit = True, "", ""
        if self._all_plain_numbers(head) is None:
            self._judge(_filled(without_unit(head, self.unit)))

    def _judge(self, cells: list[str]) -> None:
        numbers = {cell for cell in set(cells) if cell.isdigit() or number_in(cell, self.decimal) is not None}
        self.is_numeric = 2 * sum(cell in numbers for cell in cells) >= len(cells)
        # One postcode with a leading zero shows that the others are no numbers either.
        if self.is_numeric and all(map(str.isdigit, numbers)):
            self.first_code = next(filter(CODE.fullmatch, cells), "")
        elif not self.is_numeric and 2 * len(with_unit := list(filter(WITH_UNIT.fullmatch, cells))) > len(cells):
            self.first_with_unit = with_unit[0]

    def values(self, cells: Sequence[str], lines: Sequence[int]) -> Array | list[Any]:
        cells = without_unit(cells, self.unit)
        if self.first_code:
            return [None if not cell or NO_NUMBER.fullmatch(cell) else cell for cell in map(str.strip, cells)]
        if self.is_numeric and (numbers := self._all_plain_numbers(cells)) is not None:
            return numbers
        meanings = {cell: self._meaning(cell.strip()) for cell in set(cells)}
        if self.is_numeric:
            misfits = {cell for cell, value in meanings.items() if type(value) is str and not value.isdigit()}
            rows = [row for row, cell in enumerate(cells) if cell in misfits] if misfits else []
            if rows and not self.misfits:
                self.first_misfit = lines[rows[0]], cells[rows[0]].strip()
            self.misfits += len(rows)
        return list(map(meanings.__getitem__, cells))

    def notes(self) -> Iterator[str]:
        column = f"Column {self.name!r}"
        if self.unit:
            yield f"{column} was read without its unit, {self.unit!r}."
        if self.first_with_unit:
            yield f"{column} was read as text, as its numbers carry different units, like {self.first_with_unit!r}."
        if self.first_code:
            yield f"{column} was read as codes, because of {self.first_code[:40]!r}. features.types can say otherwise."
        if self.misfits:
            line, cell = self.first_misfit
            yield (
                f"{column} holds numbers, but {self.misfits:,} of its cells are not numbers. "
                f"The first is {cell[:40]!r} on line {line}."
            )

    def _all_plain_numbers(self, cells: Sequence[str]) -> Array | None:
        """The usual column is all but a JSON array, which parses many times faster than cell by cell."""
        text = ";".join(cells)
        if ";;" in f";{text};":
            text = ";".join([cell or "NA" for cell in cells])
        # The other decimal mark, and whatever starts another JSON value than a number, become errors.
        text = text.translate(TO_JSON[self.decimal])
        text = text.replace("NA", "null") if "N" in text else text
        try:
            numbers = np.array(orjson.loads(f"[{text}]"), float)
        except ValueError:
            return None
        return numbers if len(numbers) == len(cells) and not (abs(numbers) >= 10**EXACT_DIGITS).any() else None

    def _meaning(self, cell: str) -> Any:
        if (number := number_in(cell, self.decimal)) is not None:
            return number
        if not cell or (self.is_numeric and NO_NUMBER.fullmatch(cell)):
            return None
        return BOOLEANS.get(cell.lower(), unicodedata.normalize("NFC", cell).replace("\N{NO-BREAK SPACE}", " "))
