import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from threading import Barrier, Event

import numpy as np
import pandas as pd
import pytest
import shop
from hypothesis import given
from hypothesis import strategies as st

from simlearn import AnyOf, Measure
from simlearn.base.limits import LIMITS

CASES = pd.DataFrame(
    {"x": np.arange(60) % 3, "colour": pd.Categorical(["red", "blue"] * 30)},
    index=pd.Index([f"c{n}" for n in range(60)], name="id"),
)
MEASURE = Measure.default(CASES)


def case(label, x=0):
    return pd.Series({"x": x, "colour": "red"}, name=label)


@given(st.lists(st.tuples(st.sampled_from("aur"), st.integers(1, 20)), max_size=8))
def test_an_index_is_like_a_table_that_was_changed_in_the_same_way(changes):
    held = CASES.copy()
    index = MEASURE.index(held)
    for number, (change, step) in enumerate(changes):
        labels = held.index[::-step]
        if change == "a":
            new = CASES[:step].rename(index=f"{number}{{}}".format)
            index.add(new)
            held = pd.concat([held, new])
        elif change == "u":
            held.loc[labels, "x"] = (held.loc[labels, "x"] + 1) % 3
            index.update(held.loc[labels, ["x"]])
        else:
            index.remove(labels)
            held = held.drop(labels)
    pd.testing.assert_frame_equal(index.cases, held)
    for limits in ({}, {"where": "x != query.x", "exclude": "self"}):
        expected = MEASURE.retrieve(CASES[:3], held, 25, **limits)
        pd.testing.assert_frame_equal(index.retrieve(CASES[:3], 25, **limits), expected)


def test_one_case_is_updated_and_looked_up():
    index = MEASURE.index(CASES).update(pd.Series({"colour": None}, name="c1")).remove("c2")
    assert index.case("c1").isna().to_dict() == {"x": False, "colour": True}
    assert index.add(case("c2", 7)).case("c2").to_dict() == {"x": 7, "colour": "red"}
    assert index.cases.dtypes.equals(CASES.dtypes)
    assert index.cases.index[[1, -1]].tolist() == ["c1", "c2"]
    assert "c1" in index
    assert "c60" not in index


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (pd.DataFrame({"x": [1, 1]}, index=["c0", "c60"]), "no case 'c60'"),
        (pd.DataFrame({"x": [1, "many"]}, index=["c0", "c1"]), "not a number"),
        (pd.DataFrame({"x": [1, 2]}, index=["c0", "c0"]), "duplicate labels"),
        (pd.Series({"color": "red"}, name="c1"), "did you mean 'colour'"),
        ({"x": 1}, "needs the case's label"),
    ],
)
def test_a_refused_update_changes_nothing(changes, message):
    index = MEASURE.index(CASES)
    with pytest.raises(ValueError, match=message):
        index.update(changes)
    pd.testing.assert_frame_equal(index.cases, CASES)


def test_a_copy_keeps_its_state():
    index = MEASURE.index(CASES)
    copies = [copy.copy(index), pickle.loads(pickle.dumps(index))]
    index.remove("c0")
    for kept in copies:
        assert kept.add(case("new")).retrieve(CASES[:1], 1)["case"].item() == "c0"
    assert len(index) == 59


def test_memory_stays_level_under_changes():
    index = MEASURE.index(CASES)
    for number, label in enumerate(CASES.index):
        index.remove(label).add(case(number)).update(case(number, 1))
        segments = index._snapshot.segments
        assert len(segments) <= 4
        assert sum(len(segment.cases) for segment in segments) <= 80


def test_threads_lose_nothing_and_see_no_half_made_change():
    index = MEASURE.index(CASES)
    written = Event()

    def write(thread):
        for step in range(10):
            index.add(case(f"n{thread}{step}")).remove(f"c{10 * thread + step}")
            index.update(pd.DataFrame({"x": [step, step]}, index=["c57", "c54"]))

    def read():
        while not written.is_set():
            found = index.retrieve({"x": 0}, 99, where="id in ['c54', 'c57']")
            assert found["case"].tolist() == ["c54", "c57"]
            assert found["similarity"].nunique() == 1

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    with ThreadPoolExecutor(5) as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            list(pool.map(write, range(3)))
        finally:
            written.set()
            sys.setswitchinterval(interval)
        for reader in readers:
            reader.result()
    added = {f"n{thread}{step}" for thread in range(3) for step in range(10)}
    assert set(index.cases.index) == {*CASES.index[30:], *added}


def test_readers_hold_up_neither_readers_nor_writers():
    index = MEASURE.index(CASES)
    all_inside = Barrier(3, timeout=60)
    changed = Event()

    def waiting(cases):
        all_inside.wait()
        assert changed.wait(60)
        return cases["x"] == 0

    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(index.retrieve, CASES[:1], 1, where=waiting) for _ in range(2)]
        all_inside.wait()
        index.remove("c0")
        changed.set()
        assert [reader.result()["case"].item() for reader in readers] == ["c0", "c0"]


@pytest.mark.parametrize(
    "limits", [{}, {"exclude": "self"}, {"min_similarity": 0.1}, {"where": "x > query.x"}]
)
def test_a_huge_result_is_refused(limits):
    cases = pd.DataFrame({"x": np.arange(30_000)})
    with pytest.raises(ValueError, match="past the limit of 50,000,000"):
        Measure.default(cases).retrieve(cases, cases, 30_000, **limits)


@pytest.mark.parametrize(
    ("limits", "size"), [({"min_similarity": 1}, 10_000), ({"where": "x < 2"}, 20_000)]
)
def test_a_small_result_is_given_whatever_k_is(limits, size):
    cases = pd.DataFrame({"x": np.arange(10_000)})
    assert len(Measure.default(cases).retrieve(cases, cases, 10**12, **limits)) == size


def test_a_least_similarity_gives_every_case_that_reaches_it(monkeypatch):
    cases = pd.DataFrame({"x": np.arange(900) ** 2})
    measure = Measure.default(cases)
    queries = cases[::100]
    expected = measure.retrieve(queries, cases, 900).query("similarity >= 0.9")
    found = measure.retrieve(queries, cases, 900, min_similarity=0.9)
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True))
    monkeypatch.setitem(LIMITS, "rows in the result of a retrieval", len(found) - 1)
    with pytest.raises(ValueError, match="past the limit"):
        measure.retrieve(queries, cases, 900, min_similarity=0.9)


@pytest.mark.parametrize("n", [0, 1, 7, 40])
def test_several_queries_at_once_find_what_each_finds_alone(n):
    rng = np.random.default_rng(n)
    cases = pd.DataFrame({"x": rng.integers(0, 9, 60), "s": rng.choice(list("abc"), 60)})
    index = Measure.default(cases).index(cases[:50]).add(cases[50:]).remove([3, 4])
    queries = [*cases.to_dict("records")[:20], {"x": 2.5}, {"s": "z"}, {"s": AnyOf("a", "b")}]
    queries = [queries[row] for row in rng.integers(0, len(queries), n)]
    for k in (3, 100):
        assert index.nearest_each(queries, k) == [index.nearest(query, k) for query in queries]


WRITES = st.lists(
    st.tuples(
        st.sampled_from(["c0", "c1", "c59", "n0", "n1", "n2"]),
        st.sampled_from(["put", "put", "add", "remove"]),
        st.fixed_dictionaries(
            {"x": st.sampled_from([0, 1, 2.5, None])},
            optional={"colour": st.sampled_from(["red", "BLUE", "green"])},
        ),
    ),
    max_size=12,
)


def check_like_a_table(measure, index, held, queries):
    cases = pd.DataFrame(list(held.values()), list(held), CASES.columns)
    assert index.cases.index.tolist() == list(held)
    expected = measure.retrieve(queries, cases, 25)
    for found in (index.retrieve(queries, 25), measure.retrieve(queries, index.cases, 25)):
        assert found.values.tolist() == expected.values.tolist()
    pairs = [pair for query in queries.to_dict("records") for pair in index.nearest(query, 25)]
    assert pairs == list(zip(expected["case"], expected["similarity"], strict=True))
    together = index.nearest_each(queries.to_dict("records"), 25)
    assert [pair for found in together for pair in found] == pairs


@given(WRITES, st.sampled_from([0, 2, 60]))
def test_cases_that_are_put_one_by_one_are_like_a_table(writes, size):
    held = CASES[:size].to_dict("index")
    index = MEASURE.index(CASES[:size])
    for label, write, values in writes:
        if write == "remove" and held.pop(label, None):
            index.remove(label)
        elif write == "add" and label not in held:
            index.add(pd.Series({"colour": None} | values, name=label))
            held[label] = values
        else:
            index.put(label, values)
            held[label] = values
    queries = pd.DataFrame({"x": [0, 2, None], "colour": ["red", "green", "blue"]})
    check_like_a_table(MEASURE, pickle.loads(pickle.dumps(index)), held, queries)


@pytest.mark.parametrize("size", [400, 6000])  # by the scan, and by the tree
def test_many_cases_are_put_with_new_symbols(size):
    rng = np.random.default_rng(size)
    table = pd.DataFrame({"x": rng.integers(9, size=7000), "colour": rng.integers(500, size=7000)})
    table = table.astype({"colour": str})
    measure = Measure.default(table[:size], {"attributes": {"colour": {"kind": "symbol"}}})
    index = measure.index(table[:size])
    held = table[:size].to_dict("index")
    for label, values in zip(
        rng.integers(2 * size, size=900), table[-900:].to_dict("records"), strict=True
    ):
        index.put(int(label), values)
        held[int(label)] = values
    assert len(index._snapshot.segments) <= 4
    check_like_a_table(measure, index, held, table[-20:])


@given(st.integers(0, 2**16), st.sampled_from([1, 5, 40]), st.sampled_from([None, 0.8]))
def test_segments_with_other_symbols_and_many_ties_are_like_a_table(seed, k, least):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.integers(4, size=1200), "colour": "red"})
    for start, stop in pairwise([0, 1100, 1164, 1200]):
        colours = rng.choice(["red", "green", "blue", "grey"], 2, replace=False)
        table.iloc[start:stop, 1] = rng.choice(colours, stop - start)
    measure = Measure.default(table)
    index = measure.index(table[:1100])
    for label, values in table[1100:].to_dict("index").items():
        index.put(label, values)
    assert len(index._snapshot.segments) == 3
    queries = table.sample(6, random_state=seed)
    options = {"min_similarity": least, "weights": {"x": 2}}
    expected = measure.retrieve(queries, table, k, **options)
    pd.testing.assert_frame_equal(index.retrieve(queries, k, **options), expected)
    records = queries.to_dict("records")
    pairs = [pair for query in records for pair in index.nearest(query, k, **options)]
    assert pairs == list(zip(expected["case"], expected["similarity"], strict=True))


def test_a_case_of_every_kind_is_put():
    cases = shop.cases(40, gaps=0.1)
    measure = shop.random_measure(cases, 0)
    index = measure.index(cases[:37]).put("c3", cases.iloc[4].to_dict())
    for label in ["c37", "c38", "c39", "c3"]:
        index.put(label, cases.loc[label].to_dict())
    pd.testing.assert_frame_equal(index.retrieve(cases, 3), measure.retrieve(cases, cases, 3))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"x": "many"}, "row 'c0': 'many' is not a number"),
        ({"x": np.inf}, "infinite"),
        ({"colour": AnyOf("red", "blue")}, "only a query"),
        ({"color": "red"}, "did you mean 'colour'"),
        ([1, "red"], "as a dict"),
    ],
)
def test_a_refused_put_changes_nothing(values, message):
    index = MEASURE.index(CASES)
    with pytest.raises(ValueError, match=message):
        index.put("c0", values)
    pd.testing.assert_frame_equal(index.cases, CASES)
