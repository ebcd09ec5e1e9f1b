"""Choosing a tree's shape: greedy splits on real patches, by information gain."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from simlearn.vision.tree import Path, Turn

_THRESHOLDS = 19
_MOST_CANDIDATES, _ROWS_AT_ONCE = 256, 256  # for one node
_LEAST_GAIN = 8.0  # nats, over all of a node's images
_CROWDING = 2.0  # the cost of a nat that the levels below could not settle
_NARROWEST = 0.05  # a smaller range of closeness does not make a gate any steeper
_BITS_A_LEVEL = 0.8  # what one more question can be expected to settle


class Shape(NamedTuple):
    candidates: list[int]  # each node's first prototype
    thresholds: list[float]
    sharpness: list[float]
    turns: Tensor  # as in `Tree`
    counts: Tensor  # leaves × classes


def grow(
    nearest: Tensor,
    owners: Tensor,
    members: Tensor,
    sharpness: float,
    max_depth: int,
    rng: np.random.Generator,
) -> Shape:
    """Split until the leaves are pure, or no patch tells their images apart.

    `nearest` is images × candidates, `owners` the image that each candidate comes from, and
    `members` images × classes. Gains are those of soft gates, which favours wide margins.
    """
    least_gain = min(_LEAST_GAIN, len(members) / members.shape[1] / 3)
    splits: list[tuple[int, float, float]] = []
    leaves: list[tuple[Path, Tensor]] = []

    def best_split(rows: Tensor, depth: int) -> tuple[int, float, float] | None:
        own = torch.isin(owners, rows).nonzero().flatten()
        own = own[rng.permutation(len(own))[:_MOST_CANDIDATES]]
        if not len(own):
            return None
        seen = nearest[rows][:, own, None]
        low, high = seen.aminmax(dim=0)
        levels = torch.lerp(low, high, torch.linspace(0, 1, _THRESHOLDS + 2)[1:-1])
        steep = sharpness / (high - low).clamp(min=_NARROWEST)
        right = torch.zeros(len(own), _THRESHOLDS, members.shape[1])
        for some in rows.split(_ROWS_AT_ONCE):
            gates = torch.sigmoid(steep * (nearest[some][:, own, None] - levels))
            right += torch.einsum("ict,ik->ctk", gates, members[some])
        total = members[rows].sum(0)
        sides = torch.stack([(total - right).clamp(min=0), right])
        gain = _entropy(total) - _entropy(sides).sum(0)
        # Peeling off one class at a time gains well, but runs out of depth.
        room = sides.sum(-1) * _BITS_A_LEVEL * math.log(2) * (max_depth - depth - 1)
        score = gain - _CROWDING * (_entropy(sides) - room).clamp(min=0).sum(0)
        useful = (high - low > 1e-4).repeat(1, _THRESHOLDS)
        if depth:  # the root asks its best question, however poor
            useful &= gain > least_gain
        if not useful.any():
            return None
        candidate, level = divmod(int(score.masked_fill(~useful, -math.inf).argmax()), _THRESHOLDS)
        return int(own[candidate]), float(levels[candidate, level]), float(steep[candidate])

    def branch(rows: Tensor, path: Path) -> None:
        split = best_split(rows, len(path)) if len(path) < max_depth else None
        if split is None:
            leaves.append((path, members[rows].sum(0)))
            return
        node, present = len(splits), nearest[rows, split[0]] > split[1]
        splits.append(split)
        branch(rows[~present], (*path, Turn(node, False)))
        branch(rows[present], (*path, Turn(node, True)))

    branch(torch.arange(len(members)), ())
    if not splits:
        raise ValueError("the backbone sees no difference between the images")
    turns = torch.zeros(len(leaves), len(splits))
    for leaf, (path, _) in enumerate(leaves):
        for node, present in path:
            turns[leaf, node] = 1 if present else -1
    counts = torch.stack([count for _, count in leaves])
    candidates, thresholds, steepness = map(list, zip(*splits, strict=True))
    return Shape(candidates, thresholds, steepness, turns, counts)


def _entropy(counts: Tensor) -> Tensor:
    """The entropy of the classes, in nats, times the number of images."""
    total = counts.sum(-1)
    return torch.xlogy(total, total) - torch.xlogy(counts, counts).sum(-1)
