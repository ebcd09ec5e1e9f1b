"""The knowledge file: what an expert knows about a measure before it is learned."""

import math
import os
import tomllib
from collections import Counter
from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from simlearn.base.decoding import decode
from simlearn.base.wording import faults

FORMAT_VERSION = 2
MOST_BYTES = 16 * 2**20

Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Value = bool | int | float | str | datetime | date | list[str] | list[float]
Kind = Literal[
    "number",
    "symbol",
    "ordinal",
    "cyclic",
    "date",
    "taxonomy",
    "set",
    "text",
    "vector",
    "place",
    "ignore",
]
TextMetric = Literal[
    "dice", "jaccard", "cosine", "query_share", "case_share", "rarest", "edit", "jaro_winkler"
]
Shape = Literal["peak", "symmetric", "less_is_better", "more_is_better", "free"]

# The options that only some kinds have. Without `kind`, the narrowest option's first is meant.
KIND_OPTIONS: dict[str, tuple[Kind, ...]] = {
    "period": ("cyclic",),
    "order": ("ordinal", "cyclic"),
    "tree": ("taxonomy", "set"),
    "ancestors_match": ("taxonomy", "set"),
    "scale": ("number",),
    "shift": ("number",),
    "linear_below": ("number",),
    "separator": ("set",),
    "overlap": ("set",),
    "partners": ("set",),
    "join": ("set",),
    "metric": ("text",),
    "ngram": ("text",),
    "verbatim": ("text",),
    "tokens": ("text",),
    "distance": ("vector",),
    "first": ("place",),
    "longitude": ("place",),
}


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _Range(_Entry):
    confidence: Share = 1.0
    min: Share = 0.0
    max: Share = 1.0

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min {self.min} is above max {self.max}")
        return self


class Weight(_Range):
    """An attribute's share of the total weight: an estimate, bounds, or a hint."""

    value: Share | None = None
    hint: Share | None = None

    @model_validator(mode="after")
    def _confident_of_something(self) -> Self:
        if self.confidence < 1 and self.value is None:
            raise ValueError("confidence needs a value")
        return self


def _as_weight(weight: Any) -> Any:
    return {"value": weight} if isinstance(weight, int | float) else weight


class Estimate(_Range):
    """The similarity at one place of a local measure: an estimate or bounds."""

    difference: float | None = None
    ratio: Annotated[float, Field(gt=0)] | None = None
    query: Value | None = None
    case: Value | None = None
    node: str | None = None
    similarity: Share | None = None

    @property
    def position(self) -> float | None:
        """The place on a curve, where it is given as a number."""
        return self.difference if self.ratio is None else math.log(self.ratio)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        places = [self.difference, self.ratio, self.query, self.node]
        if sum(p is not None for p in places) != 1 or (self.query is None) != (self.case is None):
            raise ValueError("give one of: difference, ratio, node, or both query and case")
        if self.similarity is None and not {"min", "max"} & self.model_fields_set:
            raise ValueError("give similarity, min or max")
        if self.confidence < 1 and self.similarity is None:
            raise ValueError("confidence needs a similarity; min and max always hold")
        return self


class Closer(_Entry):
    """`case` is closer to `query` than the value `than` is."""

    query: Value
    case: Value
    than: Value


class AttributeKnowledge(_Entry):
    """What is known of one column: an `[attributes.NAME]` table of a knowledge file.

    Parameters
    ----------
    kind : str, optional
        How the values are compared. An option of one kind implies it.
    scale, shift : optional
        For a number: "log" compares (case + shift) / (query + shift).
    linear_below : float, optional
        Below this, the logarithm goes on as a straight line, so that no value is refused.
    order, period : optional
        An ordinal's or a cycle's values in order, or a cyclic number's period.
    tree, ancestors_match : optional
        A taxonomy as parent → children, and whether a value scores 1 against its ancestors.
    separator, overlap, partners, join : optional
        For a set: what divides its items in text, and how they are matched.
    metric, ngram, verbatim, tokens : optional
        For text: how it is compared.
    distance : "cosine" or "euclidean", optional
        For a vector.
    first, longitude : optional
        For a place: which of a pair comes first, or the column of longitudes.
    shape : str, optional
        "peak", "symmetric", "less_is_better", "more_is_better" or "free".
    weight : float or dict, optional
        Its share of the total, or `value`, `confidence`, `min`, `max` and `hint`.
    estimates, bounds, hints : list of dict
        Similarities at places of the curve or table: with a confidence, as a range, or as a start
        for the search.
    closer : list of dict
        For its `query`, the `case` scores at least as much as the value `than`.
    missing : float, optional
        The similarity of a case that lacks the value.
    fixed : bool
        The local measure is exactly the estimates.
    effort : float
        A factor on how often the attribute is mutated.
    forbid : list of str
        The parts of a structure that this column must not get.
    """

    kind: Kind | None = None
    scale: Literal["linear", "log"] | None = None
    shift: float | None = None
    linear_below: Annotated[float, Field(gt=0)] | None = None
    order: list[bool | int | float | str] | None = None
    period: Annotated[float, Field(gt=0)] | None = None
    tree: dict[str, list[int | str]] | None = None
    ancestors_match: bool | None = None
    separator: Annotated[str, Field(min_length=1)] | None = None
    overlap: Literal["coverage", "jaccard"] | None = None
    partners: Literal["query", "case", "larger", "all"] | None = None
    join: Literal["mean", "max", "min"] | None = None
    metric: TextMetric | None = None
    ngram: Annotated[int, Field(gt=0)] | None = None
    verbatim: bool | None = None
    tokens: Literal["words", "trigrams", "digits", "codes", "phrases"] | None = None
    distance: Literal["cosine", "euclidean"] | None = None
    first: Literal["longitude", "latitude"] | None = None
    longitude: str | int | None = None
    shape: Shape | None = None
    weight: Weight | None = None
    estimates: list[Estimate] = []
    bounds: list[Estimate] = []
    hints: list[Estimate] = []
    closer: list[Closer] = []
    missing: Share | None = None
    fixed: bool = False
    effort: Annotated[float, Field(gt=0, le=1000)] = 1.0
    forbid: list[Literal["ratio", "comparisons", "merit", "context", "shift", "group"]] = []

    @property
    def has_values(self) -> bool:
        """Whether it says anything about particular places of the curve or table."""
        return bool(self.estimates or self.bounds or self.hints or self.closer or self.fixed)

    @property
    def has_claims(self) -> bool:
        """Whether it says anything about similarities or the weight."""
        return bool(self.has_values or self.shape or self.weight or self.missing is not None)

    @property
    def options(self) -> dict[str, Any]:
        """The settings that belong to the attribute's kind."""
        return self.model_dump(include=set(KIND_OPTIONS), exclude_none=True)

    @property
    def stated_kind(self) -> Kind | None:
        """The kind, whether named or implied by an option."""
        fitting = [kinds for name, kinds in KIND_OPTIONS.items() if name in self.options]
        return self.kind or min(fitting, key=len, default=(None,))[0]

    @field_validator("weight", mode="before")
    @classmethod
    def _bare_number(cls, weight: Any) -> Any:
        return _as_weight(weight)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in self.options:
            if self.stated_kind not in (*KIND_OPTIONS[name], "ignore"):
                raise ValueError(f"{name} is not an option of the kind {self.stated_kind!r}")
        if self.scale != "log":
            entries = self.estimates + self.bounds + self.hints
            if self.linear_below:
                raise ValueError('linear_below needs scale = "log"')
            if self.shift is not None or any(entry.ratio for entry in entries):
                raise ValueError('shift and ratio need scale = "log"')
        elif any(e.difference is not None for e in self.estimates + self.bounds + self.hints):
            raise ValueError("on a log scale, give ratio (case / query) in place of difference")
        if any(hint.similarity is None or hint.min > 0 or hint.max < 1 for hint in self.hints):
            raise ValueError("each of the hints needs a similarity; min and max belong in bounds")
        return self


class WeightKnowledge(_Entry):
    """The `[weights]` table. In each list, an earlier attribute weighs at least as much."""

    order: list[list[str]] = []


class MeritValue(_Range):
    """What one value of the case is worth: an estimate or bounds. `query` picks the row."""

    case: Value
    query: Value | None = None
    similarity: Share | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.similarity is None and not {"min", "max"} & self.model_fields_set:
            raise ValueError("give similarity, min or max")
        return self


def merit_name(of: str | int, by: str | int | None = None) -> str:
    return f"{of} (merit)" if by is None else f"{of} (merit by {by})"


class MeritKnowledge(_Entry):
    """The cases have a merit `of` this column, whose curve or table the query's `by` selects."""

    of: str
    by: str | None = None
    weight: Weight | None = None
    shape: Literal["less_is_better", "more_is_better"] | None = None
    estimates: list[MeritValue] = []

    @property
    def name(self) -> str:
        return merit_name(self.of, self.by)

    @field_validator("weight", mode="before")
    @classmethod
    def _bare_number(cls, weight: Any) -> Any:
        return _as_weight(weight)

    @model_validator(mode="after")
    def _rows_exist(self) -> Self:
        if self.by is None and any(entry.query is not None for entry in self.estimates):
            raise ValueError("an estimate has a query only if the merit has `by`")
        return self


class ContextKnowledge(_Entry):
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


class GroupKnowledge(_Entry):
    attributes: Annotated[list[str], Field(min_length=1)]
    combine: Literal["sum", "best"] = "sum"


class StructureKnowledge(_Entry):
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


class Knowledge(_Entry):
    """Partial knowledge of a measure, with the same keys as a knowledge file.

    Parameters
    ----------
    version : int
        Of the format.
    must_have : str, or a list of them
        Conditions that every retrieved case meets, such as `"beds >= query.persons"`.
    attributes : dict
        By column, the keys of `AttributeKnowledge`.
    weights : dict
        `order`, lists of columns in which an earlier one weighs at least as much as a later.
    structure : dict
        What is stated (`combine`, `groups`, `merits`, `contexts`) or ruled out (`forbid`,
        `reflexive`).

    Examples
    --------
    >>> Knowledge(attributes={"hour": {"kind": "cyclic", "period": 24}}).kinds
    {'hour': 'cyclic'}
    """

    version: int = FORMAT_VERSION
    must_have: list[str] = []
    attributes: dict[str, AttributeKnowledge] = {}
    weights: WeightKnowledge = WeightKnowledge()
    structure: StructureKnowledge = StructureKnowledge()

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of each attribute for which one is stated."""
        return {name: a.stated_kind for name, a in self.attributes.items() if a.stated_kind}

    def kinds_only(self) -> "Knowledge":
        """The kinds, the must-haves and the structure, without any similarities or weights."""
        kept = {
            name: {"kind": known.kind, "forbid": known.forbid, **known.options}
            for name, known in self.attributes.items()
        }
        structure = self.structure.without_values()
        return Knowledge.model_validate(
            {"must_have": self.must_have, "attributes": kept, "structure": structure}
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Knowledge":
        """Read a TOML knowledge file.

        Parameters
        ----------
        path : path
        """
        return cls.of(read_toml(path), str(path))

    @classmethod
    def of(cls, knowledge: Any, source: str = "knowledge") -> "Knowledge":
        """Knowledge from any form in which it may be given.

        Parameters
        ----------
        knowledge : Knowledge, dict, path or None
            A dict has a file's keys, and None states nothing.
        source : str
            What to call it in an error.
        """
        if isinstance(knowledge, str | os.PathLike):
            return cls.load(knowledge)
        try:
            return cls.model_validate({} if knowledge is None else knowledge)
        except ValidationError as error:
            raise ValueError(f"{source}: {faults(error)}") from None

    @field_validator("must_have", mode="before")
    @classmethod
    def _bare_condition(cls, conditions: Any) -> Any:
        return [conditions] if isinstance(conditions, str) else conditions

    @field_validator("version")
    @classmethod
    def _not_newer(cls, version: int) -> int:
        if version > FORMAT_VERSION:
            raise ValueError(f"format {version} is newer than this simlearn reads; upgrade it")
        return version


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The tables of a TOML file, as an editor on any system may have saved it."""
    with open(path, "rb") as file:
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise ValueError(f"{path}: a TOML file holds at most {MOST_BYTES >> 20} MiB")
    if (decoded := decode(data)) is None:
        raise ValueError(f"{path} is not a text file")
    try:
        return tomllib.loads(decoded[0])
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None
