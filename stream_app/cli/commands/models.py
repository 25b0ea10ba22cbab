"""`reprise models`."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stream_app.cli.options import BootstrapServers, Overrides, TopologyName, chosen_topology
from stream_app.cli.terminal import printable, say
from stream_app.errors import RepriseError

if TYPE_CHECKING:
    from stream_app.kafka.admin.steering import Steering
    from stream_app.settings.topology import Topology

models = typer.Typer(no_args_is_help=True, help="Look at an application's models, and steer them.")

Model = Annotated[str, typer.Argument(metavar="MODEL", help="Its name: `default` if events name none.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print all figures, as a line of JSON for each model.")]
Wait = Annotated[float, typer.Option(min=0, metavar="SECONDS", help="How long to wait for a worker. 0 only sends.")]
CommandId = Annotated[
    str | None, typer.Option("--id", metavar="ID", help="However often it is sent with one id, it is applied once.")
]
WAIT_SECONDS = 60


@models.command("list")
def list_models(
    as_json: AsJson = False,
    topology: TopologyName = None,
    overrides: Overrides = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """List the models, as last committed. No worker need run."""
    steering = _steering(chosen_topology(topology, overrides, bootstrap_servers))
    from stream_app.cli.model_tables import model_list

    _print(map(json.dumps, steering.models()) if as_json else model_list(steering.models()))


@models.command()
def show(
    model: Model,
    as_json: AsJson = False,
    topology: TopologyName = None,
    overrides: Overrides = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """Show a model's quality, classes, features and checkpoints."""
    details = _steering(chosen_topology(topology, overrides, bootstrap_servers)).details(model)
    from stream_app.cli.model_tables import model_details

    _print([json.dumps(details)] if as_json else model_details(details))


@models.command()
def freeze(
    model: Model,
    wait: Wait = WAIT_SECONDS,
    command_id: CommandId = None,
    topology: TopologyName = None,
    overrides: Overrides = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """Stop a model's learning. It goes on predicting, and is still scored."""
    _command(chosen_topology(topology, overrides, bootstrap_servers), wait, action="freeze", model=model, id=command_id)


@models.command()
def unfreeze(
    model: Model,
    wait: Wait = WAIT_SECONDS,
    command_id: CommandId = None,
    topology: TopologyName = None,
    overrides: Overrides = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """Let a model learn again, from the labels that come next."""
    _command(
        chosen_topology(topology, overrides, bootstrap_servers), wait, action="unfreeze", model=model, id=command_id
    )


@models.command()
def rollback(
    model: Model,
    to: Annotated[
        int | None, typer.Option(min=0, metavar="VERSION", help="One that `show` lists. Default: the latest.")
    ] = None,
    wait: Wait = WAIT_SECONDS,
    command_id: CommandId = None,
    topology: TopologyName = None,
    overrides: Overrides = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """Return a model to a checkpoint. What it has learned since is lost."""
    _command(
        chosen_topology(topology, overrides, bootstrap_servers),
        wait,
        action="rollback",
        model=model,
        version=to,
        id=command_id,
    )


@models.command()
def export(
    model: Model,
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    topology: TopologyName = None,
    overrides: Overrides = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """Write a model to a file, as last committed. No worker need run."""
    payload = _steering(chosen_topology(topology, overrides, bootstrap_servers)).export(model)
    file.write_bytes(payload)
    say(f"Wrote {len(payload):,} bytes to {file}")


@models.command("import")
def import_model(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="From `models export` or `backtest --save`.")],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the name that it was saved under.")
    ] = None,
    wait: Wait = WAIT_SECONDS,
    command_id: CommandId = None,
    topology: TopologyName = None,
    overrides: Overrides = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """Load a model from a file, in place of any of that name. It creates the topics that are missing."""
    settings = chosen_topology(topology, overrides, bootstrap_servers)
    from stream_app.engine.models.exports import open_export
    from stream_app.kafka.topics import ensure_topics

    saved, opened = open_export(file.read_bytes(), settings)
    ensure_topics(settings)
    # An older file may spell what these settings hide, and the control topic would keep it.
    payload = saved._replace(model=opened.state()).packed()
    _command(settings, wait, payload, action="import", model=model or saved.name, id=command_id)


@models.command()
def forget(
    value: Annotated[str, typer.Argument(metavar="FIELD=VALUE", help="As in card.pan=4111111111111111.")],
    wait: Wait = WAIT_SECONDS,
    command_id: CommandId = None,
    topology: TopologyName = None,
    overrides: Overrides = None,
    bootstrap_servers: BootstrapServers = None,
) -> None:
    """Erase a value from every model: its history, its weights, and the kept instances that hold it."""
    field, _, value = value.partition("=")
    if not field.strip() or not value.strip():
        raise RepriseError("Give a feature's dotted name and a value, as in card.pan=4111111111111111.")
    settings = chosen_topology(topology, overrides, bootstrap_servers)
    from stream_app.events.features.forgetting import hashed_value

    payload = hashed_value(field.strip(), value).model_dump_json().encode()
    _command(settings, wait, payload, action="forget", model="*", id=command_id)


def _steering(settings: Topology) -> Steering:
    from stream_app.kafka.admin.steering import Steering

    return Steering(settings)


def _command(settings: Topology, wait: float, payload: bytes | None = None, **command: Any) -> None:
    if not command["model"]:
        raise RepriseError("A model's name cannot be empty.")
    events = _steering(settings).command(command, payload, wait)
    if not events:
        say("The command is stored. A worker will apply it once, and answer with a `control` event.")
    for event in events:
        outcome = f"{event['command']} {event['model']!r}: {event['detail']}"
        print(printable(f"{outcome} (event {event['event_id']}, position {event['position']})"))


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(line)
