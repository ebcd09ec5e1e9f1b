"""A numba type for a few lanes, one for each individual or query, held in vector registers.

numba vectorises a loop over individuals, but keeps its sums in memory. With this type a kernel
reads as scalar code, its sums stay in registers, and LLVM picks the machine's instructions.
Lanes are float32, or uint16 where coarse sums will do. Indices are not checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

from simlearn.base.compiling import subroutine

NARROW, WIDE = 8, 32  # lanes for the refined survivors, and for a tile of the population
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_HAS_AVX512 = "+avx512bw" in _FEATURES
REGISTER_BITS = 512 if _HAS_AVX512 else 256  # LLVM splits those where it must
_DTYPES = types.float32, types.uint16
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_ROUNDER = 1.5 * 2**_MANTISSA_BITS  # a sum with it keeps no fraction
_LARGEST_POWER = 60  # products of a few exponentials then stay finite


def aligned_zeros(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no row of lanes straddles two."""
    size = math.prod(shape)
    room = np.zeros(size + 64, dtype)
    start = -room.__array_interface__["data"][0] % 64 // room.itemsize
    return room[start : start + size].reshape(shape)


class Lanes(types.Type):
    def __init__(self, width: int, dtype: Any) -> None:
        self.width, self.dtype = width, dtype
        super().__init__(name=f"Lanes({width}, {dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


@lower_cast(types.Number, Lanes)
def _broadcast(context: Any, builder: Any, number: Any, lanes: Lanes, value: Any) -> Any:
    vector = context.get_value_type(lanes)(ir.Undefined)
    value = context.cast(builder, value, number, lanes.dtype)
    first = builder.insert_element(vector, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, vector, ir.VectorType(ir.IntType(32), lanes.width)(None))


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, context.get_value_type(lanes).as_pointer()), [row])


def _is_matrix(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype in _DTYPES and array.layout == "C"


@intrinsic(prefer_literal=True)
def load(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    """A row of a matrix that is `width` wide."""
    if not (_is_matrix(matrix) and isinstance(width, types.IntegerLiteral)):
        return None
    lanes = Lanes(width.literal_value, matrix.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, lanes), align=2)

    return lanes(matrix, row, width), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, lanes: Any) -> Any:
    if not (_is_matrix(matrix) and isinstance(lanes, Lanes) and lanes.dtype == matrix.dtype):
        return None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, lanes), align=2)

    return types.void(matrix, row, lanes), generate


@intrinsic
def prefetch(_: Any, vector: Any, index: Any) -> Any:
    """Begin to bring this element into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, number(0), number(3), number(1)])  # data, read and kept

    return types.void(vector, index), generate


@intrinsic(prefer_literal=True)
def full(_: Any, value: Any, width: Any) -> Any:
    if not isinstance(width, types.IntegerLiteral):
        return None
    lanes = Lanes(width.literal_value, value if value in _DTYPES else types.float32)
    return lanes(value, width), lambda c, b, s, v: c.cast(b, v[0], s.args[0], lanes)


def _as_lanes(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    pairs = zip(values, signature.args, strict=True)
    return [context.cast(builder, value, kind, signature.return_type) for value, kind in pairs]


def _lanewise(build: Callable[..., Any], *arguments: Any) -> Any:
    """Type an operation whose arguments are lanes, or numbers to broadcast."""
    lanes = next((argument for argument in arguments if isinstance(argument, Lanes)), None)
    if lanes is None:
        return None
    return lanes(*arguments), lambda c, b, s, v: build(b, *_as_lanes(c, b, s, v))


def _compare(builder: Any, symbol: str, a: Any, b: Any) -> Any:
    whole = isinstance(a.type.element, ir.IntType)
    return (builder.icmp_unsigned if whole else builder.fcmp_ordered)(symbol, a, b)


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a < b else otherwise`, lane by lane."""

    def build(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(_compare(builder, "<", a, b), then, otherwise)

    return _lanewise(build, a, b, then, otherwise)


@intrinsic
def at_most(_: Any, a: Any, b: Any) -> Any:
    """An integer with a bit set for each lane in which `a <= b`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(_compare(builder, "<=", *values), ir.IntType(a.width))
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


@intrinsic
def share_of(_: Any, a: Any, b: Any) -> Any:
    """`a * b // 2**16` in uint16 lanes, which is one instruction."""

    def build(builder: Any, a: Any, b: Any) -> Any:
        if _HAS_AVX512 and a.type.count % WIDE == 0:  # LLVM may miss the form below
            pairs = zip(_registers(builder, a, WIDE), _registers(builder, b, WIDE), strict=True)
            return _joined(builder, [_avx512(builder, "pmulhu.w", *pair) for pair in pairs])
        wide = ir.VectorType(ir.IntType(32), a.type.count)
        product = builder.mul(builder.zext(a, wide), builder.zext(b, wide))
        return builder.trunc(builder.lshr(product, wide(16)), a.type)

    return _lanewise(build, a, b)


@intrinsic
def look_up(_: Any, table: Any, places: Any) -> Any:
    """`table[places % len(table)]` in uint16 lanes: one instruction, if each fits a register."""
    if not (isinstance(table, Lanes) and isinstance(places, Lanes)):
        return None
    lanes = Lanes(places.width, table.dtype)
    size = min(REGISTER_BITS // table.dtype.bitwidth, table.width)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entries = _registers(builder, values[0], size)
        registers = _registers(builder, values[1], size)
        return _joined(builder, [_looked_up(builder, entries, own) for own in registers])

    return lanes(table, places), generate


def _looked_up(builder: Any, entries: list[Any], places: Any) -> Any:
    """For one register of places, in a table of several."""
    size = places.type.count
    if _HAS_AVX512 and len(entries) == 1 and size == WIDE:  # it needs no mask
        return _avx512(builder, "permvar.hi", entries[0], places)
    places = builder.and_(places, places.type(size * len(entries) - 1))
    within = builder.and_(places, places.type(size - 1))
    chosen = _permuted(builder, entries[0], within)
    for number, further in enumerate(entries[1:], 1):
        is_past = builder.icmp_signed(">=", places, places.type(number * size))
        chosen = builder.select(is_past, _permuted(builder, further, within), chosen)
    return chosen


def _avx512(builder: Any, instruction: str, one: Any, other: Any) -> Any:
    kind = ir.FunctionType(one.type, [one.type, other.type])
    name = f"llvm.x86.avx512.{instruction}.512"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [one, other])


def _joined(builder: Any, registers: list[Any]) -> Any:
    while len(registers) > 1:
        both = _lane_numbers(range(2 * registers[0].type.count))
        pairs = zip(registers[::2], registers[1::2], strict=True)
        registers = [builder.shuffle_vector(one, other, both) for one, other in pairs]
    return registers[0]


def _lane_numbers(lanes: range) -> Any:
    return ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))


def _registers(builder: Any, vector: Any, size: int) -> list[Any]:
    parts = (range(first, first + size) for first in range(0, vector.type.count, size))
    return [builder.shuffle_vector(vector, vector, _lane_numbers(part)) for part in parts]


def _permuted(builder: Any, entries: Any, places: Any) -> Any:
    """LLVM knows this form, and uses the machine's shuffle."""
    found = entries.type(ir.Undefined)
    for lane in map(ir.IntType(32), range(entries.type.count)):
        entry = builder.extract_element(entries, builder.extract_element(places, lane))
        found = builder.insert_element(found, entry, lane)
    return found


def _define(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def typing(_: Any) -> Any:
        return lambda a, b: next((side for side in (a, b) if isinstance(side, Lanes)), None)

    @lower_builtin(symbol, Lanes, Lanes)
    @lower_builtin(symbol, Lanes, types.Number)
    @lower_builtin(symbol, types.Number, Lanes)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"f{instruction}" if signature.return_type.dtype == types.float32 else instruction
        return getattr(builder, name)(*_as_lanes(context, builder, signature, values))


for _name, _instruction in {"add": "add", "sub": "sub", "mul": "mul", "truediv": "div"}.items():
    _define(getattr(operator, _name), _instruction)
    _define(getattr(operator, f"i{_name}"), _instruction)
_define(operator.rshift, "lshr")


def _bits(builder: Any, vector: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(ir.IntType(32), vector.type.count))


@intrinsic
def _last_bits_as_exponent(_: Any, lanes: Any) -> Any:
    def build(builder: Any, vector: Any) -> Any:
        bits = _bits(builder, vector)
        return builder.bitcast(builder.shl(bits, bits.type(_MANTISSA_BITS)), vector.type)

    return _lanewise(build, lanes)


@intrinsic
def _biased_exponent(_: Any, lanes: Any) -> Any:
    def build(builder: Any, vector: Any) -> Any:
        bits = _bits(builder, vector)
        return builder.sitofp(builder.lshr(bits, bits.type(_MANTISSA_BITS)), vector.type)

    return _lanewise(build, lanes)


@subroutine
def exp(x: Any) -> Any:
    """2^k · exp(r) with a small r, to about 1e-6. It is constant past ±60."""
    x = if_less(x, -_LARGEST_POWER, -_LARGEST_POWER, if_less(_LARGEST_POWER, x, _LARGEST_POWER, x))
    k = multiply_add(x, 1 / math.log(2), _ROUNDER + _EXPONENT_BIAS)
    r = multiply_add(k - (_ROUNDER + _EXPONENT_BIAS), -math.log(2), x)
    series = multiply_add(multiply_add(multiply_add(r, 1 / 720, 1 / 120), r, 1 / 24), r, 1 / 6)
    series = multiply_add(multiply_add(multiply_add(series, r, 1 / 2), r, 1), r, 1)
    return series * _last_bits_as_exponent(k)


@subroutine
def log(x: Any) -> Any:
    """k · log(2) + 2 atanh(t) with a small t, for a positive x."""
    k = _biased_exponent(x * math.sqrt(2)) - _EXPONENT_BIAS
    near_one = x * _last_bits_as_exponent((_ROUNDER + _EXPONENT_BIAS) - k)
    t = (near_one - 1) / (near_one + 1)
    series = multiply_add(multiply_add(multiply_add(t * t, 2 / 7, 2 / 5), t * t, 2 / 3), t * t, 2)
    return multiply_add(series, t, k * math.log(2))


@subroutine
def row_of(matrix: np.ndarray, row: int) -> Any:
    """One row of a matrix that has `NARROW` columns."""
    return load(matrix, row, NARROW)


@subroutine
def add_to(matrix: np.ndarray, row: int, lanes: Any) -> None:
    store(matrix, row, row_of(matrix, row) + lanes)
