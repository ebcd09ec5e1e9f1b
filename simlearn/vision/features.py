"""Deep features as case attributes (Leake, Wilkerson & Crandall)."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from simlearn.base.checks import check_choice, check_count
from simlearn.base.randomness import generator
from simlearn.base.storage import PathLike
from simlearn.vision import retraining
from simlearn.vision.backbone import DEFAULT_BACKBONE, POOLINGS, Backbone
from simlearn.vision.crossfit import deal_folds, held_out_features
from simlearn.vision.files import Tensors, prefixed, section
from simlearn.vision.images import Images, encode_labels, list_images
from simlearn.vision.model import ImageModel
from simlearn.vision.readout import Readout

if TYPE_CHECKING:
    from simlearn.measure.measure import Measure

_DENSE_FEATURES, _FEATURES_A_CLASS = 64, 2


class DeepFeatures(TransformerMixin, ImageModel):
    """Turn images into case attributes with a neural network.

    Parameters
    ----------
    backbone : str, path, torch.nn.Module or Backbone
        The architecture: a Hugging Face model's name or folder, or your own module.
    layer : str, optional
        The backbone's layer to read; its output by default.
    location : "auto", "convolutions" or "dense"
        Take the backbone's pooled output, or that of a dense layer trained on the labels. "auto"
        is "dense" when there are labels.
    n_features : int, optional
        The dense layer's width: by default 64, or one a class if that is more. With `multi_net`
        it is shared evenly among the classes, rounded up, and two each by default. After the
        convolutions, that many principal components; by default every channel as it is.
    multi_net : bool
        Train a binary network for each class, all on one backbone.
    training : "frozen", "fine_tune" or "scratch"
        What happens to the backbone's weights.
    epochs : int, optional
        Of the backbone's training: by default 6 to fine-tune and 30 from scratch.
    folds : int or None
        A training image's features come from a network that was trained without its fold, so
        that they are no better than a new image's. None turns that off.
    pooling : "auto", "mean" or "max"
        Over the patches. "auto" is the class token if there is one, and otherwise a mean in which
        each patch counts by its squared length.
    as_vector : bool
        Give one attribute that holds a vector, in place of one for each feature.
    prefix : str
        The attributes are called ``deep_0``, ``deep_1`` and so on.
    image_size, device
        See `Backbone`.
    cache : bool or path
        Keep the backbone's output on disk, by the content of each image. True uses the folder
        in ``SIMLEARN_CACHE``, or else your account's cache folder. It holds the 5 GB that were
        used last, or as many as ``SIMLEARN_CACHE_GB`` says.
    batch_size : int, optional
    random_state, verbose
        As in scikit-learn.

    Attributes
    ----------
    importances_ : Series
        How far each feature moves the network's answer; without labels, its spread. They sum
        to 1, and are a seed for a learner's weights.
    backbone_ : Backbone
        After any training.

    Examples
    --------
    >>> from simlearn.vision.samples import draw_flowers, small_network
    >>> flowers = draw_flowers(24, random_state=0)
    >>> features = DeepFeatures(small_network(), image_size=32, n_features=3, cache=False)
    >>> list(features.fit_transform(flowers["image"], flowers["label"]))
    ['deep_0', 'deep_1', 'deep_2']
    """

    _FORMAT = "simlearn deep features"

    def __init__(
        self,
        backbone: PathLike | nn.Module = DEFAULT_BACKBONE,
        layer: str | None = None,
        *,
        location: str = "auto",
        n_features: int | None = None,
        multi_net: bool = False,
        training: str = "frozen",
        epochs: int | None = None,
        folds: int | None = 5,
        pooling: str = "auto",
        as_vector: bool = False,
        prefix: str = "deep",
        image_size: int | None = None,
        device: str | None = None,
        cache: bool | PathLike = True,
        batch_size: int | None = None,
        random_state: Any = 0,
        verbose: int = 1,
    ) -> None:
        self.backbone = backbone
        self.layer = layer
        self.location = location
        self.n_features = n_features
        self.multi_net = multi_net
        self.training = training
        self.epochs = epochs
        self.folds = folds
        self.pooling = pooling
        self.as_vector = as_vector
        self.prefix = prefix
        self.image_size = image_size
        self.device = device
        self.cache = cache
        self.batch_size = batch_size
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Images, y: Any = None, groups: Any = None) -> Self:
        """Fit on images, and on their classes if there are any.

        Parameters
        ----------
        X : paths, PIL images or arrays
        y : array, optional
            Each image's class.
        groups : array, optional
            Images of one group, such as photographs of one animal, share a fold.
        """
        self.fit_transform(X, y, groups)
        return self

    def fit_transform(self, X: Images, y: Any = None, groups: Any = None) -> pd.DataFrame:
        """What `fit` and then `transform` give, but each image is read once.

        Parameters
        ----------
        X, y, groups
            As for `fit`.
        """
        self._check_settings(y)
        images, index = list_images(X)
        rng, backbone = generator(self.random_state), self._open_backbone()
        frozen, pooling = self.training == "frozen", POOLINGS.index(self.pooling)
        labels = None if y is None else torch.from_numpy(encode_labels(y, index)[1])
        dense = labels is not None and self.location != "convolutions"
        width = self._width(labels, dense, len(images), backbone.channels)
        extractor = self._extractor(backbone)
        digests, inputs = extractor.gather(images, "pooled") if frozen else extractor.views(images)

        def train(rows: np.ndarray) -> tuple[Backbone, Readout, Tensor]:
            if frozen or labels is None:
                network, pooled = backbone, torch.from_numpy(np.array(inputs[:, pooling]))
            else:
                network = self._retrain(backbone, inputs, labels, rows, rng)
                pooled = retraining.pool(network, inputs, pooling)
            known = None if labels is None else labels[rows]
            n_classes = 0 if labels is None else int(labels.max()) + 1
            readout = Readout(network.channels, n_classes, width, dense, self.multi_net)
            return network, readout.fit(pooled[rows], known, rng), pooled

        def train_for_features(rows: np.ndarray) -> np.ndarray:
            _, readout, pooled = train(rows)
            return readout.features(pooled)

        folds = None
        if labels is not None and self.folds and (dense or not frozen):
            folds = deal_folds(digests, groups, labels.numpy(), self.folds, rng)
        network, readout, pooled = train(np.arange(len(images)))
        features, held_out = readout.features(pooled), {}
        if folds is not None:
            honest = held_out_features(features, folds, train_for_features)
            held_out = dict(zip(digests, honest, strict=True))
        self._keep(readout, held_out, readout.importances(pooled, labels))
        self.backbone_ = network
        return self._attributes(digests, features, index)

    def transform(self, X: Images) -> pd.DataFrame:
        """A row of attributes for each image, with the index of `X` if it has one.

        An image that was in the training set, under any name, gets its held-out features.

        Parameters
        ----------
        X : paths, PIL images or arrays
        """
        check_is_fitted(self)
        images, index = list_images(X)
        table = np.empty((len(images), self._readout.width), np.float32)
        pooling = POOLINGS.index(self.pooling)
        digests: list[str] = []
        for batch, pooled in self._extractor(self.backbone_).batches(images, "pooled"):
            rows = slice(len(digests), len(digests) + len(batch))
            table[rows] = self._readout.features(torch.from_numpy(pooled[:, pooling]))
            digests += batch
        return self._attributes(digests, table, index)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The attributes' names.

        Parameters
        ----------
        input_features : optional
            Not used; scikit-learn passes it.
        """
        check_is_fitted(self)
        return self.importances_.index.to_numpy(dtype=object)

    def balance(self, measure: "Measure") -> pd.Series:
        """The shares of a measure's weight on these deep features and on its other attributes.

        Parameters
        ----------
        measure : Measure
            Learned on a table that holds these features.
        """
        deep = measure.weights.index.isin(self.get_feature_names_out())
        shares = {"deep": measure.weights[deep].sum(), "engineered": measure.weights[~deep].sum()}
        return pd.Series(shares, name="weight")

    def _attributes(self, digests: list[str], table: np.ndarray, index: pd.Index) -> pd.DataFrame:
        """The table by name, in which training images have their held-out features."""
        for row, digest in enumerate(digests):
            if digest in self._held_out:
                table[row] = self._held_out[digest]
        if self.as_vector:
            return pd.DataFrame({self.prefix: list(table)}, index=index)
        return pd.DataFrame(table, index=index, columns=self.get_feature_names_out(), copy=False)

    def _check_settings(self, y: Any) -> None:
        check_choice("location", self.location, ("auto", "convolutions", "dense"))
        check_choice("training", self.training, ("frozen", "fine_tune", "scratch"))
        check_choice("pooling", self.pooling, POOLINGS)
        for name, least in (("n_features", 1), ("epochs", 1), ("folds", 2)):
            if (value := getattr(self, name)) is not None:
                check_count(name, value, least)
        if y is None and (self.location == "dense" or self.multi_net or self.training != "frozen"):
            raise ValueError("dense layers, multi_net and training a backbone need labels: pass y")
        if self.multi_net and self.location == "convolutions":
            raise ValueError("multi_net's networks differ in their dense layers: extract there")

    def _width(
        self, labels: Tensor | None, dense: bool, n_images: int, channels: int
    ) -> int | None:
        if labels is None or not dense:
            if self.n_features and self.n_features > min(n_images, channels):
                raise ValueError(
                    f"n_features={self.n_features} is more principal components than "
                    f"{n_images} images with {channels} channels have"
                )
            return self.n_features and int(self.n_features)
        n_classes = int(labels.max()) + 1
        if self.multi_net:
            each = math.ceil(self.n_features / n_classes) if self.n_features else _FEATURES_A_CLASS
            return n_classes * each
        return int(self.n_features or max(_DENSE_FEATURES, n_classes))

    def _retrain(
        self, backbone: Backbone, views: np.ndarray, labels: Tensor, rows: np.ndarray, rng: Any
    ) -> Backbone:
        return retraining.retrain(
            backbone, views, labels, rows, rng,
            scratch=self.training == "scratch",
            epochs=self.epochs or retraining.EPOCHS[self.training],
            pooling=POOLINGS.index(self.pooling),
            multi_net=self.multi_net,
            verbose=bool(self.verbose),
        )  # fmt: skip

    def _keep(self, readout: Readout, held_out: dict[str, np.ndarray], importances: Any) -> None:
        self._readout, self._held_out = readout, held_out
        names = [f"{self.prefix}_{at}" for at in range(readout.width)]
        if self.as_vector:
            names, importances = [self.prefix], [1.0]
        self.importances_ = pd.Series(importances, index=names, name="importance")

    def _state(self) -> tuple[dict[str, Any], Tensors]:
        description = {
            "readout": self._readout.arguments,
            "importances": self.importances_.tolist(),
            "training_images": list(self._held_out),
        }
        held_out = torch.from_numpy(np.array(list(self._held_out.values())))
        return description, prefixed("readout", self._readout.state_dict()) | {"held_out": held_out}

    def _restore(self, description: dict[str, Any], tensors: Tensors) -> None:
        readout = Readout(*description["readout"])
        readout.load_state_dict(section("readout", tensors))
        held_out = zip(description["training_images"], tensors["held_out"].numpy(), strict=True)
        self._keep(readout, dict(held_out), description["importances"])
