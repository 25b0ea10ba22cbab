"""The list of commands, and how a failure reaches the user."""

import sys

import typer

from stream_app.cli.commands.backtest import backtest
from stream_app.cli.commands.check import check
from stream_app.cli.commands.demo import demo
from stream_app.cli.commands.digest import digest
from stream_app.cli.commands.feed import feed
from stream_app.cli.commands.init import init
from stream_app.cli.commands.models import models
from stream_app.cli.commands.reshard import reshard
from stream_app.cli.commands.run import run
from stream_app.cli.terminal import say
from stream_app.errors import RepriseError

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback()
def reprise() -> None:
    """Classifies a Kafka stream whose labels come late, rarely or never."""


app.command()(demo)
app.command()(run)
app.command()(check)
app.add_typer(models, name="models")
app.command()(reshard)
app.command()(feed)
app.command()(backtest)
app.command()(init)
app.command()(digest)


def main() -> None:
    try:
        app(prog_name="reprise")
    except RepriseError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
        sys.exit(1)
