import datetime
import decimal
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from simlearn import read_cases, write_table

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


@pytest.mark.parametrize(
    ("declared", "text", "moment"),
    [
        ('"yy-MM-dd"', "15-04-03", "2015-04-03"),
        ("yyyy-dd-MM", "2015-04-03", "2015-03-04"),
        ("'MM.dd.yy'", "04.03.2015", "2015-04-03"),
        ("ddMMyyyy % packed", "03042015", "2015-04-03"),
        ("\"d MMM yyyy 'at' h:mm a\"", "'3 Apr 2015 at 6:30 PM'", "2015-04-03 18:30"),
        (
            "\"yyyy-MM-dd'T'HH:mm:ss.SSSZ\"",
            "2015-04-03T12:00:00.250+0200",
            "2015-04-03 10:00:00.25Z",
        ),
        ("", "2015-04-03T12:00:00", "2015-04-03 12:00"),
    ],
)
def test_arff_dates_obey_their_format(tmp_path, declared, text, moment):
    path = tmp_path / "a.arff"
    path.write_text(f"@relation a\n@attribute at date {declared}\n@data\n{text}\n?\n")
    assert read_cases(path)["at"].dropna().tolist() == [pd.Timestamp(moment)]
    path.write_text(path.read_text() + "31/31/2015")
    with pytest.raises(ValueError, match="line 6, column 'at'"):
        read_cases(path)


def test_arff_rows_are_cut_as_weka_cuts_them(tmp_path):
    (path := tmp_path / "a.arff").write_text(
        "@relation a\n@attribute size numeric % in {cm}\n@attribute sale {no '5 % off'}\n"
        "@attribute note string\n@data % rows\n"
        "1\tno\tplain % it's a comment, with a comma\n"
        "2 '5 % off' '{3}', {0.5}\n"
        "3,,no,50%\n"
        "{0 4, 2 sparse}, {2} % weighed\n"
        "5,no,two words\n"
    )
    with pytest.warns(UserWarning, match="instance weights"):
        table = read_cases(path)
    assert table.to_dict("list") == {
        "size": [1, 2, 3, 4, 5],
        "sale": ["no", "5 % off", "no", "no", "no"],
        "note": ["plain", "{3}", "50%", "sparse", "two words"],
    }


def test_a_merged_cell_holds_its_value_in_every_row(tmp_path):
    rows = [["Stock"], ["make", "model", "doors"], ["VW", "Golf", 4], [None, "Polo"], [None, "Up"]]
    book = workbook(path := tmp_path / "b.xlsx", Sheet=rows)
    for cells in ("A1:C1", "A3:A6", "C3:C4"):
        book.active.merge_cells(cells)
    book.save(path)
    expected = {"make": "VW", "model": ["Golf", "Polo", "Up"], "doors": [4, 4, None]}
    assert_frame_equal(read_cases(path), pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("shown", "hours"), [("[h]:mm:ss", [1.5, 26]), ("h:mm", [1.5, 26]), ("mm:ss", [0.1, 0.5])]
)
def test_durations_in_a_workbook(tmp_path, shown, hours):
    rows = [["id", "took"], ["a", hours[0] / 24], ["b", hours[1] / 24], ["c", "n/a"]]
    book = workbook(path := tmp_path / "b.xlsx", Sheet=rows)
    for cell in ("B2", "B3"):
        book.active[cell].number_format = shown
    book.save(path)
    expected = [pd.Timedelta(hours=one) for one in hours]
    assert read_cases(path)["took"].tolist() == [*expected, pd.NaT]


@pytest.mark.parametrize("labelled", [True, False])
def test_json_with_a_schema_keeps_its_types_and_labels(tmp_path, labelled):
    table = TABLE.assign(
        code=["1", "2", "3"],
        grade=pd.Categorical(["lo", "hi", None], ["lo", "hi"], ordered=True),
        took=pd.to_timedelta([1.5, 26, None], "h").as_unit("us"),
    )
    table = table if labelled else table.reset_index(drop=True)
    table.to_json(path := tmp_path / "cases.json", orient="table")
    assert_frame_equal(read_cases(path), table)


def test_json_of_bare_rows(tmp_path):
    table = TABLE.reset_index()
    table.to_json(path := tmp_path / "cases.json", orient="values", date_format="iso")
    assert_frame_equal(
        read_cases(path), table.set_axis([f"column {n + 1}" for n in range(6)], axis=1)
    )
    path.write_text(json.dumps([list(table), *json.loads(path.read_text())]))
    assert_frame_equal(read_cases(path), table)


def test_a_binary_parquet_column_is_named(tmp_path):
    table = pd.DataFrame({"make": [b"VW", "Škoda".encode()], "photo": [b"\x89PNG", b"\xff\xd8"]})
    table.to_parquet(path := tmp_path / "cases.parquet")
    with pytest.raises(ValueError, match="column 'photo' holds binary data"):
        read_cases(path)
    assert read_cases(path, kinds={"photo": "ignore"})["make"].tolist() == ["VW", "Škoda"]
    assert read_cases(path, "photo").index.tolist() == ["89504e47", "ffd8"]


@pytest.mark.parametrize("ending", ["csv", "xlsx", "json", "parquet"])
def test_mixed_values_repeated_names_and_durations_are_written_whole(ending, tmp_path):
    path = tmp_path / f"table.{ending}"
    spans = pd.to_timedelta([90, -4000.5, None], unit="s").as_unit("us")
    table = pd.DataFrame({"value": [400.5, "ROM", "RW"], "span": spans, "id": [1, 2, 3]})
    write_table(table.rename_axis("id"), path)
    for kinds in ({}, {"span": "number"}):
        found = read_cases(path, kinds=kinds)
        assert found["value"].tolist() == ["400.5", "ROM", "RW"]
        assert found["span"].equals(table["span"])
        assert found["id.1"].tolist() == [1, 2, 3]


def test_a_series_is_written_with_its_labels(tmp_path):
    write_table(pd.Series({"price": 0.75, "drive": 0.25}, name="weight"), tmp_path / "weights.csv")
    assert (tmp_path / "weights.csv").read_text() == "label,weight\nprice,0.75\ndrive,0.25\n"


def test_a_word_among_durations_is_refused_with_its_line(tmp_path):
    (tmp_path / "t.csv").write_text("span\n0 days 00:01:30\n2 days 00:00:00\nsoon\n")
    with pytest.raises(ValueError, match=r"line 4.*'soon' is not a duration"):
        read_cases(tmp_path / "t.csv")
