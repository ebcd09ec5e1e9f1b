"""Seed genes: measures and weights that learning starts from."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simlearn.cases.frames import rows_of
from simlearn.cases.kinds import Attribute, Column, Curve, Merit, Partners, Symbol, Taxonomy
from simlearn.cases.schema import Schema
from simlearn.cases.statements import is_learned_ratio, stated_kind
from simlearn.structure.formula import Formula
from simlearn_filters import AttributeKnowledge, Knowledge

# An attribute that a seed measure does without starts at this share of the mean weight.
_LEFT_OUT = 0.1
_UNTRIED = 0.7  # the same for a merit or another comparison, which is off until it is tried


class Seeds(NamedTuple):
    """`measures` and `weights` come from the user, and the first one also centres the priors."""

    measures: list[Formula]
    weights: list[pd.Series]
    names: list[str]

    def genes(self, schema: Schema, forest: Callable[[], pd.Series]) -> np.ndarray:
        """One column for each seed: the measures, the weights, and then the named ones."""
        weights = self.weights + [forest() for name in self.names if name == "forest"]
        columns = [transferred(measure, schema) for measure in self.measures]
        columns += [_weighted(series, schema) for series in weights]
        return np.column_stack([*columns, schema.default_genes()])


def counterpart(seed: Formula, attribute: Attribute) -> int | None:
    """The position of the seed's attribute that reads a column as this one does."""
    name = attribute.column if is_learned_ratio(attribute) else attribute.name
    if name not in seed.schema.names:
        return None
    position = seed.schema.position(name)
    old = seed.schema.attributes[position]
    return position if is_learned_ratio(old) == is_learned_ratio(attribute) else None


def transferred(seed: Formula, schema: Schema) -> np.ndarray:
    """A seed's genes on another schema. What it lacks gets its default, and little weight."""
    if not any(column in seed.schema.columns for column in schema.columns):
        raise ValueError(f"the seed {seed!r} has none of the cases' attributes")
    genes, weights = schema.default_genes(), np.full(len(schema), np.nan)
    for a, new in enumerate(schema.attributes):
        name = new.column if is_learned_ratio(new) else new.name
        if name in seed.schema.names:  # a ratio and a difference weigh the same
            weights[a] = seed.genes[seed.schema.position(name)]
        if counterpart(seed, new) is not None:
            old, old_genes = seed.part(name)
            local = genes[schema.rows(a)]
            local[: new.n_core] = _core(old, old_genes, new, seed)
            fallbacks = dict(zip(old.fallbacks, old_genes[old.n_core :], strict=True))
            local[new.n_core :] = [fallbacks.get(key, 0.0) for key in new.fallbacks]
            if seed.structure.combine == "euclidean":  # it ranks as the sum of the squares does
                local **= 2
    usual = np.nanmean(weights) if np.nansum(weights) else 1.0
    absent = [_LEFT_OUT if new.name == new.column else _UNTRIED for new in schema.attributes]
    genes[: len(schema)] = _shares(np.where(np.isnan(weights), usual * np.array(absent), weights))
    return genes


def _core(old: Attribute, genes: np.ndarray, new: Attribute, measure: Formula) -> np.ndarray:
    if isinstance(new, Curve) and isinstance(old, Curve) and new.axis == old.axis:
        return np.interp(new.points, old.points, genes[: old.n_core])
    if isinstance(new, Merit):
        selectors = np.array([*(new.by.values if new.by else []), None], dtype=object)
        core = np.ones(new.n_core)
        core[new.grid] = measure.local(old.name)(selectors[:, None], new.of.values)
        return core
    if isinstance(new, Taxonomy) and isinstance(old, Taxonomy):
        values = dict(zip(old.nodes, genes[1 : old.n_core], strict=False))
        return np.array([1.0, *map(values.get, new.nodes, new.default_core()[1:])])
    symbolic = isinstance(old, Symbol | Taxonomy) or bool(getattr(old, "order", None))
    if isinstance(new, Symbol) and symbolic:
        codes = old.encode_values(*new.symbols).values
        query, case = np.array(new.cells, dtype=int).reshape(-1, 2).T
        cells = old.place(Column(codes[query]), Column(codes[case])).read(genes)
        shared = isinstance(old, Symbol) and old.has_other_pairs
        other = genes[old.n_core - 1] if shared else genes[old.n_core]
        return np.concatenate([[1.0], cells, [other] * new.has_other_pairs])
    raise ValueError(
        f"the seed compares {new.name!r} as a {measure.kinds[new.name]}, and the cases or the "
        f"knowledge make it a different {new.kind}"
    )


def _weighted(weights: pd.Series, schema: Schema) -> np.ndarray:
    """The default genes with these weights by column. One that is not named gets their mean."""
    _shares(weights.to_numpy())
    by_column = np.full(len(schema.columns), weights.mean())
    by_column[rows_of(weights.index, pd.Index(schema.columns), "attribute in a seed:")] = weights
    columns = pd.Index(schema.columns).get_indexer([a.column for a in schema.attributes])
    genes = schema.default_genes()
    genes[: len(schema)] = _shares(by_column[columns])
    return genes


def _shares(weights: np.ndarray) -> np.ndarray:
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise ValueError("a seed's weights must be finite, not negative, and not all 0")
    return weights / weights.sum()


def with_seed_kinds(
    knowledge: Any, measures: list[Formula], columns: pd.Index, *, item_trees: bool = True
) -> Any:
    """Knowledge with the first seed's kinds and must-haves, where it states none of its own."""
    stated = {
        name: known.model_dump(exclude_unset=True) for name, known in knowledge.attributes.items()
    }
    for attribute in measures[0].schema.attributes if measures else ():
        if attribute.name in columns and str(attribute.name) not in knowledge.kinds:
            kind = stated_kind(attribute, item_tree=item_trees)
            stated.setdefault(str(attribute.name), {}).update(kind)
    weighed = {name for names in knowledge.weights.order for name in names}
    for name in measures[0].schema.ignored if measures else ():
        if name in columns.astype(str) and name not in weighed:
            stated.setdefault(name, {"kind": "ignore"})
    inherited = [condition.text for seed in measures[:1] for condition in seed.schema.must_haves]
    must_haves = knowledge.must_have or inherited
    return knowledge.of({**dict(knowledge), "attributes": stated, "must_have": must_haves})


def with_seed_symbols(schema: Schema, measures: list[Formula], knowledge: Knowledge) -> Schema:
    """The schema with the symbols in the first seed's cells, which later queries may still use.

    A set by best partner also keeps the seed's similarities of its items, as those are no genes.
    """
    attributes = list(schema.attributes)
    for old in measures[0].schema.attributes if measures else ():
        if old.name not in schema.names:
            continue
        new = attributes[a := schema.position(old.name)]
        if isinstance(old, Symbol) and old.cells and isinstance(new, Symbol):
            named = pd.Series([old.symbols[code] for code in np.unique(old.cells)])
            symbols = sorted([*new.symbols, *new.vocabulary.unseen(named)])
            attributes[a] = Symbol(name=new.name, symbols=tuple(symbols))
        elif isinstance(old, Partners) and isinstance(new, Partners):
            known = knowledge.attributes.get(str(old.name), AttributeKnowledge())
            attributes[a] = new if known.tree else _with_items_of(old, new).knowing(known)
    return schema.with_attributes(attributes)


def _with_items_of(old: Partners, new: Partners) -> Partners:
    """A table gains the items that only `new` has. To a taxonomy they are unseen."""
    items, scores = old.items, list(old.scores)
    if isinstance(items, Symbol):
        unseen = items.vocabulary.unseen(pd.Series(new.items.vocabulary.symbols, dtype=object))
        grown = Symbol(name=items.name, symbols=(*items.symbols, *unseen), cells=items.cells)
        if grown.has_other_pairs and not items.has_other_pairs:
            scores.insert(items.n_core, scores[items.n_core])
        items = grown
    return new.model_copy(update={"items": items, "scores": tuple(scores), "stated": ()})
