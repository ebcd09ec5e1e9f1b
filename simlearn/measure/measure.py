"""The similarity measure that users keep."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from simlearn.base.limits import check_limit
from simlearn.base.storage import PathLike
from simlearn.cases.frames import as_frame, check_labels
from simlearn.cases.kinds import Attribute, Column
from simlearn.cases.schema import Schema, given
from simlearn.measure import document
from simlearn.measure.explanation import similarities_and_shares
from simlearn.retrieval.index import CaseIndex
from simlearn.retrieval.results import Shelf, retrieve
from simlearn.retrieval.search import Search
from simlearn_filters import Knowledge

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from simlearn.feedback.feedback import Feedback


class Measure:
    """Sim(q, c) = Σ wᵢ · simᵢ(qᵢ, cᵢ) / Σ wᵢ, over the attributes that the query gives.

    A measure never changes. Get one from `MeasureLearner`, `default`, `load` or `from_mycbr`.

    Parameters
    ----------
    schema : Schema
        The attributes.
    genes : array
        Their weights, and then each one's similarities, in the schema's order.

    Examples
    --------
    >>> cases = pd.DataFrame({"price": [400, 600, 800], "drive": ["ROM", "RW", "RW"]})
    >>> Measure.default(cases).retrieve({"price": 500, "drive": "RW"}, cases, k=2)
       query  rank  case  similarity
    0      0     1     1       0.875
    1      0     2     2       0.625
    """

    def __init__(self, schema: Schema, genes: np.ndarray) -> None:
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
        self._schema, self._genes = schema, genes.tobytes()

    @classmethod
    def default(cls, cases: pd.DataFrame, knowledge: Any = None) -> Self:
        """Equal weights, identity tables, and curves that fall linearly to 0 at each range.

        `knowledge` only settles the attributes' kinds.
        """
        cases = as_frame(cases, "cases")
        schema = Schema.infer(cases, Knowledge.of(knowledge))
        return cls(schema, schema.default_genes())

    def untrained(self) -> "Measure":
        """The default measure on these attributes, as a baseline."""
        return Measure(self.schema, self.schema.default_genes())

    @property
    def schema(self) -> Schema:
        return self._schema

    @property
    def genes(self) -> np.ndarray:
        """The weights, then every local measure's similarities. Read-only."""
        return np.frombuffer(self._genes)

    @property
    def weights(self) -> pd.Series:
        """Each attribute's share of the total weight."""
        names = pd.Index(self.schema.names, name="attribute")
        return pd.Series(self.genes[: len(names)].copy(), names, name="weight")

    @property
    def kinds(self) -> dict[Any, str]:
        return {attribute.name: attribute.kind for attribute in self.schema.attributes}

    def part(self, name: Any) -> tuple[Attribute, np.ndarray]:
        """One attribute, and the genes of its local measure."""
        a = self.schema.position(name)
        return self.schema.attributes[a], self.genes[self.schema.rows(a)]

    def local(self, name: Any) -> Callable[[Any, Any], Any]:
        """One attribute's similarity, as a function of (query values, case values).

        Values are in the user's units and labels, singly or in arrays that broadcast. The result
        is NaN where the query's value is missing.
        """
        attribute, genes = self.part(name)

        def similarity(query: Any, case: Any) -> Any:
            asked, query_rows = _encoded_cells(attribute, query)
            offered, case_rows = _encoded_cells(attribute, case)
            query_rows, case_rows = np.broadcast_arrays(query_rows, case_rows)
            asked = asked[query_rows.ravel()]
            scores = attribute.place(asked, offered[case_rows.ravel()]).read(genes)
            return np.where(asked.missing, np.nan, scores).reshape(query_rows.shape)[()]

        return similarity

    def similarity(self, queries: Any, cases: Any, n_jobs: int | None = None) -> np.ndarray:
        """An array `(queries, cases)` in [0, 1]."""
        queries, cases = as_frame(queries, "queries"), as_frame(cases, "cases")
        size = len(queries) * len(cases)
        check_limit("queries × cases in a similarity matrix", size, "use retrieve")
        asked = self.schema.encode_queries(queries, cases.columns)
        return self._search(cases).scores(asked, n_jobs)

    def retrieve(
        self,
        queries: Any,
        cases: pd.DataFrame,
        k: int = 10,
        *,
        where: Any = None,
        exclude: Any = None,
        min_similarity: float | None = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """The `k` most similar cases for each query. Ties go to the earlier case.

        Parameters
        ----------
        queries : DataFrame, or a Series or dict for one query
        where : optional
            Which cases qualify: a boolean mask, an expression such as `"price < 900"`, a dict of
            allowed values by column, or a function of `(cases)` or of `(query, cases)`.
        exclude : optional
            Labels of cases, a dict of them by query, or `"self"` for each query's own label.
        min_similarity : float, optional
            Leave out cases that score less.

        Returns
        -------
        DataFrame
            The columns `query`, `rank`, `case` and `similarity`.
        """
        cases = as_frame(cases, "cases")
        check_labels(cases.index, "cases")
        shelf = Shelf(cases, self._search(cases), np.ones(len(cases), dtype=bool))
        return retrieve([shelf], queries, k, where, exclude, min_similarity, n_jobs)

    def index(self, cases: pd.DataFrame) -> CaseIndex:
        """An encoded snapshot of `cases` for repeated use, with `retrieve`, `add` and `remove`."""
        return CaseIndex(self.schema, self.genes, cases)

    def explain(self, query: Any, case: Any) -> pd.DataFrame:
        """By attribute: both values, their similarity, its weight, and its `contribution`.

        The contributions sum to the similarity. An attribute that the query lacks has weight 0.
        """
        query, case = as_frame(query, "queries"), as_frame(case, "cases")
        if len(query) != 1 or len(case) != 1:
            raise ValueError("explain takes one query and one case")
        asked = self.schema.encode_queries(query, case.columns)
        offered = self.schema.encode_cases(case)
        (local,), (weights,) = similarities_and_shares(self.schema, self.genes, asked, offered)
        names = self.weights.index
        return pd.DataFrame(
            {
                "query": query.astype(object).iloc[0].reindex(names),
                "case": case.astype(object).iloc[0].reindex(names),
                "similarity": np.where(given(asked)[0], local, np.nan),
                "weight": weights,
                "contribution": weights * local,
            }
        )

    def contributions(self, queries: Any, cases: Any) -> pd.DataFrame:
        """For each query and the case in the same row, each attribute's part of the similarity."""
        queries, cases = as_frame(queries, "queries"), as_frame(cases, "cases")
        if len(queries) != len(cases):
            raise ValueError(
                f"expected a case for each of {len(queries)} queries, not {len(cases)}"
            )
        asked = self.schema.encode_queries(queries, cases.columns)
        offered = self.schema.encode_cases(cases)
        local, weights = similarities_and_shares(self.schema, self.genes, asked, offered)
        return pd.DataFrame(weights * local, columns=self.weights.index)

    def evaluate(
        self, cases: pd.DataFrame, feedback: "Feedback", queries: pd.DataFrame | None = None
    ) -> pd.Series:
        """The errors on `feedback`: `index_error`, `wrong_pairs`, `top_k` and `ndcg`. 0 is best."""
        from simlearn.fitness.evaluation import mean_errors

        return mean_errors(self.schema, self.genes, cases, feedback, queries)

    def plot(self, attributes: list[Any] | None = None) -> "Figure":
        """The weights, the curves in the user's units, and the tables as heat maps."""
        from simlearn.report.plots import plot_measure

        return plot_measure(self, attributes)

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes."""
        return document.to_document(self.schema, self.genes)

    @classmethod
    def from_dict(cls, content: Any) -> Self:
        return cls(*document.from_document(content))

    def save(self, path: PathLike) -> None:
        """Write readable JSON. An existing file is replaced only by a complete one."""
        document.write_document(self.to_dict(), path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a saved measure, or that of a saved classifier, regressor or myCBR project."""
        if str(path).lower().endswith(".prj"):
            imported = cls.from_mycbr(path)
            return cls(imported.schema, imported.genes)
        content = document.read_document(path)
        try:
            return cls.from_dict(content)
        except ValueError as error:
            raise ValueError(f"cannot load {path}: {error}") from None

    def to_mycbr(self, path: PathLike, cases: pd.DataFrame) -> None:
        """Write a myCBR project that holds this measure and the cases."""
        from simlearn.exchange.mycbr import write_project

        write_project(self, path, cases)

    @classmethod
    def from_mycbr(cls, path: PathLike, **options: Any) -> "Measure":
        """Read the measure of a myCBR project. What cannot be represented is refused by name.

        Parameters
        ----------
        concept : str, optional
            Needed if several concepts have attributes.
        amalgamation : str, optional
            A function other than the active one.
        ignore : list of str
            Attributes to leave out.
        squared : bool
            Read a EUCLIDEAN function as its square, which ranks cases in the same order.
        """
        from simlearn.exchange.mycbr import read_measure

        return read_measure(path, **options)

    def to_cbrkit(self) -> Any:
        """A similarity function for cbrkit's retrievers. Like theirs, it takes `(case, query)`."""
        from simlearn.exchange.cbrkit import similarity_function

        return similarity_function(self)

    def _search(self, cases: pd.DataFrame) -> Search:
        return Search(self.schema, self.genes, self.schema.encode_cases(cases))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Measure) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(tuple(self.schema.names))

    def __repr__(self) -> str:
        heaviest = self.weights.nlargest(8)
        shown = ", ".join(f"{name} {weight:.2f}" for name, weight in heaviest.items())
        return f"Measure({shown}{', …' if len(self.schema) > len(heaviest) else ''})"

    def _repr_html_(self) -> str:
        from simlearn.report.display import measure_html

        return measure_html(self)


def _encoded_cells(attribute: Attribute, values: Any) -> tuple[Column, np.ndarray]:
    """Encode one value or an array of them. Also return their rows, in the array's shape."""
    if attribute.kind in ("set", "vector"):  # here a flat list is one value
        listed = isinstance(values, list | tuple | np.ndarray) and len(values) > 0
        several = isinstance(values, pd.Series) or (
            listed and any(map(pd.api.types.is_list_like, values))
        )
        column = attribute.encode_values(*(values if several else [values]))
        return column, np.arange(len(column)).reshape(-1 if several else ())
    cells = values if hasattr(values, "dtype") else np.array(values, dtype=object)
    flat = pd.Series(cells if cells.ndim == 1 else np.ravel(cells)).infer_objects()
    return attribute.encode(flat), np.arange(len(flat)).reshape(cells.shape)
