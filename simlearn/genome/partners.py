"""Learning how alike the items of sets are, before evolution weighs the sets.

The table or taxonomy is fitted by least squares to the part of the cases' gains that the other
attributes do not explain, under a normal prior around the scores that it has.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize

from simlearn.cases.alternatives import encode_attribute
from simlearn.cases.kinds import Attribute, Column, Curve, Partners, Set, Symbol
from simlearn.cases.kinds.partners import Meetings
from simlearn.cases.query_values import plain_values
from simlearn.genome.material import Judged, Material
from simlearn.genome.mining import MOST_CELLS
from simlearn.genome.rules import Rules

_SPREAD = 0.3  # of a score around its default
_MIRROR_SPREAD = 0.15  # between a cell and the one that swaps query and case
# Of the best partner's choice in each round, so that at first tied ones all have a slope.
_SOFTNESS = (0.05, 0.02, 0.01, 0.01, 0.01)
_STEPS = 30
_MOST_PAIRS = 20_000
_MOST_MEETINGS = 500_000
_MOST_ITEMS_TO_TRY = 200
_FOLDS = 3
_CLEAR_GAIN = 2.0  # standard errors


def with_learned_partners(material: Material, judged: Judged, rules: Rules) -> list[Attribute]:
    """The material's attributes, where sets by best partner have learned scores.

    Their encoding stays valid.
    """
    attributes = list(material.schema.attributes)
    for a, attribute in enumerate(attributes):
        if isinstance(attribute, Partners) and judged.gains.any():
            symmetric = attribute.symmetric or rules.is_symmetric(attribute.column)
            attribute = attribute.model_copy(update={"symmetric": symmetric})
            others = [b for b in range(len(attributes)) if b != a]
            pairs = _Pairs.of(attribute, material.asked[a], material.offered[a], judged)
            attributes[a] = _fitted(attribute, pairs, _explained(material, others, pairs))
    return attributes


def partners_to_try(material: Material, judged: Judged) -> Iterator[Partners]:
    """For each plain set, one by best partner, if its table helps on queries that are held back.

    Evolution cannot tell that, as the table has seen the same evidence.
    """
    queries, cases = material.queries, material.cases
    for own in material.schema.attributes if judged.gains.any() else ():
        if not isinstance(own, Set) or own.column not in queries.columns:
            continue
        both = cases[own.column], plain_values(queries[own.column])
        values = pd.concat([column.astype(object) for column in both])
        name = f"{own.column} (best partner)"
        plain = Partners.from_column(name, values, reads=own.column, separator=own.separator)
        if not 1 < len(plain.items.vocabulary.symbols) <= _MOST_ITEMS_TO_TRY:
            continue
        asked = encode_attribute(plain, queries)
        pairs = _Pairs.of(plain, asked, plain.encode_cases(cases), judged)
        explained = _explained(material, range(len(material.schema)), pairs)
        if _helps(plain, pairs, explained):
            yield _fitted(plain, pairs, explained)


@dataclass(frozen=True)
class _Pairs:
    query_rows: np.ndarray
    case_rows: np.ndarray
    gains: np.ndarray
    query: Column
    case: Column

    @classmethod
    def of(cls, attribute: Partners, asked: Column, offered: Column, judged: Judged) -> Self:
        """All the pairs of as many queries as is quick."""
        query_rows, case_rows, gains, _ = judged
        pairs = cls(query_rows, case_rows, gains, asked[query_rows], offered[case_rows])
        meetings = attribute.meeting_counts(pairs.query, pairs.case).sum()
        every = int(max(len(gains) / _MOST_PAIRS, meetings / _MOST_MEETINGS)) + 1
        return pairs.only(pairs.numbers % every == 0)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Of each pair's query, from 0."""
        return np.unique(self.query_rows, return_inverse=True)[1]

    def only(self, kept: np.ndarray) -> Self:
        return type(self)(*(getattr(self, field.name)[kept] for field in fields(self)))

    @cached_property
    def _means(self) -> tuple[sparse.csr_array, np.ndarray]:
        """Gains are relative to each query's other cases, unless they are on one scale for all."""
        relative = np.allclose(np.bincount(self.numbers, self.gains), 0, atol=1e-6)
        lists = self.numbers * relative
        shares = 1 / np.bincount(lists)[lists]
        return sparse.csr_array((shares, (lists, np.arange(len(lists))))), lists

    @property
    def n_means(self) -> int:
        return self._means[0].shape[0]

    def in_judged_order(self, fitted: np.ndarray) -> np.ndarray:
        """The fitted values, dealt out again by the gains, whose order is all that is known."""
        lists = self._means[1]
        dealt = np.empty(len(fitted))
        dealt[np.lexsort((fitted, self.gains, lists))] = fitted[np.lexsort((fitted, lists))]
        return dealt * self.centred(self.gains).std() / (dealt.std() or 1)

    def centred(self, values: np.ndarray) -> np.ndarray:
        averaging, lists = self._means
        return values - (averaging @ values)[lists]


def _explained(material: Material, attributes: Sequence[int], pairs: _Pairs) -> np.ndarray:
    """Columns whose sums can stand for what these attributes do to each pair."""
    columns = [np.zeros(len(pairs.gains))]
    for a in attributes:
        query = material.asked[a][pairs.query_rows]
        case = material.offered[a][pairs.case_rows]
        columns += _shapes(material.schema.attributes[a], query, case)
    return np.column_stack(columns)


def _losses(attribute: Attribute, query: Column, case: Column) -> np.ndarray:
    return 1 - attribute.place(query, case).read(attribute.default_genes())


def _shapes(attribute: Attribute, query: Column, case: Column) -> list[np.ndarray]:
    loss = _losses(attribute, query, case)
    if not isinstance(attribute, Curve):
        return [loss]
    below = attribute.positions(query, case) < 0
    sides = [loss * below, loss * ~below]
    return [*sides, *map(np.sqrt, np.abs(sides)), case.missing & ~query.missing]


def _helps(plain: Partners, pairs: _Pairs, explained: np.ndarray) -> bool:
    numbers = pairs.numbers
    if numbers.max() < 2 * _FOLDS:
        return False
    gains = pairs.centred(pairs.gains)
    saved = np.zeros(len(gains))
    for fold in range(_FOLDS):
        held = numbers % _FOLDS == fold
        learned = _fitted(plain, pairs.only(~held), explained[~held])
        for sign, attribute in ((1, plain), (-1, learned)):
            own = _losses(attribute, pairs.query, pairs.case)
            table = pairs.centred(np.column_stack([explained, own]))
            slopes = np.linalg.lstsq(table[~held], gains[~held])[0]
            saved[held] += sign * (gains[held] - table[held] @ slopes) ** 2
    by_query = np.bincount(numbers, saved)
    return bool(by_query.mean() > _CLEAR_GAIN * by_query.std() / np.sqrt(len(by_query)) + 1e-12)


def _fitted(attribute: Partners, pairs: _Pairs, explained: np.ndarray) -> Partners:
    attribute = _with_busy_cells(attribute, pairs)
    items = attribute.items
    met = attribute.meetings(pairs.query, pairs.case)
    basis, sizes, _ = np.linalg.svd(pairs.centred(explained), full_matrices=False)
    basis = basis[:, sizes > 1e-9 * sizes.max()]
    freedom = len(pairs.gains) - pairs.n_means - basis.shape[1]

    def unexplained(values: np.ndarray) -> np.ndarray:
        values = pairs.centred(values)
        return values - basis @ (basis.T @ values)

    default = np.array(attribute.scores)
    one, other = items.mirrors().T
    similarities = 1 - _losses(attribute, pairs.query, pairs.case)

    def regressed(gains: np.ndarray) -> tuple[float, np.ndarray]:
        """The weight of the present similarities, and the errors that remain."""
        own = unexplained(similarities)
        weight = max(own @ gains, 0) / (own @ own + 1e-12)
        return weight, gains - weight * own

    def energy(
        scores: np.ndarray, softness: float, gains: np.ndarray, noise: float
    ) -> tuple[float, np.ndarray]:
        similarities[met.pairs], shares, owners = _soft_join(attribute, met, scores, softness)
        weight, errors = regressed(gains)
        by_pair = -weight * errors[met.pairs] / noise
        slopes = np.bincount(met.genes, by_pair[owners] * shares, len(scores))
        moved = (scores - default) / _SPREAD
        skew = (scores[one] - scores[other] - default[one] + default[other]) / _MIRROR_SPREAD
        slopes += moved / _SPREAD
        slopes[one] += skew / _MIRROR_SPREAD
        slopes[other] -= skew / _MIRROR_SPREAD
        return (errors @ errors / noise + moved @ moved + skew @ skew) / 2, slopes

    held = np.isin(np.arange(len(default)), [items.equal, *attribute.stated])
    held[items.n_core :] = True
    if held.all() or not len(met.pairs) or freedom <= 0:
        return attribute
    bounds = np.column_stack([np.where(held, default, 0), np.where(held, default, 1)])
    scores = default
    gains = pairs.centred(pairs.gains)
    options = {"maxiter": _STEPS}
    for softness in _SOFTNESS:
        errors = regressed(unexplained(pairs.gains))[1]
        noise = errors @ errors / freedom + 1e-9
        arguments = softness, unexplained(gains), noise
        scores = minimize(energy, scores, arguments, jac=True, bounds=bounds, options=options).x
        gains = pairs.in_judged_order(gains - regressed(unexplained(gains))[1])
    return attribute.model_copy(update={"scores": tuple(_tidied(attribute, scores, held).tolist())})


def _tidied(attribute: Partners, scores: np.ndarray, held: np.ndarray) -> np.ndarray:
    """Rounded, symmetric if that is stated, and never falling with depth in a taxonomy."""
    items = attribute.items
    if attribute.symmetric:
        scores[items.mirrors()] = scores[items.mirrors()].mean(axis=1, keepdims=True)
    scores = np.where(held, attribute.scores, scores.round(3))
    for deeper, higher in items.slopes():
        scores[higher] = scores[higher] if held[higher] else min(scores[[higher, deeper]])
    for deeper, higher in items.slopes()[::-1]:
        scores[deeper] = scores[deeper] if held[deeper] else max(scores[[higher, deeper]])
    return scores


def _with_busy_cells(attribute: Partners, pairs: _Pairs) -> Partners:
    if not isinstance(attribute.items, Symbol):
        return attribute
    met = attribute.meetings(pairs.query, pairs.case)
    n = len(attribute.items.symbols)
    low = np.minimum(met.seeking, met.offered)
    high = np.maximum(met.seeking, met.offered)
    differ = (low < high) & (high < n)
    keys, counts = np.unique(low[differ] * n + high[differ], return_counts=True)
    busiest = keys[np.argsort(-counts, kind="stable")[: MOST_CELLS // 2]].astype(np.int64)
    cells = np.column_stack(np.divmod(busiest, n))
    return attribute.with_cells(np.vstack([cells, cells[:, ::-1]]).tolist())


def _soft_join(
    attribute: Partners, met: Meetings, scores: np.ndarray, softness: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair's similarity; and each meeting's share in its pair's, and that pair's number."""
    best, of_item, item = _soft_extreme(scores[met.genes], met.offers, softness)
    if attribute.join == "mean":
        sizes = np.diff(met.seekers, append=len(best))
        pair = np.repeat(np.arange(len(sizes)), sizes)
        joined = np.add.reduceat(best, met.seekers) / sizes
        of_pair = 1 / sizes[pair]
    else:
        signed = softness if attribute.join == "max" else -softness
        joined, of_pair, pair = _soft_extreme(best, met.seekers, signed)
    return joined, of_item * of_pair[item], pair[item]


def _soft_extreme(
    values: np.ndarray, starts: np.ndarray, softness: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each run's smooth maximum, or minimum if `softness` < 0; each value's share, and its run."""
    run = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(values)))
    powers = np.exp(values / softness)  # which is finite, as values are at most about 1
    totals = np.add.reduceat(powers, starts)
    return softness * np.log(totals), powers / totals[run], run
