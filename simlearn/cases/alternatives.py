"""Encoding and placing queries that hold `AnyOf` and `Between`.

Such a query has several *options*, each a range of encoded values that may be a single one. A pair
still has one placement, so whatever reads placements needs to know nothing of options.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from simlearn.cases.kinds import Attribute, Column, Cyclic, Difference, Levels, Merit, Placement
from simlearn.cases.query_values import Between, choices_among, has_several, values_of


class Options(NamedTuple):
    """Ranges of encoded values, sorted by their `owner`. An open end is infinite."""

    owner: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def starts(self) -> np.ndarray:
        """Each owner's first option."""
        counts = np.bincount(self.owner)  # every owner has one
        return counts.cumsum() - counts


@dataclass(frozen=True, eq=False, kw_only=True)
class Alternatives(Column):
    """Queries with options. Each of `values` stands for its query's, where one value must do."""

    first: np.ndarray  # for each query, into `low` and `high`
    count: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, options: Options, store: Any) -> "Alternatives":
        first = options.starts()
        count = np.bincount(options.owner)
        values = _middles(options)[first]
        return cls(values, store, first=first, count=count, low=options.low, high=options.high)

    def __getitem__(self, rows: Any) -> "Alternatives":
        return replace(
            self, values=self.values[rows], first=self.first[rows], count=self.count[rows]
        )

    def keys(self) -> np.ndarray:
        """Queries with the same options share a key. One with a plain value has its usual key."""
        options = self.options()
        low = Column(options.low, self.store).keys().tolist()
        high = Column(options.high, self.store).keys().tolist()
        keys = super().keys().astype(object)
        for query, (start, count) in enumerate(zip(options.starts(), self.count, strict=True)):
            if count > 1 or options.low[start] < options.high[start]:
                own = slice(start, start + count)
                keys[query] = frozenset(zip(low[own], high[own], strict=True))
        return keys

    def options(self) -> Options:
        owner, step = _repeated(self.count)
        taken = self.first[owner] + step
        return Options(owner, self.low[taken], self.high[taken])

    def place_on(self, attribute: Attribute, case: Column) -> Placement:
        options = self.options()
        cases = case[options.owner]
        at_low = attribute.place(Column(options.low, self.store), cases)
        at_high = at_low
        if not np.array_equal(options.low, options.high, equal_nan=True):
            at_high = attribute.place(Column(options.high, self.store), cases)
        return _BestOf.among(_Candidates(attribute, options.starts(), at_low, at_high))


class _Candidates(NamedTuple):
    """Where the two ends of each option are placed."""

    attribute: Attribute
    starts: np.ndarray  # each pair's first option
    at_low: Placement
    at_high: Placement

    def best(self, genes: np.ndarray) -> Placement:
        """Each pair's placement with the greatest value."""
        places = [self.at_low]
        if self.at_high is not self.at_low:
            places = [self._best_gene_inside(genes), self.at_low, self.at_high]
        values = np.column_stack([place.read(genes) for place in places]).ravel()
        starts = self.starts * len(places)
        greatest = np.repeat(
            np.maximum.reduceat(values, starts), np.diff(starts, append=len(values))
        )
        winners = np.flatnonzero(values == greatest)
        chosen = winners[np.searchsorted(winners, starts)]
        gene = np.column_stack([place.gene for place in places]).ravel()
        fraction = np.column_stack([place.fraction for place in places]).ravel()
        return Placement(gene[chosen], fraction[chosen])

    def _best_gene_inside(self, genes: np.ndarray) -> Placement:
        """Between two ends a curve is greatest at a gene. Without one, the low end stands in."""
        size = self.attribute.n_core
        low = self.at_low.gene + self.at_low.fraction
        high = self.at_high.gene + self.at_high.fraction
        if isinstance(
            self.attribute, Cyclic
        ):  # a range may leave by one end and enter by the other
            low = np.where(high > low, low + size, low)
        first = np.ceil(np.minimum(low, high)).astype(int)
        last = np.floor(np.maximum(low, high)).astype(int)
        inside = np.flatnonzero((low != high) & (first <= last))
        which, runs = pd.factorize(first[inside] * 2 * size + last[inside])
        twice = np.tile(genes[:size], 2)
        best = [
            a + twice[a : b + 1].argmax() for a, b in zip(*np.divmod(runs, 2 * size), strict=True)
        ]
        gene = self.at_low.gene.copy()
        fraction = self.at_low.fraction.copy()
        gene[inside] = np.array(best, dtype=int)[which] % size
        fraction[inside] = 0
        return Placement(gene, fraction)


class _BestOf(Placement):
    """The option that the default measure finds best. `read` chooses again, by its own genes."""

    candidates: _Candidates

    @classmethod
    def among(cls, candidates: _Candidates) -> "_BestOf":
        gene, fraction = candidates.best(candidates.attribute.default_genes())
        placement = cls(gene, fraction)
        placement.candidates = candidates
        return placement

    def read(self, genes: np.ndarray) -> np.ndarray:
        return self.candidates.best(genes).read(genes)


class _Axis(NamedTuple):
    """How the encoded values of a column are ordered."""

    stepped: bool  # only whole numbers are values
    first: float = -np.inf
    last: float = np.inf
    period: float = 0.0


def encode_attribute(attribute: Attribute, queries: pd.DataFrame) -> Column:
    """As `attribute.encode_queries`, for queries that may hold options."""
    columns = [name for name in attribute.query_columns if name in queries.columns]
    if not any(has_several(queries[name]) for name in columns):
        return attribute.encode_queries(queries)
    reader = attribute.by if isinstance(attribute, Merit) and attribute.by else attribute
    return Alternatives.of(*_encode(reader, queries[columns]))


def encode_context(levels: Levels, queries: pd.DataFrame) -> Column:
    """A context reads the middle of numbers and dates, and no level from differing symbols."""
    if levels.column not in queries.columns or not has_several(queries[levels.column]):
        return levels.encode_query(queries)
    options, _ = _encode(levels, queries[[levels.column]])
    least = np.minimum.reduceat(options.low, options.starts())
    most = np.maximum.reduceat(options.high, options.starts())
    if levels.blends:
        return Column(np.where(most < len(levels), (least + most) / 2, len(levels)))
    return Column(np.where(least == most, least, len(levels)))


def _encode(reader: Attribute | Levels, queries: pd.DataFrame) -> tuple[Options, Any]:
    """The options of each query, and the store that they index."""
    by_query = [choices_among(cells) for cells in queries.to_numpy(dtype=object).tolist()]
    owners = np.repeat(np.arange(len(queries)), [len(own) for own in by_query])
    choices = [choice for own in by_query for choice in own]
    axis = _axis(reader)
    names = queries.columns.tolist()
    ranges = {
        (row, name): option
        for row, choice in enumerate(choices)
        for name, option in zip(names, choice, strict=True)
        if isinstance(option, Between)
    }
    labels = queries.index[owners]

    def refuse(row: int, name: Any, why: str) -> ValueError:
        label = labels[row : row + 1].tolist()[0]
        return ValueError(f"column {name!r}, row {label!r}: {ranges[row, name]!r} {why}")

    if ranges and axis is None and isinstance(reader, Attribute):
        raise refuse(*next(iter(ranges)), "needs an attribute whose values have an order")
    # Both ends are encoded at once, so that they share a store.
    ends = [[values_of(option)[0] for option in choice] for choice in choices]
    ends += [[values_of(option)[-1] for option in choices[row]] for row, _ in ranges]
    ranged = np.array([row for row, _ in ranges], dtype=int)
    table = pd.DataFrame(ends, labels.append(labels[ranged]), queries.columns, dtype=object)
    encoded = _encode_table(reader, table.infer_objects())
    low = encoded.values[: len(choices)]
    high = low.copy()
    high[ranged] = encoded.values[len(choices) :]
    spans = [[span] for span in zip(low.tolist(), high.tolist(), strict=True)]
    for (row, name), between in ranges.items():
        try:
            spans[row] = _spans(axis, between, low[row], high[row])
        except ValueError as error:
            if isinstance(reader, Attribute):
                raise refuse(row, name, str(error)) from None
            spans[row] = [(len(reader), len(reader))]  # levels cannot follow it, so it names none
    owner = np.repeat(owners, [len(some) for some in spans])
    low, high = np.array([span for some in spans for span in some], dtype=float).T
    order = np.lexsort((high, low, owner))  # so that the order of an AnyOf does not matter
    return Options(owner, low[order], high[order]), encoded.store


def _encode_table(reader: Attribute | Levels, table: pd.DataFrame) -> Column:
    try:
        return (reader.encode_query if isinstance(reader, Levels) else reader.encode_queries)(table)
    except ValueError as error:
        listed = table.map(is_list_like).any(axis=None)
        hint = "; for a choice among the items of a list, write AnyOf(*items)" if listed else ""
        raise ValueError(f"{error}{hint}") from None


def _axis(reader: Attribute | Levels) -> _Axis | None:
    if isinstance(reader, Levels):
        ordered = reader.scale != "symbol"
        return _Axis(not reader.blends, 0, len(reader) - 1) if ordered else None
    period = getattr(reader, "period", 0.0)
    if order := getattr(reader, "order", ()):
        return _Axis(stepped=True, first=0, last=len(order) - 1, period=period)
    return _Axis(stepped=False, period=period) if period or isinstance(reader, Difference) else None


def _spans(
    axis: _Axis | None, between: Between, low: float, high: float
) -> list[tuple[float, float]]:
    """The ranges of encoded values that make up one `Between`."""
    if axis is None or max(low, high) > axis.last:
        raise ValueError("has an end that is not in the attribute's `order`")
    if axis.period and (between.low is None or between.high is None):
        raise ValueError("needs both ends, as the attribute is cyclic")
    low = axis.first if between.low is None else low
    high = axis.last if between.high is None else high
    if low > high and not axis.period:
        raise ValueError("runs downwards; give the lower end first")
    if axis.stepped:
        size = int(axis.last) + 1
        steps = [(low + step) % size for step in range(int(high - low) % size + 1)]
        return [(step, step) for step in steps]
    if not axis.period:
        return [(low, high)]
    length = min(high - low, axis.period) if low <= high else (high - low) % axis.period
    middle = low + length / 2  # so that no part goes all the way round
    return [(low, middle), (middle, low + length)]


def _middles(options: Options) -> np.ndarray:
    """The middle of each range, or its only end."""
    low = np.where(np.isinf(options.low), options.high, options.low)
    high = np.where(np.isinf(options.high), options.low, options.high)
    return (low + high) / 2


def _repeated(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each position as often as its count, and how often it has come before."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
