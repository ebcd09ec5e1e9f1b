"""`AnyOf` and `Between` in a file of queries, whose values are typed as any other cell is."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace

import pandas as pd

from simlearn.cases.kinds.vocabulary import distinct_texts
from simlearn.cases.query_values import Several, parse, values_of
from simlearn.tables.reading import Cells
from simlearn.tables.reading.cells import is_text

_ORDERED = ("number", "date", "ordinal", "cyclic", None)
_SINGLE = (*_ORDERED, "symbol", "taxonomy")
_MARKS = r"\||\.\.|^(?:AnyOf|Between)\("


class QueryCells:
    """Takes the cells that name several values apart, and puts their typed values together.

    Parameters
    ----------
    cells : Cells
        The queries.
    kinds : mapping
        Of the columns to look in. None is a kind that is not known.
    cases : DataFrame
        A text that one of them has as its value is never taken apart.
    """

    def __init__(self, cells: Cells, kinds: Mapping[str, str | None], cases: pd.DataFrame) -> None:
        self._cells = cells
        self._found = {
            name: found
            for name, kind in kinds.items()
            if (found := _stated(cells, name, kind, cases))
        }

    def __bool__(self) -> bool:
        return bool(self._found)

    def first_values(self) -> Cells:
        """The queries with one value in each cell."""
        frame = self._cells.frame.copy(deep=False)
        for name, found in self._found.items():
            frame.loc[list(found), name] = [_texts(value)[0] for value in found.values()]
        return replace(self._cells, frame=frame)

    def all_values(self) -> Cells:
        """The columns concerned, with a further row for each value that such a cell names."""
        first = self.first_values().frame[list(self._found)]
        named = [
            (row, {name: text})
            for name, found in self._found.items()
            for row, value in found.items()
            for text in _texts(value)
        ]
        more = pd.DataFrame([cell for _, cell in named], dtype="str")
        rows = [*first.index, *(row for row, _ in named)]
        frame = pd.concat([first, more], ignore_index=True).astype("str")
        place = self._cells.place
        return replace(self._cells, frame=frame, place=lambda n: place(rows[n]), labelled_by=None)

    def joined(self, queries: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
        """From the typed `first_values` and `all_values`."""
        queries = queries.copy(deep=False)
        taken = len(queries)
        for (_, column), found in zip(values.items(), self._found.values(), strict=True):
            cells = column[: len(queries)].tolist()
            for row, value in found.items():
                texts = _texts(value)
                typed = dict(zip(texts, column[taken : taken + len(texts)].tolist(), strict=True))
                taken += len(texts)
                try:
                    cells[self._cells.frame.index.get_loc(row)] = value.map(_looking_up(typed))
                except ValueError as error:
                    raise self._cells.error(row, column.name, str(error)) from None
            queries[column.name] = pd.Series(cells, queries.index, dtype=object)
        return queries


def _stated(cells: Cells, name: str, kind: str | None, cases: pd.DataFrame) -> dict[int, Several]:
    """The cells of one column that name several values, by row."""
    column = cells.frame[name]
    if kind == "ignore" or not is_text(column):
        return {}
    marked = column[column.str.contains(_MARKS)]
    if len(marked) and name in cases and is_text(cases[name]):
        marked = marked[~marked.isin(distinct_texts(cases[name])[1])]
    found = {}
    for row, text in zip(marked.index.tolist(), marked, strict=True):
        try:
            value = parse(text, bars=kind in _SINGLE, ranges=kind in _ORDERED)
        except ValueError as error:
            raise cells.error(row, name, str(error)) from None
        if value is not None:
            found[row] = value
    return found


def _text(value: object) -> str:
    return json.dumps(list(value)) if isinstance(value, list | tuple | set) else str(value)


def _texts(value: Several) -> list[str]:
    return list(map(_text, values_of(value)))


def _looking_up(typed: Mapping[str, object]) -> Callable[[object], object]:
    return lambda value: typed[_text(value)]
