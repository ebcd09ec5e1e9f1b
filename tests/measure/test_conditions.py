import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simlearn import Measure
from simlearn.cases.conditions import Condition
from simlearn.cases.kinds import Levels, Merit
from simlearn.cases.schema import Schema

TRIPS = pd.DataFrame(
    {
        "price": [450, 700, np.nan, 1200],
        "beds": [1, 2, 4, 6],
        "region": ["Crete", "Costa Brava", None, "it's & | `x`"],
        "sea view": [True, False, True, False],
        "start": pd.to_datetime(["2024-01-31 07:10", "2024-02-01 00:00", None, "2024-03-01 12:00"]),
        "local": pd.date_range("2024-01-01", periods=4, tz="Europe/Berlin"),
        "class": pd.Categorical(["low", "mid", "top", None], ["low", "mid", "top"], ordered=True),
        "extras": [["pool", "wifi"], ["WiFi"], None, []],
        "flight": pd.to_timedelta(["1h", "2h", "3h", None]),
        "code": ["aB", "Ab", "3", " "],
        "serial": pd.array([2**60, 2**60 + 1, None, 5], dtype="Int64"),
        "rating": np.array([0.1, 0.2, 0.3, 0.4], dtype=np.float32),
    },
    index=pd.Index(list("abcd"), name="id"),
)
MEASURE = Measure.default(TRIPS[["price", "beds", "region", "start", "class"]])


def passing(where, **query):
    found = MEASURE.retrieve({"beds": 1, **query}, TRIPS, where=where)
    return "".join(sorted(found["case"]))


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("price < 900", "ab"),
        ("price != 700", "acd"),
        ("450 < price <= 1_200", "bd"),
        ("price / beds < 400 & beds > 1 | beds == 4", "bcd"),
        ("-beds ** 2 == -4 or 2 ** -beds == .5", "ab"),
        ("abs(beds - 3) == 1", "bc"),
        ("beds in [1, 6] and price not in (1200,)", "a"),
        ("beds in []", ""),
        ("beds.isin([2, '4']) or price.between(0, 450)", "abc"),
        ("region == ' costabrava'", "b"),
        ("region != ['CRETE', 'Malta']", "bcd"),
        (r"region == 'it\'s & | `x`'", "d"),
        ("region in ['Crete', None]", "ac"),
        ("region < 'Cr'", "b"),
        ("`sea view`", "ac"),
        ("~`sea view` & (beds > 2)", "d"),
        ("`sea view` == 'true'", "ac"),
        ("price.isna()", "c"),
        ("price.isna() == False and code != ''", "ab"),
        ("local >= '2024-01-02' and local < '2024-01-02T23:30Z'", "bc"),
        ("price != price", "c"),
        ("region is not None and code.notna()", "ab"),
        ("start >= '2024-02-01'", "bd"),
        ("start in ['2024-02-01']", "b"),
        ("start == '2024-03-01T13:00+01:00'", "d"),
        ("start + 7 == '2024-02-07 07:10'", "a"),
        ("start - '2024-02-01' > 29", "d"),
        ("class >= 'MID'", "bc"),
        ("'wifi' in extras", "ab"),
        ("flight < '150min' and flight > 3600", "b"),
        ("code == 'Ab' or code == 3.0", "bc"),
        ("serial == 1152921504606846977", "b"),
        ("serial in [1152921504606846976]", "a"),
        ("serial > 1152921504606846976", "b"),
        ("rating <= 0.1", "a"),
        ("id != 'a' and index != 'b'", "cd"),
        ("beds < 9 ** 9 ** 9 ** 9 and beds / 0 > 1", "abcd"),
        ({"region": ["crete", None], "beds": [1, 2, 4]}, "ac"),
        ({"start": pd.Timestamp("2024-02-01")}, "b"),
        ({}, "abcd"),
    ],
)
def test_conditions(where, expected):
    assert passing(where) == expected


@pytest.mark.parametrize(
    ("where", "query", "expected"),
    [
        ("beds >= query.persons", {"persons": 3}, "cd"),
        ("beds >= query.persons", {"persons": "3"}, "cd"),
        ("query.least < query.most", {"least": "9", "most": "10"}, "abcd"),
        ("price <= 1.1 * query.price", {"price": 650}, "ab"),
        ("region == query.`to go`", {"to go": "CRETE"}, "a"),
        ("region in query.regions", {"regions": ["Crete", "Costa Brava"]}, "ab"),
        ("query.needs in extras", {"needs": ["wifi", "pool"]}, "a"),
        ("class >= query.least", {"least": "mid"}, "bc"),
        ("abs(start - query.day) <= 1", {"day": "2024-02-01"}, "ab"),
        ("not query.view or `sea view`", {"view": True}, "ac"),
        ("not query.view or `sea view`", {"view": None}, "abcd"),
        ("beds >= query.persons and price < 900", {"persons": None}, "ab"),
        ("not (beds < query.persons)", {"persons": np.nan}, "abcd"),
        ("not (beds >= query.persons or price < 900)", {"persons": ""}, "cd"),
        ("price <= query.price and start > query.start and class > query.class", {}, "abcd"),
        ("query.price.notna() or beds == 2", {}, "b"),
    ],
)
def test_conditions_on_the_query(where, query, expected):
    assert passing(where, **query) == expected


@pytest.mark.parametrize(
    ("where", "reason"),
    [
        ("price.to_csv.__globals__['sys'] == price", "'.to_csv' is not allowed"),
        ("__import__('os')", "call of '__import__'"),
        ("price > price.median()", "call of 'median'"),
        ("price < @limit", "cannot read variables"),
        ("price[0] > 1", "is not expected"),
        ("region == 'Crete", "not closed"),
        ("region == Crete", "no column 'Crete'"),
        ("prise < 3", "did you mean 'price'"),
        ("beds >= query.bets", "did you mean 'beds'"),
        ("", "ends too soon"),
        ("price + 1", "True or False"),
        ("price", "not True or False"),
        ("price < 'cheap'", "'cheap' is not a number"),
        ("region * 999999999999 == 1", "not a number"),
        ("[1] * 999999999999 == beds", "list can only follow"),
        ("start > 2024-02-01", "like '2024-02-01'"),
        ("start > 2024", "like '2024-02-01'"),
        ("start > '01/02/2024'", "is not a date"),
        ("start * 2 > 1", "not a real number"),
        ("start + flight > '2024-02-01'", "durations"),
        ("class > 'huge'", "not a value of 'class'"),
        ("code == 'AB'", "could be any of"),
        ("'Cre' in region", "holds no sets"),
        pytest.param("(" * 5000 + "beds" + ")" * 5000, "levels of nesting", id="brackets"),
        pytest.param("beds" + "+1" * 50_000 + ">1", "levels of nesting", id="sum"),
        pytest.param(" or ".join(["beds > 1"] * 2000), "operations in", id="terms"),
        pytest.param(" " * 300_000, "characters in", id="length"),
    ],
)
def test_anything_else_is_refused_with_the_reason(where, reason):
    with pytest.raises(ValueError, match=reason):
        passing(where)


NUMBERS = st.recursive(
    st.sampled_from(["price", "beds", "2", "700", "0.5"]),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*"), inner),
        st.builds("({}) {} 3".format, inner, st.sampled_from(["/", "//", "%"])),
        inner.map("-({})".format),
    ),
    max_leaves=4,
)
SIGNS = st.sampled_from(["<", "<=", "==", "!=", ">", ">="])
TESTS = st.recursive(
    st.builds("{} {} {}".format, st.sampled_from(["price", "beds"]), SIGNS, NUMBERS),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(["and", "or", "&", "|"]), inner),
        st.builds("{} ({})".format, st.sampled_from(["not", "~"]), inner),
    ),
    max_leaves=4,
)


@given(TESTS)
def test_conditions_agree_with_pandas(where):
    assert passing(where) == "".join(TRIPS.query(where).index)


WORDS = "price start class extras region query.x query.price 1 'a' '2024-02-01' None True"
OPERATORS = "( ) [ ] , . + - * < == in not is and abs isna"


@given(st.lists(st.sampled_from(f"{WORDS} {OPERATORS}".split()), max_size=7).map(" ".join))
def test_any_text_gives_cases_or_a_value_error(where):
    try:
        outcome = set(passing(where, x=2)) <= set("abcd")
    except ValueError as error:
        outcome = str(error).startswith(("the condition", "neither the measure", "where"))
    assert outcome


def test_a_column_that_is_only_a_merit_keeps_its_order():
    cases = pd.DataFrame({"size": ["S", "M", "L"]})
    merit = Merit.over(Levels(column="size", scale="ordinal", symbols=("S", "M", "L")))
    schema = Schema([merit])
    found = Measure(schema, schema.default_genes()).retrieve({}, cases, where="size >= 'M'")
    assert found["case"].tolist() == [1, 2]


def test_each_of_many_queries_gets_its_own_cases():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({"price": rng.integers(100, size=300), "beds": rng.integers(9, size=300)})
    queries = pd.DataFrame(
        {"price": rng.integers(9, size=90), "persons": rng.integers(10, size=90)}
    )
    queries = queries.mask(rng.random(queries.shape) < 0.1)
    measure = Measure.default(cases)
    where = Condition.parse("beds >= query.persons and price > 5 * query.price")
    scores = measure.similarity(queries[["price"]], cases)
    scores[cases["beds"].to_numpy() < queries[["persons"]].to_numpy()] = -1
    scores[cases["price"].to_numpy() <= 5 * queries[["price"]].to_numpy()] = -1
    best = np.argsort(-scores, axis=1, kind="stable")[:, :4]
    expected = [[q, case] for q, row in enumerate(best) for case in row if scores[q, case] >= 0]
    index = measure.index(cases[:290]).add(cases[290:]).update(cases[:3])
    for found in (
        measure.retrieve(queries, cases, 4, where=where),
        index.retrieve(queries, 4, where=where),
    ):
        assert found[["query", "case"]].to_numpy().tolist() == expected
