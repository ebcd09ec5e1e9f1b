"""The non-matches that a search of whole tables finds, and that the marked pairs lack.

Large tables hold strangers who happen to agree in what a measure looks at, and few of them are
ever marked. So the queries that have a marked match are searched for. What else they find is a
non-match or a further match. Further matches are taken to be like the marked ones, which tells how
many there can be, and where (Elkan & Noto 2008).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from simlearn.fitness.pairs import Pairs, shuffled
from simlearn.retrieval.linkage import Linkage, Register, Rows
from simlearn.structure.formula import Formula

_MOST_QUERIES = 1500
_MOST_FOUND = 30_000  # pairs, after which no further queries are searched for
_BELOW_THE_THRESHOLD = 0.1  # the factor on it, so that near misses are found too
_FEWEST_TO_LEARN_FROM, _FEWEST_KEPT = 10, 2000
_UNSEEN_MATCHES = 3  # that are allowed for, less typical than any that is marked
_NEGLIGIBLE = 0.01  # false matches for each true one


class _Found(NamedTuple):
    """The queries that were searched for, and the pairs that they found."""

    searched: np.ndarray
    rows: Rows
    local: np.ndarray  # (pairs, attributes), before any learning; NaN where a record has a gap


class LookAlikes:
    """For a calibrated formula, its `marked` pairs and their tables.

    Attributes
    ----------
    pairs : Pairs
        Weighted such that, with them, the marked pairs are as hard as the whole tables are. There
        are none if the marked pairs are that hard already.
    """

    def __init__(
        self, formula: Formula, marked: Pairs, cases: pd.DataFrame, queries: pd.DataFrame
    ) -> None:
        assert formula.calibration is not None
        self._formula, self._marked, self._queries = formula, marked, queries
        self._one_table = queries is cases
        self._register = Register(formula, cases, with_query=not self._one_table)
        self._threshold = formula.calibration.threshold
        self._least = _BELOW_THE_THRESHOLD * self._threshold
        self._among_marked = self._expected_matches(marked[marked.utility == 0])
        self.pairs = self._non_matches_in_tables()
        in_tables = self._expected_matches(self.pairs)
        lacking = 1 - self._among_marked / in_tables if in_tables > self._among_marked else 0
        self.pairs = replace(self.pairs, weight=lacking * self.pairs.weight)
        self.pairs = self.pairs[self.pairs.weight > 0]

    def precision(self) -> float:
        """An estimate for a search of the whole tables; NaN if none of these pairs is taken."""
        pairs = self._marked + self.pairs
        taken = pairs[self._probabilities(pairs) >= self._threshold]
        return float(np.average(taken.utility, weights=taken.weight)) if taken else np.nan

    def hard_negatives(self) -> Pairs | None:
        """Unmarked ones to learn from, if they mislead more than the marked non-matches do."""
        marked = self._marked
        unmarked = self.pairs[~marked.holds(self.pairs.query_rows, self.pairs.case_rows)]
        bearable = max(self._among_marked, _NEGLIGIBLE * marked.weight @ marked.utility)
        if len(unmarked) < _FEWEST_TO_LEARN_FROM or self._expected_matches(unmarked) <= bearable:
            return None
        kept = shuffled(len(unmarked))[: max(len(marked), _FEWEST_KEPT)]
        return replace(unmarked, weight=unmarked.weight.clip(max=1))[kept]

    def _non_matches_in_tables(self) -> Pairs:
        """Marked or not, and weighted to stand beside the marked matches as they do there."""
        matches = self._marked[self._marked.utility == 1]
        order = shuffled(len(self._queries))
        found = self._search(order[np.isin(order, matches.query_rows)])
        is_match = matches.holds(*found.rows)
        if not is_match.any():
            return matches[:0]
        of_matches = found.local[is_match]
        typicality = _typicality(found.local, of_matches, is_match)
        usual = np.median(typicality[is_match])
        is_open = ~self._marked.holds(*found.rows)
        chance = 1.0 * ~is_match
        chance[is_open] = _chance_of_no_match(typicality[is_open], typicality[is_match], usual)

        # Queries without a match have look-alikes too, so it matters how many have one.
        anyone = self._search(order)
        n_typical = 1 + np.sum(_typicality(anyone.local, of_matches, is_one=False) >= usual)
        sought = np.unique(matches.keys[np.isin(matches.query_rows, found.searched)])
        typical_share = np.sum(typicality[is_match] >= usual) / len(sought)
        matches_of_a_query = n_typical / typical_share / len(anyone.searched)
        weight = chance * matches.weight.sum() / matches_of_a_query / len(found.searched)

        fold = np.zeros(len(order), int)
        fold[matches.query_rows] = matches.fold
        return Pairs(*found.rows, np.zeros(len(weight)), weight, fold[found.rows.queries])

    def _search(self, wanted: np.ndarray) -> _Found:
        """For as many of these queries as can be afforded, from the first on."""
        wanted = wanted[:_MOST_QUERIES]
        linkage = self._linkage(wanted)
        n_searched, rows = linkage.first_matches(self._least, _MOST_FOUND)
        if self._one_table:
            rows = rows.where(wanted[rows.queries] != rows.cases)
        in_tables = Rows(wanted[rows.queries], rows.cases)
        return _Found(wanted[:n_searched], in_tables, linkage.default_similarities(rows))

    def _expected_matches(self, pairs: Pairs) -> float:
        """The weighted sum of the probabilities of those that a search would find."""
        probability = self._probabilities(pairs)
        return pairs.weight @ (probability * (probability >= self._least))

    def _probabilities(self, pairs: Pairs) -> np.ndarray:
        wanted, query_rows = np.unique(pairs.query_rows, return_inverse=True)
        return self._linkage(wanted).probabilities(Rows(query_rows, pairs.case_rows))

    def _linkage(self, wanted: np.ndarray) -> Linkage:
        return Linkage(self._formula, self._queries.iloc[wanted], self._register)


def _typicality(local: np.ndarray, of_matches: np.ndarray, is_one: np.ndarray | bool) -> np.ndarray:
    """The log of the share of the matches that agree no better, summed over the attributes.

    Each pair is counted among them once, whether or not it `is_one` of them.
    """
    total = np.zeros(len(local))
    itself = np.logical_not(is_one)
    for values, known in zip(local.T, np.sort(of_matches, axis=0).T, strict=True):
        known = known[~np.isnan(known)]
        no_better = np.searchsorted(known, values, side="right")  # all of them, for a gap
        total += np.log((no_better + itself).clip(1) / np.maximum(len(known) + itself, 1))
    return total


def _chance_of_no_match(unmarked: np.ndarray, matches: np.ndarray, usual: float) -> np.ndarray:
    """For unmarked pairs, from their typicality. It is 0 for any that is likelier a match.

    Every pair that is as typical as a `usual` match counts as one, which errs on the safe side.
    """
    if not len(unmarked):
        return unmarked
    unmarked_for_a_marked = (1 + np.sum(unmarked >= usual)) / np.sum(matches >= usual)
    matches = np.append(matches, [unmarked.min()] * _UNSEEN_MATCHES)
    is_marked = np.repeat([0, 1], [len(unmarked), len(matches)])
    from sklearn.isotonic import IsotonicRegression  # slow to import, and only this needs it

    rising = IsotonicRegression().fit(np.append(unmarked, matches), is_marked)
    marked_share = rising.predict(unmarked)
    chance = 1 - unmarked_for_a_marked * marked_share / (1 - marked_share)
    return np.where((chance > 0.5) & (unmarked < usual), chance, 0)
