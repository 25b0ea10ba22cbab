"""From the bytes of records to documents."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import orjson

from stream_app.events.rejections import MAX_RECORD_BYTES, TOO_DEEP, TOO_LARGE, Rejection

# Raises ValueError for a record that it cannot read. Any other error is its caller's to retry.
Parser = Callable[[Any], Any]


def parse_records(values: Sequence[bytes | None], parse: Parser) -> list[Any]:
    """For each record a document, a `Rejection`, or None for a tombstone."""
    if max(map(len, filter(None, values)), default=0) > MAX_RECORD_BYTES:
        return [
            TOO_LARGE if len(value or b"") > MAX_RECORD_BYTES else parse_records([value], parse)[0] for value in values
        ]
    documents: list[Any] = []
    parsed = map(parse, values)
    while len(documents) < len(values):
        try:
            documents.extend(parsed)
        except ValueError as error:
            documents.append(_after_failure(values[len(documents)], error))
    return documents


def _after_failure(value: bytes | None, error: ValueError) -> Any:
    if value is None:
        return None
    if not isinstance(error, orjson.JSONDecodeError):
        return Rejection("unreadable", str(error))
    try:
        # Python's and Java's encoders write NaN and Infinity, which JSON lacks. They come out of this as null.
        return orjson.loads(orjson.dumps(json.loads(value)))
    except RecursionError:
        return TOO_DEEP
    except ValueError, TypeError:
        return Rejection("invalid_json", f"The record is not JSON: {error}")
