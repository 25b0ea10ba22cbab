"""The cost of compiling the kernels into an empty cache, for one process and for two that start together."""

import resource
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from load_tests.harness.processes import Process
from load_tests.harness.workers import REPRISE
from load_tests.speed.results import Results
from load_tests.speed.sample_files import table_of, write_csv
from load_tests.speed.targets import FIRST_COMPILE_SECONDS, TWO_COMPILES_OVER_ONE
from load_tests.speed.trial import LABEL_DELAY, OPENING_ROWS
from load_tests.speed.workloads import HEADLINE, WORKLOADS


def first_compile(results: Results, folder: Path, program: Sequence[str] = REPRISE) -> None:
    """Each process backtests `default` on enough rows to need the kernels that run only now and then."""
    path = write_csv(table_of(WORKLOADS[HEADLINE], OPENING_ROWS), folder / "first.csv")
    backtest = [*program, "backtest", str(path), "--topology", "default", "--label-delay", str(LABEL_DELAY)]

    def measure(what: str, cache: str, processes: int) -> tuple[float, float]:
        seconds, cpu = _together(["env", f"NUMBA_CACHE_DIR={folder / cache}", *backtest], processes, folder)
        results.add("The first compile", {"What": what, "Time (s)": seconds, "CPU (s)": cpu})
        return seconds, cpu

    seconds, alone = measure("One process, an empty cache", "cache-of-one", 1)
    measure("The same again, on the cache that it left", "cache-of-one", 1)
    _, together = measure("Two processes started together, an empty cache", "cache-of-two", 2)
    results.at_most("The first compile", FIRST_COMPILE_SECONDS, seconds, " s")
    results.at_most("The CPU of two first processes over that of one", TWO_COMPILES_OVER_ONE, together / alone, "x")


def _together(command: list[str], count: int, folder: Path) -> tuple[float, float]:
    """The time until the last has ended, and the CPU of them all."""
    started, cpu = time.perf_counter(), _children_seconds()
    with ExitStack() as running:
        processes = []
        for number in range(count):
            out = folder / f"first-{number}"
            processes.append(Process([*command, "--out", str(out)], out.with_suffix(".log")))
            running.callback(processes[-1].kill)
        for process in processes:
            if process.process.wait():  # with no limit, as a slow compile is a figure to report
                process.check_running()
    return time.perf_counter() - started, _children_seconds() - cpu


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
