"""From files to an exported measure. CI also runs this at the lowest declared versions."""

import importlib
import pkgutil

import pandas as pd
import pytest
from commands import printed, run, write_shop

import simlearn
from simlearn import CaseClassifier, Measure, read_cases, write_table


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    cases, _, queries = write_shop(folder)
    write_table(cases, folder / "cases.xlsx")
    write_table(queries, folder / "queries.parquet")
    (folder / "expert.toml").write_text('[attributes.price]\nshape = "less_is_better"\n')
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        inputs = ["cases.xlsx", "--feedback", "feedback.csv", "--queries", "queries.parquet"]
        options = ["--knowledge", "expert.toml", "--generations", 10, "--jobs", 1]
        run("learn", *inputs, *options, "--out", "measure.json")
        yield cases, queries, Measure.load("measure.json")


def test_every_module_that_needs_no_extra_can_be_imported():
    for package in pkgutil.iter_modules(simlearn.__path__, "simlearn."):
        if package.ispkg and package.name not in ("simlearn.vision", "simlearn.service"):
            path = importlib.import_module(package.name).__path__
            for module in pkgutil.walk_packages(path, f"{package.name}."):
                assert importlib.import_module(module.name).__name__ == module.name


def test_the_command_retrieves_by_what_it_learned(shop):
    cases, queries, measure = shop
    assert measure.weights.idxmax() == "price"
    found = printed("retrieve", "measure.json", "cases.xlsx", "--queries", "queries.parquet", "-k1")
    best = measure.similarity(queries, cases).max(axis=1)
    assert found["similarity"].to_numpy() == pytest.approx(best, abs=1e-3)


def test_the_measure_is_exported_and_reported(shop):
    cases, queries, measure = shop
    measure.to_mycbr("shop.prj", cases)
    again = Measure.from_mycbr("shop.prj")
    assert again.similarity(queries, cases) == pytest.approx(measure.similarity(queries, cases))
    run("export", "measure.json", "--out", "measure.xlsx")
    assert "price" in pd.read_excel("measure.xlsx").to_string()
    run("report", "measure.json", "--out", "report.html")
    with open("report.html", encoding="utf-8") as page:
        assert "<svg" in page.read()


def test_labels_are_learned_and_the_model_is_saved(shop):
    cases = read_cases("cases.csv", index="article")
    dear = cases["price"] > 900
    CaseClassifier(generations=3, n_jobs=1, random_state=0).fit(cases, dear).save("model.json")
    assert CaseClassifier.load("model.json").score(cases, dear) > 0.9
