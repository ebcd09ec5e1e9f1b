"""Adaptation: correcting retrieved solutions for the differences that remain.

A case's solution is moved by g(query) − g(case), where g = basis · coefficients. The coefficients
have Gaussian priors, with one variance for each term, and the variances come from evidence updates
(MacKay 1992). So a term that explains nothing is switched off.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from simlearn.evolution.walkers import descend
from simlearn.labels.basis import Basis
from simlearn.labels.solutions import Classes, Solutions
from simlearn.labels.vote import Vote

_FIRST_VARIANCE = {"line": 1, "ramps": 0.1, "levels": 1, "items": 0.3, "gap": 1, "components": 0.05}
_PRODUCT_VARIANCE, _CONSTANT_VARIANCE = 0.04, 1.0
_POOLING = 0.5  # how many coefficients' worth a variance leans on those of terms of its form
_UPDATES, _STEPS = 4, 5


class Adaptation(NamedTuple):
    """Its last coefficient is a constant, which corrects every prediction alike."""

    coefficients: np.ndarray  # (columns + 1, outputs)
    variances: np.ndarray  # (columns + 1,)
    optimism: np.ndarray  # (outputs, queries) what each query's own label adds to its scores
    curvature: np.ndarray  # (queries,) of the loss; empty before a fit
    noise: np.ndarray  # () the usual error of a number

    def extended(self, basis: Basis, solutions: Solutions) -> "Adaptation":
        """With coefficients of 0 for the columns that `basis` has gained."""
        first = [_FIRST_VARIANCE[term.form] for term in basis.terms for _ in term.means]
        first += [_PRODUCT_VARIANCE] * len(basis.products)
        variances = np.append(first, _CONSTANT_VARIANCE) * _unit(solutions, basis)
        coefficients = np.zeros((len(variances), self.coefficients.shape[1]))
        old = np.append(np.arange(len(self.variances) - 1), -1)
        variances[old[:-1]], coefficients[old] = self.variances[:-1], self.coefficients
        return self._replace(coefficients=coefficients, variances=variances)


def no_adaptation(outputs: int) -> Adaptation:
    return Adaptation(np.zeros((1, outputs)), np.ones(1), np.empty(0), np.empty(0), np.ones(()))


class Problem(NamedTuple):
    """Queries, each with the shares that its neighbours have in it."""

    shares: sparse.csr_array  # (queries, cases)
    queries: np.ndarray  # which cases they are
    weight: np.ndarray  # (queries,)
    values: np.ndarray  # (outputs, cases)
    solutions: Solutions


def share_matrix(shares: np.ndarray, cases: np.ndarray, n_cases: int) -> sparse.csr_array:
    starts = np.arange(len(shares) + 1) * shares.shape[1]
    entries = shares.ravel(), np.maximum(cases, 0).ravel(), starts
    return sparse.csr_array(entries, shape=(len(shares), n_cases))


def fit(
    problem: Problem, basis: Basis, matrix: np.ndarray, vote: Vote, start: Adaptation
) -> tuple[Adaptation, Vote]:
    """Fit the coefficients, their variances and the trust in the vote, from `start`."""
    shares, queries, weight, values, solutions = problem
    truth, (coefficients, variances) = values[:, queries], start[:2]
    support = solutions.support((shares @ values.T).T, vote.floor)[0]
    if vote.usual_pull is None:
        noise = solutions.noise(support, truth, weight)
        return start._replace(optimism=np.zeros_like(truth), noise=np.array(noise)), vote
    design = np.ones((len(queries), len(variances)), np.float32)
    design[:, :-1] = matrix[queries] - shares.astype(np.float32) @ matrix
    fitting = _Fitting(design, support, truth, weight, solutions)
    scores = fitting.scores(coefficients, vote)
    noise = solutions.noise(scores, truth, weight)
    curvature = start.curvature
    if len(curvature) != len(queries) or not isinstance(solutions, Classes):
        curvature = solutions.curvature(scores, truth, noise, 0.0)
    for update in range(_UPDATES):
        root = _covariance_root(design, curvature * weight, variances)
        coefficients, vote = fitting.improve(coefficients, vote, variances, root, noise, curvature)
        scores = fitting.scores(coefficients, vote)
        # One Newton step says what each score would be without its own label. Curvatures from
        # those scores keep the variances from running away where the classes can be separated.
        doubt = np.square(design @ root.astype(np.float32)).sum(axis=1)
        doubt = doubt / np.maximum(1 - curvature * weight * doubt, 0.2)
        pull = solutions.loss(scores, truth, noise)[1] * weight
        optimism = -doubt * pull * (1 if isinstance(solutions, Classes) else 0.7)
        noise = solutions.noise(scores - optimism, truth, weight)
        seen = scores - optimism if isinstance(solutions, Classes) else scores
        curvature = solutions.curvature(seen, truth, noise, doubt)
        if update + 1 < _UPDATES:
            variances = _evidence(basis, coefficients, variances, root, solutions.freedom)
    return Adaptation(coefficients, variances, optimism, curvature, np.array(noise)), vote


class _Fitting(NamedTuple):
    design: np.ndarray  # (queries, columns + 1): a query's columns less its neighbours'
    support: np.ndarray
    truth: np.ndarray
    weight: np.ndarray
    solutions: Solutions

    def scores(self, coefficients: np.ndarray, vote: Vote) -> np.ndarray:
        corrections = _product(self.design, coefficients).T
        return self.solutions.baseline + vote.trust * self.support + corrections

    def improve(
        self,
        coefficients: np.ndarray,
        vote: Vote,
        variances: np.ndarray,
        root: np.ndarray,
        noise: float,
        curvature: np.ndarray,
    ) -> tuple[np.ndarray, Vote]:
        """A few L-BFGS steps, in coordinates in which the posterior is nearly round."""
        stiffness = (curvature * self.weight * self.support**2).sum() * vote.trust_slope**2
        unit = (1 + 0.5 * stiffness) ** -0.5

        def moved(step: np.ndarray) -> tuple[np.ndarray, Vote]:
            first, second, trust, last = vote.dials
            dials = first, second, float(trust + unit * step[-1]), last
            change = root @ step[:-1].reshape(coefficients.shape)
            return coefficients + change, replace(vote, dials=dials)

        def energy(step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            tried, trusting = moved(step)
            loss, by_scores = self.solutions.loss(self.scores(tried, trusting), self.truth, noise)
            by_scores, force = by_scores * self.weight, tried / variances[:, None]
            dial = trusting.dials[2]
            by_dial = trusting.trust_slope * (by_scores * self.support).sum() + dial
            by_step = root.T @ (_product(self.design.T, by_scores.T) + force)
            total = loss @ self.weight + 0.5 * ((tried * force).sum() + dial**2)
            return total, np.append(by_step, unit * by_dial * self.solutions.weighs_the_vote)

        return moved(descend(energy, np.zeros(coefficients.size + 1), _STEPS))


def _product(design: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """BLAS is much slower with a matrix of a few columns than with as many vectors."""
    if columns.shape[1] > 3:
        return design @ columns.astype(np.float32)
    return np.array([design @ column for column in columns.T.astype(np.float32)]).T


def _unit(solutions: Solutions, basis: Basis) -> float:
    """The size of a first variance, which is shared out among very many terms."""
    return (1.0 if isinstance(solutions, Classes) else 0.1) * min(1, 30 / max(len(basis.terms), 1))


def _covariance_root(design: np.ndarray, weight: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """R such that R Rᵀ is the coefficients' posterior covariance."""
    scaled = design * np.sqrt(weight, dtype=np.float32)[:, None]
    precision = (scaled.T @ scaled).astype(float)
    # The small share covers the rounding of a float32 product.
    precision[np.diag_indices_from(precision)] += 1 / variances + 1e-5 * precision.diagonal()
    return linalg.lapack.dtrtri(linalg.cholesky(precision, check_finite=False))[0]


def _evidence(
    basis: Basis, coefficients: np.ndarray, variances: np.ndarray, root: np.ndarray, freedom: int
) -> np.ndarray:
    """Each term's variance is its squared coefficients over how many the data determine."""
    keys: list[tuple] = [(term.form, term.attribute) for term in basis.terms for _ in term.means]
    keys += [("product", *subject) for subject in basis.subjects[len(keys) :]]
    term, form = (np.unique([str(k[:n]) for k in keys], return_inverse=True)[1] for n in (3, 1))
    determined = freedom * np.maximum(1 - (root**2).sum(axis=1) / variances, 0)[:-1]
    squares = (coefficients[:-1] ** 2).sum(axis=1)

    def summed(values: np.ndarray, by: np.ndarray) -> np.ndarray:
        return np.bincount(by, values)[by]

    pooled = (summed(squares, form) + 1e-3) / (summed(determined, form) + 0.1)
    own = (summed(squares, term) + _POOLING * pooled) / (summed(determined, term) + _POOLING)
    return np.append(own.clip(1e-7, 1e3), variances[-1])
