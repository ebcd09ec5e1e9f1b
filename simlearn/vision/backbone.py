"""A network cut at one layer, with the way it wants its pictures."""

import copy
import hashlib
import math
import os
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from simlearn.base.storage import PathLike
from simlearn.base.wording import listing, near_names
from simlearn.vision.preprocessing import Preprocessing
from simlearn.vision.pretrained import load_network, load_preprocessing, unmask

DEFAULT_BACKBONE = "facebook/dinov2-small"
POOLINGS = ("auto", "mean", "max")

Triple = tuple[float, float, float]


class Activations(NamedTuple):
    """A layer's output for a batch."""

    patches: Tensor  # images × patches × channels, row by row
    token: Tensor | None  # a transformer's class token: images × channels

    def pooled(self) -> Tensor:
        """images × POOLINGS × channels."""
        summary = self.token
        if summary is None:  # patches count by their energy, which is low on the background
            energy = functional.normalize(self.patches.square().sum(2, keepdim=True), p=1)
            summary = (energy * self.patches).sum(1)
        return torch.stack([summary, self.patches.mean(1), self.patches.amax(1)], 1)


class Backbone(nn.Module):
    """A network that turns pictures into feature maps.

    The estimators build one from a name or a module. Build it yourself to set the options below,
    or to load a network once for several estimators.

    Parameters
    ----------
    network : str, path or torch.nn.Module
        The name of a Hugging Face model, a folder that holds one, or a module that takes a batch
        of normalised RGB pictures. A module is copied, and stays as it is.
    layer : str, optional
        The submodule whose output is wanted, as in ``network.named_modules()``. Later layers do
        not run. By default, the network's own output.
    image_size : int, optional
        The side of the square that the network sees. By default the model's own, or 224.
    crop : float, None or "auto"
        The side of the central square that is kept, as a share of the shorter side. ``None``
        squeezes the whole picture into the square. By default the picture is framed as the
        model's own processor does it, and a module sees 0.875.
    mean, std : three floats, optional
        Of each colour, on a scale of 0 to 1. By default the model's own, or ImageNet's.
    preprocessing : Preprocessing, optional
        Another backbone's `preprocessing`, in place of the model's own.
    weights : dict, optional
        A ``state_dict`` to use in place of the network's own.
    device : str, optional
        By default a GPU, when there is one.

    Examples
    --------
    >>> network = nn.Sequential(nn.Conv2d(3, 8, 4, stride=4), nn.ReLU(), nn.Flatten())
    >>> backbone = Backbone(network, layer="1", image_size=32)
    >>> backbone.grid, backbone.channels
    ((8, 8), 8)
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        network: PathLike | nn.Module = DEFAULT_BACKBONE,
        layer: str | None = None,
        *,
        image_size: int | None = None,
        crop: float | Literal["auto"] | None = "auto",
        mean: Triple | None = None,
        std: Triple | None = None,
        preprocessing: Preprocessing | None = None,
        weights: dict[str, Tensor] | None = None,
        device: str | None = None,
    ):
        super().__init__()
        if crop not in (None, "auto") and (isinstance(crop, str) or not 0 < crop <= 1):
            raise ValueError(f"crop must be above 0 and at most 1, None or 'auto', not {crop!r}")
        if isinstance(network, nn.Module):
            self.name = None
            self.network = copy.deepcopy(network).float().cpu()
            own = preprocessing or Preprocessing()
        elif isinstance(network, str | os.PathLike):
            self.name = os.path.abspath(network) if os.path.isdir(network) else str(network)
            own = preprocessing or load_preprocessing(self.name, with_framing=crop == "auto")
            self.network = load_network(self.name)
        else:
            raise ValueError(f"a backbone is a name or a torch.nn.Module, not {network!r:.60}")
        self._unmasked = unmask(self.network)
        self.layer = layer
        self.preprocessing = replace(
            own if crop == "auto" else replace(own, crop=crop, stretch=False),
            image_size=int(image_size or own.image_size),
            mean=tuple(map(float, mean or own.mean)),
            std=tuple(map(float, std or own.std)),
        )
        for name in ("mean", "std"):
            values = torch.tensor(getattr(self.preprocessing, name))
            self.register_buffer(name, 255 * values.view(3, 1, 1), persistent=False)
        self.retrained = weights is not None
        if weights is not None:
            try:
                self.network.load_state_dict(weights)
            except RuntimeError as error:
                raise ValueError(f"the weights do not fit this network: {error}") from None
        # A third faster for convolutions, but a user's module may call `view`, which forbids it.
        self._layout = torch.channels_last if self.name else torch.contiguous_format
        if layer is not None:
            _find_layer(self.network, layer).register_forward_hook(_stop)
        self.eval()
        self.network.to(memory_format=self._layout)  # type: ignore[call-overload]
        self.identify()
        self.to(device or torch.accelerator.current_accelerator(check_available=True) or "cpu")

    @property
    def device(self) -> torch.device:
        """Where the network runs."""
        return self.mean.device

    @property
    def image_size(self) -> int:
        """The side of the square that the network sees."""
        return self.preprocessing.image_size

    def settings(self) -> dict[str, Any]:
        """The layer and the preprocessing, which with the weights rebuild this backbone."""
        return {"layer": self.layer, **self.preprocessing.settings()}

    def identify(self) -> None:
        """Find the output's shape, a digest of the weights, and the name for its cache."""
        digest = hashlib.sha256()
        for values in self.network.state_dict().values():
            digest.update(values.cpu().contiguous().numpy())
        self.weights_digest = digest.hexdigest()
        side = self.image_size
        probe = np.random.default_rng(0).integers(256, size=(1, side, side, 3), dtype=np.uint8)
        try:
            with torch.no_grad():
                output = self._run(torch.from_numpy(probe))
                again = self._run(torch.from_numpy(probe))
        except RuntimeError as error:
            raise ValueError(
                f"the network fails on an RGB image of {side} × {side}; check image_size: {error}"
            ) from error
        if output.shape != again.shape or (output - again).abs().max() > 1e-3 * output.abs().max():
            raise ValueError(
                "the network gives one image different outputs, even in eval mode; turn off its "
                "random masking or dropout"
            )
        self.grid, activations = _arrange(output)
        self.channels, self.has_token = activations.patches.shape[2], activations.token is not None
        # Equal weights can sit in different code, so the answer to a probe is part of the name.
        spread = activations.patches.cpu().double().abs().cumsum(1).cumsum(2)
        answer = f"{spread.mean():.3g} {spread[0, -1, -1]:.3g} {activations.patches.max():.3g}"
        seen = (self.settings(), self.grid, answer)
        digest.update(repr(seen).encode())
        if self._unmasked:  # a cache may hold this network's patches shuffled
            digest.update(b"every patch, in order")
        self.fingerprint = digest.hexdigest()[:32]

    def forward(self, views: Tensor) -> Activations:
        """The layer's patches and, for a transformer, its class token.

        Parameters
        ----------
        views : Tensor
            A batch of pictures, framed by `preprocessing`.
        """
        return _arrange(self._run(views))[1]

    def _run(self, views: Tensor) -> Tensor:
        pixels = (views.to(self.device).permute(0, 3, 1, 2) - self.mean) / self.std
        if self.preprocessing.bgr:
            pixels = pixels.flip(1)
        try:
            output = self.network(pixels.contiguous(memory_format=self._layout))
        except _LayerReached as reached:
            output = reached.args[0]
        else:
            if self.layer is not None:
                raise ValueError(f"the network never calls the layer {self.layer!r}")
        if type(output) is dict:
            raise ValueError(f"the output is a dict of {listing(output)}: name a `layer` to read")
        return output if isinstance(output, Tensor) else output[0]

    def __sklearn_clone__(self) -> Self:
        return self  # estimators never change a backbone: they train a copy

    def __repr__(self) -> str:
        return f"Backbone({self.name or type(self.network).__name__!r}, layer={self.layer!r})"


class _LayerReached(Exception):
    """Carries a layer's output out of the network, so that later layers do not run."""


def _stop(module: nn.Module, inputs: Any, output: Any) -> None:
    raise _LayerReached(output)


def _find_layer(network: nn.Module, layer: str) -> nn.Module:
    layers = dict(network.named_modules())
    if layer not in layers:
        hint = near_names(layer, layers) or f"; it has {listing(list(layers)[1:])}"
        raise ValueError(f"the network has no layer {layer!r}{hint}")
    return layers[layer]


def _arrange(output: Tensor) -> tuple[tuple[int, int], Activations]:
    """Read a convolution's, a transformer's or a dense layer's output as a grid of patches."""
    if output.ndim == 4:
        if not output.shape[1] == output.shape[2] != output.shape[3]:  # else channels come last
            output = output.permute(0, 2, 3, 1)
        return (output.shape[1], output.shape[2]), Activations(output.flatten(1, 2), None)
    if output.ndim == 3:
        side = math.isqrt(output.shape[1])
        special = output.shape[1] - side * side  # class and register tokens lead
        return (side, side), Activations(output[:, special:], output[:, 0] if special else None)
    if output.ndim == 2:
        return (1, 1), Activations(output[:, None], None)
    raise ValueError(f"cannot read features from an output of shape {tuple(output.shape)}")
