"""A short fuzz. Bounds checks mean compiling again, which for `default` is left to `python -m load_tests.fuzz`."""

import os
import subprocess
import sys

import pytest

from load_tests.harness.processes import ROOT


@pytest.mark.parametrize(("topology", "checks_bounds"), [("static", "1"), ("default", "0")])
def test_no_message_command_or_model_file_harms_a_shard(topology, checks_bounds):
    command = [sys.executable, "-m", "load_tests.fuzz", "--rounds", "25", "--topologies", topology]
    environment = os.environ | {"NUMBA_BOUNDSCHECK": checks_bounds}
    fuzz = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
    assert (fuzz.returncode, fuzz.stdout.splitlines()[-1]) == (0, "0 faults"), fuzz.stdout + fuzz.stderr
    assert fuzz.stdout.count("'refused'") == 3 and "'applied'" in fuzz.stdout
