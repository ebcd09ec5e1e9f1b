"""The lists whose ranking would teach the most.

The order of cases that are far apart is known already, so the candidates are *windows* of cases
that score about the same for a query. A ranking is treated as a noisy look at its cases' scores.
Each case is picked for how much that look would settle, among the plausible measures, about the
close comparisons of other queries: a greedy Bayesian I-optimal design.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from simlearn.cases.kinds import Placement
from simlearn.cases.matching import Matcher
from simlearn.structure.formula import Formula

_POOL, _WINDOW = 1000, 80  # cases scored for a query; and those weighed up, beyond a list's length
_COMPARISONS, _CLOSE_SHARE = 1500, 0.25
_TOP_SHARE = 0.15  # half of the windows lie among this share of the best cases

# Scores are in units of the teacher's inconsistency.
_NOISE = 1.6  # the variance of a score, as a ranking of near-ties reveals it
_BLUR = 0.09  # an order also hides this share of the variance of the scores themselves
_REACH = 12.0  # past this, and past the measures' disagreement, a case is no near-tie
_FAR = 0.1  # how quickly a case tells less as it lies farther from the others
# Near-ties alone are explained as well by a teacher who answers at random. A few cases from
# outside the window show how large the differences are that do decide.
_OUTSIDERS = 0.2


class Window(NamedTuple):
    query: int
    cases: np.ndarray  # rows
    scores: np.ndarray  # (cases,) centred
    deviations: np.ndarray  # (cases, measures) centred; times its transpose, the scores' covariance
    outsiders: np.ndarray  # rows that complete the list


class Design:
    """Picks lists one after another, and expects each to settle part of the disagreement."""

    def __init__(
        self,
        formula: Formula,
        theta: np.ndarray,
        queries: pd.DataFrame,
        cases: pd.DataFrame,
        cases_ask: bool,
        length: int,
        rng: np.random.Generator,
    ) -> None:
        self.formula, schema = formula, formula.schema
        self.schema, self.rng, self.length = schema, rng, min(length, len(cases) - cases_ask)
        self.asked = schema.encode_queries(queries, cases.columns)
        self.offered, self.n_cases = schema.encode_cases(cases), len(cases)
        self.matcher = schema.requirement and Matcher(schema.requirement, schema, cases, queries)
        self.own_row = cases.index.get_indexer(queries.index) if cases_ask else None
        self.mean = theta.mean(axis=1)
        self.deviations = (theta - self.mean[:, None]) / np.sqrt(theta.shape[1])
        # What remains of the deviations once the chosen lists are answered.
        self.remaining = np.eye(theta.shape[1])
        self.stakes = self._stakes(len(queries))

    def can_ask(self, query: int) -> bool:
        return self.matcher is None or len(self._open_to(query)) > 1

    def _open_to(self, query: int) -> np.ndarray:
        """The rows of the cases that meet the must-haves, without the query's own."""
        allowed = np.ones(self.n_cases, dtype=bool)
        if self.matcher:
            [(_, met)] = self.matcher.groups(np.array([query]))
            allowed &= met
        if self.own_row is not None:
            allowed[self.own_row[query]] = False
        return np.flatnonzero(allowed)

    def window(self, query: int) -> Window:
        """Of a query that `can_ask`."""
        pool = self._open_to(query)
        pool = self.rng.choice(pool, min(len(pool), _POOL), replace=False)
        length = min(self.length, len(pool))
        blends = self._blends(np.full(len(pool), query), pool)
        distances = blends @ self.mean
        distinct = np.unique(distances, return_index=True)[1]  # a case's twin adds nothing
        kept = distinct if len(distinct) >= length else np.arange(len(pool))
        share = self.rng.random() * self.rng.choice([1, _TOP_SHARE])
        apart = np.abs(distances[kept] - np.quantile(distances[kept], share))
        nearest, size = kept[np.argsort(apart)], self.length + _WINDOW
        disagreement = np.sqrt((blends[nearest[:size]] @ self.deviations).var(axis=0).sum())
        inside, outside = np.split(nearest, [max(size, (apart < _REACH + disagreement).sum())])
        inside = self.rng.permutation(inside)[:size]
        wanted = _OUTSIDERS * length * (len(outside) / len(nearest)) ** 2
        outside = self.rng.permutation(outside)[: int(wanted + self.rng.random())]
        scores, deviations = distances[inside], blends[inside] @ self.deviations
        centred = scores - scores.mean(), deviations - deviations.mean(axis=0)
        return Window(query, pool[inside], *centred, pool[outside])

    def choose(self, windows: list[Window]) -> tuple[int, np.ndarray]:
        """The query and the cases of the best list in any of the windows."""
        stakes = self.remaining.T @ self.stakes @ self.remaining
        lists = [self._best_list(window, stakes) for window in windows]
        best = int(np.argmax([gain for gain, _, _ in lists]))
        window, (_, picked, look) = windows[best], lists[best]
        _, sizes, directions = np.linalg.svd(look, full_matrices=False)
        settled = 1 - 1 / np.sqrt(1 + sizes**2)
        self.remaining -= (self.remaining @ directions.T * settled) @ directions
        return window.query, np.append(window.cases[picked], window.outsiders)

    def _best_list(self, window: Window, stakes: np.ndarray) -> tuple[float, list[int], np.ndarray]:
        """The gain for each case picked, their places, and their deviations in units of noise."""
        deviations = window.deviations @ self.remaining
        variance = (deviations**2).sum(axis=1)
        noise = _NOISE + _BLUR * (variance + variance.mean()) / 2
        noise *= 1 + _FAR * window.scores**2 / (_NOISE + variance.mean())
        # An order says nothing of the scores' common level, so that gets a large variance.
        covariance = deviations @ deviations.T + 9 * (variance + noise).mean()
        at_stake = deviations @ stakes @ deviations.T
        total = 0.0
        picked: list[int] = []
        for _ in range(min(self.length - len(window.outsiders), len(window.cases))):
            spread = covariance.diagonal() + noise
            gains = at_stake.diagonal() / spread
            gains[picked] = -np.inf
            picked.append(case := int(gains.argmax()))
            total += gains[case]
            explained = covariance[case] / spread[case]
            change = np.outer(explained, at_stake[case] - 0.5 * at_stake[case, case] * explained)
            at_stake = at_stake - change - change.T
            covariance = covariance - np.outer(explained, covariance[case])
        look = deviations[picked] - deviations[picked].mean(axis=0)
        return total / len(picked), picked, look / np.sqrt(noise[picked])[:, None]

    def _stakes(self, n_queries: int) -> np.ndarray:
        """`v @ stakes @ v` is how much a deviation `v` shows in random close comparisons."""
        queries = self.rng.integers(n_queries, size=int(_COMPARISONS / _CLOSE_SHARE))
        one, other = self.rng.integers(self.n_cases, size=(2, len(queries)))
        differences = self._blends(queries, one) - self._blends(queries, other)
        gaps = np.abs(differences @ self.mean)
        close = np.argsort(np.where(gaps > 0, gaps, np.inf))[:_COMPARISONS]
        deviations = differences[close] @ self.deviations
        # The chance of a wrong order grows with a comparison's spread, not with its variance.
        deviations /= np.sqrt(np.linalg.norm(deviations, axis=1, keepdims=True)) + 1e-9
        return deviations.T @ deviations

    def _blends(self, query_rows: np.ndarray, case_rows: np.ndarray) -> sparse.csr_array:
        """The matrix `(pairs, genes)` whose product with θ is each pair's distance.

        Under groups that holds near the likeliest measure, which is where the others lie.
        """
        gene, fraction = self.schema.place(self.asked, self.offered, query_rows, case_rows)
        columns = np.hstack([gene, np.minimum(gene + 1, self.schema.n_genes - 1)])
        starts = np.arange(len(gene) + 1) * columns.shape[1]
        formula, asked = self.formula, [column[query_rows] for column in self.asked]
        counts = formula.structure.shifts(asked[len(self.schema) :])
        if not formula.structure.is_linear:
            local = Placement(gene, fraction).read(formula.genes)
            counts = counts * formula.structure.sensitivities(local, formula.query_weights(asked))
        entries = (
            np.hstack([counts * (1 - fraction), counts * fraction]).ravel(),
            columns.ravel(),
            starts,
        )
        return sparse.csr_array(entries, (len(gene), self.schema.n_genes))
