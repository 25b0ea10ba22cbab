"""Gama and Kosina's Table 1, as a distribution over seeds."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from load_tests.harness.backtests import percent, table
from stream_app.backtest import backtest
from stream_app.core.compiled import Array
from stream_app.settings.loading import load_topology

THRESHOLDS, SEGMENT, NOISE, DELAY = (9.5, 8.0, 9.5), 2500, 0.1, 250
PAPER_ACCURACIES = ("86.85", "84.88", "88.36")
PAPER_DRIFTS = (2670, 5156)


class Trial(NamedTuple):
    is_right: Array  # by row; NaN before the first label
    drifts: list[dict[str, Any]]

    def labels_at_drifts(self) -> list[int]:
        """The paper dates an alarm by the instance whose label raised it."""
        return [drift["position"] - DELAY for drift in self.drifts]

    def found_both_changes_alone(self) -> bool:
        return [label // SEGMENT for label in self.labels_at_drifts()] == [1, 2]


def sea_stream(seed: int) -> list[dict[str, Any]]:
    random = np.random.default_rng(seed)
    points = random.uniform(0, 10, (SEGMENT * len(THRESHOLDS), 3))
    is_positive = (points[:, 0] + points[:, 1] <= np.repeat(THRESHOLDS, SEGMENT)) ^ (random.random(len(points)) < NOISE)
    return [
        {"x1": x1, "x2": x2, "x3": x3, "label": "positive" if positive else "negative"}
        for (x1, x2, x3), positive in zip(points.tolist(), is_positive, strict=True)
    ]


def _trial(rows: list[dict[str, Any]], name: str) -> Trial:
    result = backtest(rows, load_topology(name), DELAY)
    is_right = np.array([served == row["label"] for served, row in zip(result.classes, rows, strict=True)], float)
    is_right[: DELAY + 1] = np.nan
    return Trial(is_right, [event for event in result.drift_events if event["kind"] == "drift"])


def _spread(values: Any, digits: int = 1) -> str:
    if not len(values):
        return "none"
    return "{1:.{3}f} ({0:.{3}f} to {2:.{3}f})".format(*np.percentile(values, [5, 50, 95]), digits)


def sea_tables(seeds: int) -> Iterator[str]:
    trials: dict[str, list[Trial]] = {"static": [], "relearn": [], "referee": []}
    for rows in map(sea_stream, range(seeds)):
        for name, done in trials.items():
            done.append(_trial(rows, name))

    def accuracies(name: str) -> list[str]:
        is_right = np.array([trial.is_right for trial in trials[name]])
        parts = [*np.split(is_right, len(THRESHOLDS), axis=1), is_right]
        return [_spread(100 * np.nanmean(part, axis=1)) for part in parts]

    yield table(
        f"SEA: accuracy (%) over {seeds} seeds, as the median and the 5th to 95th percentiles",
        ["", "Concept 1", "Concept 2", "Concept 1 again", "Whole stream"],
        [["The paper", *PAPER_ACCURACIES, ""], *([f"`{name}`", *accuracies(name)] for name in trials)],
    )

    clean = [trial for trial in trials["referee"] if trial.found_both_changes_alone()]
    found = np.array([trial.labels_at_drifts() for trial in clean]).reshape(-1, 2)
    reused = sum((trial.drifts[1]["action"], trial.drifts[1]["to_concept"]) == ("reuse", 0) for trial in clean)
    early = [min(trial.labels_at_drifts(), default=SEGMENT) < SEGMENT for trial in trials["referee"]]
    yield table(
        "SEA: the drifts of `referee`",
        ["", "The paper", "Ours"],
        [
            ["One drift after each change, and no other", "yes", f"{len(clean)} of {seeds} seeds"],
            ["Of those, the first model is reused", "yes", reused],
            ["Of those, the first drift is at label", PAPER_DRIFTS[0], _spread(found[:, 0], 0)],
            ["Of those, the second drift is at label", PAPER_DRIFTS[1], _spread(found[:, 1], 0)],
            ["A false alarm before the first change", "no", f"{percent(early)}% of seeds"],
        ],
    )
