import csv
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simlearn import read_cases, write_table

STRAY = [
    ['"Untitled', "B", 'Remix 12"', "D"],
    ["A", '"Untitled', 'Remix 12"', "D"],
    ["A", '"Untitled', "C", '"Heroes" live'],
    ["A", '"Untitled', "C", "D"],
]


def unquoted(path, titles, separator):
    rows = [["id", "price", "title"], *([f"r{i}", str(i), t] for i, t in enumerate(titles))]
    path.write_text("".join(separator.join(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("titles", [*STRAY, ['"Heroes" live', "B"]])
def test_stray_quotes_between_tabs_are_text(tmp_path, titles):
    assert read_cases(unquoted(tmp_path / "a.tsv", titles, "\t"))["title"].tolist() == titles


@pytest.mark.parametrize("separator", ",;|")
@pytest.mark.parametrize("titles", STRAY)
def test_elsewhere_they_have_to_be_settled(tmp_path, titles, separator):
    path = unquoted(tmp_path / "a.csv", titles, separator)
    with pytest.raises(ValueError, match=r"line [23]: a quote opens here.*quotes=False"):
        read_cases(path)
    assert read_cases(path, quotes=False)["title"].tolist() == titles


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("note", ["High Street\nEly, England", 'a "b"\n\nc, d', "a\tb"])
def test_quoted_cells_may_span_lines(tmp_path, separator, quoting, note):
    table = pd.DataFrame({"id": ["a", "b"], "note": [note, "plain"]})
    table.to_csv(path := tmp_path / "a.csv", sep=separator, quoting=quoting, index=False)
    pd.testing.assert_frame_equal(read_cases(path), table)


@pytest.mark.parametrize("ending", ["csv", "tsv"])
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.text('a",\t\n', max_size=8).map("x{}x".format), min_size=2, max_size=4))
def test_written_text_is_never_taken_for_rows(ending, notes):
    table = pd.DataFrame({"size": range(len(notes)), "note": notes})
    with tempfile.TemporaryDirectory() as folder:
        write_table(table, path := Path(folder, f"a.{ending}"))
        pd.testing.assert_frame_equal(read_cases(path), table)
