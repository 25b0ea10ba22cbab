"""A workload as files in each format that `reprise backtest` reads."""

import gzip
import shutil
from itertools import islice
from pathlib import Path

import orjson
import pyarrow as pa
from pyarrow import csv, parquet

from load_tests.speed.generators import BLOCK
from load_tests.speed.workloads import Workload


def table_of(workload: Workload, rows: int) -> pa.Table:
    blocks = islice(workload.blocks(), -(-rows // BLOCK))
    tables = [pa.Table.from_pylist(features).append_column("label", [classes]) for features, classes in blocks]
    return pa.concat_tables(tables).slice(0, rows)


def write_csv(table: pa.Table, path: Path, times: int = 1, delimiter: str = ",") -> Path:
    """The rows are repeated `times` over."""
    body = _lines(table, delimiter)
    with path.open("wb") as file:
        file.write(f"{delimiter.join(table.column_names)}\n".encode())
        file.writelines([body] * times)
    return path


def write_formats(workload: Workload, rows: int, folder: Path) -> dict[str, Path]:
    """For a workload of numbers alone."""
    table = table_of(workload, rows)
    names = {"CSV": "csv", "CSV, gzipped": "csv.gz", "TSV": "tsv", "JSON Lines": "jsonl", "Parquet": "parquet"}
    paths = {name: folder / f"rows.{suffix}" for name, suffix in (names | {"ARFF": "arff"}).items()}
    write_csv(table, paths["TSV"], delimiter="\t")
    with write_csv(table, paths["CSV"]).open("rb") as plain, gzip.open(paths["CSV, gzipped"], "wb", 1) as packed:
        shutil.copyfileobj(plain, packed)
    paths["JSON Lines"].write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in table.to_pylist()))
    parquet.write_table(table, paths["Parquet"])
    header = ["@relation rows", *(f"@attribute {name} numeric" for name in workload.schema.numbers)]
    header += [f"@attribute label {{{','.join(workload.schema.classes)}}}", "@data", ""]
    paths["ARFF"].write_bytes("\n".join(header).encode() + _lines(table, ","))
    return paths


def _lines(table: pa.Table, delimiter: str) -> bytes:
    sink = pa.BufferOutputStream()
    csv.write_csv(table, sink, csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none"))
    return sink.getvalue().to_pybytes()
