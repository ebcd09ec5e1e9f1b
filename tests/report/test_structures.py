import html

import numpy as np
import pandas as pd
import pytest
from structured_measures import COMBINATIONS, structured_measure

from simlearn import Feedback, Measure, write_report
from simlearn.structure.structure import Group, Structure


def page_of(tmp_path, *arguments, **options):
    write_report(arguments[0], path := tmp_path / "report.html", *arguments[1:], **options)
    return html.unescape(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("combine", COMBINATIONS)
def test_the_page_and_the_notebook_show_every_structure(tmp_path, combine):
    measure, cases, queries = structured_measure(2, combine)
    rng = np.random.default_rng(0)
    feedback = Feedback.from_rankings({q: rng.permutation(20)[:4].tolist() for q in range(4)})
    page = page_of(tmp_path, measure, cases, feedback, queries, folds=0, n_examples=1)
    notebook = html.unescape(measure._repr_html_())
    for line in measure.describe().splitlines()[1:]:
        assert line in page and line in notebook
    for words in ("Weights by purpose", "the best one counts", "travel in itself (by age)"):
        assert words in page and words in notebook
    assert "case − query" not in page and "nan" not in page and "(merit" not in page


def test_a_contradiction_is_blamed_on_the_column_that_decides(tmp_path):
    cases = pd.DataFrame({"price": [6, 0, 0, 10], "days": [0, 4, 0, 10]})
    plain = Measure.default(cases)
    measure = Measure(plain.schema, plain.genes, Structure((Group((0,)),), "weakest"))
    page = page_of(tmp_path, measure, cases, Feedback.from_rankings({2: [0, 1]}), folds=0)
    assert "<strong>price</strong>: for 0, it prefers 0 to 6" in page
    assert "<strong>days</strong>" not in page
