"""Tells the values and names that could identify someone. Those are learned from by their hash, and never spelled."""

import functools
import re

import numpy as np

from stream_app.core.compiled import Array, inline_kernel, kernel
from stream_app.core.compiled.hashing import hash_bytes

MOST_DIGITS = 5  # a postcode or a merchant category may be spelled; a card, account or phone number may not
DIGEST_SHIFT = np.uint64(40)  # 24 bits tell a few values apart, and are too few to find a card number from
ZERO, NINE, AT_SIGN, POINT, COLON, SLASH = b"09@.:/"
# In a feature's name, such as a bag's key: an e-mail address, an IP address, a UUID, or a long number.
IN_A_NAME = re.compile(
    r"(?<![^.@\s])[^.@\s][^@\s]*@[\w-]+\.[\w.-]+|(?<!\d)(?:\d{1,3}\.){3}\d{1,3}(?!\d)"
    r"|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|\d(?:[ -]?\d){8,}"
)


@kernel
def looks_like_identifier(text: Array) -> bool:
    """Many digits, or an address: of e-mail, of the web, or of a network."""
    digits = separators = 0
    for at in range(len(text)):
        digits += ZERO <= text[at] <= NINE
        separators += text[at] == POINT or text[at] == COLON
        if text[at] == AT_SIGN or (text[at] == SLASH and at > 0 and text[at - 1] == COLON):
            return True
    return digits > MOST_DIGITS or (separators >= 3 and digits > 0)


@inline_kernel
def digest_of(text_hash: int) -> int:
    return np.int64(np.uint64(text_hash) >> DIGEST_SHIFT)  # type: ignore[return-value]


def spelled_digest(digest: int) -> str:
    return f"#{digest:06x}"


def masked_name(parent: str, key: str) -> str:
    """A feature's dotted name, with a digest in place of each part that could identify someone."""
    return f"{_masked(parent)}.{_masked(key)}" if parent else _masked(key)


@functools.lru_cache(maxsize=16)  # the keys of an object share its name
def _masked(text: str) -> str:
    return IN_A_NAME.sub(_digest_of_match, text)


def _digest_of_match(match: re.Match[str]) -> str:
    text = np.frombuffer(bytearray(match[0].lower(), "utf-8"), np.uint8)
    return spelled_digest(digest_of(np.uint64(hash_bytes(0, text))))  # type: ignore[arg-type]
