"""The three sorts of evidence in feedback: ordered lists, matches, and ratings on one scale."""

from typing import NamedTuple

import numpy as np
import pandas as pd

_FEWEST_RATINGS = 4


class Parts(NamedTuple):
    """For each row of a `Feedback`, whether it is evidence of this sort. Some rows are of none."""

    lists: np.ndarray
    matches: np.ndarray
    ratings: np.ndarray

    @property
    def has_pairs(self) -> bool:
        """Whether any pair is judged by itself, and not against others for its query."""
        return bool(self.matches.any() or self.ratings.any())


def parts_of(rows: pd.DataFrame) -> Parts:
    """Sort the rows of `Feedback.to_frame`.

    A rating is a utility that is alone in its list, so that it can only be compared with those of
    other queries. Where such lists are the rule, a list whose cases all tie holds ratings too.
    """
    by_list = rows.groupby("list")
    weighed = (rows["weight"] > 0).to_numpy()
    marked = rows["match"].notna().to_numpy() if "match" in rows else np.zeros(len(rows), bool)
    ordered = (by_list["utility"].transform("nunique") > 1).to_numpy() & ~marked
    tied = ~ordered & ~marked & weighed
    if "position" in rows:  # whether a case was picked also depends on where it was shown
        tied &= rows["position"].isna().to_numpy()
    alone = tied & (by_list["utility"].transform("size") == 1).to_numpy()
    rated = tied if alone.sum() > rows["list"][tied & ~alone].nunique() else alone
    are_ratings = alone.sum() >= _FEWEST_RATINGS and rows["utility"][alone].nunique() > 1
    return Parts(
        lists=ordered & (by_list["weight"].transform("sum") > 0).to_numpy(),
        matches=marked & weighed,
        ratings=rated & are_ratings,
    )
