"""Where feedback pushes against the knowledge, for a measure that has no learner at hand."""

from functools import partial

import numpy as np
import pandas as pd

from simlearn.base.lanes import NARROW
from simlearn.cases.schema import Encoded
from simlearn.cluster.evaluators import open_evaluator
from simlearn.evolution import diagnostics
from simlearn.fitness.attention import features_of
from simlearn.fitness.fitness import Fitness
from simlearn.fitness.lists import Lists
from simlearn.fitness.objectives import objective_of
from simlearn.fitness.ranking import RankingLikelihood
from simlearn.genome.genome import Genome
from simlearn.learning.review import care_of
from simlearn.measure.measure import Measure
from simlearn.structure.wiring import wiring_of
from simlearn_filters import Expert, Knowledge


def conflicts_of(
    measure: Measure, knowledge: Knowledge, lists: Lists, asked: Encoded, offered: Encoded
) -> pd.DataFrame:
    """The `conflicts_` of the fit that gave this measure. Nothing here is random."""
    schema = measure.schema
    genome = Genome(schema, np.ones(schema.n_genes), [Expert(knowledge)])
    genes = measure.genes
    wiring = wiring_of(measure.structure, schema, measure.genes > 0)
    likelihood = RankingLikelihood.of(lists, objective_of("index_error"))
    latents = care_of(lists, features_of(measure, asked, offered, lists.pairs)[:, 0]).latents
    with open_evaluator(lists.shards(schema, asked, offered), 1) as evaluator:
        fitness = Fitness(schema, evaluator, likelihood)
        parts = diagnostics.describe(genome, genes, genes[:, None], fitness.consulted())
        losses = partial(fitness.losses, wiring=wiring, latents=latents[:, None].repeat(NARROW, 1))
        return diagnostics.conflicts(genome, genes, parts, losses)
