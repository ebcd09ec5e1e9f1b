"""The knowledge file: what an expert knows about a measure before it is learned."""

import math
import os
import tomllib
from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from simlearn.base.decoding import decode
from simlearn.base.wording import faults

FORMAT_VERSION = 1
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
    "dice", "jaccard", "cosine", "query_share", "case_share", "edit", "jaro_winkler"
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
    """One `[attributes.NAME]` table."""

    kind: Kind | None = None
    scale: Literal["linear", "log"] | None = None
    shift: float | None = None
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
    tokens: Literal["words", "trigrams", "digits", "codes"] | None = None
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
        return {"value": weight} if isinstance(weight, int | float) else weight

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name in self.options:
            if self.stated_kind not in (*KIND_OPTIONS[name], "ignore"):
                raise ValueError(f"{name} is not an option of the kind {self.stated_kind!r}")
        if self.scale != "log":
            entries = self.estimates + self.bounds + self.hints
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


class Knowledge(_Entry):
    """Partial knowledge of a measure, with the same keys as a knowledge file.

    Examples
    --------
    >>> Knowledge(attributes={"hour": {"kind": "cyclic", "period": 24}}).kinds
    {'hour': 'cyclic'}
    """

    version: int = FORMAT_VERSION
    attributes: dict[str, AttributeKnowledge] = {}
    weights: WeightKnowledge = WeightKnowledge()

    @property
    def kinds(self) -> dict[str, str]:
        """The kind of each attribute for which one is stated."""
        return {name: a.stated_kind for name, a in self.attributes.items() if a.stated_kind}

    def kinds_only(self) -> "Knowledge":
        """How each attribute is compared, without any claim about similarities or weights."""
        kept = {name: {"kind": a.kind, **a.options} for name, a in self.attributes.items()}
        return Knowledge.model_validate({"attributes": kept})

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Knowledge":
        """Read a TOML knowledge file."""
        return cls.of(read_toml(path), str(path))

    @classmethod
    def of(cls, knowledge: Any, source: str = "knowledge") -> "Knowledge":
        """Accept a `Knowledge`, the path of a file, a dict with a file's keys, or None."""
        if isinstance(knowledge, str | os.PathLike):
            return cls.load(knowledge)
        try:
            return cls.model_validate({} if knowledge is None else knowledge)
        except ValidationError as error:
            raise ValueError(f"{source}: {faults(error)}") from None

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
