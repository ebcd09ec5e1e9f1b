"""The one fit: from a problem and settings to a measure.

A refined fit searches for the structure, and then averages within the winner. Without refinement,
selection alone evolves the genes of the structure that is stated.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from threadpoolctl import threadpool_limits

from simlearn.base.interrupts import plain_interrupts
from simlearn.cluster import connected
from simlearn.evolution.checkpoint import Checkpoint
from simlearn.evolution.migration import was_refined
from simlearn.learning.attempt import Attempt
from simlearn.learning.plan import Plan, Result
from simlearn.learning.problem import Calibrating, Problem, Retrieving
from simlearn.learning.renewing import RenewingAttempt
from simlearn.learning.settings import Settings

_TRIAL_FRACTION, _GROUPS_FOR_A_TRIAL = 0.25, 8
_MINING_ROUNDS = 2


def fit(problem: Problem, settings: Settings, keep: Callable[[Result], None]) -> None:
    """Hand the result to `keep`. After Ctrl-C it is the best so far, and the interrupt goes on."""
    checkpoint, seed = None, settings.seed
    if settings.checkpoint is not None:
        identity = problem.task.identity() | problem.identity() | settings.identity
        checkpoint = Checkpoint(settings.checkpoint, identity, seed)
        seed = checkpoint.seed
    # With one BLAS thread, sums do not depend on the machine's cores.
    with connected(settings.cluster, settings.n_jobs), threadpool_limits(1, user_api="blas"):
        fitting = _Fit(problem, replace(settings, seed=seed), checkpoint)
        try:
            with plain_interrupts():
                keep(fitting.result())
        except KeyboardInterrupt:
            if so_far := fitting.so_far():
                keep(replace(so_far, interrupted=True))
            raise
        finally:
            if checkpoint:
                checkpoint.flush()


class _Fit:
    """The attempts of one fit: the last, and before it any that try out refinement."""

    def __init__(self, problem: Problem, settings: Settings, checkpoint: Checkpoint | None) -> None:
        self.problem, self.settings, self.checkpoint = problem, settings, checkpoint
        self._attempts: list[Attempt] = []

    def result(self) -> Result:
        settings = self.settings
        in_doubt = settings.refine and not settings.trusts_likelihood
        if self.checkpoint and self.checkpoint.version == 1:  # those fits had no other structure
            settings = self.settings = replace(settings, structure="sum")
            settings = (
                replace(settings, refine=was_refined(self.checkpoint)) if in_doubt else settings
            )
            in_doubt = False
        fraction = settings.validation_fraction
        if not in_doubt:
            attempt = self._attempt("fit", settings.refine, fraction)
        elif fraction is None and self.problem.n_groups >= _GROUPS_FOR_A_TRIAL:
            refine = self._better_way("trial", _TRIAL_FRACTION).plan.refine
            attempt = self._attempt("fit", refine, fraction)
        else:
            attempt = self._better_way("fit", fraction)
        if isinstance(attempt, RenewingAttempt):
            attempt.cross_validate()
        attempt = self._with_hard_negatives(attempt, fraction)
        assert attempt.result is not None
        spent = sum(one.run.n_evaluations for one in self._attempts)
        front = attempt.front() if settings.front else None
        return replace(attempt.result, n_evaluations=spent, front=front)

    def so_far(self) -> Result | None:
        return next((one.result for one in reversed(self._attempts) if one.result), None)

    def _with_hard_negatives(self, attempt: Attempt, fraction: float | None) -> Attempt:
        """Learn again for as long as the problem finds enough that the measure gets wrong."""
        for number in range(_MINING_ROUNDS):
            assert attempt.result is not None
            problem = self.problem
            harder = isinstance(problem, Calibrating) and problem.harder_for(attempt.result.measure)
            if not harder:
                break
            self.problem = harder
            attempt = self._attempt(f"fit, harder {number}", attempt.plan.refine, fraction)
        return attempt

    def _better_way(self, name: str, fraction: float | None) -> Attempt:
        """Refinement, unless selection beats it by more than a standard error."""
        refined = self._attempt(f"{name}, refined", True, fraction)
        selected = self._attempt(f"{name}, selected", False, fraction)
        gain = refined.list_errors - selected.list_errors
        return selected if gain.mean() > gain.std() / np.sqrt(len(gain)) else refined

    def _attempt(self, name: str, refine: bool, fraction: float | None) -> Attempt:
        rng, problem, held = np.random.default_rng(self.settings.seed), self.problem, None
        if fraction and problem.n_groups > 1:
            problem, held = problem.split(fraction, rng)
        plan = Plan(
            name=name,
            problem=problem,
            held=held,
            settings=self.settings,
            refine=refine,
            checkpoint=self.checkpoint,
            rng=rng,
            forest=cache(lambda: problem.forest_weights(rng)),
            n_pairs=len(problem.judged.gains),
        )
        attempt = RenewingAttempt(plan) if isinstance(problem, Retrieving) else Attempt(plan)
        self._attempts.append(attempt)
        attempt.learn()
        return attempt
