import datetime
import decimal
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from simlearn import read_cases

TABLE = pd.DataFrame(
    {
        "price": [1299.5, None, 15000],
        "doors": [4, 2, 5],
        "extras": ["None", "NA", None],
        "sold": [True, False, True],
        "built": pd.to_datetime(["2024-01-31", "2023-02-01", None]).as_unit("us"),
    },
    index=pd.Index(["007", "a2", "a3"], name="id"),
)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize("orient", ["records", "index", "columns", "split", "table", "lines"])
def test_json_as_pandas_writes_it(tmp_path, orient):
    table = TABLE.reset_index() if orient in ("records", "lines") else TABLE
    layout = {"orient": "records", "lines": True} if orient == "lines" else {"orient": orient}
    table.to_json(path := tmp_path / "cases.json", date_format="iso", **layout)
    assert_frame_equal(read_cases(path, "id"), TABLE)


def test_json_lists_and_nested_objects(tmp_path):
    records = [
        {"size": {"w": 1}, "tags": ["a", "b"], "ids": [1, 2], "embedding": [0.5, 1]},
        {"size": {"w": "2"}, "tags": None, "ids": [3, 4], "embedding": [0, 1]},
    ]
    (path := tmp_path / "cases.json").write_text(json.dumps({"cases": records, "version": 1}))
    table = read_cases(path)
    assert table["size.w"].tolist() == [1, 2]
    assert table["tags"].dropna().tolist() == [["a", "b"]]
    assert table["ids"].tolist() == [["1", "2"], ["3", "4"]]
    np.testing.assert_array_equal(np.stack(table["embedding"]), [[0.5, 1], [0, 1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"a": 1},\n{"a": 2},]', "line 2: not valid JSON"),
        ('{"x": {"a": 1}, "x": {"a": 2}}', "key 'x' twice"),
        ("[1, 2]", "record 1: expected an object"),
        ("3", "holds no table"),
        ('{"a": [1, 2], "b": [1]}', "lengths differ"),
        ('[{"a": 1}, {"a": 2}, {"a": "two"}]', "record 3, column 'a'"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(7),
)
def test_broken_json(tmp_path, text, message):
    (path := tmp_path / "cases.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_cases(path)


def test_parquet_keeps_its_types_and_labels(tmp_path):
    table = TABLE.assign(
        code=["1", "2", "x"],
        grade=pd.Categorical(["lo", "hi", "lo"], ["lo", "hi"], ordered=True),
        count=pd.array([2**62 + 1, None, 1], "Int64"),
    )
    more = table.assign(
        exact=[decimal.Decimal("1.5")] * 3,
        day=["2024-01-31"] * 3,
        tags=[["a"], [], None],
        embedding=[np.array([0.5, 1], "float32")] * 3,
    )
    more.to_parquet(path := tmp_path / "cases.parquet")
    read = read_cases(path)
    assert_frame_equal(read[table.columns], table)
    first = read.iloc[0]
    assert (first["exact"], first["day"], first["tags"]) == (1.5, pd.Timestamp(2024, 1, 31), ["a"])
    assert first["embedding"].tolist() == [0.5, 1]


def test_workbook_with_a_title_and_notes(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "cases.XLSX", engine="openpyxl") as writer:
        pd.DataFrame({"About": ["Our stock"]}).to_excel(writer, sheet_name="Hello", index=False)
        TABLE.to_excel(writer, sheet_name="Stock", startrow=2, startcol=1)
        writer.sheets["Stock"]["B1"] = "Stock in May"
    assert_frame_equal(read_cases(path, "id"), TABLE)


def test_several_tables_in_a_workbook(tmp_path):
    workbook(path := tmp_path / "b.xlsx", May=[["a", "b"], [1, 2]], June=[["a", "b"], [3, 4]])
    with pytest.raises(ValueError, match="'May', 'June'; choose one with the option sheet"):
        read_cases(path)
    with pytest.raises(ValueError, match="no sheet 'July'"):
        read_cases(path, sheet="July")
    assert read_cases(path, sheet="june")["a"].tolist() == [3]


def test_workbook_cells_read_as_they_are_shown(tmp_path):
    rows = [
        ["id", "size", "at"],
        [7, 1.234, datetime.time(6, 30)],
        [12, "n/a", None],
        [3, "2", None],
    ]
    book = workbook(path := tmp_path / "b.xlsx", Sheet=rows)
    book.active["A2"].number_format = "000"
    book.save(path)
    table = read_cases(path, "id")
    assert table.index.tolist() == ["007", "12", "3"]
    np.testing.assert_array_equal(table, [[1.234, 6.5], [np.nan, np.nan], [2, np.nan]])


def test_a_formula_without_its_result_is_refused(tmp_path):
    workbook(path := tmp_path / "b.xlsx", Sheet=[["a", "b"], [1, "=A2*2"]])
    with pytest.raises(ValueError, match="cell B2: the formula's result was never saved"):
        read_cases(path)


ARFF = """% cars
@RELATION cars
@attribute 'top speed' NUMERIC
@attribute doors {2, 4, 'five, or more'}
@attribute note string
@attribute built date "dd/MM/yyyy"
@data
1.250,\t4,'it\\'s "new", 1',01/02/2024,
?,'five, or more','?',?
% a sparse row
{2 plain, 3 03/04/2024}
"""


def test_arff(tmp_path):
    (path := tmp_path / "cars.arff").write_text(ARFF)
    symbols = ["2", "4", "five, or more"]
    expected = {
        "top speed": [1.25, None, 0],
        "doors": pd.Categorical(["4", "five, or more", "2"], symbols),
        "note": ['it\'s "new", 1', "?", "plain"],
        "built": pd.to_datetime(["2024-02-01", None, "2024-04-03"]).as_unit("us"),
    }
    assert_frame_equal(read_cases(path), pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,3,a,?", "line 12, column 'doors': '3' is not one of"),
        ("fast,2,a,?", "line 12, column 'top speed'"),
        ("1,2", "line 12: 2 values for 4 attributes"),
    ],
)
def test_broken_arff(tmp_path, row, message):
    (path := tmp_path / "cars.arff").write_text(ARFF + row)
    with pytest.raises(ValueError, match=message):
        read_cases(path)


@pytest.mark.parametrize("ending", ["xlsx", "parquet", "arff", "json", "xls", "csv.gz"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, ending):
    (path := tmp_path / f"cases.{ending}").write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match=f"cases.{ending}"):
        read_cases(path)
