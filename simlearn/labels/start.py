"""What learning from labels starts from: the genome, the seeds and the priors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from simlearn.cases.schema import Encoded, Schema
from simlearn.genome import mining
from simlearn.genome.genome import Genes, Genome, filters_of
from simlearn.genome.priors import Spreads
from simlearn.genome.seeds import Seeds
from simlearn.learning.task import Task

_SEGMENTS = 7
_TYPICAL_WEIGHT = 9.0  # over the root of the number of attributes
_SPREADS: dict[str, float] = {  # labels say less than rankings do, so these are tighter
    "scale": 0.5,
    "weight": 0.35,
    "depth_mean": 1.5,
    "depth": 0.45,
    "step": 0.12,
    "shape_of_all": 0.25,
    "shape_of_attribute": 0.3,
    "shape_of_side": 0.17,
    "cell_mean": 0.3,
    "table": 0.12,
    "pair": 0.4,
    "cell": 0.4,
    "symbol": 0.35,
    "role": 0.12,
    "map": 0.0,
    "fallback": 0.7,
}


def genome_of(task: Task, cases: Encoded, filters: Any) -> Genome:
    """The genes to learn, mined from the distinct `cases`."""
    filters = filters_of(filters, task.knowledge)
    genes = Genes.mine(
        task.schema,
        cases,
        cases,
        task.knowledge,
        filters,
        seeds=task.seed_formulas,
        segments=_SEGMENTS,
    )
    return genes.genome(filters)


def fixed_genome(schema: Schema, cases: Encoded) -> Genome:
    """For a measure that is given: its own genes, how often each is consulted, and no filters."""
    shares = [
        mining.importance(attribute, mining.consulted_pairs(attribute, column, column, None))
        for attribute, column in zip(schema.attributes, cases, strict=True)
    ]
    return Genome(schema, np.concatenate([np.ones(len(schema)), *shares]), [])


def weighable(genome: Genome) -> np.ndarray:
    """Whether the filters let each attribute have weight."""
    return genome.chain.projection.upper[genome.layout.weights] > 0


def spreads_for(genome: Genome) -> Spreads:
    typical = _TYPICAL_WEIGHT / np.sqrt(np.count_nonzero(weighable(genome)))
    return Spreads(scale_mean=float(np.log(typical)), **_SPREADS)


def with_named_weights(
    seeds: Seeds | None, forest: Callable[[], pd.Series], related: Callable[[], pd.Series]
) -> Seeds | None:
    """Turn "forest", or else a lone "auto", into weights, which also centre the priors."""
    if seeds and "forest" in seeds.names:
        return seeds._replace(weights=[*seeds.weights, forest()], names=[])
    if seeds and "auto" in seeds.names and not (seeds.weights or seeds.measures):
        return seeds._replace(weights=[related()])
    return seeds
