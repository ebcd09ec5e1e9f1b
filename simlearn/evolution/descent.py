"""L-BFGS for eight individuals at once, each on its own path."""

from typing import Any, NamedTuple

import numpy as np

from simlearn.base.compiling import kernel, subroutine
from simlearn.base.lanes import NARROW, full, if_less, multiply_add, row_of, store
from simlearn.genome.latent import Energy

_MEMORY = 8
_LONGEST_STEP = 1.0  # of any latent, in standard deviations of its prior
_RETREAT, _ADVANCE = 0.3, 3.0  # factors on a lane's reach, after a failed and after a good step
_TINY = 1e-12
_LEAST_SCALE, _MOST_SCALE = 1e-5, 1.5  # the priors alone have a curvature of 1


class Descent(NamedTuple):
    """Rows of lanes, one for each latent."""

    point: np.ndarray
    gradient: np.ndarray
    scales: np.ndarray  # an estimate of one over each latent's curvature
    energy: np.ndarray  # (lanes,)
    decline: np.ndarray  # (lanes,) how far the energy fell in the last third of the steps


class _Memory(NamedTuple):
    moves: np.ndarray  # (steps, latents, lanes)
    changes: np.ndarray  # of the gradient
    weights: np.ndarray  # (steps, lanes): 1 / (move · change), or 0 for a step that tells nothing
    loadings: np.ndarray  # (steps, lanes)
    reach: np.ndarray  # (1, lanes): the share of a full step to try


def descend(
    energy: Energy, start: np.ndarray, steps: int, scales: np.ndarray | None = None
) -> Descent:
    """Lower each lane's energy, with `steps` evaluations after the first.

    There is no line search: a step that fails is taken back, and still shows the curvature.
    """
    point = np.array(start, np.float32, order="C")
    value, gradient = energy(point)
    if scales is None:
        scales = 1 / (1 + np.abs(gradient))
    descent = Descent(point, gradient, np.array(scales, np.float32, order="C"), value, value.copy())
    moves, changes = np.zeros((2, _MEMORY, *point.shape), np.float32)
    weights, loadings = np.zeros((2, _MEMORY, NARROW), np.float32)
    memory = _Memory(moves, changes, weights, loadings, np.full((1, NARROW), 0.5, np.float32))
    trial = np.empty_like(point)
    with np.errstate(all="ignore"):
        for step in range(steps):
            if step == 2 * steps // 3:
                descent.decline[:] = descent.energy
            _propose(descent, memory, step, trial)
            _learn(descent, memory, step % _MEMORY, trial, *energy(trial))
    descent.decline[:] -= descent.energy
    return descent


@subroutine
def _dot(one: np.ndarray, other: np.ndarray) -> Any:
    even, odd = full(0, NARROW), full(0, NARROW)  # two sums, so that neither waits for itself
    for row in range(1, len(one), 2):
        even = multiply_add(row_of(one, row - 1), row_of(other, row - 1), even)
        odd = multiply_add(row_of(one, row), row_of(other, row), odd)
    if len(one) % 2:
        even = multiply_add(row_of(one, len(one) - 1), row_of(other, len(one) - 1), even)
    return even + odd


@subroutine
def _add_multiple(out: np.ndarray, factor: Any, other: np.ndarray) -> None:
    for row in range(len(out)):
        store(out, row, multiply_add(row_of(other, row), factor, row_of(out, row)))


@kernel(_nrt=False)
def _propose(descent: Descent, memory: _Memory, step: int, trial: np.ndarray) -> None:
    """The two-loop recursion (Nocedal 1980), which leaves the direction in `trial` on its way."""
    known = min(step, _MEMORY)
    for row in range(len(trial)):
        store(trial, row, row_of(descent.gradient, row))
    for age in range(known):
        slot = (step - 1 - age) % _MEMORY
        loading = row_of(memory.weights, slot) * _dot(memory.moves[slot], trial)
        store(memory.loadings, slot, loading)
        _add_multiple(trial, 0 - loading, memory.changes[slot])
    for row in range(len(trial)):
        store(trial, row, row_of(trial, row) * row_of(descent.scales, row))
    for age in range(known - 1, -1, -1):
        slot = (step - 1 - age) % _MEMORY
        excess = row_of(memory.weights, slot) * _dot(memory.changes[slot], trial)
        _add_multiple(trial, row_of(memory.loadings, slot) - excess, memory.moves[slot])
    longest = full(_LONGEST_STEP**2, NARROW)
    for row in range(len(trial)):
        square = row_of(trial, row) * row_of(trial, row)
        longest = if_less(longest, square, square, longest)
    store(memory.loadings, 0, longest)
    for lane in range(NARROW):
        shortening = _LONGEST_STEP / np.sqrt(memory.loadings[0, lane])
        memory.loadings[0, lane] = -memory.reach[0, lane] * shortening
    length = row_of(memory.loadings, 0)
    for row in range(len(trial)):
        store(trial, row, multiply_add(row_of(trial, row), length, row_of(descent.point, row)))


@kernel(_nrt=False)
def _learn(
    descent: Descent,
    memory: _Memory,
    slot: int,
    trial: np.ndarray,
    value: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Remember a step, keep it in the lanes where it helped, and revise the scales."""
    for lane in range(NARROW):
        helped = value[lane] < descent.energy[lane]
        if helped:
            descent.energy[lane] = value[lane]
        reach = memory.reach[0, lane] * (_ADVANCE if helped else _RETREAT)
        memory.reach[0, lane] = min(reach, 1.0)
        memory.loadings[0, lane] = helped
        memory.loadings[1, lane] = abs(value[lane]) < np.inf
    kept, finite = row_of(memory.loadings, 0), row_of(memory.loadings, 1)
    moves, changes = memory.moves[slot], memory.changes[slot]
    scaled_change, scaled_move = full(0, NARROW), full(_TINY, NARROW)
    for row in range(len(trial)):
        point, slope = row_of(descent.point, row), row_of(descent.gradient, row)
        move = if_less(0, finite, row_of(trial, row) - point, 0)
        change = if_less(0, finite, row_of(gradient, row) - slope, 0)
        store(moves, row, move)
        store(changes, row, change)
        store(descent.point, row, if_less(0, kept, row_of(trial, row), point))
        store(descent.gradient, row, if_less(0, kept, row_of(gradient, row), slope))
        scaled_change = multiply_add(change * change, row_of(descent.scales, row), scaled_change)
        scaled_move += move * move / row_of(descent.scales, row)
    curving = _dot(moves, changes)
    weight = if_less(_TINY, curving, 1 / curving, 0)
    store(memory.weights, slot, weight)
    # The diagonal of the BFGS update (Gilbert and Lemaréchal 1989).
    for row in range(len(trial)):
        scale, change = row_of(descent.scales, row), row_of(changes, row)
        pull = row_of(moves, row) / scale
        curvature = weight * (
            scaled_change * (1 / scale - pull * pull / scaled_move) + change * change
        )
        revised = if_less(curvature, 1 / _MOST_SCALE, _MOST_SCALE, 1 / curvature)
        revised = if_less(_LEAST_SCALE, revised, revised, _LEAST_SCALE)
        store(descent.scales, row, if_less(0, weight, revised, scale))
