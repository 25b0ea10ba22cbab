"""The decorators that compile a function.

Kernels allocate nothing: Python makes their arrays, scratch space included. That lets them run without
reference counting, which otherwise costs more than the arithmetic when a tuple of arrays is passed around.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from stream_app.compiled import cache

Function = TypeVar("Function", bound=Callable[..., Any])

cache.install()


def _compile(function: Function, **options: Any) -> Function:
    options |= {"_nrt": False, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(cache=True, error_model="numpy", **options)(function))


def kernel(function: Function) -> Function:
    return _compile(function, fastmath=False)


def inline_kernel(function: Function) -> Function:
    """For a few lines on a hot path, where passing the arguments would cost more than the work."""
    return _compile(function, fastmath=False, forceinline=True)


def view_kernel(function: Function) -> Function:
    """For a line that returns part of an array. Without reference counting, Numba allows that only if pasted in."""
    return _compile(function, fastmath=False, inline="always")


def fast_kernel(function: Function) -> Function:
    """Lets the compiler reorder sums so that loops vectorise. NaN and infinity keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})
