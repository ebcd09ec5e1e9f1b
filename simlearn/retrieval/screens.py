"""Quick bounds on one attribute, from a few queries to all the cases.

A screen gives *drops*, 1 − similarity, that are never more than the true ones. It does not matter
what it gives for a query that lacks the value.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from simlearn.base.compiling import kernel, subroutine
from simlearn.cases.alternatives import Alternatives
from simlearn.cases.kinds import Attribute, Column, Curve, Difference, Text
from simlearn.cases.kinds.comparing import WEIGHT_BITS, with_shared
from simlearn.cases.kinds.sets import runs_of

_STEPS = 512  # of a likeness from 0 to 1, or of the cases' numbers
_ROUNDING = 1e-3  # more than single precision loses in any sum of a text's tokens
_COST_OF_A_PLACEMENT = 30  # in looks at a table
_COST_OF_A_SPELLING = 3
_PREFIX_BONUS = 0.4  # the most that Winkler adds to Jaro's similarity, as a share of the rest

Shared = dict[Any, np.ndarray]  # what the screens have worked out for the current queries


class Screen(Protocol):
    cost: float  # of one pair, in looks at a table

    def drops(self, rows: np.ndarray, shared: Shared) -> np.ndarray:
        """For these rows of the queries, `(queries, cases)` in single precision."""


def screen_of(
    attribute: Attribute, genes: np.ndarray, queries: Column, cases: Column, indexes: dict[Any, Any]
) -> Screen | None:
    """The quickest one, if there is any. Screens that read the same tokens share `indexes`."""
    if isinstance(queries, Alternatives):
        return None
    exact = _Lookup(attribute, genes, queries, cases)
    if exact.cost < _COST_OF_A_SPELLING:
        return exact
    if isinstance(attribute, Text):
        if attribute.is_spelled:
            return _Spelling(attribute, genes, queries, cases)
        if attribute.encoding not in indexes:
            indexes[attribute.encoding] = _Postings.of(queries, cases)
        screen = _Rarest if attribute.metric == "rarest" else _Overlap
        return screen(attribute, genes, queries, cases, indexes[attribute.encoding])
    if isinstance(attribute, Difference):
        return _Ranges(attribute, genes, queries, cases)
    return exact


class _Lookup:
    """Exact, from each distinct value of the cases."""

    def __init__(self, attribute: Attribute, genes: np.ndarray, queries: Column, cases: Column):
        self._attribute = attribute
        self._genes = genes
        self._queries = queries
        self._codes, distinct = pd.factorize(cases.values, use_na_sentinel=False)
        self._distinct = Column(distinct, cases.store)
        self.cost = 1 + _COST_OF_A_PLACEMENT * len(distinct) / len(cases)

    def drops(self, rows: np.ndarray, shared: Shared) -> np.ndarray:
        table = 1 - self._attribute.place_all(self._queries[rows], self._distinct).read(self._genes)
        return table.astype(np.float32).take(self._codes, axis=1, mode="clip")


def _least_drops(curve: Curve, genes: np.ndarray) -> np.ndarray:
    """At each sampling point, the least drop there or farther out."""
    drops = 1 - genes[: curve.n_core]
    left = np.minimum.accumulate(drops[: curve.equal])
    return np.append(left, np.minimum.accumulate(drops[curve.equal :][::-1])[::-1])


class _Ranges:
    """Numbers, from the range of each of some equally full bins of the cases."""

    cost = 1.0

    def __init__(self, curve: Curve, genes: np.ndarray, queries: Column, cases: Column):
        self._curve = (curve.points, _least_drops(curve, genes))
        self._queries = queries.values
        known = cases.values[~cases.missing]
        self._edges = np.quantile(known, np.linspace(0, 1, _STEPS + 1), method="nearest")
        bins = np.searchsorted(self._edges[1:-1], cases.values)
        self._bins = np.where(cases.missing, _STEPS, bins)
        self._of_a_gap = 1 - genes[-1]

    def drops(self, rows: np.ndarray, shared: Shared) -> np.ndarray:
        asked = self._queries[rows, None]
        nearest = np.clip(asked, self._edges[:-1], self._edges[1:]) - asked
        table = np.full((len(rows), _STEPS + 1), self._of_a_gap, np.float32)
        table[:, :_STEPS] = np.interp(nearest, *self._curve)
        return table.take(self._bins, axis=1, mode="clip")


def _by_likeness(text: Text, genes: np.ndarray) -> np.ndarray:
    """The least drop up to each step of 1 − position, and then that of a missing value."""
    positions = 1 - np.arange(1, _STEPS + 1) / _STEPS - _ROUNDING
    drops = np.interp(positions.clip(0), text.points, _least_drops(text, genes))
    return np.append(drops, 1 - genes[-1]).astype(np.float32)


@subroutine
def _step(likeness: float, is_missing: bool) -> np.uint32:
    step = np.uint32(min(np.int32(likeness * np.float32(_STEPS)), np.int32(_STEPS - 1)))
    return np.uint32(_STEPS) if is_missing else step


class _Postings(NamedTuple):
    """For each token the cases that have it, and for each query its tokens."""

    starts: np.ndarray  # (tokens + 2,) into `cases`; the last token is any that no case has
    cases: np.ndarray
    weights: np.ndarray  # (tokens + 1,)
    query_starts: np.ndarray
    query_sizes: np.ndarray
    query_tokens: np.ndarray
    visits: float  # to cases, for a query on average

    @classmethod
    def of(cls, queries: Column, cases: Column) -> "_Postings":
        asked = runs_of(queries)
        offered = runs_of(cases)
        tokens, distinct = pd.factorize(offered.items)
        before = np.cumsum(offered.sizes) - offered.sizes
        owners = np.arange(len(cases), dtype=np.uint32).repeat(offered.sizes)
        tokens = tokens[(offered.starts - before)[owners] + np.arange(len(owners))]
        counts = np.bincount(tokens, minlength=len(distinct) + 1)
        query_tokens = pd.Index(distinct).get_indexer(asked.items) % (len(distinct) + 1)
        return cls(
            starts=np.append(0, np.cumsum(counts)),
            cases=owners[np.argsort(tokens, kind="stable")],
            weights=np.append(distinct >> np.uint64(64 - WEIGHT_BITS), 0).astype(np.float32),
            query_starts=asked.starts,
            query_sizes=asked.sizes,
            query_tokens=query_tokens,
            visits=counts[query_tokens].sum() / max(len(queries.store[0]) - 1, 1),
        )


@kernel(_nrt=False)
def _add_shared(postings: _Postings, rows: np.ndarray, power: int, out: np.ndarray) -> None:
    for q in range(len(rows)):
        shared = out[q]
        first = postings.query_starts[rows[q]]
        for token in postings.query_tokens[first : first + postings.query_sizes[rows[q]]]:
            weight = np.float32(postings.weights[token] ** abs(power))
            for case in postings.cases[postings.starts[token] : postings.starts[token + 1]]:
                shared[case] = with_shared(shared[case], weight, power)


@kernel(_nrt=False)
def _overlap_drops(
    shared: np.ndarray, asked: np.ndarray, offered: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    for q in range(len(asked)):
        scale = asked[q]
        own = shared[q]
        drops = out[q]
        for c in range(len(offered)):
            drops[c] = table[_step(own[c] * scale * offered[c], offered[c] < 0)]


class _Overlap:
    """Tokens, through an inverted index. Dice and Jaccard are never more than the cosine."""

    def __init__(
        self, text: Text, genes: np.ndarray, queries: Column, cases: Column, postings: _Postings
    ):
        self._postings = postings
        self._power = text.power
        self._table = _by_likeness(text, genes)
        of_query = {"query_share": 1.0, "case_share": 0.0}.get(text.metric, 0.5)
        asked, offered = (np.maximum(text.total_weights(runs_of(c)), 1) for c in (queries, cases))
        self._asked = (asked**-of_query).astype(np.float32)
        self._offered = np.where(cases.missing, -1, offered ** (of_query - 1)).astype(np.float32)
        self.cost = 1 + postings.visits / len(cases)

    def drops(self, rows: np.ndarray, shared: Shared) -> np.ndarray:
        shape = (len(rows), len(self._offered))
        key = (id(self._postings), self._power)
        if key not in shared:
            shared[key] = np.zeros(shape, np.float32)
            _add_shared(self._postings, rows, self._power, shared[key])
        drops = np.empty(shape, np.float32)
        _overlap_drops(shared[key], self._asked[rows], self._offered, self._table, drops)
        return drops


@kernel(_nrt=False)
def _rarest_drops(
    asked: np.ndarray, offered: np.ndarray, line: np.ndarray, table: np.ndarray, out: np.ndarray
) -> None:
    """`out` comes with the weight of the rarest shared token. The sets come as fingerprints."""
    for q in range(len(asked)):
        own = asked[q]
        drops = out[q]
        for c in range(len(offered)):
            rarity = max(line[0] + line[1] * drops[c], np.float32(own == offered[c]))
            drops[c] = table[_step(rarity, offered[c] == 0)]


class _Rarest:
    """The rarest shared token, through an inverted index."""

    def __init__(
        self, text: Text, genes: np.ndarray, queries: Column, cases: Column, postings: _Postings
    ):
        self._postings = postings
        self._power = text.power
        self._table = _by_likeness(text, genes)
        self._asked, self._offered = (text.total_weights(runs_of(c)) for c in (queries, cases))
        self._line = np.diff(text.rarity(np.arange(2)), prepend=0).astype(np.float32)
        self.cost = 1 + postings.visits / len(cases)

    def drops(self, rows: np.ndarray, shared: Shared) -> np.ndarray:
        drops = np.zeros((len(rows), len(self._offered)), np.float32)
        _add_shared(self._postings, rows, self._power, drops)
        _rarest_drops(self._asked[rows], self._offered, self._line, self._table, drops)
        return drops


class _Letters(NamedTuple):
    """Each array has an entry for each text."""

    bits: np.ndarray  # uint64: one for a first "a", another for a second "a", and so on
    length: np.ndarray  # float32
    initial: np.ndarray  # uint32

    @classmethod
    def of(cls, texts: Column) -> "_Letters":
        lengths = np.array([len(text) for text in texts.store])
        joined = ("".join(texts.store) + " ").encode("utf-32-le", "surrogatepass")
        letters = np.frombuffer(joined, np.uint32)
        starts = np.append(0, np.cumsum(lengths))
        rows = texts.rows
        initials = letters[starts[:-1]]
        return cls(
            _bits_of(letters, starts)[rows], lengths[rows].astype(np.float32), initials[rows]
        )


@kernel
def _bits_of(letters: np.ndarray, starts: np.ndarray) -> np.ndarray:
    bits = np.zeros(len(starts) - 1, np.uint64)
    seen = np.zeros(64, np.int64)
    for text in range(len(bits)):
        seen[:] = 0
        for letter in letters[starts[text] : starts[text + 1]]:
            # In ASCII the small letters then take 26 places, their repeats the next 26.
            place = letter % 64 if letter >= 64 else (letter + 39) % 64
            bits[text] |= np.uint64(1) << np.uint64((place + 38 * seen[place]) % 64)
            seen[place] += 1
    return bits


@subroutine
def _count_bits(bits: np.uint64) -> np.float32:
    """The compiler knows this sum, and uses the machine's instruction."""
    bits = bits - ((bits >> np.uint64(1)) & np.uint64(0x5555555555555555))
    pairs = np.uint64(0x3333333333333333)
    bits = (bits & pairs) + ((bits >> np.uint64(2)) & pairs)
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.float32(np.int32((bits * np.uint64(0x0101010101010101)) >> np.uint64(56)))


@kernel(_nrt=False)
def _spelling_drops(
    asked: _Letters, offered: _Letters, by_edits: bool, table: np.ndarray, out: np.ndarray
) -> None:
    one = np.float32(1)
    third = np.float32(1 / 3)
    bonus = np.float32(_PREFIX_BONUS)
    for q in range(len(asked.bits)):
        bits = asked.bits[q]
        length = asked.length[q]
        initial = asked.initial[q]
        drops = out[q]
        length = max(length, one)
        for c in range(len(offered.bits)):
            other = offered.bits[c]
            other_length = max(offered.length[c], one)
            # A bit that only one text has stands for a letter without a partner.
            common = min(
                length - _count_bits(bits & ~other), other_length - _count_bits(other & ~bits)
            )
            if by_edits:
                likeness = common / max(length, other_length)
            else:
                likeness = (
                    common * (length + other_length) / (length * other_length) + one
                ) * third
                likeness += bonus * (one - likeness) * np.float32(initial == offered.initial[c])
            drops[c] = table[_step(likeness, offered.length[c] == 0)]


class _Spelling:
    """Edit distance and Jaro-Winkler, from how many letters two texts can have in common."""

    cost = float(_COST_OF_A_SPELLING)

    def __init__(self, text: Text, genes: np.ndarray, queries: Column, cases: Column):
        self._asked = _Letters.of(queries)
        self._offered = _Letters.of(cases)
        self._by_edits = text.metric == "edit"
        self._table = _by_likeness(text, genes)

    def drops(self, rows: np.ndarray, shared: Shared) -> np.ndarray:
        asked = _Letters(*(part[rows] for part in self._asked))
        drops = np.empty((len(rows), len(self._offered.bits)), np.float32)
        _spelling_drops(asked, self._offered, self._by_edits, self._table, drops)
        return drops
