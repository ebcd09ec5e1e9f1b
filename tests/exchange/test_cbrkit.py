import pickle
import runpy
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from mixed_measures import mixed_cases, random_measure, with_gaps
from structured_measures import COMBINATIONS, slow_similarity, structured_measure

from simlearn import AnyOf, Between, Measure
from simlearn.exchange.cbrkit import write_module

MEASURE = random_measure(mixed_cases())
CASES = with_gaps(mixed_cases(1, n=8))
QUERIES = [
    mixed_cases(2).iloc[0].to_dict(),
    {"price": 100, "drive": "FWD"},
    {"price": 1e6, "doors": None, "miles": np.nan, "size": "XXL", "extras": ["tow"]},
    {"price": None},
]
EXPECTED = np.vstack([MEASURE.similarity(query, CASES) for query in QUERIES])


@pytest.fixture
def cbrkit():
    return pytest.importorskip("cbrkit")


@pytest.mark.parametrize(
    "form", [dict, pd.Series, MappingProxyType, lambda values: SimpleNamespace(**values)]
)
def test_pairs_and_batches_score_as_the_measure_does(form):
    similarity = pickle.loads(pickle.dumps(MEASURE.to_cbrkit()))
    cases = [form(case) for case in CASES.to_dict("records")]
    pairs = [(case, query) for query in map(form, QUERIES) for case in cases]
    np.testing.assert_allclose(similarity(pairs), EXPECTED.ravel())
    np.testing.assert_allclose([similarity(*pair) for pair in pairs], EXPECTED.ravel())
    assert similarity([]) == []


def test_the_case_comes_first():
    one, other = mixed_cases().to_dict("records")[:2]
    assert MEASURE.to_cbrkit()(one, other) == pytest.approx(MEASURE.similarity(other, one).item())
    assert MEASURE.similarity(one, other) != pytest.approx(MEASURE.similarity(other, one), abs=0.01)


@pytest.mark.parametrize(
    ("case", "query", "message"),
    [
        ({"price": 1}, {"prise": 1}, "did you mean 'price'"),
        ({"cost": 1}, {"price": 1}, "cases lack the column 'price'"),
        ({"price": 1}, {}, "give none of the attributes"),
        ({"price": "cheap"}, {"price": 1}, "'cheap' is not a number"),
        ({"price": 1}, {"price": np.inf}, "infinite"),
    ],
)
def test_bad_values_are_named(case, query, message):
    similarity = Measure.default(pd.DataFrame({"price": [1, 2]})).to_cbrkit()
    for arguments in ([case, query], [[(case, query)]]):
        with pytest.raises(ValueError, match=message):
            similarity(*arguments)


@pytest.mark.parametrize("options", [{}, {"chunksize": 3}])
def test_cbrkit_retrieves_as_the_measure_does(cbrkit, options):
    retriever = cbrkit.retrieval.build(MEASURE.to_cbrkit(), **options)
    for casebase in (CASES.to_dict("index"), cbrkit.loaders.pandas(CASES)):
        result = cbrkit.retrieval.apply_queries(casebase, dict(enumerate(QUERIES)), retriever)
        found = [[step.similarities[key] for key in casebase] for step in result.queries.values()]
        np.testing.assert_allclose(found, EXPECTED)


def test_cbrkit_loaders_and_wrappers_take_the_function(cbrkit, tmp_path):
    cases = CASES.drop(columns="photo")
    measure, query = random_measure(cases), QUERIES[1]
    expected = measure.similarity(query, cases)[0]
    cases.to_csv(path := tmp_path / "cars.csv")
    single = cbrkit.helpers.unbatchify_sim(measure.to_cbrkit())
    retriever = cbrkit.retrieval.build(measure.to_cbrkit())
    for casebase in (cbrkit.loaders.file(path), cbrkit.loaders.csv()(path.read_text())):
        found = cbrkit.retrieval.apply_query(casebase, query, retriever).similarities
        np.testing.assert_allclose([found[key] for key in casebase], expected)
        assert single(casebase[0], query) == pytest.approx(expected[0])


def test_the_written_module_holds_a_retriever(cbrkit, tmp_path):
    write_module(MEASURE, tmp_path / "cars.py")
    module = runpy.run_path(str(tmp_path / "cars.py"))
    best = cbrkit.retrieval.dropout(module["retriever"], limit=3)
    found = cbrkit.retrieval.apply_query(CASES.to_dict("index"), QUERIES[0], best)
    assert list(found.ranking) == MEASURE.retrieve(QUERIES[0], CASES, k=3)["case"].tolist()


@pytest.mark.parametrize("combine", COMBINATIONS)
@pytest.mark.parametrize("seed", [0, 5])
def test_every_structure_scores_as_its_file_says(seed, combine):
    measure, cases, queries = structured_measure(seed, combine, n_cases=5, n_queries=3)
    asked = [*queries.to_dict("records"), {"purpose": "sport"}, {"days": 4}]
    pairs = [(case, query) for query in asked for case in cases.to_dict("records")]
    expected = [slow_similarity(measure.to_dict(), query, case) for case, query in pairs]
    similarity = measure.to_cbrkit()
    objects = [tuple(SimpleNamespace(**side) for side in pair) for pair in pairs]
    np.testing.assert_allclose(similarity(objects), expected, atol=1e-12)
    np.testing.assert_allclose([similarity(*pair) for pair in pairs], expected, atol=1e-12)


def test_one_pair_takes_ranges_and_choices():
    query = {"price": Between(100, 9000), "drive": AnyOf("FWD", "RWD")}
    scores = [MEASURE.to_cbrkit()(case, query) for case in CASES.to_dict("records")]
    np.testing.assert_allclose(scores, MEASURE.similarity(query, CASES)[0])
