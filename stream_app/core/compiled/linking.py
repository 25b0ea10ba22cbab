"""Compiles a kernel and all that it calls in one go, as a C compiler would one file.

Numba optimises each function and generates its machine code, then does both again for every caller above it. With
calls six deep that takes minutes. Here a callee is only translated, and what Python calls is optimised once.
"""

import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


@functools.cache
def _tidying(codegen: Any) -> tuple[Any, Any]:
    passes = llvm.create_new_function_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    return passes, codegen._pass_builder()


def _variables(names: list[str]) -> Any:
    return llvm.parse_assembly("".join(f'@"{name}" = common global ptr null\n' for name in names))


class _Library(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Just enough to shrink the code that is copied into each caller."""
        module.data_layout = self._codegen._data_layout
        passes, builder = _tidying(self._codegen)
        for function in module.functions:
            if not function.is_declaration:
                passes.run(function, builder)


class CalleeLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """Set the code aside for the callers, and leave the JIT only the variables that Numba will look up."""
        code = self._final_module
        names = [variable.name for variable in code.global_variables if "NumbaEnv" in variable.name]
        for function in code.functions:
            if not function.is_declaration and function.linkage == llvm.Linkage.external:
                function.linkage = "linkonce_odr"
        self._shared_module = code
        self._final_module = _variables(names)


class EntryLibrary(_Library):
    def _optimize_final_module(self) -> None:
        """Private functions can be inlined without a copy left over, and lose the arguments that they ignore.

        Unlike internal ones they have no symbol, to which the JIT would bind another kernel's call of the same callee.
        """
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = "private"
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)

    def _get_module_for_linking(self) -> Any:
        """Nothing links to it, so the cache needs only its symbols, and not megabytes of IR to parse at each start."""
        self._ensure_finalized()
        values = *self._final_module.functions, *self._final_module.global_variables
        return _variables([it.name for it in values if not it.is_declaration and it.linkage != llvm.Linkage.private])


def _compiler(library: type[JITCodeLibrary]) -> type[Compiler]:
    class WithLibrary(Compiler):
        def compile_extra(self, function: Callable[..., Any]) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            return super().compile_extra(function)

    return WithLibrary


CalleeCompiler, EntryCompiler = _compiler(CalleeLibrary), _compiler(EntryLibrary)
