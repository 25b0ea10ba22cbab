"""Writing to the user's terminal."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Spell out the control characters in users' text, which a terminal would obey."""
    return CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)


def say(message: str) -> None:
    """Notes and errors go to standard error, which leaves standard output to results."""
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def status_line() -> Iterator[Callable[[str], None]]:
    """A line that shows progress on a terminal, and leaves nothing behind."""
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        yield lambda message: status.update(Text(printable(message)))
