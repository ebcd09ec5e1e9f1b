"""A measure as a formula: a schema, a structure and genes."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simlearn.cases.kinds import Attribute, Column
from simlearn.cases.schema import Encoded, Schema
from simlearn.structure.calibration import Calibration
from simlearn.structure.structure import Structure

DIGITS = 13  # of a similarity, so that those which differ only by rounding errors tie


class Breakdown(NamedTuple):
    """Matrices `(pairs, attributes)`."""

    local: np.ndarray  # the local similarities
    shares: np.ndarray  # of the weight, for the pair's query
    contributions: np.ndarray  # a row sums to the pair's similarity


class Weighted(NamedTuple):
    """An attribute with its weight, and the genes of its local measure."""

    attribute: Attribute
    weight: float
    genes: np.ndarray


def genes_of(attributes: Sequence[Weighted]) -> np.ndarray:
    """The genes of a formula with these attributes."""
    weights = [one.weight for one in attributes]
    return np.concatenate([weights, *(one.genes for one in attributes)])


class Formula:
    """All that decides a similarity. `Measure` adds what users do with one.

    Parameters
    ----------
    schema : Schema
        The attributes and the contexts.
    genes : array
        The attributes' weights, and then each one's similarities, in the schema's order.
    structure : Structure, optional
        How they combine; by default, as a weighted sum.
    calibration : Calibration, optional
        How its scores become the probability of a match.
    """

    def __init__(
        self,
        schema: Schema,
        genes: np.ndarray,
        structure: Structure | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        genes = np.array(genes, dtype=float)
        if genes.shape != (schema.n_genes,):
            raise ValueError(f"expected {schema.n_genes} genes, and got the shape {genes.shape}")
        weights = genes[: len(schema)]
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
            raise ValueError("weights must be finite, not negative, and not all 0")
        if weights.max() > 2 or abs(weights.sum() - 1) > 1e-9:
            weights /= weights.max()  # so that the sum is finite
            weights /= weights.sum()
        for a, attribute in enumerate(schema.attributes):
            local = genes[schema.rows(a)]
            if not ((local >= 0) & (local <= 1)).all() or local[attribute.equal] != 1:
                raise ValueError(
                    f"the similarities of {attribute.name!r} must be in [0, 1], and 1 when equal"
                )
        self._schema = schema
        self._genes = genes.tobytes()
        self._structure = structure or Structure()
        self._structure.check(schema)
        self._calibration = calibration

    @property
    def schema(self) -> Schema:
        """The attributes, the contexts and the must-haves."""
        return self._schema

    @property
    def structure(self) -> Structure:
        """How the local similarities combine."""
        return self._structure

    @property
    def calibration(self) -> Calibration | None:
        """The probability of a match and its threshold, if it has learned from matches."""
        return self._calibration

    @property
    def genes(self) -> np.ndarray:
        """The weights, then every local measure's similarities. Read-only."""
        return np.frombuffer(self._genes)

    @property
    def is_plain_sum(self) -> bool:
        """Whether it is a weighted sum of one comparison for each column."""
        attributes = self.schema.attributes
        compares_each_once = all(a.name == a.column and a.form != "merit" for a in attributes)
        return compares_each_once and self.structure.is_linear and not self.schema.contexts

    @property
    def weights(self) -> pd.Series:
        """Each column's share of the total weight, before any context shifts it."""
        columns = pd.Index(self.schema.columns, name="attribute")
        weights = self.schema.by_column(self.genes[None, : len(self.schema)])[0]
        return pd.Series(weights, columns, name="weight")

    @property
    def kinds(self) -> dict[Any, str]:
        """Each column's kind. One that is not compared, and only has merits, is a "merit"."""
        shared = {c: a.kind for a in self.schema.attributes for c in a.case_columns}
        return shared | {column: self.part(column)[0].kind for column in self.schema.columns}

    def part(self, name: Hashable) -> tuple[Attribute, np.ndarray]:
        """One attribute, and the genes of its local measure.

        Parameters
        ----------
        name : str or int
            One of `schema.names`, or a column, which stands for its first attribute.
        """
        a = self.schema.position(name)
        return self.schema.attributes[a], self.genes[self.schema.rows(a)]

    def local(self, name: Hashable) -> Callable[[Any, Any], Any]:
        """One attribute's similarity, as a function of (query values, case values).

        Values are in the user's units and labels, singly or in arrays that broadcast. The result
        is NaN where the query's value is missing. For a merit, the query's value is that of the
        column which selects it, if there is one.

        Parameters
        ----------
        name : str or int
            A column, or a merit such as `"price (merit)"`.
        """
        attribute, genes = self.part(name)

        def encode_asked(values: pd.Series) -> Column:
            if attribute.form != "merit":
                return attribute.encode(values)
            selector = attribute.query_columns or [None]
            return attribute.encode_queries(values.to_frame().set_axis(selector, axis=1))

        def similarity(query: Any, case: Any) -> Any:
            asked, query_rows = _encoded_cells(attribute, encode_asked, query)
            offered, case_rows = _encoded_cells(attribute, attribute.encode, case)
            query_rows, case_rows = np.broadcast_arrays(query_rows, case_rows)
            asked = asked[query_rows.ravel()]
            scores = attribute.place(asked, offered[case_rows.ravel()]).read(genes)
            return np.where(asked.missing, np.nan, scores).reshape(query_rows.shape)[()]

        return similarity

    def query_weights(self, queries: Encoded) -> np.ndarray:
        """The weights `(queries, attributes)`, shifted by contexts; 0 for what is not given.

        Parameters
        ----------
        queries : Encoded
            The rows as the schema has encoded them.
        """
        n = len(self.schema)
        return self.schema.given(queries) * self.genes[:n] * self.structure.shifts(queries[n:])

    def local_similarities(self, queries: Encoded, cases: Encoded) -> np.ndarray:
        """For each query and the case beside it, `(pairs, attributes)`.

        Parameters
        ----------
        queries, cases : Encoded
            The rows as the schema has encoded them, as many of one as of the other.
        """
        return np.column_stack(
            [
                attribute.place(queries[a], cases[a]).read(self.genes[self.schema.rows(a)])
                for a, attribute in enumerate(self.schema.attributes)
            ]
        )

    def pair_similarities(self, queries: Encoded, cases: Encoded) -> np.ndarray:
        """The similarity of each query to the case beside it.

        Parameters
        ----------
        queries, cases : Encoded
            The rows as the schema has encoded them, as many of one as of the other.
        """
        local = self.local_similarities(queries, cases)
        return self.structure.similarity(local, self.query_weights(queries)).round(DIGITS)

    def breakdown(self, queries: Encoded, cases: Encoded) -> Breakdown:
        """What each attribute adds to the similarity of each query to the case beside it.

        Parameters
        ----------
        queries, cases : Encoded
            The rows as the schema has encoded them, as many of one as of the other.
        """
        local = self.local_similarities(queries, cases)
        weights = self.query_weights(queries)
        # Where nothing that matters was asked for, every case scores 1.
        idle: np.ndarray = np.logical_not(weights.any(axis=1))
        weights[idle] = self.genes[: len(self.schema)] * ~self.schema.given(queries)[idle]
        weights[~weights.any(axis=1)] = self.genes[: len(self.schema)]
        contributions = self.structure.contributions(np.where(idle[:, None], 1, local), weights)
        return Breakdown(local, weights / weights.sum(axis=1, keepdims=True), contributions)


def _encoded_cells(
    attribute: Attribute, encode: Callable[[pd.Series], Column], values: Any
) -> tuple[Column, np.ndarray]:
    """Encode one value or an array of them. Also return their rows, in the array's shape."""
    if attribute.takes_lists:  # here a flat list is one value
        listed = isinstance(values, list | tuple | np.ndarray) and len(values) > 0
        several = isinstance(values, pd.Series) or (
            listed and any(map(pd.api.types.is_list_like, values))
        )
        column = attribute.encode_values(*(values if several else [values]))
        return column, np.arange(len(column)).reshape(-1 if several else ())
    cells = values if hasattr(values, "dtype") else np.array(values, dtype=object)
    flat = pd.Series(cells if cells.ndim == 1 else np.ravel(cells)).infer_objects()
    return encode(flat), np.arange(len(flat)).reshape(cells.shape)
