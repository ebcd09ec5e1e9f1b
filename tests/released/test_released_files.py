"""Whatever simlearn 0.1.0 stored opens, and gives the answers that it gave then."""

import shutil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from released import opening
from released.opening import FILES, recorded

from simlearn import read_batch, run_batch
from simlearn.cli import main

FITS = {"rankings": opening.fit_rankings, "labels": opening.fit_labels}


def assert_same(found, expected, tolerance=1e-9, place="answers"):
    """Every recorded answer is given again. A later version may add keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_same(found[key], value, tolerance, f"{place}[{key!r}]")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for number, value in enumerate(expected):
            assert_same(found[number], value, tolerance, f"{place}[{number}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance), place
    else:
        assert found == expected, place


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(FILES, tmp_path / "files")


@pytest.mark.parametrize("ask", opening.EXACT + opening.IN_SINGLE_PRECISION)
def test_a_file_gives_the_same_answers(ask):
    tolerance = 1e-9 if ask in opening.EXACT else 1e-3
    assert_same(ask(), recorded(ask.__name__), tolerance)


@pytest.mark.parametrize(
    "ask", [opening.deep_features, opening.named_features, opening.prototype_tree]
)
def test_cached_features_serve_the_models_that_made_them(ask, copy, monkeypatch):
    def decode(*arguments):
        raise AssertionError("a cached image was decoded")

    monkeypatch.setattr("simlearn.vision.images.Source.picture", decode)
    assert_same(ask(cache=copy / "cache"), recorded(ask.__name__), 1e-3)


@pytest.mark.parametrize("name", FITS)
def test_a_finished_checkpoint_gives_its_measure(name, copy):
    fitted = FITS[name](copy / "checkpoints" / f"{name}-finished")
    assert_same(opening.fit_answers(fitted), recorded(f"fit_{name}"), 1e-4)


@pytest.mark.parametrize("name", FITS)
def test_an_unfinished_checkpoint_keeps_its_generations_and_is_finished(name, copy):
    errors = FITS[name](copy / "checkpoints" / f"{name}-unfinished").history_["best_error"]
    done = recorded(f"fit_{name}")["best_error"][: opening.INTERRUPTED_AFTER]
    assert errors[: len(done)].tolist() == done
    assert len(errors) == opening.GENERATIONS
    assert np.isfinite(errors).all()


def test_teaching_goes_on_from_earlier_answers(copy, monkeypatch):
    monkeypatch.chdir(copy)
    before = pd.read_csv("taught.csv", dtype=str)
    tables = ["domain/cases.csv", "--queries", "domain/queries.csv", "--index", "article"]
    arguments = ["teach", *tables, "--feedback", "taught.csv", "--length", "3", "-j", "1"]
    result = CliRunner().invoke(main, arguments, "1 2 3\nq\n", catch_exceptions=False)
    assert result.exit_code == 0, result.output
    after = pd.read_csv("taught.csv", dtype=str)
    assert after[before.columns][: len(before)].equals(before)
    assert len(after) == len(before) + 3


def test_a_later_version_keeps_the_finished_runs_of_a_batch(copy, monkeypatch):
    monkeypatch.setattr("simlearn.studies.batch_plan.release", lambda: "99.0")
    runs = recorded("batch")["runs"]
    assert set(runs) < set(read_batch(copy / "batch")["run"])
    with pytest.warns(UserWarning, match="2 of 4 runs failed"):
        run_batch(copy / "study.toml", copy / "batch", n_jobs=1)
    for run, answers in runs.items():
        assert_same(opening.batch_run(copy / "batch", run), answers)
