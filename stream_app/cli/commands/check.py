"""`reprise check`."""

from typing import Annotated

import typer

from stream_app.cli.options import BootstrapServers, Overrides, TopologyName, chosen_topology
from stream_app.cli.terminal import printable
from stream_app.errors import RepriseError


def check(
    sample: Annotated[int, typer.Option(min=1, metavar="N", help="The newest records to read of each input.")] = 20_000,
    topology: TopologyName = None,
    overrides: Overrides = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """Check the connection, permissions, topics, a sample of records and the state. It changes nothing."""
    settings = chosen_topology(topology, overrides, bootstrap_servers)

    from stream_app.kafka.admin.check import Check
    from stream_app.kafka.admin.findings import FAILED

    failures = []
    for verdict, subject, text in Check(settings, sample).findings():
        print(printable(f"{verdict:<8} {subject}: {text}"), flush=True)
        failures += [f"{subject}: {text}"] if verdict == FAILED else []
    if failures:
        raise RepriseError(f"The check failed, first at {failures[0]}")
