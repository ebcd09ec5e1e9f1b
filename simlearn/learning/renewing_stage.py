"""The last stage for a `Retrieving` problem, whose pairs are renewed between its steps."""

import numpy as np
import pandas as pd

from simlearn.base.lanes import NARROW
from simlearn.evolution.crossfitting import CrossFitting
from simlearn.evolution.migration import migrate_to_selection
from simlearn.evolution.run import Run
from simlearn.evolution.selection import GeneNursery, RenewedSelection
from simlearn.fitness.fitness import Fitness
from simlearn.genome.latent import Prior
from simlearn.genome.pool import Expression
from simlearn.genome.seeds import Seeds
from simlearn.genome.start import prior_and_population
from simlearn.learning.last_stage import FrontRow, Heirs, LastStage, front_row
from simlearn.learning.plan import Plan, Result
from simlearn.learning.renewed import HeldBack, Renewed
from simlearn.measure.measure import Measure
from simlearn.structure.formula import Formula

_SELECTING_POPULATION, _SELECTING_GENERATIONS = 32, 100


class RenewingStage(LastStage):
    """Cross-fitting or selection within one structure."""

    def __init__(self, plan: Plan, expression: Expression, renewed: Renewed, run: Run) -> None:
        schema, likelihood = expression.genome.schema, plan.problem.likelihood
        self.renewed = renewed
        judge = Fitness(schema, HeldBack(renewed), likelihood) if plan.held else None
        super().__init__(plan, expression, Fitness(schema, renewed, likelihood), judge, run, None)

    def _migrate(self) -> None:
        assert self.plan.checkpoint is not None
        migrate_to_selection(self.plan.checkpoint, self.plan.name, self.genome)

    def _consulted(self) -> np.ndarray:
        return self.genome.layout.importance

    def result(self) -> Result:
        """Without diagnostics, which would be those of flattering evidence."""
        return Result(
            measure=self.measure(),
            samples=self.stage.samples,
            uncertainty=pd.DataFrame(),
            conflicts=pd.DataFrame(),
            consistency=np.nan,
            history=self.run.history(),
            n_evaluations=self.run.n_evaluations,
            refined=self.plan.refine,
            problem=self.renewed.best if self.plan.refine else self.renewed.problem,
        )

    def front_row(self, measure: Measure) -> FrontRow:
        return front_row(measure, self.renewed.best.held_out_error())

    def _averaging(self, heirs: Heirs | None) -> CrossFitting:
        plan, expression, seeds = self.plan, self.expression, self.plan.problem.task.seeds
        stated = seeds and seeds._replace(names=[])
        prior, _ = prior_and_population(
            self.genome,
            stated,
            plan.forest,
            1,
            plan.settings.shrinkage,
            plan.rng,
            plan.problem.spreads,
        )
        posterior = self._posterior(prior, self.fitness)
        centre = posterior.zeros()
        if stated:
            centre.genes[prior.weight_latents] = self._seeded_latents(prior, stated)
        return CrossFitting(
            expression,
            posterior,
            centre.point(),
            self.renewed.renew,
            plan.settings.generations,
            plan.rng,
        )

    def _seeded_latents(self, prior: Prior, stated: Seeds) -> np.ndarray:
        """Each lane's weights are centred on the mean of all the seeds', its own among them."""
        schema, n = self.genome.schema, len(self.genome.schema)
        guesses = [own[:, None] for own in stated.genes(schema, self.plan.forest)[:n, :-1].T]
        if by_fold := self.renewed.problem.fold_weights(self.plan.rng):
            guesses.append(Seeds([], by_fold, []).genes(schema, self.plan.forest)[:n, :-1])
        latents = [prior.latents_of_weights(weights) for weights in guesses]
        return sum(latents, np.zeros((n, NARROW))) / max(len(latents), 1)

    def _selection(self) -> RenewedSelection:
        plan, schema, structure = self.plan, self.genome.schema, self.expression.structure
        prior, first = self._first(_SELECTING_POPULATION)

        def renew(genes: np.ndarray) -> None:
            self.renewed.renew([Formula(schema, self.genome.repair(genes)[:, 0], structure)])

        renew(prior.genes(np.zeros((prior.n_latents, 1))))
        nursery = GeneNursery(self.genome, self._errors, self._penalty(prior))
        generations = plan.settings.generations or _SELECTING_GENERATIONS
        selection = RenewedSelection(nursery, first, generations, plan.rng, renew)
        self._expect(selection.population.scores[0])
        return selection
