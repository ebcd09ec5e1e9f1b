import io
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.text import Text
from report_examples import HOSTILE, KNOWLEDGE, every_kind, hostile_table, with_weights
from structured_measures import structured_measure

from simlearn import Measure
from simlearn.cases.kinds import Number
from simlearn.plots.views import view_of


def drawn(figure):
    figure.savefig(io.BytesIO(), format="raw", dpi=40)
    return {axes.get_title("left"): axes for axes in figure.axes}


def edited(cases, **entries):
    document = Measure.default(cases).to_dict()
    document["attributes"][0] |= entries
    return Measure.from_dict(document)


def labels(ticks):
    return [tick.get_text() for tick in ticks]


def test_every_kind_gets_a_panel_in_its_own_units():
    cases, before = every_kind(), dict(matplotlib.rcParams)
    panels = drawn(Measure.default(cases, KNOWLEDGE).plot())
    assert list(panels) == ["Weights", *cases.columns]
    assert "×10" in labels(panels["income"].get_xticklabels())
    assert "days" in panels["sold"].get_xlabel()
    assert labels(panels["food"].get_yticklabels()) == ["food", "fruit", "citrus", "vegetable"]
    assert dict(matplotlib.rcParams) == before


def test_a_curve_is_drawn_where_its_ticks_say():
    measure = edited(pd.DataFrame({"x": [0, 9]}), points=[-400, 0, 200], similarities=[0.6, 1, 0])
    axes = measure.plot().axes[1]
    for at, label in zip(axes.get_xticks(), labels(axes.get_xticklabels()), strict=True):
        expected = measure.local("x")(0, float(label.replace("−", "-")))
        assert np.interp(at, *axes.lines[-1].get_data()) == pytest.approx(expected)


def test_a_table_has_the_query_down_and_the_case_across():
    measure = edited(pd.DataFrame({"s": list("abc")}), table={"a": {"c": 0.9}, "c": {"b": 0.3}})
    axes = measure.plot().axes[1]
    queries, cases = labels(axes.get_yticklabels()), labels(axes.get_xticklabels())
    expected = measure.local("s")(np.array(queries)[:, None], np.array(cases))
    np.testing.assert_allclose(axes.collections[0].get_array(), expected)


def test_many_attributes_and_many_symbols_stay_readable():
    cases = pd.DataFrame(np.eye(2, 499)).iloc[np.arange(5000) % 2].reset_index(drop=True)
    measure = with_weights(cases.assign(part=[f"p{n}" for n in cases.index]), np.arange(1, 501))
    figure = measure.plot()
    assert [axes.get_title("left") for axes in figure.axes[:3]] == ["Weights", "part", "498"]
    assert len(figure.axes) == 19 and "of 500 attributes" in figure.get_supxlabel()
    assert "of 5,000 values" in figure.axes[1].get_xlabel()
    assert [axes.get_title("left") for axes in measure.plot([3, 0]).axes] == ["Weights", "3", "0"]
    with pytest.raises(ValueError, match="unknown attribute 'prat'"):
        measure.plot("prat")
    with pytest.raises(ValueError, match="past the limit"):
        measure.plot(measure.weights.index)


def test_dollars_are_not_mathematics_and_empty_columns_are_drawn():
    figure = Measure.default(hostile_table().assign(empty=None, same=1)).plot()
    assert HOSTILE[2] in drawn(figure)
    assert not any(text.get_parse_math() for text in figure.findobj(Text) if "$" in text.get_text())


def test_plotting_never_loads_pyplot():
    code = "import sys, simlearn.plots.panels; sys.exit('matplotlib.pyplot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sets(st.floats(1e-6, 1e12), min_size=1, max_size=8), st.booleans())
def test_any_curve_has_distinct_ticks_inside_the_picture(distances, log):
    distances = np.log1p(list(distances)) if log else np.array(list(distances))
    curve = Number(name="x", points=(-1, 0, 1), scale="log" if log else "linear")
    curve = curve.with_distances(distances)
    view = view_of(curve, curve.default_genes(), 12)
    places, texts = zip(*view.ticks, strict=True)
    assert (view.x[0], view.x[-1]) == (0, 1) and (np.diff(view.x) >= 0).all()
    assert min(places) > -0.01 and max(places) < 1.01 and len(set(texts)) == len(texts)


def test_a_narrow_curve_gets_most_of_the_width():
    points = np.log([1 / 30, 0.9, 1, 1.2, 30]).tolist()
    cases = pd.DataFrame({"x": [1, 30]})
    measure = edited(cases, scale="log", points=points, similarities=[0, 0.05, 1, 0.05, 0])
    view = view_of(*measure.part("x"), 12)
    assert view.x[3] - view.x[1] > 0.5
    assert [text for _, text in view.ticks][-1] == "×30"


def test_groups_contexts_and_merits_are_drawn_with_their_numbers():
    measure = structured_measure(2, "weakest")[0]
    figure = measure.plot(["stars", "price (merit by purpose)"])
    panels = drawn(figure)
    assert "The weakest group counts" in labels(figure.findobj(Text))
    assert {"stars", "stars (merit)"} < panels.keys()
    lines = panels["price (merit by purpose)"].lines
    prices = measure.part("price (merit by purpose)")[0].of.points
    for line, purpose in zip(lines, ["family", "sport", None], strict=True):
        expected = measure.local("price (merit by purpose)")(purpose, prices)
        np.testing.assert_allclose(line.get_ydata(), expected)
    context = panels["Weights by purpose"]
    case = {"price": 1, "days": 1, "stars": 1, "region": "Alps", "travel": "car"}
    for shares, purpose in zip(
        context.collections[0].get_array().T, ["family", "sport"], strict=False
    ):
        weights = measure.explain(case | {"purpose": purpose}, case)["weight"]
        np.testing.assert_allclose(shares, weights[labels(context.get_yticklabels())])
