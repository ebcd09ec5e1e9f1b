"""Labels as lists: a case is as useful to a query as its solution fits the query's."""

import numpy as np
import pandas as pd

from simlearn.feedback.feedback import Feedback
from simlearn.fitness.lists import Lists
from simlearn.labels.voting import Voting

_ARBITRARY_CASES = 5  # without them, a query whose neighbours all agree teaches nothing


def lists_of(voting: Voting) -> Lists:
    """Each query's neighbours as a list, for the objectives that feedback is learned with."""
    training, queries, solutions = voting.training, voting.queries, voting.reuse.solutions
    groups = training.cases.groups
    n = len(groups)
    arbitrary = (queries.cases[:, None] + 1 + np.arange(_ARBITRARY_CASES)) % n
    offered = np.hstack([voting.found.cases, arbitrary])
    query = np.repeat(queries.cases, offered.shape[1])
    case = offered.ravel()
    values = training.values(solutions)
    judged = pd.DataFrame(
        {
            "query": query,
            "case": case,
            "utility": solutions.utility(values[:, query], values[:, case]),
            "weight": np.repeat(queries.weight, offered.shape[1]),
        }
    )
    votes = (groups[query] != groups[case]) & (case >= 0) & (training.mass[case] > 0)
    numbered = pd.DataFrame(index=range(n))
    return Lists(Feedback.from_utilities(judged[votes].drop_duplicates()), numbered, numbered)
