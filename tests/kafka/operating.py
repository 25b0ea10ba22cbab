"""Runs commands with an application's settings, and reads how they end."""

from tests.commands import reprise


def command(application, *words, overrides=()):
    return reprise(*words, *application.arguments, *(word for override in overrides for word in ("--set", override)))


def failures(result):
    """Of `reprise check`."""
    return [line for line in result.out.splitlines() if line.startswith("FAILED")]


def assert_discreet(text):
    """Every password in the tests ends in `s3cret`."""
    assert "s3cret" not in text and "Traceback" not in text


def assert_stops(worker, *words):
    assert worker.wait() == 1
    [message] = [line for line in worker.log.splitlines() if line.startswith("Error")]
    assert all(word in message for word in words), message
    assert_discreet(worker.log)
