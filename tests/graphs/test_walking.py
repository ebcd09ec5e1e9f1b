"""The compiled walks, against enumeration in plain Python."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simlearn.graphs.cases import CaseBase
from simlearn.graphs.evidence import DEGREE, Evidence
from simlearn.graphs.finding import find_paths
from simlearn.graphs.graph import NOTHING, Graph, Queries
from simlearn.graphs.retrieval import describe
from simlearn.graphs.triples import as_triples
from simlearn.graphs.walking import EDGES_PER_QUERY, EDGES_PER_STEP, PathTree

entity = st.sampled_from("abcdefg")
small_graphs = st.lists(st.tuples(entity, st.sampled_from("rs"), entity), max_size=14).map(
    lambda facts: graph_of([("a", "r", "b"), ("b", "s", "c"), *facts])
)
quick = settings(max_examples=30, derandomize=True, deadline=None)
ALL_PATHS = [p for n in (1, 2, 3) for p in product(range(4), repeat=n)]
TREE = PathTree(np.array([p + (NOTHING,) * (3 - len(p)) for p in ALL_PATHS]))


def graph_of(facts):
    return Graph.empty().extended(as_triples(facts))


def query(entity, hidden=NOTHING):
    return Queries(0, np.array([entity], np.int32), np.array([hidden], np.int32))


def without_first_fact(graph):
    """The graph without (a, r, b), with the same numbers."""
    return Graph(graph.entities, graph.relations, graph.facts[(graph.facts != [0, 0, 1]).any(1)])


def all_walks(graph, start, length):
    edges = [(h, 2 * r, t) for h, r, t in graph.facts.tolist() if h != t]
    edges += [(t, step + 1, h) for h, step, t in edges]
    walks = level = [((), (start,))]
    for _ in range(length):
        level = [((*p, s), (*e, t)) for p, e in level for h, s, t in edges if h == e[-1]]
        walks = walks + level
    return walks[1:]


@quick
@given(small_graphs, st.booleans())
def test_finds_every_path_between_two_entities(graph, revisit):
    expected = Counter(
        path
        for path, visited in all_walks(graph, 0, 3 if revisit else 4)
        if visited[-1] == 1 and path != (0,) and (revisit or len(set(visited)) == len(visited))
    )
    paths, _, found = find_paths(graph, query(0, 1), 3 if revisit else 4, revisit)
    assert Counter(tuple(row[row >= 0].tolist()) for row in paths[found]) == expected


@quick
@given(small_graphs)
def test_counts_walks_and_their_chances(graph):
    counts, chances = Counter(), Counter()
    for path, visited in all_walks(graph, 0, 3):
        counts[path, visited[-1]] += 1
        choices = [len(graph.answers(e, step)) for e, step in zip(visited, path, strict=False)]
        chances[path, visited[-1]] += 1 / np.prod(choices)
    reach = TREE.follow(graph, query(0), revisit=True)
    ends = {(ALL_PATHS[p], reach.entity[i]): i for p, i in zip(*reach.records(0), strict=True)}
    assert {end: reach.walks[i] for end, i in ends.items()} == counts
    assert {end: reach.forward[i] for end, i in ends.items()} == pytest.approx(chances)


@quick
@given(small_graphs)
def test_traced_walks_are_real_and_never_loop(graph):
    simple = {w for w in all_walks(graph, 0, 3) if len(set(w[1])) == len(w[1])}
    reach = TREE.follow(graph, query(0))
    traced = {(ALL_PATHS[p], tuple(reach.walk(i))) for p, i in zip(*reach.records(0), strict=True)}
    assert traced <= simple
    assert {(p, e[-1]) for p, e in simple if len(p) < 3} <= {(p, e[-1]) for p, e in traced}


@quick
@given(small_graphs, st.booleans())
def test_a_hidden_fact_walks_like_an_absent_one(graph, revisit):
    hiding = TREE.follow(graph, query(0, 1), revisit)
    lacking = TREE.follow(without_first_fact(graph), query(0), revisit)
    for one, other in zip(hiding, lacking, strict=True):
        np.testing.assert_array_equal(one, other)


@quick
@given(small_graphs)
def test_a_hidden_fact_is_described_like_an_absent_one(graph):
    hiding, lacking = describe(graph, query(0, 1)), describe(without_first_fact(graph), query(0))
    for one, other in zip(hiding.iloc[0], lacking.iloc[0], strict=True):
        np.testing.assert_array_equal(one, other)


def test_a_hidden_fact_leaves_no_trace_in_the_evidence():
    rng = np.random.default_rng(0)
    noise = zip(*(rng.choice(list(names), 40) for names in ("abcdefghij", "rs") * 2), strict=True)
    graph = graph_of([("a", "r", "b"), *(row[:3] for row in noise)])
    lacking = without_first_fact(graph)
    lacking.step_prevalence = graph.step_prevalence
    base, nearest, tables = CaseBase(lacking, lacking.edges(0), 3, 100), np.arange(4)[None], []
    for base.graph, asked in ((lacking, query(0)), (graph, query(0, 1))):
        evidence = Evidence(base, asked, nearest)
        offsets, reached = evidence.candidates[:2]
        tables.append(evidence.features(np.arange(len(reached)), offsets))
    assert np.exp(tables[1][0][reached == 1, DEGREE]) == pytest.approx(graph.degree[1] - 0.5, 1e-4)
    for one, other in zip(*tables, strict=True):
        np.testing.assert_array_equal(one, other)


def test_work_at_a_hub_is_bounded():
    members = [(f"m{i:05}", relation, "hub") for i in range(5000) for relation in "rs"]
    graph = graph_of([*members, ("hub", "s", "top")])
    reach = TREE.follow(graph, query(1))
    assert (reach.stop - reach.start).max() == pytest.approx(EDGES_PER_STEP, abs=1)
    assert len(reach.entity) <= EDGES_PER_QUERY + EDGES_PER_STEP + 1
    # The hub's one edge of another relation is not crowded out.
    assert reach.entity[reach.start[0, ALL_PATHS.index((0, 2))]] == graph.entities.get_loc("top")
