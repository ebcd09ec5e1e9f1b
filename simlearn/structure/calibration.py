"""From a measure's agreement to the probability that two records are the same thing."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat
from scipy.special import expit, logit


class Calibration(BaseModel):
    """probability = sigmoid(intercept + slope × agreement) × min(1, given / enough)².

    `agreement.py` defines a pair's agreement, and the share of the weight that it gives.

    Attributes
    ----------
    intercept, slope : float
    threshold : float
        The least probability of a match.
    enough : float
        The share that both records must give, for a probability that is not lowered.
    usual_sizes : dict
        For each attribute of text, the letters or tokens of a usual value. A shorter one is
        given only in part.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    intercept: float
    slope: Annotated[float, Field(ge=0)]
    threshold: Annotated[float, Field(gt=0, le=1)]
    enough: Annotated[float, Field(gt=0, le=1)]
    usual_sizes: dict[str, PositiveFloat] = {}

    def probabilities(self, agreement: np.ndarray, given: np.ndarray) -> np.ndarray:
        return expit(self.intercept + self.slope * agreement) * self._trust(given)

    def least_agreement(self, probability: float, given: np.ndarray) -> np.ndarray:
        """What a pair that gives so much needs for this probability. It may be outside [0, 1]."""
        with np.errstate(divide="ignore", over="ignore"):
            wanted = probability * (1 - 1e-12) / self._trust(given)
            return (logit(np.minimum(wanted, 1)) - self.intercept) / max(self.slope, 1e-300)

    def _trust(self, given: np.ndarray) -> np.ndarray:
        return np.minimum(given / self.enough, 1) ** 2
