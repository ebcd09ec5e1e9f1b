import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import simlearn_domains
from simlearn import MeasureLearner, load_domain
from simlearn.learning.task import Task
from simlearn.studies.domain import Domain
from simlearn_domains import computer_uses, computers

PC = load_domain("pc")


@pytest.mark.parametrize("name", simlearn_domains.NAMES)
def test_a_ready_domain_has_knowledge_that_fits_it_and_says_who_wrote_it(name):
    domain = load_domain(name)
    genome = Task(domain.cases, domain.queries, domain.knowledge, None).genome("me")
    assert genome.schema.names == list(domain.cases.columns)
    assert "Model-written" in simlearn_domains.load(name)["knowledge"].read_text()
    assert pickle.loads(pickle.dumps(domain)).fingerprint() == load_domain(name).fingerprint()


def test_the_domains_need_no_simlearn_and_are_the_same_in_another_process():
    code = (
        "import sys, simlearn_domains as d; cases = d.load('pc')['cases']; "
        "print('simlearn' in sys.modules, cases['price'].sum())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == ["False", str(PC.cases["price"].sum())]


def test_rules_give_the_published_class_counts():
    counts = load_domain("balance").target.value_counts().to_dict()
    assert counts == {"left": 288, "right": 288, "level": 49}
    assert load_domain("monks").target.value_counts().to_dict() == {"member": 228, "other": 204}


def test_the_teacher_follows_the_papers_table_for_drives():
    drives = pd.DataFrame({"drive": ["ROM", "RW", "DVD"]})
    table = [PC.teacher(pd.Series({"drive": wish}), drives).tolist() for wish in drives["drive"]]
    assert table == [[1, 1, 0.9], [0, 1, 0.3], [0, 0.3, 1]]


def test_some_queries_are_partial_and_the_teacher_ignores_their_gaps():
    partial = PC.queries[PC.queries.isna().any(axis=1)]
    assert 0.25 < len(partial) / len(PC.queries) < 0.5
    assert partial.notna().any(axis=1).all()
    query = partial.iloc[0]
    assert (PC.teacher(query, PC.cases) == PC.teacher(query.dropna(), PC.cases)).all()


def test_the_knowledge_of_pc_is_true_of_its_teacher():
    def similarity(name, query, case):
        return PC.teacher(pd.Series({name: query}), pd.DataFrame({name: [case]}))[0]

    for name, known in PC.knowledge.attributes.items():
        for entry in known.estimates + known.bounds:
            pair = (0, entry.difference) if entry.query is None else (entry.query, entry.case)
            true = similarity(name, *pair)
            assert entry.min <= true <= entry.max
            assert entry.similarity is None or abs(true - entry.similarity) <= 1 - entry.confidence
        for c in known.closer:
            assert similarity(name, c.query, c.case) > similarity(name, c.query, c.than)
        if known.shape:
            better = 5000 if known.shape == "more_is_better" else -5000
            assert (similarity(name, 0, better), similarity(name, 0, -better)) == (1, 0)
        if weight := known.weight:
            assert abs(computers.WEIGHTS[name] / weight.value - 1) <= 1 - weight.confidence
    for names in PC.knowledge.weights.order:
        assert names == sorted(names, key=computers.WEIGHTS.get, reverse=True)


def test_learning_from_drawn_feedback_finds_the_teachers_weights():
    learner = MeasureLearner(random_state=0, n_jobs=1)
    learner.fit(PC.cases, PC.draw_feedback(100, random_state=0), PC.queries)
    assert (learner.measure_.weights - pd.Series(computers.WEIGHTS)).abs().max() < 0.04


def test_noise_changes_the_order_of_the_same_lists():
    clean, noisy = (PC.draw_feedback(20, noise=n, random_state=3).to_frame() for n in (0, 0.5))
    both = clean.merge(noisy, on=["query", "case"])
    assert len(both) == len(clean) == 200
    assert 0.6 < both["utility_x"].corr(both["utility_y"]) < 0.97


def test_noise_is_in_standard_deviations_of_utility():
    domain = Domain("d", pd.DataFrame({"x": [0, 8] * 100}), teacher=lambda q, cases: cases["x"])
    errors = domain.teacher_with(0.5, 0)(None, domain.cases) - domain.cases["x"]
    assert errors.std() == pytest.approx(2, rel=0.15)


def test_every_query_is_used_before_any_is_used_again():
    few = replace(PC, queries=PC.queries[:4])
    lists = few.draw_feedback(10, random_state=0).to_frame().groupby("query")["list"].nunique()
    assert sorted(lists) == [2, 2, 3, 3]


def test_the_fingerprint_follows_cells_knowledge_and_teacher():
    changed = [
        PC,
        replace(PC, cases=PC.cases.assign(warranty=[9, *PC.cases["warranty"][1:]])),
        replace(PC, knowledge=None),
        replace(PC, teacher=lambda query, cases: -PC.teacher(query, cases)),
    ]
    assert len({domain.fingerprint() for domain in changed}) == len(changed)


def test_a_target_never_stays_among_the_attributes():
    table = pd.DataFrame({"x": [1, 2, 3], "y": list("aba")})
    for target in ("y", table["y"]):
        domain = Domain("d", table, target=target)
        assert (list(domain.cases), domain.task) == (["x"], "classification")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: load_domain("irs"), "did you mean 'iris'"),
        (lambda: load_domain(""), "the ready domains are pc"),
        (lambda: PC.draw_feedback(0), "number of lists"),
        (lambda: PC.draw_feedback(5, noise=-1), "noise"),
        (lambda: load_domain("iris").draw_feedback(), "has a target"),
        (lambda: replace(PC, target="price"), "exactly one"),
        (lambda: Domain("d", PC.cases, target="prize"), "did you mean 'price'"),
        (lambda: Domain("d", PC.cases[:2], target=[1, np.nan]), "missing for the case 'pc2'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_teacher_of_pc_uses_has_the_structure_that_it_is_said_to_have():
    def utility(query, **case):
        return computer_uses.teacher(pd.Series(query), pd.DataFrame([{"warranty": 1, **case}]))[0]

    assert utility({"price": 500}, price=600) == utility({"price": 1500}, price=1800)
    assert utility({}, warranty=4) > utility({}, warranty=2) > utility({})
    room = {"memory": 1024, "disk": 200}
    assert utility(room, memory=128, disk=200) == utility(room, **room)
    assert utility(room, memory=128, disk=20) < utility(room, memory=1024, disk=20)
    fast, large = {"graphics": "gaming", "screen": 15}, {"graphics": "onboard", "screen": 19}
    for use, better, worse in (("games", fast, large), ("office", large, fast)):
        wish = {"graphics": "gaming", "screen": 19, "use": use}
        assert utility(wish, **better) > utility(wish, **worse)
