"""Merits: what a case is worth for a value of its own, whatever the query asks of that column."""

from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from simlearn.cases.kinds.attribute import Attribute, Column, Placement
from simlearn.cases.kinds.levels import Levels
from simlearn_filters.knowledge import merit_name


class Merit(Attribute):
    """A curve or a table over the levels `of` one column of the cases.

    With `by`, a column of the query selects the curve or table: there is a row for each of its
    levels, and a last one for a query that gives none of them. Only one of the two may be a number
    or a date. Gene 0 stands for a perfect value, and `grid` names the others.
    """

    kind = "merit"
    form = "merit"

    of: Levels
    by: Levels | None = None

    @model_validator(mode="after")
    def _one_blend(self) -> Self:
        if self.by and self.by.blends and self.of.blends:
            raise ValueError(
                f"{self.by.column!r} cannot select a merit of {self.of.column!r}, as both are "
                "numbers or dates; it can shift that merit's weight as a context"
            )
        return self

    @classmethod
    def over(cls, of: Levels, by: Levels | None = None) -> Self:
        """The merit with its usual name."""
        return cls(name=merit_name(of.column, by.column if by else None), of=of, by=by)

    @classmethod
    def from_column(cls, name: str | int, values: pd.Series, **options: Any) -> Self:
        raise ValueError(f"a merit is no kind of column: state it for {name!r} with `merit`")

    @property
    def column(self) -> str | int:
        return self.of.column

    @property
    def query_columns(self) -> tuple[str | int, ...]:
        return (self.by.column,) if self.by else ()

    @property
    def grid(self) -> np.ndarray:
        """The gene for each row of `by` and each level of `of`."""
        shape = (len(self.by) + 1 if self.by else 1, len(self.of))
        genes = 1 + np.arange(shape[0] * shape[1])
        # Genes that are blended must be neighbours.
        return genes.reshape(shape, order="F" if self.by and self.by.blends else "C")

    @property
    def equal(self) -> int:
        return 0

    @property
    def n_core(self) -> int:
        return 1 + self.grid.size

    @property
    def fallbacks(self) -> tuple[str, ...]:
        return ("missing",) if self.of.blends else ("unseen", "missing")

    def encode(self, values: pd.Series) -> Column:
        return self.of.encode(values)

    def encode_queries(self, queries: pd.DataFrame) -> Column:
        return self.by.encode_query(queries) if self.by else Column(np.zeros(len(queries)))

    def _place(self, query: Column, case: Column) -> Placement:
        row = np.nan_to_num(query.values)
        level = np.nan_to_num(case.values)
        unseen = level >= len(self.of)
        gene = self.grid[row.astype(np.int64), np.where(unseen, 0, level).astype(np.int64)]
        fraction = row % 1 + level % 1
        return Placement(np.where(unseen, self.n_core, gene), np.where(unseen, 0.0, fraction))

    def gene(self, query: Any, case: Any) -> int:
        """The gene nearest to a case's value, in the row that `query` selects, or the last."""
        row = -1 if query is None or self.by is None else self.by.nearest(query)
        return int(self.grid[row, self.of.nearest(case)])

    def default_core(self) -> np.ndarray:
        return np.append(1.0, np.full(self.grid.size, 0.5))

    def default_genes(self) -> np.ndarray:
        return np.append(self.default_core(), np.full(len(self.fallbacks), 0.5))

    def core_labels(self) -> list[str]:
        selectors = [""]
        if self.by:
            selectors = [f"{self.by.column} {label}, " for label in [*self.by.labels, "other"]]
        labels = np.full(self.n_core, "perfect", dtype=object)
        labels[self.grid] = [[f"{s}case {label}" for label in self.of.labels] for s in selectors]
        return labels.tolist()

    def to_record(self, core: np.ndarray) -> dict[str, Any]:
        settings = self.model_dump(mode="json", exclude_defaults=True)
        return {**settings, "similarities": core[self.grid].tolist()}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> tuple[Self, list[float]]:
        rows = np.array(record.pop("similarities"), dtype=object)
        merit = cls(**record)
        if rows.shape != merit.grid.shape:
            raise ValueError("expected {} rows of {} similarities".format(*merit.grid.shape))
        core = np.full(merit.n_core, 1.0, dtype=object)
        core[merit.grid] = rows
        return merit, core.tolist()
