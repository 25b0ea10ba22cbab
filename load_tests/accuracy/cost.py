"""The CPU of a whole backtest beside that of retrained LightGBM, on the business streams of two classes."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from load_tests.accuracy.business import CONTESTS, Contest, peer_scores
from load_tests.harness.backtests import path_of, table
from load_tests.speed.in_process import cpu_seconds, reprise

STREAMS = ("ad_installs", "bank_marketing", "food_inspections", "hotel_bookings", "rain_stations")
TURNS = 2


def _backtest(folder: Path, contest: Contest) -> tuple[int, float]:
    """Its rows, and its CPU for each in microseconds: reading, the Engine, the output files and the report."""
    with tempfile.TemporaryDirectory() as out:
        options = "--label-delay", str(contest.delay), "--model-column", "none", "--out", out
        seconds = cpu_seconds(partial(reprise, "backtest", path_of(folder, contest.stream), *options))
        rows = json.loads(Path(out, "summary.json").read_text())["rows"]
    return rows, 1e6 * seconds / rows


def cost_table(folder: Path) -> str:
    costs = {}
    for contest in (it for it in CONTESTS if it.stream in STREAMS):
        # They take turns, so that a slow moment of the machine falls on both. The first turn also loads the kernels.
        turns = [(*_backtest(folder, contest), peer_scores(folder, contest, "LightGBM")["CPU"]) for _ in range(TURNS)]
        costs[contest.stream] = np.min(turns, axis=0)
    rows, *by_stream = np.transpose(list(costs.values()))
    costs["All"] = rows.sum(), *np.average(by_stream, axis=1, weights=rows)
    results = [
        (name, f"{rows:,.0f}", f"{ours:.1f}", f"{theirs:.0f}", f"{ours / theirs:.2f}")
        for name, (rows, ours, theirs) in costs.items()
    ]
    return table("CPU a row (µs)", ["Stream", "Rows", "A whole backtest", "LightGBM", "Ratio"], results)
