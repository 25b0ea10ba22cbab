"""Copying in a kernel, where assigning to a slice might allocate."""

from stream_app.core.compiled.arrays import Array
from stream_app.core.compiled.kernels import inline_kernel


@inline_kernel
def copy(source: Array, target: Array) -> None:
    for at in range(len(source)):
        target[at] = source[at]
