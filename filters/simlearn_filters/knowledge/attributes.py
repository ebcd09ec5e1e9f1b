"""What is known of one column: its kind, its local measure and its weight."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from simlearn_filters.knowledge.entries import Entry, Range, Share, Value, WeightOrShare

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


class Estimate(Range):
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
        is_half_a_pair = (self.query is None) != (self.case is None)
        if sum(place is not None for place in places) != 1 or is_half_a_pair:
            raise ValueError("give one of: difference, ratio, node, or both query and case")
        self._check_says_something(self.similarity)
        return self


class Closer(Entry):
    """`case` is closer to `query` than the value `than` is."""

    query: Value
    case: Value
    than: Value


class AttributeKnowledge(Entry):
    """What is known of one column: an `[attributes.NAME]` table of a knowledge file.

    Parameters
    ----------
    kind : str, optional
        How the values are compared. An option of one kind implies it.
    unit : str, optional
        That of the numbers stated here, such as "kg". The column must be in it too.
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
    unit: Annotated[str, Field(min_length=1)] | None = None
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
    weight: WeightOrShare | None = None
    estimates: list[Estimate] = []
    bounds: list[Estimate] = []
    hints: list[Estimate] = []
    closer: list[Closer] = []
    missing: Share | None = None
    fixed: bool = False
    effort: Annotated[float, Field(gt=0, le=1000)] = 1.0
    forbid: list[Literal["ratio", "comparisons", "merit", "context", "shift", "group"]] = []

    @property
    def similarities(self) -> list[Estimate]:
        """The estimates, bounds and hints."""
        return self.estimates + self.bounds + self.hints

    @property
    def has_values(self) -> bool:
        """Whether it says anything about particular places of the curve or table."""
        return bool(self.similarities or self.closer or self.fixed)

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

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in self.options:
            if self.stated_kind not in (*KIND_OPTIONS[name], "ignore"):
                raise ValueError(f"{name} is not an option of the kind {self.stated_kind!r}")
        if self.unit == "%":
            raise ValueError("percentages are shares, such as 0.45 for 45%, and take no unit")
        if self.scale != "log":
            if self.linear_below:
                raise ValueError('linear_below needs scale = "log"')
            if self.shift is not None or any(entry.ratio for entry in self.similarities):
                raise ValueError('shift and ratio need scale = "log"')
        elif any(entry.difference is not None for entry in self.similarities):
            raise ValueError("on a log scale, give ratio (case / query) in place of difference")
        if any(hint.similarity is None or hint.min > 0 or hint.max < 1 for hint in self.hints):
            raise ValueError("each of the hints needs a similarity; min and max belong in bounds")
        return self
