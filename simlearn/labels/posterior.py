"""The Gaussian that approximates the posterior of the adaptation's coefficients.

With a design X, the loss's curvatures W and the priors' variances V, its covariance is
Σ = (V⁻¹ + XᵀWX)⁻¹. Both classes offer the same, from whichever square matrix is the smaller:

- `score_variance`, the variance xᵀΣx of each query's score;
- `determined`, 1 − Σⱼⱼ / Vⱼ: how far the data, and not the prior, settle each coefficient;
- `root_times` and `root_transposed_times`, which multiply by R and by Rᵀ, for some R with R Rᵀ = Σ.
"""

import numpy as np
from scipy import linalg

from simlearn.labels.parts import map_parts, parts_of

# Added to a diagonal, as a share of it, so that its inverse can be used in single precision. The
# products that are factorised need double: with copied columns, rounding errors add up past this.
_ROUNDING = 1e-5
_ROWS_AT_ONCE, _MOST_PARTS, _COLUMNS_AT_ONCE = 1024, 8, 128
_LEAST_CURVATURE = 1e-9


class ByColumns:
    """R is the inverse of the precision's Cholesky factor."""

    def __init__(
        self, design: np.ndarray, curvature: np.ndarray, variances: np.ndarray, n_jobs: int | None
    ) -> None:
        parts = parts_of(len(design), max(_ROWS_AT_ONCE, len(design) / _MOST_PARTS))

        def precision_of(rows: slice) -> np.ndarray:
            scaled = design[rows] * np.sqrt(curvature[rows], dtype=float)[:, None]
            return scaled.T @ scaled

        precision = sum(map_parts(precision_of, parts, n_jobs), np.zeros(()))
        precision[np.diag_indices_from(precision)] *= 1 + _ROUNDING
        precision[np.diag_indices_from(precision)] += 1 / variances
        root = _inverse(linalg.cholesky(precision, check_finite=False))
        self.determined = np.maximum(1 - _squared_rows(root) / variances, 0)
        self._root = root.astype(np.float32)
        by_part = map_parts(lambda rows: self._variance(design[rows]), parts, n_jobs)
        self.score_variance = np.concatenate(by_part)

    def _variance(self, design: np.ndarray) -> np.ndarray:
        """R is upper triangular, so its first columns need only its first rows."""
        variance = np.zeros(len(design))
        for block in parts_of(len(self._root), _COLUMNS_AT_ONCE):
            variance += _squared_rows(design[:, : block.stop] @ self._root[: block.stop, block])
        return variance

    def root_times(self, step: np.ndarray) -> np.ndarray:
        return times(self._root, step)

    def root_transposed_times(self, gradient: np.ndarray) -> np.ndarray:
        return times(self._root.T, gradient)


class ByQueries:
    """For fewer queries than columns.

    With S = √W X √V and L Lᵀ = S Sᵀ + J², where J is the identity but for rounding,
    R = √V (I − (L⁻¹S)ᵀ (L + J)⁻¹ S). This is Andrews' square root of the Kalman update (1968).
    """

    def __init__(self, design: np.ndarray, curvature: np.ndarray, variances: np.ndarray) -> None:
        curvature = np.maximum(curvature, _LEAST_CURVATURE)
        self._spreads = np.sqrt(variances)[:, None]
        self._scaled = design * self._spreads.T.astype(np.float32)
        self._scaled *= np.sqrt(curvature, dtype=np.float32)[:, None]
        scaled = self._scaled.astype(float)
        covariance = scaled @ scaled.T
        noise = 1 + _ROUNDING * covariance.diagonal()
        diagonal = np.diag_indices_from(covariance)
        covariance[diagonal] += noise
        factor = linalg.cholesky(covariance, check_finite=False)  # Lᵀ
        inverse = _inverse(factor)
        leverage = np.maximum(1 - noise * _squared_rows(inverse), 0)
        self.score_variance = noise * leverage / curvature
        self._whitened = linalg.blas.strmm(1, inverse, self._scaled.T, side=1)  # (L⁻¹S)ᵀ
        self.determined = np.minimum(_squared_rows(self._whitened), 1)
        factor[diagonal] += np.sqrt(noise)
        self._gain = _inverse(factor).T.astype(np.float32)  # (L + J)⁻¹

    def root_times(self, step: np.ndarray) -> np.ndarray:
        settled = times(self._whitened, times(self._gain, times(self._scaled, step)))
        return self._spreads * (step - settled)

    def root_transposed_times(self, gradient: np.ndarray) -> np.ndarray:
        scaled = self._spreads * gradient
        return scaled - times(self._scaled.T, times(self._gain.T, times(self._whitened.T, scaled)))


Posterior = ByColumns | ByQueries


def posterior_of(
    design: np.ndarray, curvature: np.ndarray, variances: np.ndarray, n_jobs: int | None
) -> Posterior:
    """`design` is float32 `(queries, columns)`."""
    if len(design) < design.shape[1] > _COLUMNS_AT_ONCE:
        return ByQueries(design, curvature, variances)
    return ByColumns(design, curvature, variances, n_jobs)


def times(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A float32 product. BLAS is slower with a matrix of a few columns than with its vectors."""
    if columns.shape[1] > 3:
        return matrix @ columns.astype(np.float32)
    return np.array([matrix @ column for column in columns.T.astype(np.float32, order="C")]).T


def _inverse(upper: np.ndarray) -> np.ndarray:
    return linalg.lapack.dtrtri(upper)[0]


def _squared_rows(matrix: np.ndarray) -> np.ndarray:
    return np.einsum("rc,rc->r", matrix, matrix)
