"""The settings that learning from feedback and learning from labels share."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from simlearn.base.checks import check_choice, check_count
from simlearn.base.randomness import generator
from simlearn.base.storage import PathLike
from simlearn.base.threads import thread_count
from simlearn.evolution.checkpoint import settings_of
from simlearn.genome.genome import filters_of
from simlearn_filters import Filter, Knowledge

_LEAST = {"population": 2, "generations": 1, "patience": 1}


def check_settings(model: Any) -> None:
    """Refuse settings that make no sense."""
    for name, least in _LEAST.items():
        if not is_auto(getattr(model, name)):
            check_count(name, getattr(model, name), least)
    shrinkage, fraction = model.shrinkage, model.validation_fraction
    if not (is_auto(shrinkage) or (isinstance(shrinkage, Real) and 0 < float(shrinkage) < np.inf)):
        raise ValueError(f"shrinkage must be 'auto', None or a positive number, not {shrinkage!r}")
    if fraction != "auto" and not (isinstance(fraction, Real) and 0 <= float(fraction) < 1):
        raise ValueError(f"validation_fraction must be 'auto' or in [0, 1), not {fraction!r}")
    if not isinstance(model.front, bool | np.bool_):
        raise ValueError(f"front must be True or False, not {model.front!r}")
    check_choice("structure", getattr(model, "structure", "sum"), ("auto", "sum"))
    thread_count(model.n_jobs)


@dataclass(frozen=True)
class Settings:
    """An estimator's parameters, checked. None stands for "auto"."""

    filters: Any
    structure: str
    refine: bool
    shrinkage: float | str | None
    validation_fraction: float | None
    population: int | None
    generations: int | None
    patience: int | None
    front: bool
    n_jobs: int | None
    cluster: str | None
    checkpoint: PathLike | None
    verbose: int
    seed: int
    identity: dict[str, str]  # of those that change the result
    has_own_filters: bool
    trusts_likelihood: bool  # whether refinement aims at what the user asks for

    @classmethod
    def of(cls, model: Any, knowledge: Knowledge, usual_objective: str) -> "Settings":
        """Those of an estimator that has passed `check_settings`."""
        if model.structure == "sum" and not knowledge.structure.is_plain:
            raise ValueError("the knowledge states a structure, which structure='sum' rules out")
        if knowledge.structure.combine == "euclidean":
            raise ValueError(
                "a Euclidean mean orders cases as a sum of other curves does, so it is not "
                "learned: leave out `combine`, or take the measure from `from_knowledge`"
            )
        counts = ("validation_fraction", "population", "generations", "patience")
        plain = ("filters", "structure", "refine", "shrinkage", "front", "n_jobs", "cluster")
        own_filters = has_own_filters(model, knowledge)
        given = {name: getattr(model, name) for name in (*plain, "checkpoint", "verbose", *counts)}
        given |= {name: None for name in counts if is_auto(given[name])}
        return cls(
            **given,
            seed=int(generator(model.random_state).integers(2**63)),
            identity=settings_of(model),
            has_own_filters=own_filters,
            trusts_likelihood=not own_filters and model.objective == usual_objective,
        )


def is_auto(value: Any) -> bool:
    return value in ("auto", None)


def has_own_filters(model: Any, knowledge: Knowledge) -> bool:
    """Whether some filter is a user's function, of which gradients know nothing."""
    return not all(isinstance(one, Filter) for one in filters_of(model.filters, knowledge))


def forget_fit(model: Any) -> None:
    """Remove what an earlier fit left, so that a fit that fails leaves nothing stale."""
    for name in [name for name in vars(model) if name.endswith("_") and name[0] != "_"]:
        delattr(model, name)
