"""Neural prototype trees (Nauta, van Bree & Seifert)."""

import math
from collections.abc import Iterator
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from simlearn.base.checks import check_choice, check_count
from simlearn.base.randomness import generator
from simlearn.base.storage import PathLike
from simlearn.vision import pictures
from simlearn.vision.backbone import DEFAULT_BACKBONE
from simlearn.vision.crossfit import deal_folds
from simlearn.vision.explanation import Parts, describe_parts, trace
from simlearn.vision.files import Tensors, prefixed, section
from simlearn.vision.images import ImageLike, Images, Source, encode_labels, list_images
from simlearn.vision.model import ImageModel
from simlearn.vision.regions import Regions
from simlearn.vision.tree import GATES, INFERENCES, Tree
from simlearn.vision.tree_training import TreeTrainer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SPARE_LEVELS = 3  # beyond those of a balanced tree with one leaf a class
_LEAST_LATENT = 48
_FINE_GRID = 12  # from this many patches a side, one patch is too small to show a part

_Match = tuple[Tree, Tensor, Tensor]  # with each prototype's closeness, and its nearest region


class PrototypeTree(ClassifierMixin, TransformerMixin, ImageModel):
    """Classify images by asking, node by node, whether they show a patch of a training image.

    Parameters
    ----------
    backbone, layer, image_size, device, cache, batch_size
        As in `DeepFeatures`. The backbone stays frozen.
    n_trees : int
        The trees of an ensemble are trained apart, and their answers averaged.
    max_depth : int, optional
        The most questions on a path; by default three more than a balanced tree needs.
    gate : "cosine" or "distance"
        A sigmoid of the cosine past a learned threshold, or the paper's exp(−distance).
    inference : "soft", "best_leaf" or "greedy"
        Weigh every leaf, take the likeliest, or take the likelier side of each gate. It can be
        changed after fitting.
    region_size : odd int, optional
        A prototype's side in patches: by default 3 on a grid of 12 or more, and otherwise 1.
    context : float
        The share of a transformer's class token in each region's description; only regions on the
        image's subject are then matched. With 0, every region is matched, by its patches alone.
    prune : "auto", float or None
        Drop leaves whose top probability is at most this. "auto" is a little above chance.
    project : bool
        Replace each prototype by its nearest training region. Without that, pictures show only
        the nearest region, not what the tree compares with.
    epochs : int
    folds : int or None
        The probabilities, and the training images' presences, come from add-on layers that
        were trained without an image's fold. None turns that off.
    random_state, verbose
        As in scikit-learn.

    Attributes
    ----------
    classes_ : array
    prototypes_ : DataFrame
        By name: each prototype's tree and depth, its training image and label, and its box there.
    backbone_ : Backbone

    Examples
    --------
    >>> from simlearn.vision.samples import draw_flowers, small_network
    >>> flowers = draw_flowers(24, random_state=0)
    >>> tree = PrototypeTree(small_network(), image_size=32, epochs=4, cache=False, random_state=0)
    >>> tree.fit(flowers["image"], flowers["label"]).predict_proba(flowers["image"][:2]).shape
    (2, 6)
    """

    _FORMAT = "simlearn prototype tree"

    def __init__(
        self,
        backbone: PathLike | nn.Module = DEFAULT_BACKBONE,
        layer: str | None = None,
        *,
        n_trees: int = 1,
        max_depth: int | None = None,
        gate: str = "cosine",
        inference: str = "soft",
        region_size: int | None = None,
        context: float = 0.3,
        prune: str | float | None = "auto",
        project: bool = True,
        epochs: int = 40,
        folds: int | None = 5,
        image_size: int | None = None,
        device: str | None = None,
        cache: bool | PathLike = True,
        batch_size: int | None = None,
        random_state: Any = None,
        verbose: int = 1,
    ) -> None:
        self.backbone = backbone
        self.layer = layer
        self.n_trees = n_trees
        self.max_depth = max_depth
        self.gate = gate
        self.inference = inference
        self.region_size = region_size
        self.context = context
        self.prune = prune
        self.project = project
        self.epochs = epochs
        self.folds = folds
        self.image_size = image_size
        self.device = device
        self.cache = cache
        self.batch_size = batch_size
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Images, y: Any) -> Self:
        """Grow, train and prune the trees.

        Parameters
        ----------
        X : paths, PIL images or arrays
        y : array
            Each image's class.
        """
        self._check_settings()
        images, index = list_images(X)
        classes, labels = encode_labels(y, index)
        rng, backbone = generator(self.random_state), self._open_backbone()
        size = self.region_size or (3 if min(backbone.grid) >= _FINE_GRID else 1)
        regions = Regions(backbone.grid, int(size), float(self.context))
        places: list[list[int]] = []

        def describe(patches: Tensor) -> Tensor:
            descriptions, where = regions.describe(patches)
            places.extend(where.tolist())
            return descriptions

        digests, described = self._extractor(backbone).gather(images, "patches", describe)
        chance = 1 / len(classes)
        prune: Any = chance + min(chance, 0.05) if self.prune == "auto" else self.prune
        depth = self.max_depth or math.ceil(math.log2(len(classes))) + _SPARE_LEVELS
        n_latent, trees = max(_LEAST_LATENT, min(len(classes), 256)), []
        folds = deal_folds(digests, None, labels, self.folds, rng) if self.folds else None
        presences = []
        for number, own_rng in enumerate(rng.spawn(self.n_trees), 1):
            shown_as = f"Training tree {number} of {self.n_trees}" if self.verbose else None
            trainer = TreeTrainer(described, labels, n_latent, backbone.device, own_rng, shown_as)
            trees.append(trainer.train(self.gate, depth, self.epochs, prune, self.project))
            if folds is not None:
                nearest = trainer.held_out(trees[-1], folds, self.epochs)
                trees[-1].temper(nearest, torch.from_numpy(labels))
                presences.append(trees[-1].presence(nearest))
        parts = describe_parts(trees, places, images, index, classes[labels], backbone, regions)
        self._keep(classes, regions, trees, parts)
        self._held_out = dict(zip(digests, np.hstack(presences), strict=True)) if presences else {}
        self.backbone_ = backbone
        return self

    def predict_proba(self, X: Images) -> np.ndarray:
        """Each image's probability for each of `classes_`.

        Parameters
        ----------
        X : paths, PIL images or arrays
        """
        check_choice("inference", self.inference, INFERENCES)
        batches = [
            sum(tree.probabilities(nearest, self.inference) for tree, nearest, _ in matches)
            for _, matches in self._matches(list_images(X)[0])
        ]
        totals = np.concatenate(batches, dtype=float)
        return totals / totals.sum(axis=1, keepdims=True)

    def predict(self, X: Images) -> np.ndarray:
        """Each image's likeliest class.

        Parameters
        ----------
        X : paths, PIL images or arrays
        """
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def transform(self, X: Images) -> pd.DataFrame:
        """How present each prototype is in each image, from 0 to 1, as named attributes.

        An image that was in the training set gets its held-out presences.

        Parameters
        ----------
        X : paths, PIL images or arrays
        """
        images, index = list_images(X)
        rows: list[np.ndarray] = []
        for digests, matches in self._matches(images):
            presences = np.hstack([tree.presence(nearest) for tree, nearest, _ in matches])
            rows += map(self._held_out.get, digests, presences)
        return pd.DataFrame(np.array(rows), index, self.get_feature_names_out())

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The prototypes' names.

        Parameters
        ----------
        input_features : optional
            Not used; scikit-learn passes it.
        """
        check_is_fitted(self)
        return self.prototypes_.index.to_numpy(dtype=object)

    def explain(self, image: ImageLike, tree: int = 0) -> pd.DataFrame:
        """One image's path through one tree, a row for each question.

        The columns are the prototype, its presence, whether the path took it as present, and the
        box of the image's nearest region. ``attrs`` holds the leaf's label and probability. With
        soft inference, this is the path to the likeliest leaf.

        Parameters
        ----------
        image : path, PIL image or array
        tree : int
            Which tree of an ensemble, from 0.
        """
        self._check_tree(tree)
        member, nearest, where = next(self._matches([image]))[1][tree]
        window = self.backbone_.preprocessing.window(*Source(image).picture().size)
        boxes = [self._regions.box(place, window) for place in where[0].tolist()]
        names = self._parts.of_tree(tree).table.index
        return trace(member, nearest, self.inference, names, boxes, self.classes_)

    def plot(self, tree: int = 0) -> "Figure":
        """Draw a whole tree, with each node's patch and each leaf's class.

        Parameters
        ----------
        tree : int
            Which tree of an ensemble, from 0.
        """
        self._check_tree(tree)
        return pictures.plot_tree(self._trees[tree], self._parts.of_tree(tree), self.classes_)

    def plot_path(self, image: ImageLike, tree: int = 0) -> "Figure":
        """Draw an image's path: each prototype, above the region that comes nearest to it.

        Parameters
        ----------
        image : path, PIL image or array
        tree : int
            Which tree of an ensemble, from 0.
        """
        return pictures.plot_path(self.explain(image, tree), Source(image).picture(), self._parts)

    def _matches(self, images: list[ImageLike]) -> Iterator[tuple[list[str], list[_Match]]]:
        check_is_fitted(self)
        for digests, patches in self._extractor(self.backbone_).batches(images, "patches"):
            regions, places = self._regions.describe(torch.from_numpy(patches))
            found = [(tree, *tree.match(regions.float())) for tree in self._trees]
            yield (
                digests,
                [(tree, nearest, places.gather(1, which)) for tree, nearest, which in found],
            )

    def _check_settings(self) -> None:
        check_choice("gate", self.gate, GATES)
        check_choice("inference", self.inference, INFERENCES)
        check_count("n_trees", self.n_trees)
        check_count("epochs", self.epochs)
        for name, least in (("max_depth", 1), ("region_size", 1), ("folds", 2)):
            if (value := getattr(self, name)) is not None:
                check_count(name, value, least)
        if self.region_size and self.region_size % 2 == 0:
            raise ValueError(f"region_size must be odd, not {self.region_size}")
        shares = {
            "context": self.context,
            "prune": 0 if self.prune in ("auto", None) else self.prune,
        }
        for name, share in shares.items():
            if not (isinstance(share, Real) and 0 <= float(share) < 1):
                raise ValueError(f"{name} must be at least 0 and below 1, not {share!r}")

    def _check_tree(self, tree: int) -> None:
        check_is_fitted(self)
        if tree not in range(len(self._trees)):
            raise ValueError(f"tree must be from 0 to {len(self._trees) - 1}, not {tree!r}")

    def _keep(self, classes: np.ndarray, regions: Regions, trees: list[Tree], parts: Parts) -> None:
        self.classes_, self.prototypes_ = classes, parts.table
        self._regions, self._trees, self._parts = regions, trees, parts

    def _state(self) -> tuple[dict[str, Any], Tensors]:
        description = {
            "classes": self.classes_.tolist(),
            "regions": [self._regions.size, self._regions.context],
            "gates": [tree.gate for tree in self._trees],
            "prototypes": self.prototypes_.to_dict("tight"),
            "training_images": list(self._held_out),
        }
        tensors = {"pictures": torch.from_numpy(self._parts.pictures)}
        tensors["held_out"] = torch.from_numpy(np.array(list(self._held_out.values())))
        for number, tree in enumerate(self._trees):
            tensors |= prefixed(f"tree{number}", tree.state_dict())
        return description, tensors

    def _restore(self, description: dict[str, Any], tensors: Tensors) -> None:
        trees = [
            Tree(gate, section(f"tree{number}", tensors)).requires_grad_(False)
            for number, gate in enumerate(description["gates"])
        ]
        table = pd.DataFrame.from_dict(description["prototypes"], "tight")
        regions = Regions(self.backbone_.grid, *description["regions"])
        classes = pd.Series(description["classes"]).to_numpy()
        self._keep(classes, regions, trees, Parts(table, tensors["pictures"].numpy()))
        digests = description.get("training_images", [])  # version 1 has none
        self._held_out = {one: tensors["held_out"][at].numpy() for at, one in enumerate(digests)}
