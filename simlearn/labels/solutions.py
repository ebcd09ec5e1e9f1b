"""What differs between classes and numbers: how votes become scores, and what a miss costs.

Arrays are `(outputs, queries)`. There is an output for each class, or one for a number.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

_SMOOTHING = 0.2  # the absolute loss is rounded off within this share of the usual error
_FAR_OUT = 5.0  # the squared loss turns straight past about this many times the usual error
_LEAST_NOISE = 1e-3


def fences_of(
    values: np.ndarray, reach: float, weight: np.ndarray | None = None
) -> tuple[float, float]:
    """Limits that lie `reach` times the width of the middle nine tenths outside of it."""
    low, high = np.quantile(values, [0.05, 0.95], weights=weight, method="inverted_cdf").tolist()
    beyond = reach * (high - low) or np.inf
    return low - beyond, high + beyond


def moderation(variance: Any) -> Any:
    """What averaging over scores of this variance multiplies the classes' log odds by."""
    return 1 / np.sqrt(1 + 0.8 * variance)


@dataclass(frozen=True)
class Classes:
    """Scores are logits: log priorₖ + trust · log(voteₖ / priorₖ + floor) + corrections."""

    prior: tuple[float, ...]
    kind: Literal["classes"] = "classes"
    weighs_the_vote: ClassVar[bool] = True
    spread_of_confidence: ClassVar[float] = 0.3  # of its prior
    stiffness: ClassVar[float] = 1.0

    def encode(self, codes: np.ndarray) -> np.ndarray:
        return (codes == np.arange(len(self.prior))[:, None]).astype(float)

    @property
    def baseline(self) -> np.ndarray:
        return np.log(self.prior)[:, None]

    def support(self, votes: np.ndarray, floor: float) -> np.ndarray:
        """What the votes add to the scores."""
        return np.log(votes / np.array(self.prior)[:, None] + floor)

    def loss(
        self, scores: np.ndarray, truth: np.ndarray, noise: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each query's negative log likelihood, and its gradient."""
        scores = scores - scores.max(axis=0)
        odds = np.exp(scores)
        total = odds.sum(axis=0)
        return np.log(total) - (scores * truth).sum(axis=0), odds / total - truth

    def curvature(
        self, scores: np.ndarray, truth: np.ndarray, noise: float, variance: np.ndarray | float
    ) -> np.ndarray:
        """The loss's curvature, averaged over classes and over scores of this `variance`."""
        chances = self.decode(scores * moderation(variance))
        return (chances * (1 - chances)).sum(axis=0) / self.freedom + 1e-4

    def noise(self, scores: np.ndarray, truth: np.ndarray, weight: np.ndarray) -> float:
        return 1.0

    @property
    def freedom(self) -> int:
        return max(len(self.prior) - 1, 1)

    def decode(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities. The earlier class gets a trifle more, so that it wins a tie."""
        odds = np.exp(scores - scores.max(axis=0) - 1e-9 * np.arange(len(scores))[:, None])
        return odds / odds.sum(axis=0)

    def errors(self, scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
        return self.decode(scores).argmax(axis=0) != codes

    def mean_loss(self, scores: np.ndarray, codes: np.ndarray, weight: np.ndarray) -> float:
        """The log loss."""
        return float(np.average(self.loss(scores, self.encode(codes), 1)[0], weights=weight))

    def nats(self, mean_loss: float) -> float:
        """Minus the log likelihood of a row, but for a constant."""
        return mean_loss

    def log_losses(self, scores: np.ndarray, truth: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Minus the log likelihood of each query, less that of a perfect prediction."""
        return self.loss(scores, truth, 1)[0]

    def offset(self, scores: np.ndarray, codes: np.ndarray, weight: np.ndarray) -> float:
        return 0.0

    def utility(self, queries: np.ndarray, cases: np.ndarray) -> np.ndarray:
        """How well each case's solution fits its query's."""
        return (queries * cases).sum(axis=0)


@dataclass(frozen=True)
class Numbers:
    """Scores are (y − centre) / spread or, with a `shift`, the same for log(y + shift)."""

    centre: float = 0.0
    spread: float = 1.0
    shift: float | None = None
    fences: tuple[float, float] | None = None  # a solution outside them counts as on them
    least: float | None = None  # no prediction is lower
    levels: tuple[float, ...] = ()  # if there are any, a prediction is the nearest of them
    squared: bool = False  # whether the mean is predicted, and not the median
    kind: Literal["numbers"] = "numbers"
    spread_of_confidence: ClassVar[float] = 0.05
    freedom: ClassVar[int] = 1
    weighs_the_vote: ClassVar[bool] = False  # a prediction is the mean of adapted solutions

    @classmethod
    def scales(cls, y: np.ndarray, weight: np.ndarray, squared: bool) -> list[Self]:
        """The plain scale, one that tames any wild values, and if it exists the logarithmic."""
        distinct, which = np.unique(y, return_inverse=True)
        weight = np.bincount(which, weight)
        scales = [cls(least=0.0 if distinct[0] >= 0 else None, squared=squared)]
        low, high = fences_of(distinct, 2, weight)
        if distinct[0] < low or distinct[-1] > high:
            scales.append(replace(scales[0], fences=(low, high)))
        if distinct[0] >= 0 and len(distinct) > 2:
            shift = 0.0 if distinct[0] else float(distinct[1 + len(distinct) // 20])
            scales.append(replace(scales[0], shift=shift))
        return [scale._standardised(distinct, weight) for scale in scales]

    def _standardised(self, y: np.ndarray, weight: np.ndarray) -> Self:
        values = self.encode(y)[0]
        centre = np.average(values, weights=weight) if len(y) > 1 else values[0]
        spread = np.average(np.abs(values - centre), weights=weight)
        return replace(self, centre=float(centre), spread=float(1.25 * spread) or 1.0)

    def admitting(self, y: np.ndarray) -> Self:
        """The same scale, for a case base that now has these solutions."""
        if self.shift is not None and y.min() + self.shift <= 0:
            raise ValueError(
                f"the model works on the logarithm of the target, so it cannot take {y.min():g}; "
                "fit it again on all the cases"
            )
        levels = tuple(np.unique(y).tolist()) if self.levels else ()
        return replace(self, least=self.least if y.min() >= 0 else None, levels=levels)

    def tamed(self, y: np.ndarray) -> np.ndarray:
        return y if self.fences is None else np.clip(y, *self.fences)

    def encode(self, y: np.ndarray) -> np.ndarray:
        values = self.tamed(y) if self.shift is None else np.log(y + self.shift)
        return ((values - self.centre) / self.spread)[None]

    @property
    def baseline(self) -> np.ndarray:
        return np.zeros((1, 1))

    def support(self, votes: np.ndarray, floor: float) -> np.ndarray:
        return votes

    @property
    def shape(self) -> tuple[float, float]:
        """The loss is a parabola within its `bend`, and beyond that it has its `steepness`."""
        return (_FAR_OUT, _FAR_OUT) if self.squared else (_SMOOTHING, 1.0)

    def loss(
        self, scores: np.ndarray, truth: np.ndarray, noise: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """In units of `noise`: nearly Gauss's likelihood, or nearly Laplace's."""
        bend, steepness = self.shape
        miss = (scores - truth) / noise
        size = np.sqrt(miss**2 + bend**2)
        return steepness * (size[0] - bend), steepness * miss / (size * noise)

    def curvature(
        self, scores: np.ndarray, truth: np.ndarray, noise: float, variance: np.ndarray | float
    ) -> np.ndarray:
        bend, steepness = self.shape
        size = np.sqrt(((scores - truth)[0] / noise) ** 2 + bend**2)
        return self.stiffness * steepness / (size * noise**2)

    @property
    def stiffness(self) -> float:
        """The share of a bounding parabola's curvature that the loss has on average."""
        return 1.0 if self.squared else 0.7

    def noise(self, scores: np.ndarray, truth: np.ndarray, weight: np.ndarray) -> float:
        return self._usual(np.abs(scores - truth)[0], weight) + _LEAST_NOISE

    def _usual(self, misses: np.ndarray, weight: np.ndarray) -> float:
        unit = misses.max() or 1  # so that no square overflows
        power = 1 + self.squared
        return float(unit * np.average((misses / unit) ** power, weights=weight) ** (1 / power))

    def mean_loss(self, scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
        """The root mean squared error, or the mean absolute error."""
        return self._usual(self.errors(scores, y), weight)

    def nats(self, mean_loss: float) -> float:
        """Minus the log likelihood of a row, but for a constant."""
        return float(np.log(mean_loss + 1e-300))

    def log_losses(self, scores: np.ndarray, truth: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Minus the log likelihood of each query, less that of a perfect prediction."""
        noise = self.noise(scores, truth, weight)
        return self.loss(scores, truth, noise)[0] + np.log(noise / _LEAST_NOISE)

    def offset(self, scores: np.ndarray, y: np.ndarray, weight: np.ndarray) -> float:
        """What to add to the scores, so that the misses have a mean, or a median, of 0."""
        if not self.squared:
            misses = (self.encode(y) - scores)[0]
            return float(np.quantile(misses, 0.5, weights=weight, method="inverted_cdf"))
        found = np.average(self.in_units(scores[0]), weights=weight)
        wanted = np.average(y, weights=weight)
        if self.shift is None:
            return float((wanted - found) / self.spread)
        return float(np.log((wanted + self.shift) / (found + self.shift)) / self.spread)

    def in_units(self, scores: np.ndarray) -> np.ndarray:
        values = scores * self.spread + self.centre
        return values if self.shift is None else np.exp(np.minimum(values, 700)) - self.shift

    def decode(self, scores: np.ndarray) -> np.ndarray:
        values = self.in_units(scores[0])
        if self.levels:
            levels = np.array(self.levels)
            return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values)]
        return values if self.least is None else np.maximum(values, self.least)

    def errors(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.abs(self.decode(scores) - y)

    def utility(self, queries: np.ndarray, cases: np.ndarray) -> np.ndarray:
        return -np.abs(queries - cases)[0]


Solutions = Classes | Numbers
