"""The likelihood and the errors of a teacher's lists."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.fitness.care import USUAL_PULL, Tally, n_care_latents
from simlearn.fitness.clicks import Habits, add_clicks
from simlearn.fitness.likelihood import add_rankings
from simlearn.fitness.lists import Lists, Shard
from simlearn.fitness.objectives import Objective
from simlearn.structure.kernels import Scores


@dataclass(frozen=True)
class RankingLikelihood:
    """Plackett–Luce for rankings and choices, and a model of clicks for lists with positions.

    Its latents are those of the judges' care, and then those of the `habits`. Its errors are those
    of the `objective`.
    """

    objective: Objective
    n_seats: int = 0
    habits: Habits | None = None
    pull: float = USUAL_PULL  # of a careless list on the measure

    @classmethod
    def of(cls, lists: Lists, objective: Objective) -> Self:
        """For these lists, and for any sample of them."""
        habits = Habits.at(lists.places) if len(lists.places) else None
        return cls(objective, len(lists.seated), habits)

    @property
    def n_latents(self) -> int:
        return n_care_latents(self.n_seats) + (self.habits.loadings.shape[1] if self.habits else 0)

    def loss(
        self, shard: Shard, distances: np.ndarray, latents: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.tally(shard, distances, latents)[:3]

    def tally(self, shard: Shard, distances: np.ndarray, latents: np.ndarray) -> Tally:
        """The loss with its slopes, and each list's chance of being careless."""
        latents = np.ascontiguousarray(latents, np.float32)
        if latents.shape != (self.n_latents, NARROW):  # the kernels check no index
            raise ValueError(f"expected {self.n_latents} × {NARROW} latents, not {latents.shape}")
        tally = Tally(
            loss=np.zeros(NARROW),
            slopes=np.zeros(distances.shape, np.float32),
            by_latents=np.zeros(latents.shape, np.float32),
            careless=np.empty((len(shard.weight), NARROW), np.float32),
        )
        work = np.empty((3 * shard.longest, NARROW), np.float32)
        add_rankings(shard, distances, latents, self.pull, work, tally)
        if self.habits:
            mean, loadings = self.habits
            own = slice(n_care_latents(self.n_seats), None)
            habits = mean + np.einsum("hn,nl->hl", loadings, latents[own])
            by_habits = add_clicks(shard, distances, latents, self.pull, habits, tally)
            tally.by_latents[own] = np.einsum("hn,hl->nl", loadings, by_habits)
        return tally

    def errors(self, shard: Shard, scores: Scores, latents: np.ndarray) -> np.ndarray:
        return self.objective.of_distances(shard, scores.distances, scores.totals)

    def summed_errors(self, shard: Shard, theta: np.ndarray, latents: np.ndarray) -> np.ndarray:
        return self.objective.of_sums(shard, theta)
