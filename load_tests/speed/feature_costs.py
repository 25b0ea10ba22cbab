"""What each optional feature costs through a backtest and the Python API, over the same run without it."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import orjson

from load_tests.speed.feature_runs import FEATURES, Row, Run, messages_of, rows_of
from load_tests.speed.in_process import cpu_seconds, reprise
from load_tests.speed.results import Results
from stream_app import Reprise

SMALL_ROWS, LARGE_ROWS, FEWEST_ROWS = 2000, 50_000, 600
ROW_BY_ROW_SHARE = 0.2  # of the large input, for a feature that makes the Engine take one row at a time
SMALL_TURNS = 3
API_BATCH = 1000

Timer = Callable[[Run, list[Row], Path], float]


def feature_costs(results: Results, folder: Path, size: float) -> None:
    for feature in FEATURES:
        share = ROW_BY_ROW_SHARE if feature.on.is_row_by_row else 1
        small, large = (max(FEWEST_ROWS, round(size * rows)) for rows in (SMALL_ROWS, share * LARGE_ROWS))
        timers = {"Backtest": backtest_seconds} if feature.is_in_files else {}
        for interface, timer in (timers | {"Python API": api_seconds}).items():
            timer(feature.on, rows_of(feature.on, small), folder)  # loads its kernels
            for rows, turns in ((small, SMALL_TURNS), (large, 1)):
                runs = [(run, rows_of(run, rows)) for run in (feature.off, feature.on)]
                seconds = [[timer(*run, folder) for run in runs] for _ in range(turns)]
                off, on = (1e6 * median(column) / rows for column in zip(*seconds, strict=True))
                row = {"Feature": feature.title, "Through": interface, "Rows": rows}
                results.add("Features", row | {"Without (µs a row)": off, "With (µs a row)": on, "Ratio": on / off})


def backtest_seconds(run: Run, rows: list[Row], folder: Path) -> float:
    path, out = folder / "features.jsonl", folder / "out"
    path.write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))
    options = ["--label-delay", str(run.delay_in(len(rows)))]
    options += [word for key, value in run.settings_for(len(rows)).items() for word in ("--set", f"{key}={value}")]
    options += ["--labels", "requested"] if run.is_requested else []
    options += ["--save", folder / "saved.model"] if run.saves else []
    seconds = cpu_seconds(partial(reprise, "backtest", path, "--out", out, *options))
    if (out / "dead-letters.jsonl").read_text() or not json.loads((out / "summary.json").read_text())["labels_used"]:
        raise RuntimeError(f"The backtest refused some rows, or learned none, with {options}")
    return seconds


def api_seconds(run: Run, rows: list[Row], folder: Path) -> float:
    with Reprise("default", run.settings_for(len(rows))) as service:
        if run.is_row_by_row:
            seconds = cpu_seconds(partial(_row_by_row, service, run, rows))
        else:
            seconds = cpu_seconds(partial(_in_batches, service, messages_of(run, rows)))
        if run.saves:
            seconds += cpu_seconds(lambda: Reprise.load(service.save()).close())
        counts = service.statistics(0)
    labels = counts["labels"]
    if counts["instances"]["predicted"] != len(rows) or not 0 < labels["joined"] == labels["in"] - labels["withdrawn"]:
        raise RuntimeError(
            f"The Python API left out some events of {len(rows):,} rows: {counts['instances']}, {labels}"
        )
    return seconds


def _in_batches(service: Reprise, messages: list[Row]) -> None:
    for start in range(0, len(messages), API_BATCH):
        service.process(messages[start : start + API_BATCH])


def _row_by_row(service: Reprise, run: Run, rows: list[Row]) -> None:
    labels = {row["id"]: row["label"] for row in rows}
    for row in rows:
        requests = service.predict(row["id"], row["features"], row["model"]).label_requests
        for wanted in requests if run.is_requested else [row]:
            service.learn(wanted["id"], labels[wanted["id"]], wanted["model"])
