"""Finding a position among a curve's sampling points."""

import numpy as np

from simlearn.base.compiling import kernel, subroutine

_COUNTED = 32  # among so few points, counting beats a search whose branches cannot be predicted


@subroutine
def locate(points: np.ndarray, start: int, stop: int, position: float) -> tuple[int, float]:
    """The last of `points[start:stop]` at or before `position`, and how far it is to the next."""
    gene = start
    size = stop - start
    while size > _COUNTED:
        half = size >> 1
        gene += half * (points[gene + half] <= position)
        size -= half
    passed = 0
    for point in range(np.uint64(gene + 1), np.uint64(gene + size)):
        passed += int(points[point] <= position)
    return gene + passed, fraction_past(points, gene + passed, stop, position)


@subroutine
def fraction_past(points: np.ndarray, gene: int, stop: int, position: float) -> float:
    """How far `position` is from one point to the next; 0 outside the curve."""
    here = points[np.uint64(gene)]
    if gene == stop - 1 or not position > here:
        return 0.0
    return (position - here) / (points[np.uint64(gene + 1)] - here)


def place_on_curve(points: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gene = np.empty(len(positions), np.int64)
    fraction = np.empty(len(positions))
    _place(points, positions, gene, fraction)
    return gene, fraction


@kernel(_nrt=False)
def _place(
    points: np.ndarray, positions: np.ndarray, gene: np.ndarray, fraction: np.ndarray
) -> None:
    for pair in range(len(positions)):
        gene[pair], fraction[pair] = locate(points, 0, len(points), positions[pair])
