"""The sizes past which input is refused, before memory is taken."""

LIMITS = {
    "attributes": 10_000,
    "distinct symbols in one attribute": 1_000_000,
    "values in one AnyOf": 1_000,
    "cases in one list": 10_000,
    "sampling points in one curve": 100_000,
    "genes × population": 50_000_000,
    "judged cases × attributes": 500_000_000,
    "queries × cases in a similarity matrix": 1_000_000_000,
    "rows in the result of a retrieval": 50_000_000,
    "matching pairs": 20_000_000,
    "characters in a condition": 200_000,
    "operations in a condition": 1_000,
    "levels of nesting in a condition": 60,
    "cases × classes": 20_000_000,
    "cited cases × attributes": 50_000_000,
    "cells in a table made from an order or a tree": 1_000_000,
    "attributes in one plot": 200,
    "lists suggested at once": 10_000,
    "cases in a suggested list": 100,
    "images in one figure": 400,
    "runs in a batch": 100_000,
    "bytes in a measure file": 256 * 2**20,
    "bytes in a myCBR model": 128 * 2**20,
    "bytes in a myCBR case base": 512 * 2**20,
    "cases × attributes in a myCBR project": 10_000_000,
    "cells in a myCBR table": 1_000_000,
}


def check_limit(what: str, size: int, advice: str = "") -> None:
    """Raise a `ValueError` if `size` is past the limit called `what`."""
    if size > LIMITS[what]:
        advice = f"; {advice}" if advice else ""
        raise ValueError(f"{size:,} {what} is past the limit of {LIMITS[what]:,}{advice}")
