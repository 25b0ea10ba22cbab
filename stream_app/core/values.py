"""A row's values: its categories, and its texts that are short enough to be names, such as `Resort Hotel`."""

from typing import NamedTuple

import numpy as np

from stream_app.core.compiled import Array, inline_kernel
from stream_app.core.compiled.hashing import combine
from stream_app.core.rows import CATEGORY, WORD

MOST_VALUES = 16  # of a row. Each takes CPU, and bytes for as long as its instance waits.
MOST_WORDS = 6


class Extras(NamedTuple):
    """How many extras a strategy keeps with each waiting instance. Both are even."""

    fixed: int = 0
    per_value: int = 0


NO_EXTRAS = Extras()


@inline_kernel
def next_value(terms: Array, start: int) -> tuple[int, int]:
    """The start and the end of the first value in `terms[start:]`. They are equal if there is none."""
    while start < len(terms):
        first, end = terms[start], start + 1
        while first.kind == WORD and end < len(terms) and terms[end].field == first.field:
            end += 1
        if first.kind == CATEGORY or (first.kind == WORD and end - start <= MOST_WORDS):
            return start, end
        start = end
    return start, start


@inline_kernel
def count_values(terms: Array) -> int:
    count, (start, end) = 0, next_value(terms, 0)
    while start < end and count < MOST_VALUES:
        count, (start, end) = count + 1, next_value(terms, end)
    return count


@inline_kernel
def value_key(terms: Array) -> int:
    """A hash of a value's field and its terms, in any order."""
    total = np.uint64(0)
    for term in terms:
        total += np.uint64(combine(0, term.index))
    return combine(terms[0].field, total)  # type: ignore[arg-type]
