"""Dividing a domain into training and test data, so that nothing of the test is learned from."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd
from pydantic import BaseModel

from simlearn.base.checks import check_count
from simlearn.cases.kinds import Symbol
from simlearn.cases.schema import Schema
from simlearn.feedback.feedback import Feedback
from simlearn.feedback.splitting import Splitter, equal_rows, records, scorable
from simlearn.genome.material import Material
from simlearn.studies.domain import Domain, some_lists
from simlearn_filters import Knowledge

_VARIED = 20  # with fewer distinct rows than this, equal ones are the rule and not copies


@dataclass(frozen=True)
class Sampling:
    """The settings that decide what a run learns from and is tested on."""

    test_size: float = 0.3
    test_lists: int = 300  # that a teacher is asked for
    list_length: int = 10
    noise: float = 0.0
    random_state: int = 0

    def __post_init__(self) -> None:
        if not (isinstance(self.test_size, Real) and 0 < float(self.test_size) < 1):
            raise ValueError(f"test_size must be a share between 0 and 1, not {self.test_size!r}")
        check_count("test_lists", self.test_lists)
        check_count("list_length", self.list_length, 2)
        check_count("random_state", self.random_state, 0)

    def generators(self, repeat: int) -> list[np.random.Generator]:
        """One each for the division, the test data, the training data and the learner."""
        check_count("repeat", repeat, 0)
        return np.random.default_rng([self.random_state, repeat]).spawn(4)


def split(domain: Domain, size: int, repeat: int, sampling: Sampling) -> tuple[Domain, Domain]:
    """(training, test): `size` lists or rows to learn from, and unseen queries or rows.

    Within a repeat every size has the same test data, and a larger size includes a smaller one.
    """
    check_count("a training size", size, 1 if domain.target is None else 2)
    dividing, testing, training, _ = sampling.generators(repeat)
    if sampling.noise and domain.teacher is None:
        raise ValueError(f"noise is for a teacher, and the domain {domain.name!r} has none")
    if domain.target is not None:
        pool, held = _divided_rows(domain, sampling.test_size, dividing)
        check_room(domain, size, len(pool))
        train = _with_rows(domain, pool[:size])
        test = _with_rows(domain, held)
    else:
        if domain.feedback is not None:
            judged, tested = _divided_lists(domain, sampling.test_size, dividing)
            check_room(domain, size, len(judged))
            taught = some_lists(judged, size, training)
        else:
            taught, tested = _ask_teacher(domain, size, sampling, dividing, testing, training)
        train = _with_feedback(domain, taught)
        test = _with_feedback(domain, tested)
    return replace(train, knowledge=_knowledge_within(train)), test


def most_training(domain: Domain, repeat: int, sampling: Sampling) -> float:
    """The largest training size that `split` can give."""
    dividing = sampling.generators(repeat)[0]
    if domain.target is not None:
        return len(_divided_rows(domain, sampling.test_size, dividing)[0])
    if domain.feedback is not None:
        return len(_divided_lists(domain, sampling.test_size, dividing)[0])
    return np.inf


def check_room(domain: Domain, size: int, room: float) -> None:
    if size > room:
        what = "lists" if domain.target is None else "rows"
        raise ValueError(
            f"the training size {size:,} is too large: beside the test data, the domain "
            f"{domain.name!r} has {room:,} {what}"
        )


def _ask_teacher(
    domain: Domain, size: int, sampling: Sampling, *generators: np.random.Generator
) -> tuple[Feedback, Feedback]:
    """Training lists with the noise, and test lists without it, for different queries."""
    dividing, testing, training = generators
    numbers = records(schema_of(domain), domain.askers, domain.cases.head(1))
    groups, distinct = pd.factorize(numbers[: len(domain.askers)])
    turn = np.argsort(dividing.permutation(len(distinct)))[groups]
    askers = domain.askers.iloc[np.argsort(turn, kind="stable")]
    n_test = np.sum(turn < _test_count(len(distinct), sampling.test_size, "distinct queries"))
    held = replace(domain, queries=askers.iloc[:n_test])
    tested = held.draw_feedback(sampling.test_lists, sampling.list_length, random_state=testing)
    # Where cases are the queries, a list about a test query could mirror one of the test's.
    offered = askers.iloc[n_test:] if domain.queries is None else domain.cases
    pool = replace(domain, cases=offered, queries=askers.iloc[n_test:])
    return pool.draw_feedback(size, sampling.list_length, sampling.noise, training), tested


def _divided_lists(
    domain: Domain, test_size: float, rng: np.random.Generator
) -> tuple[Feedback, Feedback]:
    """(training, test) lists. Each training list states a preference that the test does not."""
    assert domain.feedback is not None
    splitter = Splitter(domain.feedback, domain.cases, domain.queries, schema_of(domain))
    training, test = splitter.split(test_size, rng)
    rows = training.to_frame()
    return Feedback(rows[scorable(rows)]), test


def schema_of(domain: Domain) -> Schema:
    """The default attributes, which also know the columns that only the queries have."""
    return Material(domain.cases, domain.queries, domain.knowledge.kinds_only()).schema


def _with_feedback(domain: Domain, feedback: Feedback) -> Domain:
    queries = None if domain.queries is None else domain.queries.loc[feedback.queries]
    return replace(domain, teacher=None, feedback=feedback, queries=queries)


def _with_rows(domain: Domain, rows: np.ndarray) -> Domain:
    groups = None if domain.groups is None else domain.groups.iloc[rows]
    cases = domain.cases.iloc[rows]
    target = domain.target.iloc[rows]
    return replace(domain, cases=cases, target=target, groups=groups)


def _test_count(n: int, test_size: float, what: str) -> int:
    if n < 2:
        raise ValueError(f"a study needs at least two {what}, so that one can be held back")
    return int(np.clip(round(test_size * n), 1, n - 1))


def _divided_rows(
    domain: Domain, test_size: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """(training, test) rows. Any first few training rows have the classes in proportion."""
    rows = rng.permutation(len(domain.cases))
    has_classes = domain.task == "classification"
    classes = pd.factorize(domain.target)[0] if has_classes else np.zeros(len(rows), dtype=int)
    if domain.groups is None:
        original = _originals(domain)
        spread = _interleaved(rows[original[rows] == rows], classes)[::-1]
        held = np.isin(original, spread[: _test_count(len(spread), test_size, "cases")])
    else:
        groups, names = pd.factorize(domain.groups)
        n_test = _test_count(len(names), test_size, "groups")
        held = rng.permutation(len(names))[groups] < n_test
    return _interleaved(rows[~held[rows]], classes), np.flatnonzero(held)


def _originals(domain: Domain) -> np.ndarray:
    """For each case, the row of which it is a copy, or else its own."""
    equal = equal_rows(schema_of(domain).encode_cases(domain.cases))
    firsts = np.unique(equal, return_index=True)[1]
    return firsts[equal] if len(firsts) >= _VARIED else np.arange(len(equal))


def _interleaved(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """These rows, with one of each class first and the rest evenly spread."""
    by_class = pd.Series(rows).groupby(classes[rows])
    return rows[np.argsort(by_class.cumcount() / by_class.transform("size"), kind="stable")]


def _knowledge_within(training: Domain) -> Knowledge:
    """The knowledge, less what it says of symbols that this small sample happens to lack."""
    knowledge: Knowledge = training.knowledge
    attributes = dict(knowledge.attributes)
    for attribute in schema_of(training).attributes:
        if isinstance(attribute, Symbol) and (known := attributes.get(str(attribute.name))):
            kept = {
                key: [entry for entry in getattr(known, key) if _has_values(attribute, entry)]
                for key in ("estimates", "bounds", "hints", "closer")
            }
            attributes[str(attribute.name)] = known.model_copy(update=kept)
    return knowledge.model_copy(update={"attributes": attributes})


def _has_values(symbol: Symbol, entry: BaseModel) -> bool:
    values = entry.model_dump(include={"query", "case", "than"}, exclude_none=True).values()
    return bool((symbol.encode_values(*values).values < len(symbol.symbols)).all())
