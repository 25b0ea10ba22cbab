"""The `reprise` command. Each subcommand is a module, which imports what it runs only when it is called."""

from stream_app.cli.app import main

__all__ = ["main"]
