"""Symbols in a tree, compared by their lowest common ancestor."""

from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from simlearn.cases.kinds.symbol import Symbolic
from simlearn.cases.kinds.vocabulary import Vocabulary, symbol_text

ADDED_ROOT = "(any)"


class Taxonomy(Symbolic):
    """Each inner node of `tree` (parent → children) has a gene, which never falls with depth.

    With `ancestors_match`, a value scores 1 against its own ancestors and descendants.
    """

    kind = "taxonomy"
    form = "tree"

    tree: dict[str, tuple[str, ...]]
    ancestors_match: bool = False

    @model_validator(mode="after")
    def _one_tree(self) -> Self:
        if sum(parent == -1 for parent in self.parents) != 1:
            raise ValueError(f"the tree of {self.name!r} must have one root")
        return self

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        if not options.get("tree"):
            raise ValueError(f"the taxonomy {name!r} needs a `tree` of parent = [children]")
        tree = {node: tuple(map(symbol_text, below)) for node, below in options["tree"].items()}
        children = {child for below in tree.values() for child in below}
        roots = tuple(node for node in tree if node not in children)
        tree = {ADDED_ROOT: roots, **tree} if len(roots) > 1 else tree
        _nodes_top_down(name, tree)
        taxonomy = cls(name=name, tree=tree, ancestors_match=options.get("ancestors_match", False))
        unlisted = taxonomy.encode(values).values >= len(taxonomy.nodes)
        taxonomy._refuse(values, unlisted, "is not in the attribute's `tree`")
        return taxonomy

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        """The inner nodes, parents first, and then the leaves."""
        return _nodes_top_down(self.name, self.tree)

    @cached_property
    def parents(self) -> tuple[int, ...]:
        """The code of each node's parent; −1 for the root."""
        codes = self.vocabulary.codes
        above = {child: codes[node] for node, below in self.tree.items() for child in below}
        return tuple(above.get(node, -1) for node in self.nodes)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.name, self.nodes)

    @property
    def n_core(self) -> int:
        return 1 + len(self.tree)

    def genes_of(self, query: np.ndarray, case: np.ndarray) -> np.ndarray:
        parents = np.array(self.parents)
        one = query
        other = case
        while (one != other).any():  # an ancestor has the smaller code, so the larger one climbs
            one, other = np.minimum(one, other), np.maximum(one, other)
            other = np.where(one == other, other, parents[other])
        same = (one == np.minimum(query, case)) if self.ancestors_match else query == case
        return np.where(same, self.equal, one + 1)

    def gene(self, query: Any, case: Any) -> int:
        """The gene for a pair of values or, without `case`, for the inner node `query`."""
        if case is not None:
            return super().gene(query, case)
        if (node := self.vocabulary.known(query)) >= len(self.tree):
            raise ValueError(f"{query!r} is a leaf of {self.name!r}, not an inner node")
        return node + 1

    def default_core(self) -> np.ndarray:
        depth = np.zeros(len(self.tree))
        for node in range(1, len(depth)):
            depth[node] = depth[self.parents[node]] + 1
        return np.concatenate([[1.0], depth / (depth.max() + 1)])

    def core_labels(self) -> list[str]:
        return ["equal", *(f"both under {node}" for node in self.nodes[: len(self.tree)])]

    def slopes(self) -> np.ndarray:
        pairs = [(node + 1, self.parents[node] + 1) for node in range(len(self.tree) - 1, 0, -1)]
        return np.array(pairs, dtype=np.int64).reshape(-1, 2)

    def to_record(self, core: np.ndarray) -> dict[str, Any]:
        values = dict(zip(self.nodes, core[1:].tolist(), strict=False))
        return {**self.model_dump(mode="json", exclude_none=True), "similarities": values}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> tuple[Self, list[float]]:
        values = record.pop("similarities")
        taxonomy = cls(**record)
        if unknown := [node for node in values if node not in taxonomy.tree]:
            raise ValueError(f"{unknown[0]!r} has a similarity, and is no inner node of the tree")
        return taxonomy, [1.0, *(values[node] for node in taxonomy.nodes[: len(taxonomy.tree)])]


def _nodes_top_down(name: str | int, tree: dict[str, tuple[str, ...]]) -> tuple[str, ...]:
    parent: dict[str, list[str]] = {node: [] for node in tree}
    for node, below in tree.items():
        for child in below:
            if parent.setdefault(child, []):
                raise ValueError(f"{child!r} stands twice in the tree of {name!r}")
            parent[child].append(node)
    try:
        nodes = list(TopologicalSorter(parent).static_order())
    except CycleError as error:
        raise ValueError(f"the tree of {name!r} has a circle: {error.args[1]}") from None
    return tuple(sorted(nodes, key=lambda node: node not in tree))
