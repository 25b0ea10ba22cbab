import gzip
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_app.backtest.files.source import FileError
from tests.commands import read

ARFF = """% a comment
@RELATION shop
@attribute 'unit price' NUMERIC
@attribute id {0,1}
@attribute size {small, 'very large'}
@attribute memo string
@attribute class {no,yes}
@DATA
"""


def test_a_json_line_is_flat_or_shaped_like_a_message(tmp_path):
    lines = [
        '{"id": "a", "model": "eu", "x": 1, "secret": 2, "label": 0}',
        "",
        '{"features": {"x": NaN, "secret": 2}, "prediction": {"label": "b"}, "label": false}',
        '{"features": 3, "prediction": 0.5}',
    ]
    assert read(tmp_path / "rows.jsonl", "\r\n".join(lines), ignore=["secret"]).rows == [
        {"id": "a", "model": "eu", "features": {"x": 1}, "prediction": None, "label": 0},
        {"id": "1", "model": None, "features": {"x": None}, "prediction": {"label": "b"}, "label": False},
        {"id": "2", "model": None, "features": {"features": 3, "prediction": 0.5}, "prediction": None, "label": None},
    ]


def test_bad_json_lines_are_dead_letters_between_good_rows(tmp_path):
    found = read(tmp_path / "rows.jsonl", b'{"x": 1}\n{oops\n[]\n\xff\xfe\n{"x": 2}\n')
    assert found.column("x") == [1, 2]
    assert [(letter["reason"], letter["payload"]) for letter in found.dead_letters] == [
        ("invalid_json", "{oops"),
        ("not_an_object", "[]"),
        ("invalid_json", "//4="),
    ]
    assert "No row has a 'label'" in found.notes


@pytest.mark.parametrize("content", ['[{"x": 1}, {"x": 2}]', '[\n  {"x": 1}\n]', '{\n  "x": 1\n}'])
def test_json_that_is_not_in_lines_is_refused(tmp_path, content):
    with pytest.raises(FileError, match="not JSON Lines"):
        read(tmp_path / "rows.json", content)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_parquet_values_become_those_of_json(tmp_path, pack):
    columns = {
        "id": [2**60 + 1, 2],
        "timestamp": [datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC), datetime(1970, 1, 2, tzinfo=UTC)],
        "count": [3, None],
        "price": [Decimal("1.50"), None],
        "day": [date(2027, 1, 4), None],
        "shop": pa.array(["books", None]).dictionary_encode(),
        "label": [True, None],
    }
    pq.write_table(pa.table(columns), path := tmp_path / "rows.parquet")
    found = read(path, pack(path.read_bytes()))
    features = {"count": 3, "price": 1.5, "day": "2027-01-04", "shop": "books"}
    assert found.rows == [
        {"id": 2**60 + 1, "features": features, "label": True},
        {"id": 2, "features": dict.fromkeys(features), "label": None},
    ]
    assert found.times == [1000, 86_400_000]


@pytest.mark.parametrize("store_schema", [True, False])
def test_parquet_uuids_and_bytes_become_text(tmp_path, store_schema):
    id_, raw = UUID(int=2**127 + 255), b"\xff\x00"
    ids = pa.array([id_.bytes], pa.uuid())
    columns = {
        "id": ids,
        "shop": pa.array(["bücher".encode()]),
        "digest": pa.array([raw], pa.binary(2)),
        "kind": pa.array([raw], pa.large_binary()).dictionary_encode(),
        "device": pa.StructArray.from_arrays([ids, pa.array([[raw, None]])], ["id", "keys"]),
        "counts": pa.array([[(raw, 2)]], pa.map_(pa.binary(), pa.int32())),
        "note": pa.array(["1"], pa.json_()),
        "label": pa.array([b"a"]),
    }
    pq.write_table(pa.table(columns), path := tmp_path / "rows.parquet", store_schema=store_schema)
    device = {"id": str(id_), "keys": ["ff00", None]}
    features = {
        "shop": "bücher",
        "digest": "ff00",
        "kind": "ff00",
        "device": device,
        "counts": {"ff00": 2},
        "note": "1",
    }
    assert read(path).rows == [{"id": str(id_), "features": features, "label": "a"}]


def test_parquet_may_nest(tmp_path):
    words = pa.array([[("gift", 2)]], pa.map_(pa.string(), pa.int32()))
    features = pa.StructArray.from_arrays([pa.array([[0.5, 1.0]]), words], ["vector", "words"])
    pq.write_table(pa.table({"features": features, "label": ["a"]}), path := tmp_path / "rows.parquet")
    assert read(path).rows[0]["features"] == {"vector": [0.5, 1.0], "words": {"gift": 2}}
    with pytest.raises(FileError, match="as Parquet"):
        read(path, path.read_bytes()[:-20])


def test_arff_rows_dense_and_sparse(tmp_path):
    rows = [
        r"2.5, 1, 'very large', 'it\'s 5%, a\nb', yes % why",
        "?,0,small,?,?",
        "{0 4, 3 'a, b'}",
        "{}",
        "x,0,small,?,no",
    ]
    found = read(tmp_path / "rows.arff", ARFF + "\n".join(rows))
    assert [[*row["features"].values(), row["label"]] for row in found.rows] == [
        [2.5, 1, "very large", "it's 5%, a\nb", "yes"],
        [None, 0, "small", None, None],
        [4, 0, "small", "a, b", "no"],
        [0, 0, "small", None, "no"],
    ]
    assert [row["id"] for row in found.rows] == ["0", "1", "2", "3"]
    assert [letter["detail"][:8] for letter in found.dead_letters] == ["Line 13:"]


def test_a_wide_sparse_arff_stays_sparse(tmp_path):
    header = "".join(f"@attribute w{index} numeric\n" for index in range(200))
    found = read(tmp_path / "rows.arff", f"@relation r\n{header}@attribute c {{0,1}}\n@data\n{{3 2}}\n{{7 1,200 1}}\n")
    assert [(row["features"], row["label"]) for row in found.rows] == [({"w3": 2}, "0"), ({"w7": 1}, "1")]


def test_columns_take_the_roles_that_options_give_them(tmp_path):
    content = "key,Model,when,ours,note,label,class\nk,golf,5,a,hi,red,b\n"
    options = {"id_column": "key", "time_column": "when", "prediction_column": "ours", "label_column": "CLASS"}
    found = read(tmp_path / "rows.csv", content, model_column="none", ignore=["note"], **options)
    features = {"Model": "golf", "label": "red"}
    assert found.rows == [{"id": "k", "features": features, "prediction": {"label": "a"}, "label": "b"}]
    assert found.times == [5000]
    assert read(tmp_path / "rows.csv").rows[0]["model"] == "golf"
    for option in ({"id_column": "nope"}, {"ignore": ["nope"]}):
        with pytest.raises(FileError, match="no column 'nope'"):
            read(tmp_path / "rows.csv", **option)
