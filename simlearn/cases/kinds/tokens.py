"""The tokens of texts, and how rare each one is."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain, pairwise
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, PositiveInt, model_validator

from simlearn.cases.kinds.comparing import WEIGHT_BITS
from simlearn.cases.kinds.vocabulary import caseless, text_hashes

TokenKind = Literal["words", "trigrams", "digits", "codes", "phrases"]

_ACCENTS = re.compile("[\u0300-\u036f]")
# Listed, because `\W` also matches the vowel signs of many scripts.
_PUNCTUATION = re.compile("[\0-\b\x0e-\x1b!-/:-@[-`{-\xbf\u2010-\u206f\u3001-\u3003\ud800-\udfff]")
_DIGITS = re.compile(r"\d+")
_LETTER_BITS = 21
_MOST_COUNTED = 20_000
_WEIGHT_STEPS = 1000  # weights are whole numbers, so that their sums do not depend on the order


class Tokens(NamedTuple):
    """The tokens of several texts, one text after another."""

    sizes: np.ndarray  # of each text
    numbers: np.ndarray  # of each token, in `distinct`
    distinct: list[str]


def words_of(text: str) -> list[str]:
    """Without letter case, accents or punctuation."""
    return _PUNCTUATION.sub(" ", _unaccented(text)).split()


def _unaccented(text: str) -> str:
    if text.isascii():
        return text.lower()
    letters = _ACCENTS.sub("", unicodedata.normalize("NFD", caseless(text)))
    return unicodedata.normalize("NFC", letters)


def _codes_of(text: str) -> list[str]:
    return list(filter(_DIGITS.search, _PUNCTUATION.sub("", _unaccented(text)).split()))


def _phrases_of(text: str) -> list[str]:
    """The words, and each two in a row as one, so that `print shop` has `printshop`."""
    words = words_of(text)
    return words + [one + other for one, other in pairwise(words)]


def tokens_of(texts: Sequence[str], kind: TokenKind) -> Tokens:
    """No token holds a space: in trigrams, an underscore stands for the edge of a word."""
    if kind == "trigrams":
        sizes, packed = packed_trigrams([f"_{'_'.join(words_of(text))}_" for text in texts])
        numbers, distinct = pd.factorize(packed)
        shifts = np.arange(3, dtype=np.uint64) * _LETTER_BITS
        letters = (distinct[:, None] >> shifts) % 2**_LETTER_BITS
        return Tokens(sizes, numbers, letters.astype("<u4").view("<U3").ravel().tolist())
    splitters: dict[str, Callable[[str], list[str]]]
    splitters = {
        "words": words_of,
        "digits": _DIGITS.findall,
        "codes": _codes_of,
        "phrases": _phrases_of,
    }
    return numbered(list(map(splitters[kind], texts)))


def numbered(lists: Sequence[Sequence[str] | frozenset[str]]) -> Tokens:
    numbers, distinct = pd.factorize(np.array(list(chain.from_iterable(lists)), dtype=object))
    return Tokens(np.array([len(tokens) for tokens in lists], int), numbers, distinct.tolist())


def packed_trigrams(padded: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """How many trigrams each text has, and each trigram as one number."""
    lengths = np.array([len(text) for text in padded], int)
    letters = np.frombuffer("".join(padded).encode("utf-32-le", "surrogatepass"), np.uint32)
    # None begins at a text's last two letters.
    first = np.delete(np.arange(len(letters)), (np.cumsum(lengths)[:, None] - [1, 2]).ravel())
    trigrams = sum(letters[first + i].astype(np.uint64) << _LETTER_BITS * i for i in range(3))
    return lengths - 2, np.asarray(trigrams)


def _counted(texts: Sequence[str], kind: TokenKind) -> pd.Series:
    """In how many of the texts each token stands."""
    sizes, numbers, distinct = tokens_of(texts, kind)
    owners = np.repeat(np.arange(len(texts)), sizes)
    once_a_text = pd.unique(owners * len(distinct) + numbers) % max(len(distinct), 1)
    return pd.Series(np.bincount(once_a_text, minlength=len(distinct)), pd.Index(distinct, object))


class TokenCounts(BaseModel):
    """In how many of the `texts` each token stands. One that is not listed counts as in `others`.

    `tokens` holds, for each count, the tokens that have it, between spaces.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    texts: PositiveInt
    tokens: dict[PositiveInt, str]
    others: PositiveInt = 1

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if max([self.others, *self.tokens]) > self.texts or self.texts > 2**53:
            raise ValueError("the token counts do not fit the number of texts")
        return self

    @classmethod
    def of(cls, texts: Sequence[str], kind: TokenKind, least: int = 1) -> Self:
        """A token that is in fewer than the `least` texts counts as in so many."""
        counts = _counted(texts, kind)
        frequent = counts.nlargest(_MOST_COUNTED + 1)
        others = max(least, frequent.iloc[-1]) if len(frequent) > _MOST_COUNTED else least
        return cls._listing(counts, max(len(texts), least), int(others))

    @classmethod
    def _listing(cls, counts: pd.Series, texts: int, others: int) -> Self:
        listed = counts[counts > others]
        by_count = {int(n): " ".join(sorted(group.index)) for n, group in listed.groupby(listed)}
        return cls(texts=texts, tokens=by_count, others=others)

    def raised_to(self, texts: Sequence[str], kind: TokenKind, more: int) -> Self:
        """With no token rarer than it is among these texts and so many `more` that have it."""
        counts = (_counted(texts, kind) + more).clip(upper=self.texts)
        counts = pd.concat([pd.Series(self._count_of, dtype=int), counts[counts > self.others]])
        return self._listing(counts.groupby(level=0, sort=False).max(), self.texts, self.others)

    def __hash__(self) -> int:
        return hash((self.texts, *self.tokens.values()))

    @cached_property
    def _count_of(self) -> dict[str, int]:
        return {token: count for count, tokens in self.tokens.items() for token in tokens.split()}

    def weight_of(self, counts: np.ndarray | int) -> np.ndarray:
        """The inverse document frequency of a token in so many texts, in whole steps."""
        return np.rint(_WEIGHT_STEPS * (1 + np.log((1 + self.texts) / (1 + counts))))

    def items(self, tokens: list[str]) -> np.ndarray:
        """Each token's hash, with its inverse document frequency in the top bits."""
        weights = self.weight_of(np.array([self._count_of.get(t, self.others) for t in tokens]))
        return weights.astype(np.uint64) << (64 - WEIGHT_BITS) | text_hashes(tokens) >> WEIGHT_BITS
