"""The similarity measure that users keep."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from simlearn.base.limits import check_limit
from simlearn.base.storage import PathLike
from simlearn.cases.frames import as_frame, check_labels
from simlearn.cases.schema import Schema
from simlearn.retrieval.index import CaseIndex
from simlearn.retrieval.results import retrieve
from simlearn.retrieval.search import Search
from simlearn.retrieval.segments import Snapshot
from simlearn.structure import document
from simlearn.structure.formula import DIGITS, Formula
from simlearn_filters import Knowledge

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from simlearn.feedback.feedback import Feedback


class Measure(Formula):
    """How well cases suit queries, from 0 to 1.

    In its plain form, Sim(q, c) = Σ wᵢ · simᵢ(qᵢ, cᵢ) / Σ wᵢ over the attributes that the query
    gives. A learned one may add merits, contexts and groups, which `describe` puts into words.

    A measure never changes. Get one from `MeasureLearner`, `default`, `from_knowledge`, `load` or
    `from_mycbr`.

    Parameters
    ----------
    schema : Schema
        The attributes and the contexts.
    genes : array
        The attributes' weights, and then each one's similarities, in the schema's order.
    structure : Structure, optional
        How they combine; by default, as a weighted sum.

    Examples
    --------
    >>> cases = pd.DataFrame({"price": [400, 600, 800], "drive": ["ROM", "RW", "RW"]})
    >>> Measure.default(cases).retrieve({"price": 500, "drive": "RW"}, cases, k=2)
       query  rank  case  similarity
    0      0     1     1       0.875
    1      0     2     2       0.625
    """

    @classmethod
    def default(cls, cases: pd.DataFrame, knowledge: Any = None) -> Self:
        """Equal weights, identity tables, and curves that fall linearly to 0 at each range.

        `knowledge` only settles the attributes' kinds.
        """
        cases = as_frame(cases, "cases")
        schema = Schema.infer(cases, Knowledge.of(knowledge))
        return cls(schema, schema.default_genes())

    @classmethod
    def from_knowledge(
        cls,
        knowledge: Knowledge | dict[str, Any] | PathLike | None,
        cases: pd.DataFrame,
        queries: pd.DataFrame | None = None,
    ) -> "Measure":
        """What the knowledge states, with no feedback.

        Stated values hold exactly. The rest is the default, and shares the weight left equally.

        Parameters
        ----------
        knowledge : Knowledge, dict or path
        cases : DataFrame
        queries : DataFrame, optional
            Needed only if the knowledge names a symbol that no case has.
        """
        from simlearn.genome.stated import stated_measure

        queries = None if queries is None else as_frame(queries, "queries")
        return stated_measure(Knowledge.of(knowledge), as_frame(cases, "cases"), queries)

    def untrained(self) -> "Measure":
        """The default measure on these attributes, as a baseline.

        It is a plain sum of the comparisons. Without any, every case scores the same.
        """
        compared = [a for a in self.schema.attributes if a.form != "merit"]
        known = [*self.schema.query_columns, *self.schema.unused]
        schema = Schema(
            compared or self.schema.attributes, unused=known, ignored=self.schema.ignored
        )
        return Measure(schema, schema.default_genes())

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
        return retrieve(
            Snapshot.of(cases, self._search(cases)),
            queries,
            k,
            where=where,
            exclude=exclude,
            min_similarity=min_similarity,
            n_jobs=n_jobs,
        )

    def index(self, cases: pd.DataFrame) -> CaseIndex:
        """An encoded snapshot of `cases` for repeated use, with `retrieve`, `add` and `remove`."""
        return CaseIndex(self._search, cases)

    def explain(self, query: Any, case: Any) -> pd.DataFrame:
        """By attribute: both values, their similarity, its weight, and its `contribution`.

        The contributions sum to the similarity. An attribute that the query lacks has weight 0.
        """
        query, case = as_frame(query, "queries"), as_frame(case, "cases")
        if len(query) != 1 or len(case) != 1:
            raise ValueError("explain takes one query and one case")
        asked = self.schema.encode_queries(query, case.columns)
        offered = self.schema.encode_cases(case)
        local, shares, contributions = self.breakdown(asked, offered)
        counted = self.schema.given(asked)
        # A column with several attributes shows their mean, which a weight of 0 must not void.
        votes = counted * (shares + np.finfo(float).eps)
        with np.errstate(invalid="ignore"):
            similarity = self.schema.by_column(votes * local) / self.schema.by_column(votes)
        names = self.weights.index
        return pd.DataFrame(
            {
                "query": query.astype(object).iloc[0].reindex(names),
                "case": case.astype(object).iloc[0].reindex(names),
                "similarity": similarity[0].round(DIGITS),
                "weight": self.schema.by_column(shares)[0],
                "contribution": self.schema.by_column(contributions)[0],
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
        contributions = self.breakdown(asked, offered).contributions
        return pd.DataFrame(self.schema.by_column(contributions), columns=self.weights.index)

    def evaluate(
        self, cases: pd.DataFrame, feedback: "Feedback", queries: pd.DataFrame | None = None
    ) -> pd.Series:
        """The errors on `feedback`: `index_error`, `wrong_pairs`, `top_k` and `ndcg`. 0 is best."""
        from simlearn.fitness.evaluation import mean_errors

        return mean_errors(self, cases, feedback, queries)

    def plot(self, attributes: list[Any] | None = None) -> "Figure":
        """The weights, the curves in the user's units, and the tables as heat maps."""
        from simlearn.plots.panels import plot_measure

        return plot_measure(self, attributes)

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes."""
        return document.to_document(self)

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
            return cls.from_mycbr(path)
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
    def from_mycbr(cls, path: PathLike, **options: Any) -> Self:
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

        imported = read_measure(path, **options)
        return cls(imported.schema, imported.genes, imported.structure)

    def to_cbrkit(self) -> Any:
        """A similarity function for cbrkit's retrievers. Like theirs, it takes `(case, query)`."""
        from simlearn.exchange.cbrkit import similarity_function

        return similarity_function(self)

    def _search(self, cases: pd.DataFrame) -> Search:
        return Search(self, self.schema.encode_cases(cases))

    def __eq__(self, other: object) -> bool:
        aside = {"ignored_columns": None}  # they change no similarity
        return isinstance(other, Measure) and self.to_dict() | aside == other.to_dict() | aside

    def __hash__(self) -> int:
        return hash(tuple(self.schema.names))

    def __repr__(self) -> str:
        heaviest = self.weights.nlargest(8)
        shown = ", ".join(f"{name} {weight:.2f}" for name, weight in heaviest.items())
        return f"Measure({shown}{', …' if len(self.weights) > len(heaviest) else ''})"

    def _repr_html_(self) -> str:
        from simlearn.plots.cards import measure_html

        return measure_html(self)
