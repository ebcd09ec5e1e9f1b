import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import rankdata

from simlearn.graphs import PathReasoner
from simlearn_domains.graph import make_graph, split_graph

TRAIN, TEST = split_graph(make_graph(120))
FACTS = set(TRAIN.itertuples(index=False, name=None))
SMALL = {"max_rules": 60, "max_steps": 3, "n_queries": 1000, "random_state": 0}
OFFICE = [
    ("ann", "works_at", "mit"), ("mit", "in", "usa"), ("ann", "lives_in", "usa"),
    ("bob", "works_at", "eth"), ("eth", "in", "swiss"), ("bob", "lives_in", "swiss"),
    ("cat", "works_at", "eth"), ("cat", "lives_in", "usa"),
    ("raj", "works_at", "iit"), ("iit", "in", "india"),
]  # fmt: skip


@pytest.fixture(scope="module", autouse=True)
def less_feedback():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("simlearn.graphs.training._LISTS", 300)
        yield


@pytest.fixture(scope="module")
def learned():
    return PathReasoner(similarity="learned", **SMALL).fit(TRAIN)


@pytest.fixture(scope="module", params=["learned", "precision", "paper"])
def reasoner(request, learned):
    if request.param == "paper":
        return PathReasoner.paper(random_state=0).fit(TRAIN)
    if request.param == "precision":
        return PathReasoner("precision", "random", **SMALL).fit(TRAIN)
    return learned


def some_scores(reasoner):
    return reasoner.scores(TEST["head"], TEST["relation"])


def test_learning_beats_the_paper(learned):
    paper = PathReasoner.paper(random_state=0).fit(TRAIN).evaluate(TEST)["mrr"]
    assert learned.evaluate(TEST)["mrr"] > max(0.8, paper + 0.1)


def test_the_learned_similarity_retrieves_better_cases_than_chance():
    # Who lives where their advisor does, and who where they were born, shows only in a neighbour.
    rng, facts, test = np.random.default_rng(0), [], []
    for i in range(300):
        born, works = (f"city{c}" for c in rng.choice(100, 2, replace=False))
        facts += [(f"p{i}", "born_in", born), (f"p{i}", "works_in", works)]
        facts.append((f"p{i}", "is", f"kind{i % 2}"))
        (test if i < 60 else facts).append((f"p{i}", "lives_in", (born, works)[i % 2]))
    mrr = {}
    for name in ("random", "cosine", "learned"):
        paper = PathReasoner.paper(similarity=name, max_steps=1, random_state=0).fit(facts)
        mrr[name] = paper.evaluate(test, direction="tails")["mrr"]
    assert mrr["learned"] > 0.08 + max(mrr["random"], mrr["cosine"])
    assert paper.measure_.weights.idxmax() == "neighbours"


def test_nothing_is_found_in_a_random_graph():
    rng = np.random.default_rng(0)
    facts = np.unique(rng.integers([150, 3, 150], size=(1500, 3)), axis=0)
    rng.shuffle(facts)
    reasoner = PathReasoner(**SMALL).fit(facts[200:])
    assert reasoner.evaluate(facts[:200])["mrr"] < 0.07
    # A fact of the graph is hidden when it is tested, or it would answer itself.
    untrained = PathReasoner("precision", **SMALL).fit(facts)
    assert untrained.evaluate(facts[:200])["mrr"] < 0.07


@pytest.mark.parametrize(
    ("entity", "relation", "inverse"),
    [(TEST["head"][0], TEST["relation"][0], False), ("arden", "needs_visa_for", True)],
)
def test_answers_come_with_real_paths_and_cases(reasoner, entity, relation, inverse):
    answers = reasoner.complete(entity, relation, k=5, inverse=inverse)
    scores = pd.Series(reasoner.scores(entity, relation, inverse)[0], reasoner.entities_)
    having = set(TRAIN.loc[TRAIN["relation"] == relation, "tail" if inverse else "head"])
    assert answers["rank"].tolist() == [1, 2, 3, 4, 5]
    assert answers["score"].tolist() == pytest.approx(scores[scores < 1].nlargest(5).tolist())
    for row in answers.itertuples():
        assert (entity, relation, row.answer)[:: -1 if inverse else 1] not in FACTS
        assert row.score == pytest.approx(scores[row.answer])
        assert row.cases and set(row.cases) <= having - {entity}
        assert row.paths
        for walk in row.paths:
            assert (walk.entities[0], walk.entities[-1]) == (entity, row.answer)
            assert set(walk) <= FACTS


def test_a_known_fact_is_explained_without_itself(learned):
    fact = min(fact for fact in FACTS if fact[1] == "needs_visa_for")
    support = learned.explain(*fact)
    assert support["rule"][0] == "X -citizen_of-> a <-requires_visa_from- Y"
    assert support["weight"].is_monotonic_decreasing
    assert all(fact not in walk for walk in support["path"])


def test_rules_count_their_cases():
    rules = PathReasoner(random_state=0).fit(OFFICE).rules("lives_in").set_index("rule")
    rule = rules.loc["X -works_at-> a -in-> Y"]
    assert rule.to_dict() == {"steps": 2, "precision": 2 / (3 + 5), "solved": 2, "applied": 3}


def test_the_paper_counts_walks_along_the_cases_paths():
    facts = [("ann", "likes", "x"), ("ann", "knows", "b"), ("b", "owns", "x")]
    facts += [("raj", "knows", friend) for friend in "cde"]
    facts += [("c", "owns", "y"), ("d", "owns", "y"), ("e", "owns", "z")]
    answers = PathReasoner.paper().fit(facts).complete("raj", "likes")
    assert answers["answer"].tolist() == ["y", "z"]
    assert answers["score"].tolist() == pytest.approx([2 / 3, 1 / 3])


def test_new_facts_entities_and_relations_count_at_once(reasoner):
    reasoner = copy.copy(reasoner)
    before = reasoner.entities_
    reasoner.complete("student_0", "lives_in")
    reasoner.add([("zoe", "works_at", "new_university"), ("new_university", "located_in", "oz")])
    assert reasoner.entities_[: len(before)].equals(before)
    assert reasoner.complete("zoe", "lives_in")["answer"][0] == "oz"
    citizens = TRAIN[TRAIN["relation"] == "citizen_of"]
    reasoner.add(citizens[1:].assign(relation="votes_in"))
    person, _, country = citizens.iloc[0]
    assert reasoner.complete(person, "votes_in")["answer"][0] == country


def test_ranks_are_filtered_and_ties_take_their_mean(reasoner):
    unreachable = [
        ("student_0", "lives_in", "arden_bay_university"),
        ("drama", "works_at", "elbia"),
    ]
    test = [*TEST[:25].itertuples(index=False, name=None), *unreachable]
    true = FACTS | set(TEST.itertuples(index=False, name=None)) | set(test)
    expected = []
    for inverse in (False, True):
        for fact in test:
            entity, relation, answer = fact[:: -1 if inverse else 1]
            scores = pd.Series(reasoner.scores(entity, relation, inverse)[0], reasoner.entities_)
            rivals = [
                e for e in scores.index if (entity, relation, e)[:: 1 - 2 * inverse] not in true
            ]
            expected.append(rankdata(-scores[[answer, *rivals]])[0])
    test += [("stranger", "lives_in", "arden"), test[0]]
    ranks = np.array([*expected, np.inf, np.inf])
    assert reasoner.evaluate(test, TEST).tolist() == pytest.approx(
        [(1 / ranks).mean(), *((ranks <= k).mean() for k in (1, 3, 10)), len(ranks), 2]
    )
    assert reasoner.ranks(test, TEST, "tails")["rank"].tolist() == [*expected[:27], np.inf]
    assert set(reasoner.triples_.itertuples(index=False, name=None)) == FACTS


def test_order_duplicates_self_loops_and_threads_change_nothing():
    loops = TRAIN.assign(tail=TRAIN["head"])[::9]
    messy = pd.concat([TRAIN, TRAIN[::3], loops]).sample(frac=1, random_state=0)
    clean, again = (PathReasoner(n_jobs=n, **SMALL).fit(f) for n, f in ((2, TRAIN), (1, messy)))
    np.testing.assert_array_equal(some_scores(again), some_scores(clean))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(*map(st.sampled_from, ("abcde", "rs", "abcde"))), min_size=1, max_size=9),
    st.sampled_from(["learned", "precision", "frequency"]),
)
def test_any_tiny_graph_works(facts, scoring):
    reasoner = PathReasoner(scoring, n_jobs=1, random_state=0).fit(facts)
    head, relation, tail = facts[0]
    scores = reasoner.scores(reasoner.entities_, relation, inverse=True)
    assert ((scores >= 0) & (scores <= 1)).all()
    assert all(reasoner.complete(head, relation)["paths"].map(len))
    assert all(set(walk) <= set(facts) for walk in reasoner.explain(head, relation, tail)["path"])
    assert (reasoner.rules(relation)["precision"] > 0).all()
    assert 0 < reasoner.evaluate(facts)["mrr"] <= 1


def test_saving(reasoner, tmp_path):
    reasoner.save(tmp_path / "saved")
    for again in (PathReasoner.load(tmp_path / "saved"), pickle.loads(pickle.dumps(reasoner))):
        assert again.get_params() == reasoner.get_params()
        np.testing.assert_array_equal(some_scores(again), some_scores(reasoner))


@pytest.mark.parametrize(
    ("header", "arrays", "message"),
    [
        ({"version": 2}, {}, "version 2 is newer"),
        ({"format": "other"}, {}, "not a saved PathReasoner"),
        ({"entities": ["a"]}, {}, "facts are damaged"),
        ({"parameters": {"max_steps": 99}}, {}, "parameters are damaged"),
        ({}, {"out": np.zeros(3)}, "weights 'out' are damaged"),
        ({}, {"facts": np.array([{}])}, "allow_pickle=False"),
    ],
)
def test_a_damaged_file_is_refused(learned, tmp_path, header, arrays, message):
    learned.save(path := tmp_path / "saved.npz")
    with np.load(path) as saved:
        text = json.dumps(json.loads(saved["header"].tobytes()) | header)
        arrays = {**saved, "header": np.frombuffer(text.encode(), np.uint8), **arrays}
    np.savez(path, **arrays)
    with pytest.raises(ValueError, match=message):
        PathReasoner.load(path)


@pytest.mark.parametrize("size", [0, 100, -10])
def test_a_cut_file_is_refused(learned, tmp_path, size):
    learned.save(path := tmp_path / "saved.npz")
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(ValueError, match=r"cannot load .*saved\.npz"):
        PathReasoner.load(path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: r.complete("Studnet_7", "lives_in"), "entity 'Studnet_7' .*mean 'student_7'"),
        (lambda r: r.rules("visa_for"), "relation 'visa_for' .*mean 'needs_visa_for'"),
        (lambda r: r.complete("arden", "lives_in", k=0), "k must be"),
        (lambda r: r.scores(["arden"] * 2, ["city_in"] * 3), "2 entities, but 3 relations"),
        (lambda r: r.evaluate(TEST, direction="up"), "direction must be"),
        (lambda r: r.evaluate([]), "no facts to test"),
        (lambda r: PathReasoner().fit([]), "no facts to learn"),
        (lambda r: PathReasoner("best").fit(OFFICE), "scoring"),
        (lambda r: PathReasoner(max_steps=0).fit(OFFICE), "max_steps"),
        (lambda r: PathReasoner().complete("raj", "lives_in"), "call fit first"),
    ],
)
def test_bad_input_is_named(learned, call, message):
    with pytest.raises(ValueError, match=message):
        call(learned)
