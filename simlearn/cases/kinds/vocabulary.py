"""Symbols, which are told apart by their text."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from simlearn.base.limits import check_limit
from simlearn.base.wording import listing, near_names


def symbol_text(value: Any) -> str:
    """3, 3.0 and "3" are one symbol, as a column with gaps turns whole numbers into floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def caseless(text: str) -> str:
    """Without letter case, and with one encoding of each accent."""
    return unicodedata.normalize("NFKC", text).casefold()


def folded(text: str) -> str:
    """Without case, spaces, or the `.0` that a file may give a whole number. True is 1."""
    plain = "".join(caseless(text).split())
    if plain.endswith(".0") and plain[:-2].removeprefix("-").isdigit():
        return plain[:-2]
    return {"true": "1", "false": "0"}.get(plain, plain)


def distinct_texts(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's index into a list of texts; −1 where it is missing or blank."""
    try:
        codes, distinct = values.array.factorize()
    except (TypeError, NotImplementedError):
        raise ValueError(
            f"column {values.name!r} holds collections: give it the kind 'set' or 'vector'"
        ) from None
    check_limit("distinct symbols in one attribute", len(distinct), f"ignore {values.name!r}")
    texts = [v if type(v) is str else symbol_text(v) for v in distinct.tolist()]
    kept = [number if text.strip() else -1 for number, text in enumerate(texts)]
    return (np.array([*kept, -1])[codes] if -1 in kept else codes), texts


def text_hashes(texts: Iterable[str]) -> np.ndarray:
    """64 bits for each text, the same in every process."""
    return pd.util.hash_array(np.array(list(texts), dtype=object), categorize=False)


class Vocabulary:
    """Codes 0 to n − 1 for the known symbols. An unseen one gets a larger code of its own."""

    def __init__(self, attribute: str | int, symbols: Sequence[str]) -> None:
        self.attribute = attribute
        self.symbols = symbols
        self.codes = {symbol: code for code, symbol in enumerate(symbols)}
        if len(self.codes) < len(symbols):
            repeated = pd.Index(symbols)[pd.Index(symbols).duplicated()]
            raise ValueError(f"{attribute!r} lists {listing(repeated)} twice")
        self._spellings: dict[str, list[int]] | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocabulary) and self.symbols == other.symbols

    def encode(self, values: pd.Series) -> np.ndarray:
        rows, texts = distinct_texts(values)
        codes = np.array([*(self.codes.get(text, -1) for text in texts), np.nan], dtype=float)
        for number in np.flatnonzero(codes == -1):
            codes[number] = self._respelled(texts[number])
        if (unseen := np.flatnonzero(codes == -1)).size:
            # A float holds 52 bits of the hash exactly.
            hashes = text_hashes(folded(texts[number]) for number in unseen) >> np.uint64(12)
            codes[unseen] = len(self.symbols) + hashes
        return codes[rows]

    def code_of_text(self, value: Any) -> int | None:
        """As `encode`, for the exact text of a known symbol; None for any other value."""
        return self.codes.get(value) if type(value) is str and value.strip() else None

    @classmethod
    def of(cls, values: pd.Series) -> "Vocabulary":
        """The symbols that a column holds."""
        return cls(str(values.name), list(dict.fromkeys(distinct_texts(values)[1])))

    def unseen(self, values: pd.Series) -> pd.Series:
        """The values that are no spelling of a known symbol."""
        return values[self.encode(values) >= len(self.symbols)]

    def known(self, value: Any) -> int:
        """The code of a symbol that must be known."""
        text = symbol_text(value)
        code = self.codes[text] if text in self.codes else self._respelled(text)
        if code < 0:
            hint = near_names(text, self.symbols)
            raise ValueError(f"{value!r} is not a value of {self.attribute!r}{hint}")
        return code

    def _respelled(self, text: str) -> int:
        """The known symbol that differs from `text` only in case or spaces, or −1."""
        if self._spellings is None:
            spellings: dict[str, list[int]] = {}
            for code, symbol in enumerate(self.symbols):
                spellings.setdefault(folded(symbol), []).append(code)
            self._spellings = spellings
        found = self._spellings.get(folded(text), [-1])
        if len(found) > 1:
            options = listing(self.symbols[code] for code in found)
            raise ValueError(f"column {self.attribute!r}: {text!r} could be any of {options}")
        return found[0]
