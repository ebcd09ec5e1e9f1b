"""Compiled votes: from placed pairs to each query's pooled solutions, and back."""

import numpy as np

from simlearn.labels.vote import TAIL
from simlearn.lanes import NARROW, full, load, multiply_add, store
from simlearn_filters.compiling import kernel

_NEGLIGIBLE = 1e-5  # a pair's gradient, in log likelihood for each unit of distance


@kernel
def pool(
    gene: np.ndarray,
    fraction: np.ndarray,
    cases: np.ndarray,
    mass: np.ndarray,
    values: np.ndarray,
    theta: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Σ pull × values over each query's `cases`, for a tile of individuals.

    Returns the sums `(queries, values, lanes)`, and the first individual's 1 / (1 + D / TAIL).
    """
    (n, k), width = cases.shape, values.shape[1]
    sums = np.zeros((n * width, NARROW), np.float32)
    closeness, spare = np.empty((n, k), np.float32), np.empty((1, NARROW), np.float32)
    rise = np.zeros_like(theta)
    rise[:-1] = theta[1:] - theta[:-1]
    for q in range(n):
        for j in range(k):
            pair, low, blend = q * k + j, full(0, NARROW), full(0, NARROW)
            for a in range(gene.shape[1]):
                low += load(theta, gene[pair, a], NARROW)
                blend = multiply_add(fraction[pair, a], load(rise, gene[pair, a], NARROW), blend)
            near = TAIL / (TAIL + low + blend)
            store(spare, 0, near)
            closeness[q, j] = spare[0, 0]
            cubed = near * near * near
            pull = (cubed * cubed) * (cubed * cubed) * mass[q, j]
            for v in range(width):
                row = q * width + v
                store(
                    sums, row, multiply_add(pull, values[cases[q, j], v], load(sums, row, NARROW))
                )
    return sums.reshape(n, width, NARROW), closeness


@kernel
def unpool(
    gene: np.ndarray,
    fraction: np.ndarray,
    cases: np.ndarray,
    mass: np.ndarray,
    values: np.ndarray,
    closeness: np.ndarray,
    by_sums: np.ndarray,
    n_genes: int,
) -> np.ndarray:
    """From a gradient by one individual's sums `(queries, values)` to that by its θ."""
    (n, k), by_gene = cases.shape, np.zeros((n_genes, 2))
    for q in range(n):
        for j in range(k):
            by_pull = 0.0
            for v in range(values.shape[1]):
                by_pull += by_sums[q, v] * values[cases[q, j], v]
            by_distance = -by_pull * mass[q, j] * np.float64(closeness[q, j]) ** (TAIL + 1)
            if abs(by_distance) > _NEGLIGIBLE:
                for a in range(gene.shape[1]):
                    row = np.uint32(gene[q * k + j, a])
                    by_gene[row, 0] += by_distance
                    by_gene[row, 1] += by_distance * fraction[q * k + j, a]
    gradient = by_gene[:, 0] - by_gene[:, 1]
    gradient[1:] += by_gene[:-1, 1]
    return gradient
