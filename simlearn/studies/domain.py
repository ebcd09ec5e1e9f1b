"""A domain: cases, knowledge, and a teacher, feedback or a target to learn from."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import simlearn_domains
from simlearn.base.checks import check_count
from simlearn.base.errors import blaming
from simlearn.base.randomness import generator
from simlearn.base.storage import PathLike
from simlearn.base.wording import listing, near_names
from simlearn.cases.frames import as_frame, check_labels
from simlearn.cases.inference import kind_of
from simlearn.evolution.checkpoint import digest
from simlearn.exchange.knowledge import read_knowledge
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.rows import Teacher
from simlearn.feedback.splitting import Seed
from simlearn.labels.rows import has_classes
from simlearn.studies.folder import read_folder

_USUAL_LISTS = 250
_PROBED_QUERIES = 50
_PROBED_CASES = 200


@dataclass(frozen=True, eq=False, repr=False)
class Domain:
    """Cases, with exactly one of a `teacher`, `feedback` and a `target`.

    Parameters
    ----------
    name, description : str
    cases : DataFrame
    queries : DataFrame, optional
        Without it, the cases are the queries.
    knowledge : Knowledge, dict or path, optional
    teacher : function, optional
        `(query: Series, cases: DataFrame) -> utilities`.
    feedback : Feedback, optional
    target : Series, optional
        Each case's class or number. The name of a column moves it here from `cases`.
    groups : Series, optional
        Likewise. Cases of one group stay on one side of a split.
    task : "ranking", "classification" or "regression", optional
        By default it follows from the rest.

    Examples
    --------
    >>> flats = pd.DataFrame({"area": [30, 55, 80], "rent": [400, 650, 990]})
    >>> Domain("flats", flats, target="rent")
    Domain('flats': regression, 3 cases, 1 attributes)
    """

    name: str
    cases: pd.DataFrame
    _: KW_ONLY
    queries: pd.DataFrame | None = None
    knowledge: Any = None
    teacher: Teacher | None = None
    feedback: Feedback | None = None
    target: Any = None
    groups: Any = None
    task: str | None = None
    description: str = ""

    def __post_init__(self) -> None:
        if sum(part is not None for part in (self.teacher, self.feedback, self.target)) != 1:
            raise ValueError("a domain needs exactly one of: a teacher, feedback, a target")
        settled = vars(self)  # the class is frozen, but its fields are still being worked out
        settled["cases"] = as_frame(self.cases, "cases")
        settled["knowledge"] = read_knowledge(self.knowledge)
        check_labels(self.cases.index, "cases")
        for role in ("target", "groups"):
            if (given := settled[role]) is not None:
                settled[role], settled["cases"] = _set_apart(given, self.cases, role)
        if self.target is None and self.groups is not None:
            raise ValueError("groups go with a target; feedback is split by query")
        if self.target is not None and self.queries is not None:
            raise ValueError("queries go with a teacher or feedback; with a target, cases ask")
        allowed = ["ranking"] if self.target is None else ["classification", "regression"]
        if self.task is not None and self.task not in allowed:
            raise ValueError(f"the task must be one of {listing(allowed)}, not {self.task!r}")
        settled["task"] = self.task or ("ranking" if self.target is None else _task_of(self.target))
        if self.task == "regression" and kind_of(self.target) != "number":
            raise ValueError(f"regression needs numbers, not {listing(self.target.unique())}")

    @property
    def askers(self) -> pd.DataFrame:
        """The table in which the queries are."""
        return self.cases if self.queries is None else self.queries

    def teacher_with(self, noise: float = 0.0, random_state: Seed = None) -> Teacher:
        """The teacher, erring by Gaussian noise.

        Parameters
        ----------
        noise : float
            In standard deviations of the teacher's utilities for one query.
        random_state : int or Generator, optional
        """
        if not (isinstance(noise, Real) and 0 <= float(noise) < np.inf):
            raise ValueError(f"noise must be a number from 0, not {noise!r}")
        if (teacher := self.teacher) is None:
            raise ValueError(f"the domain {self.name!r} has no teacher")
        rng = generator(random_state)  # with or without noise, so that later draws are the same
        if not noise:
            return teacher
        deviation = noise * self._probe().std(axis=1).mean()
        return lambda query, cases: teacher(query, cases) + rng.normal(0, deviation, len(cases))

    def draw_feedback(
        self,
        n: int | None = None,
        list_length: int = 10,
        noise: float = 0.0,
        random_state: Seed = None,
    ) -> Feedback:
        """`n` of the teacher's rankings of random cases, or `n` lists of the domain's feedback.

        Each query is used once before any is used again.

        Parameters
        ----------
        n : int, optional
            By default 250 for a teacher, and every list for feedback.
        list_length : int
            The cases in each of a teacher's rankings.
        noise, random_state
            As for `teacher_with`.

        Examples
        --------
        >>> load_domain("pc").draw_feedback(20, noise=0.3, random_state=0)
        Feedback(20 lists, 20 queries, 200 judged cases)
        """
        if self.target is not None:
            raise ValueError(f"the domain {self.name!r} has a target, and no feedback to draw")
        check_count("the number of lists", 1 if n is None else n)
        check_count("list_length", list_length, 2)
        rng = generator(random_state)
        if self.feedback is not None and not noise:
            return self.feedback if n is None else some_lists(self.feedback, n, rng)
        teacher = self.teacher_with(noise, rng)
        n = n or _USUAL_LISTS
        queries = self.askers.iloc[rng.permutation(len(self.askers))]
        rounds = [queries.iloc[: n - start] for start in range(0, n, len(queries))]
        first, *others = (
            Feedback.from_teacher(
                teacher, asking, self.cases, list_length, ranks_only=True, random_state=rng
            )
            for asking in rounds
        )
        return sum(others, first)

    def fingerprint(self) -> str:
        """A digest of the data and the knowledge. A teacher is known by a sample of its answers."""
        feedback = self.feedback and self.feedback.to_frame()
        tables = self.cases, self.queries, feedback, self.target, self.groups
        answers = self.teacher and self._probe()
        return digest(self.task, self.knowledge.model_dump_json(), answers, [*map(_text, tables)])

    def _probe(self) -> np.ndarray:
        """The teacher's utilities for a fixed sample, `(queries, cases)`."""
        assert self.teacher is not None
        queries = self.askers.sample(min(_PROBED_QUERIES, len(self.askers)), random_state=0)
        cases = self.cases.sample(min(_PROBED_CASES, len(self.cases)), random_state=0)
        return np.array([self.teacher(query, cases) for _, query in queries.iterrows()], float)

    def __repr__(self) -> str:
        queries = "" if self.queries is None else f", {len(self.queries):,} queries"
        sizes = "{:,} cases, {:,} attributes".format(*self.cases.shape)
        return f"Domain({self.name!r}: {self.task}, {sizes}{queries})"


def load_domain(name_or_folder: "PathLike | Domain") -> Domain:
    """A ready domain by its name, or a user's own from a folder with one TOML file.

    Parameters
    ----------
    name_or_folder : str or path
        `pc` and `pc_uses` have rankings; `iris`, `wine`, `breast_cancer`, `balance` and `monks`
        classes; and `diabetes`, `friedman` and `delivery` numbers. For a folder of such a name,
        write `./pc`.

    Examples
    --------
    >>> load_domain("pc")
    Domain('pc': ranking, 500 cases, 11 attributes, 1,000 queries)
    >>> load_domain("iris").target.value_counts().to_dict()
    {'setosa': 50, 'versicolor': 50, 'virginica': 50}
    """
    if isinstance(name_or_folder, Domain):
        return name_or_folder
    names = simlearn_domains.NAMES
    if isinstance(name_or_folder, str) and name_or_folder in names:
        return Domain(name_or_folder, **simlearn_domains.load(name_or_folder))
    if not name_or_folder or not (path := Path(name_or_folder).expanduser()).exists():
        hint = near_names(name_or_folder, names) or f"; the ready domains are {', '.join(names)}"
        raise ValueError(f"{str(name_or_folder)!r} is neither a ready domain nor a folder{hint}")
    fields = read_folder(path)
    with blaming(path):
        return Domain(**fields)


def some_lists(feedback: Feedback, n: int, rng: np.random.Generator) -> Feedback:
    """`n` random lists. From the same state of `rng`, more lists include fewer."""
    if n > len(feedback):
        raise ValueError(f"{n:,} lists are wanted, and there are only {len(feedback):,}")
    rows = feedback.to_frame()
    return Feedback(rows[rows["list"].isin(rng.permutation(len(feedback))[:n])])


def _set_apart(given: Any, cases: pd.DataFrame, role: str) -> tuple[pd.Series, pd.DataFrame]:
    """A value for each case, and the cases without that column, which would give it away."""
    if not pd.api.types.is_list_like(given):
        if given not in cases.columns:
            hint = near_names(given, cases.columns)
            raise ValueError(f"the cases have no column {given!r} for the {role}{hint}")
        given = cases[given]
    if len(given) != len(cases):
        raise ValueError(f"{len(cases):,} cases need as many values of the {role}: {len(given):,}")
    values = pd.Series(given, cases.index)
    if values.hasnans:
        raise ValueError(
            f"the {role} is missing for the case {listing(cases.index[values.isna()])}"
        )
    return values, cases.drop(columns=[values.name], errors="ignore")


def _task_of(target: pd.Series) -> str:
    return "classification" if has_classes(target) else "regression"


def _text(table: pd.DataFrame | pd.Series | None) -> str | None:
    """Every cell, label and dtype, as text that is the same in every process."""
    if table is None:
        return None
    frame = pd.DataFrame(table)
    columns = [
        (name, repr(column.dtype), [*map(_plain, column)] if column.dtype == object else [*column])
        for name, column in frame.items()
    ]
    return repr((frame.index.tolist(), columns))


def _plain(cell: object) -> object:
    if isinstance(cell, set | frozenset):
        return sorted(map(repr, cell))
    return cell.tolist() if isinstance(cell, np.ndarray) else cell
