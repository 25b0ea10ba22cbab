"""`reprise reshard`."""

from typing import Annotated

import typer

from stream_app.cli.options import BootstrapServers, Overrides, TopologyName, chosen_topology
from stream_app.cli.terminal import say


def reshard(
    shards: Annotated[int, typer.Option(min=1, metavar="N", help="The new number. --set shards= gives the present.")],
    topology: TopologyName = None,
    overrides: Overrides = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """With the workers stopped, move all state to another number of shards."""
    settings = chosen_topology(topology, overrides, bootstrap_servers)
    chosen_topology(topology, [*(overrides or []), f"shards={shards}"], bootstrap_servers)  # which checks the number

    from stream_app.kafka.admin import reshard as resharding

    resharding.reshard(settings, shards, say)
