"""Each form of feedback file, as rows of a query, a list, a case and a utility."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from simlearn.base.wording import listing
from simlearn.feedback.ranks import rank_utilities
from simlearn.feedback.roles import Roles, case_number
from simlearn.feedback.rows import are_choices, are_matches
from simlearn.feedback.unused import TRUTHS
from simlearn.tables.reading.cells import Reading
from simlearn.tables.reading.columns import ColumnReader
from simlearn.tables.reading.labels import label_texts, required_labels, typed_labels
from simlearn.tables.reading.lists import parse_list
from simlearn.tables.reading.text import as_text, tidy

Grid = Literal["cases", "ranks", "utilities"]
_FORMS = {"rank": "rankings", "utility": "utilities", "chosen": "choices", "match": "matches"}


@dataclass(frozen=True)
class FormOptions:
    """What settles the form where the columns do not; `read_feedback` describes the options."""

    favourite_as_query: bool = False
    grid: Grid | None = None
    first_rank: int | None = None

    def __post_init__(self) -> None:
        if self.grid not in (None, *get_args(Grid)):
            raise ValueError(f"grid must be one of {listing(get_args(Grid))}, not {self.grid!r}")
        if self.first_rank not in (None, 0, 1):
            raise ValueError(f"first_rank must be 0 or 1, not {self.first_rank!r}")


class FormReader:
    """Reads a feedback table into rows that keep their place in the file as their index.

    Labels are still text. `query_from` and `case_from` name the columns that they came from.
    """

    def __init__(self, roles: Roles, reading: Reading, options: FormOptions) -> None:
        self.cells = roles.cells
        self.roles = roles
        self.reading = reading
        self.options = options

    def read(self) -> tuple[str, pd.DataFrame]:
        """The name of the form, and its rows."""
        roles = self.roles
        if self.options.grid in ("ranks", "utilities"):
            return f"a grid of {self.options.grid}", self._case_a_column()
        if "better" in roles or "worse" in roles:
            return "preferences", self._preferences()
        outcome = roles.outcome()
        if outcome and "case1" in roles and "query" not in roles:
            if outcome == "match" or self._holds_yes_and_no(outcome):
                rows = self._judged(outcome, roles.take("case1"), roles.take("case2"))
                return "matches", _as_matches(rows, outcome)
            return "judged pairs", self._pairs(outcome)
        if outcome and ("case" in roles or len(roles.places()) < 2):
            rows = self._judged(outcome, self._query(), roles.take("case"))
            alone = ~rows["list"].duplicated(keep=False)
            is_plain = not ("list" in roles or "position" in rows or "match" in rows)
            if is_plain and alone.mean() > 0.5 and self._holds_yes_and_no(outcome):
                return "matches", _as_matches(rows, outcome)
            return _FORMS.get(outcome, "utilities"), rows
        if roles.places():
            return "rankings", self._ranking_a_row()
        raise ValueError(
            f"{self.cells.source} has the columns {listing(self.cells.frame, 20)}, but feedback "
            "needs query, case and one of rank, utility, chosen or match; or query, better and "
            "worse; or query and ranking; or case1, case2 and dissimilarity. Other names are "
            "mapped with the option column, as in case=NAME. With a column for each case, set "
            "the option grid to ranks or utilities"
        )

    def pairs(self) -> pd.DataFrame:
        """Just the two labels of each row."""
        are_alike = "case1" in self.roles and "query" not in self.roles
        names = map(self.roles.take, ("case1", "case2") if are_alike else ("query", "case"))
        return pd.DataFrame(self._labels(*names))

    def _labels(self, query: str | None, case: str | None) -> dict[str, pd.Series | str]:
        columns: dict[str, pd.Series | str] = {}
        for side, name in (("query", query), ("case", case)):
            if name is not None:
                columns |= {side: required_labels(self.cells, name), f"{side}_from": name}
        return columns

    def _holds_yes_and_no(self, outcome: str) -> bool:
        """Whether a column that could hold any number has just 0 and 1."""
        if outcome not in ("utility", "similarity", "dissimilarity"):
            return False
        return set(self._numbers(self.roles[outcome])) == {0, 1}

    def _query(self) -> str | None:
        return None if self.options.favourite_as_query else self.roles.take("query")

    def _rows(self, query: str | None, case: str | None) -> pd.DataFrame:
        """One row for each of the file's, with its labels, list, judge and weight."""
        rows = pd.DataFrame({"list": 0, "weight": 1.0}, self.cells.frame.index)
        rows = rows.assign(**self._labels(query, case))
        keys = [required_labels(self.cells, name) for name in self.roles.take_all("list")]
        if judges := self.roles.take_all("judge"):
            rows["judge"] = self._judges(judges[0], [rows.get("query", rows["list"]), *keys])
            keys += [label_texts(self.cells.frame[name]) for name in judges]
            self.roles.played.update(dict.fromkeys(judges[1:], "list"))
        if keys:
            rows["list"] = rows.groupby(keys, sort=False, dropna=False).ngroup()
        if "weight" in self.roles:
            name = self.roles.take("weight")
            rows["weight"] = self._numbers(name).fillna(1.0)
            if (negative := rows["weight"] < 0).any():
                raise self.cells.error(negative.idxmax(), name, "a weight cannot be negative")
        return rows

    def _judges(self, name: str, lists: list[pd.Series]) -> pd.Series:
        """A whole list may lack its judge. A single gap would split the list that it is in."""
        texts = label_texts(self.cells.frame[name])
        if (gaps := texts.isna() & texts.notna().groupby(lists).transform("any")).any():
            raise self.cells.error(gaps.idxmax(), name, "the judge is missing; fill it in")
        return typed_labels(texts.dropna()).astype(object)

    def _numbers(self, name: str) -> pd.Series:
        return ColumnReader(self.cells, self.reading).read(name, "number").astype(float)

    def _truths(self, name: str) -> pd.Series:
        """A column as 1 and 0, with its gaps."""
        texts = label_texts(self.cells.frame[name])
        truths = texts.str.lower().map(TRUTHS).astype(float)
        if (wrong := truths.isna() & texts.notna()).any():
            row = wrong.idxmax()
            problem = (
                f"{texts[row]!r} is not 1 or 0, yes or no; if the column has another role, name "
                f"it with the option column, as in utility={name} or ignore={name}"
            )
            raise self.cells.error(row, name, problem)
        return truths

    def _filled(self, values: pd.Series, what: str) -> pd.Series:
        if values.hasnans:
            problem = f"the {what} is missing; fill it in, or delete the row"
            raise self.cells.error(values.isna().idxmax(), values.name, problem)
        return values

    def _utilities(self, outcome: str, lists: pd.Series) -> pd.Series:
        name = self.roles.take(outcome)
        if outcome == "chosen":
            return self._truths(name).fillna(0.0)
        if outcome == "match":
            return self._filled(self._truths(name), outcome)
        values = self._filled(self._numbers(name), outcome)
        if outcome == "rank":
            return rank_utilities(self.cells, values, lists, self.options.first_rank)
        return -values if outcome == "dissimilarity" else values

    def _judged(self, outcome: str, query: str | None, case: str) -> pd.DataFrame:
        if "available" in self.roles:
            self._leave_out_unavailable(outcome)
        rows = _with_list_numbers(self._rows(query, case))
        rows["utility"] = self._utilities(outcome, rows["list"])
        if outcome == "match":
            rows["match"] = rows["utility"]
        elif outcome == "utility" and self.roles.is_named("match"):
            marks = label_texts(self.cells.frame[self.roles["match"]]).str.lower()
            if are_matches(rows["utility"], marks := marks.map(TRUTHS)) and marks.count():
                rows["match"] = self._truths(self.roles.take("match"))
        shown = outcome == "chosen" or (outcome == "utility" and self.roles.is_named("position"))
        if (shown and "position" in self.roles) or "position" in self.roles.mapped:
            places = self._numbers(self.roles["position"])
            if are_choices(rows["utility"], places):
                rows["position"] = self._positions(places, self.roles.take("position"))
        return rows

    def _leave_out_unavailable(self, outcome: str) -> None:
        name = self.roles.take("available")
        available = self._truths(name)
        # A gap means "no" among ticks, but nothing certain beside a written "no".
        available = self._filled(available, "availability") if (available == 0).any() else available
        available = available == 1
        if outcome == "chosen":
            picked = self._truths(self.roles[outcome]) == 1
            if (wrong := picked & ~available).any():
                raise self.cells.error(wrong.idxmax(), name, "the case is chosen but not available")
        if not available.any():
            raise ValueError(f"{self.cells.source}: no case is available, by the column {name!r}")
        self.cells = replace(self.cells, frame=self.cells.frame[available])

    def _positions(self, places: pd.Series, name: str) -> pd.Series:
        """The places at which the cases were shown, from 1, though many logs count from 0."""
        if (wrong := (places < 0) | (places % 1 > 0)).any():
            problem = (
                f"{places[wrong].iloc[0]:g} is not a place at which a case is shown; leave the "
                f"cell empty, or the column out with the option column, as in ignore={name}"
            )
            raise self.cells.error(wrong.idxmax(), name, problem)
        return places + (places.min() == 0)

    def _preferences(self) -> pd.DataFrame:
        better = self._rows(self._query(), self.roles.take("better"))
        worse = self._rows(self._query(), self.roles.take("worse"))
        numbers = np.arange(len(better))
        return pd.concat(
            [better.assign(list=numbers, utility=1.0), worse.assign(list=numbers, utility=0.0)]
        )

    def _pairs(self, outcome: str) -> pd.DataFrame:
        """Each case of a pair is a query for the other, unless the file judges that way too."""
        one = self.roles.take("case1")
        other = self.roles.take("case2")
        stated = self._rows(one, other)
        rows = pd.concat([stated, self._rows(other, one)])
        rows["utility"] = np.tile(self._utilities(outcome, stated["list"]), 2)
        mirrored = np.arange(len(rows)) >= len(stated)
        repeated = mirrored & rows.duplicated(["list", "query", "case"])
        return _with_list_numbers(rows[~repeated & (rows["query"] != rows["case"])])

    def _list_a_row(self) -> pd.DataFrame:
        return self._rows(self._query(), None).assign(list=np.arange(len(self.cells.frame)))

    def _ranking_a_row(self) -> pd.DataFrame:
        lists = self._list_a_row()
        places = {n: place for n, place in self.roles.places().items() if n in self.roles.unused()}
        if self.options.grid is None:
            self._question_grid(places)
        ranked = []
        for name, place in places.items():
            self.roles.played[name] = "ranking"
            for row, cell in self.cells.frame[name].dropna().items():
                cases = _ranked_in(cell) if len(places) == 1 else [(place, cell)]
                ranked += [(row, tidy(as_text(case) or ""), name, -rank) for rank, case in cases]
        rows = pd.DataFrame(ranked, columns=["row", "case", "case_from", "utility"])
        rows = rows[rows["case"] != ""].astype({"case": "str", "utility": float})
        return rows.set_index("row").sort_index(kind="stable").join(lists)

    def _question_grid(self, places: dict[str, int]) -> None:
        """`Item 2` above a 3 may put case 3 second, or case 2 third."""
        if len(places) < 2 or not all(map(case_number, places)):
            return
        texts = pd.concat([label_texts(self.cells.frame[name]) for name in places], axis=1)
        numbers = texts.apply(pd.to_numeric, errors="coerce").astype(float)
        if not ((numbers <= len(places)) | texts.isna()).all(axis=None):
            return
        in_order = list(places.values()) == list(range(1, len(places) + 1))
        if in_order and np.array_equal(numbers.to_numpy().argsort(axis=1) + 1, numbers):
            return  # both readings give the same rankings
        raise ValueError(
            f"{self.cells.source}: the columns {listing(places)} may be places that hold cases, or "
            "cases that hold their ranks; set the option grid to cases, ranks or utilities"
        )

    def _case_a_column(self) -> pd.DataFrame:
        lists = self._list_a_row()
        names = self.roles.unused()
        if numbered := [name for name in names if case_number(name)]:
            names = numbered if len(numbered) > len(names) / 2 else names
        if not names:
            raise ValueError(f"{self.cells.source} has no column for any case")
        self.roles.played.update(dict.fromkeys(names, "case"))
        columns = [
            lists.assign(case=case_number(name) or name, case_from=name, value=self._numbers(name))
            for name in names
        ]
        rows = pd.concat(columns).sort_index(kind="stable")
        values = rows.pop("value").rename(f"{names[0]} to {names[-1]}")
        if self.options.grid == "utilities":
            return rows.assign(utility=values.array)[values.notna().to_numpy()]
        utilities = rank_utilities(self.cells, values, rows["list"], self.options.first_rank)
        return rows.assign(utility=utilities.array)


def _as_matches(rows: pd.DataFrame, outcome: str) -> pd.DataFrame:
    same = rows["utility"] + (outcome == "dissimilarity")
    return rows.assign(utility=same, match=same)


def _with_list_numbers(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows, with a number of its own for each list of each query."""
    keys = [name for name in ("query", "list") if name in rows]
    return rows.assign(list=rows.groupby(keys, sort=False).ngroup().array)


def _ranked_in(cell: object) -> Iterator[tuple[int, object]]:
    """The cases in one cell, with their ranks: `[7, [2, 9]]`, `7 > 2 = 9`, `7; 2; 9` or `7 2 9`."""
    if (items := parse_list(cell)) is None or (isinstance(cell, str) and re.search(r"\b0\d", cell)):
        text = (as_text(cell) or "").strip("[]")
        separator = next((mark for mark in ">;|," if mark in text), None)
        parts = [part.strip(" '\"") for part in text.split(separator)]
        items = [part.split("=") if separator == ">" else part for part in parts]
    for rank, item in enumerate(items, 1):
        yield from ((rank, case) for case in (item if isinstance(item, list) else [item]))
