"""What is known of a measure's structure: its merits, contexts and groups."""

from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from simlearn_filters.knowledge.entries import Entry, Range, Share, Value, WeightOrShare


class MeritValue(Range):
    """What one value of the case is worth: an estimate or bounds. `query` picks the row."""

    case: Value
    query: Value | None = None
    similarity: Share | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        self._check_says_something(self.similarity)
        return self


def merit_name(of: str | int, by: str | int | None = None) -> str:
    return f"{of} (merit)" if by is None else f"{of} (merit by {by})"


class MeritKnowledge(Entry):
    """The cases have a merit `of` this column, whose curve or table the query's `by` selects."""

    of: str
    by: str | None = None
    weight: WeightOrShare | None = None
    shape: Literal["less_is_better", "more_is_better"] | None = None
    estimates: list[MeritValue] = []

    @property
    def name(self) -> str:
        return merit_name(self.of, self.by)

    @model_validator(mode="after")
    def _rows_exist(self) -> Self:
        if self.by is None and any(entry.query is not None for entry in self.estimates):
            raise ValueError("an estimate has a query only if the merit has `by`")
        return self


class ContextKnowledge(Entry):
    """A column of the query that shifts the weights: of these `attributes`, or by these `factors`.

    `factors` go by attribute, and then by the column's value. Those left out are 1.
    """

    column: str
    attributes: list[str] | None = None
    factors: dict[str, dict[str | float, Annotated[float, Field(ge=0, le=1000)]]] = {}

    @model_validator(mode="after")
    def _stated_or_learned(self) -> Self:
        if self.factors and self.attributes is not None:
            raise ValueError("give the factors, or the attributes whose factors are to be learned")
        return self


class GroupKnowledge(Entry):
    attributes: Annotated[list[str], Field(min_length=1)]
    combine: Literal["sum", "best"] = "sum"


class StructureKnowledge(Entry):
    """The `[structure]` table. What it neither states nor forbids is left to evolution."""

    combine: Literal["sum", "weakest", "product", "euclidean"] | None = None
    groups: list[GroupKnowledge] = []
    merits: list[MeritKnowledge] = []
    contexts: list[ContextKnowledge] = []
    forbid: list[
        Literal[
            "ratios", "comparisons", "merits", "contexts", "groups", "best", "weakest", "product"
        ]
    ] = []
    reflexive: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether a weighted sum of comparisons obeys it."""
        return self.combine in (None, "sum") and not (self.groups or self.merits or self.contexts)

    def without_values(self) -> Self:
        merits = [MeritKnowledge(of=merit.of, by=merit.by) for merit in self.merits]
        return self.model_copy(update={"merits": merits})

    def without_columns(self, columns: set[str]) -> Self:
        """Without the merits, the members of groups and the factors of these columns."""
        gone = columns | {merit.name for merit in self.merits if merit.of in columns}
        groups = [
            group.model_copy(update={"attributes": kept})
            for group in self.groups
            if (kept := [name for name in group.attributes if name not in gone])
        ]
        contexts = []
        for context in self.contexts:
            factors = {name: own for name, own in context.factors.items() if name not in gone}
            shifted = context.attributes and [a for a in context.attributes if a not in gone]
            if context.column not in gone and (factors or not context.factors):
                update = {"factors": factors, "attributes": shifted}
                contexts.append(context.model_copy(update=update))
        merits = [merit for merit in self.merits if not {merit.of, merit.by} & gone]
        return self.model_copy(update={"groups": groups, "merits": merits, "contexts": contexts})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        lists = {
            "groups": [name for group in self.groups for name in group.attributes],
            "merits": [merit.name for merit in self.merits],
            "contexts": [context.column for context in self.contexts],
        }
        for key, names in lists.items():
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"{twice[0]!r} stands twice among the {key}")
        if self.combine in self.forbid:
            raise ValueError(f"{self.combine!r} is both stated and forbidden")
        if self.reflexive and self.merits:
            raise ValueError("with a merit, equal cases do not score 1: drop it, or `reflexive`")
        return self
