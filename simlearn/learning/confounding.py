"""Whether a click log can tell a case's position from its quality."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from simlearn.fitness.attention import features_of
from simlearn.fitness.evaluation import ScoredLists
from simlearn.fitness.lists import Lists

_MOST_PAIRS, _MOST_COLUMNS, _FEWEST_LISTS = 50_000, 40, 8
_FOLLOWS, _UNRELATED = 0.7, 0.3  # correlations of a list's order with a score
_SHUFFLED_SHARE, _SHUFFLED_CLICKS = 0.04, 200  # so much of a log in other orders settles it
_MOST_DOUBT = 0.3  # the standard error, in log odds, of what a usual difference in a score is worth
_NEGLIGIBLE = 1e-3  # a spread within the lists, against the widest
_ADVICE = "so the log cannot tell position from quality; show some of the lists in random order"


def confounding(scored: ScoredLists) -> Iterator[str]:
    """The reason why not, if there is one."""
    if scored.lists.are_clicks.sum() < _FEWEST_LISTS:
        return
    rng = np.random.default_rng(0)
    whole = scored.lists.only(scored.lists.are_clicks)
    lists = whole.sample(_MOST_PAIRS, rng)
    clicks = np.add.reduceat(lists.utility, lists.starts[:-1]) * len(whole) / len(lists)
    of_list = np.arange(len(lists)).repeat(lists.sizes)

    def centred(values: np.ndarray) -> np.ndarray:
        return values - pd.DataFrame(values).groupby(of_list).transform("mean").to_numpy()

    def agreement(score: np.ndarray) -> np.ndarray:
        """Each list's correlation of its order with a centred score."""
        both, one, other = (np.bincount(of_list, x) for x in (score * rank, score**2, rank**2))
        return both / (np.sqrt(one * other) + 1e-12)

    rank = pd.Series(lists.position).groupby(of_list).rank(pct=True).fillna(0.5).to_numpy()
    rank = -centred(rank[:, None])[:, 0]
    any_case = rng.permutation(len(rank))
    shown, possible = _scores(scored, lists, rank, any_case)
    shown = centred(shown)
    following = agreement(shown[:, 0])
    following *= np.sign(following.mean())
    shuffled = following < _UNRELATED
    settled = shuffled.mean() >= _SHUFFLED_SHARE and clicks[shuffled].sum() >= _SHUFFLED_CLICKS
    if following.mean() > _FOLLOWS and not settled:
        yield f"the cases were shown in nearly the learned measure's own order, {_ADVICE}"
        return
    # The order may follow something that the measure has left to the positions to explain.
    of_order = np.linalg.lstsq(shown, rank, rcond=_NEGLIGIBLE)[0]
    score = shown @ of_order
    if agreement(score).mean() > _FOLLOWS:
        beside_place = score - pd.Series(score).groupby(lists.place).transform("mean").to_numpy()
        information = clicks.sum() * np.var(centred(beside_place[:, None]))
        if np.std(possible @ of_order) > _MOST_DOUBT * np.sqrt(information):
            yield f"the cases that are alike were always shown at much the same position, {_ADVICE}"


def _scores(
    scored: ScoredLists, lists: Lists, rank: np.ndarray, any_case: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What an order could follow, for the pairs shown and for their queries with `any_case`.

    First the similarity, then local ones, the cases' own numbers, and their usual ranks.
    """
    query_rows, case_rows = lists.pairs
    numbers = scored.cases.select_dtypes("number").iloc[:, :_MOST_COLUMNS].astype(float)
    numbers = numbers.rank(pct=True).fillna(0.5).to_numpy()[case_rows]
    elsewhere = np.bincount(case_rows, rank)[case_rows] - rank
    usual_rank = elsewhere / np.maximum(np.bincount(case_rows)[case_rows] - 1, 1)
    own = np.column_stack([numbers, usual_rank])

    def of(pairs: np.ndarray) -> np.ndarray:
        rows = query_rows, case_rows[pairs]
        return np.hstack(
            [features_of(scored.formula, scored.asked, scored.offered, rows), own[pairs]]
        )

    return of(np.arange(len(rank))), of(any_case)
