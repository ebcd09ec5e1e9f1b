"""Choosing what to ask: queries in turn, each with the list that `design.py` finds best."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from simlearn.base.checks import check_count
from simlearn.base.limits import check_limit
from simlearn.base.randomness import generator
from simlearn.cases.frames import rows_of
from simlearn.fitness.lists import tables
from simlearn.genome.pool import GenePool
from simlearn.genome.start import prior_and_population
from simlearn.learning.design import Design, Window
from simlearn.learning.task import Task
from simlearn.structure.formula import Formula

_MOST_MEASURES = 288
_WINDOWS, _LISTS_FROM_THEM = 48, 5
_FIRST_CONSISTENCY = 20.0  # before any feedback, the teacher is taken to be unsure


def suggest(
    learner: Any,
    queries: pd.DataFrame | None,
    cases: pd.DataFrame,
    n: int = 1,
    *,
    length: int = 10,
    avoid: Iterable[Any] = (),
    random_state: Any = None,
) -> pd.DataFrame:
    """The lists that `MeasureLearner.suggest` documents, for a learner that may not be fitted."""
    check_count("n", n)
    check_count("length", length, 2)
    check_limit("lists suggested at once", n, "learn from some answers first")
    check_limit("cases in a suggested list", length)
    cases, askers = tables(cases, queries)
    own_rows = cases.index.get_indexer(askers.index)
    cases_ask = queries is None or ((own_rows >= 0).all() and askers.equals(cases.iloc[own_rows]))
    if not len(askers) or len(cases) - cases_ask < 2:
        raise ValueError("it takes a query and at least two other cases to ask for a ranking")
    rng = generator(learner.random_state if random_state is None else random_state)
    formula, theta = _plausible_measures(learner, askers, cases, rng)
    # One seed must not weigh up the same queries after every fit.
    rng = np.random.default_rng([int(rng.integers(2**63)), int(1e6 * theta.std())])
    design = Design(formula, theta, askers, cases, bool(cases_ask), length, rng)
    uses = np.zeros(len(askers))
    uses[rows_of(list(avoid), askers.index, "query in avoid:")] = 1
    windows: list[Window] = []
    asked, shown = [], []
    for number in range(n):
        windows = [window for window in windows if uses[window.query] == uses.min()]
        if not windows or number % _LISTS_FROM_THEM == 0:
            fresh = _least_used(uses, design, rng)
            windows = [design.window(query) for query in np.resize(fresh, _WINDOWS)]
        query, rows = design.choose(windows)
        uses[query] += 1
        asked.append(query)
        shown.append(rng.permutation(rows))
    lengths = list(map(len, shown))
    return pd.DataFrame(
        {
            "query": askers.index[np.repeat(asked, lengths)].to_flat_index(),
            "list": np.repeat(np.arange(n), lengths),
            "case": cases.index[np.concatenate(shown)].to_flat_index(),
        }
    )


def _least_used(uses: np.ndarray, design: Design, rng: np.random.Generator) -> list[int]:
    """Some queries to weigh up. Those that leave no choice of cases are marked as used up."""
    while np.isfinite(uses.min()):
        fresh = rng.permutation(np.flatnonzero(uses == uses.min()))
        if found := list(islice(filter(design.can_ask, fresh), _WINDOWS)):
            return found
        uses[fresh] = np.inf
    raise ValueError("no query has two cases that meet the must-haves")


def _plausible_measures(
    learner: Any, queries: pd.DataFrame, cases: pd.DataFrame, rng: np.random.Generator
) -> tuple[Formula, np.ndarray]:
    """The likeliest measure, and θ `(genes, measures)`, scaled by the teacher's consistency."""
    if hasattr(learner, "samples_"):
        formula, genes = learner.measure_, learner.samples_[:, -_MOST_MEASURES:]
    else:
        task = Task(cases, None if queries is cases else queries, learner.knowledge, learner.seeds)
        pool = GenePool.before_evidence(task, learner.filters)
        expression = pool.express(pool.space.founder)
        genome, equal = expression.genome, pd.Series(1.0, expression.genome.schema.columns)
        prior, _ = prior_and_population(genome, task.seeds, lambda: equal, 2, "auto", rng)
        genes = genome.repair(prior.draw(rng, _MOST_MEASURES // 2))
        formula = Formula(genome.schema, genome.finish(genome.mean(genes)), expression.structure)
    consistency = getattr(learner, "consistency_", _FIRST_CONSISTENCY)
    return formula, formula.schema.drops(genes) * consistency
