"""Predictions as JSON, written straight from their columns. A dict for each would cost more than predicting does."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, inline_kernel, kernel
from stream_app.core.decisions import PROBABILITY_SCALE
from stream_app.events.columns import NO_NAME, Texts, text_at

SEPARATOR = 0xFF  # occurs in no UTF-8 text
QUOTE, BACKSLASH, ZERO, POINT, MINUS, COLON, COMMA, SPACE = b'"\\0.-:, '
HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
ID, MODEL, LABEL, NULL, PROBABILITIES, CONCEPT, VERSION, END, ESCAPE = (
    np.frombuffer(text, np.uint8)
    for text in (
        b'{"id":',
        b',"model":',
        b',"label":',
        b"null",
        b',"probabilities":{',
        b'},"concept":',
        b',"version":',
        b"}",
        b"\\u00",
    )
)
BYTES_BESIDE_TEXTS, BYTES_FOR_A_SHARE, BYTES_FOR_AN_ESCAPE = 128, 16, 6
BUFFER_BYTES = 1 << 16  # stays in the CPU's cache


class Served(NamedTuple):
    """Predictions, and what their numbers stand for."""

    table: Array
    codes: Array  # [prediction, rank], as is the next
    shares: Array
    events: Array
    ids: Texts  # by an event's row
    models: Texts
    classes: Texts


def prediction_records(served: Served) -> tuple[list[bytes], list[bytes]]:
    """The messages, and their keys."""
    pieces: list[bytes] = []
    room = BUFFER_BYTES
    while len(pieces) < 2 * len(served.table):
        out = np.empty(room, np.uint8)
        if size := _write(served, len(pieces) // 2, out):
            pieces += out[: size - 1].tobytes().split(bytes([SEPARATOR]))
        else:
            room *= 2
    return pieces[0::2], pieces[1::2]


@inline_kernel
def _length(texts: Texts, number: int) -> int:
    return 0 if number == NO_NAME else texts.starts[number + 1] - texts.starts[number]


@inline_kernel
def _most_bytes(served: Served, index: int) -> int:
    prediction = served.table[index]
    text = 2 * _length(served.ids, served.events[prediction.event].row) + _length(served.models, prediction.model)
    text += _length(served.classes, prediction.served)
    for rank in range(prediction.ranked):
        text += _length(served.classes, served.codes[index, rank])
    return BYTES_BESIDE_TEXTS + prediction.ranked * BYTES_FOR_A_SHARE + BYTES_FOR_AN_ESCAPE * text


@kernel
def _write(served: Served, start: int, out: Array) -> int:
    """Each message and then its key, from `start` on, while they are sure to fit. Returns the bytes written."""
    table, codes, shares, events, ids, models, classes = served
    at = 0
    for index in range(start, len(table)):
        if at + _most_bytes(served, index) > len(out):
            break
        prediction = table[index]
        id_ = text_at(ids, events[prediction.event].row)
        at = _quoted(out, _copied(out, at, ID), id_)
        at = _name(out, _copied(out, at, MODEL), models, prediction.model)
        at = _name(out, _copied(out, at, LABEL), classes, prediction.served)
        at = _copied(out, at, PROBABILITIES)
        for rank in range(prediction.ranked):
            at = _name(out, _byte(out, at, COMMA) if rank else at, classes, codes[index, rank])
            at = _share(out, _byte(out, at, COLON), shares[index, rank])
        at = _integer(out, _copied(out, at, CONCEPT), prediction.concept)
        at = _integer(out, _copied(out, at, VERSION), prediction.version)
        at = _byte(out, _copied(out, at, END), SEPARATOR)
        at = _byte(out, _copied(out, at, id_), SEPARATOR)
    return at


@inline_kernel
def _byte(out: Array, at: int, value: int) -> int:
    out[at] = value
    return at + 1


@inline_kernel
def _copied(out: Array, at: int, text: Array) -> int:
    for index in range(len(text)):
        out[at + index] = text[index]
    return at + len(text)


@kernel
def _quoted(out: Array, at: int, text: Array) -> int:
    at = _byte(out, at, QUOTE)
    for value in text:
        if value < SPACE:
            at = _byte(out, _byte(out, _copied(out, at, ESCAPE), HEX[value >> 4]), HEX[value & 15])
        else:
            at = _byte(out, _byte(out, at, BACKSLASH) if value == QUOTE or value == BACKSLASH else at, value)  # noqa: SIM109
    return _byte(out, at, QUOTE)


@inline_kernel
def _name(out: Array, at: int, names: Texts, number: int) -> int:
    return _copied(out, at, NULL) if number == NO_NAME else _quoted(out, at, text_at(names, number))


@kernel
def _integer(out: Array, at: int, value: int) -> int:
    if value < 0:
        at, value = _byte(out, at, MINUS), -value
    end, rest = at + 1, value // 10
    while rest:
        end, rest = end + 1, rest // 10
    for place in range(end - 1, at - 1, -1):
        out[place], value = ZERO + value % 10, value // 10
    return end


@kernel
def _share(out: Array, at: int, share: float) -> int:
    """From 0.0 to 1.0, with no trailing zeros."""
    scaled = int(np.rint(min(share, 1.0) * PROBABILITY_SCALE)) if share > 0 else 0
    # With a 1 in front, the fraction keeps its leading zeros. The point then takes that 1's place.
    end = _integer(out, at + 1, PROBABILITY_SCALE + scaled % PROBABILITY_SCALE)
    out[at], out[at + 1] = ZERO + scaled // PROBABILITY_SCALE, POINT
    while end > at + 3 and out[end - 1] == ZERO:
        end -= 1
    return end
