"""One line of `reprise check`."""

from typing import NamedTuple

OK, WARNING, FAILED = "ok", "warning", "FAILED"


class Finding(NamedTuple):
    verdict: str
    subject: str
    text: str
