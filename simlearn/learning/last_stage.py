"""The last stage of a fit, which learns the genes of one structure, and what is read from it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.evolution import diagnostics
from simlearn.evolution.averaging import FIRST_SCALE, Averaging, latents_like
from simlearn.evolution.crossfitting import CrossFitting
from simlearn.evolution.exact_matches import with_exact_matches_kept
from simlearn.evolution.migration import migrate
from simlearn.evolution.posterior import Latents, Posterior
from simlearn.evolution.run import Run
from simlearn.evolution.selection import GeneNursery, Selection
from simlearn.fitness.fitness import Fitness
from simlearn.genome.latent import Prior
from simlearn.genome.latent_kernels import SCALE
from simlearn.genome.penalties import KnowledgeCost, PriorCost
from simlearn.genome.pool import Expression
from simlearn.genome.start import prior_and_population
from simlearn.learning.plan import Plan, Result
from simlearn.learning.problem import Calibrating
from simlearn.learning.rankings import RankingProblem
from simlearn.measure.measure import Measure
from simlearn.structure.kernels import Wiring
from simlearn.structure.structure import Structure
from simlearn.structure.wiring import wiring_of

Heirs = Callable[[Expression, Posterior, np.random.Generator], Latents]
FrontRow = tuple[int, tuple, float, Measure]

_SELECTING_POPULATION, _SELECTING_GENERATIONS = 96, 300
_FIRST_POPULATION, _MOVES = 32, 27
# With this many judged cases, the plausible measures differ little, and fewer need averaging.
_MUCH_EVIDENCE, _MOVES_FOR_MUCH = 50_000, 14
_PENALTY = 0.0006  # error that one unit of prior cost is worth, with a single ranking


class LastStage:
    """Averaging or selection within one structure. Walkers may start from a search's `heirs`."""

    def __init__(
        self,
        plan: Plan,
        expression: Expression,
        fitness: Fitness,
        judge: Fitness | None,
        run: Run,
        heirs: Heirs | None,
    ) -> None:
        self.plan, self.expression, self.genome = plan, expression, expression.genome
        self.fitness, self.judge, self.run = fitness, judge, run
        self._stated = self._wiring(expression.structure)
        self.stage: Averaging | CrossFitting | Selection
        self.stage = self._averaging(heirs) if plan.refine else self._selection()
        self._evidence = self._consulted()

    def _consulted(self) -> np.ndarray:
        return self.fitness.consulted()

    def _migrate(self) -> None:
        plan = self.plan
        assert plan.checkpoint is not None
        usual = 300 if not plan.refine else 40 if plan.n_pairs > _MUCH_EVIDENCE else 80
        planned = plan.settings.generations or usual
        migrate(plan.checkpoint, plan.name, self.stage, self.genome, self._errors, planned)

    def carry_out(self) -> None:
        checkpoint, settings = self.plan.checkpoint, self.plan.settings
        if checkpoint and checkpoint.version == 1:
            self._migrate()
        held_back = (lambda: float(self._error(self.judge))) if self.judge else None
        self.run.carry_out(self.stage, held_back, settings.patience)

    def result(self) -> Result:
        genome, measure = self.genome, self.measure()
        uncertainty = diagnostics.describe(
            genome, measure.genes, self.stage.samples, self._evidence
        )
        wiring, latents = self._wiring(measure.structure), self._latents()

        def losses(theta: np.ndarray) -> np.ndarray:
            return self.fitness.losses(theta, wiring, latents)

        return Result(
            measure=self._calibrated(measure),
            samples=self.stage.samples,
            uncertainty=uncertainty,
            conflicts=diagnostics.conflicts(genome, measure.genes, uncertainty, losses),
            consistency=diagnostics.likeliest_scale(genome, measure.genes, losses),
            history=self.run.history(),
            n_evaluations=self.run.n_evaluations,
            refined=self.plan.refine,
        )

    def measure(self) -> Measure:
        genes = self.genome.finish(self.stage.result(), self._evidence)
        stage = self.stage
        structure = self.expression.structure if isinstance(stage, Selection) else stage.structure()
        if self._began_at_the_default() and stage.finished:
            errors = partial(
                self.fitness.errors, wiring=self._wiring(structure), latents=self._latents()
            )
            genes = with_exact_matches_kept(self.genome, genes, errors)
        return Measure(self.genome.schema, genes, structure)

    def _began_at_the_default(self) -> bool:
        """Whether this is a mean of orders under priors that no seed has moved."""
        plan, seeds = self.plan, self.plan.problem.task.seeds
        is_mean = type(self.stage) is Averaging and plan.settings.shrinkage is not None
        moved = seeds and (seeds.measures or seeds.weights)
        return is_mean and not moved and not isinstance(plan.problem, Calibrating)

    def list_errors(self) -> np.ndarray:
        return (self.judge or self.fitness).list_errors(*self._scored(self.measure()))[:, 0]

    def front_row(self, measure: Measure) -> FrontRow:
        problem = self.plan.problem
        if isinstance(problem, RankingProblem) and problem.has_positions:
            error = problem.fair_error(measure)
        else:
            error = float(self.fitness.errors(*self._scored(measure))[0])
        return front_row(measure if measure.calibration else self._calibrated(measure), error)

    def _calibrated(self, measure: Measure) -> Measure:
        if not isinstance(self.plan.problem, Calibrating):
            return measure
        genome, by_fold = self.genome, []
        for lane in range(NARROW if isinstance(self.stage, Averaging) else 0):
            genes = genome.finish(genome.mean(self.stage.samples[:, lane::NARROW]), self._evidence)
            by_fold.append(Measure(genome.schema, genes, measure.structure))
        return self.plan.problem.calibrated(measure, by_fold, self.plan.held)

    def _error(self, fitness: Fitness | None) -> float:
        assert fitness is not None
        return fitness.errors(*self._scored(self.measure()))[0]

    def _scored(self, measure: Measure) -> tuple[np.ndarray, Wiring | None, np.ndarray]:
        theta = measure.schema.drops(measure.genes)[:, None]
        return theta, self._wiring(measure.structure), self._latents()

    def _wiring(self, structure: Structure) -> Wiring | None:
        weighed = self.genome.chain.projection.upper[self.genome.layout.weights] > 0
        return wiring_of(structure, self.genome.schema, weighed)

    def _latents(self) -> np.ndarray:
        if isinstance(self.stage, Averaging):
            return self.stage.likelihood_latents()
        return self.fitness.usual_latents()

    def _errors(self, genes: np.ndarray) -> np.ndarray:
        theta = self.genome.schema.drops(genes.astype(np.float32))
        return self.fitness.errors(theta, self._stated, self.fitness.usual_latents())

    def _first(self, usual_size: int) -> tuple[Prior, np.ndarray]:
        plan, settings = self.plan, self.plan.settings
        return prior_and_population(
            self.genome,
            plan.problem.task.seeds,
            plan.forest,
            settings.population or usual_size,
            settings.shrinkage,
            plan.rng,
            plan.problem.spreads,
        )

    def _expect(self, errors: np.ndarray) -> None:
        checkpoint = self.plan.checkpoint
        if checkpoint and checkpoint.version > 1:
            checkpoint.expect(self.run.name, np.sort(errors))

    def _penalty(self, prior: Prior) -> PriorCost | None:
        strength = _PENALTY / self.plan.problem.information
        return PriorCost(prior, self.plan.rng, strength) if self.plan.settings.shrinkage else None

    def _selection(self) -> Selection:
        plan, settings = self.plan, self.plan.settings
        prior, first = self._first(_SELECTING_POPULATION)
        nursery = GeneNursery(self.genome, self._errors, self._penalty(prior))
        generations = settings.generations or _SELECTING_GENERATIONS
        selection = Selection(nursery, first, generations, plan.rng)
        self._expect(selection.population.scores[0])
        return selection

    def _posterior(self, prior: Prior, fitness: Fitness) -> Posterior:
        blueprints, contexts = [self.expression.blueprint], self.expression.contexts
        walls = KnowledgeCost(prior) or None
        return Posterior(prior, fitness, blueprints, contexts, walls, may_sum_all=True)

    def _averaging(self, heirs: Heirs | None) -> Averaging | CrossFitting:
        plan, settings, expression = self.plan, self.plan.settings, self.expression
        prior, first = self._first(_FIRST_POPULATION)
        fitness = self.fitness
        if isinstance(plan.problem, Calibrating) and not plan.held:
            fitness = replace(fitness, likelihood=plan.problem.folded_likelihood)
        posterior = self._posterior(prior, fitness)
        if heirs:
            start = heirs(expression, posterior, plan.rng)
        else:
            first = self.genome.repair(first)
            self._expect(errors := self._errors(first))
            best = first[:, np.resize(np.argsort(errors, kind="stable")[:NARROW], NARROW)]
            start = posterior.zeros()
            noise = 0.5 * prior.moderation * plan.rng.standard_normal(start.genes.shape)
            start.genes[:] = latents_like(prior, best, noise)
            start.genes[SCALE] = FIRST_SCALE
        moves = _MOVES_FOR_MUCH if plan.n_pairs > _MUCH_EVIDENCE else _MOVES
        if settings.generations:
            moves = settings.generations - self.run.generations
        priors = settings.shrinkage is not None
        return Averaging(expression, posterior, start, max(moves, 1), plan.rng, priors)


def front_row(measure: Measure, error: float) -> FrontRow:
    """Its size, its columns, its error, and itself without the attributes of no weight."""
    kept = np.flatnonzero(measure.genes[: len(measure.schema)] > 1e-6).tolist()
    attributes = [measure.schema.attributes[a] for a in kept]
    schema = measure.schema.with_attributes(attributes, measure.schema.contexts)
    genes = measure.genes[measure.schema.rows_of(kept)]
    smaller = Measure(schema, genes, measure.structure.only(kept), measure.calibration)
    return len(schema.case_columns), tuple(schema.case_columns), error, smaller
