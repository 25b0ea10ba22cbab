import sys

import pytest

from load_tests.speed.contest import Figures
from load_tests.speed.first_compile import first_compile
from load_tests.speed.results import TARGETS, Results
from load_tests.speed.targets import check_classes, check_workload
from load_tests.speed.trial import Round

# Stands in for `reprise`: it takes some CPU unless its cache is there, and with a lock only one process does.
COMPILER = """
import fcntl, os, sys, time
cache = os.environ["NUMBA_CACHE_DIR"]
lock = open(cache + ".lock", "w")
if sys.argv[1] == "locks":
    fcntl.flock(lock, fcntl.LOCK_EX)
if not os.path.exists(cache):
    while time.process_time() < 0.6:
        pass
    os.makedirs(cache, exist_ok=True)
"""


def figures(cost, megabytes=100, last_megabytes=100, p99=(10.0, 10.0)):
    warm_up, last = (Round(0, 1000, 0, 1, 1, size * 10**6) for size in (megabytes, last_megabytes))
    return Figures(cost, warm_up, last, p99)


def verdicts(results):
    return [(row["Measured"], row["Met"] == "yes") for row in results.tables[TARGETS]]


@pytest.mark.parametrize(("workload", "is_met"), [("numbers", False), ("tickets", True)])
def test_the_headline_needs_a_larger_lead_over_quix(tmp_path, workload, is_met):
    results = Results(tmp_path)
    check_workload(results, workload, {"default": figures(10, p99=(160.0, 40.0)), "quix": figures(45)})

    assert verdicts(results)[:3] == [("4.50x", is_met), ("160 ms", False), ("40.0 ms", True)]


def test_memory_is_judged_after_the_same_rows(tmp_path):
    results = Results(tmp_path)
    check_workload(results, "numbers", {"default": figures(10, 300, 900), "quix": figures(60, 200, 210)})

    assert verdicts(results)[-1] == ("1.50x", True)
    assert [row["Peak memory by then (MB)"] for row in results.tables["Memory on 8 numbers"]] == [900, 210]


def test_forty_classes_are_set_against_their_twin_if_it_ran(tmp_path):
    results, many = Results(tmp_path), {"classes": {"default": figures(70)}}
    check_classes(results, many)
    check_classes(results, many | {"two-classes": {"default": figures(20)}})

    assert verdicts(results) == [("3.50x", False)]


@pytest.mark.parametrize("manner", ["locks", "races"])
def test_processes_that_both_compile_miss_the_target(tmp_path, manner):
    results = Results(tmp_path)
    first_compile(results, tmp_path, [sys.executable, "-c", COMPILER, manner])

    empty, cached, _ = (row["CPU (s)"] for row in results.tables["The first compile"])
    assert cached < 0.5 < empty
    assert [is_met for _, is_met in verdicts(results)] == [True, manner == "locks"]
