"""Labels as feedback: a case is as useful to a query as its solution fits the query's."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from simlearn.cluster.evaluators import open_evaluator
from simlearn.feedback.feedback import Feedback
from simlearn.fitness.fitness import Fitness
from simlearn.fitness.lists import Lists
from simlearn.fitness.objectives import Objective
from simlearn.fitness.ranking import RankingLikelihood
from simlearn.labels.neighbours import Neighbours
from simlearn.labels.solutions import Solutions
from simlearn.labels.training import Queries, Training

_STRANGERS = 5  # without some arbitrary cases, a query whose neighbours all agree teaches nothing


@contextmanager
def ranking_problem(
    training: Training,
    solutions: Solutions,
    objective: Objective,
    queries: Queries,
    found: Neighbours,
) -> Iterator[Fitness]:
    """Each query's neighbours as a list, for the objectives that feedback is learned with."""
    columns, group, n = training.cases.columns, training.cases.group, len(training.mass)
    offered = np.hstack([found.cases, (queries.cases[:, None] + 1 + np.arange(_STRANGERS)) % n])
    query, case = np.repeat(queries.cases, offered.shape[1]), offered.ravel()
    values = training.values(solutions)
    judged = pd.DataFrame(
        {
            "query": query,
            "case": case,
            "utility": solutions.utility(values[:, query], values[:, case]),
            "weight": np.repeat(queries.weight, offered.shape[1]),
        }
    )
    apart = query != case if group is None else group[query] != group[case]
    feedback = Feedback.from_utilities(judged[apart & (case >= 0)].drop_duplicates())
    numbered, schema = pd.DataFrame(index=range(n)), training.genome.schema
    shards = Lists(feedback, numbered, numbered).shards(schema, columns, columns)
    with open_evaluator(shards, training.n_jobs, training.cluster) as evaluator:
        yield Fitness(schema, evaluator, RankingLikelihood(objective))
