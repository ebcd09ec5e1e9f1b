"""Values and counts as short texts for people."""

from typing import Any

import numpy as np
import pandas as pd

from simlearn.cases.kinds.vocabulary import symbol_text
from simlearn.cases.query_values import AnyOf, Between


def value_text(value: Any) -> str:
    """One cell as a person would write it, and "–" if it is missing.

    Examples
    --------
    >>> [value_text(v) for v in (1999.0, 0.1 + 0.2, pd.Timestamp("2024-02-01"), {"b", "a"}, None)]
    ['1999', '0.3', '2024-02-01', 'a, b', '–']
    >>> value_text(AnyOf(3, Between(7.0, 10.0), Between(14)))
    '3 or 7 to 10 or from 14'
    """
    if isinstance(value, AnyOf):
        return " or ".join(map(value_text, value.options))
    if isinstance(value, Between):
        low = value_text(value.low)
        high = value_text(value.high)
        if value.low is None or value.high is None:
            return f"up to {high}" if value.low is None else f"from {low}"
        return f"{low} to {high}"
    if pd.api.types.is_list_like(value):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
        if items and isinstance(items[0], float | np.floating):
            return f"({', '.join(f'{item:.2g}' for item in items[:3])}{', …' * (len(items) > 3)})"
        return ", ".join(map(symbol_text, items)) or "(none)"
    if pd.isna(value):
        return "–"
    if isinstance(value, float | np.floating):
        number = float(value)
        return f"{round(number, 2):.15g}" if abs(number) >= 100 else f"{number:.5g}"
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return symbol_text(value)


def counted(number: int, noun: str) -> str:
    """Such as "1 query" or "2 queries"."""
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def one_line(value: Any) -> str:
    """Text without line breaks, or the control characters that a terminal would obey."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(value)).split())


def shorten(value: Any, most: int = 24) -> str:
    """A label on one line. A long one loses its middle, as names often differ at their ends."""
    text = one_line(value)
    tail = most // 3
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"
