"""Parquet, with every value made into one that JSON has."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq

from stream_app.backtest.files import source
from stream_app.backtest.files.reading import Reading
from stream_app.backtest.files.source import FileError, FileReader, RawRows
from stream_app.backtest.files.text import is_gzipped, open_bytes
from stream_app.core.compiled import Array
from stream_app.events.decoding.column_table import ColumnTable

PANDAS_ROW_INDEX = "__index_level_0__"
CHARACTERS_PER_CELL = 8


class Parquet(FileReader):
    is_flat = False

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path = path
        with self._opened() as file:
            self.names = [name for name in file.schema_arrow.names if name != PANDAS_ROW_INDEX]

    def chunks(self, verbatim: set[str]) -> Iterator[RawRows]:
        with self._opened() as file:
            fitting = max(1, source.CHUNK_CHARACTERS // CHARACTERS_PER_CELL // file.metadata.num_columns)
            rows, first = min(max(fitting, source.FEWEST_CHUNK_ROWS), source.MOST_CHUNK_GROWTH * fitting), 1
            for batch in file.iter_batches(rows, columns=self.names, use_threads=False):
                table = ColumnTable({name: _values(batch[name], name in verbatim) for name in self.names}, len(batch))
                is_nested = any(pa.types.is_nested(batch[name].type) for name in self.names if name not in verbatim)
                yield RawRows(table.documents() if is_nested else table, range(first, first + len(batch)), {})
                first += len(batch)

    @contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        with ExitStack() as stack:
            file = stack.enter_context(open_bytes(self.path))
            if is_gzipped(self.path):  # Parquet is read out of order, which gzip cannot do
                shutil.copyfileobj(file, file := stack.enter_context(tempfile.TemporaryFile()))
            try:
                yield pq.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
            except pa.ArrowException as error:
                raise FileError(f"Cannot read {self.path} as Parquet: {error}") from None


def _values(column: pa.Array, verbatim: bool) -> Array | list[object]:
    if verbatim and pa.types.is_decimal(column.type):
        return column.cast(pa.string()).to_pylist()
    if pa.types.is_duration(column.type):
        column = column.cast(pa.int64())
    if not verbatim and (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return column.to_numpy(zero_copy_only=False).astype(float)
    plain = _plain(column.type)
    maps = "lossy" if pa.types.is_nested(plain) else None
    values = (column if plain == column.type else column.cast(plain)).to_pylist(maps_as_pydicts=maps)
    return list(map(_with_texts, values)) if _holds_bytes(plain) else values


def _holds_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.uuid()) or any(_holds_bytes(kind.field(at).type) for at in range(kind.num_fields))


def _with_texts(value: object) -> object:
    """Older writers store text as plain bytes. Other bytes are spelled in hexadecimal."""
    if isinstance(value, dict):
        return {_with_texts(key): _with_texts(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(_with_texts, value))
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return value.hex()
    return str(value) if isinstance(value, UUID) else value


def _plain(kind: pa.DataType) -> pa.DataType:
    if kind == pa.uuid():
        return kind
    if isinstance(kind, pa.BaseExtensionType):
        return _plain(kind.storage_type)
    if kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    if pa.types.is_dictionary(kind):
        return _plain(kind.value_type)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(key if _holds_bytes(key := _plain(kind.key_type)) else pa.string(), _plain(kind.item_type))
    if pa.types.is_nested(kind):
        return pa.list_(_plain(kind.value_type))
    if pa.types.is_decimal(kind):
        return pa.float64()
    is_plain = pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind in (pa.bool_(), pa.null())
    return kind if is_plain else pa.string()
