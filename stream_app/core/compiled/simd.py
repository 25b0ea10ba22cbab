"""Vectors of a fixed length that stay in the processor's registers, and prefetching.

LLVM cannot tell that two arrays are apart, so a loop that adds to one of them stores it and loads it again each time.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from stream_app.core.compiled.arrays import Array

type Vector = Any

FLOATS = types.float32[::1]


def load(values: Array, length: int) -> Vector:
    """The first values of a contiguous array of float32. `length` must be a constant."""
    return values[:length].copy()


def store(vector: Vector, values: Array) -> None:
    values[: len(vector)] = vector


def plus_scaled(total: Vector, vector: Vector, factor: float) -> Vector:
    return total + np.float32(factor) * vector


def prefetch(array: Array, index: int) -> None:
    """Has an item brought into the cache, without waiting for it. Any index is safe."""


class _VectorType(types.Type):
    def __init__(self, length: int) -> None:
        self.length = length
        super().__init__(f"Vector{length}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.FloatType(), kind.length))


@type_callable(load)
def _type_load(_: Any) -> Any:
    def typer(values: Any, length: Any) -> Any:
        is_valid = values == FLOATS and isinstance(length, types.IntegerLiteral)
        return _VectorType(length.literal_value) if is_valid else None

    return typer


type_callable(store)(lambda _: lambda vector, values: types.none if values == FLOATS else None)
type_callable(plus_scaled)(lambda _: lambda total, vector, factor: total if total == vector else None)
type_callable(prefetch)(lambda _: lambda array, index: types.none)


def _pointer(context: Any, builder: Any, kind: Any, value: Any, vector: _VectorType) -> Any:
    array = context.make_array(kind)(context, builder, value)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, context.get_constant(types.intp, vector.length - 1), array.nitems)
    return builder.bitcast(array.data, context.get_value_type(vector).as_pointer())


@lower_builtin(load, types.Array, types.IntegerLiteral)
def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_pointer(context, builder, signature.args[0], arguments[0], signature.return_type), align=4)


@lower_builtin(store, _VectorType, types.Array)
def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[0], _pointer(context, builder, signature.args[1], arguments[1], signature.args[0]), align=4)
    return context.get_dummy_value()


@lower_builtin(plus_scaled, _VectorType, _VectorType, types.Float)
def _plus_scaled(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    total, vector, factor = arguments
    kind, factor = total.type, context.cast(builder, factor, signature.args[2], types.float32)
    first = builder.insert_element(kind(ir.Undefined), factor, cgutils.int32_t(0))
    factors = builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, kind.count)(None))
    return builder.fadd(total, builder.fmul(factors, vector, flags=["contract"]), flags=["contract"])


@lower_builtin(prefetch, types.Array, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], types.intp)
    offset = builder.mul(index, builder.extract_value(array.strides, 0))
    address = cgutils.pointer_add(builder, array.data, offset, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    for_reading, into_every_level, of_data = map(cgutils.int32_t, (0, 3, 1))
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(hint, [address, for_reading, into_every_level, of_data])
    return context.get_dummy_value()
