"""The similarity measure that users keep."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from simlearn.base.limits import check_limit
from simlearn.base.storage import PathLike
from simlearn.cases.conditions import Condition
from simlearn.cases.frames import as_frame, check_labels
from simlearn.cases.must_haves import pairs_that_meet, zero_where_unmet
from simlearn.cases.schema import Schema
from simlearn.exchange.knowledge import read_knowledge
from simlearn.retrieval.constraints import Exclude, Where
from simlearn.retrieval.index import CaseIndex
from simlearn.retrieval.linkage import Linkage
from simlearn.retrieval.request import Request, Rows
from simlearn.retrieval.results import retrieve
from simlearn.retrieval.reweighting import Weights, factors_of, reweighted
from simlearn.retrieval.search import Search
from simlearn.retrieval.segments import Snapshot
from simlearn.structure import description, document, editing, explanation
from simlearn.structure.formula import Formula
from simlearn_filters import Knowledge

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from simlearn.feedback.feedback import Feedback


class Measure(Formula):
    """How well cases suit queries, from 0 to 1.

    In its plain form, Sim(q, c) = Σ wᵢ · simᵢ(qᵢ, cᵢ) / Σ wᵢ over the attributes that the query
    gives. A learned one may add merits, contexts and groups, which `describe` puts into words.

    A measure never changes: the `with_…` methods return changed copies. Get one from
    `MeasureLearner`, `default`, `from_knowledge`, `load` or `from_mycbr`.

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

        Parameters
        ----------
        cases : DataFrame
        knowledge : Knowledge, dict or path, optional
            It only settles the attributes' kinds, and the must-haves.
        """
        cases = as_frame(cases, "cases")
        schema = Schema.infer(cases, read_knowledge(knowledge))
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
            Needed only if the knowledge names a symbol that no case has, or if the queries share
            no column with the cases.
        """
        from simlearn.genome.stated import stated_measure  # SciPy's solvers are slow to import

        queries = None if queries is None else as_frame(queries, "queries")
        stated = stated_measure(read_knowledge(knowledge), as_frame(cases, "cases"), queries)
        return cls(stated.schema, stated.genes, stated.structure)

    def untrained(self) -> "Measure":
        """The default measure on these attributes, as a baseline.

        It is a plain sum of the comparisons, with the same must-haves. Without any comparison,
        every case scores the same.
        """
        compared = [a for a in self.schema.attributes if a.form != "merit"]
        schema = self.schema.with_attributes(compared or self.schema.attributes)
        return Measure(schema, schema.default_genes())

    def similarity(
        self,
        queries: Rows,
        cases: Rows,
        n_jobs: int | None = None,
        *,
        weights: Weights | None = None,
    ) -> np.ndarray:
        """An array `(queries, cases)` in [0, 1]. A case that fails a must-have scores 0.

        Parameters
        ----------
        queries, cases : DataFrame, or a Series or dict for one
        n_jobs, weights
            As for `retrieve`.
        """
        queries = as_frame(queries, "queries")
        cases = as_frame(cases, "cases")
        size = len(queries) * len(cases)
        check_limit("queries × cases in a similarity matrix", size, "use retrieve")
        asked = self.schema.encode_queries(queries, cases.columns)
        scores = self._search(cases).scores(asked, n_jobs, factors_of(self, weights))
        zero_where_unmet(scores, self.schema, queries, cases)
        return scores

    def retrieve(
        self,
        queries: Rows,
        cases: pd.DataFrame,
        k: int = 10,
        *,
        where: Where | None = None,
        exclude: Exclude | None = None,
        min_similarity: float | None = None,
        weights: Weights | None = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """The `k` most similar cases for each query, among those that meet the must-haves.

        Of equally similar cases the nearer comes first, or the better where a curve says that less
        or more is better, and only then the earlier.

        Parameters
        ----------
        queries : DataFrame, or a Series or dict for one query
            They may lack attributes, and a value may be an `AnyOf` or a `Between`.
        cases : DataFrame
        k : int
            The most cases for a query.
        where : optional
            Which cases qualify: a boolean mask, a condition such as `"price <= query.price"`, a
            dict of allowed values by column, or a function of `(cases)` or of `(query, cases)`.
        exclude : optional
            Labels of cases, a dict of them by query, or `"self"` for each query's own label.
        min_similarity : float, optional
            Leave out cases that score less.
        weights : dict, optional
            Factors on the weights by column, for this call: `{"days": 0, "price": 2}`.
        n_jobs : int, optional
            Threads; by default, one for each core.

        Returns
        -------
        DataFrame
            The columns `query`, `rank`, `case` and `similarity`.
        """
        cases = as_frame(cases, "cases")
        check_labels(cases.index, "cases")
        snapshot = Snapshot.of(cases, self._search(cases))
        request = Request.of(
            snapshot,
            k,
            where=where,
            exclude=exclude,
            min_similarity=min_similarity,
            weights=weights,
            n_jobs=n_jobs,
        )
        return retrieve(snapshot, queries, request)

    def match(
        self,
        queries: Rows,
        cases: Rows | None = None,
        pairs: pd.DataFrame | None = None,
        *,
        threshold: float | None = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Which records are the same thing, by a measure that has learned from matches.

        Parameters
        ----------
        queries : DataFrame, or a Series or dict for one
        cases : DataFrame, optional
            Without them, the queries are matched with each other: each pair comes once, and no
            record is paired with itself.
        pairs : DataFrame, optional
            The labels `query` and `case`. The result has a row for each, in their order. Without
            them it has every pair that matches, by query and the likeliest first.
        threshold : float, optional
            The least probability of a match, in place of `calibration.threshold`.
        n_jobs : int, optional
            Threads; by default, one for each core.

        Returns
        -------
        DataFrame
            The columns `query`, `case`, `similarity`, `probability` and `match`.
        """
        linkage = Linkage(self, queries, cases)
        threshold = linkage.calibration.threshold if threshold is None else threshold
        threshold = editing.checked_threshold(threshold)
        if pairs is None:
            return linkage.all_matches(threshold, n_jobs)
        return linkage.table(linkage.rows_of(pairs), threshold)

    def calibrated(
        self, cases: pd.DataFrame, feedback: "Feedback", queries: pd.DataFrame | None = None
    ) -> Self:
        """A copy whose probability and threshold are chosen on these matches. No score changes.

        Parameters
        ----------
        cases, feedback, queries
            As for `MeasureLearner.fit`. Best are pairs that the measure has not learned from.
        """
        from simlearn.fitness.calibrating import calibration_for

        calibration = calibration_for(self, cases, feedback, queries)
        return type(self)(self.schema, self.genes, self.structure, calibration)

    def index(self, cases: pd.DataFrame) -> CaseIndex:
        """An encoded copy of the cases, for many retrievals.

        Parameters
        ----------
        cases : DataFrame
        """
        return CaseIndex(self._search, cases)

    def describe(self) -> str:
        """The measure in plain sentences, one on each line.

        Examples
        --------
        >>> print(Measure.default(pd.DataFrame({"price": [400, 800]})).describe())
        Only price matters.
        Each attribute scores from 0 to 1, and a case's score is their weighted average.
        price is judged by difference: 200 less or 200 more scores 0.5.
        """
        return str(description.describe(self))

    def explain(
        self,
        query: Rows,
        case: Rows,
        by: explanation.Detail = "column",
        *,
        weights: Weights | None = None,
    ) -> pd.DataFrame:
        """Why one case has its similarity to one query.

        Parameters
        ----------
        query, case : Series, dict, or DataFrame of one row
        by : {"column", "attribute", "group"}
            What a row stands for. A column can have several attributes, such as a comparison
            and a merit.
        weights : dict, optional
            As for `retrieve`.

        Returns
        -------
        DataFrame
            Both values, their `similarity`, its `weight` for this query, and its `contribution`.
            The contributions sum to the similarity. What the query lacks has weight 0. If the
            measure has groups, `group` names each row's. A must-have that the case fails has a
            row too, and makes every contribution 0.
        """
        formula = reweighted(self, weights)
        return explanation.explain(formula, as_frame(query, "queries"), as_frame(case, "cases"), by)

    def contributions(
        self, queries: Rows, cases: Rows, *, weights: Weights | None = None
    ) -> pd.DataFrame:
        """For each query and the case in the same row, each attribute's part of the similarity.

        Parameters
        ----------
        queries, cases : DataFrame
        weights : dict, optional
            As for `retrieve`.
        """
        queries = as_frame(queries, "queries")
        cases = as_frame(cases, "cases")
        if len(queries) != len(cases):
            raise ValueError(
                f"expected a case for each of {len(queries)} queries, not {len(cases)}"
            )
        asked = self.schema.encode_queries(queries, cases.columns)
        offered = self.schema.encode_cases(cases)
        contributions = reweighted(self, weights).breakdown(asked, offered).contributions
        rows = np.arange(len(cases))
        contributions *= pairs_that_meet(self.schema, queries, cases, rows, rows)[:, None]
        return pd.DataFrame(self.schema.by_column(contributions), columns=self.weights.index)

    def evaluate(
        self, cases: pd.DataFrame, feedback: "Feedback", queries: pd.DataFrame | None = None
    ) -> pd.Series:
        """How well it agrees with each sort of evidence in `feedback`.

        Parameters
        ----------
        cases, feedback, queries
            As for `MeasureLearner.fit`.

        Returns
        -------
        Series
            For lists, the errors `index_error`, `wrong_pairs`, `top_k` and `ndcg`, and for ratings
            `wrong_rated_pairs`; 0 is best. For matches, `precision`, `recall`, `f1` and
            `average_precision`, where 1 is best, and the errors `calibration_error` and
            `brier_score`, all on the marked pairs; `search_precision` is an estimate for matching
            the whole tables. A measure without a calibration has only the average precision.
        """
        from simlearn.fitness.pair_evaluation import figures

        return figures(self, cases, feedback, queries)

    def plot(self, attributes: list[Any] | None = None) -> "Figure":
        """Draw the weights, any groups and contexts, and the curves and tables.

        Parameters
        ----------
        attributes : list, optional
            The columns or attributes that get a panel; by default, the 18 heaviest.
        """
        from simlearn.plots.panels import plot_measure

        return plot_measure(self, attributes)

    def with_weights(self, shares: Mapping[Any, float]) -> Self:
        """A copy with other weights. Those not named share the rest in their old proportions.

        Parameters
        ----------
        shares : mapping
            From a column, or an attribute such as `"price (merit)"`, to its share of 1.
        """
        return self._like(editing.with_weights(self, dict(shares)))

    def with_point(
        self,
        name: Hashable,
        similarity: float,
        *,
        difference: float | None = None,
        ratio: float | None = None,
    ) -> Self:
        """A copy whose curve goes through this point, and straight to the points beside it.

        Parameters
        ----------
        name : str or int
        similarity : float
        difference : float, optional
            The case's value less the query's, or the distance between them. Dates differ by days.
        ratio : float, optional
            The case's value over the query's, for a number that is judged by ratio.
        """
        return self._with_local(editing.with_point(self.part(name), similarity, difference, ratio))

    def with_cell(self, name: Hashable, query: Any, case: Any, similarity: float) -> Self:
        """A copy in which one pair of symbols has this similarity.

        No other pair changes, so an ordinal or a taxonomy becomes a plain table.

        Parameters
        ----------
        name : str or int
        query, case : symbols
        similarity : float
        """
        return self._with_local(editing.with_cells(self.part(name), {(query, case): similarity}))

    def with_node(self, name: Hashable, node: str, similarity: float) -> Self:
        """A copy in which two values that meet at this node of a taxonomy have this similarity.

        Parameters
        ----------
        name : str or int
        node : str
        similarity : float
        """
        return self._with_local(editing.with_node(self.part(name), node, similarity))

    def with_missing(self, name: Hashable, similarity: float) -> Self:
        """A copy in which a case that lacks this attribute's value has this similarity.

        Parameters
        ----------
        name : str or int
        similarity : float
        """
        return self._with_local(editing.with_fallback(self.part(name), "missing", similarity))

    def with_merit(self, name: Hashable, value: Any, similarity: float, when: Any = None) -> Self:
        """A copy in which a case's own value has this score.

        Parameters
        ----------
        name : str or int
            A merit, or a column that has just one.
        value : symbol, number or date
        similarity : float
        when : optional
            A value of the query's column that selects the merit; by default, for every query.
        """
        merit = editing.merit_of(self, name)
        return self._with_local(editing.with_merit(merit, value, similarity, when))

    def with_factor(self, name: Hashable, factor: float, *, when: Mapping[Any, Any]) -> Self:
        """A copy in which a weight is multiplied by `factor` for some queries.

        Parameters
        ----------
        name : str or int
            A column or an attribute.
        factor : float
            It replaces the factor that these queries had.
        when : mapping
            One column of the query and its value, such as `{"purpose": "business"}`.
        """
        if not isinstance(when, Mapping) or len(when) != 1:
            raise ValueError(f"when must give one column of the query and its value, not {when!r}")
        [(context, level)] = when.items()
        shifted = self.schema.positions(name)
        return self._like(editing.with_factor(self, shifted, context, level, factor))

    @property
    def must_haves(self) -> list[str]:
        """The conditions that every retrieved case meets."""
        return [condition.text for condition in self.schema.must_haves]

    def with_must_haves(self, conditions: str | Iterable[str]) -> Self:
        """A copy with these must-haves in place of its own.

        Parameters
        ----------
        conditions : str, or a list of them
            Such as `"beds >= query.persons"`. An empty list lifts them all.
        """
        texts = [conditions] if isinstance(conditions, str) else conditions
        schema = self.schema.requiring(map(Condition.parse, texts))
        return type(self)(schema, self.genes, self.structure, self.calibration)

    def with_threshold(self, threshold: float) -> Self:
        """A copy that takes pairs for matches from another probability.

        Parameters
        ----------
        threshold : float
            A higher one trades recall for precision.
        """
        return self._like(editing.with_threshold(self, threshold))

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes."""
        return document.to_document(self)

    @classmethod
    def from_dict(cls, content: Any) -> Self:
        """The measure that a parsed measure file holds.

        Parameters
        ----------
        content : dict
            What `to_dict` gave. An unknown key is refused.
        """
        return cls(*document.from_document(content))

    def save(self, path: PathLike) -> None:
        """Write readable JSON. An existing file is replaced only by a complete one.

        Parameters
        ----------
        path : path
        """
        document.write_document(self.to_dict(), path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a saved measure, or that of a classifier, regressor, myCBR project or workbook.

        Parameters
        ----------
        path : path
            A `.json`, `.prj` or `.xlsx` file.
        """
        if str(path).lower().endswith(".xlsx"):
            from simlearn.exchange.workbook import read_measure

            return cls._like(read_measure(path))
        if str(path).lower().endswith(".prj"):
            return cls.from_mycbr(path)
        content = document.read_document(path)
        try:
            return cls.from_dict(content)
        except ValueError as error:
            raise ValueError(f"cannot load {path}: {error}") from None

    def to_mycbr(self, path: PathLike, cases: pd.DataFrame) -> None:
        """Write a myCBR project that holds this measure and the cases.

        Parameters
        ----------
        path : path
            The `.prj` file.
        cases : DataFrame
            Columns that the measure does not use become inactive attributes.
        """
        from simlearn.exchange.mycbr import write_project

        write_project(self, path, cases)

    @classmethod
    def from_mycbr(cls, path: PathLike, **options: Any) -> Self:
        """Read the measure of a myCBR project. What cannot be represented is refused by name.

        Parameters
        ----------
        path : path
            The `.prj` file.
        **options
            Those below, by name.
        concept : str, optional
            Needed if several concepts have attributes.
        amalgamation : str, optional
            A function other than the active one.
        ignore : list of str
            Attributes to leave out.
        squared : bool
            Read a EUCLIDEAN function as its square, which ranks cases in the same order.
        as_loaded : bool
            Where myCBR discards a function of the file on loading, do the same.
        """
        from simlearn.exchange.mycbr import read_measure

        return cls._like(read_measure(path, **options))

    def to_cbrkit(self) -> Any:
        """A similarity function for cbrkit's retrievers. Like theirs, it takes `(case, query)`."""
        from simlearn.exchange.cbrkit import SimilarityFunction

        return SimilarityFunction(self)

    def to_sql(
        self,
        query: str = "q",
        case: str = "c",
        dialect: str = "duckdb",
        *,
        query_columns: Iterable[str | int] | None = None,
    ) -> str:
        """One SQL expression for the similarity of the row `case` to the row `query`.

        NULL is a gap, and a case that fails a must-have scores 0. Sets,
        text and vectors are refused by name.

        Parameters
        ----------
        query, case : str
            The names or aliases of the two tables.
        dialect : {"duckdb", "postgresql", "sqlite"}
        query_columns : list of str, optional
            The columns that the query's row has, if not all that the measure reads. The others
            count as not asked for, and cost no time.
        """
        from simlearn.exchange.sql import similarity_sql

        return similarity_sql(self, query, case, dialect, query_columns)

    def _with_local(self, local: editing.Local) -> Self:
        return self._like(editing.with_locals(self, {local[0].name: local}))

    @classmethod
    def _like(cls, formula: Formula) -> Self:
        return cls(formula.schema, formula.genes, formula.structure, formula.calibration)

    def _search(self, cases: pd.DataFrame) -> Search:
        return Search(self, self.schema.encode_cases(cases))

    def __eq__(self, other: object) -> bool:
        aside = dict.fromkeys(["ignored_columns", "unused_query_columns"])  # no score changes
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
