"""How well one measure agrees with feedback."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simlearn.cases.must_haves import pairs_that_meet
from simlearn.feedback.feedback import Feedback
from simlearn.fitness.attention import Fair, fair_lists
from simlearn.fitness.lists import Lists, tables
from simlearn.fitness.objectives import NAMED, objective_of
from simlearn.fitness.placing import cut
from simlearn.structure.formula import Formula


class ScoredLists:
    """The lists of some feedback, with the similarity of each of their pairs.

    Measures that are to be compared on clicks can share one `fair` weighting of those.
    """

    def __init__(
        self,
        formula: Formula,
        cases: pd.DataFrame,
        feedback: Feedback,
        queries: pd.DataFrame | None,
        fair: Fair | None = None,
    ) -> None:
        self.formula = formula
        self.cases, self.queries = tables(cases, queries)
        self.lists = Lists(feedback, self.cases, self.queries)
        self.asked = formula.schema.encode_queries(self.queries, self.cases.columns)
        self.offered = formula.schema.encode_cases(self.cases)
        self.fair = fair or fair_lists(self.lists, formula, self.asked, self.offered)

    @cached_property
    def similarity(self) -> np.ndarray:
        return self._similarities(self.lists)

    def errors(self, objectives: Mapping[str, Any]) -> pd.DataFrame:
        """The table of `errors_by_list`."""
        parts, origin = self.fair.lists, self.fair.origin
        similarity = self.similarity if parts is self.lists else self._similarities(parts)
        judges = list(map(objective_of, objectives.values()))
        errors = np.vstack(
            [
                np.column_stack([one.of_similarities(shard, similarity[pairs]) for one in judges])
                for pairs, shard in parts.unplaced()
            ],
            dtype=float,
        )
        weight = np.bincount(origin, parts.weight)
        firsts = np.searchsorted(origin, np.arange(len(weight)))
        errors = np.add.reduceat(errors * (parts.weight / weight[origin])[:, None], firsts)
        table = pd.DataFrame(errors, pd.Index(self.lists.numbers, name="list"), list(objectives))
        table.insert(0, "weight", weight / weight.mean())
        table.insert(0, "query", self.queries.index[self.lists.query_rows].to_flat_index())
        return table

    def _similarities(self, lists: Lists) -> np.ndarray:
        """Placements would have too few digits to tie where retrieval does."""
        schema, (query_rows, case_rows) = self.formula.schema, lists.pairs
        found = []
        for batch in cut(lists.starts, schema):
            pairs = slice(lists.starts[batch.start], lists.starts[batch.stop])
            asking = [column[query_rows[pairs]] for column in self.asked]
            offered = [column[case_rows[pairs]] for column in self.offered]
            found.append(self.formula.pair_similarities(asking, offered))
        met = pairs_that_meet(schema, self.queries, self.cases, query_rows, case_rows)
        return met * np.concatenate(found)


def errors_by_list(
    formula: Formula,
    cases: pd.DataFrame,
    feedback: Feedback,
    queries: pd.DataFrame | None = None,
    objectives: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """By list that states a preference: its `query`, its `weight` and each objective's error.

    Where there are positions, a click counts for more the less its place is looked at.
    """
    scored = ScoredLists(formula, cases, feedback, queries)
    return scored.errors(objectives or {name: name for name in NAMED})


def mean_errors(
    formula: Formula,
    cases: pd.DataFrame,
    feedback: Feedback,
    queries: pd.DataFrame | None = None,
    objectives: Mapping[str, Any] | None = None,
) -> pd.Series:
    """The weighted mean of `errors_by_list` for each objective."""
    table = errors_by_list(formula, cases, feedback, queries, objectives).drop(columns="query")
    weight = table.pop("weight")
    return (table.mul(weight, axis=0).sum() / weight.sum()).rename("error")
