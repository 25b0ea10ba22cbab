"""A `reprise run` process, and what can be seen of it and done to it from outside."""

import sys
import urllib.error
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from load_tests.harness.brokers import free_port
from load_tests.harness.processes import Process
from load_tests.harness.waiting import wait_for

REPRISE = (sys.executable, "-m", "stream_app")


class WorkerProcess(Process):
    def __init__(self, arguments: Sequence[str], folder: Path, program: Sequence[str] = REPRISE) -> None:
        self.port = free_port()
        command = [*program, "run", *arguments, "--set", f"web.port={self.port}"]
        super().__init__(command, folder / f"worker-{self.port}.log")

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
