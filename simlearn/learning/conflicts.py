"""Where feedback pushes against the knowledge, for a measure that has no learner at hand."""

import numpy as np
import pandas as pd

from simlearn.cases.schema import Encoded
from simlearn.cluster.evaluators import open_evaluator
from simlearn.evolution import diagnostics
from simlearn.fitness.lists import Lists
from simlearn.fitness.objectives import objective_of
from simlearn.fitness.ranking import RankingProblem
from simlearn.genome.genome import Genome
from simlearn.measure.measure import Measure
from simlearn_filters import Expert, Knowledge


def conflicts_of(
    measure: Measure, knowledge: Knowledge, lists: Lists, asked: Encoded, offered: Encoded
) -> pd.DataFrame:
    """The `conflicts_` of the fit that gave this measure. Nothing here is random."""
    schema = measure.schema
    genome = Genome(schema, np.ones(schema.n_genes), [Expert(knowledge)])
    with open_evaluator(lists.shards(schema, asked, offered), 1) as evaluator:
        problem = RankingProblem(schema, evaluator, objective_of("index_error"))
        genes = measure.genes
        parts = diagnostics.describe(genome, genes, genes[:, None], problem.consulted())
        return diagnostics.conflicts(genome, genes, parts, problem.loss)
