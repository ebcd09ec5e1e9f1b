"""The expression gives what `similarity` does, in each real engine."""

import numpy as np
import pandas as pd
import pytest
import trips
from hypothesis import given, settings
from hypothesis import strategies as st
from mixed_measures import NOT_IN_MYCBR, mixed_cases, random_measure, with_gaps
from structured_measures import COMBINATIONS, structured_measure

from simlearn import Measure
from simlearn.cases.kinds import Curve, Levels, Merit, Symbol
from simlearn.cases.schema import Schema
from simlearn.structure.structure import Group, Structure, as_factors


def check(engine, measure, queries, cases, **options):
    found = engine.matrix(measure.to_sql(dialect=engine.dialect, **options), queries, cases)
    np.testing.assert_allclose(found, measure.similarity(queries, cases), rtol=0, atol=1e-9)


def randomised(attributes, contexts=(), structure=None, seed=0):
    schema = Schema(attributes, contexts)
    genes = np.random.default_rng(seed).random(schema.n_genes)
    genes[schema.starts[:-1] + [attribute.equal for attribute in attributes]] = 1
    return Measure(schema, genes, structure)


def attributes_of(cases, **known):
    """With bent curves and full tables."""
    attributes = []
    for attribute in Measure.default(cases, {"attributes": known}).schema.attributes:
        if isinstance(attribute, Curve):
            attribute = attribute.with_distances(attribute.span * np.array([0.01, 0.1, 0.4, 0.9]))
        elif isinstance(attribute, Symbol):
            attribute = attribute.with_cells(np.argwhere(1 - np.eye(len(attribute.symbols))))
        attributes.append(attribute)
    return attributes


@pytest.mark.parametrize("seed", range(2))
def test_every_kind_with_gaps(engine, seed):
    cases = mixed_cases(seed).drop(columns=NOT_IN_MYCBR)
    others = mixed_cases(seed + 10).drop(columns=NOT_IN_MYCBR)
    check(engine, random_measure(cases, seed), with_gaps(others, 1), with_gaps(cases, 2))


@pytest.mark.parametrize("seed", range(8))
def test_every_structure(engine, seed):
    measure, cases, queries = structured_measure(seed, COMBINATIONS[seed % 4], 20, 12)
    cases.loc[0, ["price", "travel", "region"]] = [-50, "boat", "Atlantis"]
    queries.loc[0, ["purpose", "region"]] = ["pilgrimage", "ATLANTIS"]
    queries.loc[1] = None
    check(engine, measure, queries, cases)
    some = ["price", "age"]
    check(engine, measure, queries[some], cases, query_columns=some)


def test_merits_and_contexts_of_dates_and_symbols(engine):
    cases = with_gaps(mixed_cases()[["sold", "drive", "size", "used"]])
    sold = Levels.of(cases["sold"], "date", 4)
    drive = Levels.of(cases["drive"], "symbol", 2)
    used = Levels.of(cases["used"], "symbol", 2)
    merits = [Merit.over(sold), Merit.over(drive), Merit.over(drive, used), Merit.over(used, sold)]
    factors = as_factors(np.random.default_rng(0).choice([0.0, 1, 5], (len(sold), len(merits))))
    structure = Structure((Group((0, 1), "best"),), "product", (factors,))
    check(engine, randomised(merits, [sold], structure), cases, cases)


@pytest.mark.parametrize(
    "known",
    [
        {},
        {"order": ["New York", "Köln", "ΟΔΟΣ", "Straße", "3", "True", "a", "A"]},
        {"tree": {"New York": ["Köln", "ΟΔΟΣ", "Straße"], "Köln": ["3", "True", "a", "A"]}},
    ],
)
def test_spellings_and_unseen_symbols(engine, known):
    listed = ["New York", "Köln", "ΟΔΟΣ", "Straße", "3", "True", "a", "A"]
    respelt = [" new\u00a0york\n", "KÖLN", "Ko\u0308ln", "οδος", "STRASSE", "3.0", "1", "TRUE"]
    others = ["Oslo", "OS LO", "7", "7.0", "v7", "v7.0", "", " \t", None]
    measure = randomised(attributes_of(pd.DataFrame({"x": listed}), x=known))
    table = pd.DataFrame({"x": listed + respelt + others})
    check(engine, measure, table, table)


def test_symbols_in_columns_of_other_types(engine):
    cases = pd.DataFrame({"doors": [2, 3, 5, 4], "used": [True, False, True, True]})
    measure = randomised(attributes_of(cases[:3], doors={"kind": "symbol"}))
    check(engine, measure, cases.astype(float), cases)


AWKWARD = st.text("'\"\\`$%?:;-/*{}[], \né后a", min_size=1, max_size=6).filter(str.strip)


@settings(max_examples=12, deadline=None, derandomize=True)
@given(name=AWKWARD, symbols=st.lists(AWKWARD, min_size=2, max_size=4, unique=True))
def test_names_and_symbols_stay_text(engine, name, symbols):
    cases = pd.DataFrame({name: symbols, 7: range(len(symbols))})
    check(engine, randomised(attributes_of(cases)), cases, cases)


def test_aliases_are_quoted(engine):
    cases = pd.DataFrame({"x": [1.0, 3.0, 5.0]})
    engine.load("c", cases)
    expression = Measure.default(cases).to_sql('the "query"', "case", engine.dialect)
    tables = 'c AS "case", (SELECT 2 AS x) AS "the ""query"""'
    found = engine.connection.execute(f"SELECT {expression} FROM {tables} ORDER BY row_")
    assert found.fetchall() == [(0.75,), (0.75,), (0.25,)]


@pytest.mark.parametrize("form", ["naive", "zoned", "text", "zoned text"])
def test_times_to_the_microsecond(engine, form):
    times = pd.Timestamp("2024-03-31") + pd.to_timedelta([0, 999_600, 1_234_567, 3e6, None], "us")
    naive = pd.DataFrame({"at": times})
    zoned = pd.DataFrame({"at": times.tz_localize("UTC").tz_convert("America/New_York")})
    cases = zoned if "zoned" in form else naive
    cases = cases.astype("str").fillna("") if "text" in form else cases
    check(engine, randomised(attributes_of(naive)), naive, cases)


def test_dates(engine):
    days = pd.DataFrame({"day": pd.to_datetime(["1931-02-03", "2024-02-29", "2024-03-02", None])})
    plain = days.assign(day=days["day"].dt.date)
    check(engine, randomised(attributes_of(days)), days.astype("str"), plain)


def test_integers_past_a_double_and_far_values(engine):
    cases = pd.DataFrame({"id": 2**62 + np.array([0, 1, 2, 7]), "x": [0.0, 1e-9, 3e-9, 4e-9]})
    queries = cases.assign(x=[1e15, -1e200, 2e-9, 0])
    check(engine, randomised(attributes_of(cases)), queries, cases)


def test_nan_and_blank_numbers_are_gaps(engine):
    measure = randomised(attributes_of(pd.DataFrame({"x": [1.0, 9.0]})))
    gap = "''" if engine.dialect == "sqlite" else "CAST('NaN' AS float8)"
    expression = measure.to_sql(dialect=engine.dialect)
    rows = f"(SELECT '2' AS x UNION ALL SELECT NULL) AS q, (SELECT {gap} AS x) AS c"
    found = engine.connection.execute(f"SELECT {expression} FROM {rows} ORDER BY 1").fetchall()
    np.testing.assert_allclose(np.ravel(found), [measure.genes[-1], 1])


@pytest.mark.parametrize(
    "written",
    [
        lambda east, north: [east, north],
        "{}, {}".format,
        "POINT ({} {})".format,
        lambda east, north: f"{east}; {north}".replace(".", ","),
    ],
)
def test_places_in_one_cell(engine, written):
    points = [(13.4, 52.5), (13.5, 52.0), (-179.9, -16.5), (179.9, -17.0), (1e-05, 90.0)]
    cases = pd.DataFrame({"spot": [*(written(*point) for point in points), None]})
    check(engine, randomised(attributes_of(cases, spot={"kind": "place"})), cases, cases)


def test_places_in_two_columns(engine):
    cases = pd.DataFrame({"latitude": [52.5, 48.1, None, -33.9], "longitude": [13.4, None, 2, 151]})
    attributes = attributes_of(cases)
    assert [attribute.kind for attribute in attributes] == ["place"]
    check(engine, randomised(attributes), cases, cases)


@pytest.mark.parametrize("others_as_unseen", [False, True])
def test_large_tables(engine, others_as_unseen):
    rng = np.random.default_rng(0)
    symbols = [f"s{number}" for number in range(1200)]
    table = Symbol(name="x", symbols=symbols).with_cells(rng.integers(40, size=(1800, 2)))
    measure = randomised([table])
    if others_as_unseen:
        measure = Measure(measure.schema, np.append(measure.genes[:-3], [0.1, 0.1, 0.3]))
    cases = pd.DataFrame({"x": [*symbols[25:45], "S 30", "S 44", "new", None]})
    assert len(table.cells) > 1000
    check(engine, measure, cases, cases)


@pytest.mark.parametrize("ancestors_match", [False, True])
def test_large_trees(engine, ancestors_match):
    rng = np.random.default_rng(0)
    tree = {}
    for node in range(1, 300):
        tree.setdefault(f"n{rng.integers(node // 2, node)}", []).append(f"n{node}")
    cases = pd.DataFrame({"x": [f"n{node}" for node in (0, 1, 5, *rng.integers(300, size=15))]})
    known = {"tree": tree, "ancestors_match": ancestors_match}
    measure = randomised(attributes_of(cases, x=known))
    cases = pd.DataFrame({"x": [*cases["x"], "N5", "new", None]})
    check(engine, measure, cases, cases)


def test_a_long_curve(engine):
    cases = pd.DataFrame({"x": np.random.default_rng(0).random(6)})
    curve = attributes_of(cases)[0].with_distances(np.linspace(0, 1, 600))
    check(engine, randomised([curve]), cases, cases)


def test_points_of_very_different_sizes(engine):
    cases = pd.DataFrame({"x": [0, 1e-7, 3e-4, 20, 4e8]})
    curve = attributes_of(cases)[0].with_distances(np.logspace(-6, 9, 6))
    check(engine, randomised([curve]), cases, cases)


def test_500_attributes(engine):
    """The deepest kinds stand in the deepest groups, so that the engines' limits would show."""
    rng = np.random.default_rng(0)
    deep = mixed_cases(n=3)[["sold", "drive"]].assign(spot=["1.5, 2", "3.5, 4", "8.5, 1"])
    cases = pd.DataFrame(rng.random((3, 497))).add_prefix("x").join(deep.reset_index(drop=True))
    attributes = Measure.default(cases.iloc[:, :497]).schema.attributes
    attributes += tuple(attributes_of(deep, spot={"kind": "place"}))
    groups = [Group((a,)) for a in range(300)] + [Group(tuple(range(350, 500)), "best")]
    contexts = [Levels.of(cases["sold"], "date", 3), Levels.of(cases["drive"], "symbol", 3)]
    shifted = np.arange(500) > 495
    factors = [as_factors(1 + shifted * rng.random((len(own), 500))) for own in contexts]
    structure = Structure(tuple(groups), "product", tuple(factors))
    near = cases.assign(x1=0.5, x400=0.5)
    check(engine, randomised(attributes, contexts, structure), near, cases)


def test_other_kinds_are_refused_by_name_unless_they_do_not_count(engine):
    cases = mixed_cases()
    measure = random_measure(cases)
    with pytest.raises(ValueError, match="the set 'extras', the text 'title', the vector 'photo'"):
        measure.to_sql(dialect=engine.dialect)
    cases = cases.assign(photo=None)
    check(engine, measure, cases[["price"]], cases, query_columns=["price"])


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"x": [1, 2]}, {"dialect": "oracle"}, "one of 'duckdb'"),
        ({"x": [1, 2]}, {"query": "c"}, "two tables"),
        ({"x": [1, 2]}, {"case": ""}, "name a table"),
        ({"price": [1, 2]}, {"query_columns": ["prize"]}, "'prize'.*'price'"),
        ({"x": [1, 2], "X": [1, 2]}, {}, "cannot tell the columns 'x'.* 'X' apart"),
        ({"x": ["a", "b\0c"]}, {"dialect": "postgres"}, "NUL"),
    ],
)
def test_refusals(columns, options, message):
    with pytest.raises(ValueError, match=message):
        Measure.default(pd.DataFrame(columns)).to_sql(**options)


MUST_HAVES = [
    "beds >= query.persons",
    "not (price / query.persons > 300) or region == query.region",
    "region != 'crete' and 3 < days <= query.days + 2",
    "not region in ['Alps', 'Rhodes'] or abs(-days) * 2 in [8, 10]",
    "board >= query.board and board > 'none'",
    "start + 7 <= query.start or start == '2027-01-03'",
    "wing == query.wing or wing == 'a'",
    "pets or query.persons is None",
    "country == 'GR' and beds is not None and pets != query.pets",
]


@pytest.mark.parametrize("condition", MUST_HAVES)
def test_must_haves(engine, condition):
    cases, queries = trips.tables(n_cases=25, n_queries=12)
    rng = np.random.default_rng(0)
    for table in (cases, queries):
        table["board"] = rng.choice(["none", "half", "full"], len(table))
        table["start"] = pd.Timestamp("2027") + pd.to_timedelta(
            rng.integers(0, 14, len(table)), "D"
        )
        table["pets"] = pd.array(rng.random(len(table)) < 0.5, "boolean")
        table["wing"] = rng.choice(["A", "a", "B"], len(table))
        table["country"] = rng.choice(["gr ", "AT"], len(table))
    known = {name: {"kind": "ignore"} for name in ("beds", "pets", "country")}
    known["board"] = {"order": ["none", "half", "full"]}
    measure = Measure.from_knowledge({"must_have": condition, "attributes": known}, cases, queries)
    cases = with_gaps(cases, 1)
    queries = with_gaps(queries.drop(columns="purpose").assign(beds=2, stars=3), 2)
    assert 0 < (measure.similarity(queries, cases) == 0).mean() < 1
    check(engine, measure, queries, cases)
    check(engine, measure, queries[["days"]], cases, query_columns=["days"])


def test_a_must_have_without_sql_is_refused_by_name():
    measure = Measure.default(trips.tables()[0]).with_must_haves("days % 7 == 0")
    with pytest.raises(ValueError, match=r"days % 7 == 0.*has no SQL"):
        measure.to_sql()
