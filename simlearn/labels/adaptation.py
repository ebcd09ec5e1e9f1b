"""Adaptation: correcting retrieved solutions for the differences that remain.

A case's solution is moved by g(query) − g(case), where g = basis · coefficients. The coefficients
have Gaussian priors, with one variance for each term, and the variances come from evidence updates
(MacKay 1992). So a term that explains nothing is switched off.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from simlearn.labels.basis import Basis
from simlearn.labels.parts import map_parts, parts_of
from simlearn.labels.posterior import Posterior, posterior_of, times
from simlearn.labels.solutions import Classes, Numbers, Solutions
from simlearn.labels.vote import Vote

_FIRST_VARIANCE = {"line": 1, "ramps": 0.1, "levels": 1, "items": 0.3, "gap": 1, "components": 0.05}
_PRODUCT_VARIANCE, _CONSTANT_VARIANCE = 0.04, 1.0
_MANY_TERMS = 30
_POOLING = 0.5  # how many coefficients' worth a variance leans on those of terms of its form
_STEPS, _TOLERANCE = 5, 0.02
_LEAST_UNEXPLAINED = 0.2  # of 1 − leverage, by which a variance is divided
_ROWS_AT_ONCE = 2048


class Adaptation(NamedTuple):
    """Its last coefficient is a constant, which corrects every prediction alike."""

    coefficients: np.ndarray  # (columns + 1, outputs)
    variances: np.ndarray  # (columns + 1,)
    optimism: np.ndarray  # (outputs, queries) what each query's own label adds to its scores
    curvature: np.ndarray  # (queries,) of the loss; empty before a fit
    noise: float  # the usual error of a number

    def extended(self, basis: Basis, solutions: Solutions) -> "Adaptation":
        """With coefficients of 0 for the columns that `basis` has gained."""
        first = [_FIRST_VARIANCE[term.form] for term in basis.terms for _ in term.means]
        first += [_PRODUCT_VARIANCE] * len(basis.products)
        variances = np.append(first, _CONSTANT_VARIANCE) * _unit(solutions, basis)
        coefficients = np.zeros((len(variances), self.coefficients.shape[1]))
        old = np.append(np.arange(len(self.variances) - 1), -1)
        variances[old[:-1]], coefficients[old] = self.variances[:-1], self.coefficients
        return self._replace(coefficients=coefficients, variances=variances)


def no_adaptation(basis: Basis, solutions: Solutions) -> Adaptation:
    constant = Adaptation(
        coefficients=np.zeros((1, len(solutions.baseline))),
        variances=np.ones(1),
        optimism=np.zeros(1),
        curvature=np.empty(0),
        noise=1.0,
    )
    return constant.extended(basis, solutions)


class Differences(NamedTuple):
    """Queries, each with the shares that its neighbours have in it."""

    shares: sparse.csr_array  # (queries, cases)
    queries: np.ndarray  # which cases they are
    weight: np.ndarray  # (queries,)
    values: np.ndarray  # (outputs, cases)
    solutions: Solutions
    n_jobs: int | None


def fit(
    differences: Differences,
    basis: Basis,
    matrix: np.ndarray,
    vote: Vote,
    start: Adaptation,
    updates: int,
) -> tuple[Adaptation, Vote]:
    """Fit the coefficients, their variances and the trust in the vote, from `start`."""
    shares, queries, weight, values, solutions, n_jobs = differences
    truth = values[:, queries]
    has_classes = isinstance(solutions, Classes)
    support = solutions.support((shares @ values.T).T, vote.floor)
    if not vote.adapts:
        noise = solutions.noise(support, truth, weight)
        return start._replace(optimism=np.zeros_like(truth), noise=noise), vote
    fitting = _Fitting(_design(differences, matrix), support, truth, weight, solutions)
    coefficients, variances, curvature = start.coefficients, start.variances, start.curvature
    scores = fitting.scores(coefficients, vote)
    noise = solutions.noise(scores, truth, weight)
    if len(curvature) != len(queries) or not has_classes:
        curvature = solutions.curvature(scores, truth, noise, 0.0)
    for update in range(updates):
        posterior = posterior_of(fitting.design, curvature * weight, variances, n_jobs)
        coefficients, vote = fitting.improve(
            coefficients, vote, variances, posterior, noise, curvature
        )
        scores = fitting.scores(coefficients, vote)
        # One Newton step says what each score would be without its own label. Curvatures from
        # those scores keep the variances from running away where the classes can be separated.
        leverage = curvature * weight * posterior.score_variance
        score_variance = posterior.score_variance / np.maximum(1 - leverage, _LEAST_UNEXPLAINED)
        pull = solutions.loss(scores, truth, noise)[1] * weight
        optimism = -score_variance * pull * solutions.stiffness
        noise = solutions.noise(scores - optimism, truth, weight)
        seen = scores - optimism if has_classes else scores
        curvature = solutions.curvature(seen, truth, noise, score_variance)
        if update + 1 < updates:
            # The classes share one curvature, but a row informs only the few that it could be.
            determined = np.sqrt(solutions.freedom) * posterior.determined
            variances = np.append(_evidence(basis, coefficients, determined), variances[-1])
    return Adaptation(coefficients, variances, optimism, curvature, noise), vote


def _design(differences: Differences, matrix: np.ndarray) -> np.ndarray:
    """Each query's columns less its neighbours', and a 1 for the constant."""
    design = np.ones((len(differences.queries), matrix.shape[1] + 1), np.float32)
    shares = differences.shares.astype(np.float32, copy=False)

    def fill(rows: slice) -> None:
        np.subtract(matrix[differences.queries[rows]], shares[rows] @ matrix, out=design[rows, :-1])

    map_parts(fill, parts_of(len(design), _ROWS_AT_ONCE), differences.n_jobs)
    return design


class _Fitting(NamedTuple):
    design: np.ndarray  # (queries, columns + 1)
    support: np.ndarray
    truth: np.ndarray
    weight: np.ndarray
    solutions: Solutions

    def scores(self, coefficients: np.ndarray, vote: Vote) -> np.ndarray:
        corrections = times(self.design, coefficients).T
        return self.solutions.baseline + vote.trust * self.support + corrections

    def improve(
        self,
        coefficients: np.ndarray,
        vote: Vote,
        variances: np.ndarray,
        posterior: Posterior,
        noise: float,
        curvature: np.ndarray,
    ) -> tuple[np.ndarray, Vote]:
        """A few L-BFGS steps, in coordinates in which the posterior is nearly round."""
        stiffness = (curvature * self.weight * self.support**2).sum() * vote.trust_slope**2
        unit = (1 + 0.5 * stiffness) ** -0.5

        def moved(step: np.ndarray) -> tuple[np.ndarray, Vote]:
            trusting = vote.with_trust_latent(float(vote.trust_latent + unit * step[-1]))
            change = posterior.root_times(step[:-1].reshape(coefficients.shape))
            return coefficients + change, trusting

        def energy(step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            tried, trusting = moved(step)
            loss, by_scores = self.solutions.loss(self.scores(tried, trusting), self.truth, noise)
            by_scores = by_scores * self.weight
            force = tried / variances[:, None]
            latent = trusting.trust_latent
            by_latent = trusting.trust_slope * (by_scores * self.support).sum() + latent
            by_step = posterior.root_transposed_times(times(self.design.T, by_scores.T) + force)
            total = loss @ self.weight + 0.5 * ((tried * force).sum() + latent**2)
            return total, np.append(by_step, unit * by_latent * self.solutions.weighs_the_vote)

        start = np.zeros(coefficients.size + 1)
        options = {"maxiter": _STEPS, "gtol": _TOLERANCE}
        if isinstance(self.solutions, Numbers) and self.solutions.squared:
            return moved(-energy(start)[1])  # here that is Newton's step, and all but exact
        return moved(minimize(energy, start, jac=True, method="L-BFGS-B", options=options).x)


def _unit(solutions: Solutions, basis: Basis) -> float:
    """The size of a first variance, which is shared out among very many terms."""
    unit = 1.0 if isinstance(solutions, Classes) else 0.1
    return unit * min(1, _MANY_TERMS / max(len(basis.terms), 1))


def _evidence(basis: Basis, coefficients: np.ndarray, determined: np.ndarray) -> np.ndarray:
    """Each term's variance is its squared coefficients over how many the data determine."""
    term, form = basis.families
    squares, determined = (coefficients[:-1] ** 2).sum(axis=1), determined[:-1]

    def summed(values: np.ndarray, by: np.ndarray) -> np.ndarray:
        return np.bincount(by, values)[by]

    pooled = (summed(squares, form) + 1e-3) / (summed(determined, form) + 0.1)
    own = (summed(squares, term) + _POOLING * pooled) / (summed(determined, term) + _POOLING)
    return own.clip(1e-7, 1e3)
