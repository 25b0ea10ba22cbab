"""Weka's ARFF: dense and sparse rows, with numeric, nominal, string and date attributes."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from stream_app.backtest.files.reading import Reading
from stream_app.backtest.files.source import HEAD_ROWS, BadRow, Document, FileError, FileReader, RawRows, quoted
from stream_app.backtest.files.text import strict_blocks
from stream_app.events.rejections import MAX_RECORD_BYTES, TOO_LARGE, Rejection

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
VALUE = re.compile(rf"""\s*+((?:\d++\s++)?(?:{QUOTED})|[^,'"%][^,%]*+|)\s*+(,|%.*|$)""")
SPARSE_ROW = re.compile(r"\{(.*?)\}\s*(?:,\s*\{[^{}]*\})?\s*(?:%.*)?")
ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
MOST_FILLED_BAG = 0.1


class Attribute(NamedTuple):
    name: str
    parse: Callable[[str], Any]
    left_out: Any  # the value of an attribute that a sparse row leaves out
    is_flag: bool = False  # declared as {0,1}

    def as_text(self) -> Attribute:
        return self._replace(parse=_text, left_out="0" if self.left_out == 0 else self.left_out)


class Arff(FileReader):
    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self.encoding = path, reading.encoding
        self.attributes: list[Attribute] = []
        lines = self._lines()
        for self.data_line, line in lines:
            if line.lower().startswith("@data"):
                break
            if not line.lower().startswith("@relation"):
                self.attributes.append(_attribute(line, f"Line {self.data_line} of {path}"))
        names = [attribute.name for attribute in self.attributes]
        if not names:
            raise FileError(f"{path} declares no @attribute.")
        if len(set(names)) < len(names):
            raise FileError(f"{path} repeats an attribute: {quoted([n for n in names if names.count(n) > 1][:1])}.")
        self.names, self.class_column = names, names[-1]
        self.words = {attribute.name for attribute in self.attributes if attribute.is_flag}
        filled = [line.count(",") + 1 for _, line in islice(lines, HEAD_ROWS)]
        # Absent numbers count as 0 only in a bag, so the zeros of a well-filled table must be written out.
        self.is_bag = len(names) > 100 and sum(filled) <= MOST_FILLED_BAG * len(filled) * len(names)

    def chunks(self, verbatim: set[str]) -> Iterator[RawRows]:
        attributes = [a.as_text() if a.name in verbatim else a for a in self.attributes]
        blank = {a.name: a.left_out for a in attributes if a.left_out != 0 or not self.is_bag}
        for block in strict_blocks(self.path, self.encoding):
            records: list[Document] = []
            numbers, bad = [], {}
            for number, line in _meaningful(enumerate(block.lines, block.first_line)):
                if number <= self.data_line:
                    continue
                record = _record(line, attributes, blank)
                if isinstance(record, Rejection):
                    bad[len(records)], record = BadRow(record, line), {}
                records.append(record)
                numbers.append(number)
            yield RawRows(records, numbers, bad)

    def _lines(self) -> Iterator[tuple[int, str]]:
        lines = chain.from_iterable(block.lines for block in strict_blocks(self.path, self.encoding))
        return _meaningful(enumerate(lines, 1))


def _meaningful(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    return ((number, text) for number, line in lines if (text := line.strip()) and text[0] != "%")


def _attribute(line: str, where: str) -> Attribute:
    if match := ATTRIBUTE.fullmatch(line):
        name, kind = _text(match[1]), match[2].lower()
        if kind.startswith(("numeric", "real", "integer")):
            return Attribute(name, float, 0)
        if kind.startswith(("string", "date")):
            return Attribute(name, _text, None)
        if kind.startswith("{") and "}" in kind:
            values = [_text(value) for value in _split(match[2][1 : match[2].rindex("}")]) or [""]]
            return Attribute(name, float, 0, True) if values == ["0", "1"] else Attribute(name, _text, values[0])
    raise FileError(f"{where} is not a numeric, nominal, string or date @attribute: {quoted([line])}.")


def _record(line: str, attributes: list[Attribute], blank: Document) -> Document | Rejection:
    if len(line) > MAX_RECORD_BYTES:
        return TOO_LARGE
    sparse = SPARSE_ROW.fullmatch(line) if line[0] == "{" else None
    values = _split(sparse[1] if sparse else line)
    if values is None:
        return Rejection("bad_row", "A quote is left open.")
    try:
        if sparse:
            pairs = [pair.split(maxsplit=1) for pair in values if pair]
            found = ((attributes[_index(index)], value) for index, value in pairs)
            return blank | {a.name: None if value == "?" else a.parse(value) for a, value in found}
        if len(values) == len(attributes) + 1 and values[-1][:1] in ("{", ""):
            values.pop()  # the row's weight, or a comma at its end
        if len(values) != len(attributes):
            return Rejection("bad_row", f"The row has {len(values)} values for {len(attributes)} attributes.")
        return {a.name: None if v in ("?", "") else a.parse(v) for a, v in zip(attributes, values, strict=False)}
    except ValueError, IndexError:
        return Rejection("bad_row", "A value does not fit the declared attributes.")


def _index(text: str) -> int:
    if not text.isdigit():
        raise ValueError(text)
    return int(text)


def _split(text: str) -> list[str] | None:
    """The values between commas, with their quotes still on. None if a quote is left open."""
    if "'" not in text and '"' not in text and "%" not in text:
        return list(map(str.strip, text.split(",")))
    values, at = [], 0
    while match := VALUE.match(text, at):
        values.append(match[1].strip())
        if match[2] != ",":
            return values
        at = match.end()
    return None


def _text(value: str) -> str:
    if value[:1] not in ("'", '"'):
        return value
    return re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), value[1:-1])
