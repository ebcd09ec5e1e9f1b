"""Individuals scored each second by whole fits, against stock DEAP. One thread.

python benchmarks/evolution_speed.py [--rankings 600] [--generations 300]
"""

import argparse
import random
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
from deap import algorithms, base, creator, tools
from families import SHAPES, teacher
from teachers import synthetic
from threadpoolctl import threadpool_limits
from timing import seconds

from simlearn import MeasureLearner
from simlearn.base.compiling import kernel
from simlearn.base.lanes import NARROW, WIDE, full, multiply_add, store
from simlearn.fitness import order_errors
from simlearn.fitness.fitness import Fitness
from simlearn.fitness.objectives import objective_of, tiled
from simlearn.genome.pool import GenePool, Mining
from simlearn.genome.resolution import FEWEST_SEGMENTS
from simlearn.learning.rankings import RankingProblem
from simlearn.learning.task import Task

LENGTH, POPULATION, POINTS = 20, 128, 25
PURE = {"refine": False, "seeds": None, "shrinkage": None, "validation_fraction": 0}
KNOWLEDGE = {
    "attributes": {
        "x0": {"estimates": [{"difference": 20, "similarity": 0.5, "confidence": 0.5}]},
        "x1": {"weight": {"min": 0.01, "max": 0.5}},
        "s0": {"closer": [{"query": "v0", "case": "v1", "than": "v2"}]},
    },
    "weights": {"order": [["x0", "s4"]]},
}


def numpy_fitness(problem, feedback, placed):
    """The index error of one individual, for all the lists at once.

    Differences are computed beforehand. Plainly, curves are read with `np.interp`; `placed`, the
    fitness borrows simlearn's placements, and so only blends two genes.
    """
    rows = feedback.to_frame()
    query, case = problem.queries.loc[rows["query"]], problem.cases.loc[rows["case"]]
    n_genes, places = problem.cases.shape[1], []
    for name, column in problem.cases.items():
        if column.dtype.kind in "if":
            gap = (case[name].to_numpy() - query[name].to_numpy()) / np.ptp(column)
            at = (np.clip(gap, -1, 1 - 1e-9) + 1) / 2 * (POINTS - 1)
            places.append((n_genes + at.astype(int), at % 1) if placed else (n_genes, gap))
            n_genes += POINTS
        else:
            symbols = pd.Index(column.unique())
            cell = symbols.get_indexer(query[name]) * len(symbols) + symbols.get_indexer(case[name])
            places.append((n_genes + cell, None))
            n_genes += len(symbols) ** 2
    points, (better, worse) = np.linspace(-1, 1, POINTS), np.triu_indices(LENGTH, 1)
    cost = (worse - better) / np.log2(2 + better)

    def fitness(individual):
        genes, score = np.clip(individual, 0, 1), 0
        for weight, (gene, fraction) in zip(genes, places, strict=False):
            local = genes[gene]
            if fraction is not None and placed:
                local = local + fraction * (genes[gene + 1] - local)
            elif fraction is not None:
                local = np.interp(fraction, points, genes[gene : gene + POINTS])
            score = score + weight * local
        score = score.reshape(-1, LENGTH)
        ahead, behind = score[:, better], score[:, worse]
        wrong = (ahead < behind) + 0.5 * (ahead == behind)
        return ((wrong @ cost).mean() / cost.sum(),)

    return n_genes, fitness


def stock_deap(problem, feedback, placed, generations=10):
    """Individuals a second. Every generation costs the same, so a few are enough."""
    n_genes, fitness = numpy_fitness(problem, feedback, placed)
    toolbox, evaluations = base.Toolbox(), []
    toolbox.register("evaluate", fitness)
    toolbox.register("mate", tools.cxUniform, indpb=0.5)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.1, indpb=0.03)
    toolbox.register("select", tools.selTournament, tournsize=2)
    toolbox.register("clone", creator.Individual)  # quicker than the usual deep copy

    def run():
        draw = np.random.default_rng(0).random((POPULATION, n_genes)).tolist()
        population = [creator.Individual(genes) for genes in draw]
        _, log = algorithms.eaSimple(population, toolbox, 1, 1, generations, verbose=False)
        evaluations.append(sum(log.select("nevals")))

    random.seed(0)
    elapsed = seconds(run)
    return evaluations[-1] / elapsed


@kernel
def _multiply_adds(n, out):
    a, b, c = full(0.1, WIDE), full(0.2, WIDE), full(0.3, WIDE)
    for _ in range(n):
        a, b, c = multiply_add(a, 0.5, 1), multiply_add(b, 0.5, 1), multiply_add(c, 0.5, 1)
    store(out, 0, a + b + c)


def kernel_share(problem, feedback):
    """The kernel's time for a population, and its operations as a share of the core's peak."""
    task = Task(problem.cases, problem.queries, None, None)
    ranking = RankingProblem(task, feedback, objective_of("index_error"))
    mining = Mining(FEWEST_SEGMENTS, sparing=True)
    pool = GenePool(task, "me", ranking.judged, mining, searching=False, inheriting=False)
    genome = pool.genome
    shards = list(ranking.shards(genome.schema, pool.asked, pool.offered))
    tiles = tiled(np.random.default_rng(0).random((genome.schema.n_genes, POPULATION)))
    spent = seconds(lambda: [order_errors.list_errors(s, tiles, 0, 0) for s in shards], 50)
    # One operation for each gene read, and a difference, two limits and a sum for each pair.
    reads = sum(shard.placed.gene.size + shard.placed.fraction.size for shard in shards)
    operations = POPULATION * (reads + 4 * len(feedback) * LENGTH * (LENGTH - 1) / 2)
    peak = 3 * WIDE * 1e7 / seconds(lambda: _multiply_adds(10**7, np.empty((1, WIDE), np.float32)))
    return spent, operations / spent, peak


def default_fit(name, problem, feedback):
    """Each individual here takes many gradient steps, so those are the figure to compare."""
    learner, loss, calls = MeasureLearner(n_jobs=1, random_state=0), Fitness.loss, []

    def counted(*arguments, **options):
        calls.append(None)
        return loss(*arguments, **options)

    def fit():
        calls.clear()
        learner.fit(problem.cases, feedback, problem.queries)

    with patch.object(Fitness, "loss", counted):
        spent = seconds(fit, 2)
    searched = learner.history_.query("stage == 'structure'")["evaluations"].max()
    print(
        f"default fit, {name}: {spent:.2f} s, {searched:,} structures, "
        f"{NARROW * len(calls) / spent:,.0f} likelihoods with their gradients a second"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rankings", type=int, default=600)
    parser.add_argument("--generations", type=int, default=300, help="of the pure GA")
    options = parser.parse_args()
    creator.create("Error", base.Fitness, weights=(-1.0,))
    creator.create("Individual", list, fitness=creator.Error)
    problem = synthetic(201)
    feedback = problem.training(options.rankings, np.random.default_rng(0), LENGTH)
    plain, placed = (stock_deap(problem, feedback, placed) for placed in (False, True))
    print(
        f"Stock DEAP with NumPy: {plain:,.0f} individuals a second; with placements {placed:,.0f}"
    )
    for name, knowledge in (("pure GA", None), ("pure GA with expert knowledge", KNOWLEDGE)):
        size = {"population": POPULATION, "generations": options.generations}
        learner = MeasureLearner(knowledge, **PURE, **size, n_jobs=1, random_state=0)
        spent = seconds(lambda fit=learner.fit: fit(problem.cases, feedback, problem.queries))
        rate = learner.n_evaluations_ / spent
        times = f"{rate / plain:.0f} and {rate / placed:.0f} times (target 50)"
        print(f"{name}: {spent:.2f} s, {rate:,.0f} a second, {times}")
    default_fit("additive teacher", problem, feedback)
    structured, _ = teacher("several", 201, SHAPES[2])
    lists = structured.training(options.rankings, np.random.default_rng(0), LENGTH)
    default_fit("structured teacher", structured, lists)
    spent, rate, peak = kernel_share(problem, feedback)
    print(
        f"Kernel: {1e3 * spent:.2f} ms for a population; {rate / 1e9:.0f} G operations a second, "
        f"{rate / peak:.0%} of this core's {peak / 1e9:.0f} G multiply-adds"
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "the feedback pushes")  # the knowledge is arbitrary
    with threadpool_limits(1):
        main()
