"""Each form of feedback file, as rows of a query, a list, a case and a utility."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from simlearn.base.wording import listing
from simlearn.feedback.roles import Roles
from simlearn.tables.reading.cells import Cells, Reading
from simlearn.tables.reading.columns import ColumnReader
from simlearn.tables.reading.labels import label_texts, required_labels
from simlearn.tables.reading.lists import parse_list
from simlearn.tables.reading.text import as_text, tidy

_CHOSEN = dict.fromkeys(("1", "1.0", "true", "yes", "y", "x", "✓", "✔"), 1.0)
_CHOSEN |= dict.fromkeys(("0", "0.0", "false", "no", "n", "-", ""), 0.0)
_FORMS = {"rank": "rankings", "utility": "utilities", "chosen": "choices"}


class FormReader:
    """Reads a feedback table into rows that keep their place in the file as their index.

    Labels are still text. `query_from` and `case_from` name the columns that they came from.
    """

    def __init__(self, cells: Cells, roles: Roles, reading: Reading, with_query: bool) -> None:
        self.cells, self.roles, self.with_query = cells, roles, with_query
        self.columns = ColumnReader(cells, reading)

    def read(self) -> tuple[str, pd.DataFrame]:
        """The name of the form, and its rows."""
        roles = self.roles
        if "better" in roles or "worse" in roles:
            return "preferences", self._preferences()
        judgement = roles.judgement()
        if judgement and "case1" in roles and "query" not in roles:
            return "judged pairs", self._pairs(judgement)
        if judgement and ("case" in roles or len(roles.places()) < 2):
            return _FORMS.get(judgement, "utilities"), self._judged(judgement)
        if roles.places():
            return "rankings", self._ranking_a_row()
        raise ValueError(
            f"{self.cells.source} has the columns {listing(self.cells.frame, 20)}, but feedback "
            "needs query, case and one of rank, utility or chosen; or query, better and worse; or "
            "query and ranking; or case1, case2 and dissimilarity. Other names are mapped with "
            "the option column, as in case=NAME"
        )

    def _rows(self, query: str | None, case: str | None) -> pd.DataFrame:
        """One row for each of the file's, with its labels, list and weight."""
        rows = pd.DataFrame({"list": 0, "weight": 1.0}, self.cells.frame.index)
        for side, name in (("query", query), ("case", case)):
            if name is not None:
                rows[side], rows[f"{side}_from"] = required_labels(self.cells, name), name
        keys = [required_labels(self.cells, name) for name in self.roles.lists]
        if keys:
            rows["list"] = rows.groupby(keys, sort=False).ngroup()
        if "weight" in self.roles:
            name = self.roles["weight"]
            rows["weight"] = self.columns.read(name, "number").astype(float).fillna(1.0)
            if (negative := rows["weight"] < 0).any():
                raise self.cells.error(negative.idxmax(), name, "a weight cannot be negative")
        return rows

    @property
    def _query(self) -> str | None:
        return self.roles["query"] if self.with_query else None

    def _utilities(self, role: str) -> pd.Series:
        name = self.roles[role]
        if role == "chosen":
            texts = label_texts(self.cells.frame[name]).fillna("")
            values = texts.str.lower().map(_CHOSEN)
            if values.hasnans:
                row = values.isna().idxmax()
                raise self.cells.error(row, name, f"{texts[row]!r} is not 1 or 0, yes or no")
            return values
        values = self.columns.read(name, "number").astype(float)
        if values.hasnans:
            problem = f"the {role} is missing; fill it in, or delete the row"
            raise self.cells.error(values.isna().idxmax(), name, problem)
        return -values if role in ("rank", "dissimilarity") else values

    def _judged(self, role: str) -> pd.DataFrame:
        rows = self._rows(self._query, self.roles["case"]).assign(utility=self._utilities(role))
        if role == "rank":
            self._refuse_restarts(rows)
        return rows

    def _refuse_restarts(self, rows: pd.DataFrame) -> None:
        """Ranks that run 1, 2, 3, 1, 2, 3 are two rankings or three ties: nothing says which."""
        keys = [rows[name] for name in ("query", "list") if name in rows]
        ranks = -rows["utility"]
        before = ranks.groupby(keys, sort=False).shift(fill_value=0)
        in_step = ((ranks == before + 1) | ((ranks == 1) & (before > 2))).groupby(keys, sort=False)
        if (restarts := in_step.transform("all") & (ranks <= before)).any():
            problem = "the ranks start again; add a column 'list' that tells the rankings apart"
            raise self.cells.error(restarts.idxmax(), self.roles["rank"], problem)

    def _preferences(self) -> pd.DataFrame:
        better, worse = (self._rows(self._query, self.roles[role]) for role in ("better", "worse"))
        numbers = np.arange(len(better))
        return pd.concat(
            [better.assign(list=numbers, utility=1.0), worse.assign(list=numbers, utility=0.0)]
        )

    def _pairs(self, role: str) -> pd.DataFrame:
        """Each case of a pair is a query for the other, unless the file judges that way too."""
        one, other = self.roles["case1"], self.roles["case2"]
        rows = pd.concat([self._rows(one, other), self._rows(other, one)])
        rows["utility"] = np.tile(self._utilities(role), 2)
        mirrored = np.arange(len(rows)) >= len(rows) // 2
        stated = mirrored & rows.duplicated(["list", "query", "case"])
        return rows[~stated & (rows["query"] != rows["case"])]

    def _ranking_a_row(self) -> pd.DataFrame:
        places = self.roles.places()
        lists = self._rows(self._query, None).assign(list=np.arange(len(self.cells.frame)))
        ranked = []
        for name, place in places.items():
            for row, cell in self.cells.frame[name].dropna().items():
                cases = _ranked_in(cell) if len(places) == 1 else [(place, cell)]
                ranked += [(row, tidy(as_text(case) or ""), name, -rank) for rank, case in cases]
        rows = pd.DataFrame(ranked, columns=["row", "case", "case_from", "utility"])
        rows = rows[rows["case"] != ""].astype({"case": "str", "utility": float})
        return rows.set_index("row").sort_index(kind="stable").join(lists)


def _ranked_in(cell: object) -> Iterator[tuple[int, object]]:
    """The cases in one cell, with their ranks: `[7, [2, 9]]`, `7 > 2 = 9`, `7; 2; 9` or `7 2 9`."""
    if (items := parse_list(cell)) is None or (isinstance(cell, str) and re.search(r"\b0\d", cell)):
        text = (as_text(cell) or "").strip("[]")
        separator = next((mark for mark in ">;|," if mark in text), None)
        parts = [part.strip(" '\"") for part in text.split(separator)]
        items = [part.split("=") if separator == ">" else part for part in parts]
    for rank, item in enumerate(items, 1):
        yield from ((rank, case) for case in (item if isinstance(item, list) else [item]))
