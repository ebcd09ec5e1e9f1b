"""Sums, extremes and curves of any length, in shapes that stay shallow.

The engines allow 1,000 levels in an expression, and each term of `a + b + c` is one. SQLite also
allows only about 30 calls within calls, and 127 arguments.
"""

from collections.abc import Callable, Sequence

import numpy as np

from simlearn.exchange.sql.dialects import Dialect, Sql, first_of

_WIDTH = 32
_MOST_CANCELLATION = 1e5  # which leaves 11 of 16 digits
_FACTORS_AT_ONCE = 16
_NEGLIGIBLE = 1e-15  # to the power above it is still a double; PostgreSQL refuses an underflow


def joined(operator: str, terms: Sequence[Sql]) -> Sql:
    return _nested(terms, lambda some: "(" + f" {operator} ".join(some) + ")")


def extreme(function: str, terms: Sequence[Sql]) -> Sql:
    """No term may be NULL, as the engines differ on that."""
    return _nested(terms, lambda some: f"{function}({', '.join(some)})")


def product(dialect: Dialect, shares: Sequence[Sql]) -> Sql:
    def multiplied(some: Sequence[Sql]) -> Sql:
        floor = dialect.number(_NEGLIGIBLE)
        return joined("*", [f"{dialect.greatest}({share}, {floor})" for share in some])

    return _nested(shares, multiplied, _FACTORS_AT_ONCE)


def one_if(test: Sql) -> Sql:
    """1 or 0. As a factor, it is faster in DuckDB than a CASE, and hides no repeated calls."""
    return f"CAST({test} AS INTEGER)"


def interpolated(
    dialect: Dialect,
    position: Sql,
    points: Sequence[float],
    values: Sequence[float],
    known: Sql,
    otherwise: float,
    *,
    exact: bool = False,
) -> Sql:
    """Linear between the points and flat past the ends, where `known` is true.

    With `exact`, the value at a point has no rounding error, so that a 0 stays 0.
    """
    number = dialect.number
    slopes = np.diff(values) / np.diff(points)
    bends = np.diff(slopes, prepend=0, append=0) / 2

    def by_branches(x: Sql) -> Sql:
        branches = {f"{x} <= {number(points[0])}": number(values[0])}
        for start, stop, value, slope in zip(points, points[1:], values, slopes, strict=False):
            rise = f" + ({x} - {number(start)}) * {number(slope)}" if slope else ""
            branches[f"{x} < {number(stop)}"] = number(value) + rise
        return first_of(branches, number(values[-1]))

    def by_bends(x: Sql) -> Sql:
        """f(x) = f(0) + Σ bend · (|x − point| − |point|), or likewise from the end nearest 0."""
        anchor = np.clip(0, points[0], points[-1])
        terms = [
            f"(abs({x} - {number(point)}) - {number(abs(anchor - point))}) * {number(bend)}"
            for point, bend in zip(points, bends, strict=True)
            if bend
        ]
        return joined("+", [*terms, number(np.interp(anchor, points, values) - otherwise)])

    cancels = np.abs(bends).sum() * np.ptp(points) > _MOST_CANCELLATION
    if exact or cancels or not dialect.shares_calls:
        return first_of({known: dialect.reusing(position, by_branches)}, number(otherwise))
    # These two pass over a NULL and bound a NaN, so the sum is finite even for a gap.
    bounded = f"least(greatest({position}, {number(points[0])}), {number(points[-1])})"
    return f"({dialect.reusing(bounded, by_bends)} * {one_if(known)} + {number(otherwise)})"


def _nested(terms: Sequence[Sql], join: Callable[[Sequence[Sql]], Sql], width: int = _WIDTH) -> Sql:
    while len(terms) > 1:
        parts = [terms[start : start + width] for start in range(0, len(terms), width)]
        terms = [join(part) if len(part) > 1 else part[0] for part in parts]
    return terms[0]
