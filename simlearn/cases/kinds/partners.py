"""Several symbols in one cell, each compared with its best partner on the other side.

Which partner is best depends on the similarities of the items, so those cannot be genes: a pair
would have no fixed place. They are settings of the attribute, which `genome.partners` learns.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from simlearn.cases.kinds.attribute import Column
from simlearn.cases.kinds.curve import Curve
from simlearn.cases.kinds.ruler import Ruler
from simlearn.cases.kinds.sets import items_of, runs_of, separator_of, stored_runs
from simlearn.cases.kinds.symbol import Symbol
from simlearn.cases.kinds.taxonomy import Taxonomy
from simlearn.cases.kinds.tokens import numbered
from simlearn.cases.kinds.vocabulary import caseless
from simlearn_filters import AttributeKnowledge

Side = Literal["query", "case", "larger", "all"]
Join = Literal["mean", "max", "min"]

_ITEM_PAIRS_AT_ONCE = 2**20
_CLOSER_BY = 0.2
_PAIRS_NAMED = 3


class Meetings(NamedTuple):
    """For pairs of sets that are not empty, every item that seeks a partner with every offer."""

    pairs: np.ndarray  # which of the pairs these are
    seekers: np.ndarray  # (pairs,) where each pair's seeking items start
    offers: np.ndarray  # (seeking items,) where each one's meetings start
    seeking: np.ndarray  # (meetings,) the items' codes
    offered: np.ndarray
    genes: np.ndarray  # (meetings,) of `items`


class Partners(Curve):
    """A set. A pair's position is one minus the `join` of its items' best similarities.

    Parameters
    ----------
    partners : {"query", "case", "larger", "all"}
        Whose items seek a partner; they are the table's queries. With "all", every pair of items
        is joined, and none is chosen.
    items : Symbol or Taxonomy
        How two items are compared, with `scores` for its genes.
    stated : tuple of int
        The scores that the knowledge settles. Like `symmetric`, it matters only for learning.
    """

    kind = "set"
    axis = "1 − similarity of the partners"
    takes_lists = True

    separator: str = ";"
    partners: Side = "query"
    join: Join = "mean"
    items: Symbol | Taxonomy
    scores: tuple[float, ...]
    stated: tuple[int, ...] = Field((), exclude=True)
    symmetric: bool = Field(False, exclude=True)

    @model_validator(mode="after")
    def _a_score_for_each_gene(self) -> Self:
        scores = np.array(self.scores)
        if len(scores) != self.items.n_genes or not ((scores >= 0) & (scores <= 1)).all():
            raise ValueError("the similarities of the items must be in [0, 1]")
        return self

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        if "overlap" in options:
            raise ValueError(f"{name!r} is compared by partners, so it takes no `overlap`")
        separator = options.setdefault("separator", separator_of(values))
        cells = [sorted(items_of(value, separator) or ()) for value in values.tolist()]
        found = pd.Series(cells, values.index, dtype=object).explode().dropna()
        branches = {key: options.pop(key) for key in ("tree", "ancestors_match") if key in options}
        items: Symbol | Taxonomy
        if branches:
            items = Taxonomy.from_column(name, found, **branches)
        else:
            items = Symbol.from_column(name, found[~found.map(caseless).duplicated()])
        scores = tuple(items.default_genes())
        return cls(name=name, points=(0, 1), items=items, scores=scores, **options)

    def with_cells(self, cells: Iterable[Sequence[int]]) -> Self:
        """The same similarities, with scores of their own for these further pairs of codes."""
        if not isinstance(old := self.items, Symbol):
            return self
        new = old.with_cells(np.array([*old.cells, *(c for c in cells if c[0] != c[1])]))
        before = old.genes_of(*np.array(new.cells, dtype=int).reshape(-1, 2).T)
        sources = [0, *before, *[old.n_core - 1] * new.has_other_pairs, old.n_core, old.n_core + 1]
        scores = tuple(self.scores[gene] for gene in sources)
        stated = tuple(gene for gene, source in enumerate(sources) if source in self.stated)
        return self.model_copy(update={"items": new, "scores": scores, "stated": stated})

    def knowing(self, known: AttributeKnowledge) -> Self:
        """With the similarities that the knowledge states for pairs of single items."""
        symmetric = known.shape == "symmetric"
        if symmetric and self.partners != "all" and self.join != "max":
            raise ValueError('partners are symmetric only with join = "max" or partners = "all"')
        entries = [e for e in (*known.hints, *known.estimates, *known.bounds) if _is_item(e.query)]
        entries = [entry for entry in entries if _is_item(entry.case)]
        closer = [c for c in known.closer if all(map(_is_item, (c.query, c.case, c.than)))]
        pairs = [(e.query, e.case) for e in entries] + [(c.query, c.case) for c in closer]
        pairs += [(entry.query, entry.than) for entry in closer]
        code = self.items.vocabulary.known
        cells = [(code(query), code(case)) for query, case in pairs]
        own = self.with_cells([*cells, *(cell[::-1] for cell in cells)])
        scores = np.array(own.scores)
        for entry in entries:
            gene = own.items.gene(entry.query, entry.case)
            wanted = scores[gene] if entry.similarity is None else entry.similarity
            scores[gene] = np.clip(wanted, entry.min, entry.max)
        for order in closer * len(closer):  # so that chains settle
            near, far = (own.items.gene(order.query, case) for case in (order.case, order.than))
            if scores[near] <= scores[far]:
                scores[near] = scores[far] + _CLOSER_BY * (1 - scores[far])
        stated = {own.items.gene(query, case) for query, case in pairs}
        for one, other in own.items.mirrors().tolist() if symmetric else ():
            if {one, other} & stated:
                scores[[one, other]] = scores[one if one in stated else other]
                stated |= {one, other}
        stated = set(range(len(scores))) if known.fixed else stated
        settled = {"scores": tuple(scores.tolist()), "stated": tuple(stated)}
        return own.model_copy(update={**settled, "symmetric": symmetric})

    def with_distances(self, distances: np.ndarray) -> Self:
        """The curve stays straight, as the items' scores bend it. Stated ones may have points."""
        stated = 1 - np.array(self.scores)[list(self.stated)]
        kept = distances[np.isclose(distances[:, None], stated).any(axis=1)]
        return self.model_copy(update={"points": tuple(np.union1d(kept, [0, 1]).tolist())})

    @property
    def ruler(self) -> Ruler:
        genes = 1 + np.argsort(-np.array(self.scores[1 : self.items.n_core]), kind="stable")
        labels = self.items.core_labels()
        alike = [f"{labels[g]}: {self.scores[g]:.2f}" for g in genes if self.scores[g] > 0]
        return Ruler(
            compares="each item's best partner",
            caption="how far the items are from their partners",
            above="{} different",
            scale="share",
            note="; ".join(alike[:_PAIRS_NAMED]),
        )

    def encode(self, values: pd.Series) -> Column:
        cells = [items_of(value, self.separator) for value in values.tolist()]
        rows, distinct = pd.factorize(np.array(cells, dtype=object))
        sizes, numbers, texts = numbered(distinct.tolist())
        codes = self.items.encode(pd.Series(texts, dtype=object)).values
        return stored_runs(rows, sizes, codes.astype(np.uint64)[numbers])

    def meeting_counts(self, query: Column, case: Column) -> np.ndarray:
        return runs_of(query).sizes * runs_of(case).sizes

    def meetings(self, query: Column, case: Column) -> Meetings:
        asked = runs_of(query)
        offered = runs_of(case)
        pairs = np.flatnonzero((asked.sizes > 0) & (offered.sizes > 0))
        n_asked = asked.sizes[pairs]
        n_offered = offered.sizes[pairs]
        swapped = np.full(len(pairs), self.partners == "case")
        if self.partners == "larger":
            swapped = n_offered > n_asked
        n_meetings = n_asked * n_offered
        pair = np.repeat(np.arange(len(pairs)), n_meetings)
        within = np.arange(len(pair)) - (np.cumsum(n_meetings) - n_meetings)[pair]
        seeker, offer = np.divmod(within, np.where(swapped, n_asked, n_offered)[pair])
        swapped = swapped[pair]
        one = asked.items[asked.starts[pairs][pair] + np.where(swapped, offer, seeker)]
        other = offered.items[offered.starts[pairs][pair] + np.where(swapped, seeker, offer)]
        seeking = np.where(swapped, other, one).astype(float)
        found = np.where(swapped, one, other).astype(float)
        genes = self.items.place(Column(seeking), Column(found)).gene
        offers = np.flatnonzero((offer == 0) | (self.partners == "all"))
        return Meetings(pairs, np.flatnonzero(within[offers] == 0), offers, seeking, found, genes)

    def positions(self, query: Column, case: Column) -> np.ndarray:
        # Without items there are no meetings. Where none is asked for, none is lacking.
        positions = (runs_of(query).sizes > 0).astype(float)
        batch = np.cumsum(self.meeting_counts(query, case)) // _ITEM_PAIRS_AT_ONCE
        for rows in np.split(np.arange(len(batch)), 1 + np.flatnonzero(np.diff(batch))):
            met = self.meetings(query[rows], case[rows])
            best = np.maximum.reduceat(np.array(self.scores)[met.genes], met.offers)
            if self.join == "mean":
                joined = np.add.reduceat(best, met.seekers) / np.diff(met.seekers, append=len(best))
            else:
                extreme = np.maximum if self.join == "max" else np.minimum
                joined = extreme.reduceat(best, met.seekers)
            positions[rows[met.pairs]] = 1 - joined
        return positions

    def to_record(self, core: np.ndarray) -> dict[str, Any]:
        record = super().to_record(core)
        del record["scores"]
        items = self.items.to_record(np.array(self.scores[: self.items.n_core]))
        del items["name"]
        return record | {"items": {"kind": self.items.kind, **items, "unseen": self.scores[-2]}}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> tuple[Self, list[float]]:
        inner = {**record.pop("items"), "name": record["name"]}
        kind = Taxonomy if inner.pop("kind") == Taxonomy.kind else Symbol
        unseen = inner.pop("unseen")
        items, core = kind.from_record(inner)
        return super().from_record({**record, "items": items, "scores": (*core, unseen, 0.0)})


def _is_item(value: object) -> bool:
    return value is not None and not isinstance(value, list)
