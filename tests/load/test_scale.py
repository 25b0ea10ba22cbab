import json
import os
import subprocess
import sys


def test_a_scale_figure_holds_what_it_sets_out_to(servers, tmp_path):
    options = "--figures waiting --size 0.003"
    command = [sys.executable, "-m", "load_tests.scale", *options.split(), "--out", tmp_path]
    run = subprocess.run(command, env=os.environ | {"KAFKA_BOOTSTRAP_SERVERS": servers}, capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    tables = json.loads((tmp_path / "scale.json").read_text())
    assert tables["Targets"][0]["What"] == "Peak memory with 300,000 waiting"
    assert 50 < tables["Waiting instances"][0]["Bytes each on disk"] < 400
