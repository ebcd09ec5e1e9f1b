"""A case base with solutions, in which rows that are alike in every attribute make one case."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from simlearn.cases.schema import Encoded

_ROWS_THAT_TELL = 20  # that a whole table was given several times over
_BY_CHANCE, _DISAGREEMENT, _MANY_VALUES = 0.1, 0.1, 0.25


class Merged(NamedTuple):
    """Distinct cases, in an order that depends on their values alone and looks random.

    So a sorted table learns as a shuffled one does, a repeated row counts as a weight does, and
    no row can predict itself through a copy.
    """

    columns: Encoded
    weight: np.ndarray  # (cases,) the sum over each one's rows
    group: np.ndarray | None  # (cases,)
    of_row: np.ndarray  # (rows,) each row's case
    row_weight: np.ndarray

    @classmethod
    def of(cls, rows: Encoded, weight: np.ndarray, groups: np.ndarray | None = None) -> Self:
        keys = [column.values + 0.0 for column in rows]  # adding 0 turns −0 into 0
        keys += [] if groups is None else [groups.astype(float)]
        hashes = pd.util.hash_pandas_object(pd.DataFrame(np.column_stack(keys)), index=False)
        _, first, of_row = np.unique(hashes.to_numpy(), return_index=True, return_inverse=True)
        group = None if groups is None else groups[first]
        return cls(take(rows, first), np.bincount(of_row, weight), group, of_row, weight)

    @property
    def groups(self) -> np.ndarray:
        """Without stated groups, each case is one."""
        return np.arange(len(self.weight)) if self.group is None else self.group

    @property
    def first_rows(self) -> np.ndarray:
        return np.unique(self.of_row, return_index=True)[1]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """From `(outputs, rows)` to each case's weighted mean, `(outputs, cases)`."""
        sums = [np.bincount(self.of_row, self.row_weight * output) for output in values]
        return np.array(sums) / self.weight

    def observations(self, y: np.ndarray, solutions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weight of one observation of each row, and whether each case has several.

        Equal rows are separate observations if chance would make so many equal, or if equal rows
        often disagree. Otherwise they are copies. A whole weight is that many rows.
        """
        whole = not (self.row_weight % 1).any()
        unit = np.ones(len(y)) if whole else self.row_weight
        distinct = pd.Series(self.row_weight / unit).groupby([self.of_row, y]).sum().clip(0, 2**53)
        repeats = np.gcd.reduce(distinct.astype(int)) if len(distinct) >= _ROWS_THAT_TELL else 1
        counts = np.bincount(self.of_row, self.row_weight / unit) / repeats
        separate = counts > 1
        if not separate.any():
            return unit, separate
        within = (solutions - self.mean(solutions)[:, self.of_row])[:, separate[self.of_row]]
        if (within**2).mean() <= _DISAGREEMENT * solutions.var(axis=1).mean():
            expected = np.full(len(counts), counts.sum())
            for column in self.columns:
                value = pd.factorize(column.values, use_na_sentinel=False)[0]
                sharing = np.bincount(value, counts)[value]
                # Where most values occur once, a case's own rows do not make its value likely.
                is_open = value.max() > _MANY_VALUES * counts.sum()
                expected *= (sharing - counts * is_open) / counts.sum()
            separate &= expected >= _BY_CHANCE * (counts - 1)
        return unit * np.where(separate[self.of_row], repeats, 1), separate

    def rows_of(self, cases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every row of these cases: the place of its case among them, and the row itself."""
        sizes = np.bincount(self.of_row)
        place = np.repeat(np.arange(len(cases)), sizes[cases])
        within = np.arange(len(place)) - np.searchsorted(place, place)
        starts = np.cumsum(sizes) - sizes
        return place, np.argsort(self.of_row, kind="stable")[starts[cases][place] + within]


def take(columns: Encoded, rows: np.ndarray | slice) -> Encoded:
    return [column[rows] for column in columns]
