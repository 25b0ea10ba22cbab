"""Runs commands with an application's settings."""

from tests.commands import reprise


def command(application, *words, overrides=()):
    return reprise(*words, *application.arguments, *(word for override in overrides for word in ("--set", override)))


def failures(result):
    """Of `reprise check`."""
    return [line for line in result.out.splitlines() if line.startswith("FAILED")]
