import io
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from simlearn.cli import main

FACTS = """\
001\tworks_at\tmit\nmit\tin\tusa\n001\tlives_in\tusa
002\tworks_at\teth\neth\tin\t=swiss\n002\tlives_in\t=swiss
007\tworks_at\tiit\niit\tin\tindia\n008\tworks_at\teth
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("facts.tsv").write_text(FACTS)


def run(line):
    return CliRunner().invoke(main, ["complete", *line.split()], catch_exceptions=False)


def table(line):
    result = run(line)
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), dtype=str)


@pytest.mark.parametrize("scoring", ["learned", "precision", "paper"])
def test_asks_in_both_directions(scoring):
    found = table(f"facts.tsv --head 007 --tail india --relation lives_in -k 1 --scoring {scoring}")
    assert found[["head", "tail"]].values.tolist() == [["007", "india"]] * 2
    assert found["paths"][0].startswith("007 -works_at-> iit -in-> india")
    assert set(found["cases"][0].split("; ")) == {"001", "002"}


def test_names_never_become_formulas():
    assert table("facts.tsv --head 008 --relation lives_in")["tail"][0] == "'=swiss"


def test_saves_adds_and_lists_rules():
    Path("more.csv").write_text("zoe,works_at,mit\n")
    assert run("facts.tsv --save saved.npz").exit_code == 0
    assert run("saved.npz --add more.csv --save saved.npz").exit_code == 0
    assert table("saved.npz --head zoe --relation lives_in")["tail"][0] == "usa"
    assert table("saved.npz --rules lives_in")["rule"][0] == "X -works_at-> a -in-> Y"


def test_evaluates():
    Path("test.tsv").write_text("007\tlives_in\tindia\nzoe\tlives_in\tindia\n")
    figures = table("facts.tsv --test test.tsv --direction tails").iloc[0]
    assert figures[["mrr", "queries", "unseen"]].tolist() == ["0.5", "2", "1"]


def test_says_when_there_is_no_answer():
    result = run("facts.tsv --head india --relation lives_in")
    assert result.stdout.count("\n") == 1
    assert "No case's path leads from 'india'" in result.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("facts.tsv --head 07 --relation lives_in", "did you mean '007'"),
        ("facts.tsv --rules lives", "did you mean 'lives_in'"),
        ("facts.tsv --head 007", "needs --relation"),
        ("facts.tsv", "ask one thing"),
        ("facts.tsv --save facts.tsv", "would overwrite"),
        ("facts.tsv --rules in --out facts.tsv", "would overwrite"),
        ("broken.tsv --rules in", "broken.tsv, line 10"),
    ],
)
def test_bad_input(line, message):
    Path("broken.tsv").write_text(FACTS + "a\tb\n")
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr.splitlines()[-1]
    assert Path("facts.tsv").read_text() == FACTS
