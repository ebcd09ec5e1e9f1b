"""Regions: the small windows of a feature map that prototypes are matched against."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Regions:
    """One region around each patch of a `grid`: the mean of `size` × `size` patches.

    Where there is a class token, it makes up the share `context` of every region's description.
    """

    grid: tuple[int, int]
    size: int
    context: float

    def describe(self, patches: Tensor) -> Tensor:
        """images × regions × channels, from patches that the class token may follow."""
        count = self.grid[0] * self.grid[1]
        local, token = patches[:, :count].float(), patches[:, count:].float()
        if self.size > 1:
            maps = local.unflatten(1, self.grid).permute(0, 3, 1, 2)
            maps = functional.avg_pool2d(
                maps, self.size, 1, self.size // 2, count_include_pad=False
            )
            local = maps.permute(0, 2, 3, 1).flatten(1, 2)
        return (torch.lerp(local, token, self.context) if token.shape[1] else local).half()

    def box(self, region: int, window: Box) -> Box:
        """A region's left, top, right and bottom in a picture of which the grid covers `window`."""
        (rows, columns), reach = self.grid, self.size // 2
        row, column = divmod(int(region), columns)
        left, top, right, bottom = window
        width, height = (right - left) / columns, (bottom - top) / rows
        return (
            left + width * max(column - reach, 0),
            top + height * max(row - reach, 0),
            left + width * min(column + reach + 1, columns),
            top + height * min(row + reach + 1, rows),
        )
