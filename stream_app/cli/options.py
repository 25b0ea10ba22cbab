"""The options that every command takes."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from stream_app.settings.topology import Topology

TopologyName = Annotated[
    str | None,
    typer.Option("--topology", metavar="NAME|PATH", help="A ready-made topology, or a TOML file of your own."),
]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one setting. May be repeated.")
]
BootstrapServers = Annotated[
    str | None,
    typer.Option("--bootstrap-servers", metavar="HOST:PORT", help="Short for --set kafka.bootstrap.servers."),
]


def chosen_topology(name: str | None, overrides: list[str] | None, bootstrap_servers: str | None = None) -> Topology:
    """A command's first step. Slow imports start here, so that `--help` does not wait for them."""
    import stream_app.cli.compiling  # noqa: F401
    from stream_app.settings.loading import load_topology

    servers = [f"kafka.bootstrap.servers={bootstrap_servers}"] if bootstrap_servers else []
    return load_topology(name, [*(overrides or []), *servers])


def topology_name(name: str | None) -> str:
    return name or os.environ.get("REPRISE_TOPOLOGY") or "default"
