"""A child process with a log, its signals, and its use of the CPU and memory."""

import os
import resource
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from load_tests.harness.waiting import PATIENCE_SECONDS, wait_for

ROOT = Path(__file__).parents[2]
UNLIMITED = resource.RLIM_INFINITY


class Process:
    def __init__(self, command: Sequence[str], log: Path) -> None:
        self._log = log
        environment = {**os.environ, "OMP_NUM_THREADS": "1"}
        with log.open("wb") as file:
            self.process = subprocess.Popen(command, stdout=file, stderr=file, env=environment, cwd=ROOT)

    @property
    def log(self) -> str:
        return self._log.read_text()

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    def check_running(self) -> None:
        if not self.is_running:
            raise RuntimeError(f"The worker ended with status {self.process.returncode}:\n{self.log[-5000:]}")

    def wait_for_log(self, text: str, times: int = 1) -> None:
        wait_for(lambda: self.log.count(text) >= times or self.check_running(), f"{text!r} in the worker's log")

    def wait(self) -> int:
        return self.process.wait(PATIENCE_SECONDS)

    def stop(self) -> int:
        self.process.terminate()
        return self.wait()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    @property
    def is_frozen(self) -> bool:
        return os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def limit_files(self, size: int | None) -> None:
        """Writing past this size fails in any file, its log included. Linux only."""
        with suppress(ProcessLookupError):
            if self.is_running:
                resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (size or UNLIMITED, UNLIMITED))

    def cpu_seconds(self) -> float:
        """User and system time of all its threads. Linux only, as is `memory_bytes`."""
        return _cpu_seconds(Path(f"/proc/{self.process.pid}/stat").read_text())

    def thread_seconds(self, name: str) -> float:
        """Of the living threads that have `name` in theirs."""
        seconds = 0.0
        for path in Path(f"/proc/{self.process.pid}/task").glob("*/stat"):
            with suppress(FileNotFoundError, ProcessLookupError):
                seconds += _cpu_seconds(stat) if name in (stat := path.read_text()) else 0
        return seconds

    def memory_bytes(self, peak: bool = False) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) * 1024


def _cpu_seconds(stat: str) -> float:
    fields = stat.rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
