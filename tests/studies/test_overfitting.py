import io
import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from structured_measures import structured_measure

from simlearn import Measure, compare_filters, load_domain
from simlearn.structure.structure import Group, Structure
from simlearn.studies import plots
from simlearn.studies.domain import Domain
from simlearn.studies.overfitting import Study, study_filters
from simlearn.studies.runs import count_parts, run_once
from simlearn.studies.splits import Sampling, split
from simlearn.studies.summary import summarise

PC = load_domain("pc")
QUICK = {"generations": 3, "population": 8, "test_lists": 5}
EFFORT = {"generations": 60, "population": 48, "test_lists": 60}


@pytest.fixture(scope="module")
def study():
    return study_filters(PC, [5, 10], ["default", None, "m", "me"], 2, **EFFORT)


def test_the_unfiltered_ga_overfits_and_filters_curb_it(study):
    errors = study.summary().groupby("filters")[["train_error", "test_error"]].mean()
    assert errors.loc["none", "test_error"] > 2 * errors.loc["none", "train_error"]
    assert errors.loc[["me", "m", "none"], "test_error"].is_monotonic_increasing


def test_a_single_run_gives_the_studys_row_and_its_measures_own_errors(study):
    run = pickle.loads(pickle.dumps(run_once(PC, "m", 5, {"pure_ga": True, **EFFORT}, 1)))
    ((label, row),) = study.where(filters="m", size=5, repeat=1).runs.iterrows()
    assert json.loads(json.dumps(run.row)) == {**row, "seconds": run.row["seconds"]}
    assert run.measure == study.measures[label]
    test = split(PC, 5, 1, Sampling(test_lists=60))[1]
    for measure, column in ((run.measure, ""), (Measure.default(PC.cases), "default_")):
        errors = measure.evaluate(PC.cases, test.feedback, PC.queries)
        assert row[f"{column}test_error"] == pytest.approx(errors["index_error"])


@pytest.mark.parametrize("name", ["monks", "delivery"])
def test_nothing_in_the_test_rows_reaches_the_measure(name):
    domain = replace(load_domain(name), groups=np.arange(len(load_domain(name).cases)))
    held = split(domain, 30, 0, Sampling())[1].cases.index
    cases, target = domain.cases.copy(), domain.target.copy()
    cases.loc[held] = cases.loc[held[:1].repeat(len(held))].set_axis(held)
    target[held] = target[held].iloc[0]
    one, other = (
        run_once(d, "me", 30, QUICK) for d in (domain, replace(domain, cases=cases, target=target))
    )
    assert one.measure == other.measure
    assert one.row["train_error"] == other.row["train_error"]
    assert one.row["test_error"] != other.row["test_error"]


@pytest.mark.parametrize(
    ("name", "metric"), [("monks", "error_rate"), ("delivery", "mean_absolute_error")]
)
def test_sound_knowledge_beats_the_default_on_labels(name, metric):
    table = compare_filters(name, 60, ["default", "me"], 2, generations=25, population=32)
    assert table["metric"].tolist() == [metric] * 2
    assert table["ratio"].iloc[0] == 1 > table["ratio"].iloc[1]


def test_the_usual_sizes_shrink_to_what_a_domain_has():
    small = replace(PC, teacher=None, feedback=PC.draw_feedback(20, random_state=0))
    assert compare_filters(small, filters="default", repeats=2)["size"].tolist() == [10, 14]


def test_a_users_filter_and_objective_are_named_in_the_table():
    def even_weights(genes, layout):
        genes[layout.weights] = 1 / len(layout.parts)

    unaided = replace(PC, knowledge=None)
    found = study_filters(unaided, 3, [["m", even_weights]], 1, objective="ndcg", **QUICK)
    assert found.summary().loc[0, ["filters", "metric"]].tolist() == ["m+even_weights", "ndcg"]
    assert np.allclose(found.measures[0].weights, 1 / 11)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"filters": ["default", "mm"]}, "unknown filters 'mm'"),
        ({"filters": ["none", None]}, "distinct"),
        ({"sizes": []}, "at least one"),
        ({"sizes": [10, 2.5]}, "whole number"),
        ({"sizes": [10, 500]}, "500 is too large.*104 rows"),
        ({"structure": ["sum", "auto"], "pure_ga": True}, "evolves no structure"),
        ({"structure": ["sum", "sum"]}, "structures must be distinct"),
        ({"repeats": 0}, "repeats"),
        ({"generation": 5}, "did you mean 'generations'"),
        ({"test_size": 30}, "test_size"),
        ({"noise": 0.2}, "noise is for a teacher"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        compare_filters("iris", **arguments)


def test_a_misspelt_value_in_the_knowledge_is_refused_and_not_dropped():
    estimate = {"query": "RW", "case": "RAM", "similarity": 0.0}
    faulty = replace(PC, knowledge={"attributes": {"drive": {"estimates": [estimate]}}})
    with pytest.raises(ValueError, match="'RAM' is not a value"):
        run_once(faulty, "me", 5)


def drawn(axes, label):
    (line,) = (line for line in axes.lines if line.get_label() == label)
    return line.get_xydata()


def test_the_plots_draw_the_studys_numbers(study):
    summary = study.summary().query("filters == 'm'")
    test, training = plots.plot_learning_curves(study).axes
    assert drawn(test, "m-filters")[:, 1].tolist() == summary["test_error"].tolist()
    assert drawn(training, "m-filters")[:, 1].tolist() == summary["train_error"].tolist()

    runs = study.where(filters="m", size=10).runs
    ratios = [runs[f"{side}_error"] / runs[f"default_{side}_error"] for side in ("train", "test")]
    assert np.allclose(drawn(plots.plot_overfitting(study).axes[1], "m-filters").T, ratios)
    last = drawn(plots.plot_convergence(study).axes[1], "m-filters")[-1]
    assert last == pytest.approx([60, runs["train_error"].median()], abs=1e-5)

    panel = plots.plot_spread(study, "price", size=10).axes[1]
    learned = study.where(size=10, filters=["none", "m", "me"]).runs.index
    points = np.unique(np.concatenate([study.measures[n].part("price")[0].points for n in learned]))
    ticks = {text.get_text(): text.get_position()[0] for text in panel.get_xticklabels()}
    for curve, run in zip(panel.lines[:2], runs.index, strict=True):
        x, y = curve.get_xydata().T
        assert np.allclose(y, study.measures[run].local("price")(0, points), atol=1e-4)
        for label, place in ticks.items():  # the far ends are squeezed
            difference = float(label.replace("−", "-").replace(",", ""))
            assert np.interp(place, x, points) == pytest.approx(difference, abs=0.02 * points[-1])


@pytest.fixture(scope="module")
def structures():
    both = {"structure": ["sum", "auto"], "test_lists": 60}
    return study_filters("pc_uses", 40, "m", 2, **both)


def test_an_evolved_structure_is_compared_with_a_sum_on_the_same_splits(structures):
    runs, table = structures.runs, structures.summary(against="sum").set_index("structure")
    assert (runs.groupby("repeat")["default_test_error"].nunique() == 1).all()
    errors = runs.groupby("structure")["test_error"].mean()
    assert table.loc["auto", "ratio"] == pytest.approx(errors["auto"] / errors["sum"])
    assert table.loc["auto", "ratio"] < 0.5 and table.loc["sum", "ratio"] == 1
    assert table.loc["auto", "parts"] >= 2 and table.loc["sum", "parts"] == 0

    errors, parts = plots.plot_structure(structures).axes
    assert drawn(errors, "evolved, test").tolist() == [[40, table.loc["auto", "test_error"]]]
    assert drawn(errors, "weighted sum, training")[0, 1] == table.loc["sum", "train_error"]
    assert [line.get_ydata()[0] for line in parts.lines] == [table.loc["auto", "parts"], 0]
    titles = [axes.get_title("left") for axes in plots.plot_overfitting(structures).axes]
    assert titles == [f"pc_uses, structure={name}, size 40" for name in ("auto", "sum")]


def test_a_batchs_structures_are_paired_within_its_other_settings(structures):
    runs = pd.concat([structures.runs.assign(noise=noise) for noise in (0, 1)], ignore_index=True)
    runs["settings"] = [
        f"noise={run.noise}, structure={run.structure}" for run in runs.itertuples()
    ]
    table = summarise(runs, against="sum")
    assert table["settings"].tolist() == ["noise=0"] * 2 + ["noise=1"] * 2
    assert table["ratio"].tolist() == structures.summary(against="sum")["ratio"].tolist() * 2


def test_the_parts_of_a_measure_are_counted():
    measure = structured_measure(0, "sum")[0]
    measure = Measure(measure.schema, measure.genes.clip(0.01), measure.structure)
    either = Structure((Group((1, 2), "best"),), "sum", measure.structure.factors)
    ratio, merits, contexts = 1, 3, len(measure.schema.contexts)
    assert (
        count_parts(Measure(measure.schema, measure.genes, either)) == ratio + merits + contexts + 1
    )
    assert count_parts(Measure.default(PC.cases)) == 0


def test_the_spread_mixes_no_ratio_with_a_difference():
    with_ratio, cases, _ = structured_measure(0)
    measures = dict(enumerate([with_ratio, with_ratio, Measure.default(cases)]))
    runs = pd.DataFrame({"filters": "m", "size": 5, "repeat": range(3)})
    (panel,) = plots.plot_spread(Study(runs, measures, {}), "price").axes
    assert panel.get_title("left") == "price, m-filters (2 of 3)"
    assert len(panel.lines) == 3  # two repeats, and their mean


def test_the_importance_of_a_cell_is_how_often_its_pair_occurs():
    domain = Domain("d", pd.DataFrame({"s": list("aaaaaabbbc")}), target=range(10))
    cells = [text.get_text() for text in plots.plot_importance(domain).axes[0].texts]
    assert cells == ["18%", "6%", "18%", "3%", "6%", "3%"]


def test_small_differences_are_drawn_as_the_most_often_consulted():
    axes = plots.plot_importance("pc", "price").axes[0]
    assert "squeezed" in axes.get_xlabel()
    x, density = axes.lines[0].get_data()
    assert x[density.argmax()] == pytest.approx(0.5, abs=0.15)


def test_every_form_of_local_measure_is_drawn_with_names_as_plain_text():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame(
        {r"$\bad$": rng.random(20), "s": rng.choice([r"$\a$", "b"], 20), "t": list("xyzx") * 5}
    )
    tree = {"attributes": {"t": {"tree": {r"$\all$": ["xy", "z"], "xy": ["x", "y"]}}}}
    domain = Domain(r"$\d$", cases, knowledge=tree, teacher=lambda q, c: c.index.to_numpy())
    found = study_filters(domain, 3, "m", 1, **QUICK)
    figures = [
        plots.plot_importance(domain),
        plots.plot_spread(found),
        plots.plot_overfitting(found),
    ]
    for figure in figures:
        figure.savefig(io.BytesIO(), format="raw", dpi=30)  # mathtext would refuse these names
    assert [len(figure.axes) for figure in figures] == [3, 3, 1]


@pytest.mark.parametrize("columns", [["use", "price"], ["use"]])
@pytest.mark.parametrize("recorded", [False, True])
def test_queries_may_have_columns_of_their_own_and_share_none(columns, recorded):
    uses = load_domain("pc_uses")
    queries = uses.queries[columns][:40].assign(age=range(40))
    domain = replace(uses, queries=queries, knowledge={"attributes": {"use": {"kind": "symbol"}}})
    if recorded:
        domain = replace(domain, teacher=None, feedback=domain.draw_feedback(40, random_state=0))
    row = run_once(domain, "me", 15, {"generations": 6, "test_lists": 12}).row
    assert row["test_error"] < 0.5 * row["default_test_error"]
