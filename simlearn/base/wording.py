"""Pieces of messages and sentences."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import Any

from pydantic import ValidationError

_MOST_COMPARED = 20_000


def listing(items: Iterable[Any], most: int = 5) -> str:
    """Quote the first few items, and count the rest."""
    items = [item.item() if hasattr(item, "item") else item for item in items]
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(repr(item) for item in items[:most]) + rest


def near_names(name: Any, known: Iterable[Any], likeness: float = 0.6) -> str:
    """Suggest known names that resemble `name`, as the end of a sentence."""
    folded = {str(item).casefold(): item for item in islice(known, _MOST_COMPARED)}
    near = get_close_matches(str(name).casefold(), folded, n=3, cutoff=likeness)
    return f" (did you mean {listing(folded[item] for item in near)}?)" if near else ""


def faults(error: ValidationError) -> str:
    """Name each invalid entry of a file, on one line."""
    found = []
    for fault in error.errors()[:5]:
        where = "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in fault["loc"])
        what = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
        found.append(f"{where[1:]}: {what.removeprefix('Value error, ')}".removeprefix(": "))
    return "; ".join(found)


def number_text(value: float, digits: int = 4, *, signed: bool = False) -> str:
    """A number for people: about so many digits, thousands marked, and a true minus."""
    sign = "+" if signed and value else ""
    if digits < 4:
        value = float(f"{value:.{digits}g}")
    style = ",.0f" if 1e3 <= abs(value) < 1e9 else ".4g"
    return f"{value + 0.0:{sign}{style}}".replace("-", "−")


def share_text(share: float) -> str:
    """A share in per cent, with a decimal only where it is small."""
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def in_words(items: Iterable[Any], most: int = 5, joint: str = "and") -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    texts = [str(item) for item in items]
    if len(texts) > most + 1:
        texts[most:] = [f"{len(texts) - most:,} more"]
    return f" {joint} ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))
