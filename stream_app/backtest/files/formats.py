"""Chooses the reader for a file: by its name where that tells, else by how it begins."""

from pathlib import Path

from stream_app.backtest.files.arff import Arff
from stream_app.backtest.files.delimited import Delimited
from stream_app.backtest.files.json_lines import JsonLines
from stream_app.backtest.files.reading import Reading
from stream_app.backtest.files.rows import RowReader
from stream_app.backtest.files.source import FileError, FileReader
from stream_app.backtest.files.text import blocks, head_lines, open_bytes
from stream_app.settings.topology import Topology

PARQUET_MAGIC = b"PAR1"
ARCHIVE_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh9")


def open_rows(path: Path, reading: Reading, topology: Topology) -> RowReader:
    return RowReader(open_source(path, reading), reading, topology)


def open_source(path: Path, reading: Reading) -> FileReader:
    if path.exists() and not path.is_file():
        raise FileError(f"{path} is a folder or a pipe. Name one file, which can be read more than once.")
    with open_bytes(path) as file:
        magic = file.read(8)
    if magic.startswith(PARQUET_MAGIC):
        from stream_app.backtest.files.parquet import Parquet  # pyarrow is slow to import

        return Parquet(path, reading)
    if magic.startswith(ARCHIVE_MAGIC):
        raise FileError(f"{path} is a workbook or an archive. Save it as CSV, or unpack it; only gzip is read.")
    start = "".join(head_lines(blocks(path, reading.encoding))).lstrip()
    if not start:
        raise FileError(f"{path} is empty.")
    if "\0" in start[:4]:
        raise FileError(f"{path} is not UTF-8 text. If it is text, name its encoding, as in --encoding utf-16-le.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix == ".arff" or start.lower().startswith("@relation"):
        return Arff(path, reading)
    if suffix in (".jsonl", ".ndjson", ".json") or start.startswith('{"'):
        return JsonLines(path, reading)
    return Delimited(path, reading)
