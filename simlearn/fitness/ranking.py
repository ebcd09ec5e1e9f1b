"""The likelihood and the errors of a teacher's ordered lists."""

from dataclasses import dataclass

import numpy as np

from simlearn.fitness.fitness import Scores
from simlearn.fitness.likelihood import loss_and_slopes
from simlearn.fitness.lists import Shard
from simlearn.fitness.objectives import Objective


@dataclass(frozen=True)
class RankingLikelihood:
    """Plackett–Luce from both ends of each list. Its errors are those of the `objective`."""

    objective: Objective
    n_latents = 0

    def loss(
        self, shard: Shard, distances: np.ndarray, latents: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        value, slopes = loss_and_slopes(shard, distances)
        return value, slopes, np.zeros_like(latents)

    def errors(self, shard: Shard, scores: Scores, latents: np.ndarray) -> np.ndarray:
        return self.objective.of_distances(shard, scores.distances, scores.totals)

    def summed_errors(self, shard: Shard, theta: np.ndarray, latents: np.ndarray) -> np.ndarray:
        return self.objective.of_sums(shard, theta)
