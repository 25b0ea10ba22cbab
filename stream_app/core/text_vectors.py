"""A text's vector as an instance keeps it: four bits for each dimension, then a mark of the table that it came from.

It lies at the end of the instance's extras. Its size is odd, and that of the others is even, so no flag is needed.
"""

import numpy as np

from stream_app.core.compiled import Array, inline_kernel, part

DIMENSIONS = 256  # 128 would halve the bytes, and cost two points on short tickets
PACKED = DIMENSIONS // 4
VECTOR_SIZE = PACKED + 1  # in uint16
STEP = 0.335  # standard deviations: the best for 16 even levels of a normal variable (Max, 1960)


@inline_kernel
def vector_size_in(extras: int) -> int:
    return VECTOR_SIZE * (extras & 1)


@part
def pack(values: Array, mark: int, vector: Array) -> None:
    """`values` have unit variance."""
    for at in range(PACKED):
        vector[at] = 0
    for quarter in range(4):
        for at, value in enumerate(values[quarter * PACKED :][:PACKED]):
            level = min(15, max(0, int(np.floor(value * np.float32(1 / STEP))) + 8))
            vector[at] |= np.uint16(level << 4 * quarter)
    vector[PACKED] = mark


@part
def unpack(vector: Array, values: Array) -> None:
    for quarter in range(4):
        some = values[quarter * PACKED :]
        for at in range(PACKED):
            some[at] = (np.float32(np.int32(vector[at]) >> 4 * quarter & 15) - np.float32(7.5)) * np.float32(STEP)


@part
def mark_of(vector: Array) -> int:
    return np.int64(vector[PACKED])  # type: ignore[return-value]
