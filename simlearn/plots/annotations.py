"""What a picture can show beside the genes: evidence, plausible ranges and stated knowledge."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class Statement(NamedTuple):
    """One entry of the knowledge in words, and whether the measure obeys it."""

    text: str
    obeyed: bool


@dataclass
class Annotations:
    """Arrays with an entry for each gene of a measure, where they are known."""

    evidence: np.ndarray | None = None
    counted: bool = True  # evidence counts judged cases; otherwise it is a share of comparisons
    plausible: np.ndarray | None = None  # (genes, 2): low and high
    bounds: dict[int, tuple[float, float]] = field(default_factory=dict)
    statements: dict[int, list[Statement]] = field(default_factory=dict)  # by attribute
