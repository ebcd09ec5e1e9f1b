"""One fit: from labelled rows and an estimator's parameters to a predictor."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from simlearn.cluster import connected
from simlearn.evolution import mining
from simlearn.evolution.checkpoint import Checkpoint, digest, settings_of
from simlearn.evolution.front import SubsetSearch, front_of
from simlearn.evolution.genome import Genome, filters_of
from simlearn.evolution.loop import Evolution
from simlearn.evolution.penalties import PriorCost
from simlearn.evolution.priors import Spreads
from simlearn.evolution.start import prior_and_population
from simlearn.fitness.objectives import objective_of
from simlearn.interrupts import plain_interrupts
from simlearn.labels.cases import Merged
from simlearn.labels.finishing import Finish, finish
from simlearn.labels.predictor import Predictor, Rules
from simlearn.labels.refinement import Descent
from simlearn.labels.relevance import binned, first_weights
from simlearn.labels.rows import Labelled
from simlearn.labels.solutions import Classes, Numbers
from simlearn.labels.subsets import SubsetErrors
from simlearn.labels.training import Training
from simlearn.limits import check_limit
from simlearn.measure.measure import Measure
from simlearn.randomness import generator
from simlearn.task import Task
from simlearn_filters import Filter

_REFINING = {"population": 4, "generations": 2}
_SELECTING = {"population": 32, "generations": 100}
_NEIGHBOURS, _SEGMENTS = 30, 7
_MOST_QUERIES, _LEAST_QUERIES, _MOST_PLACEMENTS = 4000, 300, 12_000_000
_MOST_FINAL_QUERIES, _MOST_FINAL_COMPARISONS = 20_000, 2e10
_COST_OF_PARTS = 200  # comparing two sets, texts or vectors, as against two numbers
_PENALTY_ON_RANKINGS = 0.003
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
        model = self.model
        # With one BLAS thread, sums do not depend on the machine's cores.
        with connected(model.cluster, model.n_jobs), threadpool_limits(1, user_api="blas"):
            k = max(self.k or 0, _NEIGHBOURS)
            inputs = self._genome(), self.cases, self.y, k, (model.n_jobs, model.cluster)
            self.training = training = Training(*inputs)
            room = _MOST_PLACEMENTS // (k * len(training.genome.schema))
            self._n_queries = int(np.clip(room, _LEAST_QUERIES, _MOST_QUERIES))
            if self.given is None:
                return self._evolve(training, keep)
            genes, queries = self.given.genes, training.queries(self._n_queries, self.scales[0])
            with Descent(training, queries, genes, self.scales, model.adapt) as descent:
                descent.calibrate(genes[:, None])
                return keep(self._outcome(self.given, self._finish(descent, genes), None))

    def front(self) -> pd.DataFrame:
        """After `run`: the error against the number of attributes."""
        model, rows = self.model, self.rows
        data = rows.X, rows.y, rows.weight, rows.groups
        errors = SubsetErrors(self.training, self.scales[0], model.adapt)
        rng, promise = generator(model.random_state), errors.promise(model.predictor_)
        return front_of(
            model,
            self.task.knowledge,
            SubsetSearch(self.training.genome, model.measure_.genes, errors, rng, promise),
            lambda copy: copy.fit(*data),
            lambda copy, measure: copy.fit(*data, measure=measure).validation_error_,
        )

    def _genome(self) -> Genome:
        columns = self.cases.columns
        if self.given is None:
            task, filters = self.task, self.model.filters
            seeds = task.seeds.measures if task.seeds else ()
            inputs = task.schema, columns, columns, task.knowledge, filters
            return Genome.build(*inputs, seeds=seeds, segments=_SEGMENTS)
        schema = self.given.schema
        shares = [
            mining.importance(attribute, mining.consulted_pairs(attribute, column, column, None))
            for attribute, column in zip(schema.attributes, columns, strict=True)
        ]
        return Genome(schema, np.concatenate([np.ones(len(schema)), *shares]), [])

    def _evolve(self, training: Training, keep: Callable[[Outcome], None]) -> None:
        model, genome = self.model, training.genome
        checkpoint, seed = None, int(generator(model.random_state).integers(2**63))
        if model.checkpoint is not None:
            checkpoint = Checkpoint(model.checkpoint, self._identity(), seed)
            seed = checkpoint.seed
        rng = np.random.default_rng(seed)
        objective = None if model.objective == "prediction" else objective_of(model.objective)
        # The loss that guides refinement knows nothing of a user's objective or filters.
        filters = filters_of(model.filters, self.task.knowledge)
        in_doubt = objective is not None or not all(isinstance(f, Filter) for f in filters)
        usual = _REFINING if model.refine and not in_doubt else _SELECTING
        size, generations = (
            usual[name] if getattr(model, name) in ("auto", None) else getattr(model, name)
            for name in ("population", "generations")
        )
        prior, first = self._start(genome, size, rng)
        queries = training.queries(self._n_queries, self.scales[0])
        n = len(queries.cases)
        fraction = 0 if model.validation_fraction == "auto" else model.validation_fraction
        held = rng.permutation(n) < min(np.ceil(fraction * n), n - 1)
        centre = genome.repair(prior.genes(np.zeros((prior.n_latents, 1))))[:, 0]
        with Descent(
            *(training, queries, centre, self.scales, model.adapt),
            prior=prior if model.refine else None,
            generations=generations,
            held_back=held,
            objective=objective,
        ) as descent:
            strength = (_PENALTY_ON_RANKINGS if objective else 1) / n
            evolution = Evolution(
                *(genome, descent.errors, rng, generations),
                penalty=model.shrinkage and PriorCost(prior, rng, strength),
                refinement=descent,
                held_back=descent.held_back_errors if held.any() else None,
                patience=model.patience,
            )
            try:
                with plain_interrupts():
                    evolution.run(first, checkpoint, model.verbose)
                    genes = evolution.result(model.refine)
                    if model.refine and in_doubt:
                        rivals = genome.repair(np.column_stack([genes, evolution.result(False)]))
                        judge = evolution.held_back or descent.errors
                        genes = rivals[:, np.argmin(judge(rivals))]
                    measure = genome.measure(genes)
                    keep(self._outcome(measure, self._finish(descent, measure.genes), evolution))
            except KeyboardInterrupt:
                if evolution.logbook:
                    measure = genome.measure(evolution.result(model.refine))
                    so_far = Finish(descent.standing_for(measure.genes), self.k or training.k)
                    keep(self._outcome(measure, so_far, evolution))
                raise

    def _start(self, genome: Genome, size: int, rng: np.random.Generator) -> Any:
        seeds = self.task.seeds
        if seeds and "forest" in seeds.names:  # as weights, the forest also centres the priors
            weights = self._forest(rng)
            seeds = seeds._replace(weights=[*seeds.weights, weights], names=[])
        if seeds and "auto" in seeds.names and not (seeds.weights or seeds.measures):
            values = self.cases.mean(self.scales[0].encode(self.y))
            target = binned(values[0]) if self.classes is None else values.argmax(axis=0)
            seeds = seeds._replace(
                weights=[first_weights(genome.schema, self.cases.columns, target)]
            )
        used = np.count_nonzero(genome.chain.projection.upper[genome.layout.weights])
        spreads = Spreads(scale_mean=float(np.log(_TYPICAL_WEIGHT / np.sqrt(used))), **_SPREADS)
        shrinkage = self.model.shrinkage
        return prior_and_population(genome, seeds, pd.Series, size, shrinkage, rng, spreads)

    def _forest(self, rng: np.random.Generator) -> pd.Series:
        from simlearn.labels.forest import label_forest_weights

        inputs = self.task.schema, self.task.offered, self.y, self.classes is not None
        return label_forest_weights(*inputs, self.rows.weight, rng)

    def _finish(self, descent: Descent, genes: np.ndarray) -> Finish:
        training = descent.training
        costs = [1 if column.store is None else _COST_OF_PARTS for column in self.cases.columns]
        room = _MOST_FINAL_COMPARISONS / (len(training.mass) * sum(costs))
        count = int(np.clip(room, self._n_queries, _MOST_FINAL_QUERIES))
        queries = training.queries(count, self.scales[0])
        return finish(training, descent.standing_for(genes), genes, queries, self.k)

    def _outcome(self, measure: Measure, last: Finish, evolution: Evolution | None) -> Outcome:
        (solutions, vote, basis, adaptation), rows = last.standing, self.rows
        coefficients = tuple(map(tuple, adaptation.coefficients.tolist()))
        unit_weight = float(self.cases.weight.mean())
        rules = Rules(solutions, vote, basis, coefficients, last.k, last.boost, unit_weight)
        predictor = Predictor(measure, rules, rows.X[measure.schema.names], self.y, rows.weight)
        return Outcome(predictor, last.error, evolution, interrupted=last.error is None)

    def _identity(self) -> dict[str, str]:
        labels = digest(self.y, self.rows.weight, self.rows.groups, self.classes is None)
        return (
            self.task.identity() | {"labels, weights or groups": labels} | settings_of(self.model)
        )
