"""Learning from the graph's own facts, each asked as a query with that fact hidden."""

import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

from simlearn.feedback.feedback import Feedback
from simlearn.graphs.cases import CaseBase, usable_facts
from simlearn.graphs.evidence import N_COLUMNS, Evidence
from simlearn.graphs.graph import NOTHING, Graph, Queries
from simlearn.graphs.retrieval import ATTRIBUTES, cosine_similarity, describe, nearest_cases
from simlearn.graphs.scorer import Examples
from simlearn.graphs.solving import WeightedPaths
from simlearn.measure.measure import Measure
from simlearn_filters import Knowledge

SLOTS = 32
# Feedback for the similarity: so many lists, from small case bases of so many steps.
_LISTS, _LIST_LENGTH, _FEEDBACK_STEPS, _FEEDBACK_CASES = 1500, 12, 32, 400
_FEWEST_LISTS = 20


def share_out(graph: Graph, total: int, most_steps: int) -> dict[int, int]:
    """How many of `total` queries each of the largest steps gets: by the root of its size."""
    steps = np.argsort(-graph.step_sizes, kind="stable")[:most_steps]
    steps = steps[graph.step_sizes[steps] > 1]
    roots = np.sqrt(graph.step_sizes[steps])
    return dict(zip(steps.tolist(), np.ceil(total * roots / roots.sum()).astype(int), strict=True))


def scorer_examples(
    solver: WeightedPaths, queries: Queries, rng: np.random.Generator
) -> Iterable[Examples]:
    for _, batch in queries.batches():
        evidence = solver.evidence(batch)
        rows, stands_for = _answer_and_rivals(evidence, rng)
        used = rows != NOTHING
        table, about = evidence.features(rows[used], np.r_[0, used.sum(axis=1).cumsum()])
        candidates = np.zeros((*rows.shape, N_COLUMNS), np.float32)
        offset = np.full(rows.shape, -np.inf, np.float32)
        candidates[used] = table
        offset[used] = evidence.strength[rows[used]] + np.log(stands_for[used])
        examples = Examples(candidates, about, np.full(len(rows), batch.step), offset)
        yield examples.take(np.flatnonzero(used.any(axis=1)))


def _answer_and_rivals(evidence: Evidence, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """All the strongest rivals, and one from each of ever larger groups of weaker ones."""
    offsets, entities = evidence.candidates[:2]
    rows = np.full((len(offsets) - 1, SLOTS), NOTHING)
    stands_for = np.ones(rows.shape)
    growth = np.linspace(0, 1, SLOTS) ** 5
    for query, answer in enumerate(evidence.queries.hidden):
        first, stop = offsets[query : query + 2]
        rivals = first + np.argsort(-evidence.strength[first:stop])
        if (right := entities[rivals] == answer).any():
            rows[query, 0], rivals = rivals[right][0], rivals[~right]
        if len(rivals) >= SLOTS:
            bounds = np.arange(SLOTS) + ((len(rivals) - SLOTS + 1) * growth).astype(int)
            stands_for[query, 1:] = sizes = bounds[1:] - bounds[:-1]
            rivals = rivals[bounds[:-1] + (rng.random(SLOTS - 1) * sizes).astype(int)]
        rows[query, 1 : len(rivals) + 1] = rivals
    return rows, stands_for


def learn_similarity(
    graph: Graph, seed: int, max_steps: int, max_rules: int, n_jobs: int | None
) -> Measure | None:
    """A measure under which a case is near if its paths answer the query; None if too few do."""
    from simlearn.learning.learner import MeasureLearner

    rng = np.random.default_rng(seed)
    tables, judgements, n_rows = [], [], 0
    for step, n_lists in share_out(graph, _LISTS, _FEEDBACK_STEPS).items():
        cases = usable_facts(graph, step, seed).take(slice(_FEEDBACK_CASES))
        if len(cases.entities) > 2:
            judged = judge_cases(CaseBase(graph, cases, max_steps, max_rules), n_lists, rng)
            judgements.append(
                judged.assign(query=judged["query"] + n_rows, case=judged["case"] + n_rows)
            )
            tables.append(describe(graph, cases))
            n_rows += len(cases.entities)
    if sum(judged["query"].nunique() for judged in judgements) < _FEWEST_LISTS:
        return None
    learner = MeasureLearner(
        knowledge=Knowledge.of({"attributes": ATTRIBUTES}),
        structure="sum",
        n_jobs=n_jobs,
        random_state=seed,
    )
    feedback = Feedback.from_utilities(pd.concat(judgements, ignore_index=True))
    # The graph gave this feedback itself, so a user could not act on doubts about it.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return learner.fit(pd.concat(tables, ignore_index=True), feedback).measure_


def judge_cases(base: CaseBase, n_lists: int, rng: np.random.Generator) -> pd.DataFrame:
    """Ask cases as queries of each other: the columns `query`, `case` and `utility`.

    A case's paths, followed from the query, vote by their precision for all that they reach. Its
    utility is the right answer's share of those votes.
    """
    cases, record = base.cases, base.records(np.arange(len(base.cases.entities)))
    votes = (record.hits * base.record.precision).T
    utility = (record.hits @ votes) / np.maximum(record.reached @ votes, 1e-12)
    # Half of a list is at least roughly alike, since those are the cases that compete in use.
    alike = nearest_cases(cosine_similarity(base.graph, cases), cases, cases, 3 * _LIST_LENGTH)
    rows: list[tuple[int, int, float]] = []
    for query in np.flatnonzero(record.hits.any(axis=1))[:n_lists]:
        near = rng.permutation(alike[query][alike[query] != NOTHING])
        others = rng.permutation(np.flatnonzero(cases.entities != cases.entities[query]))
        shown = np.union1d(near[: _LIST_LENGTH // 2], others[: _LIST_LENGTH // 2])
        if len(shown) and np.ptp(utility[query, shown]) > 0:
            rows += [(query, case, utility[query, case]) for case in shown]
    return pd.DataFrame(np.array(rows, [("query", int), ("case", int), ("utility", float)]))
