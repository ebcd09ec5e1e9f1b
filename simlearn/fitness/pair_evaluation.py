"""How well one measure agrees with matches, with ratings, and with feedback of any sort."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from simlearn.cases.must_haves import pairs_that_meet
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.parts import parts_of
from simlearn.fitness.evaluation import mean_errors
from simlearn.fitness.lists import tables
from simlearn.fitness.look_alikes import LookAlikes
from simlearn.fitness.pairs import Pairs, matches_of
from simlearn.retrieval.linkage import Linkage, Rows
from simlearn.structure.agreement import agreements
from simlearn.structure.formula import Formula

_BANDS = np.array([0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1])  # of the probability


def figures(
    formula: Formula,
    cases: Any,
    feedback: Feedback,
    queries: Any = None,
    objectives: Mapping[str, Any] | None = None,
    *,
    searching: bool = True,
) -> pd.Series:
    """What `Measure.evaluate` returns. `objectives` are those of `mean_errors`.

    Without `searching`, the figure that takes a search of the tables is left out.
    """
    parts = parts_of(feedback.to_frame()) if isinstance(feedback, Feedback) else None
    if parts is None or not parts.has_pairs:
        return mean_errors(formula, cases, feedback, queries, objectives)
    found: dict[str, float] = {}
    if parts.lists.any():
        found |= mean_errors(formula, cases, feedback.only_lists(), queries, objectives).to_dict()
    if parts.matches.any():
        found |= match_figures(scored_matches(formula, cases, feedback, queries))
        if searching and formula.calibration:
            found["search_precision"] = search_precision(formula, cases, feedback, queries)
    if parts.ratings.any():
        ratings = scored_ratings(formula, cases, feedback, queries)
        found["wrong_rated_pairs"] = wrong_rated_pairs(ratings)
    return pd.Series(found, dtype=float, name="figure")


def search_precision(formula: Formula, cases: Any, feedback: Feedback, queries: Any) -> float:
    """What to expect of matching the whole tables, whose look-alikes the marked pairs may lack."""
    cases, queries = tables(cases, queries)
    marked = matches_of(feedback, formula.schema, cases, queries)
    return LookAlikes(formula, marked, cases, queries).precision() if marked else np.nan


def scored_ratings(formula: Formula, cases: Any, feedback: Feedback, queries: Any) -> pd.DataFrame:
    """The feedback's rows that are ratings, each with its `agreement`."""
    rows = feedback.to_frame()
    return _scored(formula, cases, rows[parts_of(rows).ratings], queries)


def scored_matches(formula: Formula, cases: Any, feedback: Feedback, queries: Any) -> pd.DataFrame:
    """The same for matches, also with the `probability` and whether the pair is `taken` for one.

    Those two need a calibration.
    """
    rows = feedback.to_frame()
    rows = _scored(formula, cases, rows[parts_of(rows).matches], queries)
    rows = rows.assign(match=rows["utility"] == 1)
    if formula.calibration is None:
        return rows
    sides = (cases, None) if queries is None else (queries, cases)
    pairs = Rows(rows["query_row"].to_numpy(), rows["case_row"].to_numpy())
    probability = Linkage(formula, *sides).probabilities(pairs)
    return rows.assign(probability=probability, taken=probability >= formula.calibration.threshold)


def _scored(formula: Formula, cases: Any, rows: pd.DataFrame, queries: Any) -> pd.DataFrame:
    cases, queries = tables(cases, queries)
    pairs = Pairs.of(rows, cases, queries)
    schema = formula.schema
    met = pairs_that_meet(schema, queries, cases, pairs.query_rows, pairs.case_rows)
    agreement = met * agreements(formula, *pairs.encoded(schema, cases, queries))
    return rows.assign(query_row=pairs.query_rows, case_row=pairs.case_rows, agreement=agreement)


def match_figures(scored: pd.DataFrame) -> dict[str, float]:
    """From `scored_matches`. A figure that these pairs cannot give is NaN."""
    same = scored["match"].to_numpy()
    weight = scored["weight"].to_numpy()
    order = scored["probability" if "probability" in scored else "agreement"].to_numpy()
    found, taken = counts_above(order, same, weight)
    with np.errstate(invalid="ignore"):
        ranked = {"average_precision": np.diff(found, prepend=0) @ (found / taken) / found[-1]}
        if "probability" not in scored:
            return ranked
        n_taken, n_right = weight @ scored["taken"], weight @ (scored["taken"] & same)
        bands = reliability(scored)
        gaps = (bands["probability"] - bands["matching"]).abs()
        return {
            "precision": n_right / n_taken,
            "recall": n_right / found[-1],
            "f1": 2 * n_right / (n_taken + found[-1]),
            **ranked,
            "calibration_error": np.average(gaps, weights=bands["weight"]),
            "brier_score": np.average((order - same) ** 2, weights=weight),
        }


def counts_above(scores: np.ndarray, same: np.ndarray, weight: np.ndarray) -> list[np.ndarray]:
    """For each distinct score from the highest down, the matches and the pairs that reach it."""
    step = np.unique(-scores, return_inverse=True)[1]
    return [np.cumsum(np.bincount(step, counts)) for counts in (weight * same, weight)]


def reliability(scored: pd.DataFrame) -> pd.DataFrame:
    """By band of probability: its `pairs`, their mean `probability`, and the share `matching`."""
    band = np.searchsorted(_BANDS[1:-1], scored["probability"], side="right")
    weighted = scored[["probability", "match"]].mul(scored["weight"], axis=0)
    sums = weighted.assign(weight=scored["weight"], pairs=1).groupby(band).sum()
    return pd.DataFrame(
        {
            "low": _BANDS[sums.index],
            "high": _BANDS[sums.index + 1],
            "pairs": sums["pairs"],
            "weight": sums["weight"],
            "probability": sums["probability"] / sums["weight"],
            "matching": sums["match"] / sums["weight"],
        }
    )


def wrong_rated_pairs(scored: pd.DataFrame) -> float:
    """Of any two ratings that differ, the share that is ordered wrongly. A tie is half wrong."""

    def untied(column: str) -> float:
        counts = scored[column].value_counts().to_numpy(float)
        return counts.sum() ** 2 - (counts**2).sum()

    if not untied("agreement"):
        return 0.5
    from scipy.stats import kendalltau  # slow to import, and only ratings need it

    tau = kendalltau(scored["utility"], scored["agreement"]).statistic
    return float(1 - tau * np.sqrt(untied("agreement") / untied("utility"))) / 2
