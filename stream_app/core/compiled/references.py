"""Passes the named tuples that come from Python by reference.

Numba would spell a tuple out as an argument for each pointer, length and stride in it. A model has about a thousand,
and copying them from call to call is most of the code to compile. Tuples that kernels make are still passed by value.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import xxhash
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_cast, lower_getattr_generic
from numba.core.typeconv import Conversion
from numba.core.types.containers import _HeterogeneousTuple
from numba.core.typing.typeof import Purpose
from numba.extending import NativeValue, models, register_model, typeof_impl, unbox

from stream_app.core.compiled.arrays import IS_INTERPRETED

_typeof_any_tuple = typeof_impl.dispatch(tuple)


class Unboxed[Value]:
    """A tuple, and once a kernel has had it, the form that kernels read. None of its arrays may be resized in place.

    Unboxing it for each call would miss the cache twice for every array of a model that has not run lately.
    """

    def __init__(self, value: Value) -> None:
        self.value, self.native = value, None

    def __reduce__(self) -> Any:
        """A copy has other arrays."""
        return Unboxed, (self.value,)

    @property
    def argument(self) -> Value:
        return self.value if IS_INTERPRETED else self  # type: ignore[return-value]


class TupleReference(_HeterogeneousTuple, types.BaseNamedTuple):
    prefix = ""

    def __init__(self, by_value: Any) -> None:
        self.by_value, self.instance_class = by_value, by_value.instance_class
        self.types, self.fields, self.count = by_value.types, by_value.fields, by_value.count
        # The name goes into the symbol of every function that takes it, so it is kept short.
        digest = xxhash.xxh3_64_hexdigest(f"{self.instance_class.__module__} {self.fields} {by_value.name}".encode())
        super().__init__(f"{self.prefix}{self.instance_class.__name__}_{digest}")

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return Conversion.safe if other == self.by_value else None


class _UnboxedReference(TupleReference):
    prefix = "Unboxed"


@typeof_impl.register(Unboxed)
def _typeof_unboxed(unboxed: Unboxed[Any], context: Any) -> Any:
    return _UnboxedReference(_typeof_any_tuple(unboxed.value, context))


@typeof_impl.register(tuple)
def _typeof_tuple(value: tuple[Any, ...], context: Any) -> Any:
    found = _typeof_any_tuple(value, context)
    is_ours = type(value).__module__.startswith("stream_app.") and isinstance(found, types.BaseNamedTuple)
    return TupleReference(found) if is_ours and context.purpose == Purpose.argument else found


@register_model(_UnboxedReference)
@register_model(TupleReference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: TupleReference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.by_value).get_value_type().as_pointer())


def _is_tuple(kind: Any) -> bool:
    return isinstance(kind, types.BaseTuple)


def _native(kind: Any, value: Any, unboxer: Any, allocate: Callable[[Any], Any]) -> Any:
    """`allocate` gives a place for each tuple that is passed by reference."""
    if not _is_tuple(kind):
        native = unboxer.unbox(kind, value)
        if native.cleanup:  # releases a record's buffer, which its tuple keeps alive
            native.cleanup()
        return native.value
    by_value, item = getattr(kind, "by_value", kind), unboxer.pyapi.tuple_getitem
    items = [_native(it, item(value, at), unboxer, allocate) for at, it in enumerate(by_value)]
    whole = unboxer.context.make_tuple(unboxer.builder, by_value, items)
    if kind is by_value:
        return whole
    unboxer.builder.store(whole, place := allocate(whole.type))
    return place


def _referenced(kind: Any, context: Any) -> Iterator[Any]:
    """The types that `_native` allocates, in its order."""
    for it in kind if _is_tuple(kind) else ():
        yield from _referenced(it, context)
    if isinstance(kind, TupleReference):
        yield context.get_value_type(kind.by_value)


@unbox(TupleReference)
def _onto_stack(kind: TupleReference, value: Any, unboxer: Any) -> NativeValue:
    """That of the wrapper that Python calls, which outlasts the kernel."""
    native = _native(kind, value, unboxer, partial(cgutils.alloca_once, unboxer.builder))
    return NativeValue(native, unboxer.pyapi.c_api_error())


@unbox(_UnboxedReference)
def _only_once(kind: TupleReference, unboxed: Any, unboxer: Any) -> NativeValue:
    context, builder, python = unboxer
    whole = ir.LiteralStructType(list(_referenced(kind, context)))

    def attribute(name: str) -> Any:
        python.decref(found := python.object_getattr_string(unboxed, name))  # its owner keeps it alive
        return found

    def places() -> list[Any]:
        start = builder.bitcast(python.bytes_as_string(attribute("native")), whole.as_pointer())
        return [cgutils.gep_inbounds(builder, start, 0, at) for at in range(len(whole))]

    with builder.if_then(builder.icmp_unsigned("==", attribute("native"), python.borrow_none()), likely=False):
        size = context.get_constant(types.intp, context.get_abi_sizeof(whole))
        data = python.bytes_from_string_and_size(python.cstring(None), size)
        python.object_setattr_string(unboxed, "native", data)
        python.decref(data)
        free = iter(places())
        _native(kind, attribute("value"), unboxer, lambda _: next(free))
    return NativeValue(places()[-1], python.c_api_error())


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
