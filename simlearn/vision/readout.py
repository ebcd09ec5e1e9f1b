"""From a backbone's pooled output to features, and how much each feature matters."""

from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from simlearn.vision.head import Head

_JUDGING_WIDTH = 32  # of a head that is trained only to give the features' importances


class Readout(nn.Module):
    """Reads features after a trained dense layer, or before it: as they are, or as components."""

    centre: Tensor
    components: Tensor

    def __init__(
        self, channels: int, n_classes: int, width: int | None, dense: bool, multi_net: bool
    ):
        super().__init__()
        self.arguments = [channels, n_classes, width, dense, bool(multi_net)]
        self.width, self.dense = width or channels, dense
        self.reduced = width is not None and not dense
        head_width = self.width if dense else max(_JUDGING_WIDTH, n_classes)
        self.head = Head(channels, n_classes, head_width, multi_net)
        self.register_buffer("centre", torch.zeros(channels))
        self.register_buffer("components", torch.zeros(channels, self.width * self.reduced))

    def fit(self, pooled: Tensor, labels: Tensor | None, rng: np.random.Generator) -> Self:
        if self.reduced:
            self.centre = pooled.mean(0)
            centred = (pooled - self.centre).double()
            axes = torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1)[:, : self.width]
            self.components = axes.float()
        if labels is not None:
            self.head.fit(pooled, labels, rng)
        return self

    @torch.no_grad()
    def features(self, pooled: Tensor) -> np.ndarray:
        if self.dense:
            return self.head.features(pooled).numpy()
        return ((pooled - self.centre) @ self.components if self.reduced else pooled).numpy()

    def importances(self, pooled: Tensor, labels: Tensor | None) -> np.ndarray:
        """Each feature's spread, times the size of the right class's response to it."""
        features = torch.from_numpy(self.features(pooled))
        importances = features.std(0, correction=0)
        if labels is not None:
            with torch.enable_grad():
                inputs = (features if self.dense else pooled).clone().requires_grad_()
                logits = self.head.logits(inputs if self.dense else self.head.features(inputs))
                lead = logits.mean(1).sum() + functional.nll_loss(logits, labels, reduction="sum")
                (response,) = torch.autograd.grad(lead, inputs)
            if self.reduced:
                response = response @ self.components
            importances *= response.square().mean(0).sqrt()
        shares = importances.double().numpy() + np.finfo(float).tiny
        return shares / shares.sum()
