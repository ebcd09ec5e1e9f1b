"""The gradient loop that heads, backbones and trees share."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from simlearn.vision.progress import progress

_FEWEST_STEPS = 8  # in an epoch: a handful of images is gone through several times


def descend(
    rates: Iterable[tuple[Iterable[Tensor], float]],
    loss: Callable[[np.ndarray], Tensor],
    rows: np.ndarray,
    epochs: int,
    batch_size: int,
    rng: np.random.Generator,
    *,
    after_epoch: Callable[[], None] = lambda: None,
    shown_as: str | None = None,
) -> None:
    """Minimise `loss(some rows)` by Adam. Each group of parameters has a rate that falls to 0."""
    groups = [{"params": list(parameters), "lr": rate} for parameters, rate in rates]
    optimiser = torch.optim.Adam(groups, fused=True)
    batches = math.ceil(len(rows) / batch_size)
    passes = math.ceil(_FEWEST_STEPS / batches)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * passes * batches)
    with progress(epochs, shown_as or "", "epoch", shown_as is not None) as bar:
        for _ in range(epochs):
            for batch in _batches(rows, batches, passes, rng):
                with torch.enable_grad():
                    loss(batch).backward()
                optimiser.step()
                optimiser.zero_grad()
                schedule.step()
            after_epoch()
            bar.update()


def _batches(
    rows: np.ndarray, batches: int, passes: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    for _ in range(passes):
        yield from np.array_split(rng.permutation(rows), batches)


def normal(rng: np.random.Generator, *shape: int) -> Tensor:
    """Standard normal draws that leave torch's global generator alone."""
    return torch.from_numpy(rng.standard_normal(shape, dtype=np.float32))
