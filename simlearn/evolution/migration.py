"""Checkpoints of version 1, which held one population and the walkers beside it."""

from collections.abc import Callable
from typing import cast

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.evolution.averaging import Averaging
from simlearn.evolution.checkpoint import VERSION, Checkpoint
from simlearn.evolution.run import Stage
from simlearn.evolution.walkers import Walkers
from simlearn.genome.genome import Genome


def was_refined(checkpoint: Checkpoint) -> bool:
    return "refinement.latents" in checkpoint.saved


def migrate(
    checkpoint: Checkpoint,
    name: str,
    stage: Stage,
    genome: Genome,
    errors: Callable[[np.ndarray], np.ndarray],
    planned: int,
) -> None:
    """Make the checkpoint hold the same work as this `stage` of the run with this `name`.

    `planned` is how many generations the stored fit was to have.
    """
    old, population = checkpoint.saved, checkpoint.saved["population"]
    if not (
        len(population) == genome.schema.n_genes
        and np.allclose(genome.repair(population), population)
        and np.allclose(errors(population), old["scores"][0], 1e-4, 1e-6)
    ):
        raise checkpoint.refuse("cases, queries, knowledge, objective or filters")
    state = {key: old[key] for key in ("n_evaluations", "rng")}
    state["generation"] = old["generation"] * stage.generations // planned
    state["history"] = [row | {"stage": stage.name} for row in old["logbook"][1:]]
    if stage.name == "selection":
        state |= {key: old[key] for key in ("population", "scores", "champion", "summed")}
    elif was_refined(checkpoint):
        samples = old["refined"]
        # The likelihood had no latents, and was another: the walkers' energy is found again.
        posterior = cast(Averaging, stage).posterior
        own = posterior.zeros().likelihood
        latents = np.vstack([old["refinement.latents"], own])
        energy, gradient = posterior(latents.astype(np.float32))
        mass = np.vstack([old["refinement.mass"], np.ones((len(own), 1))])
        walkers = Walkers(latents, energy, gradient, old["refinement.step"], mass)
        state |= {f"walkers.{key}": value for key, value in walkers._asdict().items()}
        others = np.zeros((len(own), max(samples.shape[1], NARROW)), np.float32)
        state |= {"samples": samples, "others": others, "errors": errors(samples)}
    checkpoint.saved = {f"{name}.{stage.name}/{key}": value for key, value in state.items()}
    checkpoint.version = VERSION


def migrate_to_selection(checkpoint: Checkpoint, name: str, genome: Genome) -> None:
    """The same for a fit to labels. What it had refined counts among the averaged populations."""
    old, population = checkpoint.saved, checkpoint.saved["population"]
    if len(population) != genome.schema.n_genes or not np.allclose(
        genome.repair(population), population
    ):
        raise checkpoint.refuse("cases, knowledge or filters")
    kept = ("generation", "n_evaluations", "rng", "population", "scores", "champion", "summed")
    state = {key: old[key] for key in kept} | {"renewed_at": old["champion"][:, None]}
    state["history"] = [row | {"stage": "selection"} for row in old["logbook"][1:]]
    if old["refinement.latents"].size and old["refined"].size:
        state["summed"] = np.append(genome.schema.drops(old["refined"]).mean(axis=1), 1)
    checkpoint.saved = {f"{name}.selection/{key}": value for key, value in state.items()}
    checkpoint.version = VERSION
