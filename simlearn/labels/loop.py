"""The evolution loop for labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from deap import base, tools
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from simlearn.base.interrupts import plain_interrupts
from simlearn.evolution.checkpoint import Checkpoint, State
from simlearn.evolution.operators import Operators, gather
from simlearn.genome.genome import Genome

Errors = Callable[[np.ndarray], np.ndarray]  # from genes to a number for each individual

_AVERAGED = 0.3  # the last share of the generations, whose populations are averaged
_MOST_KEPT_GENES = 20_000_000


class Refinement(Protocol):
    """A gradient-guided mutation of the survivors."""

    settled_from: int  # the generation from which its individuals count towards the result
    changes_problem: bool  # whether errors from before a step must be computed again
    state: dict[str, np.ndarray]  # all that a checkpoint needs; replaced, never changed in place

    def step(
        self, survivors: np.ndarray, generation: int, rng: np.random.Generator
    ) -> np.ndarray | None: ...


class Cost(base.Fitness):
    """The error plus the priors' penalty, of the individual in one `column` of a matrix."""

    weights = (-1.0,)

    def __init__(self, cost: float = 0.0, column: int = 0) -> None:
        self.wvalues, self.column = (-cost,), column


@dataclass
class Champion:
    genes: np.ndarray
    fitness: Cost


class Evolution:
    """A population, kept sorted best first, and what is learned from it.

    Parameters
    ----------
    errors, penalty : functions of a gene matrix
        Selection minimises their sum.
    held_back : function of a gene matrix, optional
        Errors that are logged and that `patience` watches, but that selection never sees.
    """

    def __init__(
        self,
        genome: Genome,
        errors: Errors,
        rng: np.random.Generator,
        generations: int,
        *,
        penalty: Errors | None = None,
        refinement: Refinement | None = None,
        held_back: Errors | None = None,
        patience: int | None = None,
    ) -> None:
        self.genome, self.rng, self.generations, self.patience = genome, rng, generations, patience
        self.penalty, self.refinement, self.held_back = penalty, refinement, held_back
        self.operators, self.toolbox = Operators(genome, rng), base.Toolbox()
        self.toolbox.register(
            "select", lambda p: rng.integers(p.shape[1], size=(2, 2, p.shape[1])).min(axis=1)
        )
        self.toolbox.register("mate", self.operators.cross)
        self.toolbox.register("mutate", self.operators.mutate)
        self.toolbox.register("repair", genome.repair)
        self.toolbox.register("evaluate", errors)
        self.toolbox.register("survive", tools.selBest, fit_attr="wvalues")
        self.hall_of_fame = tools.HallOfFame(1, similar=lambda one, other: False)
        self.logbook = tools.Logbook()
        self.generation = self.n_evaluations = 0
        self.population = self.refined = np.empty((genome.schema.n_genes, 0))
        self.scores = np.empty((2, 0))  # each individual's error, and its cost
        self.summed = np.zeros(genome.schema.n_genes + 1)  # of the averaged θ, and then their count

    def run(
        self, first: np.ndarray, checkpoint: Checkpoint | None = None, verbose: Any = 0
    ) -> None:
        """Evolve from the `first` population, or from where the checkpoint stopped."""
        bar = tqdm(total=self.generations, desc="Learning", unit="gen", disable=not verbose)
        # With one BLAS thread, sums do not depend on the machine's cores.
        with bar, plain_interrupts(), threadpool_limits(1, user_api="blas"):
            self._replace(self.toolbox.repair(first))
            self._first_errors = np.sort(self.scores[0])
            self._record()
            if checkpoint and checkpoint.saved:
                self._resume(checkpoint)
            state = self._state() if checkpoint else {}
            try:
                while self.generation < self.generations and not self._out_of_patience():
                    self._next_generation()
                    if checkpoint:
                        state = self._state()
                        if checkpoint.is_due():
                            checkpoint.save(state)
                    if verbose:
                        bar.set_postfix(error=f"{self.scores[0, 0]:.4f}", refresh=False)
                        bar.update(self.generation - bar.n)
            finally:
                if checkpoint:
                    checkpoint.save(state)

    def _next_generation(self) -> None:
        toolbox, generation = self.toolbox, self.generation + 1
        offspring = toolbox.mate(self.population, *toolbox.select(self.population))
        offspring = toolbox.mutate(offspring, generation / self.generations)
        moved = None
        if self.refinement:
            moved = self.refinement.step(self.population, generation, self.rng)
        if self.refinement is None or moved is None:
            self._replace(toolbox.repair(offspring))
        else:
            offspring = toolbox.repair(np.hstack([moved, offspring[:, moved.shape[1] :]]))
            self._keep(offspring[:, : moved.shape[1]], generation > self.refinement.settled_from)
            if self.refinement.changes_problem:
                self.scores = self._score(self.population)
                self._crown(self.population[:, 0])
            self._replace(offspring)
        self.generation = generation
        self._record()

    def _score(self, genes: np.ndarray) -> np.ndarray:
        errors = self.toolbox.evaluate(genes)
        self.n_evaluations += len(errors)
        return np.array([errors, errors + self.penalty(genes) if self.penalty else errors])

    def _replace(self, offspring: np.ndarray) -> None:
        """Keep the best of offspring and parents. Offspring win ties, to drift across plateaus."""
        scores = np.hstack([self._score(offspring), self.scores])
        rivals = list(map(Cost, scores[1].tolist(), range(scores.shape[1])))
        best = self.toolbox.survive(rivals, self.population.shape[1] or offspring.shape[1])
        columns = np.array([cost.column for cost in best])
        self.population = gather(offspring, self.population, columns)
        self.scores = scores[:, columns]
        self.hall_of_fame.update([Champion(self.population[:, 0], Cost(self.scores[1, 0]))])

    def _keep(self, refined: np.ndarray, settled: bool) -> None:
        room = max(_MOST_KEPT_GENES // len(refined), refined.shape[1])
        self.refined = np.hstack([self.refined, refined])[:, -room:] if settled else refined.copy()

    def _record(self) -> None:
        if self.penalty and self.generation > (1 - _AVERAGED) * self.generations:
            theta = self.genome.schema.drops(self.population).mean(axis=1)
            self.summed = self.summed + np.append(theta, 1)
        errors = self.scores[0]
        row = {"best_error": errors.min(), "mean_error": errors.mean(), "cost": self.scores[1, 0]}
        if self.held_back:
            row["validation_error"] = self.held_back(self.result()[:, None])[0]
        row = {key: float(value) for key, value in row.items()}
        self.logbook.record(generation=self.generation, evaluations=self.n_evaluations, **row)

    def _out_of_patience(self) -> bool:
        unsettled = self.refinement and self.generation <= self.refinement.settled_from
        if self.patience is None or unsettled:
            return False
        watched = self.logbook.select("validation_error" if self.held_back else "cost")
        return self.generation - int(np.argmin(watched)) >= self.patience

    @property
    def samples(self) -> np.ndarray:
        """Individuals whose spread is the result's uncertainty."""
        return self.refined if self.refined.size else self.population

    def result(self, refined: bool = True) -> np.ndarray:
        """The genes learned so far: a mean where there are priors, and otherwise the best."""
        if self.penalty is None:
            return self.hall_of_fame[0].genes
        if refined and self.refined.size:
            return self.genome.mean(self.refined)
        if self.summed[-1]:
            return self.genome.from_drops(self.summed[:-1] / self.summed[-1])
        return self.genome.mean(self.population)

    def history(self) -> pd.DataFrame:
        """One row for each generation that has run."""
        return pd.DataFrame(list(self.logbook))[1:].reset_index(drop=True)

    def _state(self) -> State:
        names = "generation", "n_evaluations", "population", "scores", "refined", "summed"
        refinement = self.refinement.state if self.refinement else {}
        return {
            **{name: getattr(self, name) for name in names},
            **{f"refinement.{key}": value for key, value in refinement.items()},
            "first_errors": self._first_errors,
            "champion": self.hall_of_fame[0].genes,
            "rng": self.rng.bit_generator.state,
            "logbook": list(self.logbook),
        }

    def _resume(self, checkpoint: Checkpoint) -> None:
        state = dict(checkpoint.saved or {})
        # Functions have no fingerprint, but a changed one shows in the first population's errors.
        first = state.pop("first_errors")
        if first.shape != self._first_errors.shape or not np.allclose(
            first, self._first_errors, 1e-4
        ):
            raise checkpoint.refuse("objective, filters or seeds")
        self.rng.bit_generator.state, self.logbook[:] = state.pop("rng"), state.pop("logbook")
        refinement = {k.split(".", 1)[1]: state.pop(k) for k in list(state) if "." in k}
        if self.refinement:
            self.refinement.state = refinement
        champion = state.pop("champion")
        vars(self).update(state)
        self._crown(champion, self.scores[1, 0])

    def _crown(self, genes: np.ndarray, cost: float = np.inf) -> None:
        """The hall is never left empty, as Ctrl-C may ask for its champion at any time."""
        hall = tools.HallOfFame(1, similar=self.hall_of_fame.similar)
        hall.insert(Champion(genes, Cost(cost)))
        self.hall_of_fame = hall
