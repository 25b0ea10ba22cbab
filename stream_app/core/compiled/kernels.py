"""The decorators that compile a function.

Kernels allocate nothing: Python makes their arrays, scratch space included. That lets them run without
reference counting, which otherwise costs more than the arithmetic when a tuple of arrays is passed around.
"""

import functools
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.extending import overload

from stream_app.core.compiled import cache, references  # noqa: F401
from stream_app.core.compiled.arrays import IS_INTERPRETED
from stream_app.core.compiled.linking import CalleeCompiler, EntryCompiler

OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}

cache.install()


class _Kernel(functools.partial[Any]):
    """What Python calls. Numba would link a bare dispatcher into other kernels, argument unpacking and all."""

    def __init__(self, from_python: Any) -> None:
        self.py_func = from_python.py_func
        functools.update_wrapper(self, self.py_func)


def as_callee(**options: Any) -> dict[str, Any]:
    """The arguments of an `overload`."""
    return {"strict": False, "jit_options": OPTIONS | options | {"pipeline_class": CalleeCompiler}}


def _let_kernels_call[Function: Callable[..., Any]](name: Any, function: Function, **options: Any) -> Function:
    overload(name, **as_callee(**options))(lambda *arguments, **keywords: function)
    return cast(Function, name)


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    if IS_INTERPRETED:
        return function
    from_python = numba.njit(pipeline_class=EntryCompiler, **OPTIONS, **options)(function)
    cache.enable(from_python)
    return from_python if "inline" in options else _let_kernels_call(_Kernel(from_python), function, **options)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    return _compile(function, fastmath=False)


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """For a few lines on a hot path, where passing the arguments would cost more than the work."""
    return _compile(function, fastmath=False, forceinline=True)


def view_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """For a line that returns part of an array. Without reference counting, Numba allows that only if pasted in."""
    return _compile(function, fastmath=False, inline="always")


def fast_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Lets the compiler reorder sums so that loops vectorise. NaN and infinity keep their meaning."""
    return _compile(function, fastmath=FAST_MATH)


def part[Function: Callable[..., Any]](function: Function) -> Function:
    """Part of a `fast_kernel`. Called from Python it is plain Python, so it may be a method."""
    return _let_kernels_call(function, function, fastmath=FAST_MATH)


def unchecked[Function: Callable[..., Any]](compiled: Function) -> Function:
    """The kernel without Numba's look at its arguments' types, which takes 25 µs for a model's arrays.

    The caller must pass the types of an earlier call, and contiguous arrays.
    """
    if IS_INTERPRETED:
        return compiled
    versions = compiled.func.overloads  # type: ignore[attr-defined]
    # An ordered dict's own `values` hashes each key, which here is every argument's type.
    return next(iter(dict.values(versions))).entry_point if len(versions) == 1 else compiled
