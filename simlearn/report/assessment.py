"""How good a measure is on queries that it has not learned from, and how that was found."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import FEWEST_GROUPS
from simlearn.fitness.pair_evaluation import scored_matches
from simlearn.learning.baseline import Baseline
from simlearn.learning.comparison import Quality
from simlearn.learning.validation import Validation
from simlearn.report.relearning import Relearning

ERROR_NAMES = {
    "wrong_pairs": "Pairs of cases in the wrong order",
    "index_error": "The same, counting most where it matters (index error)",
    "top_k": "The teacher's best three, missing from the top three",
    "ndcg": "Usefulness lost down the list (1 − nDCG)",
    "wrong_decisions": "Pairs wrongly taken for matches, or for none",
    "brier_score": "The squared error of the probability (Brier score)",
    "wrong_rated_pairs": "Two rated pairs in the wrong order",
}


class Assessment(NamedTuple):
    """`method` says in paragraphs how the `quality` was found, or why there is none.

    `telltale_error` is the measure's error on its own feedback, if that is too large for it to
    have been learned in the way of the `relearned` measures.
    """

    method: list[str]
    quality: Quality | None = None
    relearned: bool = False
    telltale_error: float | None = None


def on_held_back(validation: Validation, feedback: Feedback, held_back: Feedback) -> Assessment:
    quality = validation.on_unseen(feedback, held_back)
    method = (
        "This very measure was judged on separate feedback, about queries that are not in the "
        "feedback that it learned from."
    )
    if quality.n_left_out:
        method += f" Left out for being in both: {quality.n_left_out:,}."
    return Assessment([method], quality)


def by_relearning(
    relearning: Relearning,
    baseline: Baseline,
    cases: pd.DataFrame,
    feedback: Feedback,
    queries: pd.DataFrame | None,
    own_error: float | None,
) -> Assessment:
    """By cross-validation. `own_error` is the measure's share of wrong pairs in the lists."""
    if not relearning.folds:
        return Assessment(["No queries were held back, so there is no fair figure."])
    measure = relearning.measure
    validation = Validation(measure, baseline, cases, queries)
    splitter = validation.splitter(feedback)
    is_enough = splitter.n_groups >= FEWEST_GROUPS
    folds = splitter.folds(relearning.folds, relearning.rng) if is_enough else []
    if not folds:
        method = (
            f"It takes feedback about at least {FEWEST_GROUPS} distinct queries to hold some "
            "back, so there is no fair figure yet."
        )
        return Assessment([method])
    progress = tqdm(folds, "Holding queries back", unit="fold", disable=not relearning.verbose)
    quality = validation.by_relearning(relearning.learner(cases), splitter, progress)
    main = quality.comparisons[0]
    if main.error == "wrong_decisions" and measure.calibration:
        pairs = scored_matches(measure, cases, feedback, queries)
        own_error = np.average(pairs["taken"] != pairs["match"], weights=pairs["weight"])
    elif main.error != "wrong_pairs":
        own_error = None
    is_telltale = own_error is not None and own_error > main.learned.high
    method = (
        "The measure on this page may have learned from all the feedback, so none of it can test "
        f"the measure fairly. Instead the queries were divided into {len(folds)} parts, and each "
        "in turn was put to a measure learned afresh from the others, with "
        f"{relearning.settings_in_words(baseline)}. Those measures had less to learn from, so one "
        "that is learned the same way from everything tends to do a little better."
    )
    telltale_error = own_error if is_telltale else None
    return Assessment([method], quality, relearned=True, telltale_error=telltale_error)
