"""Puts tables end to end."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from stream_app.core.compiled import Array
from stream_app.events.batch import NO_TIME, Carried, Cells, Instances
from stream_app.events.columns import NO_NAME, Names, Texts


def joined(parts: Sequence[Any]) -> Any:
    """Of tables, or of their columns."""
    kind, fields = type(parts[0]), list(zip(*parts, strict=True)) if isinstance(parts[0], tuple) else []
    if kind is Texts:
        return Texts(np.concatenate(fields[0]), _starts(fields[1]))
    if kind is Names:
        numbering, distinct = Names.of(list(chain.from_iterable(fields[1])))
        return Names(_codes(fields[0], numbering, map(len, fields[1])), distinct)
    if kind is Cells:
        starts, names, numbers, strings, texts = fields
        sizes = [len(some.starts) - 1 for some in texts]
        codes = _codes(strings, np.arange(sum(sizes), dtype=np.int32), sizes)
        return Cells(_starts(starts), joined(names), joined(numbers), codes, joined(texts))
    if kind is Carried:
        labels, kinds, confidences, starts, classes, probabilities = fields
        by_row = joined(labels), joined(kinds), joined(confidences)
        return Carried(*by_row, _starts(starts), joined(classes), joined(probabilities))
    if kind is Instances and any(len(part.times) for part in parts):
        fields[-1] = tuple(part.times if len(part.times) else np.full(len(part.status), NO_TIME) for part in parts)
    return kind(*map(joined, fields)) if fields else np.concatenate(parts)


def _starts(parts: Sequence[Array]) -> Array:
    offsets = np.cumsum([0, *(part[-1] for part in parts)])
    return np.concatenate([*(part[:-1] + offset for part, offset in zip(parts, offsets, strict=False)), offsets[-1:]])


def _codes(parts: Sequence[Array], numbering: Array, sizes: Any) -> Array:
    """`numbering` holds the new codes of each part's `sizes` old ones, one part after another."""
    tables = np.split(numbering, np.cumsum(list(sizes))[:-1])
    return np.concatenate(list(map(_renumbered, parts, tables, strict=True)))


def _renumbered(codes: Array, table: Array) -> Array:
    is_same = np.array_equal(table, np.arange(len(table)))
    return codes if is_same else np.append(table, np.int32(NO_NAME))[codes]
