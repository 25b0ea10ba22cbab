"""How much memory a model takes."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from pydantic import BaseModel

from stream_app.core.compiled import Array
from stream_app.core.state.layout import STORED_FIELDS

ARRAY_OVERHEAD = 160  # the Python object, and the allocator's rounding


@dataclass(slots=True)
class ByteCount:
    bytes: int = 0


def arrays_in(value: Any) -> list[Array]:
    """But for the fields that a layout does not store, which are workspaces that all models share."""
    parts, arrays = [value], []
    for part in parts:
        if isinstance(part, np.ndarray):
            arrays.append(part)
        elif isinstance(part, tuple | list):
            are_stored = STORED_FIELDS.get(type(part))
            parts += compress(part, are_stored) if are_stored else part
        elif hasattr(part, "__dict__") and not callable(part) and not isinstance(part, BaseModel):
            parts += vars(part).values()
    return arrays


def size_of(value: Any) -> int:
    """The bytes of all the arrays in it, which far outweigh the rest."""
    return sum([array.nbytes + ARRAY_OVERHEAD for array in arrays_in(value)])
