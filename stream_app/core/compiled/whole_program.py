"""Compiles a large kernel and all its parts in one go, as a C compiler would one file.

Numba optimises each function and generates its machine code, then does both again for every caller above it. With
calls six deep that takes minutes. A `part` is only translated; the `whole` that calls it is optimised once. Called
from Python, a part is plain Python. Compiled, it may reorder sums as a `fast_kernel` does.
"""

from collections.abc import Callable
from typing import Any, cast

import llvmlite.binding as llvm
import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import register_jitable

from stream_app.core.compiled.kernels import Function

OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}


class PartLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Set the code aside for the callers, and leave the JIT only the variables that Numba will look up."""
        code = self._final_module
        names = [variable.name for variable in code.global_variables if "NumbaEnv" in variable.name]
        for function in code.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = "linkonce_odr"
        self._shared_module = code
        self._final_module = llvm.parse_assembly("".join(f'@"{name}" = common global ptr null\n' for name in names))


class WholeLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """Private functions can be inlined without a copy left over, and lose the arguments that they ignore.

        Unlike internal ones they have no symbol, to which the JIT would bind another kernel's call of the same part.
        """
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = "private"
        super()._optimize_final_module()


def _compiler(library: type[JITCodeLibrary]) -> type[Compiler]:
    class WithLibrary(Compiler):
        def compile_extra(self, function: Callable[..., Any]) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            return super().compile_extra(function)

    return WithLibrary


def part(function: Function) -> Function:
    return cast(Function, register_jitable(pipeline_class=_compiler(PartLibrary), **OPTIONS)(function))


def whole(function: Function) -> Function:
    return cast(Function, numba.njit(cache=True, pipeline_class=_compiler(WholeLibrary), **OPTIONS)(function))
