"""The evolution loop's refinement operator for labels."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from simlearn.fitness.objectives import Objective
from simlearn.genome.latent import Prior
from simlearn.genome.penalties import KnowledgeCost
from simlearn.labels.adaptation import Adaptation
from simlearn.labels.basis import Basis
from simlearn.labels.descending import descend, latents_like
from simlearn.labels.loss import voting_problem
from simlearn.labels.neighbours import Neighbours
from simlearn.labels.ranking import ranking_problem
from simlearn.labels.training import Queries, Standing, Training
from simlearn.labels.vote import N_DIALS, Vote

_STEPS, _CALIBRATING_STEPS, _MOST_REFRESHES = 15, 8, 6
_LEVEL = 0.05  # a gentler slope moves no latent by more than this share of its prior's spread
_KEPT = TypeAdapter(tuple[Vote, Basis, float])


class Descent(ExitStack):
    """Refreshes the problem, and then moves the first best survivor downhill under the priors.

    Without a `prior` it moves none, and fits only the vote to the best survivor. It holds
    evaluators, so it must be closed.

    Parameters
    ----------
    genes : array
        The measure under which `Training.start` gave `standing` and `found`.
    held_back : optional
        More queries, which are scored apart, and are not learned from.
    objective : optional
        What selection minimises over each query's neighbours, in place of the prediction's loss.
    """

    changes_problem = True
    standing: Standing

    def __init__(
        self,
        training: Training,
        queries: Queries,
        genes: np.ndarray,
        standing: Standing,
        found: Neighbours,
        *,
        prior: Prior | None = None,
        generations: int = 1,
        held_back: Queries | None = None,
        objective: Objective | None = None,
    ) -> None:
        super().__init__()
        self.training, self.prior, self.objective = training, prior, objective
        self.drops = training.genome.schema.drops
        self.queries, self._held = queries, held_back
        self._stride = -(-generations // _MOST_REFRESHES)
        self.settled_from = 1 + self._stride
        self._knowledge = (KnowledgeCost(prior) or None) if prior else None
        self.latents = np.zeros((prior.n_latents if prior else 0, 1))
        self.distance = standing.vote.scale * training.usual_drop(self.drops(genes)).item()
        self._pose(genes, standing, found)

    def scale(self, genes: np.ndarray) -> Any:
        """What turns these genes' drops into distances."""
        return self.distance / self.training.usual_drop(self.drops(genes))

    def errors(self, genes: np.ndarray) -> np.ndarray:
        return self._errors(self._selecting, genes)

    def held_back_errors(self, genes: np.ndarray) -> np.ndarray:
        return self._errors(self._judging, genes)

    def _errors(self, problem: Any, genes: np.ndarray) -> np.ndarray:
        if self.objective:
            return problem.errors(self.drops(genes), None, problem.usual_latents())
        return problem.mean_losses(self.drops(genes) * self.scale(genes), self.standing.vote)

    def step(
        self, survivors: np.ndarray, generation: int, rng: np.random.Generator
    ) -> np.ndarray | None:
        if (generation - 1) % self._stride:
            return None
        if generation > 1:
            moved = self.prior.genes(self.latents) if self.prior else survivors[:, :1]
            self._refresh(self.training.genome.repair(moved)[:, 0])
        if self.prior is None:
            self.calibrate(survivors[:, :1])
            return survivors[:, :1]
        if generation == 1:
            self.latents = latents_like(self.prior, survivors[:, :1], self.latents)
        self._descend(self.prior)
        return self.prior.genes(self.latents)

    def standing_for(self, genes: np.ndarray) -> Standing:
        vote = replace(self.standing.vote, scale=float(self.scale(genes)))
        return self.standing._replace(vote=vote)

    def calibrate(self, genes: np.ndarray) -> None:
        """Fit the vote and the size of distances to one individual, which stays as it is."""
        drops = self.drops(genes) * self.scale(genes)

        def energy(stretch: np.ndarray, loss: Any) -> tuple[np.ndarray, np.ndarray]:
            theta = drops * np.exp(0.5 * stretch)
            value, by_theta = loss(theta)
            return value + 0.5 * stretch[0] ** 2, 0.5 * (by_theta * theta).sum() + stretch

        stretch = self._with_dials(energy, np.zeros((1, 1)), _CALIBRATING_STEPS)
        self.distance *= float(np.exp(0.5 * stretch.item()))

    def _descend(self, prior: Prior) -> None:
        def energy(latents: np.ndarray, loss: Any) -> tuple[np.ndarray, np.ndarray]:
            return prior.energy(loss, self._knowledge)(latents)

        self.latents = self._with_dials(energy, self.latents, _STEPS)
        theta = prior.theta(self.latents)
        self.distance = self.training.usual_drop(theta).item()

    def _with_dials(self, energy: Any, latents: np.ndarray, steps: int) -> np.ndarray:
        """Lower `energy(latents, loss)` together with the vote's dials."""

        def voting(both: np.ndarray) -> Vote:
            return replace(self.standing.vote, dials=tuple(both[:N_DIALS, 0].tolist()))

        def joint(both: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            dials, by_dials = both[:N_DIALS], both[:N_DIALS].copy()

            def loss(theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
                value, gradient, by_theta = self._voting.loss(theta, voting(both))
                by_dials[:] += gradient
                return value[0], by_theta

            value, by_latents = energy(both[N_DIALS:], loss)
            return value + 0.5 * (dials**2).sum(), np.vstack([by_dials, by_latents])

        both = descend(
            joint, np.vstack([np.c_[list(self.standing.vote.dials)], latents]), steps, _LEVEL
        )
        self.standing = self.standing._replace(vote=voting(both))
        return both[N_DIALS:]

    def _refresh(self, genes: np.ndarray) -> None:
        training, found = self.training, self.training.neighbours(genes, self.queries)
        standing = training.with_interactions(self.standing_for(genes), genes)
        self._pose(genes, training.adapted(standing, self.queries, found), found)

    def _pose(self, genes: np.ndarray, standing: Standing, found: Neighbours) -> None:
        """Hand the neighbours under `genes` to new evaluators."""
        self.close()
        self._anchor, self.standing, training = genes, standing, self.training
        self._voting = self.enter_context(voting_problem(training, standing, self.queries, found))
        self._selecting = (
            self._problem(standing, self.queries, found) if self.objective else self._voting
        )
        if self._held:
            unseen = standing.adaptation._replace(optimism=np.zeros(1))
            found = training.neighbours(genes, self._held)
            self._judging = self._problem(standing._replace(adaptation=unseen), self._held, found)

    def _problem(self, standing: Standing, queries: Queries, found: Neighbours) -> Any:
        if self.objective:
            inputs = self.training, standing.solutions, self.objective, queries, found
            return self.enter_context(ranking_problem(*inputs))
        return self.enter_context(voting_problem(self.training, standing, queries, found))

    @property
    def state(self) -> dict[str, np.ndarray]:
        _, vote, basis, adaptation = self.standing
        kept = np.frombuffer(_KEPT.dump_json((vote, basis, self.distance)), np.uint8)
        arrays = {name: np.asarray(array) for name, array in adaptation._asdict().items()}
        return {"anchor": self._anchor, "latents": self.latents, "kept": kept, **arrays}

    @state.setter
    def state(self, state: dict[str, np.ndarray]) -> None:
        vote, basis, self.distance = _KEPT.validate_json(state["kept"].tobytes())
        adaptation = Adaptation(*(state[name] for name in Adaptation._fields))
        standing = Standing(self.standing.solutions, vote, basis, adaptation)
        self.latents, genes = state["latents"], state["anchor"]
        self._pose(genes, standing, self.training.neighbours(genes, self.queries))
