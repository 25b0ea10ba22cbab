import gzip
import subprocess
import sys
import tomllib

import orjson
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stream_app.backtest import backtest
from stream_app.backtest.files import source
from stream_app.engine.engine import Engine
from stream_app.settings.loading import load_topology
from tests.commands import read_lines, reprise, some_payments, write_csv

ROWS = some_payments(400)


@pytest.fixture
def file(tmp_path):
    return write_csv(tmp_path / "rows.csv", ROWS)


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "stream_app", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "backtest" in result.stdout and "typer" in imported
    assert not imported & {"numpy", "numba", "pydantic", "rich", "confluent_kafka", "faust", "pyarrow"}


def test_a_backtest_writes_the_contracts_outputs(file, tmp_path):
    result = reprise("backtest", file, "--out", tmp_path / "out", "--label-delay", 10, "--label-budget", 0.2)
    predictions, requests = (read_lines(tmp_path / "out" / f"{n}.jsonl") for n in ("predictions", "label-requests"))
    summary = orjson.loads((tmp_path / "out" / "summary.json").read_bytes())
    right = sum(prediction["label"] == row["label"] for prediction, row in zip(predictions, ROWS, strict=True))
    assert [prediction["id"] for prediction in predictions] == [str(number) for number in range(400)]
    assert (summary["rows"], summary["accuracy"], summary["drifts"]) == (400, right / 400, 0)
    assert 0 < summary["labels_used"] == len(requests) <= 80
    assert read_lines(tmp_path / "out" / "dead-letters.jsonl") == []
    assert {event["kind"] for event in read_lines(tmp_path / "out" / "drift-events.jsonl")} >= {"new_class"}
    assert result.status == 0 and f"{right / 400:.2%} of 400" in result.out


def test_every_format_and_chunk_size_gives_the_same_outputs(file, tmp_path, monkeypatch):
    (tmp_path / "rows.jsonl.gz").write_bytes(gzip.compress(b"\n".join(map(orjson.dumps, ROWS))))
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "rows.parquet")
    header = [f"@attribute {name} {'string' if isinstance(value, str) else 'real'}" for name, value in ROWS[0].items()]
    (tmp_path / "rows.arff").write_text("\n".join(["@relation r", *header, "@data", *file.read_text().split()[1:]]))
    outputs = set()
    for size, name in [(2**18, "csv"), (999, "csv"), (999, "jsonl.gz"), (999, "parquet"), (999, "arff")]:
        monkeypatch.setattr(source, "CHUNK_CHARACTERS", size)
        result = reprise("backtest", tmp_path / f"rows.{name}", "--out", tmp_path, "--label-delay", 30)
        outputs.add((result.status, result.out, (tmp_path / "predictions.jsonl").read_bytes()))
    assert [status for status, _, _ in outputs] == [0]


def test_compare_gives_each_topology_its_own_result(file, tmp_path):
    reprise("backtest", file, "--out", tmp_path, "--compare", "static,sliding-window")
    rivals = orjson.loads((tmp_path / "summary.json").read_bytes())["comparison"]
    assert [rival["name"] for rival in rivals] == ["static", "sliding-window", "majority class", "last label"]
    for rival in rivals[:2]:
        assert rival["accuracy"] == backtest(ROWS, load_topology(rival["name"])).summary["accuracy"]
    assert len(read_lines(tmp_path / "compare" / "sliding-window" / "predictions.jsonl")) == 400


def test_a_saved_model_can_be_imported(file, tmp_path):
    assert reprise("backtest", file, "--out", tmp_path, "--save", tmp_path / "model").status == 0
    engine = Engine(load_topology())
    engine.control({"action": "import", "model": "eu"}, (tmp_path / "model").read_bytes())
    assert engine.model_statistics("eu")["version"] == 400


def test_init_prints_a_topology_that_loads(tmp_path):
    rows = [
        {"id": n, "a.b": n / 3, 'zip "code"': f"0{n % 3}", "memo": f"gift for {n}", "x": 1, "label": 1}
        for n in range(50)
    ]
    changes = ["--set", "seed=7", "--set", "kafka.sasl.password=hunter2", "--topology", "referee", "--ignore", "x"]
    printed = reprise("init", write_csv(tmp_path / "rows.csv", rows), *changes).out
    (tmp_path / "mine.toml").write_text(printed)
    topology = load_topology(tmp_path / "mine.toml")
    assert topology.features.types == {"a.b": "number", 'zip "code"': "category", "memo": "text"}
    assert (topology.seed, topology.features.ignore, tomllib.loads(printed)["extends"]) == (7, ("x",), "referee")
    assert "hunter2" not in printed


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "sead=1"], "Did you mean seed?"),
        (["--topology", "refere"], "Did you mean referee?"),
        (["--label-column", "class"], "no column 'class'"),
        (["--label-budget", "2"], "not a share"),
        (["--label-budget", "0.1", "--labels", "all"], "excludes --labels all"),
        (["--separator", "ab"], "one character"),
        (["--encoding", "klingon"], "klingon"),
    ],
)
def test_a_mistake_is_one_message_on_standard_error(file, tmp_path, arguments, cause):
    status, out, err = reprise("backtest", file, "--out", tmp_path / "out", *arguments)
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert cause in err
    assert not (tmp_path / "out").exists()


def test_a_missing_empty_or_endangered_file_is_refused(tmp_path):
    (tmp_path / "header.csv").write_text("x,label\n")
    (tmp_path / "predictions.jsonl").write_text(kept := '{"x": 1, "label": "a"}\n')
    for name, cause in [("predictions.jsonl", "write over"), ("nope.csv", "No such file"), (".", "folder")]:
        result = reprise("backtest", tmp_path / name, "--out", tmp_path)
        assert result.status == 1 and cause in result.err
    assert (tmp_path / "predictions.jsonl").read_text() == kept
    assert "no row" in reprise("backtest", tmp_path / "header.csv", "--out", tmp_path / "out").err


def test_users_text_cannot_steer_the_terminal(tmp_path):
    (tmp_path / "rows.csv").write_text("x,\x1b[2Jclass\n1,a\n")
    result = reprise("backtest", tmp_path / "rows.csv", "--out", tmp_path, "--label-column", "\x1b[2Jclass")
    assert "\x1b" not in result.out and r"\x1b[2Jclass as label" in result.out
