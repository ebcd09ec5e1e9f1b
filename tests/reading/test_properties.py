import csv
import datetime
import io

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from simlearn import read_cases
from simlearn.tables.writing import write_table


def seeded(examples):
    checks = [HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
    return settings(
        max_examples=examples, derandomize=True, deadline=None, suppress_health_check=checks
    )


WORDS = st.sampled_from(
    ["None", "NA", "Café", "Größe", "a, b", "a;b", '5" disk', "two\nlines", "x|y", "red"]
)
ROWS = st.lists(
    st.tuples(
        st.none() | st.integers(-(10**9), 10**9).map(lambda cents: cents / 100),
        WORDS,
        st.dates(datetime.date(1970, 1, 1), datetime.date(2060, 1, 1)),
    ),
    max_size=8,
)
LABELS = st.lists(
    st.text("=+-@'\"01a,;é \t\n", min_size=1, max_size=5).map(str.strip).filter(bool),
    min_size=1,
    max_size=6,
    unique=True,
)


@seeded(25)
@given(
    rows=ROWS,
    separator=st.sampled_from(",;\t"),
    marks=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\xa0")]),
    date_format=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.booleans(),
    trailing=st.integers(0, 2),
    marker=st.sampled_from(["", "?", "NA"]),
)
def test_any_way_of_saving_gives_the_same_table(
    tmp_path, rows, separator, marks, date_format, encoding, line_end, title, trailing, marker
):
    rows = [*rows, (1234.5, "red", datetime.date(2024, 1, 31))]  # leaves nothing ambiguous
    spelling = str.maketrans({".": marks[0], ",": marks[1]})
    lines = [["Stock list"], []] * title + [["id", "price", "note", "built"]]
    for number, (price, note, built) in enumerate(rows):
        price = marker if price is None else f"{price:,.2f}".translate(spelling)
        lines.append([f"{number:03}", price, note, built.strftime(date_format)])
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\r\n")
    writer.writerows(line + [""] * trailing for line in lines)
    path = tmp_path / "cases.csv"
    path.write_bytes(text.getvalue().replace("\r\n", line_end).encode(encoding))

    labels = pd.Index([f"{number:03}" for number in range(len(rows))], name="id")
    expected = pd.DataFrame(rows, labels, ["price", "note", "built"])
    assert_frame_equal(read_cases(path, "id"), expected.astype({"built": "datetime64[us]"}))


@seeded(100)
@given(
    text=st.lists(
        st.sampled_from(
            [*',;\t\n\n\r"01.-/ a[]{}:@', "1,5", "id", "2024-01-31", "\0", "é", "@data"]
        )
    ).map("".join),
    ending=st.sampled_from(["csv", "csv", "json", "arff"]),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_text_is_read_or_refused_with_the_files_name(tmp_path, text, ending):
    (path := tmp_path / f"odd.{ending}").write_bytes(text.encode())
    try:
        assert len(read_cases(path)) > 0
    except ValueError as error:
        assert str(path) in str(error)


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "json", "parquet"])
@seeded(8)
@given(labels=LABELS, number=st.floats(-1e12, 1e12).map(lambda x: round(x, 3)))
def test_written_labels_and_numbers_read_back(tmp_path, ending, labels, number):
    table = pd.DataFrame({"=size": number, "note": labels}, pd.Index(labels, name="id"))
    write_table(table, path := tmp_path / f"out.{ending}")
    read = read_cases(path, "id", kinds={"note": "text"})
    assert list(map(str, read.index)) == read["note"].tolist() == labels
    assert read["=size"].tolist() == table["=size"].tolist()


@seeded(10)
@given(labels=LABELS)
def test_no_written_text_is_a_formula(tmp_path, labels):
    table = pd.DataFrame({"@name": pd.Categorical([f" {label}" for label in labels])}, labels)
    write_table(table, path := tmp_path / "out.csv")
    with path.open(encoding="utf-8", newline="") as file:
        assert not any(cell.lstrip()[0] in "=+-@" for row in csv.reader(file) for cell in row)
    write_table(table, path := tmp_path / "out.xlsx")
    assert {cell.data_type for row in openpyxl.load_workbook(path).active for cell in row} == {"s"}


@pytest.mark.parametrize("ending", ["csv", "xlsx", "json", "parquet"])
def test_every_kind_of_column_reads_back(tmp_path, ending):
    table = pd.DataFrame(
        {
            "big": [2**62 + 1, 1],
            "at": pd.to_datetime(["2024-01-31 10:00", None], utc=True).as_unit("us"),
            "sold": [True, False],
            "tags": [["a", "b, c"], []],
            "embedding": [[0.5, 1.0], [2.0, 3.0]],
        }
    )
    write_table(table, path := tmp_path / f"out.{ending}")
    read = read_cases(path)
    assert_frame_equal(read.assign(embedding=read["embedding"].map(list)), table)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(ValueError, match="control character"):
        write_table(pd.DataFrame({"a": ["\x07"]}), path)
    with pytest.raises(ValueError, match="must end in"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / "out.doc")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
