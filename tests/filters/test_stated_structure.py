"""Knowledge states, forbids or leaves open each part of the structure, and that holds."""

import numpy as np
import pandas as pd
import pytest
import trips
from hypothesis import given, settings
from hypothesis import strategies as st

from simlearn import Measure, MeasureLearner
from simlearn.genome.seeds import is_learned_ratio
from simlearn_filters import Reflexivity, Symmetry

pytestmark = pytest.mark.filterwarnings("ignore:the (feedback|measure)")

CASES, FEEDBACK, QUERIES = trips.judged(n_queries=60)
STARS = {"of": "stars", "shape": "more_is_better"}
BUSINESS = {"column": "purpose", "factors": {"region": {"business": 3}}}


def learned(knowledge=None, data=(CASES, FEEDBACK, QUERIES), **options):
    return MeasureLearner(knowledge, **trips.QUICK | options).fit(*data).measure_


def parts(measure):
    """By the names that `forbid` has for them."""
    attributes = measure.schema.attributes
    structure = measure.structure
    found = {
        "ratios": any(map(is_learned_ratio, attributes)),
        "merits": any(a.form == "merit" for a in attributes),
        "contexts": measure.schema.contexts or any(getattr(a, "by", None) for a in attributes),
        "groups": not structure.is_linear,
        "best": any(group.combine == "best" for group in structure.groups),
        structure.combine: structure.combine != "sum",
    }
    return {part for part, present in found.items() if present}


def groups_of(measure):
    names = measure.schema.names
    return {(frozenset(names[a] for a in own), how) for own, how in measure.structure.groups}


def weight_of(measure, name, query):
    return measure.explain(query, CASES.iloc[0], by="attribute")["weight"][name]


def test_what_is_left_open_is_found():
    assert parts(learned()) >= {"ratios", "merits", "contexts"}


def test_a_part_can_be_forbidden_for_one_column():
    forbidden = {"price": ["ratio"], "stars": ["merit"], "purpose": ["context"]}
    measure = learned({"attributes": {name: {"forbid": own} for name, own in forbidden.items()}})
    assert not is_learned_ratio(measure.part("price")[0])
    assert not any(a.form == "merit" and a.column == "stars" for a in measure.schema.attributes)
    assert "purpose" not in measure.schema.query_columns


def test_a_weight_can_be_kept_from_shifting():
    measure = learned({"attributes": {"region": {"forbid": ["shift"]}}})
    region = measure.schema.position("region")
    assert all(row[region] == 1 for table in measure.structure.factors for row in table)


STRUCTURES = st.fixed_dictionaries(
    {
        "forbid": st.lists(
            st.sampled_from(["ratios", "merits", "contexts", "groups", "best", "product"]),
            unique=True,
            max_size=3,
        )
    },
    optional={
        "combine": st.sampled_from(["sum", "weakest"]),
        "groups": st.sampled_from(["sum", "best"]).map(
            lambda how: [{"attributes": ["days", "price"], "combine": how}]
        ),
        "merits": st.just([STARS | {"estimates": [{"case": 3, "similarity": 0.9}]}]),
        "contexts": st.just([BUSINESS]),
    },
)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(STRUCTURES)
def test_what_is_stated_holds_and_nothing_forbidden_is_added(structure):
    knowledge = {"structure": structure}
    stated = Measure.from_knowledge(knowledge, CASES, QUERIES)
    for measure in (stated, learned(knowledge, generations=12)):
        forbidden = set(structure["forbid"]) - parts(stated)
        if "groups" in structure["forbid"]:
            forbidden |= {"best", "weakest", "product"} - parts(stated)
        assert not parts(measure) & forbidden
        assert measure.structure.combine == structure.get("combine", measure.structure.combine)
        for group in structure.get("groups", ()):
            assert (frozenset(group["attributes"]), group["combine"]) in groups_of(measure)
        if "merits" in structure:
            worth = measure.local("stars (merit)")(None, [1, 2, 3, 4, 5])
            assert worth[2] == pytest.approx(0.9) and (np.diff(worth) >= -1e-12).all()
        if "contexts" in structure:
            c = [levels.column for levels in measure.schema.contexts].index("purpose")
            factors = pd.DataFrame(measure.structure.factors[c], columns=measure.schema.names)
            assert factors.pop("region").tolist() == [3, 1] and (factors == 1).all(axis=None)


def test_a_context_can_be_stated_and_its_factors_learned():
    context = {"column": "purpose", "attributes": ["region"]}
    measure = learned({"structure": {"contexts": [context], "forbid": ["contexts"]}})
    factors = pd.DataFrame(measure.structure.factors[0], columns=measure.schema.names)
    business, leisure = factors.pop("region")
    assert business > 4 * leisure and (factors == 1).all(axis=None)


@pytest.mark.parametrize(
    "demand",
    [{"knowledge": {"structure": {"reflexive": True}}}, {"filters": ["me", Reflexivity()]}],
)
def test_equal_cases_can_be_made_to_score_one(demand):
    measure = learned(**demand)
    assert (np.diag(measure.similarity(CASES, CASES)) == 1).all()
    assert "contexts" in parts(measure)


@pytest.mark.parametrize(
    "demand",
    [
        {"knowledge": {"attributes": {name: {"shape": "symmetric"} for name in CASES}}},
        {"filters": ["me", Symmetry()]},
    ],
)
def test_symmetry_rules_out_merits_and_contexts(demand):
    measure = learned(**demand)
    scores = measure.similarity(CASES, CASES)
    np.testing.assert_allclose(scores, scores.T, atol=1e-9)
    assert parts(measure) & {"merits", "contexts"} == set()


@pytest.mark.parametrize("weight", [0.3, {"min": 0.3, "max": 0.3}])
def test_a_stated_share_holds_for_every_query(weight):
    measure = learned({"attributes": {"region": {"weight": weight}}})
    assert measure.weights["region"] == pytest.approx(0.3)
    for purpose in ("business", "leisure"):
        query = {**CASES.iloc[1], "purpose": purpose}
        assert weight_of(measure, "region", query) == pytest.approx(0.3)


def test_a_stated_order_holds_for_every_query():
    measure = learned({"weights": {"order": [["region", "price"]]}})
    for _, query in QUERIES[:10].iterrows():
        weights = measure.explain(query, CASES.iloc[0])["weight"]
        assert weights["region"] >= weights["price"] - 1e-9


def test_stated_curves_and_cells_stay_what_they_were():
    known = {
        "price": {"estimates": [{"difference": 200, "similarity": 0.4}]},
        "region": {"estimates": [{"query": "Crete", "case": "Rhodes", "similarity": 0.8}]},
        "stars": {"weight": 0},
    }
    measure = learned({"attributes": known})
    assert measure.local("price")([100, 3000], [300, 3200]) == pytest.approx(0.4)
    assert measure.local("region")("Crete", "Rhodes") == pytest.approx(0.8)
    assert measure.weights["stars"] == 0


def test_from_knowledge_with_every_part():
    structure = {
        "groups": [{"attributes": ["days", "region"], "combine": "best"}],
        "merits": [STARS | {"weight": 0.2, "estimates": [{"case": 4, "similarity": 0.9}]}],
        "contexts": [{"column": "purpose", "factors": {"price": {"business": 0.5}}}],
    }
    cases = CASES.drop(columns="beds")
    known = {"price": {"weight": 0.4, "scale": "log"}, "stars": {"weight": 0}}
    measure = Measure.from_knowledge({"attributes": known, "structure": structure}, cases)
    query = {"price": 500, "days": 7, "region": "Alps", "purpose": "business"}
    price = 1 - np.abs(np.log(cases["price"] / 500)) / np.ptp(np.log(cases["price"]))
    either = np.maximum(1 - abs(cases["days"] - 7) / 18, cases["region"] == "Alps")
    stars = np.interp(cases["stars"], [1, 4, 5], [0, 0.9, 1])
    expected = (0.2 * price + 0.2 * either + 0.2 * stars) / 0.6
    assert measure.similarity(query, cases)[0] == pytest.approx(expected.to_numpy())


def test_from_knowledge_for_queries_that_share_nothing():
    cases, _, queries = trips.choices()
    estimates = [{"query": n, "case": "Alps", "similarity": s} for n, s in ((1, 1.0), (3, 0.0))]
    merits = [STARS, {"of": "region", "by": "persons", "estimates": estimates}]
    measure = Measure.from_knowledge({"structure": {"merits": merits}}, cases, queries)
    assert measure.weights.to_dict() == {"stars": 0.5, "region": 0.5}
    alps = pd.DataFrame({"stars": [5, 2], "region": "Alps"})
    assert measure.similarity({"persons": 2}, alps)[0] == pytest.approx([0.75, 0.375])
    with pytest.raises(ValueError, match="must state merits"):
        Measure.from_knowledge(None, cases, queries)


def test_kinds_leave_no_comparison_where_nothing_is_shared():
    measure = learned({"attributes": {"stars": {"kind": "symbol"}}}, trips.choices())
    assert {a.form for a in measure.schema.attributes} == {"merit"}
    assert measure.part("stars")[0].of.scale == "symbol"
    with pytest.raises(ValueError, match=r"attributes\.price.*structure\.merits"):
        learned({"attributes": {"price": {"shape": "less_is_better"}}}, trips.choices())


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        ({"groups": [{"attributes": ["dais"]}]}, r"groups\[0\].*'dais'.*days"),
        ({"merits": [{"of": "star"}]}, r"merits\[0\].*'star'.*stars"),
        ({"merits": [{"of": "region", "shape": "less_is_better"}]}, "no less and more"),
        ({"merits": [STARS], "reflexive": True}, "equal cases do not score 1"),
        ({"combine": "product", "forbid": ["product"]}, "both stated and forbidden"),
        ({"contexts": [BUSINESS | {"factors": {"region": {"busines": 2}}}]}, "'busines'"),
        ({"contexts": [BUSINESS | {"column": "purpse"}]}, "'purpse'.*purpose"),
    ],
)
def test_a_wrong_statement_is_refused(structure, message):
    with pytest.raises(ValueError, match=message):
        Measure.from_knowledge({"structure": structure}, CASES, QUERIES)
    with pytest.raises(ValueError, match=message):
        learned({"structure": structure})


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize(
    "knowledge",
    [{"structure": {"merits": [STARS]}}, {"attributes": {"days": {"shape": "peak"}}}],
)
def test_a_front_drops_columns_with_a_stated_merit_or_shape(knowledge, refine):
    data = trips.judged(lambda query, cases: -abs(cases["price"] - query["price"]), n_queries=10)
    options = trips.QUICK | {"generations": 3, "refine": refine}
    front = MeasureLearner(knowledge, front=True, **options).fit(*data).front_
    assert front["attributes"].iloc[0] == ("price",)
