"""A snapshot comes in parts, so that only those that changed need to be written."""

from collections.abc import Callable
from typing import NamedTuple


class Part(NamedTuple):
    name: str
    stamp: int  # below 2**63; the same for as long as the content is, across restores too
    read: Callable[[], bytes]  # to be called before the Engine's next batch
