"""A `reprise run` process, and what can be seen of it and done to it from outside."""

import sys
import urllib.error
import urllib.request
from collections.abc import Iterable, Sequence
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
        return Scrape([self]).metric(name, **labels)

    def wait_until_ready(self) -> WorkerProcess:
        wait_for(lambda: self.get("/readyz")[0] == 200, "the worker to be ready")
        return self


class Scrape:
    """The metrics of some workers at one moment."""

    def __init__(self, workers: Iterable[WorkerProcess]) -> None:
        families = (family for it in workers for family in text_string_to_metric_families(it.get("/metrics")[1]))
        self._samples = [sample for family in families for sample in family.samples]

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these labels."""
        return sum(it.value for it in self._samples if it.name == name and labels.items() <= it.labels.items())

    def has_each_shard_once(self, shards: int) -> bool:
        """Otherwise a shard is on the move, and sums over the shards are off."""
        reporting = [int(it.labels["shard"]) for it in self._samples if it.name == "reprise_instances_in_total"]
        return sorted(reporting) == list(range(shards))
