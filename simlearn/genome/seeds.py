"""Seed genes: measures and weights that learning starts from."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simlearn.cases.frames import rows_of
from simlearn.cases.kinds import Attribute, Column, Curve, Symbol, Taxonomy
from simlearn.cases.schema import Schema
from simlearn.measure.measure import Measure
from simlearn_filters.knowledge import KIND_OPTIONS

# An attribute that a seed measure does without starts at this share of the mean weight.
_LEFT_OUT = 0.1


class Seeds(NamedTuple):
    """`measures` and `weights` come from the user, and the first one also centres the priors."""

    measures: list[Measure]
    weights: list[pd.Series]
    names: list[str]

    def genes(self, schema: Schema, forest: Callable[[], pd.Series]) -> np.ndarray:
        """One column for each seed: the measures, the weights, and then the named ones."""
        weights = self.weights + [forest() for name in self.names if name == "forest"]
        columns = [transferred(measure, schema) for measure in self.measures]
        columns += [_weighted(series, schema) for series in weights]
        return np.column_stack([*columns, schema.default_genes()])


def seeds_of(seeds: Any) -> Seeds | None:
    """Sort a learner's `seeds`: measures or their files, weight Series or dicts, and names."""
    if seeds is None:
        return None
    found = Seeds([], [], [])
    for seed in seeds if isinstance(seeds, list | tuple) else [seeds]:
        if isinstance(seed, Measure):
            found.measures.append(seed)
        elif isinstance(seed, pd.Series | Mapping):
            found.weights.append(pd.Series(seed, dtype=float))
        elif isinstance(seed, str) and seed in ("auto", "default", "forest"):
            found.names.append(seed)
        elif isinstance(seed, str | os.PathLike) and os.path.exists(seed):
            found.measures.append(Measure.load(seed))
        else:
            raise ValueError(
                f"unknown seed {seed!r:.60}: give a Measure or its file, a Series of weights, "
                "'auto', 'default' or 'forest'"
            )
    return found


def transferred(measure: Measure, schema: Schema) -> np.ndarray:
    """A measure's genes on another schema. What it lacks gets its default, and little weight."""
    shared = [name for name in schema.names if name in measure.kinds]
    if not shared:
        raise ValueError(f"the seed {measure!r} has none of the cases' attributes")
    weights = measure.weights.loc[shared]
    genes = _weighted(weights.reindex(schema.names, fill_value=_LEFT_OUT * weights.mean()), schema)
    for name in shared:
        (old, old_genes), a = measure.part(name), schema.position(name)
        new, local = schema.attributes[a], genes[schema.rows(a)]
        local[: new.n_core] = _core(old, old_genes, new, measure)
        fallbacks = dict(zip(old.fallbacks, old_genes[old.n_core :], strict=True))
        local[new.n_core :] = [fallbacks.get(key, 0.0) for key in new.fallbacks]
    return genes


def _core(old: Attribute, genes: np.ndarray, new: Attribute, measure: Measure) -> np.ndarray:
    if isinstance(new, Curve) and isinstance(old, Curve) and new.axis == old.axis:
        return np.interp(new.points, old.points, genes[: old.n_core])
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
    """The default genes with these weights. An attribute that is not named gets their mean."""
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise ValueError("a seed's weights must be finite, not negative, and not all 0")
    genes = schema.default_genes()
    genes[: len(schema)] = weights.mean()
    genes[rows_of(weights.index, pd.Index(schema.names), "attribute in a seed:")] = weights
    genes[: len(schema)] /= genes[: len(schema)].sum()
    return genes


def with_seed_kinds(knowledge: Any, measures: list[Measure], columns: pd.Index) -> Any:
    """Knowledge in which attributes without a stated kind are compared as the first seed does."""
    stated = {
        name: known.model_dump(exclude_unset=True) for name, known in knowledge.attributes.items()
    }
    for attribute in measures[0].schema.attributes if measures else ():
        if attribute.name in columns and str(attribute.name) not in knowledge.kinds:
            options = attribute.model_dump(
                mode="json", include=set(KIND_OPTIONS), exclude_defaults=True
            )
            stated.setdefault(str(attribute.name), {}).update(kind=attribute.kind, **options)
    weighed = {name for names in knowledge.weights.order for name in names}
    for name in measures[0].schema.ignored if measures else ():
        if name in columns.astype(str) and name not in weighed:
            stated.setdefault(name, {"kind": "ignore"})
    return knowledge.of({"attributes": stated, "weights": knowledge.weights})


def with_seed_symbols(schema: Schema, measures: list[Measure]) -> Schema:
    """The schema with the symbols in the first seed's cells, which later queries may still use."""
    attributes = list(schema.attributes)
    for old in measures[0].schema.attributes if measures else ():
        if isinstance(old, Symbol) and old.cells and old.name in schema.names:
            new = attributes[a := schema.position(old.name)]
            if isinstance(new, Symbol):
                named = pd.Series([old.symbols[code] for code in np.unique(old.cells)])
                symbols = sorted([*new.symbols, *new.vocabulary.unseen(named)])
                attributes[a] = Symbol(name=new.name, symbols=tuple(symbols))
    return Schema(attributes, ignored=schema.ignored)
