"""Measures Reprise beside its peers and on each interface, and prints Markdown tables. See docs/speed.md."""

import argparse
import os
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")  # before NumPy starts a thread pool, whose idling would count as CPU

from load_tests.harness.brokers import local_cluster
from load_tests.speed.commands import Commands
from load_tests.speed.contenders import CONTENDERS
from load_tests.speed.contest import Contest
from load_tests.speed.feature_costs import feature_costs
from load_tests.speed.first_compile import first_compile
from load_tests.speed.python_api import batch_sizes, single_events
from load_tests.speed.results import Results
from load_tests.speed.targets import check_classes, check_workload
from load_tests.speed.workloads import HEADLINE, WORKLOADS

USUAL_PARTS = (
    *("kafka", "peer-latency", "start-up", "electricity", "formats", "topologies"),
    *("feed", "api", "features", "long-files"),
)
PARTS = (*USUAL_PARTS, "first-compile")
BEYOND_HEADLINE = ("default", "floor", "quix", "streams")  # with the others, a run would take twice as long
LATENCY_PEERS = ("quix", "faust", "streams")

Step = tuple[str, Callable[[], None]]


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m load_tests.speed", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=USUAL_PARTS, help="default: all but first-compile")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument(
        "--contenders",
        nargs="+",
        choices=CONTENDERS,
        help=f"default: all on {HEADLINE}, and {', '.join(BEYOND_HEADLINE)} on the others",
    )
    parser.add_argument(
        "--data", type=Path, help="a folder with electricity.csv.gz, without which that part is left out"
    )
    parser.add_argument("--size", type=float, default=1.0, help="scales rows and durations (default: 1)")
    parser.add_argument("--out", type=Path, default=Path("out"), help="for speed.md and speed.json (default: out)")
    return parser.parse_args()


def kafka_steps(chosen: argparse.Namespace, servers: Callable[[], str], results: Results) -> Iterator[Step]:
    figures = {}
    for workload in chosen.workloads:
        contest = Contest(servers(), results, workload, chosen.size)
        figures[workload] = contest.figures
        names = chosen.contenders or (CONTENDERS if workload == HEADLINE else BEYOND_HEADLINE)
        if "kafka" in chosen.parts:
            yield from ((f"{name} on {workload}", partial(contest.run, name)) for name in names)
            yield f"the targets on {workload}", partial(check_workload, results, workload, contest.figures)
        if "peer-latency" in chosen.parts and workload == HEADLINE:
            peers = [name for name in LATENCY_PEERS if name in names]
            yield from ((f"the latency of {name}", partial(contest.peer_latency, name)) for name in peers)
    yield "the target for many classes", partial(check_classes, results, figures)


def steps(chosen: argparse.Namespace, servers: Callable[[], str], results: Results, folder: Path) -> Iterator[Step]:
    if {"kafka", "peer-latency"} & set(chosen.parts):
        yield from kafka_steps(chosen, servers, results)
    commands = Commands(results, folder, chosen.size)
    others = [
        ("start-up", commands.start_up),
        ("electricity", chosen.data and partial(commands.electricity, chosen.data)),
        ("formats", commands.formats),
        ("topologies", commands.topologies),
        ("feed", lambda: commands.feed(servers())),
        ("api", partial(batch_sizes, results, chosen.size)),
        ("api", partial(single_events, results, chosen.size)),
        ("features", partial(feature_costs, results, folder, chosen.size)),
        ("long-files", commands.long_files),
        ("first-compile", partial(first_compile, results, folder)),
    ]
    yield from ((name, step) for name, step in others if step and name in chosen.parts)


def main() -> None:
    chosen = options()
    results = Results(chosen.out)
    with ExitStack() as stack:

        @cache
        def servers() -> str:
            return os.environ.get("KAFKA_BOOTSTRAP_SERVERS") or stack.enter_context(local_cluster())[0].servers

        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="reprise-speed-")))
        for name, step in steps(chosen, servers, results, folder):
            try:
                step()
            except Exception as error:  # the other figures are still worth having
                traceback.print_exc()
                results.add("Failures", {"Step": name, "Error": type(error).__name__})
    print(results.markdown())
    raise SystemExit("Failures" in results.tables)


if __name__ == "__main__":
    main()
