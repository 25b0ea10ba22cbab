"""A value that one model must forget, in that model's numbering."""

from typing import Any, NamedTuple

import numpy as np

from stream_app.core.compiled import Array, kernel


class Erasure(NamedTuple):
    terms: Array  # int32: a category or a bag's key, or each word of a text. It may be empty.
    column: int  # where the field is a number, else NO_COLUMN
    number: np.float32
    features: Array = np.zeros(0, np.int64)  # within the default strategy: the flags that stand for those terms


@kernel
def holds(erasure: Erasure, numbers: Array, terms: Array) -> bool:
    """Whether an instance has the value: the number, or every one of the terms."""
    if 0 <= erasure.column < len(numbers) and numbers[erasure.column] == erasure.number:
        return True
    found = 0
    for index in erasure.terms:
        for term in terms:
            if term.index == index:
                found += 1
                break
    return found == len(erasure.terms) > 0


def erased(value: Any, erasure: Erasure) -> Any:
    """`value` without the erased one. Whatever keeps instances, or weights by value, has a method `erased`."""
    return value.erased(erasure) if hasattr(value, "erased") else erased_parts(value, erasure)


def erased_parts(value: Any, erasure: Erasure) -> Any:
    if not isinstance(value, tuple):
        return value
    parts = [erased(part, erasure) for part in value]
    return value._make(parts) if hasattr(value, "_make") else tuple(parts)
