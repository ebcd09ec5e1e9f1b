"""The last stage for evidence that is quick to flatter a measure: cross-validation in lanes.

Each lane does without one fold of the evidence. The priors loosen with each generation, for as
long as the lanes get better on the folds that they do without. The result is their mean.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.evolution.checkpoint import State
from simlearn.evolution.descent import descend
from simlearn.evolution.posterior import Posterior
from simlearn.genome.latent_kernels import SCALE
from simlearn.genome.pool import Expression
from simlearn.structure.formula import Formula
from simlearn.structure.structure import Structure, as_factors

Renew = Callable[[Sequence[Formula]], np.ndarray]  # gives the held-out loss of each query

_STEPS, _GENERATIONS = 12, 4
_FIRST_STRENGTH, _LAST_STRENGTH = 1.5, 0.06
# A generation that gains less than this is the last: in nats, and for each query or nat of loss.
_GAIN, _SHARE_GAINED = 1.0, 0.005
_NOTHING_TO_GAIN = 2.0  # which pays for a move of two spreads at most, shared among all the genes


class _Visit(NamedTuple):
    point: np.ndarray  # (latents, lanes)
    loss: float  # on the held-out folds


class CrossFitting:
    """Without a number of `generations`, it ends when the held-out loss stops falling.

    Parameters
    ----------
    centre : array
        The priors' means of the latents, `(latents, lanes)`.
    renew : function
        Is told of each generation's measures, and may then change the posterior's evidence.
    """

    name = "cross-fitting"
    settled = True

    def __init__(
        self,
        expression: Expression,
        posterior: Posterior,
        centre: np.ndarray,
        renew: Renew,
        generations: int | None,
        rng: np.random.Generator,
    ) -> None:
        self.expression = expression
        self.genome = expression.genome
        self.posterior = posterior
        self.rng = rng
        self._renew = renew
        self._centre = centre
        self._may_stop = generations is None
        self.generations = generations or _GENERATIONS
        self.generation = self.n_evaluations = 0
        self._scales: np.ndarray | None = None
        posterior.centre_shifts(centre)
        self._path: list[_Visit] = []
        self._visit(centre)

    def advance(self) -> None:
        strengths = np.geomspace(_FIRST_STRENGTH, _LAST_STRENGTH, max(self.generations, 2))
        precision = np.full(self._centre.shape, strengths[self.generation], np.float32)
        precision[SCALE] = self.posterior.parts(precision).likelihood[:] = 1

        def energy(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            value, gradient = self.posterior(point)
            away = point - self._centre
            value = value + 0.5 * (precision * away**2 - point**2).sum(axis=0)
            return value, gradient + precision * away - point

        start = self._path[-1].point.copy()
        self.posterior.parts(start).likelihood[:] = 0  # the renewed evidence has taken them in
        descent = descend(energy, start, _STEPS, self._scales)
        self._visit(descent.point)
        self._scales = descent.scales
        self.generation += 1
        self.n_evaluations += NARROW

    def _visit(self, point: np.ndarray) -> None:
        genes, factors = self._genes(point), self._factors(point)
        measures = [
            Formula(self.genome.schema, genes[:, lane], self._structure(factors[..., [lane]]))
            for lane in range(NARROW)
        ]
        losses = self._renew(measures)
        self._n_queries = len(losses)
        self._path.append(_Visit(point, float(losses.sum())))

    def _genes(self, point: np.ndarray) -> np.ndarray:
        return self.genome.repair(self.posterior.prior.genes(self.posterior.parts(point).genes))

    def _factors(self, point: np.ndarray) -> np.ndarray:
        wiring = self.posterior.wiring(point)
        return wiring.factors if wiring else np.empty((0, NARROW))

    def _structure(self, factors: np.ndarray) -> Structure:
        """With the mean of some lanes' factors. Their size counts too, as it sharpens a vote."""
        tables = []
        for context, of_lanes in zip(self.expression.contexts, factors, strict=True):
            table = context.centre.copy()
            table[:, self.posterior.shifts.attributes] = of_lanes[: len(table)].mean(axis=-1)
            tables.append(as_factors(np.where(context.free, table.round(4), context.centre)))
        return replace(self.expression.structure, factors=tuple(tables))

    @property
    def _best(self) -> _Visit:
        return min(self._path, key=lambda visit: visit.loss)

    @property
    def finished(self) -> bool:
        *before, last = (loss for _, loss in self._path)
        enough = max(_GAIN, _SHARE_GAINED * min(self._n_queries, 2 * last))
        stalled = last > min(before, default=np.inf) - enough or last < _NOTHING_TO_GAIN
        return self.generation >= self.generations or (self._may_stop and stalled)

    @property
    def samples(self) -> np.ndarray:
        return self._genes(self._best.point)

    def result(self) -> np.ndarray:
        return self.genome.mean(self.samples)

    def structure(self) -> Structure:
        return self._structure(self._factors(self._best.point))

    def summary(self) -> dict[str, float]:
        """The least held-out loss of a query so far, this generation's, and the latter's sum."""
        n = self._n_queries
        latest = self._path[-1].loss
        return {"best_error": self._best.loss / n, "mean_error": latest / n, "cost": latest}

    def save(self) -> State:
        return {"path": np.array([point for point, _ in self._path[1:]]), "scales": self._scales}

    def load(self, state: State) -> None:
        """The evidence is renewed along the same path, and so comes out the same."""
        self._scales = state["scales"]
        for point in state["path"]:
            self._visit(point)
