"""What `default` aims for, and the checks of a run on Kafka against that."""

from load_tests.speed.contenders import CONTENDERS
from load_tests.speed.contest import LOW_RATE, MEMORY_COMPARED, Figures
from load_tests.speed.results import Results
from load_tests.speed.workloads import HEADLINE, WORKLOADS

HEADLINE_TIMES_QUIX, TIMES_QUIX = 5, 4
MANY_CLASSES_OVER_TWO = 3
BUSY_P99_MILLISECONDS, CALM_P99_MILLISECONDS = 150, 50
MEMORY_OVER_PEER = 2
SINGLE_EVENTS_OVER_FOREST = 1.5
FIRST_COMPILE_SECONDS = 60
TWO_COMPILES_OVER_ONE = 1.25  # the second process still starts and runs, but 2 would mean that both compiled


def check_workload(results: Results, workload: str, figures: dict[str, Figures]) -> None:
    """`figures` are by contender. A target is left out if one of its contenders was."""
    if not (ours := figures.get("default")):
        return
    title = WORKLOADS[workload].title
    if quix := figures.get("quix"):
        bound = HEADLINE_TIMES_QUIX if workload == HEADLINE else TIMES_QUIX
        results.at_least(f"{title}: `default` against {CONTENDERS['quix'].title}", bound, quix.cost / ours.cost, "x")
    busy, calm = ours.p99
    results.at_most(f"{title}: p99 at half the top rate", BUSY_P99_MILLISECONDS, busy, " ms")
    results.at_most(f"{title}: p99 at {LOW_RATE} a second", CALM_P99_MILLISECONDS, calm, " ms")
    if workload == HEADLINE:
        _check_memory(results, title, {name: figures[name] for name in MEMORY_COMPARED if name in figures})


def check_classes(results: Results, figures: dict[str, dict[str, Figures]]) -> None:
    """`figures` are by workload, then by contender."""
    many, two = (figures.get(workload, {}).get("default") for workload in ("classes", "two-classes"))
    if many and two:
        what = f"{WORKLOADS['classes'].title}: the CPU of `default` over that for two"
        results.at_most(what, MANY_CLASSES_OVER_TWO, many.cost / two.cost, "x")


def _check_memory(results: Results, title: str, figures: dict[str, Figures]) -> None:
    """Judged after the warm-up, as by the last round a fast contender has had far more rows than a slow one."""
    ours = figures["default"].warm_up
    for name, (_, warm_up, last, _) in figures.items():
        contender = CONTENDERS[name]
        row = {"Contender": contender.title, "Rows": warm_up.end, "Peak memory (MB)": warm_up.memory_bytes / 1e6}
        row |= {"Rows by the last round": last.end, "Peak memory by then (MB)": last.memory_bytes / 1e6}
        results.add(f"Memory on {title}", row)
        if contender.is_peer:
            what = f"{title}: the memory of `default` over that of {contender.title}, after {ours.end:,} rows"
            results.at_most(what, MEMORY_OVER_PEER, ours.memory_bytes / warm_up.memory_bytes, "x")
