"""Evolution of structures. Selection judges them, and a gradient fits their genes."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import chain, islice

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.evolution.checkpoint import State
from simlearn.evolution.individual import Individual, Promise
from simlearn.evolution.leaps import recompared, regrouped
from simlearn.evolution.loop import Evolution
from simlearn.evolution.nursery import Brood, Leap
from simlearn.evolution.variation import Variation
from simlearn.genome.blueprint import Blueprint

Raise = Callable[[Iterable[Brood]], list[Brood]]  # develops broods, on threads or on workers

STEPS, FOUNDER_STEPS = 24, 80
_RACE_STEPS, _ROUGH_STEPS = 48, 12
_SURVIVORS, _OF_ONE_TOP = 14, 8
_CROSSED, _POOLED = 0.5, 0.25
_GAIN = 1.5  # in nats; a generation that gains less has stalled
_CLEAR_LEAD = 5.0  # of a contender's hope; then a generation has only half stalled
_PAST_CHANCE = 4.5  # a score test's standard deviations, which show that the lists are not random
_OFFSPRING_FOR_A_LEAP = 32
_TRIES = 20  # to find a mutant that is new


class StructureEvolution(Evolution[list[Individual], Iterable[Brood]]):
    """Evolves from the `founders`, until it stalls or has had its `generations`.

    Broods are bred as they are asked for, so workers raise the first while the rest are bred.

    Parameters
    ----------
    size : int
        The offspring in a generation. The first has twice as many.
    patience : int
        The generations without a gain that end it; one fewer while a founder's structure leads.
    """

    name = "structure"
    settled = False

    def __init__(
        self,
        variation: Variation,
        raise_broods: Raise,
        founders: list[Individual],
        *,
        size: int,
        generations: int,
        patience: int,
    ) -> None:
        super().__init__(variation.rng)
        self.variation, self.space, self._raise = variation, variation.space, raise_broods
        self.size, self.generations, self.patience = size, generations, patience
        self.n_evaluations = 0
        self.population = founders
        self._tried: set[Blueprint] = set()
        self.least_surprise = np.inf  # minus the log evidence, under the best individual so far
        self._stalled = 0.0
        self._regrouped: list[Blueprint] = []  # the champions that have been, in order

    @property
    def champion(self) -> Individual:
        return self.population[0]

    def advance(self) -> None:
        if self.champion.promise is None:
            founders, self.population = self.population, []
            # Laplace's method overcharges a close fit, so a rough one may show more evidence.
            rough = Brood(founders[:1], _ROUGH_STEPS)
            raised = self.develop([*broods_of(founders, FOUNDER_STEPS), rough])
            self.population = self.survive(raised)
            promise = raised[-1].offspring[0].promise
            if promise and promise.attributes.max() > _PAST_CHANCE:
                self.least_surprise = -np.inf
        super().advance()

    def select(self) -> tuple[np.ndarray, np.ndarray]:
        size = self.size * (2 if self.generation == 1 else 1)
        mothers, fathers = self.tournaments(len(self.population), size)
        mothers[::2] = 0  # the champion has half of the offspring
        return mothers, fathers

    def cross(self, mothers: np.ndarray, fathers: np.ndarray) -> Iterable[Brood]:
        offspring = []
        for mother, father in zip(mothers, fathers, strict=True):
            child = self.population[mother]
            if self.rng.random() < _CROSSED:
                child = self.variation.cross(child, self.population[father])
            if mother == 0 and self.rng.random() < _POOLED:  # gains made side by side add up
                child = reduce(self.variation.cross, self.population[1:4], child)
            offspring.append(child)
        yield Brood(offspring, STEPS)

    def mutate(self, offspring: Iterable[Brood]) -> Iterable[Brood]:
        """An offspring whose structure is not new makes a move.

        The champion is also tried without each of its parts, and races against its contenders, so
        that it never leads only because it has been refined for longer.
        """
        to_beat = self.champion.cost
        yield from self._leaps()  # the longest tasks start first
        yield Brood([self.champion, *self._contenders()][:NARROW], _RACE_STEPS, to_beat)
        (crossed,) = offspring
        children = list(islice(self.variation.simplifications(self.champion), NARROW))
        mutants: dict[Blueprint, Iterator[Individual]] = {}
        for child in crossed.offspring[len(children) :]:
            own = mutants.setdefault(child.blueprint, self.variation.mutants(child))
            tries = chain([child], islice(own, _TRIES))
            if new := next((one for one in tries if one.blueprint not in self._tried), None):
                self._tried.add(new.blueprint)
                children.append(new)
        yield from broods_of(children, STEPS, to_beat)

    def _contenders(self) -> list[Individual]:
        """Those that may overtake the champion once they have been refined for as long."""
        return [
            one for one in self.population[1:] if _hope(self.champion, one) < self.champion.cost
        ]

    def _leaps(self) -> list[Brood]:
        """Each way of grouping that leads is shaken up once, and again if the search stalls.

        The weakest of several groups has many local optima, so it is regrouped at every stall.
        """
        space, champion = self.space, self.champion
        last = self._regrouped[-1:]
        known = last and space.grouping(last[0]) == space.grouping(champion.blueprint)
        is_due = not known or (self._stalled > 0 and last != [champion.blueprint])
        leaps: list[Leap] = [recompared] if is_due and space.twins else []
        if len(space.groupable) > 1 and space.combines != ("sum",):
            is_stuck = self._stalled > 0 and champion.blueprint.combine == "weakest"
            starts = max(self.size // _OFFSPRING_FOR_A_LEAP, 1) * (2 if is_stuck else is_due)
            seeds = self.rng.integers(2**63, size=starts)
            leaps += [partial(regrouped, seed=int(seed)) for seed in seeds]
        self._regrouped += [champion.blueprint] * is_due
        return [Brood([champion], STEPS, champion.cost, leap) for leap in leaps]

    def develop(self, offspring: Iterable[Brood]) -> list[Brood]:
        raised = self._raise(offspring)
        self.n_evaluations += sum(len(brood.offspring) for brood in raised)
        return raised

    def survive(self, offspring: Iterable[Brood]) -> list[Individual]:
        """The best, with one of each structure, and with room for other ways to combine."""
        rivals = [one for brood in offspring for one in brood.offspring]
        self._tried.update(one.blueprint for one in rivals)
        self.least_surprise = min([self.least_surprise, *(one.cost + one.occam for one in rivals)])
        best: dict[Blueprint, Individual] = {}
        for one in sorted(self.population + rivals, key=lambda one: one.cost):
            best.setdefault(one.blueprint, one)
        for one in rivals:  # one that further refinement has not made fitter has no more hope
            if (kept := best[one.blueprint]) in self.population:
                best[one.blueprint] = replace(kept, decline=0.0)
        champion = next(iter(best.values()))
        if champion.blueprint.combine == "weakest":
            rival = next((o for o in best.values() if o.blueprint.combine != "weakest"), champion)
            champion = min(champion, rival, key=lambda one: one.cost + one.handicap(rival))
        others = [one for one in best.values() if one is not champion]
        survivors = self._fittest([champion, *sorted(others, key=partial(_hope, champion))])
        if self.population:
            former = best[self.champion.blueprint]
            gain = former.cost + former.handicap(champion) - champion.cost
            is_open = any(
                _hope(champion, one) < champion.hope - _CLEAR_LEAD for one in survivors[1:]
            )
            self._stalled = 0 if gain > _GAIN else self._stalled + (0.5 if is_open else 1)
        known = champion.promise or next(one.promise for one in best.values() if one.promise)
        return [replace(one, promise=one.promise or known) for one in survivors]

    def _fittest(self, ranked: list[Individual]) -> list[Individual]:
        survivors, tops = [], Counter[str]()
        for one in ranked:
            tops[one.blueprint.combine] += 1
            if tops[one.blueprint.combine] <= _OF_ONE_TOP:
                survivors.append(one)
        return survivors[:_SURVIVORS]

    @property
    def finished(self) -> bool:
        patience = self.patience - (self.champion.blueprint == self.space.founder)
        return self.generation >= self.generations or self._stalled >= max(patience, 1)

    def summary(self) -> dict[str, float]:
        errors = np.array([one.error for one in self.population])
        return {"best_error": errors[0], "mean_error": errors.mean(), "cost": self.champion.cost}

    def save(self) -> State:
        state: State = {
            "blueprints": [one.blueprint for one in self.population],
            "scores": [
                [one.energy, one.decline, one.error, one.cost, one.occam] for one in self.population
            ],
            "tried": list(self._tried),
            "regrouped": list(self._regrouped),
            "stalled": self._stalled,
            "least_surprise": self.least_surprise,
        }
        for i, one in enumerate(self.population):
            promise = one.promise._asdict() if one.promise else {}
            shifts = {str(context): latents for context, latents in one.shifts.items()}
            arrays = {"latents": one.latents, "scales": one.scales, **promise, **shifts}
            state |= {f"{i}.{name}": array for name, array in arrays.items()}
        return state

    def load(self, state: State) -> None:
        self._tried = set(map(Blueprint.from_json, state["tried"]))
        self._regrouped = list(map(Blueprint.from_json, state["regrouped"]))
        self._stalled = state["stalled"]
        self.least_surprise = state["least_surprise"]
        self.population = []
        for i, (energy, decline, error, cost, occam) in enumerate(state["scores"]):
            blueprint = Blueprint.from_json(state["blueprints"][i])
            self.population.append(
                Individual(
                    blueprint,
                    latents=state[f"{i}.latents"],
                    scales=state[f"{i}.scales"],
                    promise=Promise(*(state[f"{i}.{name}"] for name in Promise._fields)),
                    shifts={context: state[f"{i}.{context}"] for context in blueprint.contexts},
                    energy=energy,
                    decline=decline,
                    error=error,
                    cost=cost,
                    occam=occam,
                )
            )


def _hope(champion: Individual, one: Individual) -> float:
    return one.hope + one.handicap(champion)


def broods_of(offspring: list[Individual], steps: int, to_beat: float = np.inf) -> list[Brood]:
    """Offspring that are alike share a brood, which then has fewer attributes and contexts."""
    offspring = sorted(offspring, key=lambda one: (one.blueprint.contexts, one.blueprint.combine))
    starts = range(0, len(offspring), NARROW)
    return [Brood(offspring[start : start + NARROW], steps, to_beat) for start in starts]
