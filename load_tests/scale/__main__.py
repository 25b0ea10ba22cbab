"""Measures how far one application goes, and prints Markdown tables. See docs/guarantees.md."""

import argparse
import os
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")  # before NumPy starts a thread pool, whose idling would count as CPU

from load_tests.harness.brokers import any_broker
from load_tests.scale.failover import failover
from load_tests.scale.models import models
from load_tests.scale.shards import shards
from load_tests.scale.soak import soak
from load_tests.scale.waiting import waiting
from load_tests.speed.results import Results

FIGURES = {figure.__name__: figure for figure in (failover, waiting, models, shards, soak)}


def main() -> None:
    parser = argparse.ArgumentParser("python -m load_tests.scale", description=__doc__)
    parser.add_argument("--figures", nargs="+", choices=FIGURES, default=list(FIGURES))
    parser.add_argument("--size", type=float, default=1.0, help="scales rows, models and durations (default: 1)")
    parser.add_argument("--out", type=Path, default=Path("out"), help="for scale.md and scale.json (default: out)")
    chosen = parser.parse_args()
    results = Results(chosen.out, "scale")
    with any_broker() as servers:
        for name in chosen.figures:
            FIGURES[name](servers, results, chosen.size)
    print(results.markdown())


if __name__ == "__main__":
    main()
