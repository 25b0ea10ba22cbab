"""A `reprise run` process, and what can be seen of it and done to it from outside."""

import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from load_tests.harness.brokers import free_port
from load_tests.harness.waiting import PATIENCE_SECONDS, wait_for

REPRISE = (sys.executable, "-m", "stream_app")
ROOT = Path(__file__).parents[2]


class WorkerProcess:
    def __init__(self, arguments: Sequence[str], folder: Path, program: Sequence[str] = REPRISE) -> None:
        self.port = free_port()
        self._log = folder / f"worker-{self.port}.log"
        command = [*program, "run", *arguments, "--set", f"web.port={self.port}"]
        environment = {**os.environ, "OMP_NUM_THREADS": "1"}
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=environment, cwd=ROOT)

    @property
    def log(self) -> str:
        return self._log.read_text()

    @property
    def is_running(self) -> bool:
        return self.process.poll() is None

    def check_running(self) -> None:
        if not self.is_running:
            raise RuntimeError(f"The worker ended with status {self.process.returncode}:\n{self.log[-5000:]}")

    def get(self, path: str) -> tuple[int, str]:
        """The status is 0 while nothing answers."""
        self.check_running()
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=10) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = (sample for family in families for sample in family.samples if sample.name == name)
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def wait_until_ready(self) -> "WorkerProcess":
        wait_for(lambda: self.get("/readyz")[0] == 200, "the worker to be ready")
        return self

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

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def cpu_seconds(self) -> float:
        """User and system time of all its threads. Linux only, as is `memory_bytes`."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def memory_bytes(self, peak: bool = False) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:" if peak else "VmRSS:")[2].split()[0]) * 1024
