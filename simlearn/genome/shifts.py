"""The priors on the contexts' factors, as a differentiable map from latents, in eight lanes.

An attribute's log factors vary smoothly over ordered levels, and freely over symbols. One more
latent sets their size, so that most attributes are hardly shifted and a few may be shifted far.
"""

from collections.abc import Sequence

import numpy as np

from simlearn.base.lanes import NARROW
from simlearn.cases.kinds import Levels
from simlearn.genome.blueprint import Blueprint
from simlearn.genome.candidates import Context
from simlearn.genome.priors import shapes_over

_SPREAD, _SIZE = 0.6, 0.7  # of a log factor, and of the logarithm of that
_LARGEST_SHIFT = 6.0


def _root_of_covariance(levels: Levels) -> np.ndarray:
    """`(levels, levels)`. A shift of all the levels alike is left to the weight."""
    shapes = shapes_over(levels)
    shapes -= shapes.mean(axis=0)
    variances, axes = np.linalg.eigh(shapes @ shapes.T)
    return _SPREAD * (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T


class Shifts:
    """The factors of the contexts that some lane has, on these `attributes`.

    Latents are `(contexts, levels + 1, attributes, lanes)`, and begin with the sizes.
    """

    def __init__(
        self, contexts: Sequence[Context], blueprints: Sequence[Blueprint], attributes: np.ndarray
    ) -> None:
        self.attributes = attributes
        self.contexts = np.unique([c for one in blueprints for c in one.contexts]).astype(np.int64)
        used = [contexts[c] for c in self.contexts]
        levels = max((len(context.levels) for context in used), default=0)
        self.shape = (len(used), levels + 1, len(attributes), NARROW)
        self._roots = np.zeros((len(used), levels + 2, levels), np.float32)
        self._level_shares = np.zeros(self._roots.shape[:2])
        self._centre = np.ones((len(used), levels + 2, len(attributes), NARROW), np.float32)
        self._free = np.zeros((len(used), 1, len(attributes), NARROW), np.float32)
        lanes = [blueprints[min(lane, len(blueprints) - 1)] for lane in range(NARROW)]
        self._on = np.column_stack([np.isin(attributes, one.attributes) for one in lanes])
        for k, (number, context) in enumerate(zip(self.contexts, used, strict=True)):
            n, has = len(context.levels), np.array([number in one.contexts for one in lanes])
            self._roots[k, :n, :n] = _root_of_covariance(context.levels)
            self._level_shares[k, :n] = 1 / n
            self._centre[k, :n] = np.where(has, context.centre[:, attributes, None], 1)
            self._free[k, 0] = context.free[attributes, None] & self._on & has
        self._shares = np.zeros(self._on.shape, np.float32)

    def centre_on(self, theta: np.ndarray) -> None:
        """Keep the weighted mean of the log factors at 0, under the weights in θ.

        A factor on all weights alike orders no list differently. Left free, it would buy a context
        for telling the easy queries from the hard ones.
        """
        weights = theta[self.attributes] * self._on
        self._shares = (weights / weights.sum(axis=0)).astype(np.float32)

    def log_shifts(self, latents: np.ndarray) -> np.ndarray:
        """Of the centre's factors, `(contexts, levels + 2, attributes, lanes)`."""
        n, levels = self._roots.shape[0], self._roots.shape[2]
        shapes = self._roots @ latents[:, 1:].reshape(n, levels, -1)
        shifts = shapes.reshape(self._centre.shape) * self._sizes(latents)
        shifts -= np.einsum("klai,ai->kli", shifts, self._shares)[:, :, None]
        return np.clip(shifts, -_LARGEST_SHIFT, _LARGEST_SHIFT)

    def factors(self, latents: np.ndarray) -> np.ndarray:
        return self._centre * np.exp(self.log_shifts(latents))

    def backward(self, latents: np.ndarray, by_log_factors: np.ndarray) -> np.ndarray:
        by_shifts = by_log_factors - by_log_factors.sum(axis=2, keepdims=True) * self._shares
        by_shapes = (by_shifts * self._sizes(latents)).reshape(*by_shifts.shape[:2], -1)
        gradient = np.empty_like(latents)
        gradient[:, 1:] = (self._roots.transpose(0, 2, 1) @ by_shapes).reshape(latents[:, 1:].shape)
        gradient[:, 0] = _SIZE * np.einsum("klai,klai->kai", gradient[:, 1:], latents[:, 1:])
        return gradient

    def occam_costs(self, latents: np.ndarray, curvature: np.ndarray) -> np.ndarray:
        """For each lane, from the `curvature` of the loss by each log weight.

        The evidence is the mean of two cases for each attribute: it is shifted, or it is not.
        """
        shares = self._level_shares[:, :, None]
        centred = self._roots - (shares * self._roots).sum(axis=1, keepdims=True)
        spreads, axes = np.linalg.eigh(centred.transpose(0, 2, 1) @ (shares * centred))
        pinned = spreads[:, :, None, None] * self._sizes(latents) ** 2 * curvature[self.attributes]
        along = np.einsum("klm,klai->kmai", axes, latents[:, 1:])
        shifted = 0.5 * np.log1p(pinned).sum(axis=1)
        unshifted = 0.5 * ((1 + pinned) * along**2).sum(axis=1) - 0.5 * latents[:, 0] ** 2
        evidence = np.logaddexp(-shifted, -np.maximum(unshifted, 0)) - np.log(2)
        return -(evidence * self._free[:, 0]).sum(axis=(0, 1))

    def _sizes(self, latents: np.ndarray) -> np.ndarray:
        return np.exp(_SIZE * latents[:, :1]) * self._free
