"""One reading of `random_state`."""

from numbers import Integral
from typing import Any

import numpy as np


def generator(random_state: Any) -> np.random.Generator:
    """A private Generator, from None, a whole number, a Generator or a RandomState."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    if isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state.integers(2**31, size=4))
    if random_state is None or (isinstance(random_state, Integral) and int(random_state) >= 0):
        return np.random.default_rng(None if random_state is None else int(random_state))
    raise ValueError(
        f"random_state must be None, a number from 0, or a generator: {random_state!r}"
    )
