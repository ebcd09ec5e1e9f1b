"""What all tables of a knowledge file are made of."""

from datetime import date, datetime
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Value = bool | int | float | str | datetime | date | list[str] | list[float]


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Range(Entry):
    """How sure an estimate is, and bounds that hold whatever it says."""

    confidence: Share = 1.0
    min: Share = 0.0
    max: Share = 1.0

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min {self.min} is above max {self.max}")
        return self

    def _check_says_something(self, similarity: float | None) -> None:
        if similarity is None and not {"min", "max"} & self.model_fields_set:
            raise ValueError("give similarity, min or max")
        if similarity is None and self.confidence < 1:
            raise ValueError("confidence needs a similarity; min and max always hold")


class Weight(Range):
    """An attribute's share of the total weight: an estimate, bounds, or a hint."""

    value: Share | None = None
    hint: Share | None = None

    @model_validator(mode="after")
    def _confident_of_something(self) -> Self:
        if self.confidence < 1 and self.value is None:
            raise ValueError("confidence needs a value")
        return self


def _as_table(weight: object) -> object:
    return {"value": weight} if isinstance(weight, int | float) else weight


WeightOrShare = Annotated[Weight, BeforeValidator(_as_table)]
