"""Splitting rows into parts for threads. Parts depend on the data alone, and so do their sums."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from simlearn.cluster.evaluators import open_evaluator


def parts_of(n_rows: int, most_rows: float) -> list[slice]:
    """Even parts of at most `most_rows`. They are a power of two, as cores tend to be."""
    count = 2 ** int(np.ceil(np.log2(max(n_rows / most_rows, 1))))
    return [slice(*ends) for ends in pairwise(n_rows * part // count for part in range(count + 1))]


def map_parts(task: Callable[[Any], Any], parts: list[Any], n_jobs: int | None) -> list[Any]:
    """`task(part)` for each part, on this machine's threads."""
    with open_evaluator(parts, n_jobs) as threads:
        return threads.map(task)
