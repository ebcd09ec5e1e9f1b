"""Fits whose conflicts with the knowledge are shown in some other way than a warning."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sklearn.base import clone


@contextmanager
def without_conflict_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the feedback pushes against")
        yield


def fit_quietly(learner: Any, *data: Any) -> Any:
    """Fit a copy of a learner, without the warnings that its `conflicts_` repeats."""
    with without_conflict_warnings():
        return clone(learner).fit(*data)
