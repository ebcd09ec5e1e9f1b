"""A numba type for a few float32 lanes, one for each individual, held in vector registers.

numba vectorises a loop over individuals, but keeps its sums in memory. With this type a kernel
reads as scalar code, its sums stay in registers, and LLVM picks the machine's instructions.
Indices are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_cast, models, overload, register_model

NARROW, WIDE = 8, 32  # lanes for the refined survivors, and for a tile of the population


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Lanes({width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.FloatType(), lanes.width))


@lower_cast(types.Number, Lanes)
def _broadcast(context: Any, builder: Any, number: Any, lanes: Lanes, value: Any) -> Any:
    vector = context.get_value_type(lanes)(ir.Undefined)
    value = context.cast(builder, value, number, types.float32)
    first = builder.insert_element(vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(ir.IntType(32), lanes.width)(None))


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, context.get_value_type(lanes).as_pointer()), [row])


def _is_matrix(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic(prefer_literal=True)
def load(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    """A row of a float32 matrix that is `width` wide."""
    if not (_is_matrix(matrix) and isinstance(width, types.IntegerLiteral)):
        return None
    lanes = Lanes(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, lanes), align=4)

    return lanes(matrix, row, width), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, lanes: Any) -> Any:
    if not (_is_matrix(matrix) and isinstance(lanes, Lanes)):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, lanes), align=4)

    return types.void(matrix, row, lanes), generate


@intrinsic(prefer_literal=True)
def full(_: Any, value: Any, width: Any) -> Any:
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = Lanes(width.literal_value)
    return lanes(value, width), lambda c, b, s, v: c.cast(b, v[0], s.args[0], lanes)


def _lanewise(build: Callable[..., Any], *arguments: Any) -> Any:
    """Type an operation whose arguments are lanes, or numbers to broadcast."""
    lanes = next((argument for argument in arguments if isinstance(argument, Lanes)), None)
    if lanes is None:
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return build(builder, *(context.cast(builder, v, kind, lanes) for v, kind in pairs))

    return lanes(*arguments), generate


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a < b else otherwise`, lane by lane."""

    def build(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)

    return _lanewise(build, a, b, then, otherwise)


@intrinsic
def at_most(_: Any, a: Any, b: Any) -> Any:
    """An integer with a bit set for each lane in which `a <= b`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *values), ir.IntType(a.width))
        return builder.zext(bits, ir.IntType(64))

    return (types.int64(a, b), generate) if isinstance(a, Lanes) and a == b else None


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """`a * b + c`, in one instruction where the machine has it."""

    def build(builder: Any, *vectors: Any) -> Any:
        vector = vectors[0].type
        kind, name = ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{vector.count}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), vectors)

    return _lanewise(build, a, b, c)


def _define(operators: tuple[Any, Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lanewise(getattr(ir.IRBuilder, instruction), a, b)

    def implement(a, b):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        if isinstance(a, Lanes) or isinstance(b, Lanes):
            return lambda a, b: apply(a, b)
        return None

    for symbol in operators:
        overload(symbol)(implement)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv, operator.itruediv), "fdiv")
