"""The compiled map from latents to drops and to θ, and its gradient, for eight individuals at once.

`priors.py` gives the equations. A drop is 1 − similarity, and θ is weight × drop.
All matrices have a row of lanes for each latent, term or gene.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from simlearn.base.compiling import kernel, subroutine
from simlearn.base.lanes import NARROW, add_to, exp, full, log, multiply_add, row_of, store

SCALE, TRUST = 0, 1  # the latents for the size of all weights, and for the trust in a seed
_NEAREST, _USUALLY_APART = 0.1, 3.0  # squared distances on a table's map


class Sparse(NamedTuple):
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: Any) -> Self:
        rows = sparse.csr_array(matrix, dtype=np.float32)
        return cls(rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32), rows.data)


class Recipe(NamedTuple):
    """A `Mixture`. The trust multiplies what its matrix gives."""

    matrix: Sparse
    transposed: Sparse
    mean: np.ndarray
    runs: np.ndarray
    cells: np.ndarray
    n_mapped: int
    constant: np.ndarray
    starts: np.ndarray  # the first gene of each attribute, and the end
    map: float
    scale_mean: float
    scale_spread: float
    trust_mean: float
    trust_spread: float


class Mapped(NamedTuple):
    """What some latents come to. `drops` and `theta` have the raw weights in the weights' rows."""

    mixed: np.ndarray
    drops: np.ndarray
    theta: np.ndarray


@subroutine
def _trust(recipe: Recipe, latents: np.ndarray) -> Any:
    return exp(multiply_add(row_of(latents, TRUST), recipe.trust_spread, recipe.trust_mean))


@subroutine
def _first_rows(recipe: Recipe) -> tuple[int, int, int, int]:
    """Where a mixture's run depths, run steps, cells and map offsets begin."""
    depths = len(recipe.starts) - 1
    cells = depths + len(recipe.runs) + recipe.runs.size
    return depths, depths + len(recipe.runs), cells, cells + len(recipe.cells)


@subroutine
def _apart(mixed: np.ndarray, row: int) -> Any:
    x, y = row_of(mixed, row), row_of(mixed, row + 1)
    return multiply_add(x, x, multiply_add(y, y, _NEAREST))


@subroutine
def _multiply(matrix: Sparse, lanes: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        total = full(0, NARROW)
        for entry in range(np.uint64(matrix.starts[row]), np.uint64(matrix.starts[row + 1])):
            total = multiply_add(row_of(lanes, matrix.columns[entry]), matrix.values[entry], total)
        store(out, row, total)


def forward(recipe: Recipe, latents: np.ndarray) -> Mapped:
    mapped = Mapped(
        mixed=np.empty((len(recipe.mean), NARROW), np.float32),
        drops=np.empty((len(recipe.constant), NARROW), np.float32),
        theta=np.empty((len(recipe.constant), NARROW), np.float32),
    )
    _forward(recipe, latents, mapped)
    return mapped


@kernel(_nrt=False)
def _forward(recipe: Recipe, latents: np.ndarray, mapped: Mapped) -> None:
    mixed, drops, theta = mapped
    _multiply(recipe.matrix, latents, mixed)
    depths, steps, cells, offsets = _first_rows(recipe)
    trust, mean, runs = _trust(recipe, latents), recipe.mean, recipe.runs
    for gene in range(len(drops)):
        store(drops, gene, full(recipe.constant[gene], NARROW))
    for run in range(len(runs)):
        climbed, length = full(0, NARROW), 0
        while length < runs.shape[1] and runs[run, length] >= 0:
            row = steps + run * runs.shape[1] + length
            climbed += exp(multiply_add(row_of(mixed, row), trust, mean[row]))
            store(drops, runs[run, length], climbed)
            length += 1
        logit = multiply_add(row_of(mixed, depths + run), trust, mean[depths + run])
        stretch = 1 / (1 + exp(0 - logit)) / climbed
        for point in range(length):
            store(drops, runs[run, point], row_of(drops, runs[run, point]) * stretch)
    for cell in range(len(recipe.cells)):
        logit = multiply_add(row_of(mixed, cells + cell), trust, mean[cells + cell])
        if cell < recipe.n_mapped:
            logit += recipe.map * log(_apart(mixed, offsets + 2 * cell) * (1 / _USUALLY_APART))
        store(drops, recipe.cells[cell], 1 / (1 + exp(0 - logit)))
    scale = multiply_add(row_of(latents, SCALE), recipe.scale_spread, recipe.scale_mean)
    for a in range(len(recipe.starts) - 1):
        weight = exp(multiply_add(row_of(mixed, a), trust, mean[a]) + scale)
        store(drops, a, weight)
        store(theta, a, weight)
        for gene in range(recipe.starts[a], recipe.starts[a + 1]):
            store(theta, gene, weight * row_of(drops, gene))


def backward(
    recipe: Recipe, latents: np.ndarray, mapped: Mapped, by_theta: np.ndarray, by_drops: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The energy of the latents' own prior, and the whole gradient. It overwrites `by_drops`."""
    energy, by_latents = np.zeros(NARROW), np.empty_like(latents)
    by_mixed = np.zeros(mapped.mixed.shape, np.float32)
    _backward(recipe, latents, mapped, by_theta, by_drops, by_mixed, by_latents, energy)
    return energy, by_latents


@kernel(_nrt=False)
def _backward(
    recipe: Recipe,
    latents: np.ndarray,
    mapped: Mapped,
    by_theta: np.ndarray,
    by_drops: np.ndarray,
    by_mixed: np.ndarray,
    by_latents: np.ndarray,
    energy: np.ndarray,
) -> None:
    mixed, drops, _ = mapped
    depths, steps, cells, offsets = _first_rows(recipe)
    trust, runs, by_scale = _trust(recipe, latents), recipe.runs, full(0, NARROW)
    for a in range(len(recipe.starts) - 1):
        weight, by_weight = row_of(drops, a), row_of(by_drops, a) + row_of(by_theta, a)
        for gene in range(recipe.starts[a], recipe.starts[a + 1]):
            by_weight = multiply_add(row_of(by_theta, gene), row_of(drops, gene), by_weight)
            add_to(by_drops, gene, row_of(by_theta, gene) * weight)
        store(by_mixed, a, by_weight * weight)
        by_scale += by_weight * weight
    for run in range(len(runs)):
        along, depth, length = full(0, NARROW), full(0, NARROW), 0
        while length < runs.shape[1] and runs[run, length] >= 0:
            depth = row_of(drops, runs[run, length])
            along = multiply_add(row_of(by_drops, runs[run, length]), depth, along)
            length += 1
        store(by_mixed, depths + run, along * (1 - depth))
        beyond = 0 - along / depth
        for point in range(length - 1, -1, -1):
            beyond += row_of(by_drops, runs[run, point])
            before = row_of(drops, runs[run, point - 1]) if point else full(0, NARROW)
            step = row_of(drops, runs[run, point]) - before
            store(by_mixed, steps + run * runs.shape[1] + point, step * beyond)
    for cell in range(len(recipe.cells)):
        drop = row_of(drops, recipe.cells[cell])
        by_logit = row_of(by_drops, recipe.cells[cell]) * drop * (1 - drop)
        store(by_mixed, cells + cell, by_logit)
        if cell < recipe.n_mapped:
            row = offsets + 2 * cell
            pull = 2 * recipe.map * by_logit / _apart(mixed, row)
            store(by_mixed, row, pull * row_of(mixed, row))
            store(by_mixed, row + 1, pull * row_of(mixed, row + 1))
    by_trust = full(0, NARROW)
    for row in range(offsets):
        store(by_mixed, row, row_of(by_mixed, row) * trust)
        by_trust = multiply_add(row_of(by_mixed, row), row_of(mixed, row), by_trust)
    _multiply(recipe.transposed, by_mixed, by_latents)
    store(by_latents, SCALE, by_scale * recipe.scale_spread)
    store(by_latents, TRUST, by_trust * recipe.trust_spread)
    for row in range(len(latents)):
        add_to(by_latents, row, row_of(latents, row))
        for lane in range(NARROW):
            energy[lane] += 0.5 * latents[row, lane] * latents[row, lane]
