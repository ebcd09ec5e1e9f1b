"""Bounds on the angles between a tile of queries and many cases, from vectors of 16 bits.

Whole numbers multiply twice as fast as floats, and their rounding error has a known bound.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from simlearn.base.lanes import REGISTER_BITS, WIDE, aligned_zeros

_UNIT = 2**15 - 2  # the length of a vector, so that a product of two fits 32 bits
_LEVEL_BITS = 20
LEVELS = 2 * (2**30 >> _LEVEL_BITS)  # of the cosine, from −1 to 1
CASES_TOGETHER = 8 if REGISTER_BITS > 256 else 2  # as many as keep all sums in registers
_REGISTER = REGISTER_BITS // 32  # lanes
_ROWS_AT_ONCE = 256


def coarse(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors as whole numbers, with two neighbouring components in each int32."""
    size = vectors.shape[1]
    whole = np.zeros((len(vectors), size + size % 2), np.int16)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        whole[rows, :size] = np.rint(vectors[rows] * np.float32(_UNIT))
    return whole.view(np.int32)


def tile(vectors: np.ndarray) -> np.ndarray:
    """Coarse queries as `(pairs of components, lanes)`."""
    pairs = coarse(vectors)
    lanes = aligned_zeros((pairs.shape[1], WIDE), np.int32)
    lanes[:, : len(pairs)] = pairs.T
    return lanes


def level_ranges(size: int) -> np.ndarray:
    """The least and the greatest value of one minus the cosine at each level."""
    # Rounding moves a vector by at most √size / 2, and an exact score sums single precision.
    moved = 0.51 * np.sqrt(size) / _UNIT
    error = 2 * moved + moved**2 + (size + 8) * 2.0**-22
    edges = 1 + (np.arange(LEVELS + 1) - LEVELS // 2) * 2**_LEVEL_BITS / _UNIT**2
    ranges = np.column_stack([edges[:-1] - error, edges[1:] + error])
    ranges[0, 0] = min(ranges[0, 0], 0)
    ranges[-1, 1] = max(ranges[-1, 1], 2 + error)
    return ranges


def _add_products(builder: Any, total: Any, one: Any, other: Any) -> Any:
    """Multiply vectors of int16, and add each two neighbours to a lane: LLVM's form of pmaddwd."""
    wide = ir.VectorType(ir.IntType(32), 2 * _REGISTER)
    products = builder.mul(builder.sext(one, wide), builder.sext(other, wide))
    even, odd = (
        builder.shuffle_vector(products, products, total.type(list(range(first, wide.count, 2))))
        for first in range(2)
    )
    return builder.add(total, builder.add(even, odd))


@intrinsic
def find_levels(_: Any, tile: Any, cases: Any, rows: Any, levels: Any) -> Any:
    """Fill `levels` (CASES_TOGETHER, lanes) for the first `rows` of the coarse `cases`.

    The farther a pair, the higher its level, which may lie just outside `range(LEVELS)`.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        tile, cases, rows, levels = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, values, strict=True)
        )
        sums = ir.VectorType(ir.IntType(32), _REGISTER)
        halves = ir.VectorType(ir.IntType(16), 2 * _REGISTER)
        size = builder.extract_value(cases.shape, 1)
        n_registers = WIDE // _REGISTER

        def at(pointer: Any, offset: Any) -> Any:
            return builder.gep(pointer, [size.type(offset) if isinstance(offset, int) else offset])

        starts = [
            at(cases.data, builder.mul(builder.load(at(rows.data, c)), size))
            for c in range(CASES_TOGETHER)
        ]
        totals = [
            [cgutils.alloca_once_value(builder, sums(None)) for _ in range(n_registers)]
            for _ in starts
        ]
        with cgutils.for_range(builder, size) as loop:
            row = at(tile.data, builder.mul(loop.index, size.type(WIDE)))
            row = builder.bitcast(row, halves.as_pointer())
            queries = [builder.load(at(row, r), align=4) for r in range(n_registers)]
            for start, own in zip(starts, totals, strict=True):
                pair = builder.load(at(start, loop.index))
                first = builder.insert_element(sums(None), pair, ir.IntType(32)(0))
                spread = builder.bitcast(builder.shuffle_vector(first, first, sums(None)), halves)
                for query, total in zip(queries, own, strict=True):
                    builder.store(_add_products(builder, builder.load(total), query, spread), total)
        out = builder.bitcast(levels.data, sums.as_pointer())
        for r, total in enumerate(total for own in totals for total in own):
            step = builder.ashr(builder.neg(builder.load(total)), sums(_LEVEL_BITS))
            builder.store(builder.add(step, sums(LEVELS // 2)), at(out, r), align=4)

    return types.void(tile, cases, rows, levels), generate
