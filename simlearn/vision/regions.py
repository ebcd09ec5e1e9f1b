"""Regions: the small windows of a feature map that prototypes are matched against."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

_SUBJECT = 0.2  # the share of the regions that is kept then

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Regions:
    """One region around each patch of a `grid`: the mean of `size` × `size` patches.

    A class token can make up the share `context` of each description. Any patch of sky could then
    stand for a class, so only the regions most like the token, which lie on the subject, are kept.
    """

    grid: tuple[int, int]
    size: int
    context: float

    def describe(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Descriptions, images × regions × channels, and the regions' places on the grid."""
        count = self.grid[0] * self.grid[1]
        local, token = patches[:, :count].float(), patches[:, count:].float()
        if self.size > 1:
            maps = local.unflatten(1, self.grid).permute(0, 3, 1, 2)
            maps = functional.avg_pool2d(
                maps, self.size, 1, self.size // 2, count_include_pad=False
            )
            local = maps.permute(0, 2, 3, 1).flatten(1, 2)
        if not (token.shape[1] and self.context):
            return local.half(), torch.arange(count).expand(len(local), count)
        likeness = functional.cosine_similarity(local, token, dim=2)
        places = likeness.topk(math.ceil(_SUBJECT * count)).indices
        subject = local.take_along_dim(places[..., None], 1)
        return torch.lerp(subject, token, self.context).half(), places

    def box(self, place: int, window: Box) -> Box:
        """A region's left, top, right and bottom in a picture of which the grid covers `window`."""
        (rows, columns), reach = self.grid, self.size // 2
        row, column = divmod(int(place), columns)
        left, top, right, bottom = window
        width, height = (right - left) / columns, (bottom - top) / rows
        return (
            left + width * max(column - reach, 0),
            top + height * max(row - reach, 0),
            left + width * min(column + reach + 1, columns),
            top + height * min(row + reach + 1, rows),
        )
