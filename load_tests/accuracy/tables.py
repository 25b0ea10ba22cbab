"""Accuracy beside the peers', on a label budget, and on generated streams."""

import csv
from pathlib import Path

import numpy as np

from load_tests.accuracy.generated import RECIPES
from load_tests.harness.backtests import Run, percent, run_stream, table
from stream_app.backtest import backtest
from stream_app.settings.loading import load_topology

DELAY = 250
WINDOW = 1000
FOUND_WITHIN = 600  # rows after the end of a change
SEEDS = 3
BUDGETED = ("electricity", DELAY), ("weather", DELAY), ("enron_farmer-d", 0), ("enron_lokay-m", 0)


def _estimate_error(run: Run) -> str:
    """How far the mean confidence is from the accuracy, over whole windows."""
    gaps = (np.nan_to_num(run.confidences) - run.is_right)[: len(run.is_right) // WINDOW * WINDOW]
    return percent(abs(gaps.reshape(-1, WINDOW).mean(1)))


def peers_table(folder: Path) -> str:
    """Every stream and delay that peers.csv has."""
    with (folder / "peers.csv").open(newline="") as file:
        peers = sorted(csv.DictReader(file), key=lambda peer: float(peer["accuracy"]))
    rows = []
    for (stream, delay), best in sorted({(peer["stream"], int(peer["delay"])): peer for peer in peers}.items()):
        runs = [run_stream(folder, stream, "default", f"seed={seed}", delay=delay) for seed in range(SEEDS)]
        ours, theirs = [100 * run.is_right.mean() for run in runs], float(best["accuracy"])
        figures = f"{ours[0]:.1f}", f"{min(ours):.1f} to {max(ours):.1f}", f"{theirs:.1f} `{best['system']}`"
        rows.append(
            (stream, delay, *figures, f"{ours[0] - theirs:+.1f}", len(runs[0].drifts), _estimate_error(runs[0]))
        )
    header = "Stream", "Delay", "`default`", f"{SEEDS} seeds", "Best peer", "Lead", "Drifts", "Estimate's error"
    return table("Accuracy (%) beside the best peer", header, rows)


def budget_table(folder: Path) -> str:
    shares, rows = (0.01, 0.05, 0.1), []
    for stream, delay in BUDGETED:
        runs = [
            run_stream(folder, stream, "default", f"labelling.budget={share}", delay=delay, labels="requested")
            for share in shares
        ]
        rows.append((stream, delay, *(percent(run.is_right) for run in runs)))
    return table(
        "Accuracy (%) with only the labels requested", ["Stream", "Delay", *(f"{it:.0%}" for it in shares)], rows
    )


def generated_table() -> str:
    """Seed 1, as seed 0 was in view while the defaults were chosen."""
    rows, names = [], ("default", "relearn", "referee", "sliding-window")
    for title, recipe in RECIPES.items():
        stream, changes = recipe.stream(seed=1)
        results = [backtest(map(dict, stream), load_topology(name), DELAY) for name in names]
        alarms = [event["position"] for event in results[0].drift_events if event["kind"] == "drift"]
        found = sum(any(0 <= it - change <= recipe.transition + FOUND_WITHIN for it in alarms) for change in changes)
        accuracies = (percent(result.summary["accuracy"]) for result in results)
        rows.append((title, *accuracies, f"{found} of {len(changes)}", len(alarms) - found))
    header = ["Stream", *(f"`{name}`" for name in names), "Changes found", "Further drift events"]
    return table("Accuracy (%) on generated streams", header, rows)
