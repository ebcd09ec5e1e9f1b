"""A teacher's answers: as they are typed, and in the file that keeps them."""

import re
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from filelock import FileLock

from simlearn.base.storage import PathLike
from simlearn.base.wording import listing
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.files import FeedbackFile
from simlearn.tables.reading import Reading
from simlearn.tables.writing import write_table

UNFIT = -99  # the rank of a case that does not fit; every feedback file takes it as "not ranked"
_LOCK_SECONDS = 30
_ORDER = re.compile(r"[0-9]{1,9}(?:(?: ?[,;>=] ?| )[0-9]{1,9})*")


class Answer(NamedTuple):
    """The rank of each case for a query, by their labels. 1 is best, and ranks may tie."""

    query: Hashable
    ranks: dict[Hashable, int]

    @property
    def none_fits(self) -> bool:
        return set(self.ranks.values()) == {UNFIT}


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
    return Feedback.from_utilities(rows.assign(utility=-rows["rank"].replace(UNFIT, 2)))


class AnswerFile:
    """Answers as a feedback file with the columns query, list, case and rank.

    Each change locks the file and reads it again, so that no other sitting's answer is lost.
    """

    def __init__(self, path: PathLike, cases: pd.DataFrame, queries: pd.DataFrame | None) -> None:
        self.path = Path(path)
        self.cases = cases
        self.queries = queries
        if self.path.suffix.lower() not in (".csv", ".tsv"):
            raise ValueError(f"answers are kept in a .csv or .tsv file, not in {path}")
        askers = cases if queries is None else queries
        self._columns = [_header("query", askers), "list", _header("case", cases), "rank"]
        real = self.path.resolve()
        self._lock = FileLock(real.with_name(f".{real.name}.lock"), timeout=_LOCK_SECONDS)

    def read(self) -> list[Answer]:
        with self._lock:
            return self._read()

    def add(self, answer: Answer) -> list[Answer]:
        """Save one more answer, and return all of them."""
        with self._lock:
            return self._write([*self._read(), answer])

    def remove(self, answer: Answer) -> list[Answer]:
        """Take out the last answer like this one, and return the others."""
        with self._lock:
            answers = self._read()
            if answer in answers:
                del answers[-1 - answers[::-1].index(answer)]
            return self._write(answers)

    def _read(self) -> list[Answer]:
        if not (self.path.exists() and self.path.stat().st_size):
            return []
        file = FeedbackFile.read(self.path, Reading())
        if sorted(map(str.lower, file.cells.frame)) != sorted(self._columns):
            raise ValueError(
                f"{self.path} has the columns {listing(file.cells.frame)}, and answers need "
                f"exactly {listing(self._columns)}; keep it as earlier feedback, and save the "
                "answers in a new file"
            )
        feedback = file.resolve(self.cases, self.queries).to_frame()
        # Feedback knows no difference between a case that came last and one that does not fit.
        column = file.cells.frame[file.cells.require("rank")]
        unfit = (
            (column[file.rows.index] == str(UNFIT))
            .groupby([file.rows["query"], file.rows["list"]], sort=False)
            .sum()
        )
        answers = []
        rejections = []
        for (_, rows), n_unfit in zip(feedback.groupby("list"), unfit, strict=True):
            ranks = rows["utility"].rank(method="dense", ascending=False).astype(int)
            query = rows["query"].iloc[0]
            answers.append(Answer(query, dict(zip(rows["case"], ranks, strict=True))))
            rejections.append(
                Answer(query, dict.fromkeys(rows["case"][len(rows) - n_unfit :], UNFIT))
            )
        return _with_rejections(answers, rejections)

    def _write(self, answers: list[Answer]) -> list[Answer]:
        if answers:
            write_table(_rows(answers).set_axis(self._columns, axis="columns"), self.path)
        else:
            self.path.unlink(missing_ok=True)
        return answers


def _header(side: str, table: pd.DataFrame) -> str:
    numbered = table.index.name is None and table.index.equals(pd.RangeIndex(len(table)))
    return f"{side}_row" if numbered else side


def _favourites(answers: Sequence[Answer]) -> dict[Hashable, dict[Hashable, int]]:
    """For each query, the cases that came first in an answer which prefers some to others."""
    favourites: dict[Hashable, dict[Hashable, int]] = {}
    for query, ranks in answers:
        if len(set(ranks.values())) > 1:
            favourites.setdefault(query, {}).update((c, 1) for c in ranks if ranks[c] == 1)
    return favourites


def _rows(answers: Sequence[Answer]) -> pd.DataFrame:
    """Cases that do not fit are listed below the query's favourites, and so they teach."""
    favourites = _favourites(answers)
    rows = []
    for number, answer in enumerate(answers, 1):
        ranks = answer.ranks
        if answer.none_fits:
            ranks = favourites.get(answer.query, {}) | ranks
        for case in sorted(ranks, key=lambda case: abs(ranks[case])):
            rows.append((answer.query, number, case, ranks[case]))
    return pd.DataFrame(rows, columns=["query", "list", "case", "rank"])


def _with_rejections(lists: list[Answer], rejections: list[Answer]) -> list[Answer]:
    """Undo `_rows`: a list with nothing but favourites above its unfit cases rejects those."""
    pairs = list(zip(lists, rejections, strict=True))
    favourites = _favourites([listed for listed, rejection in pairs if not rejection.ranks])
    answers = []
    for listed, rejection in pairs:
        above = listed.ranks.keys() - rejection.ranks.keys()
        added = rejection.ranks and above <= favourites.get(listed.query, {}).keys()
        answers.append(rejection if added else listed)
    return answers
