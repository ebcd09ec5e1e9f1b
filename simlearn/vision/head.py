"""The dense layers that are trained on a backbone's pooled features."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from simlearn.vision.training import descend, normal

_EPOCHS, _BATCH = 10, 128
_DENSE_RATE = 0.01  # of the size of its first weights
_OUTPUT_RATE = 0.05
_NOISE = 2.0  # added in training, in within-class standard deviations
_SHRINKAGE = 4.0  # the covariance is half trusted with this many images for each channel
_START = 0.3  # the spread of a dense unit's input: tanh is then only gently curved
_JITTER = 0.05  # so that units can part ways where there is only one direction


class Head(nn.Module):
    """One network of a dense layer and an output layer, or a binary one for each class.

    The dense layer starts on the directions of linear discriminant analysis. With tens of images a
    class, that gives better features than a random start does.
    """

    centre: Tensor

    def __init__(self, channels: int, n_classes: int, n_features: int, multi_net: bool):
        super().__init__()
        self.n_classes, self.multi_net = n_classes, multi_net
        networks, outputs = (n_classes, 1) if multi_net else (1, n_classes)
        self.register_buffer("centre", torch.zeros(channels))
        self.dense = nn.Parameter(torch.zeros(channels, n_features))
        self.dense_bias = nn.Parameter(torch.zeros(n_features))
        self.output = nn.Parameter(torch.zeros(networks, n_features // networks, outputs))
        self.output_bias = nn.Parameter(torch.zeros(n_classes))

    def features(self, pooled: Tensor) -> Tensor:
        return self._activate(self._direction(pooled))

    def logits(self, features: Tensor) -> Tensor:
        by_network = features.unflatten(1, self.output.shape[:2])
        return torch.einsum("inf,nfo->ino", by_network, self.output).flatten(1) + self.output_bias

    def fit(self, pooled: Tensor, labels: Tensor, rng: np.random.Generator) -> "Head":
        self.centre = pooled.mean(0)
        directions = self._direction(pooled)
        members = functional.one_hot(labels, self.n_classes).float()
        whitening = _within_class_whitening(directions, members)
        inputs = directions @ whitening
        groups = [members]
        if self.multi_net:
            groups = [torch.stack([column, 1 - column], 1) for column in members.T]
        start = torch.cat([_discriminants(inputs, g, self.output.shape[1], rng) for g in groups], 1)
        self.dense.data = start * _START / (inputs @ start).std(0, correction=0).clamp(min=1e-6)

        def loss(rows: np.ndarray) -> Tensor:
            noisy = inputs[rows] + _NOISE * normal(rng, len(rows), inputs.shape[1])
            return class_loss(self.logits(self._activate(noisy)), labels[rows], self.multi_net)

        rates = [
            ([self.dense], _DENSE_RATE * float(self.dense.data.std(correction=0))),
            ([self.dense_bias, self.output, self.output_bias], _OUTPUT_RATE),
        ]
        descend(rates, loss, np.arange(len(labels)), _EPOCHS, _BATCH, rng)
        self.dense.data = whitening @ self.dense.data
        return self

    def _direction(self, pooled: Tensor) -> Tensor:
        return functional.normalize(pooled - self.centre, dim=1)

    def _activate(self, inputs: Tensor) -> Tensor:
        return torch.tanh(inputs @ self.dense + self.dense_bias)


def class_loss(logits: Tensor, labels: Tensor, multi_net: bool) -> Tensor:
    """Cross-entropy over the classes, or of each class against the rest."""
    if not multi_net:
        return functional.cross_entropy(logits, labels)
    members = functional.one_hot(labels, logits.shape[1]).float()
    others = logits.new_tensor(logits.shape[1] - 1)
    return functional.binary_cross_entropy_with_logits(logits, members, pos_weight=others)


def _group_means(values: Tensor, members: Tensor) -> Tensor:
    return members.T @ values / members.sum(0).clamp(min=1)[:, None]


def _within_class_whitening(values: Tensor, members: Tensor) -> Tensor:
    n, channels = values.shape
    residuals = (values - members @ _group_means(values, members)).double()
    covariance = residuals.T @ residuals / n
    # The floor serves classes of one image, or of copies, which have no spread of their own.
    typical = covariance.diagonal().mean().clamp(min=1e-3 / channels)
    trust = n / (n + _SHRINKAGE * channels)
    identity = torch.eye(channels, dtype=torch.float64)
    root = torch.linalg.cholesky(trust * covariance + (1 - trust) * typical * identity)
    return torch.linalg.solve_triangular(root, identity, upper=False).T.float()


def _discriminants(inputs: Tensor, members: Tensor, width: int, rng: np.random.Generator) -> Tensor:
    """`width` even mixtures of the directions that best separate the groups: channels × width."""
    means = _group_means(inputs, members)
    rank = min(width, members.shape[1] - 1, inputs.shape[1])
    directions = torch.linalg.svd(means - means.mean(0), full_matrices=False).Vh[:rank]
    mixing = torch.linalg.qr(normal(rng, width, rank)).Q
    units = functional.normalize(directions.T @ mixing.T, dim=0)
    return units + _JITTER * normal(rng, *units.shape) / len(units) ** 0.5
