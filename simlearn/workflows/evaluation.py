"""How well a saved measure agrees with feedback, or a saved model with solved cases."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from simlearn.exchange.knowledge import read_knowledge
from simlearn.feedback.parts import parts_of
from simlearn.fitness.evaluation import errors_by_list
from simlearn.fitness.pair_evaluation import scored_matches, scored_ratings
from simlearn.learning.baseline import baselines
from simlearn.learning.pair_quality import has_both_answers
from simlearn.learning.review import ABOUT_CLICKS, review_of
from simlearn.learning.task import seeds_of
from simlearn.loading.known_columns import KnownColumns
from simlearn.loading.notices import Notices
from simlearn.loading.tables import FeedbackSource, Judged, load_judged
from simlearn.measure.measure import Measure
from simlearn.tables.reading import Reading
from simlearn.workflows.model_files import load_model, load_solved_cases


def evaluate_on_feedback(
    measure_path: Path,
    cases_path: Path,
    feedback: FeedbackSource,
    queries_path: Path | None,
    reading: Reading,
    notices: Notices,
    *,
    by_list: bool = False,
    by_judge: bool = False,
    knowledge: Path | None = None,
    seeds: Sequence[Path] = (),
) -> pd.DataFrame:
    """The errors of the measure and of its baselines, or else each list's or judge's."""
    measure = Measure.load(measure_path)
    known = KnownColumns.of_measure(measure)
    judged = load_judged(cases_path, feedback, queries_path, reading, known, notices)
    has_clicks = "position" in judged.feedback.to_frame()
    if has_clicks or by_list or by_judge:
        review = review_of(measure, *judged)
    if has_clicks:
        notices.add_all([ABOUT_CLICKS, *(f"Warning: {reason}" for reason in review.confounding)])
    if by_judge:
        if review.judges.empty:
            raise ValueError("no list in the feedback names its judge; add a column `judge`")
        return review.judges
    parts = parts_of(judged.feedback.to_frame())
    if by_list and parts.has_pairs and not parts.lists.any():
        return _by_pair(measure, judged)
    if by_list:
        beside = ["judge", "careless"] if len(review.judges) else ["careless"]
        errors = errors_by_list(measure, judged.cases, judged.feedback.only_lists(), judged.queries)
        errors = errors.join(review.lists[beside])
        return errors.sort_values("index_error", ascending=False, kind="stable")
    cases, lists, queries = judged
    errors = {}
    for one in baselines(measure, cases, queries, read_knowledge(knowledge), seeds_of(seeds)):
        rival = one.measure
        widened = one.widened(cases)
        if rival.calibration is None and has_both_answers(lists):
            notices.add(f"The threshold of {one.title} is chosen on these pairs, which flatters it")
            rival = rival.calibrated(widened, lists, queries)
        errors[one.name] = rival.evaluate(widened, lists, queries)
    errors["measure"] = measure.evaluate(*judged)
    table = pd.concat(errors, axis=1, sort=False)
    return table.rename_axis("figure" if parts.matches.any() else "error")


def _by_pair(measure: Measure, judged: Judged) -> pd.DataFrame:
    """Matches or else ratings, those that the measure places farthest from their mark first."""
    if not parts_of(judged.feedback.to_frame()).matches.any():
        pairs = scored_ratings(measure, *judged)[["query", "case", "utility", "agreement"]]
        errors = pairs["utility"].rank(pct=True) - pairs["agreement"].rank(pct=True)
    else:
        pairs = scored_matches(measure, *judged)
        score = "agreement" if measure.calibration is None else "probability"
        pairs = pairs[["query", "case", "match", score]]
        errors = pairs[score] - pairs["match"]
    return pairs.assign(error=errors.abs()).sort_values("error", ascending=False, kind="stable")


def evaluate_on_solved_cases(
    model_path: Path,
    cases_path: Path,
    reading: Reading,
    notices: Notices,
    *,
    knowledge: Path | None = None,
    seeds: Sequence[Path] = (),
) -> pd.DataFrame:
    """The errors of the model and of its baseline's vote, on cases that it does not hold."""
    from simlearn.report.predictions import on_unseen_cases  # scikit-learn is slow to import

    if (model := load_model(model_path)) is None:
        Measure.load(model_path)  # a damaged file is the first thing to hear of
        raise ValueError("give the feedback to compare with: --feedback FILE")
    known = read_knowledge(knowledge or model.knowledge)
    baseline = baselines(model.measure_, model.cases_, None, known, seeds_of(seeds))[-1]
    quality = on_unseen_cases(
        model, baseline, load_solved_cases(cases_path, reading, model, notices)
    )
    if quality.n_left_out:
        notices.add(f"Left out, as copies of cases that the model holds: {quality.n_left_out:,}")
    rows = [(one.error, one.baseline.mean, one.learned.mean) for one in quality.comparisons]
    return pd.DataFrame(rows, columns=["error", baseline.name, "model"])
