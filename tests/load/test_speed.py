import json
import os
import subprocess
import sys


def test_the_benchmark_measures_a_worker_beside_the_floor(servers, tmp_path):
    options = "--parts kafka --workloads mixed --contenders referee floor --size 0.1"
    command = [sys.executable, "-m", "load_tests.speed", *options.split(), "--out", tmp_path]
    run = subprocess.run(command, env=os.environ | {"KAFKA_BOOTSTRAP_SERVERS": servers}, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    rows = json.loads((tmp_path / "speed.json").read_text())["Mixed categories"]
    sizes = [(row["Contender"], row["Rows"]) for row in rows]
    assert sizes == [("referee", 2000), ("referee", 20_000), ("The floor", 2000), ("The floor", 20_000)]
    assert rows[1]["Accuracy, these rows (%)"] > 60
    assert rows[1]["CPU a row (µs)"] > 0
    assert "| referee | 20,000 |" in run.stdout


def test_the_benchmark_follows_uuids_and_judges_default(servers, tmp_path):
    options = "--parts kafka --workloads payments --contenders default --size 0.02"
    command = [sys.executable, "-m", "load_tests.speed", *options.split(), "--out", tmp_path]
    run = subprocess.run(command, env=os.environ | {"KAFKA_BOOTSTRAP_SERVERS": servers}, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    tables = json.loads((tmp_path / "speed.json").read_text())
    assert [row["Rows"] for row in tables["Raw payments"]] == [400, 4000]
    assert [row["Target"] for row in tables["Targets"]] == ["at most 150 ms", "at most 50 ms"]
