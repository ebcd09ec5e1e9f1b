"""Compiled votes: from placed pairs to each query's pooled solutions, and back."""

import numpy as np

from simlearn.base.compiling import kernel, subroutine
from simlearn.base.lanes import NARROW, full, load, multiply_add, store
from simlearn.labels.vote import TAIL, to_tail

_NEGLIGIBLE = 1e-5  # a pair's gradient, in log likelihood for each unit of distance
_to_tail = subroutine(to_tail)


@kernel
def pool(
    gene: np.ndarray,
    fraction: np.ndarray,
    cases: np.ndarray,
    mass: np.ndarray,
    values: np.ndarray,
    theta: np.ndarray,
) -> np.ndarray:
    """Σ pull × values over each query's `cases`: `(queries, values, lanes)` for a tile of θ."""
    (n, k), width = cases.shape, values.shape[1]
    sums = np.zeros((n * width, NARROW), np.float32)
    rise = np.zeros_like(theta)
    rise[:-1] = theta[1:] - theta[:-1]
    for q in range(n):
        for j in range(k):
            pair, low, blend = q * k + j, full(0, NARROW), full(0, NARROW)
            for a in range(gene.shape[1]):
                low += load(theta, gene[pair, a], NARROW)
                blend = multiply_add(fraction[pair, a], load(rise, gene[pair, a], NARROW), blend)
            pull = _to_tail(TAIL / (TAIL + low + blend)) * mass[q, j]
            case = np.uint64(cases[q, j])
            for v in range(width):
                row = q * width + v
                store(sums, row, multiply_add(pull, values[case, v], load(sums, row, NARROW)))
    return sums.reshape(n, width, NARROW)


@kernel(fastmath={"reassoc", "contract"})  # so that a pair's additions need not wait in line
def pool_one(
    gene: np.ndarray,
    fraction: np.ndarray,
    cases: np.ndarray,
    mass: np.ndarray,
    values: np.ndarray,
    theta: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The sums `(queries, values)` for one individual, and each pair's 1 / (1 + D / TAIL)."""
    n, k = cases.shape
    sums, closeness = np.zeros((n, values.shape[1])), np.empty((n, k))
    lines = np.zeros((len(theta), 2), np.float32)  # θ and its rise, side by side in the cache
    lines[:, 0], lines[:-1, 1] = theta, theta[1:] - theta[:-1]
    for q in range(n):
        for j in range(k):
            pair, distance = q * k + j, np.float32(0)
            for a in range(gene.shape[1]):
                row = np.uint32(gene[pair, a])
                distance += lines[row, 0] + fraction[pair, a] * lines[row, 1]
            closeness[q, j] = TAIL / (TAIL + distance)
        for j in range(k):
            pull, case = _to_tail(closeness[q, j]) * mass[q, j], np.uint64(cases[q, j])
            for v in range(values.shape[1]):
                sums[q, v] += pull * values[case, v]
    return sums, closeness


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
            by_pull, case = 0.0, np.uint64(cases[q, j])
            for v in range(values.shape[1]):
                by_pull += by_sums[q, v] * values[case, v]
            by_distance = -by_pull * mass[q, j] * closeness[q, j] * _to_tail(closeness[q, j])
            if abs(by_distance) > _NEGLIGIBLE:
                for a in range(gene.shape[1]):
                    row = np.uint32(gene[q * k + j, a])
                    by_gene[row, 0] += by_distance
                    by_gene[row, 1] += by_distance * fraction[q * k + j, a]
    gradient = by_gene[:, 0] - by_gene[:, 1]
    gradient[1:] += by_gene[:-1, 1]
    return gradient
