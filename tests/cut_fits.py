"""Fits that find structure, and a way to cut any fit short."""

import signal
from itertools import count

import numpy as np
import pandas as pd
import pytest

from simlearn import Feedback
from simlearn.evolution.run import Run


def hotels(n_lists=60):
    """Cases, feedback and queries. All like stars, and on business the distance counts most."""
    rng = np.random.default_rng(0)
    columns = ["price", "distance", "stars", "floor"]
    cases = pd.DataFrame(rng.random((150, 4)), columns=columns)
    queries = pd.DataFrame(rng.random((n_lists, 4)), columns=columns)
    queries["purpose"] = rng.choice(["business", "leisure"], n_lists)

    def teacher(query, offered):
        price, distance = (abs(offered[name] - query[name]) for name in ("price", "distance"))
        share = 0.85 if query["purpose"] == "business" else 0.15
        return 0.4 * offered["stars"] - share * distance - (1 - share) * price

    feedback = Feedback.from_teacher(teacher, queries, cases, ranks_only=True, random_state=0)
    return cases, feedback, queries


def interrupted(model, data, generations, stage=None):
    """Fit until Ctrl-C comes, at the very end of a generation whose state is not yet saved.

    Only the generations of this `stage` count, if one is named.
    """
    record, counter = Run._record, count(1)

    def record_and_interrupt(run, running, figures):
        record(run, running, figures)
        if stage in (None, running.name) and next(counter) == generations:
            signal.raise_signal(signal.SIGINT)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "_record", record_and_interrupt)
        model.fit(*data)
    return model


def assert_identical(found, expected):
    """Two learners have the same results, to the last bit."""
    assert found.measure_.to_dict() == expected.measure_.to_dict()
    assert (found.n_evaluations_, found.interrupted_) == (expected.n_evaluations_, False)
    pd.testing.assert_frame_equal(found.history_, expected.history_, check_exact=True)
    pd.testing.assert_frame_equal(found.uncertainty_, expected.uncertainty_, check_exact=True)
    if expected.front:
        pd.testing.assert_frame_equal(found.front_, expected.front_, check_exact=True)
