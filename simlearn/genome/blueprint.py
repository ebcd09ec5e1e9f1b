"""A blueprint: which of a gene pool's attributes and contexts an individual has, and its groups."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from simlearn.structure.structure import Between, Group


class Blueprint(NamedTuple):
    """Attributes and contexts are positions in the pool. Each attribute is in one of the groups."""

    groups: tuple[Group, ...]
    combine: Between = "sum"
    contexts: tuple[int, ...] = ()

    @property
    def attributes(self) -> list[int]:
        return sorted(a for group in self.groups for a in group.attributes)

    @property
    def is_linear(self) -> bool:
        return self.combine == "sum" and all(group.combine == "sum" for group in self.groups)

    def group_of(self, attribute: int) -> int | None:
        found = (g for g, group in enumerate(self.groups) if attribute in group.attributes)
        return next(found, None)

    def without(self, attributes: Iterable[int]) -> Self:
        """Groups keep their places, even if they are then empty."""
        gone = set(attributes)
        groups = (
            Group(tuple(a for a in group.attributes if a not in gone), group.combine)
            for group in self.groups
        )
        return self._replace(groups=tuple(groups))

    def joining(self, attribute: int, group: int) -> Self:
        """With the attribute in this group, and in no other."""
        groups = list(self.without([attribute]).groups)
        groups[group] = Group((*groups[group].attributes, attribute), groups[group].combine)
        return self._replace(groups=tuple(groups))

    def with_group(self, group: Group) -> Self:
        """With one more group, whose attributes leave any other."""
        return self._replace(groups=(*self.without(group.attributes).groups, group))

    def renumbered(self, attributes: dict[int, int]) -> Self:
        """With other numbers for some attributes."""
        groups = (
            Group(tuple(attributes.get(a, a) for a in group.attributes), group.combine)
            for group in self.groups
        )
        return self._replace(groups=tuple(groups))

    @classmethod
    def from_json(cls, stored: list[Any]) -> Self:
        groups, combine, contexts = stored
        groups = tuple(Group(tuple(attributes), within) for attributes, within in groups)
        return cls(groups, combine, tuple(contexts))
