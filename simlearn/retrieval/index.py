"""An encoded snapshot of a case base, for many retrievals."""

from typing import Any, Self

import numpy as np
import pandas as pd

from simlearn.base.wording import listing
from simlearn.cases.frames import as_frame, as_labels, check_labels
from simlearn.retrieval.results import Shelf, present_cases, retrieve
from simlearn.retrieval.search import Search
from simlearn.structure.formula import Formula


class CaseIndex:
    """The result of `Measure.index`. Later changes to the user's table do not reach it.

    Added cases go on a shelf of their own, and shelves of like size merge, so adding one case does
    not sort all the others again.

    Examples
    --------
    >>> from simlearn import Measure
    >>> cases = pd.DataFrame({"price": [100, 200, 500]}, index=["a", "b", "c"])
    >>> index = Measure.default(cases).index(cases)
    >>> index = index.remove("b").add(pd.DataFrame({"price": [240]}, index=["d"]))
    >>> index.retrieve({"price": 210}, k=2)["case"].tolist()
    ['d', 'a']
    """

    def __init__(self, formula: Formula, cases: pd.DataFrame) -> None:
        self._formula = formula
        self._shelves = [self._shelf(as_frame(cases, "cases").copy())]

    def __len__(self) -> int:
        return sum(int(shelf.present.sum()) for shelf in self._shelves)

    @property
    def cases(self) -> pd.DataFrame:
        """The cases that the index holds now, in the order that breaks ties."""
        return present_cases(self._shelves).copy()

    def retrieve(
        self,
        queries: Any,
        k: int = 10,
        *,
        where: Any = None,
        exclude: Any = None,
        min_similarity: float | None = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """The best `k` cases for each query, as `Measure.retrieve` gives them."""
        return retrieve(self._shelves, queries, k, where, exclude, min_similarity, n_jobs)

    def add(self, cases: Any) -> Self:
        """Add cases with new labels, after those that are here."""
        cases = as_frame(cases, "cases")
        if taken := [label for _, _, held in self._find(cases.index) for label in held]:
            raise ValueError(f"the index already has the cases {listing(taken)}")
        if len(cases):
            shelves = [*self._shelves, self._shelf(cases.copy())]
            while len(shelves) > 1 and 4 * len(shelves[-1].cases) > len(shelves[-2].cases):
                shelves[-2:] = [self._shelf(present_cases(shelves[-2:]))]
            self._shelves = shelves
        return self

    def remove(self, labels: Any) -> Self:
        """Remove the cases with one label or several."""
        labels = pd.Index(as_labels(labels, self._shelves[0].cases.index))
        found = self._find(labels)
        held = {label for _, _, held in found for label in held}
        if unknown := [label for label in labels if label not in held]:
            raise ValueError(f"the index has no case {listing(unknown)}")
        for shelf, rows, _ in found:
            shelf.present[rows] = False
        return self

    def _find(self, labels: pd.Index) -> list[tuple[Shelf, np.ndarray, pd.Index]]:
        found = []
        for shelf in self._shelves:
            rows = shelf.cases.index.get_indexer(labels)
            rows = rows[rows >= 0]
            rows = rows[shelf.present[rows]]
            found.append((shelf, rows, shelf.cases.index[rows]))
        return found

    def _shelf(self, cases: pd.DataFrame) -> Shelf:
        check_labels(cases.index, "cases")
        search = Search(self._formula, self._formula.schema.encode_cases(cases))
        search.build_tree()
        return Shelf(cases, search, np.ones(len(cases), dtype=bool))
