"""Why a record is refused, and the limits that a record must keep."""

from typing import NamedTuple

MAX_RECORD_BYTES = 1 << 20
MAX_DEPTH = 64
MAX_FEATURES = 100_000
MAX_NAME_LENGTH = 1024  # of an id, a model, a class or a feature's dotted name
# Flattening repeats an object's or a list's name for each item, which could turn a small record into gigabytes.
NAME_CHARACTERS, NAME_CHARACTERS_PER_FEATURE = 65_536, 64


class Rejection(NamedTuple):
    reason: str
    detail: str


class RejectedError(Exception):
    def __init__(self, reason: str, detail: str) -> None:
        self.rejection = Rejection(reason, detail)


TOO_LARGE = Rejection("too_large", f"The record is over the limit of 1 MB ({MAX_RECORD_BYTES:,} bytes).")
TOO_DEEP = Rejection("too_deep", f"The record is nested deeper than the limit of {MAX_DEPTH} levels.")
TOO_MANY_FEATURES = Rejection("too_many_features", f"The record is over the limit of {MAX_FEATURES:,} features.")
NAMES_TOO_LONG = Rejection(
    "too_long",
    f"The names of the record's lists and objects, once for each item, are over the limit of {NAME_CHARACTERS:,} "
    f"characters and {NAME_CHARACTERS_PER_FEATURE} more for each item. Shorten them.",
)


def too_long(what: str) -> Rejection:
    return Rejection("too_long", f"The {what} is over the limit of {MAX_NAME_LENGTH:,} characters.")
