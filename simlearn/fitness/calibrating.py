"""Choosing a measure's calibration on pairs that are marked as matches or not."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from simlearn.cases.kinds import Text
from simlearn.feedback.feedback import Feedback
from simlearn.fitness.lists import tables
from simlearn.fitness.look_alikes import LookAlikes
from simlearn.fitness.pair_evaluation import counts_above
from simlearn.fitness.pairs import Pairs, matches_of
from simlearn.structure.agreement import agreements, given_shares, sizes_of
from simlearn.structure.calibration import Calibration
from simlearn.structure.formula import Formula

_SPARSEST = 0.01  # the share of the matches that may give less than enough
_LEAST_ENOUGH, _MOST_ENOUGH = 0.1, 0.5
_DIGITS = 6
_ABOVE = 1.01  # the threshold, over the probability of records that agree in nothing
_MOST_PAIRS = 200_000
_DOUBTFUL_ODDS = np.linspace(-4, 4, 9)  # logarithms
_PAIRS_OF_A_SEED = 30  # doubtful ones, which its calibration is worth
_REFUTING = 2.0  # nats by which the marks are likelier without it


def calibration_for(
    formula: Formula, cases: pd.DataFrame, feedback: Feedback, queries: pd.DataFrame | None
) -> Calibration:
    """What `Measure.calibrated` adds."""
    cases, queries = tables(cases, queries)
    matches = isinstance(feedback, Feedback) and matches_of(
        feedback, formula.schema, cases, queries
    )
    if not matches:
        raise ValueError("a calibration needs feedback from Feedback.from_matches")
    check_both_answers(matches)
    return calibration_of(formula, matches, cases, queries)[0]


def check_both_answers(matches: Pairs) -> None:
    if matches.utility.all():
        raise ValueError(
            "every pair is marked as a match; add pairs that are not, best of all near misses"
        )
    if not matches.utility.any():
        raise ValueError("no pair is marked as a match, so there is nothing to tell apart")


def calibration_of(
    formula: Formula,
    marked: Pairs,
    cases: pd.DataFrame,
    queries: pd.DataFrame,
    by_fold: Sequence[Formula] = (),
    seed: Formula | None = None,
) -> tuple[Calibration, Pairs]:
    """On the marked pairs and the look-alikes that the whole tables add, which are returned too.

    `by_fold` has, for each fold of the pairs, a formula like this one that did not learn from it.
    The calibration of a `seed` is the prior, unless the marks refute it.
    """
    calibration = _on_pairs(formula, marked, cases, queries, by_fold, seed)
    first = Formula(formula.schema, formula.genes, formula.structure, calibration)
    if alike := LookAlikes(first, marked, cases, queries).pairs:
        calibration = _on_pairs(formula, marked + alike, cases, queries, by_fold, seed)
    return calibration, alike


def _on_pairs(
    formula: Formula,
    matches: Pairs,
    case_table: pd.DataFrame,
    query_table: pd.DataFrame,
    by_fold: Sequence[Formula],
    seed: Formula | None,
) -> Calibration:
    """Fit the probability, and take the threshold that gives the best F1."""
    if len(matches) > _MOST_PAIRS:
        # Fewer of the common answer, which weigh more, keep the share of matches.
        whole = np.bincount(matches.levels(), matches.weight)
        matches = matches.sample(_MOST_PAIRS, np.random.default_rng(0))
        factors = whole / np.bincount(matches.levels(), matches.weight)
        matches = replace(matches, weight=matches.weight * factors[matches.levels()])
    queries, cases = matches.encoded(formula.schema, case_table, query_table)
    agreement = own = agreements(formula, queries, cases)
    for fold, other in enumerate(by_fold):
        held_back = _on_scale_of(own, agreements(other, queries, cases))
        agreement = np.where(matches.fold == fold, held_back, agreement)
    same = matches.utility == 1
    usual_sizes = {}
    for a, attribute in enumerate(formula.schema.attributes):
        sizes = np.minimum(sizes_of(attribute, queries[a]), sizes_of(attribute, cases[a]))[same]
        if isinstance(attribute, Text) and sizes.any():
            usual_sizes[str(attribute.name)] = float(np.median(sizes[sizes > 0]))
    most_enough = _MOST_ENOUGH
    line = _logistic_fit(agreement, _platts_targets(same, matches.weight), matches.weight)
    if seed and seed.calibration:
        schema = seed.schema.knowing(query_table.columns)
        by_seed = agreements(seed, *matches.encoded(schema, case_table, query_table))
        marks = agreement, same, matches.weight
        remembered = _pairs_standing_for(seed.calibration, by_seed, own)
        informed = _logistic_fit(*map(np.append, marks, remembered))
        if _surprise(informed, *marks) < _surprise(line, *marks) + _REFUTING:
            line = informed
            sizes = seed.calibration.usual_sizes
            usual_sizes = {name: sizes.get(name, own) for name, own in usual_sizes.items()}
            most_enough = seed.calibration.enough
    intercept, slope = line
    given = given_shares(formula, usual_sizes, queries, cases)
    enough = np.clip(np.quantile(given[same], _SPARSEST), _LEAST_ENOUGH, most_enough)
    calibration = Calibration(
        intercept=round(intercept, _DIGITS),
        slope=round(slope, _DIGITS),
        threshold=0.5,
        enough=round(float(enough), 2),
        usual_sizes=usual_sizes,
    )
    probability = calibration.probabilities(agreement, given)
    # A pair raises the expected F1 just if its probability is over half of it. That half varies
    # far less between samples than the place of the best cut does.
    threshold = _best_f1(probability, same, matches.weight) / 2
    # A measure that tells nothing would have its best F1 if every pair matched.
    threshold = np.clip(_ABOVE * expit(intercept), max(threshold, 10.0**-_DIGITS), 1)
    return calibration.model_copy(update={"threshold": float(f"{threshold:.3g}")})


def _on_scale_of(wanted: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each measure is stretched in its own way. Undoing that needs none of the answers."""
    return wanted.mean() + (scores - scores.mean()) * wanted.std() / (scores.std() or 1)


def _platts_targets(same: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """These keep a fit finite where no pair is wrong."""
    return np.where(same, 1 - 1 / (weight[same].sum() + 2), 1 / (weight[~same].sum() + 2))


def _pairs_standing_for(
    calibration: Calibration, old: np.ndarray, new: np.ndarray
) -> list[np.ndarray]:
    """The agreements, targets and weights of doubtful pairs that would give this calibration.

    `old` and `new` are the same pairs' agreements, by its measure and by the one to be calibrated.
    """
    doubtful = ((_DOUBTFUL_ODDS - calibration.intercept) / max(calibration.slope, 1e-6)).clip(0, 1)
    stretch = new.std() / old.std() if old.std() else 1.0
    targets = expit(calibration.intercept + calibration.slope * doubtful)
    weights = np.full(len(doubtful), _PAIRS_OF_A_SEED / len(doubtful))
    return [new.mean() + (doubtful - old.mean()) * stretch, targets, weights]


def _surprise(
    line: tuple[float, float], scores: np.ndarray, same: np.ndarray, weight: np.ndarray
) -> float:
    """Minus the log likelihood of the marks."""
    odds = line[0] + line[1] * scores
    return float(weight @ (np.logaddexp(0, odds) - same * odds))


def _logistic_fit(
    scores: np.ndarray, target: np.ndarray, weight: np.ndarray
) -> tuple[float, float]:
    """The intercept and the slope."""
    centre = scores.mean()
    spread = max(scores.std(), 1e-6)
    inputs = np.column_stack([np.ones(len(scores)), (scores - centre) / spread])

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds = inputs @ line
        value = weight @ (np.logaddexp(0, odds) - target * odds)
        return value, (weight * (expit(odds) - target)) @ inputs

    level, slope = minimize(loss, [0, 0], jac=True, bounds=[(None, None), (0, None)]).x
    return float(level - slope * centre / spread), float(slope / spread)


def _best_f1(probability: np.ndarray, same: np.ndarray, weight: np.ndarray) -> float:
    found, taken = counts_above(probability, same, weight)
    return float(np.max(2 * found / (taken + found[-1])))
