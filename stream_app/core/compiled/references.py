"""Passes the named tuples that come from Python by reference.

Numba would spell a tuple out as an argument for each pointer, length and stride in it. A model has about a thousand,
and copying them from call to call is most of the code to compile. Tuples that kernels make are still passed by value.
"""

from typing import Any

import xxhash
from llvmlite import ir
from numba import types
from numba.core import boxing, cgutils
from numba.core.imputils import lower_builtin, lower_cast, lower_getattr_generic
from numba.core.typeconv import Conversion
from numba.core.types.containers import _HeterogeneousTuple
from numba.core.typing.typeof import Purpose
from numba.extending import NativeValue, models, register_model, typeof_impl, unbox

_typeof_any_tuple = typeof_impl.dispatch(tuple)


class TupleReference(_HeterogeneousTuple, types.BaseNamedTuple):
    def __init__(self, by_value: Any) -> None:
        self.by_value, self.instance_class = by_value, by_value.instance_class
        self.types, self.fields, self.count = by_value.types, by_value.fields, by_value.count
        # The name goes into the symbol of every function that takes it, so it is kept short.
        digest = xxhash.xxh3_64_hexdigest(f"{self.instance_class.__module__} {self.fields} {by_value.name}".encode())
        super().__init__(f"{self.instance_class.__name__}_{digest}")

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return Conversion.safe if other == self.by_value else None


@typeof_impl.register(tuple)
def _typeof_tuple(value: tuple[Any, ...], context: Any) -> Any:
    found = _typeof_any_tuple(value, context)
    is_ours = type(value).__module__.startswith("stream_app.") and isinstance(found, types.BaseNamedTuple)
    return TupleReference(found) if is_ours and context.purpose == Purpose.argument else found


@register_model(TupleReference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: TupleReference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.by_value).get_value_type().as_pointer())


@unbox(TupleReference)
def _unbox(kind: TupleReference, value: Any, unboxer: Any) -> NativeValue:
    """Onto the stack of the wrapper that Python calls, which outlasts the kernel."""
    native = boxing.unbox_tuple(kind.by_value, value, unboxer)
    return NativeValue(cgutils.alloca_once_value(unboxer.builder, native.value), native.is_error, native.cleanup)


def _load(builder: Any, pointer: Any) -> Any:
    """A tuple never changes. LLVM must be told so for each number in it, or it loads them again after every store."""
    kind = pointer.type.pointee
    if not isinstance(kind, ir.Aggregate):
        value = builder.load(pointer)
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value
    value = kind(ir.Undefined)
    for at in range(len(kind.elements)):
        value = builder.insert_value(value, _load(builder, cgutils.gep_inbounds(builder, pointer, 0, at)), at)
    return value


@lower_getattr_generic(TupleReference)
def _field(context: Any, builder: Any, kind: TupleReference, pointer: Any, name: str) -> Any:
    return _load(builder, cgutils.gep_inbounds(builder, pointer, 0, kind.fields.index(name)))


@lower_builtin("static_getitem", TupleReference, types.IntegerLiteral)
def _item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pointer, at = arguments
    return _load(builder, cgutils.gep_inbounds(builder, pointer, 0, at % len(signature.args[0])))


@lower_cast(TupleReference, types.BaseTuple)
def _by_value(context: Any, builder: Any, kind: TupleReference, wanted: Any, pointer: Any) -> Any:
    return _load(builder, pointer)
