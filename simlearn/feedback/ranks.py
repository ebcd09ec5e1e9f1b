"""Ranks as surveys and programs write them, as utilities."""

import pandas as pd

from simlearn.tables.reading.cells import Cells


def rank_utilities(
    cells: Cells, ranks: pd.Series, lists: pd.Series, first_rank: int | None
) -> pd.Series:
    """Minus the ranks. A gap, or a number below the first rank, comes after all that are ranked.

    `ranks` is named after its column, and `lists` numbers the list of each.
    """
    if first_rank is None:
        first_rank = _first_rank(cells, ranks, lists)
    ranked = ranks > 0 if first_rank == 1 else ranks >= 0
    if ranks.index.is_unique:  # in a grid, a row is one list
        _refuse_restarts(cells, ranks[ranked] + 1 - first_rank, lists[ranked])
    last = ranks.where(ranked).groupby(lists.to_numpy()).transform("max").fillna(0).to_numpy()
    return -ranks.where(ranked, last + 1)


def _first_rank(cells: Cells, ranks: pd.Series, lists: pd.Series) -> int:
    """Whether 0 is the best rank or marks the unranked, where only one of the two fits."""
    if (ranks == -1).any() and ((ranks == -2).any() or not (ranks >= 0).any()):
        problem = (
            "these ranks run below 0; if that means not ranked, set the option first_rank "
            "(--first-rank), and if they are scores, the option column, as in utility=NAME"
        )
        raise cells.error((ranks < 0).idxmax(), ranks.name, problem)
    if not (ranks == 0).any():
        return 1
    keys = lists.to_numpy()
    zeros = (ranks == 0).groupby(keys).sum()
    ones = (ranks == 1)[(ranks > 0).to_numpy()].groupby(keys[ranks > 0]).sum()
    if (zeros == 1).mean() <= 0.5 and (ones == 1).mean() > 0.5:
        return 1
    # One 0 in each list may also be the case that is left over, unless the rows count up from it.
    counted = (ranks >= 0).to_numpy()
    in_order = ranks[counted].groupby(keys[counted])
    if (in_order.first() == 0).all() and not (in_order.diff() < 0).any():
        return 0
    problem = (
        "0 may be the best rank or mean not ranked; set the option first_rank (--first-rank) to "
        "0 if it is the best, or else to 1"
    )
    raise cells.error((ranks == 0).idxmax(), ranks.name, problem)


def _refuse_restarts(cells: Cells, ranks: pd.Series, lists: pd.Series) -> None:
    """Ranks that run 1, 2, 3, 1, 2, 3 are two rankings or three ties: nothing says which."""
    before = ranks.groupby(lists, sort=False).shift(fill_value=0)
    in_step = (ranks == before + 1) | ((ranks == 1) & (before > 2))
    if (restarts := in_step.groupby(lists, sort=False).transform("all") & (ranks <= before)).any():
        problem = (
            "the ranks start again; add a column 'list' that tells the rankings apart, or name "
            "one with the option column, as in list=NAME"
        )
        raise cells.error(restarts.idxmax(), ranks.name, problem)
