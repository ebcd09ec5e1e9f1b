"""Mining the case base: which differences and value pairs retrieval will consult, and how often.

Each column is reduced to a histogram, so the work does not grow with the square of the cases.
"""

from typing import NamedTuple

import numpy as np

from simlearn.cases.kinds import Attribute, Column, Curve, Symbol

_BINS = 128
_UNSELECTED = 0.3
_LEAP = 10  # from one sampling point to the next, as a factor
_SYMBOL_BINS = 512
_MOST_JUDGED_PAIRS = 20_000
MOST_CELLS = 1024
_JUDGEMENTS_FOR_A_CELL = 6


class Pairs(NamedTuple):
    """Pairs of values that stand for all that are consulted, each with its share."""

    query: Column
    case: Column
    share: np.ndarray


def consulted_pairs(
    attribute: Attribute,
    queries: Column,
    cases: Column,
    judged: tuple[np.ndarray, np.ndarray] | None,
) -> list[Pairs]:
    """Each case as the query against the cases; then the user's queries; then the judged pairs."""
    offered = _histogram(attribute, cases)
    groups = [] if attribute.form == "merit" else [_product(offered, offered)]
    if queries is not cases or not groups:
        groups.append(_product(_histogram(attribute, queries), offered))
    groups = list(map(_asked_for, groups))
    return groups if judged is None else [*groups, judged_pairs(queries, cases, judged)]


def judged_pairs(queries: Column, cases: Column, judged: tuple[np.ndarray, ...]) -> Pairs:
    query_rows, case_rows = judged
    if len(query_rows) > _MOST_JUDGED_PAIRS:
        some = np.random.default_rng(0).integers(len(query_rows), size=_MOST_JUDGED_PAIRS)
        query_rows, case_rows = query_rows[some], case_rows[some]
    share = np.full(len(query_rows), 1 / len(query_rows))
    return _asked_for(Pairs(queries[query_rows], cases[case_rows], share))


def _asked_for(pairs: Pairs) -> Pairs:
    given = ~pairs.query.missing
    return Pairs(pairs.query[given], pairs.case[given], pairs.share[given])


def importance(attribute: Attribute, consulted: list[Pairs]) -> np.ndarray:
    """Each gene's share of the attribute's consultations."""
    counts = np.zeros(attribute.n_genes + 1)
    for query, case, share in consulted:
        gene, fraction = attribute.place(query, case)
        counts += np.bincount(gene, share * (1 - fraction), len(counts))
        counts += np.bincount(gene + 1, share * fraction, len(counts))
    if attribute.form == "merit":  # the priors speak for the rows that no query has selected
        counts[1 : attribute.n_core] += _UNSELECTED / attribute.n_core
    return counts[:-1] / (counts.sum() or 1)


def busy_distances(curve: Curve, consulted: list[Pairs], segments: int) -> np.ndarray:
    """Distances that cut the consulted ones into `segments` equally busy stretches."""
    distance = np.abs(np.concatenate([curve.positions(q, c) for q, c, _ in consulted]))
    share = np.concatenate([pairs.share for pairs in consulted])[distance > 0]
    distance = distance[distance > 0]
    if not distance.size:
        return np.array([curve.span])
    order = np.argsort(distance)
    distance, below = distance[order], np.cumsum(share[order])
    end = distance[-1] if curve.bounded else max(distance[-1], curve.span)
    # Subtraction leaves noise in the last digits: 0.3 − 0.2 is not 0.2 − 0.1.
    distinct = distance[np.append(True, np.diff(distance) > 1e-9 * distance[1:])]
    if len(distinct) < segments:
        return _rounded(np.append(distinct, end), 9)
    # Retrieval is decided among near cases, so the first stretch is halved once more.
    quantiles = np.append(0.5, np.arange(1, segments - 1)) / (segments - 1)
    inner = _rounded(distance[np.searchsorted(below, quantiles * below[-1])], 3)
    points = np.append(inner[inner < 0.99 * end], _rounded(np.array([end]), 9))
    # A stretch that ends at an outlier would be flat over the ordinary distances in it.
    leaps = points[:-1][points[1:] > _LEAP * points[:-1]]
    return np.append(points, _rounded(2 * leaps[-1:], 3))


def busy_cells(symbol: Symbol, consulted: list[Pairs], cases: Column) -> np.ndarray:
    """The pairs of codes that get genes of their own: all of them, or those most consulted."""
    n = len(symbol.symbols)
    if is_identifier(symbol, cases):
        return np.empty((0, 2), dtype=int)
    if n * (n - 1) <= MOST_CELLS:
        return np.argwhere(~np.eye(n, dtype=bool))
    query = np.concatenate([pairs.query.values for pairs in consulted])
    case = np.concatenate([pairs.case.values for pairs in consulted])
    low, high = np.minimum(query, case), np.maximum(query, case)
    differ = (low < high) & (high < n)
    keys, which = np.unique((low * n + high)[differ].astype(np.int64), return_inverse=True)
    share = np.bincount(which, np.concatenate([pairs.share for pairs in consulted])[differ])
    busiest = np.column_stack(np.divmod(keys[np.argsort(-share, kind="stable")], n))
    return np.vstack([busiest[: MOST_CELLS // 2], busiest[: MOST_CELLS // 2, ::-1]])


def settled_cells(symbol: Symbol, cells: np.ndarray, judged: Pairs, n_judged: int) -> np.ndarray:
    """The cells that the feedback consults, either way round, often enough to have own values."""
    table = symbol.with_cells(cells)
    gene = table.place(judged.query, judged.case).gene
    counts = n_judged * np.bincount(gene, judged.share, table.n_genes)
    counts[table.mirrors()] = counts[table.mirrors()].sum(axis=1, keepdims=True)
    often = counts[1 : 1 + len(cells)] >= _JUDGEMENTS_FOR_A_CELL - 0.5
    return np.array(table.cells, dtype=int).reshape(-1, 2)[often]


def is_identifier(attribute: Attribute, cases: Column) -> bool:
    """Whether a symbol names rows: there are many, and hardly any two cases share a value."""
    if not isinstance(attribute, Symbol) or len(attribute.symbols) < 12:
        return False
    known = cases.values[~cases.missing].astype(np.int64)
    return bool(np.count_nonzero(np.bincount(known)) >= max(12, 0.95 * len(known)))


def _rounded(values: np.ndarray, digits: int) -> np.ndarray:
    return np.array([float(f"{value:.{digits}g}") for value in values])


def _histogram(attribute: Attribute, column: Column) -> tuple[Column, np.ndarray]:
    """Values that stand for the column, with their shares. Both extremes are among them."""
    values, counts = np.unique(column.values, return_counts=True)
    share = counts / counts.sum()
    if isinstance(attribute, Symbol):
        bins = _SYMBOL_BINS
        kept = np.argsort(-counts, kind="stable")[:bins]
        share[kept[-1]] += 1 - share[kept].sum()
        return Column(values[kept]), share[kept]
    if len(values) > _BINS:
        middles = np.searchsorted(np.cumsum(share), (np.arange(_BINS) + 0.5) / _BINS)
        least, share = share.min(), np.bincount(middles, minlength=len(values)) / _BINS
        share[[0, int(np.nanargmax(values)), -1]] += least
    return Column(values[share > 0], column.store), share[share > 0]


def _product(queries: tuple[Column, np.ndarray], cases: tuple[Column, np.ndarray]) -> Pairs:
    query, case = np.divmod(np.arange(len(queries[1]) * len(cases[1])), len(cases[1]))
    return Pairs(queries[0][query], cases[0][case], queries[1][query] * cases[1][case])
