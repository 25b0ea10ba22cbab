"""How per-event code is compiled, and the array helpers that compiled state is made with."""

from stream_app.core.compiled.arrays import Array, Record, grown, record, single
from stream_app.core.compiled.kernels import fast_kernel, inline_kernel, kernel, part, view_kernel

__all__ = [
    "Array",
    "Record",
    "fast_kernel",
    "grown",
    "inline_kernel",
    "kernel",
    "part",
    "record",
    "single",
    "view_kernel",
]
