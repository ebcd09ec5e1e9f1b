"""Learning a measure from a teacher's feedback."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from simlearn.base.interrupts import plain_interrupts
from simlearn.base.randomness import generator
from simlearn.cluster import connected
from simlearn.evolution import diagnostics
from simlearn.evolution.checkpoint import Checkpoint, settings_of
from simlearn.evolution.front import SubsetSearch, front_of
from simlearn.evolution.loop import Evolution
from simlearn.evolution.walkers import Walkers
from simlearn.feedback.feedback import Feedback
from simlearn.fitness.evaluation import mean_errors
from simlearn.fitness.lists import Lists
from simlearn.fitness.objectives import objective_of
from simlearn.fitness.ranking import RankingProblem
from simlearn.genome.genome import Genome
from simlearn.genome.penalties import PriorCost
from simlearn.genome.seeds import transferred
from simlearn.genome.start import prior_and_population
from simlearn.learning.settings import (
    check_settings,
    forget_fit,
    has_own_filters,
    population_and_generations,
)
from simlearn.learning.sizes import check_sizes
from simlearn.learning.task import Task

_REFINING = {"population": 32, "generations": 80}
_SELECTING = {"population": 96, "generations": 300}
# With this many judged cases, the plausible measures differ little, and fewer need averaging.
_MUCH_FEEDBACK, _GENERATIONS_FOR_MUCH = 50_000, 40
_TRIAL_FRACTION, _QUERIES_FOR_A_TRIAL = 0.25, 8
_PENALTY = 0.0006  # error that one unit of prior cost is worth, with a single list of feedback


class MeasureLearner(BaseEstimator):
    """Learn weights, curves and tables that retrieve cases in a teacher's order.

    Parameters
    ----------
    knowledge : Knowledge, dict or path, optional
        The attributes' kinds, and an expert's partial knowledge.
    filters : "m", "e", "me", None or a list
        What repairs each offspring: monotony and the mined grid (m), the knowledge (e), or a list
        of such names, filter objects and functions of `(genes, layout)`.
    seeds : "auto", None or a list
        Measures, weight Series and `"forest"`. The first measure or Series also centres the priors.
        None starts at random.
    refine : bool
        Let the best survivors take gradient-guided steps.
    shrinkage : "auto", float or None
        The strength of the priors, where "auto" is 1. None turns off priors and averaging.
    validation_fraction : "auto" or float
        The share of the queries to hold back. With "auto" the result learns from all of them.
    objective : str or function
        "index_error", "top_k", "ndcg", or a function for one list:
        `(similarity[cases, individuals], utility[cases]) -> error[individuals]`.
    population, generations : "auto" or int
    patience : int, optional
        Stop after this many generations without a gain.
    front : bool
        Also trade the error against the number of attributes, and leave `front_`.
    n_jobs : int, optional
        Threads, or Ray workers; all the cores by default. The result does not depend on it.
    cluster : "local", "auto" or an address, optional
        Score on Ray.
    checkpoint : path, optional
        A file to save to and resume from.
    random_state, verbose
        As in scikit-learn.

    Attributes
    ----------
    measure_ : Measure
    history_ : DataFrame
        One row for each generation.
    n_evaluations_ : int
        How many individuals were scored.
    uncertainty_ : DataFrame
        Each weight, sampling point and cell, with its spread, evidence and bounds.
    conflicts_ : DataFrame
        The entries of the knowledge that the feedback pushes hard against.
    samples_ : array (genes, individuals)
        Plausible measures, on the schema of `measure_`.
    consistency_ : float
        The factor on similarities that explains the feedback best; large for a consistent teacher.
    front_ : DataFrame
        With `front`: `n_attributes`, `attributes`, `error` and `measure`, a row for each size.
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
        knowledge: Any = None,
        *,
        filters: Any = "me",
        seeds: Any = "auto",
        refine: bool = True,
        shrinkage: Any = "auto",
        validation_fraction: Any = "auto",
        objective: Any = "index_error",
        population: Any = "auto",
        generations: Any = "auto",
        patience: int | None = None,
        front: bool = False,
        n_jobs: int | None = None,
        cluster: str | None = None,
        checkpoint: Any = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.knowledge = knowledge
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
        """Learn `measure_`. Without `queries`, the feedback's queries are rows of `cases`.

        After Ctrl-C, `measure_` is the best so far and the interruption goes on.
        """
        check_settings(self)
        objective_of(self.objective)
        forget_fit(self)
        check_sizes(self, cases, feedback)
        task = Task(cases, queries, self.knowledge, self.seeds)
        lists, seed = task.lists(feedback), int(generator(self.random_state).integers(2**63))
        fraction = 0 if self.validation_fraction == "auto" else self.validation_fraction
        # The likelihood that guides refinement knows nothing of a user's objective or filters.
        own_filters = has_own_filters(self, task.knowledge)
        in_doubt = self.refine and (own_filters or self.objective != "index_error")
        can_split = len(np.unique(lists.query_rows)) >= _QUERIES_FOR_A_TRIAL
        with self._marking_interruption(), connected(self.cluster, self.n_jobs):
            if in_doubt and self.validation_fraction == "auto" and can_split:
                self._evolve(task, lists, seed, _TRIAL_FRACTION, True, True, ".trial")
                spent = self.n_evaluations_
                self._evolve(task, lists, seed, 0, self.refined_, False)
                self.n_evaluations_ += spent
            else:
                self._evolve(task, lists, seed, fraction, self.refine, in_doubt)
            if self.front:
                self.front_ = self._front(task, lists, seed, (cases, feedback, queries))
        for conflict in self.conflicts_.itertuples():
            warnings.warn(
                f"the feedback pushes against {conflict.entry}: {conflict.attribute}, "
                f"{conflict.part} is held at {conflict.value:.2f}, and the feedback prefers about "
                f"{conflict.feedback_prefers:.2f}",
                stacklevel=2,
            )
        return self

    def score(
        self, cases: pd.DataFrame, feedback: Feedback, queries: pd.DataFrame | None = None
    ) -> float:
        """One minus the objective's error on this feedback, so higher is better."""
        check_is_fitted(self, "measure_")
        inputs = self.measure_, cases, feedback, queries
        return 1 - float(mean_errors(*inputs, {"error": self.objective}).iloc[0])

    def suggest(
        self, queries: pd.DataFrame | None, cases: pd.DataFrame, n: int = 1, **options: Any
    ) -> pd.DataFrame:
        """The `n` lists whose ranking would teach the most; see docs/teaching.md."""
        from simlearn.teaching.suggestions import suggest

        return suggest(self, queries, cases, n, **options)

    @contextmanager
    def _marking_interruption(self) -> Iterator[None]:
        """Ctrl-C between two evolutions, or after the last, also leaves the fit unfinished."""
        try:
            with plain_interrupts():
                yield
        except KeyboardInterrupt:
            if hasattr(self, "measure_"):
                self.interrupted_ = True
            raise

    def _evolve(
        self,
        task: Task,
        lists: Lists,
        seed: int,
        fraction: float,
        refine: bool,
        in_doubt: bool,
        suffix: str = "",
    ) -> None:
        """One evolution. `in_doubt`, the held-back queries decide whether refinement is kept."""
        checkpoint = None
        if self.checkpoint is not None:
            identity = task.identity(lists) | settings_of(self)
            checkpoint = Checkpoint(f"{self.checkpoint}{suffix}", identity, seed)
            seed = checkpoint.seed
        rng, objective = np.random.default_rng(seed), objective_of(self.objective)
        lists, held = lists.split(fraction, rng)
        genome = task.genome(self.filters, lists, refine)
        usual = _REFINING if refine and not in_doubt else _SELECTING
        if usual is _REFINING and len(lists.case_rows) > _MUCH_FEEDBACK:
            usual = usual | {"generations": _GENERATIONS_FOR_MUCH}
        size, generations = population_and_generations(self, usual)

        def forest() -> pd.Series:
            from simlearn.labels.forest import feedback_forest_weights

            return feedback_forest_weights(task.schema, task.asked, task.offered, lists, rng)

        prior, first = prior_and_population(genome, task.seeds, forest, size, self.shrinkage, rng)
        with ExitStack() as stack:
            evaluation = self.n_jobs, self.cluster
            problem = stack.enter_context(task.problem(genome, lists, objective, *evaluation))
            judge = held and stack.enter_context(task.problem(genome, held, objective, self.n_jobs))
            evolution = Evolution(
                genome,
                problem.errors,
                rng,
                generations,
                penalty=self.shrinkage and PriorCost(prior, rng, _PENALTY / lists.information),
                refinement=Walkers(prior, problem.loss, generations) if refine else None,
                held_back=judge.errors if judge else None,
                patience=self.patience,
            )
            evidence = problem.consulted()
            try:
                evolution.run(first, checkpoint, self.verbose)
            except KeyboardInterrupt:
                if evolution.logbook:
                    self._keep(evolution, evidence, refine, interrupted=True)
                raise
            refined = refine and not (in_doubt and _selection_wins(evolution, judge or problem))
            self._keep(evolution, evidence, refined, interrupted=False)
            genes = self.measure_.genes
            self.conflicts_ = diagnostics.conflicts(genome, genes, self.uncertainty_, problem.loss)
            self.consistency_ = diagnostics.likeliest_scale(genome, genes, problem.loss)

    def _front(self, task: Task, lists: Lists, seed: int, data: tuple[Any, ...]) -> pd.DataFrame:
        genome = task.genome(self.filters, lists)
        genes, objective = transferred(self.measure_, genome.schema), objective_of(self.objective)
        with task.problem(genome, lists, objective, self.n_jobs) as problem:
            return front_of(
                self,
                task.knowledge,
                SubsetSearch(genome, genes, problem.errors, generator(seed)),
                lambda copy: copy.fit(*data),
                lambda copy, measure: 1 - copy.score(*data),
            )

    def _keep(
        self, evolution: Evolution, evidence: np.ndarray, refined: bool, interrupted: bool
    ) -> None:
        genome: Genome = evolution.genome
        self.measure_ = genome.measure(evolution.result(refined), evidence)
        self.samples_ = evolution.samples if refined else evolution.population
        self.uncertainty_ = diagnostics.describe(
            genome, self.measure_.genes, self.samples_, evidence
        )
        self.history_, self.n_evaluations_ = evolution.history(), evolution.n_evaluations
        self.refined_, self.interrupted_ = refined, interrupted


def _selection_wins(evolution: Evolution, judge: RankingProblem) -> bool:
    """Whether selection's result beats refinement's by more than a standard error."""
    results = np.column_stack([evolution.result(refined) for refined in (True, False)])
    refined, selected = judge.error_matrix(evolution.genome.repair(results)).T
    gain = refined - selected
    return bool(gain.mean() > gain.std() / np.sqrt(len(gain)))
