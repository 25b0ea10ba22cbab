"""The headers that go from an instance to its prediction."""

from collections.abc import Collection
from typing import Any

from confluent_kafka import Message

Headers = list[tuple[str, bytes | None]]
MAX_BYTES = 16 * 1024  # twice W3C's baggage; with no bound, an instance could make its prediction too large to send
HEADER_OVERHEAD = 100  # bytes that Python spends on one


def bytes_of(headers: Headers) -> int:
    return sum(HEADER_OVERHEAD + len(name) + len(value or b"") for name, value in headers)


def named_headers(message: Message, names: Collection[str]) -> Headers:
    """None at all where they are too large, or a name is not UTF-8."""
    try:
        every: Any = message.headers() or ()
    except UnicodeDecodeError, SystemError:
        return []
    headers = [header for header in every if header[0] in names]
    return headers if bytes_of(headers) <= MAX_BYTES else []
