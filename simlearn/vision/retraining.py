"""Training a backbone itself on labelled images: fine-tuning, or from scratch."""

import copy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from simlearn.vision.backbone import Backbone
from simlearn.vision.head import class_loss
from simlearn.vision.training import descend

EPOCHS = {"fine_tune": 6, "scratch": 30}
_BATCH = 16
_CLASSIFIER_RATE, _SCRATCH_RATE = 3e-3, 1e-3
_FINE_TUNING_RATES = {"convolutions": 1e-4, "transformer": 1e-5}
_ZOOM = 0.75  # the smallest share of the side that an augmented view keeps


def retrain(
    backbone: Backbone,
    views: np.ndarray,
    labels: Tensor,
    rows: np.ndarray,
    rng: np.random.Generator,
    *,
    scratch: bool,
    epochs: int,
    pooling: int,
    multi_net: bool,
    verbose: bool,
) -> Backbone:
    """A copy of `backbone`, trained on these `rows` under a classifier that is then dropped."""
    trained, device = copy.deepcopy(backbone), backbone.device
    # Initialisers and dropout draw from torch's global generator, which is the user's.
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        torch.manual_seed(int(rng.integers(2**63)))
        if scratch:
            _forget(trained.network)
        classifier = nn.Linear(backbone.channels, int(labels.max()) + 1).to(device)
        # Zero at first, so that no random gradient reaches what the backbone already knows.
        nn.init.zeros_(classifier.weight)
        # Fine-tuning keeps batch normalisation's statistics: small batches would spoil them.
        trained.train(scratch).requires_grad_(True)

        def loss(batch: np.ndarray) -> Tensor:
            augmented = _augment(torch.from_numpy(views[batch]).to(device), rng)
            pooled = trained(augmented).pooled()[:, pooling]
            logits = classifier(functional.layer_norm(pooled, pooled.shape[1:]))
            return class_loss(logits, labels[batch].to(device), multi_net)

        family = "transformer" if backbone.has_token else "convolutions"
        rates = [
            (trained.parameters(), _SCRATCH_RATE if scratch else _FINE_TUNING_RATES[family]),
            (classifier.parameters(), _CLASSIFIER_RATE),
        ]
        shown_as = "Training the backbone" if verbose else None
        descend(rates, loss, rows, epochs, _BATCH, rng, shown_as=shown_as)
    trained.eval().retrained = True
    trained.identify()
    return trained


@torch.no_grad()
def pool(backbone: Backbone, views: np.ndarray, pooling: int) -> Tensor:
    """The pooled features of views that are already decoded."""
    batches = (torch.from_numpy(views[at : at + _BATCH]) for at in range(0, len(views), _BATCH))
    return torch.cat([backbone(batch).pooled()[:, pooling].cpu() for batch in batches])


def _forget(network: nn.Module) -> None:
    if hasattr(network, "config"):  # a Hugging Face model also has parameters outside its layers
        network.load_state_dict(type(network)(network.config).state_dict())
        return
    for layer in network.modules():
        reset = getattr(layer, "reset_parameters", getattr(layer, "_reset_parameters", None))
        if reset:
            reset()
        else:  # bare matrices, such as position embeddings
            for matrix in (p for p in layer.parameters(recurse=False) if p.ndim > 1):
                nn.init.trunc_normal_(matrix, std=0.02)


def _augment(views: Tensor, rng: np.random.Generator) -> Tensor:
    """Zoom into a random part of each view, and mirror half of them."""
    zoom = rng.uniform(_ZOOM, 1, len(views))
    affine = np.zeros((len(views), 2, 3), np.float32)
    affine[:, 0, 0], affine[:, 1, 1] = zoom * rng.choice([-1, 1], len(views)), zoom
    affine[:, :, 2] = (1 - zoom)[:, None] * rng.uniform(-1, 1, (len(views), 2))
    pixels = views.permute(0, 3, 1, 2).float()
    grid = functional.affine_grid(torch.from_numpy(affine).to(pixels), list(pixels.shape), False)
    return functional.grid_sample(pixels, grid, "bilinear", "border", False).permute(0, 2, 3, 1)
