"""What a fit learns from."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd

from simlearn.cases.schema import Encoded, Schema
from simlearn.fitness.fitness import Likelihood
from simlearn.genome.material import Judged
from simlearn.genome.priors import Spreads
from simlearn.learning.task import Task
from simlearn.measure.measure import Measure
from simlearn.structure.formula import Formula


class Problem(Protocol):
    """Evidence about pairs of a query and a case, with the likelihood that explains it."""

    @property
    def task(self) -> Task: ...

    @property
    def likelihood(self) -> Likelihood: ...

    @property
    def judged(self) -> Judged: ...

    @property
    def spreads(self) -> Spreads:
        """Of the priors."""

    @property
    def information(self) -> float:
        """About how many rankings of ten it is worth."""

    @property
    def n_groups(self) -> int:
        """Of queries that can be held back apart from each other."""

    def split(self, fraction: float, rng: np.random.Generator) -> tuple[Self, Self]:
        """What to learn from, and what is held back."""

    def sample(self, most_pairs: int, rng: np.random.Generator) -> Self:
        """A part with about this many pairs at most, to search for structure on."""

    def shards(self, schema: Schema, asked: Encoded, offered: Encoded) -> Iterator[Any]:
        """Placed on a schema, in the form that the likelihood reads."""

    def forest_weights(self, rng: np.random.Generator) -> pd.Series: ...

    def identity(self) -> dict[str, str]:
        """Fingerprints of the evidence, for a checkpoint."""


@runtime_checkable
class Calibrating(Protocol):
    """A problem whose measure also needs something that only held-back evidence can tell."""

    @property
    def folded_likelihood(self) -> Likelihood:
        """For the walkers, each of which holds back one fold of the evidence."""

    def calibrated(self, measure: Measure, by_fold: Sequence[Formula], held: Any) -> Measure:
        """Given what each walker found, or else a part of the problem that was `held` back."""

    def harder_for(self, measure: Measure) -> Any:
        """A problem with more of what the measure gets wrong, or None if it is not needed."""


@runtime_checkable
class Retrieving(Problem, Protocol):
    """Evidence about the cases that the measure itself retrieves. It has pairs once it is renewed.

    Its queries lie in eight folds, one for each lane.
    """

    def renewed(self, measures: Sequence[Formula]) -> Self:
        """With the pairs that one measure retrieves, or that each fold's own does.

        In the second case, each lane's likelihood does without that lane's fold.
        """

    def held_out_losses(self) -> np.ndarray:
        """In nats, of each query under its own fold's measure; 0 for a perfect prediction."""

    def held_out_error(self) -> float:
        """The same, as the error that users are shown."""

    def is_worth_a_search(self) -> bool:
        """Whether the evidence could support any structure."""

    def without(self, folds: np.ndarray) -> Self: ...

    def judging(self, held: Any) -> Self:
        """The queries that `split` has `held` back, with the pairs of this problem's measures."""

    def for_subsets(self, rng: np.random.Generator) -> Self:
        """With pairs on which any subset of the attributes can be judged fairly."""

    def relevance(self) -> pd.Series:
        """How much each column is used, in retrieval or after it."""

    def fold_weights(self, rng: np.random.Generator) -> list[pd.Series]:
        """For the named seeds, if there are any: weights found without each fold in turn."""
