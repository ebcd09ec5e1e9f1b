"""The bodies of requests. The attributes inside them are checked by `Fields`."""

from typing import Annotated, Any, Literal, NotRequired, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, model_validator, with_config
from typing_extensions import TypeAliasType, TypedDict

from simlearn.service.refusals import LONGEST_LABEL, MOST_IN_A_BATCH, MOST_K
from simlearn.service.values import Label

# OpenAPI's entries of these two names are replaced by the store's own attributes.
Query = TypeAliasType("Query", dict[str, Any])
Case = TypeAliasType("Case", dict[str, Any])

USUAL_K = 10
K = Annotated[int, Field(ge=1, le=MOST_K)]
Share = Annotated[float, Field(ge=0, le=1)]
Number = Annotated[int, Field(ge=1, lt=2**63)]
Judge = Annotated[str, Field(min_length=1, max_length=LONGEST_LABEL, pattern=r"\S")]
_BATCH: Any = Field(min_length=1, max_length=MOST_IN_A_BATCH)
Labels = Annotated[list[Label], Field(max_length=MOST_IN_A_BATCH)]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    def _need_one_of(self, *names: str) -> None:
        if sum(getattr(self, name) is not None for name in names) != 1:
            raise ValueError(f"give exactly one of {', '.join(names)}")


class Asking(_Body):
    query: Query | None = None
    queries: Annotated[list[Query], _BATCH] | None = None

    @model_validator(mode="after")
    def _one_or_many(self) -> Self:
        self._need_one_of("query", "queries")
        return self


class Retrieval(Asking):
    k: K = USUAL_K
    where: str | None = Field(None, description="A condition, such as `price <= query.price`")
    exclude: Labels | None = None
    min_similarity: Share | None = None
    weights: dict[str, float] | None = Field(None, description="Factors on the weights, by column")
    details: bool = Field(default=False, description="Add each case's values")
    explain: bool = Field(default=False, description="Add what each attribute contributes")


@with_config(_Body.model_config)
class _PlainRetrieval(TypedDict):
    query: dict[str, Any]
    k: NotRequired[K]


read_plain_retrieval = TypeAdapter(_PlainRetrieval).validator.validate_json


class Matching(Asking):
    k: K = Field(USUAL_K, description="The most for one query")
    cases: Annotated[list[Label], _BATCH] | None = Field(
        None, description="Judge just these, whether they match or not"
    )


class Prediction(Asking):
    explain: bool = Field(default=False, description="Add the cases behind each prediction")


class Cases(_Body):
    cases: Annotated[dict[str, Case], _BATCH] = Field(description="By their labels")


class Shown(_Body):
    """One case of a choice."""

    case: Label
    chosen: bool = False
    available: bool = True
    position: Annotated[int, Field(ge=1, le=2**31)] | None = None


class Preference(_Body):
    better: Label
    worse: Label


class Feedback(_Body):
    """One judgement for one query, in one of the six forms."""

    query: Query | None = None
    query_case: Label | None = Field(None, description="The label of a case that is the query")
    ranking: Annotated[list[Label | Labels], _BATCH] | None = Field(
        None, description="Best first; a list within it holds cases that tie"
    )
    utilities: Annotated[dict[str, float], _BATCH] | None = None
    preference: Preference | None = None
    choices: Annotated[list[Shown], _BATCH] | None = None
    matches: Annotated[dict[str, bool], _BATCH] | None = None
    none_fits: Annotated[list[Label], _BATCH] | None = None
    cases: dict[str, Case] = Field(
        {}, description="The values that the judge saw, by label, if the cases may have changed"
    )
    judge: Judge | None = None
    weight: Annotated[float, Field(ge=0, le=1000)] = 1.0

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        self._need_one_of("query", "query_case")
        self._need_one_of("ranking", "utilities", "preference", "choices", "matches", "none_fits")
        return self


class Feedbacks(_Body):
    feedback: Annotated[list[Feedback], _BATCH]


class Question(_Body):
    form: Literal["ranking", "pair"] = "ranking"
    length: Annotated[int, Field(ge=2, le=10)] = 5
    query: Query | None = Field(None, description="By default, the most instructive one")
    exclude: Labels = []


class Learning(_Body):
    go_live: bool = Field(default=True, description="Let the new measure go live if it is better")


class Correction(_Body):
    """A weight, or the similarity at one place, with the keys of a knowledge file."""

    attribute: str
    weight: Share | None = None
    similarity: Share | None = None
    difference: float | None = None
    ratio: Annotated[float, Field(gt=0)] | None = None
    query: str | float | None = None
    case: str | float | None = None
    node: str | None = None
    confidence: Share = 0.8
    overrule: bool = Field(default=False, description="Drop earlier knowledge of this attribute")
    judge: Judge | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        self._need_one_of("weight", "similarity")
        self._need_one_of("weight", "difference", "ratio", "case", "node")
        if self.query is not None and self.case is None:
            raise ValueError("give the case as well as the query")
        return self


class GoingLive(_Body):
    measure: Number
    replacing: Number | None = Field(None, description="Refuse if this is no longer the live one")


class Part(BaseModel):
    attribute: str
    query: Any
    case: Any
    similarity: float | None
    weight: float
    contribution: float


class Result(BaseModel):
    case: Label
    similarity: float
    values: Case | None = None
    explanation: list[Part] | None = None


class Retrieved(BaseModel):
    measure: int = Field(description="The number of the measure that answered")
    results: list[Result] | list[list[Result]] = Field(description="A list each for `queries`")


class Refused(BaseModel):
    detail: str
    field: str | None = Field(description="The part of the request that is at fault")
