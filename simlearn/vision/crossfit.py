"""Features for training images from networks that did not see them.

A network's features separate its own training images far better than new ones. A learner shown
those would trust them too much, at the cost of the engineered attributes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.linear_model import RidgeCV

_PENALTIES = np.logspace(-4, 0, 5)  # as shares of the features' total sum of squares a column


def deal_folds(
    digests: list[str], groups: Any, labels: np.ndarray, folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Each image's fold: even over the classes, with copies and groups kept together."""
    n = len(digests)
    units = pd.factorize(np.array(digests))[0]
    if groups is not None:
        if len(groups) != n or pd.isna(np.asarray(groups)).any():
            raise ValueError(f"groups must hold one value for each of the {n} images")
        links = (units, n + pd.factorize(np.asarray(groups))[0])
        units = connected_components(coo_array((np.ones(n), links), (2 * n, 2 * n)))[1][units]
    _, first, units = np.unique(units, return_index=True, return_inverse=True)
    if len(first) < 2:
        raise ValueError("all the images are copies of one, or in one group")
    order = np.lexsort((rng.random(len(first)), labels[first]))
    return (np.argsort(order) % folds)[units]


def held_out_features(
    final: np.ndarray, folds: np.ndarray, train: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Each image's features from a network trained without its fold, in the final one's terms.

    `train(rows)` trains a network on those rows, and gives its features for every image. Two
    networks order and mix their units differently, so a linear map, fitted on the images that
    both have seen, translates from one to the other.
    """
    held_out = np.empty_like(final)
    for fold in np.unique(folds):
        unseen = folds == fold
        own = train(np.flatnonzero(~unseen)).astype(np.float64)
        seen = own[~unseen]
        held_out[unseen] = own[unseen]
        if (scale := len(seen) * seen.var(0).mean()) > 0:
            shift = RidgeCV(scale * _PENALTIES).fit(seen, final[~unseen] - seen)
            held_out[unseen] += shift.predict(own[unseen]).reshape(-1, final.shape[1])
    return held_out
