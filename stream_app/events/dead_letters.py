"""The message that tells of a refused record."""

import base64
from typing import Any

import orjson

MAX_PAYLOAD_BYTES = 16 * 1024


def dead_letter(
    topic: str, partition: int, offset: int, reason: str, detail: str, payload: bytes | None
) -> dict[str, Any]:
    whole = payload or b""
    try:
        whole.decode()
    except UnicodeDecodeError:
        encoding, text = "base64", base64.b64encode(whole[: MAX_PAYLOAD_BYTES // 4 * 3]).decode()
    else:
        # The cut may fall inside a character.
        encoding, text = "utf-8", whole[:MAX_PAYLOAD_BYTES].decode(errors="ignore")
    return {
        "topic": topic,
        "partition": partition,
        "offset": offset,
        "reason": reason,
        "detail": detail,
        "payload": text,
        "payload_encoding": encoding,
    }


def json_of(document: Any) -> bytes:
    try:
        return orjson.dumps(document, default=str, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
    except orjson.JSONEncodeError:  # such as one nested too deep
        return b""
