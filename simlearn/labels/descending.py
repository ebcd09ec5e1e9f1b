"""L-BFGS for one individual."""

import numpy as np
from scipy.optimize import minimize

from simlearn.genome.latent import Energy, Prior

_LIKENESS = 0.2


def descend(energy: Energy, latents: np.ndarray, steps: int, level: float = 1e-5) -> np.ndarray:
    """Lower the energy of every column by a few L-BFGS steps, or until no slope exceeds `level`."""

    def total(flat: np.ndarray) -> tuple[float, np.ndarray]:
        with np.errstate(all="ignore"):
            value, gradient = energy(flat.reshape(latents.shape))
        if not (np.isfinite(value).all() and np.isfinite(gradient).all()):
            return 1e30, flat  # too far: the line search then turns back
        return value.sum(), gradient.ravel()

    found = minimize(
        total,
        latents.ravel(),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": steps, "gtol": level},
    )
    return found.x.reshape(latents.shape)


def latents_like(prior: Prior, wanted: np.ndarray, latents: np.ndarray) -> np.ndarray:
    """Move `latents` towards the `wanted` genes, as far as the priors find plausible."""
    stiffness = np.full((len(wanted), 1), _LIKENESS**-2)
    stiffness[: prior.n_weights] *= prior.n_weights

    def unlikeness(genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return 0.5 * (stiffness * (genes - wanted) ** 2).sum(axis=0), stiffness * (genes - wanted)

    return descend(prior.energy(None, unlikeness), latents, 4)
