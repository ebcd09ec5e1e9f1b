"""Learning a measure from a teacher's feedback."""

import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from simlearn.base.storage import PathLike
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.parts import parts_of
from simlearn.fitness.objectives import objective_of
from simlearn.fitness.pair_evaluation import figures
from simlearn.learning import suggestions
from simlearn.learning.doubts import doubts_about, doubts_about_pairs, doubts_in
from simlearn.learning.fit import fit
from simlearn.learning.pairs import PairProblem
from simlearn.learning.plan import Result
from simlearn.learning.rankings import RankingProblem
from simlearn.learning.review import review_of
from simlearn.learning.settings import Settings, check_settings, forget_fit
from simlearn.learning.sizes import check_sizes
from simlearn.learning.task import Task
from simlearn.measure.measure import Measure
from simlearn_filters import Filter, Knowledge, UserFilter

Seed: TypeAlias = Measure | pd.Series | Mapping[Hashable, float] | PathLike
RandomState = int | np.random.Generator | np.random.RandomState | None
Auto = Literal["auto"]


class MeasureLearner(BaseEstimator):
    """Learn the structure, weights, curves and tables that retrieve cases in a teacher's order.

    Parameters
    ----------
    knowledge : Knowledge, dict or path, optional
        The attributes' kinds, and an expert's partial knowledge.
    structure : "auto" or "sum"
        "auto" also evolves ratios, merits, contexts and groups, where the feedback supports them.
        "sum" keeps to a weighted sum of one comparison for each column.
    filters : "m", "e", "me", None or a list
        What repairs each offspring: monotony and the mined grid (m), the knowledge (e), or a list
        of such names, filter objects and functions of `(genes, layout)`.
    seeds : "auto", None or a list
        Measures, weight Series and `"forest"`. The first measure or Series also centres the priors.
        None starts at random.
    refine : bool
        Fit each offspring's genes by gradient steps. Without it, no structure is searched for.
    shrinkage : "auto", float or None
        The strength of the priors, where "auto" is 1. None turns off priors and averaging.
    validation_fraction : "auto" or float
        The share of the queries to hold back. With "auto" the result learns from all of them.
    objective : str or function
        "index_error", "top_k", "ndcg", or a function for one list:
        `(similarity[cases, individuals], utility[cases]) -> error[individuals]`.
    population : "auto" or int
        The offspring in a generation.
    generations : "auto" or int
        In all; the search for structure takes a third of them at most.
    patience : int, optional
        Stop after this many generations without a gain.
    front : bool
        Also trade the error against the number of attributes, and leave `front_`.
    n_jobs : int, optional
        Threads, or Ray workers; all the cores by default. The result does not depend on it.
    cluster : "local", "auto" or an address, optional
        Raise the offspring on Ray.
    checkpoint : path, optional
        A file to save to and resume from.
    random_state, verbose
        As in scikit-learn.

    Attributes
    ----------
    measure_ : Measure
    history_ : DataFrame
        One row for each generation of each `stage`, with its errors on the training feedback.
    n_evaluations_ : int
        How many individuals were scored.
    uncertainty_ : DataFrame
        Each weight, sampling point and cell, with its spread, evidence and bounds.
    conflicts_ : DataFrame
        The entries of the knowledge that the feedback pushes hard against.
    judges_ : DataFrame
        By judge, those who agree least first: their number of `lists`, the share of `wrong_pairs`
        in them, the share that is `careless`, and the `consistency` of the rest, usually 1.
    lists_ : DataFrame
        By list, the most worth a second look first: its `query`, `judge`, `wrong_pairs`, and the
        chance that it is `careless`.
    positions_ : DataFrame
        By position: the cases `shown` there, their `clicks`, and its `attention`, the odds of a
        click on an equally good case against the best position.
    samples_ : array (genes, individuals)
        Plausible measures, on the schema of `measure_`.
    consistency_ : float
        The factor on similarities that explains the feedback best; large for a consistent teacher.
    front_ : DataFrame
        With `front`: `n_attributes`, `attributes`, `error` and `measure`, a row for each size.
        The error is on the training feedback, so it is lower than on new queries.
    refined_ : bool
        Whether the result comes from refinement.
    interrupted_ : bool
        Whether Ctrl-C cut the fit short.

    Examples
    --------
    >>> cases = pd.DataFrame({"price": [4, 5, 6, 7, 8], "colour": list("rbrbr")})
    >>> feedback = Feedback.from_rankings({0: [1, 2, 3, 4], 4: [3, 2, 1, 0]})
    >>> MeasureLearner(random_state=0).fit(cases, feedback).measure_.weights.idxmax()
    'price'
    """

    def __init__(
        self,
        knowledge: Knowledge | Mapping[str, Any] | PathLike | None = None,
        *,
        structure: Literal["auto", "sum"] = "auto",
        filters: str | Filter | UserFilter | Sequence[str | Filter | UserFilter] | None = "me",
        seeds: Seed | Sequence[Seed] | None = "auto",
        refine: bool = True,
        shrinkage: Auto | float | None = "auto",
        validation_fraction: Auto | float = "auto",
        objective: str | Callable[[np.ndarray, np.ndarray], np.ndarray] = "index_error",
        population: Auto | int = "auto",
        generations: Auto | int = "auto",
        patience: int | None = None,
        front: bool = False,
        n_jobs: int | None = None,
        cluster: str | None = None,
        checkpoint: PathLike | None = None,
        random_state: RandomState = None,
        verbose: int = 0,
    ) -> None:
        self.knowledge = knowledge
        self.structure = structure
        self.filters = filters
        self.seeds = seeds
        self.refine = refine
        self.shrinkage = shrinkage
        self.validation_fraction = validation_fraction
        self.objective = objective
        self.population = population
        self.generations = generations
        self.patience = patience
        self.front = front
        self.n_jobs = n_jobs
        self.cluster = cluster
        self.checkpoint = checkpoint
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, cases: pd.DataFrame, feedback: Feedback, queries: pd.DataFrame | None = None
    ) -> Self:
        """Learn `measure_`. After Ctrl-C, that is the best so far and the interruption goes on.

        Parameters
        ----------
        cases : DataFrame
        feedback : Feedback
            It names queries and cases by their index labels.
        queries : DataFrame, optional
            By default, the feedback's queries are rows of `cases`. They may have columns of their
            own, and need share none with the cases.
        """
        check_settings(self)
        objective = objective_of(self.objective)
        forget_fit(self)
        check_sizes(self, cases, feedback)
        task = Task(cases, queries, self.knowledge, self.seeds)
        settings = Settings.of(self, task.knowledge, usual_objective="index_error")
        averages = settings.refine and settings.trusts_likelihood and settings.shrinkage
        if isinstance(feedback, Feedback) and parts_of(feedback.to_frame()).has_pairs:
            pairs = PairProblem(task, feedback, objective, by_errors=not averages)
            fit(pairs, pairs.prepared(settings, self.objective), self._keep)
            doubts = doubts_about_pairs(self.measure_, self.conflicts_, pairs, settings)
        else:
            rankings = RankingProblem(task, feedback, objective, by_errors=not averages)
            fit(rankings, settings, self._keep)
            doubts = doubts_about(self.measure_, self.conflicts_, rankings, settings)
        review = review_of(self.measure_, task.cases, feedback, task.queries)
        self.judges_, self.lists_, self.positions_, _ = review
        for doubt in (*doubts, *doubts_in(review)):
            warnings.warn(doubt, stacklevel=2)
        return self

    def score(
        self, cases: pd.DataFrame, feedback: Feedback, queries: pd.DataFrame | None = None
    ) -> float:
        """One minus the objective's error on this feedback, so higher is better.

        For matches it is the F1 score, and for ratings the share of rated pairs in the right order.
        Feedback of several sorts gets their mean.

        Parameters
        ----------
        cases, feedback, queries
            As for `fit`.
        """
        check_is_fitted(self, "measure_")
        found = figures(
            self.measure_, cases, feedback, queries, {"error": self.objective}, searching=False
        )
        of_matches = found.filter(["f1" if "f1" in found else "average_precision"]).fillna(1)
        return float(np.mean([*(1 - found.filter(["error", "wrong_rated_pairs"])), *of_matches]))

    def suggest(
        self,
        queries: pd.DataFrame | None,
        cases: pd.DataFrame,
        n: int = 1,
        *,
        length: int = 10,
        avoid: Iterable[Hashable] = (),
        random_state: RandomState = None,
    ) -> pd.DataFrame:
        """Propose `n` short lists of cases, each for a query, whose ranking teaches the most.

        A learner that is not fitted yet goes by its priors, knowledge and seeds. The lists
        complement each other, and no query comes twice while there are others.

        Parameters
        ----------
        queries : DataFrame or None
            The queries to choose from. None takes the cases. A case is never in its own list.
        cases : DataFrame
        n : int
            How many lists.
        length : int
            The cases in each list.
        avoid : labels of queries
            These are used only when the others have been, like `feedback.queries`.
        random_state
            By default the learner's.

        Returns
        -------
        DataFrame
            The columns `query`, `list` and `case`, with each list's cases in random order. With
            a column `utility` added, it is input for `Feedback.from_utilities`.

        Examples
        --------
        >>> from simlearn import MeasureLearner
        >>> cases = pd.DataFrame({"price": range(400, 1000, 50), "colour": list("rgb") * 4})
        >>> lists = MeasureLearner(random_state=0).suggest(None, cases, n=2, length=3)
        >>> list(lists), lists["list"].tolist()
        (['query', 'list', 'case'], [0, 0, 0, 1, 1, 1])
        """
        return suggestions.suggest(
            self, queries, cases, n, length=length, avoid=avoid, random_state=random_state
        )

    def _keep(self, result: Result) -> None:
        self.measure_ = result.measure
        self.samples_ = result.samples
        self.uncertainty_ = result.uncertainty
        self.conflicts_ = result.conflicts
        self.consistency_ = result.consistency
        self.history_ = result.history
        self.n_evaluations_ = result.n_evaluations
        self.refined_ = result.refined
        self.interrupted_ = result.interrupted
        if result.front is not None:
            self.front_ = result.front
