"""What the report says of matches: other thresholds, calibration, and doubtful pairs."""

from typing import Any, NamedTuple

import pandas as pd

from simlearn.feedback.feedback import Feedback
from simlearn.fitness.pair_evaluation import match_figures, reliability, scored_matches
from simlearn.learning.comparison import MatchQuality
from simlearn.measure.measure import Measure

_THRESHOLDS = (0.05, 0.2, 0.5, 0.8, 0.95)
_MOST_PAIRS = 12
_MOST_COLUMNS = 6


class DoubtfulPair(NamedTuple):
    """A pair whose mark the measure disagrees with, and each record's label and values."""

    is_marked: bool
    probability: float
    query: list[Any]
    case: list[Any]


class Matches(NamedTuple):
    """`thresholds` and `bands` are of held-back pairs, and empty without any."""

    thresholds: list[dict[str, float]]
    bands: list[Any]
    columns: list[Any]
    doubtful: list[DoubtfulPair]
    n_wrong: int
    n_pairs: int


def matches(
    measure: Measure,
    cases: pd.DataFrame,
    feedback: Feedback,
    queries: pd.DataFrame | None,
    held_back: MatchQuality | None,
) -> Matches:
    """For a calibrated measure."""
    scored = scored_matches(measure, cases, feedback, queries)
    wrong = scored[scored["taken"] != scored["match"]].drop_duplicates(["query", "case"])
    firmest = wrong.loc[(wrong["probability"] - wrong["match"]).abs().nlargest(_MOST_PAIRS).index]
    weights = measure.weights
    columns = [name for name in cases if name in weights.nlargest(_MOST_COLUMNS).index]
    askers = (cases if queries is None else queries).reindex(columns=columns)
    doubtful = [
        DoubtfulPair(
            is_marked=pair.match,
            probability=pair.probability,
            query=[pair.query, *askers.iloc[[pair.query_row]].astype(object).iloc[0]],
            case=[pair.case, *cases.iloc[[pair.case_row]][columns].astype(object).iloc[0]],
        )
        for pair in firmest.itertuples()
    ]
    thresholds = []
    bands = []
    if held_back is not None:
        pairs = held_back.scored
        bands = list(reliability(pairs).itertuples())
        thresholds = [
            {"threshold": least} | match_figures(pairs.assign(taken=pairs["probability"] >= least))
            for least in _THRESHOLDS
        ]
    n_wrong = int((scored["taken"] != scored["match"]).sum())
    return Matches(thresholds, bands, columns, doubtful, n_wrong, len(scored))
