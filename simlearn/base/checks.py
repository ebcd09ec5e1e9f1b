"""Refusing a parameter that is not a count, or not one of its choices."""

from collections.abc import Collection
from numbers import Integral
from typing import Any


def check_count(name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, (int, Integral)) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
