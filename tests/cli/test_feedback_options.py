from pathlib import Path

import pandas as pd
import pytest
from commands import refusal, run

from simlearn import Measure

EVALUATE = ("evaluate", "measure.json", "cases.csv", "--feedback", "feedback.csv")


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases = pd.DataFrame({"size": [1.0, 2, 4, 8]}, pd.Index([1, 2, 3, 4], name="id"))
    cases.to_csv("cases.csv")
    Measure.default(cases).save("measure.json")


@pytest.mark.parametrize(
    ("text", "option", "said"),
    [
        (
            "qid,item,position,bought\n1,3,1,0\n1,2,2,1",
            ("--column", "chosen=bought"),
            "query: qid; case: item; position: position; chosen: bought",
        ),
        ("query,Item 2,Item 3,Item 4\n1,1,2,3", ("--grid", "ranks"), "a grid of ranks"),
        ("query,case,rank\n1,2,1\n1,4,0\n1,3,2", ("--first-rank", "1"), "3 judged cases"),
        ("query,ranking\n1,2 > 9 > 3", ("--skip-unknown-cases",), "skipped 1 of 3"),
    ],
)
def test_the_option_that_a_refusal_names_settles_it(text, option, said):
    Path("feedback.csv").write_text(text)
    assert option[0].lstrip("-") in refusal(*EVALUATE)
    result = run(*EVALUATE, *option)
    assert said in result.stderr
    errors = next(line for line in result.stdout.splitlines() if "wrong_pairs" in line)
    assert float(errors.split(",")[1]) == 0
