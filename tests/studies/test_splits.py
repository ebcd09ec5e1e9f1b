from dataclasses import replace
from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simlearn import Feedback, Measure, load_domain, study_filters
from simlearn.studies.domain import Domain
from simlearn.studies.splits import Sampling, most_training, split

PC = load_domain("pc")
JUDGED = replace(PC, teacher=None, feedback=PC.draw_feedback(30, random_state=0))
sampling = partial(Sampling, test_lists=30)


def pairs(domain, columns=("query", "case")):
    return set(domain.feedback.to_frame()[list(columns)].itertuples(index=False, name=None))


@pytest.mark.parametrize(("domain", "noise"), [(PC, 0.3), (JUDGED, 0)], ids=["teacher", "feedback"])
def test_sizes_share_a_test_set_whose_queries_training_never_sees(domain, noise):
    (few, test), (more, same_test) = (split(domain, n, 0, sampling(noise=noise)) for n in (4, 12))
    assert (len(few.feedback), len(more.feedback)) == (4, 12)
    assert pairs(few, ["query", "case", "utility"]) < pairs(more, ["query", "case", "utility"])
    assert pairs(test) == pairs(same_test)
    assert not set(more.queries.index) & set(test.feedback.queries)
    assert pairs(split(domain, 4, 1, sampling())[1]) != pairs(test)


def test_only_training_is_noisy():
    (clean, test), (noisy, same_test) = (split(PC, 5, 0, sampling(noise=n)) for n in (0, 1))
    assert test.feedback.to_frame().equals(same_test.feedback.to_frame())
    assert not clean.feedback.to_frame().equals(noisy.feedback.to_frame())


def test_a_pair_that_the_test_judges_is_not_learned_in_reverse():
    cases = pd.DataFrame({"x": np.arange(12.0) ** 2})
    rows = [(a, b, -abs(a**2 - b**2)) for a, b in permutations(range(12), 2)]
    feedback = Feedback.from_utilities(pd.DataFrame(rows, columns=["query", "case", "utility"]))
    for source in ({"feedback": feedback}, {"teacher": lambda q, c: -abs(c["x"] - q["x"])}):
        train, test = split(Domain("d", cases, **source), 8, 0, sampling())
        assert not pairs(train) & (pairs(test) | pairs(test, ["case", "query"]))


@settings(max_examples=15)
@given(st.lists(st.integers(0, 3), min_size=20, max_size=60), st.booleans(), st.integers(0, 9))
def test_rows_are_divided_without_overlap(classes, grouped, repeat):
    n = len(classes)
    groups = np.arange(n) // 3 if grouped else None
    cases = pd.DataFrame({"x": range(n)})
    domain = Domain("d", cases, target=classes, groups=groups, task="classification")
    room = most_training(domain, repeat, sampling())
    (few, test), (every, same_test) = (split(domain, m, repeat, sampling()) for m in (4, room))
    assert sorted([*every.cases.index, *test.cases.index]) == list(range(n))
    assert test.cases.equals(same_test.cases)
    assert few.cases.equals(every.cases[:4])
    assert set(few.target) == set(every.target)
    assert every.target.tolist() == [classes[row] for row in every.cases["x"]]
    assert not grouped or not set(every.groups) & set(test.groups)
    with pytest.raises(ValueError, match="too large"):
        split(domain, room + 1, repeat, sampling())


def test_copies_of_a_row_fall_on_one_side():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.random(40), "coin": rng.choice(["heads", "tails"], 40)})
    copies = pd.concat([rows] * 3, ignore_index=True)
    train, test = split(Domain("copies", copies, target="coin"), 84, 0, Sampling())
    assert len(test.cases) == 36
    assert set(train.cases["x"]).isdisjoint(test.cases["x"])


def test_classes_keep_their_shares_on_both_sides():
    train, test = split(load_domain("iris"), 30, 0, sampling())
    assert train.target.value_counts().tolist() == [10, 10, 10]
    assert test.target.value_counts().tolist() == [15, 15, 15]


def test_knowledge_of_a_symbol_that_the_sample_lacks_is_left_out():
    estimates = [{"query": "a", "case": case, "similarity": 0.5} for case in ("b", "rare")]
    cases = pd.DataFrame({"s": ["rare", *"ab" * 20]})
    domain = Domain(
        "d", cases, target=range(41), knowledge={"attributes": {"s": {"estimates": estimates}}}
    )
    samples = [split(domain, 14, repeat, sampling())[0] for repeat in range(8)]
    kept = {(0 in s.cases.index, len(s.knowledge.attributes["s"].estimates)) for s in samples}
    assert kept == {(True, 2), (False, 1)}


@pytest.mark.parametrize("recorded", [False, True])
def test_equal_queries_under_other_labels_fall_on_one_side(recorded):
    cases = pd.DataFrame({"x": np.arange(20.0)})
    queries = pd.DataFrame({"x": np.arange(40) % 10 + 0.25}, [f"q{i}" for i in range(40)])

    def teacher(query, shown):
        return -abs(shown["x"] - query["x"])

    feedback = Feedback.from_teacher(teacher, queries, cases, random_state=0)
    source = {"feedback": feedback} if recorded else {"teacher": teacher}
    train, test = split(
        Domain(name="line", cases=cases, queries=queries, **source), 28, 0, Sampling()
    )
    assert test.queries["x"].nunique() == 3 and not set(train.queries["x"]) & set(test.queries["x"])


def test_a_study_can_measure_learning_against_the_knowledge_alone():
    study = study_filters("pc", 5, ["knowledge", "me"], repeats=1, generations=2)
    pc = load_domain("pc")
    assert study.measures[0] == Measure.from_knowledge(pc.knowledge, pc.cases)
    stated, learned = study.runs["test_error"]
    assert study.summary(against="knowledge")["ratio"].tolist() == [1, learned / stated]
