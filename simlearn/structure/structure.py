"""The structure of a measure: how contexts shift its weights, and how its groups combine.

This is the reference for aggregation. `kernels.py` compiles the same equations for learning.

An attribute's *loss* is weight × (1 − similarity). Within a group, losses add up (`sum`), or the
least counts (`best`). A group's *weight* is the most that it can lose. Between groups:

    sum        1 − Σ loss / Σ weight
    weakest    1 − max loss / max weight
    product    Π (1 − loss / max weight)
    euclidean  the root of `sum`, over squared local similarities

An attribute of weight 0 is left out, and so is one that the query does not give.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from simlearn.cases.kinds import Column
from simlearn.cases.schema import Schema

Within = Literal["sum", "best"]
Between = Literal["sum", "weakest", "product", "euclidean"]
Factors = tuple[tuple[float, ...], ...]  # of one context: (its levels, the attributes)
LARGEST_FACTOR = 1_000_000


class Group(NamedTuple):
    """Attributes, by their positions in the schema, and how they combine."""

    attributes: tuple[int, ...]
    combine: Within = "sum"


@dataclass(frozen=True)
class Structure:
    """The default is the weighted sum.

    Parameters
    ----------
    groups : tuple of Group
        The attributes that are in none of them make one more group, a sum.
    combine : {"sum", "weakest", "product", "euclidean"}
        How the groups combine.
    factors : tuple of tables
        For each of the schema's contexts, what each of its levels multiplies each weight by.
    """

    groups: tuple[Group, ...] = ()
    combine: Between = "sum"
    factors: tuple[Factors, ...] = ()

    @property
    def is_linear(self) -> bool:
        """Whether, for any one query, the similarity is a weighted sum."""
        return self.combine == "sum" and all(group.combine == "sum" for group in self.groups)

    @property
    def adds_up(self) -> bool:
        """Whether the groups' losses are summed."""
        return self.combine in ("sum", "euclidean")

    def check(self, schema: Schema) -> None:
        """Refuse a structure that does not fit `schema`."""
        if self.combine not in get_args(Between):
            raise ValueError(f"groups combine by one of {get_args(Between)}, not {self.combine!r}")
        members = [a for group in self.groups for a in group.attributes]
        if len(set(members)) < len(members) or not set(members) <= set(range(len(schema))):
            raise ValueError("each attribute of a group must be known, and in that group only")
        for group in self.groups:
            if not group.attributes or group.combine not in get_args(Within):
                raise ValueError(f"a group needs attributes, and one of {get_args(Within)}")
        if len(self.factors) != len(schema.contexts):
            raise ValueError(f"expected factors for {len(schema.contexts)} contexts")
        for context, factors in zip(schema.contexts, self.factors, strict=True):
            table = np.array(factors, dtype=float)
            if table.shape != (len(context), len(schema)):
                raise ValueError(f"the context {context.column!r} needs a factor for each level")
            if not ((table >= 0) & (table <= LARGEST_FACTOR)).all():
                raise ValueError(
                    f"the factors of {context.column!r} must be from 0 to {LARGEST_FACTOR:,}"
                )

    def all_groups(self, n_attributes: int) -> list[Group]:
        """The groups, and the one that the remaining attributes make."""
        grouped = {a for group in self.groups for a in group.attributes}
        rest = tuple(a for a in range(n_attributes) if a not in grouped)
        return [*self.groups, Group(rest)] if rest else list(self.groups)

    def only(self, attributes: Iterable[int]) -> "Structure":
        """The structure of a schema that keeps just these attributes."""
        position = {int(old): new for new, old in enumerate(attributes)}
        groups = (
            Group(tuple(position[a] for a in group.attributes if a in position), group.combine)
            for group in self.groups
        )
        factors = tuple(as_factors(np.array(table)[:, list(position)]) for table in self.factors)
        return Structure(tuple(g for g in groups if g.attributes), self.combine, factors)

    def shifts(self, contexts: Sequence[Column]) -> np.ndarray | float:
        """The factor on each weight for each query, `(queries, attributes)`."""
        shifts: np.ndarray | float = 1.0
        for factors, places in zip(self.factors, contexts, strict=True):
            # A query that gives no known level shifts nothing.
            table = np.pad(np.array(factors), ((0, 2), (0, 0)), constant_values=1.0)
            level = places.values.astype(np.int64)
            fraction = (places.values - level)[:, None]
            shifts = shifts * (table[level] + fraction * (table[level + 1] - table[level]))
        return shifts

    def similarity(self, local: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """One similarity for each row of `local` and `weights`, both `(pairs, attributes)`."""
        loss, weight = self._group_losses(local, weights)
        if self.adds_up:
            mean = np.maximum(1 - _ratio(loss.sum(axis=1), weight.sum(axis=1)), 0)
            return np.sqrt(mean) if self.combine == "euclidean" else mean
        kept = np.maximum(1 - _ratio(loss, weight.max(axis=1, keepdims=True)), 0)
        return kept.min(axis=1) if self.combine == "weakest" else kept.prod(axis=1)

    def totals(self, weights: np.ndarray) -> np.ndarray:
        """For each row of `weights`, the distance at a similarity of 0, as in `kernels.py`."""
        weight = self.group_weights(weights)
        return weight.sum(axis=1) if self.adds_up else weight.max(axis=1)

    def similarity_of_one(self, local: list[float], weights: list[float]) -> float:
        """For one pair, whose `local` is NaN where the query gives nothing."""
        if not self.is_linear:
            given = ~np.isnan([local])
            return self.similarity(np.where(given, local, 1), given * weights).item()
        loss = total = 0.0  # NumPy's calls would take thirty times as long
        for similarity, weight in zip(local, weights, strict=True):
            if similarity == similarity:
                loss += weight * (1 - similarity)
                total += weight
        return 1 - loss / (total or 1)

    def group_weights(self, weights: np.ndarray) -> np.ndarray:
        """The most that each of `all_groups` can lose, `(queries, groups)`."""
        groups = self.all_groups(weights.shape[1])
        return np.column_stack([_within(group, weights, weights) for group in groups])

    def group_similarities(self, local: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """What each of `all_groups` scores, `(pairs, groups)`; NaN where it has no weight."""
        loss, weight = self._group_losses(local, weights)
        whole = weight if self.adds_up else weight.max(axis=1, keepdims=True)
        kept = np.where(weight > 0, np.maximum(1 - _ratio(loss, whole), 0), np.nan)
        return np.sqrt(kept) if self.combine == "euclidean" else kept

    def contributions(self, local: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The similarity, shared out among the attributes that decide it.

        Groups share it by the weight that they have not lost, but the weakest takes it all. Within
        a group, attributes share by weight × similarity, but the best takes it all.
        """
        loss, weight = self._group_losses(local, weights)
        if self.combine == "weakest":
            of_groups = _only_at(np.where(weight > 0, loss, -1).argmax(axis=1), loss.shape)
        else:
            of_groups = _shares(weight - loss, instead=weight)
        local_losses = self._losses(local, weights)
        shares = np.zeros(local.shape)
        for number, group in enumerate(self.all_groups(local.shape[1])):
            members = list(group.attributes)
            own_weights = weights[:, members]
            own_losses = local_losses[:, members]
            if group.combine == "best":
                best = np.where(own_weights > 0, own_losses, np.inf).argmin(axis=1)
                within = _only_at(best, own_losses.shape)
            else:
                within = _shares(own_weights - own_losses, instead=own_weights)
            shares[:, members] = of_groups[:, [number]] * within
        return shares * self.similarity(local, weights)[:, None]

    def sensitivities(self, local: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """How much of a small rise in each attribute's loss reaches the total."""
        loss, weight = self._group_losses(local, weights)
        of_groups = np.ones(loss.shape)
        if self.combine == "weakest":
            of_groups = _only_at(loss.argmax(axis=1), loss.shape)
        elif self.combine == "product":
            kept = np.maximum(1 - _ratio(loss, weight.max(axis=1, keepdims=True)), 1e-9)
            of_groups = kept.prod(axis=1, keepdims=True) / kept
        local_losses = self._losses(local, weights)
        reaching = np.zeros(local.shape)
        for number, group in enumerate(self.all_groups(local.shape[1])):
            members = list(group.attributes)
            counts = local_losses[:, members] <= loss[:, [number]]
            reaching[:, members] = of_groups[:, [number]] * counts
        return reaching

    def _losses(self, local: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return weights * (1 - (local**2 if self.combine == "euclidean" else local))

    def _group_losses(
        self, local: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each group's loss and its weight, both `(pairs, groups)`."""
        losses = self._losses(local, weights)
        groups = self.all_groups(local.shape[1])
        loss = np.column_stack([_within(group, losses, weights) for group in groups])
        return loss, self.group_weights(weights)


def as_factors(table: np.ndarray) -> Factors:
    return tuple(map(tuple, table.tolist()))


def _within(group: Group, losses: np.ndarray, weights: np.ndarray) -> np.ndarray:
    members = list(group.attributes)
    if group.combine == "sum":
        return losses[:, members].sum(axis=1)
    least = np.where(weights[:, members] > 0, losses[:, members], np.inf).min(axis=1)
    return np.where(np.isinf(least), 0.0, least)


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)


def _shares(amounts: np.ndarray, instead: np.ndarray) -> np.ndarray:
    amounts = np.maximum(amounts, 0)
    amounts = np.where(amounts.any(axis=1, keepdims=True), amounts, instead)
    return _ratio(amounts, amounts.sum(axis=1, keepdims=True))


def _only_at(columns: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return (np.arange(shape[1]) == columns[:, None]).astype(float)
