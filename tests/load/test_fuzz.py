"""A short fuzz. It runs in a process of its own, as its kernels are compiled with bounds checks."""

import subprocess
import sys

from load_tests.harness.processes import ROOT


def test_no_message_command_or_model_file_harms_a_shard():
    command = [sys.executable, "-m", "load_tests.fuzz", "--rounds", "25", "--topologies", "default", "static"]
    fuzz = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (fuzz.returncode, fuzz.stdout.splitlines()[-1]) == (0, "0 faults"), fuzz.stdout + fuzz.stderr
    assert fuzz.stdout.count("'refused'") == 3 and fuzz.stdout.count("'applied'") == 2
