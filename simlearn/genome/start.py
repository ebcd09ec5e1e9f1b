"""What an evolution starts from: its priors and its first population."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from simlearn.base.limits import check_limit
from simlearn.genome.genome import Genome
from simlearn.genome.latent import Prior
from simlearn.genome.priors import Spreads
from simlearn.genome.seeds import Seeds

_WITHOUT_PRIORS = 0.1  # refinement still needs coordinates, so it gets very wide ones


def prior_and_population(
    genome: Genome,
    seeds: Seeds | None,
    forest: Callable[[], pd.Series],
    size: int,
    shrinkage: Any,
    rng: np.random.Generator,
    spreads: Spreads | None = None,
) -> tuple[Prior, np.ndarray]:
    """The priors, centred on the user's first seed, and `size` individuals to be repaired.

    They are the seeds and then draws from the priors or, without seeds, uniformly random genes.
    """
    n_genes, n = genome.schema.n_genes, len(genome.schema)
    check_limit("genes × population", n_genes * size, "lower `population`, or ignore attributes")
    strength = _WITHOUT_PRIORS if shrinkage is None else 1.0 if shrinkage == "auto" else shrinkage
    if seeds is None:
        prior, seeded = Prior(genome, spreads, strength), np.empty((n_genes, 0))
        genes = rng.random((n_genes, size))
        # Sorted draws are uniform among monotone curves. Repaired ones would all be flat near ½.
        for run in prior.mixture.runs:
            genes[run[run >= 0]] = -np.sort(-genes[run[run >= 0]], axis=0)
    else:
        seeded = genome.repair(seeds.genes(genome.schema, forest))[:, :size]
        centre = seeded[:, 0] if seeds.measures else None
        prior = Prior(genome, spreads, strength, centre, seeded[:n, 0] if seeds.weights else None)
        genes = prior.draw(rng, size, 0.7 * prior.moderation)
    genes[:n] /= genes[:n].sum(axis=0)
    hint, leeway = genome.chain.constraints.target, genome.chain.constraints.leeway
    hinted = np.flatnonzero(np.isfinite(leeway))
    genes[hinted] = rng.normal(hint[hinted, None], leeway[hinted, None] / 2, (len(hinted), size))
    genes[:, : seeded.shape[1]] = seeded
    return prior, genes
