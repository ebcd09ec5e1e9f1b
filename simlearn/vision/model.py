"""What the two image estimators share: a backbone, its cache, and saving."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import nn

from simlearn.base.storage import PathLike
from simlearn.vision.backbone import Backbone
from simlearn.vision.extraction import Extractor
from simlearn.vision.files import Tensors, prefixed, read_model, section, write_model
from simlearn.vision.preprocessing import Preprocessing

_NOT_SAVED = ("backbone", "layer", "image_size", "device", "cache", "batch_size", "random_state")


class ImageModel(BaseEstimator):
    """Base of `DeepFeatures` and `PrototypeTree`."""

    _FORMAT: ClassVar[str]
    backbone: PathLike | nn.Module
    layer: str | None
    image_size: int | None
    device: str | None
    cache: bool | PathLike
    batch_size: int | None
    random_state: Any
    verbose: int
    backbone_: Backbone

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one safetensors file.

        A backbone that came by name and was not trained is saved as its name and a digest. Any
        other backbone's weights are in the file.

        Parameters
        ----------
        path : path
        """
        check_is_fitted(self)
        description, tensors = self._state()
        backbone = self.backbone_
        if backbone.name is None or backbone.retrained:
            tensors |= prefixed("backbone", backbone.network.state_dict())
        parameters = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params(deep=False).items()
            if name not in _NOT_SAVED
        }
        if isinstance(self.random_state, Integral):
            parameters["random_state"] = int(self.random_state)
        description |= {
            "parameters": parameters,
            "backbone": backbone.name,
            "view": backbone.settings(),
            "weights_digest": backbone.weights_digest,
        }
        write_model(path, self._FORMAT, description, tensors)

    @classmethod
    def load(
        cls,
        path: PathLike,
        backbone: PathLike | nn.Module | None = None,
        *,
        device: str | None = None,
        cache: bool | PathLike = True,
    ) -> Self:
        """Read a model that `save` wrote.

        Parameters
        ----------
        path : path
        backbone : str, path or torch.nn.Module, optional
            Needed if the model was fitted on your own module, because the file holds no code: give
            one of the same architecture. It can also say where a named model lies now.
        device, cache
            As in the constructor.
        """
        description, tensors = read_model(path, cls._FORMAT)
        network = description["backbone"] if backbone is None else backbone
        if isinstance(network, Backbone):
            network = network.name or network.network
        if network is None:
            raise ValueError(
                f"{path} was fitted on your own torch module: pass one like it as `backbone`"
            )
        weights = section("backbone", tensors) or None
        layer = description["view"].pop("layer")
        # As it was fitted, whatever the model's processor says now.
        preprocessing = Preprocessing(**description["view"])
        rebuilt = Backbone(
            network, layer, preprocessing=preprocessing, weights=weights, device=device
        )
        if rebuilt.weights_digest != description["weights_digest"]:
            raise ValueError(f"the weights of {rebuilt} are not those that {path} was fitted on")
        model = cls(backbone=rebuilt, cache=cache, **description["parameters"])
        model.backbone_ = rebuilt
        model._restore(description, tensors)
        return model

    def _state(self) -> tuple[dict[str, Any], Tensors]:
        raise NotImplementedError

    def _restore(self, description: dict[str, Any], tensors: Tensors) -> None:
        raise NotImplementedError

    def _open_backbone(self) -> Backbone:
        if not isinstance(self.backbone, Backbone):
            return Backbone(
                self.backbone, self.layer, image_size=self.image_size, device=self.device
            )
        if (self.layer, self.image_size, self.device) != (None, None, None):
            raise ValueError("give layer, image_size and device to the Backbone, not the estimator")
        return self.backbone

    def _extractor(self, backbone: Backbone) -> Extractor:
        return Extractor(backbone, self.cache, self.batch_size, bool(self.verbose))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags
