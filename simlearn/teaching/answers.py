"""A teacher's answers: as they are typed, and in the file that keeps them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from simlearn.base.storage import PathLike
from simlearn.base.wording import listing
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.files import FeedbackFile
from simlearn.tables.reading import Reading
from simlearn.tables.writing import write_table

_ORDER = re.compile(r"[0-9]{1,9}(?:(?: ?[,;>=] ?| )[0-9]{1,9})*")


class Answer(NamedTuple):
    """The rank of each case for a query, by their labels. 1 is best, and ranks may tie."""

    query: Any
    ranks: dict[Any, int]


def parse_order(text: str, n: int) -> list[int]:
    """The ranks of `n` numbered cases, from their numbers typed best first.

    `=` joins cases that are equally good, and those that are not named tie for the last place.

    Examples
    --------
    >>> parse_order("3 1=2", 5), parse_order("312", 3)
    ([2, 2, 1, 3, 3], [2, 3, 1])
    """
    text = " ".join(text.split()).rstrip(",;.")
    if n < 10:
        text = re.sub(r"(?<=[0-9])(?=[0-9])", " ", text)
    if not _ORDER.fullmatch(text):
        raise ValueError(f"type the numbers from 1 to {n}, best first, like 2 1")
    places = [re.findall(r"\d+", tied) for tied in re.findall(r"\d+(?: ?= ?\d+)*", text)]
    ranks: dict[int, int] = {}
    for rank, tied in enumerate(places, 1):
        for number in map(int, tied):
            if not 1 <= number <= n:
                raise ValueError(f"there is no case {number}; they go from 1 to {n}")
            if number in ranks:
                raise ValueError(f"case {number} is named twice")
            ranks[number] = rank
    return [ranks.get(number, len(places) + 1) for number in range(1, n + 1)]


def as_feedback(answers: Sequence[Answer]) -> Feedback:
    rows = _rows(answers)
    return Feedback.from_utilities(rows.assign(utility=-rows["rank"]))


class AnswerFile:
    """Answers as a feedback file with the columns query, list, case and rank.

    Each change reads the file again first, so that nothing written by anyone else is lost.
    """

    def __init__(self, path: PathLike, cases: pd.DataFrame, queries: pd.DataFrame | None) -> None:
        self.path, self.cases, self.queries = Path(path), cases, queries
        if self.path.suffix.lower() not in (".csv", ".tsv"):
            raise ValueError(f"answers are kept in a .csv or .tsv file, not in {path}")
        askers = cases if queries is None else queries
        self._columns = [_header("query", askers), "list", _header("case", cases), "rank"]

    def read(self) -> list[Answer]:
        if not (self.path.exists() and self.path.stat().st_size):
            return []
        file = FeedbackFile.read(self.path, Reading())
        if sorted(map(str.lower, file.cells.frame)) != sorted(self._columns):
            raise ValueError(
                f"{self.path} has the columns {listing(file.cells.frame)}, and answers need "
                f"exactly {listing(self._columns)}; keep it as earlier feedback, and save the "
                "answers in a new file"
            )
        answers = []
        for _, rows in file.resolve(self.cases, self.queries).to_frame().groupby("list"):
            ranks = rows["utility"].rank(method="dense", ascending=False).astype(int)
            answers.append(
                Answer(rows["query"].iloc[0], dict(zip(rows["case"], ranks, strict=True)))
            )
        return answers

    def add(self, answer: Answer) -> list[Answer]:
        """Save one more answer, and return all of them."""
        return self._write([*self.read(), answer])

    def remove(self, answer: Answer) -> list[Answer]:
        """Take out the last answer like this one, and return the others."""
        answers = self.read()
        if answer in answers:
            del answers[-1 - answers[::-1].index(answer)]
        return self._write(answers)

    def _write(self, answers: list[Answer]) -> list[Answer]:
        if answers:
            write_table(_rows(answers).set_axis(self._columns, axis="columns"), self.path)
        else:
            self.path.unlink(missing_ok=True)
        return answers


def _header(side: str, table: pd.DataFrame) -> str:
    numbered = table.index.name is None and table.index.equals(pd.RangeIndex(len(table)))
    return f"{side}_row" if numbered else side


def _rows(answers: Sequence[Answer]) -> pd.DataFrame:
    rows = [
        (query, number, case, ranks[case])
        for number, (query, ranks) in enumerate(answers, 1)
        for case in sorted(ranks, key=ranks.__getitem__)
    ]
    return pd.DataFrame(rows, columns=["query", "list", "case", "rank"])
