"""Training a prototype tree on cached feature maps."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from simlearn.vision.crossfit import held_out_features
from simlearn.vision.growth import grow
from simlearn.vision.training import descend, normal
from simlearn.vision.tree import Tree, closeness, onto_latent

_BATCH = 32
_SEEN = 40  # regions of an image in one step: quicker, and no single region can be relied on
_VOTING = 1 / 8  # the share of those that speak for a class
_DROPOUT = 0.1
_WHITENING, _WHITENING_FLOOR = 0.75, 0.02  # classes differ along directions of little variance
_TEMPERATURE, _SHARPNESS = 4.0, 9.0
_FIRST_RATE, _ADD_ON_RATE, _GATE_RATE = 3e-3, 1e-3, 1e-2
_LEAF_PRIOR = 0.4  # images, spread over the classes
_MOST_CANDIDATES, _MOST_SAMPLED = 1024, 16384
_MIXING = 3.0  # how much faster than the anchors their mixing learns


class TreeTrainer:
    """Trains one tree. `regions` is images × regions × channels, and may lie on disk."""

    def __init__(
        self,
        regions: np.ndarray,
        labels: np.ndarray,
        n_latent: int,
        device: torch.device,
        rng: np.random.Generator,
        shown_as: str | None = None,
    ):
        self.regions, self.device, self.rng = regions, device, rng
        self.shown_as = shown_as
        self.labels = torch.from_numpy(labels).to(device)
        self.members = functional.one_hot(self.labels).float()
        n_images, n_regions, channels = regions.shape
        drawn = np.sort(rng.permutation(n_images * n_regions)[:_MOST_SAMPLED])
        sample = torch.from_numpy(regions.reshape(-1, channels)[drawn]).float()
        self.centre, self.whitening = sample.mean(0).to(device), _whitening(sample).to(device)
        self.n_latent = n_latent

    def train(
        self, gate: str, max_depth: int, epochs: int, prune: float | None, project: bool
    ) -> Tree:
        """Half the epochs shape the add-on layer; a quarter come before projection, and after."""
        self._learn_add_on(np.arange(len(self.regions)), epochs)
        tree = self._grow(max_depth)
        if gate == "distance":
            # exp(−distance) has no threshold to adapt, so the latent space is learned afresh.
            self.gate = tree.gate = gate
            self.weight.data *= 0.01
            self.bias.data.zero_()
            tree.prototypes.data = 0.5 + self._parameter(0.1, *tree.prototypes.shape).data
        free_epochs = epochs if gate == "distance" else math.ceil(epochs / 4)
        self._refine(tree, free_epochs, lambda: tree.prototypes)
        if prune is not None:
            tree = tree.pruned(prune)
        # The paper's projection. Prototypes then stay tied to their regions as the rest adapts.
        chosen = self._nearest_regions(tree)
        if project:
            self._refine(tree, math.ceil(epochs / 4), lambda: self._embed(chosen))
            tree.prototypes.data = self._embed(chosen).detach()
        tree.weight.data = (self.whitening @ self.weight).detach()
        tree.bias.data = (self.bias - self.centre @ tree.weight).detach()
        return (tree if prune is None else tree.pruned(prune)).cpu().requires_grad_(False)

    def held_out(self, tree: Tree, folds: np.ndarray, epochs: int) -> Tensor:
        """Each image's closeness to the prototypes, by an add-on layer that did not see it."""
        final = torch.cat([tree.match((batch + self.centre).cpu())[0] for batch in self._all()])
        images, places = tree.sources.numpy().T
        sources = self._load(self.regions[images, places])

        def train(rows: np.ndarray) -> np.ndarray:
            self._learn_add_on(rows, epochs)
            with torch.no_grad():
                return self._match(self._embed(sources))[0].numpy()

        return torch.from_numpy(held_out_features(final.numpy(), folds, train)).minimum(final.max())

    def _learn_add_on(self, rows: np.ndarray, epochs: int) -> None:
        """Afresh, from these images."""
        channels, n_classes = self.regions.shape[2], self.members.shape[1]
        self.gate = "cosine"  # the shape is always found with this one
        self.weight = self._parameter(0.3 / math.sqrt(channels), channels, self.n_latent)
        self.bias = self._parameter(0, self.n_latent)
        # One point for each class. They shape the add-on layer, and are no part of the tree.
        self.anchors = self._parameter(0.1, n_classes, self.n_latent)
        self.mixing = self._parameter(0, n_classes, n_classes)  # for classes made of several parts
        add_on = [self.weight, self.bias, self.anchors, self.mixing]
        self._descend([(add_on, _FIRST_RATE)], self._class_loss_of, rows, math.ceil(epochs / 2))

    @torch.no_grad()
    def _grow(self, max_depth: int) -> Tree:
        """The candidates are regions of training images that are most typical of their class."""
        labels = self.labels.cpu().numpy()
        each = max(_MOST_CANDIDATES // self.members.shape[1], 4)
        owners = np.concatenate(
            [self.rng.permutation(np.flatnonzero(labels == k))[:each] for k in np.unique(labels)]
        )
        where = self._match(self.anchors)[1].numpy()[owners, labels[owners]]
        candidates = self._embed(self._load(self.regions[owners, where]))
        nearest, members = self._match(candidates)[0], self.members.cpu()
        shape = grow(nearest, torch.from_numpy(owners), members, _SHARPNESS, max_depth, self.rng)
        nodes = len(shape.candidates)
        state = {
            "turns": shape.turns,
            "leaves": _distributions(shape.counts),
            "sources": torch.zeros(nodes, 2, dtype=torch.int64),
            "prototypes": candidates[shape.candidates],
            "thresholds": torch.tensor(shape.thresholds),
            "log_sharpness": torch.tensor(shape.sharpness).log(),
            "weight": self.weight.detach().clone(),
            "bias": self.bias.detach().clone(),
        }
        return Tree(self.gate, state).to(self.device)

    def _refine(self, tree: Tree, epochs: int, prototypes: Callable[[], Tensor]) -> None:
        """Gradient steps on the soft tree. Its leaves are expected class counts instead."""
        counts = torch.zeros_like(tree.leaves)

        def loss(rows: np.ndarray) -> Tensor:
            embedded = self._embed(self._glimpse(rows))
            nearest = closeness(embedded, prototypes(), self.gate).amax(1)
            joint = tree.log_reach(nearest) + tree.leaves.T[self.labels[rows]].log()
            counts.addmm_(joint.detach().softmax(1).T, self.members[rows])
            surprise = -joint.logsumexp(1).mean()
            return surprise + (self._class_loss(embedded, rows) if self.gate == "cosine" else 0)

        def update_leaves() -> None:
            tree.leaves = _distributions(counts * len(self.labels) / counts.sum())
            counts.zero_()

        rates = [
            ([self.weight, self.bias, self.anchors, self.mixing], _ADD_ON_RATE),
            ([tree.prototypes, tree.thresholds, tree.log_sharpness], _GATE_RATE),
        ]
        self._descend(rates, loss, np.arange(len(self.regions)), epochs, update_leaves)

    @torch.no_grad()
    def _nearest_regions(self, tree: Tree) -> Tensor:
        """Note in the tree each prototype's nearest training region, and return those regions."""
        nearest, where = self._match(tree.prototypes)
        images = nearest.argmax(0)
        places = where[images, torch.arange(len(tree))]
        tree.sources = torch.stack([images, places], 1).to(self.device)
        return self._load(self.regions[images.numpy(), places.numpy()])

    def _class_loss_of(self, rows: np.ndarray) -> Tensor:
        return self._class_loss(self._embed(self._glimpse(rows)), rows)

    def _class_loss(self, embedded: Tensor, rows: np.ndarray) -> Tensor:
        scores = closeness(embedded, self.anchors, "cosine")
        votes = scores.topk(math.ceil(_VOTING * scores.shape[1]), 1).values.mean(1)
        votes = votes + _MIXING * (votes - votes.mean(0).detach()) @ self.mixing
        return functional.cross_entropy(_TEMPERATURE * votes, self.labels[rows])

    def _glimpse(self, rows: np.ndarray) -> Tensor:
        """Some regions of each image, with some channels dropped."""
        _, n_regions, channels = self.regions.shape
        seen = self.rng.random((len(rows), n_regions)).argsort(1)[:, :_SEEN]
        kept = self.rng.random((len(rows), 1, channels), np.float32) > _DROPOUT
        scale = torch.from_numpy(kept).to(self.device) / (1 - _DROPOUT)
        return self._load(self.regions[rows[:, None], seen]).mul_(scale)

    def _match(self, prototypes: Tensor) -> tuple[Tensor, Tensor]:
        """For every training image and prototype, the nearest region's closeness and number."""
        found = [
            closeness(self._embed(batch), prototypes, self.gate).max(1) for batch in self._all()
        ]
        nearest, where = zip(*found, strict=True)
        return torch.cat(nearest).cpu(), torch.cat(where).cpu()

    def _all(self) -> Iterator[Tensor]:
        for at in range(0, len(self.regions), _BATCH):
            yield self._load(self.regions[at : at + _BATCH])

    def _load(self, regions: np.ndarray) -> Tensor:
        return torch.from_numpy(regions).to(self.device) - self.centre

    def _embed(self, centred: Tensor) -> Tensor:
        return onto_latent(centred @ (self.whitening @ self.weight) + self.bias, self.gate)

    def _parameter(self, spread: float, *shape: int) -> Tensor:
        return (spread * normal(self.rng, *shape)).to(self.device).requires_grad_()

    def _descend(
        self,
        rates: list,
        loss: Callable[[np.ndarray], Tensor],
        rows: np.ndarray,
        epochs: int,
        after_epoch: Callable[[], None] = lambda: None,
    ) -> None:
        descend(
            rates,
            loss,
            rows,
            epochs,
            _BATCH,
            self.rng,
            after_epoch=after_epoch,
            shown_as=self.shown_as,
        )


def _distributions(counts: Tensor) -> Tensor:
    return functional.normalize(counts + _LEAF_PRIOR / counts.shape[1], p=1, dim=1)


def _whitening(sample: Tensor) -> Tensor:
    centred = (sample - sample.mean(0)).double()
    variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
    typical = variances.mean().clamp(min=1e-12)
    scales = (variances / typical + _WHITENING_FLOOR) ** (-_WHITENING / 2) / typical.sqrt()
    return (axes * scales @ axes.T).float()
