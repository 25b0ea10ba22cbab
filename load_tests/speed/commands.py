"""The speed of the commands that read files: `backtest` with its report, `feed`, and their start-up."""

import csv
import gzip
import json
import statistics
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from river import linear_model, preprocessing

from load_tests.harness.application import Application
from load_tests.harness.processes import ROOT, Process
from load_tests.harness.workers import REPRISE
from load_tests.speed.in_process import cpu_seconds, reprise
from load_tests.speed.results import Results
from load_tests.speed.sample_files import table_of, write_csv, write_formats
from load_tests.speed.trial import LABEL_DELAY
from load_tests.speed.workloads import WORKLOADS

NUMBERS = WORKLOADS["numbers"]
DELAY = ("--label-delay", str(LABEL_DELAY))
FORMAT_ROWS, TOPOLOGY_ROWS, WARM_UP_ROWS, LONG_ROWS = 100_000, 50_000, 2000, 300_000
TOPOLOGY_OPTIONS = {"monitor": ("--prediction-column", "guess"), "leaf-shift": ("--labels", "requested")}


@dataclass
class Commands:
    results: Results
    folder: Path
    size: float

    def formats(self) -> None:
        small = write_formats(NUMBERS, WARM_UP_ROWS, self._subfolder("small"))
        for name, path in write_formats(NUMBERS, self._rows(FORMAT_ROWS), self.folder).items():
            self._backtest(small[name])
            costs = {f"`{one}` (µs a row)": self._backtest(path, "--topology", one) for one in ("referee", "default")}
            self.results.add("Backtest, by format", {"Format": name} | costs)

    def topologies(self) -> None:
        table = table_of(NUMBERS, self._rows(TOPOLOGY_ROWS))
        guesses = [["class0" if number > 0 else "class1" for number in table["x0"].to_pylist()]]
        for name in sorted(path.stem for path in (ROOT / "topologies").glob("*.toml")):
            rows = table.append_column("guess", guesses) if name == "monitor" else table
            options = ("--topology", name, *TOPOLOGY_OPTIONS.get(name, ()))
            self._backtest(write_csv(rows.slice(0, WARM_UP_ROWS), self.folder / "small.csv"), *options)
            cost = self._backtest(write_csv(rows, self.folder / "rows.csv"), *options)
            row = {"Topology": f"`{name}`", "CPU a row (µs)": cost, "Accuracy (%)": 100 * self._summary()["accuracy"]}
            self.results.add("Backtest, by topology", row)

    def electricity(self, data: Path) -> None:
        path = data / "electricity.csv.gz"
        with gzip.open(path, "rt") as file:
            rows = list(csv.DictReader(file))
        labels = [row.pop("label") for row in rows]
        stream = [
            ({name: float(text) for name, text in row.items()}, label == labels[0])
            for row, label in zip(rows, labels, strict=True)
        ]
        # They take turns, so that a slow moment of the machine falls on both.
        turns = [(self._backtest(path), 1e6 * cpu_seconds(partial(_river, stream)) / len(stream)) for _ in range(3)]
        ours, river = map(min, zip(*turns, strict=True))
        self.results.add("Electricity", {"What": "A whole backtest of `default`", "CPU a row (µs)": ours})
        self.results.add("Electricity", {"What": "River's scaled logistic regression alone", "CPU a row (µs)": river})

    def feed(self, servers: str) -> None:
        for rows in (WARM_UP_ROWS, self._rows(2 * FORMAT_ROWS)):
            path = write_csv(table_of(NUMBERS, rows), self.folder / "rows.csv")
            with Application(servers, self.folder) as application:
                application.create_topics()
                started = time.perf_counter()
                cost = 1e6 * cpu_seconds(partial(reprise, "feed", path, *DELAY, *application.arguments)) / rows
                rate = rows / (time.perf_counter() - started)
                if (sent := sum(1 for _ in application.records("labels"))) != rows:
                    raise RuntimeError(f"feed sent {sent:,} labels of {rows:,}")
        self.results.add("Feed", {"Rows": rows, "Rows a second": rate, "CPU a row (µs)": cost})

    def start_up(self) -> None:
        path = write_csv(table_of(NUMBERS, 100), self.folder / "rows.csv")
        backtest = ("backtest", str(path), "--out", str(self.folder / "out"))
        for what, arguments in (("`reprise --help`", ("--help",)), ("A 100-row backtest", backtest)):
            seconds = []
            for _ in range(3):
                started = time.perf_counter()
                subprocess.run([*REPRISE, *arguments], check=True, capture_output=True)
                seconds.append(time.perf_counter() - started)
            self.results.add("Start-up", {"What": what, "Time (s)": statistics.median(seconds)})

    def long_files(self) -> None:
        table, out = table_of(NUMBERS, self._rows(LONG_ROWS)), self.folder / "out"
        for times in (1, 10):
            path = write_csv(table, self.folder / "long.csv", times)
            started, peak = time.perf_counter(), 0
            process = Process([*REPRISE, "backtest", str(path), "--out", str(out), *DELAY], self.folder / "log")
            while process.is_running:
                with suppress(IndexError, OSError):  # it has just ended
                    peak = process.memory_bytes(peak=True)
                time.sleep(0.05)
            if process.wait():
                process.check_running()
            rows, seconds = self._summary()["rows"], time.perf_counter() - started
            summary, report = (out / "summary.json").stat(), (out / "report.html").stat()
            row = {"Rows": rows, "Time (s)": seconds, "Peak memory (MB)": peak / 1e6}
            row |= {"Report (s)": report.st_mtime - summary.st_mtime, "Report (kB)": report.st_size / 1e3}
            self.results.add("Backtest of a long file", row)

    def _backtest(self, path: Path, *options: str) -> float:
        """Its CPU for each row, in microseconds."""
        seconds = cpu_seconds(partial(reprise, "backtest", path, "--out", self.folder / "out", *DELAY, *options))
        return 1e6 * seconds / self._summary()["rows"]

    def _summary(self) -> dict:
        return json.loads((self.folder / "out" / "summary.json").read_text())

    def _rows(self, rows: int) -> int:
        return round(rows * self.size)

    def _subfolder(self, name: str) -> Path:
        (self.folder / name).mkdir(exist_ok=True)
        return self.folder / name


def _river(stream: list[tuple[dict[str, float], bool]]) -> None:
    """On rows that are already parsed, and with no `Pipeline`, which costs more."""
    scaler, model = preprocessing.StandardScaler(), linear_model.LogisticRegression()
    for row, (features, _) in enumerate(stream):
        scaler.learn_one(features)
        model.predict_proba_one(scaler.transform_one(features))
        if row >= LABEL_DELAY:
            features, label = stream[row - LABEL_DELAY]
            model.learn_one(scaler.transform_one(features), label)
