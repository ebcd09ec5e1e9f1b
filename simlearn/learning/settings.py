"""The settings that learning from feedback and learning from labels share."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from simlearn.base.checks import check_count
from simlearn.base.threads import thread_count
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
    thread_count(model.n_jobs)


def is_auto(value: Any) -> bool:
    return value in ("auto", None)


def population_and_generations(model: Any, usual: Mapping[str, int]) -> tuple[int, int]:
    """The model's own, or else the `usual` ones."""
    size = usual["population"] if is_auto(model.population) else model.population
    return size, usual["generations"] if is_auto(model.generations) else model.generations


def has_own_filters(model: Any, knowledge: Knowledge) -> bool:
    """Whether some filter is a user's function, of which gradients know nothing."""
    return not all(isinstance(one, Filter) for one in filters_of(model.filters, knowledge))


def forget_fit(model: Any) -> None:
    """Remove what an earlier fit left, so that a fit that fails leaves nothing stale."""
    for name in [name for name in vars(model) if name.endswith("_") and name[0] != "_"]:
        delattr(model, name)
