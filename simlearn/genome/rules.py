"""Which parts of a structure evolution may add, so that all that was stated keeps its meaning."""

from collections.abc import Hashable, Sequence
from typing import Any

from simlearn.genome.material import Material
from simlearn_filters import AttributeKnowledge, Expert, Reflexivity, Symmetry
from simlearn_filters.knowledge import Weight

_NOTHING = AttributeKnowledge()


class Rules:
    """What the knowledge and the filters leave open. With `searching` off, that is nothing."""

    def __init__(self, material: Material, filters: Sequence[Any], searching: bool) -> None:
        self.searching = searching
        self.stated = material.knowledge.structure
        self._kinds = material.knowledge.attributes | material.query_knowledge
        experts = [one.knowledge for one in filters if isinstance(one, Expert)]
        self._claims = {name: known for e in experts for name, known in e.attributes.items()}
        self._ordered = {name for e in experts for order in e.weights.order for name in order}
        weights = [known.weight for known in self._claims.values()]
        weights += [merit.weight for expert in experts for merit in expert.structure.merits]
        # A share of the total holds for every query only in a sum that no context shifts.
        self._shares_stated = any(_bounds(weight) and not _is_zero(weight) for weight in weights)
        columns = material.schema.columns
        self._symmetric = {
            str(name) for one in filters if isinstance(one, Symmetry) for name in one.names(columns)
        }
        self._symmetric |= {name for name, k in self._claims.items() if k.shape == "symmetric"}
        self.symmetric = self._symmetric >= set(map(str, columns))
        self.reflexive = self.stated.reflexive or any(isinstance(f, Reflexivity) for f in filters)
        if self.symmetric and (self.stated.merits or self.stated.contexts):
            raise ValueError("a symmetric measure has no merits or contexts, and some are stated")
        if self.reflexive and self.stated.merits:
            raise ValueError("with a merit, equal cases do not score 1: drop it, or Reflexivity")

    def allows(self, part: str) -> bool:
        """Whether evolution may add any of these: one of the names in `structure.forbid`."""
        ruled_out = set(map(str, self.stated.forbid))
        if self.symmetric:
            ruled_out |= {"merits", "contexts"}
        if self.reflexive:
            ruled_out.add("merits")
        if self._shares_stated:
            ruled_out |= {"shifts", "groups"}
        if "contexts" in ruled_out:
            ruled_out.add("shifts")
        if "groups" in ruled_out:
            ruled_out |= {"best", "weakest", "product"}
        return self.searching and part not in ruled_out

    def is_mentioned(self, column: Hashable) -> bool:
        return str(column) in self._claims or str(column) in self._ordered

    def has_no_weight(self, column: Hashable) -> bool:
        return _is_zero(self._claim(column).weight)

    def is_symmetric(self, column: Hashable) -> bool:
        return str(column) in self._symmetric

    def may_be_ratio(self, column: Hashable) -> bool:
        settled = self._kind(column).scale or self._claim(column).has_values
        return self._open("ratios", "ratio", column) and not settled

    def may_be_compared_otherwise(self, column: Hashable) -> bool:
        settled = self._claim(column).has_values or self._weight_is_stated(column)
        return self._open("comparisons", "comparisons", column) and not settled

    def may_have_merit(self, column: Hashable) -> bool:
        claim = self._claim(column)
        settled = claim.shape or claim.has_values or self._weight_is_stated(column)
        return self._open("merits", "merit", column) and not (settled or self.is_symmetric(column))

    def may_be_context(self, column: Hashable) -> bool:
        return self._open("contexts", "context", column) and self._kind(column).kind != "ignore"

    def may_be_shifted(self, column: Hashable) -> bool:
        settled = str(column) in self._ordered or self.is_symmetric(column)
        return "shift" not in self._kind(column).forbid and not settled

    def may_be_grouped(self, column: Hashable) -> bool:
        return self._open("groups", "group", column)

    def _open(self, part: str, of_attribute: str, column: Hashable) -> bool:
        forbidden = of_attribute in self._kind(column).forbid or self.has_no_weight(column)
        return self.allows(part) and not forbidden

    def _weight_is_stated(self, column: Hashable) -> bool:
        return _bounds(self._claim(column).weight) or str(column) in self._ordered

    def _kind(self, column: Hashable) -> AttributeKnowledge:
        return self._kinds.get(str(column), _NOTHING)

    def _claim(self, column: Hashable) -> AttributeKnowledge:
        return self._claims.get(str(column), _NOTHING)


def _bounds(weight: Weight | None) -> bool:
    return weight is not None and (weight.value is not None or weight.min > 0 or weight.max < 1)


def _is_zero(weight: Weight | None) -> bool:
    return weight is not None and 0 in (weight.value, weight.max)
