"""Texts, compared by their tokens or by their spelling."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import PositiveInt, model_validator
from rapidfuzz import process
from rapidfuzz.distance import JaroWinkler, Levenshtein

from simlearn.base.wording import number_text
from simlearn.cases.kinds import comparing
from simlearn.cases.kinds.attribute import Column, Placement
from simlearn.cases.kinds.ruler import Ruler
from simlearn.cases.kinds.sets import Overlapping, runs_of, stored_runs
from simlearn.cases.kinds.tokens import (
    TokenCounts,
    TokenKind,
    numbered,
    packed_trigrams,
    tokens_of,
    words_of,
)
from simlearn.cases.kinds.vocabulary import caseless, distinct_texts, text_hashes
from simlearn_filters.knowledge import TextMetric

_POWERS = {
    "cosine": 2,
    "query_share": 1,
    "case_share": 1,
    "rarest": comparing.HEAVIEST,
}  # of a token's weight
_SPELLING = {
    "edit": Levenshtein.normalized_distance,
    "jaro_winkler": JaroWinkler.normalized_distance,
}
_OPTIONS = {"tokens": [*_POWERS], "ngram": ["jaccard"], "verbatim": ["jaccard", *_SPELLING]}
_AXES = {
    "dice": "share of trigrams that differ",
    "jaccard": "share of n-grams that differ",
    "cosine": "1 − cosine of the {}",
    "query_share": "share of the query's {} that the case lacks",
    "case_share": "share of the case's {} that the query lacks",
    "rarest": "how common the rarest of the shared {} is",
    "edit": "edits for each letter",
    "jaro_winkler": "Jaro-Winkler distance",
}
TRIGRAMS = "runs of three letters"
_TECHNICAL = ("dice", "jaccard", "cosine", "jaro_winkler")  # whose axes mean nothing to an expert
_WORDS = {  # what is compared, and a position
    "dice": (TRIGRAMS, "{} different"),
    "jaccard": ("runs of letters", "{} different"),
    "cosine": ("the … in common", "{} different"),
    "query_share": ("the query's … that the case has", "{} lacking"),
    "case_share": ("the case's … that the query has", "{} extra"),
    "rarest": ("the rarest of the shared …", "one that {} texts have"),
    "edit": ("the letters that must change", "{} different"),
    "jaro_winkler": ("its spelling, most of all at the start", "{} different"),
}


@dataclass(frozen=True)
class _RarityRuler(Ruler):
    """Positions run from the `fewest` texts to the `most`, on a logarithmic scale."""

    fewest: int = 1
    most: int = 1

    def words(self, position: float, digits: int = 4) -> str:
        if position >= 1:
            return "none"
        count = (1 + self.fewest) * ((1 + self.most) / (1 + self.fewest)) ** position - 1
        return self.above.format(number_text(round(count), digits))


def counts_for(metric: str, texts: Sequence[str], tokens: TokenKind) -> TokenCounts:
    """A token that two texts share is in two at least, so none is rarer for `rarest`."""
    return TokenCounts.of(texts, tokens, least=2 if metric == "rarest" else 1)


class Text(Overlapping):
    """A text. A pair's position is its distance by the `metric`, from 0 to 1.

    Cosines and shares are of `tokens`, each weighted by how rare `counts` has it. With `rarest`,
    only the rarest shared token counts: records that share what few others have are alike. A text
    without tokens counts as missing. With `joins`, the text is that of several columns. Spelling,
    and the Jaccard overlap of runs of `ngram` letters, heed case and punctuation if `verbatim`.
    """

    kind = "text"

    metric: TextMetric = "dice"
    tokens: TokenKind | None = None
    ngram: PositiveInt | None = None
    verbatim: bool | None = None
    joins: tuple[str | int, ...] | None = None
    counts: TokenCounts | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        weighted = self.metric in _POWERS
        if weighted != (self.tokens is not None) or weighted != (self.counts is not None):
            raise ValueError(f"tokens and counts go with the metrics {', '.join(_POWERS)}")
        if (self.metric == "jaccard") != (self.ngram is not None):
            raise ValueError("ngram goes with the metric jaccard")
        if self.joins is not None and self.column not in self.joins:
            raise ValueError(f"the columns that it joins must include {self.column!r}")
        return self

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        implied = "cosine" if "tokens" in options else "jaccard" if "ngram" in options else "dice"
        metric = options.setdefault("metric", implied)
        if metric == "jaccard":
            options.setdefault("ngram", 3)
        for option, metrics in _OPTIONS.items():
            if option in options and metric not in metrics:
                raise ValueError(f"the metric {metric!r} of {name!r} takes no `{option}`")
        if metric in _POWERS:
            tokens = options.setdefault("tokens", "phrases" if metric == "rarest" else "words")
            options["counts"] = counts_for(metric, distinct_texts(values)[1], tokens)
        return cls(name=name, points=(0, 1), **options)

    @property
    def axis(self) -> str:  # type: ignore[override]
        return _AXES[self.metric].format("numbers" if self.tokens == "digits" else self.tokens)

    @property
    def ruler(self) -> Ruler:
        tokens = {"digits": "numbers", "trigrams": TRIGRAMS}.get(self.tokens or "", self.tokens)
        compares, position = (words.replace("…", tokens or "") for words in _WORDS[self.metric])
        caption = _AXES[self.metric].format(tokens)
        if self.metric in _TECHNICAL:
            caption = "how much of the text differs"
        if self.metric == "rarest" and self.counts:
            ends: dict[str, Any] = {"fewest": self.counts.others, "most": self.counts.texts}
            sides = ("", "sharing none")
            return _RarityRuler(compares, caption, "", position, sides, "share", **ends)
        note = "rare ones count more" if self.counts else ""
        return Ruler(compares, caption, above=position, scale="share", note=note)

    @property
    def case_columns(self) -> tuple[str | int, ...]:
        return self.joins or (self.column,)

    @property
    def encoding(self) -> Hashable:
        parts = self.is_spelled, self.tokens, self.ngram
        return self.case_columns, parts, self.verbatim, self.counts

    def encode_cases(self, cases: pd.DataFrame) -> Column:
        return self.encode(joined(cases, self.case_columns))

    def encode_queries(self, queries: pd.DataFrame) -> Column:
        return self.encode_cases(queries)

    def encode(self, values: pd.Series) -> Column:
        rows, texts = distinct_texts(values)
        if self.is_spelled or self.ngram:
            texts = texts if self.verbatim else [" ".join(words_of(text)) for text in texts]
            spelled = np.array([*texts, ""], dtype=object)
            rows = np.where(spelled[rows] == "", -1, rows)
            if not self.ngram:
                return Column.of_rows(rows, spelled)
            sizes, numbers, distinct = numbered([_ngrams(text, self.ngram) for text in texts])
            return stored_runs(rows, sizes, text_hashes(distinct)[numbers])
        if self.tokens and self.counts:
            sizes, numbers, distinct = tokens_of(texts, self.tokens)
            rows = np.where(np.append(sizes, 0)[rows] == 0, -1, rows)
            return stored_runs(rows, sizes, self.counts.items(distinct)[numbers])
        sizes, trigrams = packed_trigrams([f" {' '.join(caseless(t).split())} " for t in texts])
        return stored_runs(rows, sizes, pd.util.hash_array(trigrams))

    @property
    def is_spelled(self) -> bool:
        """Whether it compares whole spellings, and not sets of tokens."""
        return self.metric in _SPELLING

    def among(self, cases: pd.DataFrame, *, with_query: bool) -> Self:
        """With no token taken for rarer than it is in these cases, if only the rarest counts.

        The saved counts know nothing of new records, so all that those share would look unique.
        """
        if self.metric != "rarest" or not (self.counts and self.tokens):
            return self
        texts = distinct_texts(joined(cases, self.case_columns))[1]
        counts = self.counts.raised_to(texts, self.tokens, more=with_query)
        return self if counts == self.counts else self.model_copy(update={"counts": counts})

    def sizes(self, values: Column) -> np.ndarray:
        """How many letters or tokens each value has."""
        if self.is_spelled:
            return np.fromiter(map(len, values.store[values.rows]), int, len(values))
        return runs_of(values).sizes

    def positions(self, query: Column, case: Column) -> np.ndarray:
        if self.is_spelled:
            return self._spelling_distances(process.cpdist, query, case)
        return super().positions(query, case)

    def _place_all(self, queries: Column, cases: Column) -> Placement:
        if self.is_spelled:
            return self._at(self._spelling_distances(process.cdist, queries, cases))
        return super()._place_all(queries, cases)

    def _spelling_distances(self, compare: Any, query: Column, case: Column) -> np.ndarray:
        asked = query.store[query.rows].tolist()
        offered = case.store[case.rows].tolist()
        return compare(asked, offered, scorer=_SPELLING[self.metric], dtype=np.float64)

    @property
    def power(self) -> int:
        return _POWERS.get(self.metric, 0)

    def total_weights(self, runs: comparing.Runs) -> np.ndarray:
        """`rarest` only asks whether two sets are equal."""
        is_rarest = self.metric == "rarest"
        return comparing.fingerprints(runs) if is_rarest else super().total_weights(runs)

    def rarity(self, weights: np.ndarray) -> np.ndarray:
        """Of tokens with these weights: 0 for one in every text, and 1 for the rarest."""
        assert self.counts is not None
        least, most = map(self.counts.weight_of, (self.counts.texts, self.counts.others))
        return (weights - least + 1) / (most - least + 1)

    def _position(self, asked: np.ndarray, offered: np.ndarray, shared: np.ndarray) -> np.ndarray:
        if self.metric == "rarest":
            return np.where(asked == offered, 0.0, 1 - self.rarity(shared).clip(0, 1))
        asked = np.maximum(asked, 1)
        offered = np.maximum(offered, 1)
        if self.metric == "dice":
            return 1 - 2 * shared / (asked + offered)
        if self.metric == "jaccard":
            return 1 - shared / (asked + offered - shared)
        if self.metric == "cosine":
            return 1 - shared / np.sqrt(asked * offered)
        return 1 - shared / (asked if self.metric == "query_share" else offered)


def _ngrams(text: str, n: int) -> list[str]:
    """A text that is too short for any is one itself."""
    return [text[start : start + n] for start in range(len(text) - n + 1)] or [text]


def joined(table: pd.DataFrame, columns: Sequence[str | int]) -> pd.Series:
    """The text of those `columns` that the table has, in one cell for each row."""
    present = [table[column] for column in columns if column in table.columns]
    if len(present) == 1:
        return present[0]
    whole = np.full(len(table), "", dtype=object)
    for values in present:
        rows, texts = distinct_texts(values)
        whole += np.array([*(f"{text} " for text in texts), ""], dtype=object)[rows]
    return pd.Series(whole, table.index, dtype=object, name=columns[0])
