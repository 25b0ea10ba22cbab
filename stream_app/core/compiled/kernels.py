"""The decorators that compile a function.

Kernels allocate nothing: Python makes their arrays, scratch space included. That lets them run without
reference counting, which otherwise costs more than the arithmetic when a tuple of arrays is passed around.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from stream_app.core.compiled import cache
from stream_app.core.compiled.arrays import IS_INTERPRETED

Function = TypeVar("Function", bound=Callable[..., Any])

cache.install()


class _Kernel(functools.partial[Any]):
    """Compiled apart for Python and for other kernels, which have no use for the slow-to-compile argument unpacking."""

    def __init__(self, from_python: Any) -> None:
        self.py_func = from_python.py_func
        self._from_kernels = numba.jit(**from_python.targetoptions | {"no_cpython_wrapper": True})(self.py_func)
        self._numba_type_ = self._from_kernels._numba_type_
        functools.update_wrapper(self, self.py_func)


def _compile(function: Function, **options: Any) -> Function:
    if IS_INTERPRETED:
        return function
    options |= {"_nrt": False, "no_cfunc_wrapper": True}
    compiled = numba.njit(cache=True, error_model="numpy", **options)(function)
    return cast(Function, compiled if "inline" in options else _Kernel(compiled))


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


def unchecked(compiled: Function) -> Function:
    """The kernel without Numba's look at its arguments' types, which takes 25 µs for a model's arrays.

    The caller must pass the types of an earlier call, and contiguous arrays.
    """
    if IS_INTERPRETED:
        return compiled
    versions = getattr(compiled, "func", compiled).overloads  # type: ignore[union-attr]
    # An ordered dict's own `values` hashes each key, which here is every argument's type.
    return next(iter(dict.values(versions))).entry_point if len(versions) == 1 else compiled
