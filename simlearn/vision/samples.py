"""Drawn images and a small network, to try things without a download."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image, ImageDraw
from torch import nn

from simlearn.base.randomness import generator

_PETALS = {"red": (205, 55, 60), "blue": (75, 95, 215), "white": (235, 230, 220)}
_EYES = {"yellow": (245, 205, 40), "dark": (55, 30, 25)}
_SIDE = 64


def draw_flowers(n: int = 120, random_state: Any = None) -> pd.DataFrame:
    """Draw flowers of six kinds, by the colours of their petals and their eye, among leaves.

    Returns
    -------
    DataFrame
        Columns ``image`` (PIL images), ``label``, and the attributes ``petals`` and ``eye``.

    Examples
    --------
    >>> draw_flowers(2, random_state=0)["label"].tolist()
    ['red, yellow eye', 'red, dark eye']
    """
    rng = generator(random_state)
    kinds = [(petals, eye) for petals in _PETALS for eye in _EYES]
    rows = [
        (_flower(petals, eye, rng), f"{petals}, {eye} eye", petals, eye)
        for petals, eye in (kinds[at % len(kinds)] for at in range(n))
    ]
    return pd.DataFrame(rows, columns=["image", "label", "petals", "eye"])


def small_network(width: int = 32, random_state: int = 0) -> nn.Module:
    """Three untrained convolutions, which reduce a picture's side eightfold.

    Examples
    --------
    >>> tuple(small_network()(torch.zeros(1, 3, 64, 64)).shape)
    (1, 32, 8, 8)
    """
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(random_state)
        blocks = [
            nn.Sequential(nn.Conv2d(inputs, width, 3, 2, 1), nn.BatchNorm2d(width), nn.ReLU())
            for inputs in (3, width, width)
        ]
    return nn.Sequential(*blocks)


def _flower(petals: str, eye: str, rng: np.random.Generator) -> Image.Image:
    picture = Image.new("RGB", (_SIDE, _SIDE), (60, 110, 60))
    pen = ImageDraw.Draw(picture)

    def disc(centre: np.ndarray, radius: float, colour: tuple[int, int, int]) -> None:
        shade = np.clip(rng.normal(colour, 18), 0, 255).astype(int)
        pen.ellipse([*(centre - radius), *(centre + radius)], tuple(shade))

    for _ in range(12):
        disc(rng.uniform(0, _SIDE, 2), rng.uniform(4, 10), (70, 130, 65))
    centre, radius = rng.uniform(22, _SIDE - 22, 2), rng.uniform(8, 12)
    for angle in rng.uniform(0, np.pi) + np.linspace(0, 2 * np.pi, 6, endpoint=False):
        offset = radius * np.array([np.cos(angle), np.sin(angle)])
        disc(centre + offset, 0.55 * radius, _PETALS[petals])
    disc(centre, 0.55 * radius, _EYES[eye])
    return picture
