"""Who is measured, and how each is started on an application's topics."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from load_tests.harness.application import Application
from load_tests.harness.processes import Process
from load_tests.speed import environments
from load_tests.speed.peers.job import Job
from load_tests.speed.workloads import Workload

CHECKPOINT_SECONDS = 5


class Contender(NamedTuple):
    title: str
    command: Callable[[], list[str]] | None = None  # None for Reprise, whose title is its topology
    learner: str = "cheapest"
    needs_table: bool = False  # of numbers, and of categories whose values are listed in advance
    learns: bool = True
    commit_seconds: float = 1  # Reprise and the floor commit after each batch

    @property
    def is_reprise(self) -> bool:
        return self.command is None

    @property
    def is_peer(self) -> bool:
        return self.learns and not self.is_reprise

    def can_run(self, workload: Workload) -> bool:
        return not (self.needs_table and (workload.schema.texts or workload.schema.identifiers))

    def start(self, application: Application, workload: Workload, folder: Path) -> Process:
        if self.is_reprise:
            return application.start_worker()
        job = Job(
            application.client_settings["bootstrap.servers"],
            application.topology.name,
            *map(application.topic, ("instances", "labels", "predictions")),
            str(folder),
            self.learner,
            workload.peer_learning_rate,
            self.commit_seconds,
            CHECKPOINT_SECONDS,
            workload.schema,
        )
        (folder / "job.json").write_text(json.dumps(asdict(job)))
        return Process([*self.command(), str(folder / "job.json")], folder / "peer.log")


CONTENDERS = {
    "default": Contender("default"),
    "referee": Contender("referee"),
    "floor": Contender("The floor", environments.floor, learns=False),
    "quix": Contender("Quix Streams, River", environments.quix),
    "faust": Contender("Faust, River", environments.faust),
    "streams": Contender("Kafka Streams, MOA DDM+NB", environments.kafka_streams, needs_table=True),
    "quix-forest": Contender("Quix Streams, River ARF-10", environments.quix, "forest", needs_table=True),
    "streams-forest": Contender("Kafka Streams, MOA ARF-10", environments.kafka_streams, "forest", needs_table=True),
}
