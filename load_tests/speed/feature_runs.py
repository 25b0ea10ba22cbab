"""The optional features that are timed. Each is a pair of runs on the headline workload that differ in it alone."""

from collections.abc import Mapping
from itertools import chain, islice
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from load_tests.speed.generators import iso_times
from load_tests.speed.trial import LABEL_DELAY
from load_tests.speed.workloads import HEADLINE, WORKLOADS

RESIDENT_BYTES_A_ROW = 16  # about a tenth of what a row takes

Row = dict[str, Any]


class Run(NamedTuple):
    settings: Mapping[str, Any] = MappingProxyType({})
    models: int = 1
    has_time: bool = False
    has_carried: bool = False
    labels_name_model: bool = True
    withdraw_every: int = 0  # rows
    waits_long: bool = False  # for half the input, in place of LABEL_DELAY
    is_on_disk: bool = False
    is_row_by_row: bool = False  # labels come with no delay
    is_requested: bool = False  # only those that the model asks for come
    saves: bool = False

    def settings_for(self, rows: int) -> dict[str, Any]:
        on_disk = {"memory.resident_megabytes": rows * RESIDENT_BYTES_A_ROW / 2**20} if self.is_on_disk else {}
        return {**self.settings, **on_disk}

    def delay_in(self, rows: int) -> int:
        return 0 if self.is_row_by_row else rows // 2 if self.waits_long else LABEL_DELAY


class Feature(NamedTuple):
    title: str
    on: Run
    off: Run = Run()
    is_in_files: bool = True  # whether a backtest's file can express it


FEATURES = [
    Feature("`decision.explain`, for one class of two", Run({"decision.explain": "class1"})),
    Feature("`decision.thresholds`", Run({"decision.thresholds.class1": 0.2})),
    Feature("`strategy.use_carried`", Run({"strategy.use_carried": True}, has_carried=True), Run(has_carried=True)),
    Feature("A time field", Run(has_time=True)),
    Feature("Labels without a model, of 10", Run(models=10, labels_name_model=False), Run(models=10), False),
    Feature("A withdrawal for one row in ten", Run(withdraw_every=10), is_in_files=False),
    Feature("Memory mostly on disk", Run(is_on_disk=True, waits_long=True), Run(waits_long=True)),
    Feature(
        "A 10% label budget at delay 0",
        Run({"labelling.budget": 0.1}, is_row_by_row=True, is_requested=True),
        Run(is_row_by_row=True),
    ),
    Feature("Saving at the end, and through the API loading", Run(saves=True)),
]


def rows_of(run: Run, count: int) -> list[Row]:
    """Each is an instance with its label, as in a JSON Lines file."""
    pairs = islice(chain.from_iterable(zip(*block, strict=True) for block in WORKLOADS[HEADLINE].blocks()), count)
    rows, times = [], iso_times(np.arange(count))
    for number, (features, label) in enumerate(pairs):
        row = {"id": str(number), "model": f"m{number % run.models}", "features": features, "label": label}
        if run.has_time:
            features["time"] = times[number]
        if run.has_carried:
            share = 0.7 if features["x0"] > 0 else 0.3
            row["prediction"] = {"probabilities": {"class0": share, "class1": 1 - share}}
        rows.append(row)
    return rows


def messages_of(run: Run, rows: list[Row]) -> list[Row]:
    """Instances and labels in a backtest's order, which ends with the labels that are still on their way."""
    delay, messages = run.delay_in(len(rows)), []
    for number in range(len(rows) + delay):
        if number < len(rows):
            messages.append({key: value for key, value in rows[number].items() if key != "label"})
        if (late := number - delay) >= 0:
            row, is_withdrawn = rows[late], run.withdraw_every and late % run.withdraw_every == 0
            model = {"model": row["model"]} if run.labels_name_model else {}
            messages.append(
                {"id": row["id"], **model} | ({"withdraw": True} if is_withdrawn else {"label": row["label"]})
            )
    return messages
