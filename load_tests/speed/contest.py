"""The contenders on the workloads, one at a time on one broker, and what each of them cost."""

import re
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from load_tests.speed.contenders import CONTENDERS, Contender
from load_tests.speed.latency import idle_percent, latencies
from load_tests.speed.results import Results
from load_tests.speed.trial import LABEL_DELAY, OPENING_ROWS, Round, Served, Trial, started_trial
from load_tests.speed.workloads import HEADLINE, WORKLOADS, Encoded

PROBE_ROWS = 1000
PEER_SECONDS, HEADLINE_PEER_SECONDS = 2, 5  # about the longest that a peer's round may take
BUSY_SECONDS, CALM_SECONDS, IDLE_SECONDS = 6, 20, 5  # a 99th percentile needs thousands of rows
LOW_RATE = 100
PEER_LATENCY_COMMIT_SECONDS = 0.1
MEMORY_COMPARED = ("default", "quix", "streams")  # on the headline, these warm up on the same rows


class Figures(NamedTuple):
    cost: float  # the CPU for a labelled instance, in microseconds
    warm_up: Round
    last: Round
    p99: tuple[float, float] | None  # in milliseconds, at half the top rate and at LOW_RATE


@dataclass
class Contest:
    servers: str
    results: Results
    workload: str
    size: float  # scales every count of rows and every duration
    figures: dict[str, Figures] = field(default_factory=dict)  # by contender

    def __post_init__(self) -> None:
        self.stream = Encoded(WORKLOADS[self.workload])
        self.title, self.is_headline = self.stream.workload.title, self.workload == HEADLINE
        self.usual_rows = round(self.stream.workload.usual_rows * self.size)
        self._peer_seconds = HEADLINE_PEER_SECONDS if self.is_headline else PEER_SECONDS

    def run(self, name: str) -> None:
        contender = CONTENDERS[name]
        if not contender.can_run(self.stream.workload):
            return
        with started_trial(self.servers, contender, self.stream) as trial:
            is_whole = self.is_headline and name in MEMORY_COMPARED
            warm_up = self._warm_up(trial, None if is_whole else self._peer_seconds / 2)
            rounds = self._rounds(trial, contender, warm_up)
            p99 = self._latency(trial, contender, rounds[-1]) if contender.is_reprise else None
            if name == "default" and self.is_headline:
                self._recovery(trial)
            served = trial.served()
        # The last predictions came before the last labels, and each model's last prediction before those of the others.
        if contender.learns and served.learned < (trial.sent - LABEL_DELAY - self.stream.workload.models) * 0.8:
            raise RuntimeError(f"{contender.title} learned only {served.learned:,} labels of {trial.sent:,}")
        costs = [self._report(contender, one, served) for one in rounds]
        self.figures[name] = Figures(costs[-1] if contender.is_reprise else min(costs), warm_up, rounds[-1], p99)

    def peer_latency(self, name: str) -> None:
        """A trial of its own, as a peer's latency is set by how often it commits."""
        contender = CONTENDERS[name]._replace(commit_seconds=PEER_LATENCY_COMMIT_SECONDS)
        with started_trial(self.servers, contender, self.stream) as trial:
            self._latency(trial, contender, self._warm_up(trial, PEER_SECONDS))
            trial.served()

    def _rounds(self, trial: Trial, contender: Contender, warm_up: Round) -> list[Round]:
        """The usual size and ten times that. A peer stops at the first round that has to be cut short."""
        last, rounds = warm_up, []
        for rows in (self.usual_rows, 10 * self.usual_rows):
            last = trial.round(min(rows, self._rows_in(self._peer_seconds, last)) if contender.is_peer else rows)
            rounds.append(last)
            if last.rows < rows:
                break
        return rounds

    def _warm_up(self, trial: Trial, seconds: float | None) -> Round:
        """The usual size, or as much of it as takes about `seconds`."""
        probe = trial.round(PROBE_ROWS)
        return trial.round(min(self.usual_rows, self._rows_in(seconds, probe)) if seconds else self.usual_rows)

    def _rows_in(self, seconds: float, like: Round) -> int:
        return max(PROBE_ROWS, int(round(self.size * seconds * like.rows / max(like.cpu_seconds, 0.01), -3)))

    def _report(self, contender: Contender, one: Round, served: Served) -> float:
        cost, rows = 1e6 * one.cpu_seconds / one.rows, slice(one.first, one.end)
        accuracies = [100 * served.is_right[part].mean() for part in (slice(OPENING_ROWS), rows)]
        row = {
            "Contender": contender.title,
            "Rows": one.rows,
            "Rows a second": one.rows / (served.written[rows][-1] - one.started),
            "CPU a row (µs)": cost,
            "Peak memory (MB)": one.memory_bytes / 1e6,
            f"Accuracy, first {OPENING_ROWS:,} (%)": accuracies[0] if contender.learns else None,
            "Accuracy, these rows (%)": accuracies[1] if contender.learns else None,
        }
        self.results.add(self.title, row)
        return cost

    def _latency(self, trial: Trial, contender: Contender, top: Round) -> tuple[float, float]:
        rate = top.rows / top.seconds / 2
        busy, calm = (
            np.percentile(latencies(trial, at, seconds * self.size), [50, 99]).tolist()
            for at, seconds in ((rate, BUSY_SECONDS), (LOW_RATE, CALM_SECONDS))
        )
        idle = idle_percent(trial, IDLE_SECONDS * self.size) if self.is_headline else None
        row = {"Workload": self.title, "Contender": contender.title, "Half the top rate": rate}
        row |= {"Median (ms)": busy[0], "p99 (ms)": busy[1]}
        row |= {f"Median at {LOW_RATE} a second": calm[0], f"p99 at {LOW_RATE} a second": calm[1], "Idle CPU (%)": idle}
        self.results.add("Latency", row)
        return busy[1], calm[1]

    def _recovery(self, trial: Trial) -> None:
        trial.process.kill()
        started = time.perf_counter()
        trial.process = trial.application.start_worker()
        trial.round(PROBE_ROWS)
        seconds = time.perf_counter() - started
        [restoring] = re.findall(r"recovered to .* in ([\d.]+) s", trial.process.log)
        row = {"Rows learned": trial.sent, "Restoring state (s)": float(restoring), "Kill to next commit (s)": seconds}
        self.results.add("Recovery after kill -9", row)
