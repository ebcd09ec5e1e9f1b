"""What a tree's prototypes are, and why an image went where it did."""

import os
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from torch import Tensor

from simlearn.vision.backbone import Backbone
from simlearn.vision.images import ImageLike, Source
from simlearn.vision.regions import Box, Regions
from simlearn.vision.tree import Tree

BOX = ["left", "top", "right", "bottom"]
MARK = "#ffd400"
_SIDE = 112  # of a prototype's picture, in pixels
_SURROUNDINGS = 2.5  # how much wider than its region that picture is


class Parts(NamedTuple):
    """The prototypes, with a picture of each, so that a model needs no training images later."""

    table: pd.DataFrame
    pictures: np.ndarray  # prototypes × side × side × 3

    def of_tree(self, tree: int) -> "Parts":
        own = (self.table["tree"] == tree).to_numpy()
        return Parts(self.table[own], self.pictures[own])


def describe_parts(
    trees: list[Tree],
    places: list[list[int]],
    images: list[ImageLike],
    index: pd.Index,
    labels: np.ndarray,
    backbone: Backbone,
    regions: Regions,
) -> Parts:
    rows: dict[str, tuple] = {}
    pictures = []
    for number, tree in enumerate(trees):
        depths = {turn.node: depth for path in tree.paths() for depth, turn in enumerate(path)}
        for node, (at, region) in enumerate(tree.sources.tolist()):
            image = images[at]
            picture = Source(image, at).picture()
            box = regions.box(places[at][region], backbone.preprocessing.window(*picture.size))
            name = str(image if isinstance(image, str | os.PathLike) else index[at])
            rows[f"part_{len(rows)}_{labels[at]}"] = (number, depths[node], name, labels[at], *box)
            pictures.append(_close_up(picture, box))
    table = pd.DataFrame.from_dict(rows, "index", columns=["tree", "depth", "image", "label", *BOX])
    return Parts(table.rename_axis("prototype"), np.array(pictures))


def trace(
    tree: Tree,
    nearest: Tensor,
    inference: str,
    names: pd.Index,
    boxes: Sequence[Box],
    classes: np.ndarray,
) -> pd.DataFrame:
    """The path of one image, whose closeness to each prototype is `nearest`."""
    leaf = int(tree.leaf(nearest, "greedy" if inference == "greedy" else "best_leaf"))
    presence = tree.presence(nearest)[0].tolist()
    steps = pd.DataFrame(
        [
            (names[node], presence[node], present, *boxes[node])
            for node, present in tree.paths()[leaf]
        ],
        columns=["prototype", "presence", "present", *BOX],
    )
    probability, verdict = tree.tempered()[leaf].max(0)
    steps.attrs = {"label": classes.tolist()[int(verdict)], "probability": float(probability)}
    return steps


def _close_up(picture: Image.Image, box: Box) -> np.ndarray:
    """A square around the box, with the box marked."""
    corners, size = np.reshape(box, (2, 2)), np.array(picture.size)
    sides = np.minimum(_SURROUNDINGS * np.ptp(corners, axis=0).max(), size)
    sides = np.maximum(sides.min(), np.ptp(corners, axis=0)).clip(max=size)
    start = np.clip(corners.mean(0) - sides / 2, 0, size - sides)
    window = (*start, *np.minimum(start + sides, size))
    close_up = picture.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC, window)
    marked = ((corners - start) / sides * (_SIDE - 1)).ravel().tolist()
    ImageDraw.Draw(close_up).rectangle(marked, outline=MARK, width=2)
    return np.asarray(close_up)
