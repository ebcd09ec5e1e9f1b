"""One prototype tree: its add-on layer, its gates and its leaves."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

GATES = ("cosine", "distance")
INFERENCES = ("soft", "best_leaf", "greedy")
_LEAST_TRUST = 0.05  # so that a leaf keeps its verdict


class Turn(NamedTuple):
    node: int
    present: bool


Path = tuple[Turn, ...]


class Tree(nn.Module):
    """A binary tree that goes right where an image shows a node's prototype.

    Its shape is `turns`, leaves × nodes: +1 where the path to a leaf goes right at a node, −1
    where it goes left, and 0 off the path. A node is numbered after its parent.
    """

    turns: Tensor
    leaves: Tensor  # leaves × classes: each leaf's distribution
    trust: Tensor  # for each inference, the share of a leaf's lead over chance that holds up
    sources: Tensor  # nodes × 2: the training image and the region that each prototype is

    def __init__(self, gate: str, state: dict[str, Tensor]):
        super().__init__()
        self.gate = gate
        for name in ("turns", "leaves", "sources"):
            self.register_buffer(name, state[name])
        self.register_buffer("trust", state.get("trust", torch.ones(len(INFERENCES))))
        self.weight, self.bias = nn.Parameter(state["weight"]), nn.Parameter(state["bias"])
        self.prototypes = nn.Parameter(state["prototypes"])
        self.thresholds = nn.Parameter(state["thresholds"])
        self.log_sharpness = nn.Parameter(state["log_sharpness"])

    def __len__(self) -> int:
        return self.turns.shape[1]

    def match(self, regions: Tensor) -> tuple[Tensor, Tensor]:
        """How close each image's nearest region comes to each prototype, and which region it is."""
        embedded = onto_latent(regions @ self.weight + self.bias, self.gate)
        nearest, which = closeness(embedded, self.prototypes, self.gate).max(1)
        return nearest, which

    def log_gates(self, nearest: Tensor) -> tuple[Tensor, Tensor]:
        """The log probabilities of going left and right: images × nodes."""
        if self.gate == "distance":  # the paper's: p(right) = exp(−distance)
            return torch.log(-torch.expm1(nearest.clamp(max=-1e-6))), nearest
        excess = self.log_sharpness.exp() * (nearest - self.thresholds)
        return functional.logsigmoid(-excess), functional.logsigmoid(excess)

    def presence(self, nearest: Tensor) -> Tensor:
        return self.log_gates(nearest)[1].exp()

    def log_reach(self, nearest: Tensor) -> Tensor:
        """The log probability of arriving at each leaf: images × leaves."""
        left, right = self.log_gates(nearest)
        return left @ (self.turns < 0).float().T + right @ (self.turns > 0).float().T

    def leaf(self, nearest: Tensor, inference: str) -> Tensor:
        """Each image's likeliest leaf, or the one that the likelier side of each gate leads to."""
        if inference == "best_leaf":
            return self.log_reach(nearest).argmax(1)
        taken = torch.where(self.presence(nearest) > 0.5, 1.0, -1.0)
        return (taken @ self.turns.T - self.turns.abs().sum(1)).argmax(1)

    def probabilities(self, nearest: Tensor, inference: str) -> Tensor:
        if inference == "soft":
            return self.log_reach(nearest).exp() @ self.tempered(inference)
        return self.tempered(inference)[self.leaf(nearest, inference)]

    def tempered(self, inference: str = "best_leaf") -> Tensor:
        """The leaves, mixed with chance."""
        trust = self.trust[INFERENCES.index(inference)]
        return trust * self.leaves + (1 - trust) / self.leaves.shape[1]

    def temper(self, nearest: Tensor, labels: Tensor) -> None:
        """Claim no more than these held-out images bear out."""
        chance = 1 / self.leaves.shape[1]
        for number, inference in enumerate(INFERENCES):
            claimed, verdict = self.probabilities(nearest, inference).max(1)
            lead = (verdict == labels).float().mean() - chance
            self.trust[number] = (lead / (claimed.mean() - chance + 1e-9)).clamp(_LEAST_TRUST, 1)

    def paths(self) -> list[Path]:
        """The turns from the root to each leaf."""
        return [
            tuple(Turn(int(node), bool(row[node] > 0)) for node in np.flatnonzero(row))
            for row in self.turns.cpu().numpy()
        ]

    @torch.no_grad()
    def pruned(self, threshold: float) -> Self:
        """Without leaves whose top probability is at most `threshold`, and nodes left idle.

        A node is idle when one side has no leaves, or when both sides name one class. The tree
        stays as it is if no question would be left.
        """
        confidence, verdict = self.leaves.max(1)
        kept = confidence > threshold
        turns, leaves, verdict = self.turns[kept], self.leaves[kept], verdict[kept]
        if len(verdict.unique()) < 2:
            return self
        for node in reversed(range(len(self))):
            below = turns[:, node].nonzero().flatten()
            if len(below) == 2 and verdict[below[0]] == verdict[below[1]]:
                leaves[below[0]] = leaves[below].mean(0)
                others = torch.arange(len(turns), device=turns.device) != below[1]
                turns, leaves, verdict = turns[others], leaves[others], verdict[others]
        asked = (turns > 0).any(0) & (turns < 0).any(0)
        state = self.state_dict() | {"turns": turns[:, asked], "leaves": leaves}
        for name in ("prototypes", "thresholds", "log_sharpness", "sources"):
            state[name] = state[name][asked]
        return type(self)(self.gate, state)


def onto_latent(values: Tensor, gate: str) -> Tensor:
    """The add-on layer's activation: onto the unit sphere, or the paper's unit cube."""
    return functional.normalize(values, dim=-1) if gate == "cosine" else torch.sigmoid(values)


def closeness(embedded: Tensor, prototypes: Tensor, gate: str) -> Tensor:
    """The cosine, or minus the distance: images × regions × prototypes."""
    if gate == "cosine":
        return embedded @ functional.normalize(prototypes, dim=1).T
    squares = embedded.square().sum(-1, keepdim=True) + prototypes.square().sum(1)
    return -(squares - 2 * embedded @ prototypes.T).clamp(min=1e-6).sqrt()
