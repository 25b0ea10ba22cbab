"""How much memory a model takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

ARRAY_OVERHEAD = 160  # the Python object, and the allocator's rounding


@dataclass(slots=True)
class ByteCount:
    bytes: int = 0


def size_of(value: Any) -> int:
    """The bytes of all the arrays in it, which far outweigh the rest."""
    if isinstance(value, np.ndarray):
        return value.nbytes + ARRAY_OVERHEAD
    if isinstance(value, tuple | list):
        return sum(map(size_of, value))
    if hasattr(value, "__dict__") and not callable(value) and not isinstance(value, BaseModel):
        return sum(map(size_of, vars(value).values()))
    return 0
