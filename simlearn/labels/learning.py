"""One fit: from labelled rows and an estimator's parameters to a predictor."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from simlearn.base.interrupts import plain_interrupts
from simlearn.base.limits import check_limit
from simlearn.base.randomness import generator
from simlearn.cluster import connected
from simlearn.evolution.checkpoint import Checkpoint, digest, settings_of
from simlearn.fitness.objectives import objective_of
from simlearn.genome.latent import Prior
from simlearn.genome.penalties import KnowledgeCost, PriorCost
from simlearn.genome.start import prior_and_population
from simlearn.labels import start
from simlearn.labels.cases import Merged
from simlearn.labels.finishing import Finish, finish
from simlearn.labels.front import SubsetSearch, front_of
from simlearn.labels.loop import Evolution
from simlearn.labels.neighbours import Neighbours
from simlearn.labels.predictor import Predictor, Rules
from simlearn.labels.refinement import Descent
from simlearn.labels.relevance import binned, first_weights
from simlearn.labels.rows import Labelled
from simlearn.labels.solutions import Classes, Numbers
from simlearn.labels.subsets import SubsetErrors
from simlearn.labels.training import Queries, Standing, Training
from simlearn.learning.settings import has_own_filters, is_auto, population_and_generations
from simlearn.learning.task import Task
from simlearn.measure.measure import Measure

_REFINING = {"population": 4, "generations": 2}
_SELECTING = {"population": 32, "generations": 100}
_NEIGHBOURS = 30
_MOST_QUERIES, _LEAST_QUERIES, _MOST_PLACEMENTS = 4000, 300, 12_000_000
_MOST_FINAL_QUERIES, _MOST_FINAL_COMPARISONS = 20_000, 2e10
_COST_OF_PARTS = 200  # comparing two sets, texts or vectors, as against two numbers
_PENALTY_ON_RANKINGS = 0.003
# A move of z spreads costs z² / 2 under the priors. So a loss of 2, summed over many queries,
# pays for a move of two spreads at most, shared among all the genes.
_NOTHING_TO_GAIN, _QUERIES_THAT_SHOW_IT = 2.0, 500


class Outcome(NamedTuple):
    predictor: Predictor
    error: float | None  # by leave-one-out
    evolution: Evolution | None
    interrupted: bool


class Learning:
    """`model` holds the settings: it is a `CaseClassifier` or a `CaseRegressor`."""

    def __init__(self, model: Any, rows: Labelled, knowledge: Any, measure: Measure | None) -> None:
        self.model, self.rows, self.given = model, rows, measure
        numbered = rows.X.reset_index(drop=True) if rows.X.index.has_duplicates else rows.X
        if measure is None:
            self.task = Task(numbered, None, knowledge, model.seeds)
        encoded = measure.schema.encode_cases(numbered) if measure else self.task.offered
        self.cases = Merged.of(encoded, rows.weight, rows.groups)
        self.k = None if model.n_neighbors == "auto" else int(model.n_neighbors)
        self.scales: list[Any]
        self.classes, self.y = rows.coded(self.cases.of_row)
        if self.classes is None:
            self.scales = Numbers.scales(self.y, rows.weight)
        else:
            size = len(self.y) * len(self.classes)
            check_limit("cases × classes", size, "is the target a number, or an identifier?")
            prior = np.bincount(self.y, rows.weight)
            self.scales = [Classes(tuple((prior / prior.sum()).tolist()))]

    def run(self, keep: Callable[[Outcome], None]) -> None:
        """Hand the outcome to `keep`; after Ctrl-C that is the best so far."""
        model, columns = self.model, self.cases.columns
        # With one BLAS thread, sums do not depend on the machine's cores.
        with connected(model.cluster, model.n_jobs), threadpool_limits(1, user_api="blas"):
            if self.given is None:
                genome = start.genome_of(self.task, columns, model.filters)
            else:
                genome = start.fixed_genome(self.given.schema, columns)
            k = max(self.k or 0, _NEIGHBOURS)
            self.training = Training(genome, self.cases, self.y, k, model.n_jobs, model.cluster)
            room = _MOST_PLACEMENTS // (k * len(genome.schema))
            self._n_queries = int(np.clip(room, _LEAST_QUERIES, _MOST_QUERIES))
            queries = self.training.queries(self._n_queries, self.scales[0])
            if self.given is None:
                self._learn(queries, keep)
            else:
                keep(self._calibrated(self.given, queries))

    def front(self, predictor: Predictor) -> pd.DataFrame:
        """After `run`: the error against the number of attributes."""
        model, rows, genome = self.model, self.rows, self.training.genome
        data = rows.X, rows.y, rows.weight, rows.groups
        errors = SubsetErrors(self.training, self.scales[0], model.adapt)
        rng, promise = generator(model.random_state), errors.promise(predictor)
        return front_of(
            model,
            self.task.knowledge,
            SubsetSearch(genome, predictor.measure.genes, errors, rng, promise),
            lambda copy: copy.fit(*data),
            lambda copy, measure: copy.fit(*data, measure=measure).validation_error_,
        )

    def _calibrated(self, measure: Measure, queries: Queries) -> Outcome:
        """Fit all but the measure."""
        genes = measure.genes
        standing, found = self._first_standing(genes, queries)
        with Descent(self.training, queries, genes, standing, found) as descent:
            descent.calibrate(genes[:, None])
        return self._finished(measure, descent.standing_for(genes), found=found)

    def _learn(self, queries: Queries, keep: Callable[[Outcome], None]) -> None:
        model, training, genome = self.model, self.training, self.training.genome
        checkpoint, seed = None, int(generator(model.random_state).integers(2**63))
        if model.checkpoint is not None:
            checkpoint = Checkpoint(model.checkpoint, self._identity(), seed)
            seed = checkpoint.seed
        rng = np.random.default_rng(seed)
        objective = None if model.objective == "prediction" else objective_of(model.objective)
        # The loss that guides refinement knows nothing of a user's objective or filters.
        in_doubt = objective is not None or has_own_filters(model, self.task.knowledge)
        usual = _REFINING if model.refine and not in_doubt else _SELECTING
        size, generations = population_and_generations(model, usual)
        prior, first = self._prior_and_population(size, rng)
        strength = (_PENALTY_ON_RANKINGS if objective else 1) / len(queries.cases)
        queries, held = _held_back(queries, model.validation_fraction, rng)
        centre = genome.repair(prior.genes(np.zeros((prior.n_latents, 1))))[:, 0]
        standing, found = self._first_standing(centre, queries)
        if usual is _REFINING and not held and self._is_solved(prior, standing, queries, found):
            return keep(
                self._finished(
                    Measure(genome.schema, genome.finish(centre)),
                    standing,
                    found=found,
                    refit=False,
                )
            )
        with Descent(
            *(training, queries, centre, standing, found),
            prior=prior if model.refine else None,
            generations=generations,
            held_back=held,
            objective=objective,
        ) as descent:
            evolution = Evolution(
                *(genome, descent.errors, rng, generations),
                penalty=model.shrinkage and PriorCost(prior, rng, strength),
                refinement=descent,
                held_back=descent.held_back_errors if held else None,
                patience=model.patience,
            )
            try:
                with plain_interrupts():
                    evolution.run(first, checkpoint, model.verbose)
                    measure = Measure(
                        genome.schema, genome.finish(_result(evolution, descent, in_doubt))
                    )
                    keep(self._finished(measure, descent.standing_for(measure.genes), evolution))
            except KeyboardInterrupt:
                if evolution.logbook:
                    measure = Measure(genome.schema, genome.finish(evolution.result(model.refine)))
                    so_far = Finish(descent.standing_for(measure.genes), self.k or training.k)
                    keep(self._outcome(measure, so_far, evolution))
                raise

    def _prior_and_population(self, size: int, rng: np.random.Generator) -> Any:
        genome, task, model = self.training.genome, self.task, self.model

        def forest() -> pd.Series:
            from simlearn.labels.forest import label_forest_weights

            inputs = task.schema, task.offered, self.y, self.classes is not None, self.rows.weight
            return label_forest_weights(*inputs, rng, model.n_jobs)

        def related() -> pd.Series:
            values = self.training.values(self.scales[0])
            target = binned(values[0]) if self.classes is None else values.argmax(axis=0)
            return first_weights(genome.schema, self.cases.columns, target)

        seeds, spreads = (
            start.with_named_weights(task.seeds, forest, related),
            start.spreads_for(genome),
        )
        return prior_and_population(genome, seeds, forest, size, model.shrinkage, rng, spreads)

    def _first_standing(self, genes: np.ndarray, queries: Queries) -> tuple[Standing, Neighbours]:
        adapted = start.weighable(self.training.genome) if self.model.adapt else None
        return self.training.start(genes, queries, self.scales, adapted)

    def _is_solved(
        self, prior: Prior, standing: Standing, queries: Queries, found: Neighbours
    ) -> bool:
        """Whether the priors' centre predicts so well that no generation could move it."""
        model, training = self.model, self.training
        by_default = is_auto(model.generations) and model.shrinkage == "auto" and self.k is None
        if not by_default or len(queries.cases) < _QUERIES_THAT_SHOW_IT or KnowledgeCost(prior):
            return False
        scores = training.scores(standing, queries, found)
        return training.loss(standing, queries, scores) < _NOTHING_TO_GAIN

    def _finished(
        self,
        measure: Measure,
        standing: Standing,
        evolution: Evolution | None = None,
        found: Neighbours | None = None,
        refit: bool = True,
    ) -> Outcome:
        """Adapt on more queries if there is room. `found` spares a search if there is not."""
        training, genes = self.training, measure.genes
        costs = [1 if column.store is None else _COST_OF_PARTS for column in self.cases.columns]
        room = _MOST_FINAL_COMPARISONS / (len(training.mass) * sum(costs))
        count = int(np.clip(room, self._n_queries, _MOST_FINAL_QUERIES))
        queries = training.queries(count, self.scales[0])
        if found is None or len(found.cases) != len(queries.cases):
            found, refit = training.neighbours(genes, queries), True
        found = found.nearest(self.k or training.k)
        if refit:
            standing = training.adapted(training.with_interactions(standing, genes), queries, found)
        return self._outcome(measure, finish(training, standing, queries, found, self.k), evolution)

    def _outcome(self, measure: Measure, last: Finish, evolution: Evolution | None) -> Outcome:
        (solutions, vote, basis, adaptation), rows = last.standing, self.rows
        coefficients = tuple(map(tuple, adaptation.coefficients.tolist()))
        rules = Rules(
            *(solutions, vote, basis, coefficients),
            k=last.k,
            k_with_gaps=self.k or _NEIGHBOURS,
            boost=last.boost,
            unit_weight=float(self.cases.weight.mean()),
        )
        predictor = Predictor(
            measure, rules, rows.X[measure.schema.case_columns], self.y, rows.weight
        )
        return Outcome(predictor, last.error, evolution, interrupted=last.error is None)

    def _identity(self) -> dict[str, str]:
        labels = digest(self.y, self.rows.weight, self.rows.groups, self.classes is None)
        return (
            self.task.identity() | {"labels, weights or groups": labels} | settings_of(self.model)
        )


def _held_back(
    queries: Queries, fraction: Any, rng: np.random.Generator
) -> tuple[Queries, Queries | None]:
    """The queries to learn from, of which there is at least one, and any others."""
    n = len(queries.cases)
    held = rng.permutation(n) < min(0 if fraction == "auto" else np.ceil(fraction * n), n - 1)
    return queries.only(~held), queries.only(held) if held.any() else None


def _result(evolution: Evolution, descent: Descent, in_doubt: bool) -> np.ndarray:
    """The learned genes. `in_doubt`, refinement's result must beat that of selection."""
    refined = descent.prior is not None
    if not (refined and in_doubt):
        return evolution.result(refined)
    rivals = np.column_stack([evolution.result(True), evolution.result(False)])
    rivals, judge = evolution.genome.repair(rivals), evolution.held_back or descent.errors
    return rivals[:, np.argmin(judge(rivals))]
