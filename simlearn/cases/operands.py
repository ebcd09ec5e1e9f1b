"""Reading the columns and constants of a condition on the scale that a comparison needs."""

from collections.abc import Callable, Sequence
from datetime import tzinfo
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from simlearn.cases.condition_tree import Constant, Node, Operation
from simlearn.cases.kinds import Date, Number
from simlearn.cases.kinds.vocabulary import Vocabulary, distinct_texts

Encoder = Callable[[pd.Series], np.ndarray]

_POINTS = (-1, 0, 1)  # of attributes that only encode
_EXACT_IN_A_FLOAT = 2**53
TICKS_IN_A_DAY = 86_400 * 10**5  # coarser than the rounding errors of days as floats


def in_zone(node: Operation, zone: tzinfo) -> Operation:
    """With each written date that names no zone taken to be in this one."""

    def placed(operand: Node) -> Node:
        if isinstance(operand, Operation):
            return in_zone(operand, zone)
        if not isinstance(operand, Constant) or not isinstance(operand.value, str):
            return operand
        time = pd.to_datetime(operand.value, format="ISO8601", errors="coerce")
        if pd.isna(time) or time.tz is not None:
            return operand
        local = time.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
        return Constant(local.isoformat())

    return Operation(node.operator, tuple(map(placed, node.operands)))


def encode_constant(constant: Node, values: pd.Series, encode: Encoder) -> np.ndarray:
    assert isinstance(constant, Constant)
    wanted: dict[Encoder, str] = {as_numbers: "a number", as_floats: "a number"}
    wanted |= dict.fromkeys([as_days, as_ticks], "a date; write dates in quotes, like '2024-02-01'")
    try:
        return encode(values)
    except ValueError:
        if encode not in wanted:
            raise
        raise ValueError(f"{constant.value!r} is not {wanted[encode]}") from None


def as_gaps(values: pd.Series) -> np.ndarray:
    """Blank text is a gap, as it is in a similarity."""
    if isinstance(values.dtype, pd.StringDtype | pd.CategoricalDtype):
        return distinct_texts(values)[0] < 0
    gaps = values.isna().to_numpy()
    if values.dtype != object:
        return gaps
    return gaps | np.array([isinstance(v, str) and not v.strip() for v in values.tolist()], bool)


def as_truths(values: pd.Series) -> np.ndarray:
    codes = Vocabulary(str(values.name), ("0", "1")).encode(values)
    if (codes > 1).any():
        raise ValueError(f"{values.name!r} is not True or False; compare it with a value")
    return codes == 1


def as_floats(values: pd.Series) -> np.ndarray:
    if values.dtype.kind == "f" and getattr(values.dtype, "itemsize", 8) < 8:
        # By its digits, so that a single-precision 0.1 equals the 0.1 that is written.
        return values.to_numpy(dtype=np.float32, na_value=np.nan).astype(str).astype(float)
    if values.dtype.kind in "iufb":
        return values.to_numpy(dtype=float, na_value=np.nan)
    return Number(name=str(values.name), points=_POINTS).encode(values).values


def as_numbers(values: pd.Series) -> np.ndarray:
    """Floats, or Python's integers where floats would make two of them equal."""
    floats = as_floats(values)
    if (np.abs(floats) >= _EXACT_IN_A_FLOAT).any() and types.infer_dtype(values) == "integer":
        return values.astype(object).to_numpy(na_value=np.nan)
    return floats


def as_seconds(values: pd.Series) -> np.ndarray:
    def read(value: Any) -> Any:
        if isinstance(value, str) and pd.isna(pd.to_numeric(value, errors="coerce")):
            return pd.Timedelta(value).total_seconds()
        return value

    return as_floats(values.map(read) if types.infer_dtype(values) == "string" else values)


def as_days(values: pd.Series) -> np.ndarray:
    return Date(name=str(values.name), points=_POINTS).encode(values).values


def days_to_ticks(days: np.ndarray) -> np.ndarray:
    return np.rint(days * TICKS_IN_A_DAY)


def as_ticks(values: pd.Series) -> np.ndarray:
    return days_to_ticks(as_days(values))


def rank_encoder(order: Vocabulary, sides: Sequence[Node]) -> Encoder:
    """A symbol outside the order is an error in the condition, and a gap in a table."""
    for side in sides:
        if isinstance(side, Constant):
            order.known(side.value)

    def ranks(values: pd.Series) -> np.ndarray:
        codes = order.encode(values)
        return np.where(codes < len(order.symbols), codes, np.nan)

    return ranks
