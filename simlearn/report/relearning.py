"""Learning a measure again, in the way that it was learned, as far as that is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone

from simlearn.cases.statements import is_learned_ratio
from simlearn.genome.seeds import with_seed_kinds
from simlearn.learning.baseline import Baseline
from simlearn.learning.learner import MeasureLearner
from simlearn.measure.measure import Measure
from simlearn_filters import Knowledge


@dataclass(frozen=True)
class Relearning:
    """`original` is the learner that made the measure, if that came with it."""

    measure: Measure
    original: MeasureLearner | None
    knowledge: Knowledge
    seeds: object
    folds: int
    rng: np.random.Generator
    n_jobs: int | None
    verbose: int

    def learner(self, cases: pd.DataFrame) -> MeasureLearner:
        if self.original is not None:
            learner = clone(self.original)
        else:
            learner = MeasureLearner(
                structure="sum" if self._is_a_sum else "auto",
                random_state=int(self.rng.integers(2**31)),
            )
        return learner.set_params(
            knowledge=with_seed_kinds(self.knowledge, [self.measure], cases.columns),
            seeds=learner.seeds if self.seeds is None else self.seeds,
            front=False,
            checkpoint=None,
            verbose=0,
            n_jobs=self.n_jobs or learner.n_jobs,
        )

    def settings_in_words(self, baseline: Baseline) -> str:
        if self.original is not None:
            return "the same settings"
        known = "no knowledge" if self.knowledge == Knowledge() else "the knowledge"
        seeded = ", from the seed" if baseline.name == "seed" else ""
        form = " for a weighted sum" if self._is_a_sum else ""
        return f"the default settings{form} and {known}{seeded}"

    @property
    def _is_a_sum(self) -> bool:
        """If so, a search for structure would report a quality that this measure lacks."""
        has_ratios = any(map(is_learned_ratio, self.measure.schema.attributes))
        return self.measure.is_plain_sum and not has_ratios and self.knowledge.structure.is_plain
