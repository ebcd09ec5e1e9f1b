"""What goes into an attempt at a fit, and what comes out of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from simlearn.evolution.checkpoint import Checkpoint
from simlearn.learning.problem import Problem
from simlearn.learning.settings import Settings
from simlearn.measure.measure import Measure


class Plan(NamedTuple):
    """How one attempt at a fit goes about it."""

    name: str  # within the checkpoint
    problem: Problem
    held: Problem | None
    settings: Settings
    refine: bool
    checkpoint: Checkpoint | None
    rng: np.random.Generator
    forest: Callable[[], pd.Series]
    n_pairs: int


@dataclass(frozen=True)
class Result:
    """What `MeasureLearner` documents, each as its attribute of that name."""

    measure: Measure
    samples: np.ndarray
    uncertainty: pd.DataFrame
    conflicts: pd.DataFrame
    consistency: float
    history: pd.DataFrame
    n_evaluations: int
    refined: bool
    interrupted: bool = False
    front: pd.DataFrame | None = None
    problem: Problem | None = None  # one that is renewed, as the fit has left it
