"""Methods of named tuples that kernels can call, so that one kernel serves every learner or detector."""

import functools
from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import overload_method

from stream_app.core.compiled.kernels import as_callee


def compiled_method[Function: Callable[..., Any]](declaration: Function) -> Function:
    """Marks a protocol's method. A kernel that calls it on a named tuple compiles that tuple's own."""

    @functools.wraps(declaration)
    def find(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, declaration.__name__, None)

    overload_method(types.BaseNamedTuple, declaration.__name__, **as_callee(forceinline=True))(find)
    return declaration
