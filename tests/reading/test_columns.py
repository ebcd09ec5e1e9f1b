import csv

import numpy as np
import pandas as pd
import pytest

from simlearn import read_cases

NAN = float("nan")


@pytest.fixture
def read(tmp_path):
    def read(cells, kind=None, sep=",", beside=None, **options):
        path = tmp_path / "cases.csv"
        with path.open("w", encoding="utf-8", newline="") as file:
            rows = zip(["other", *(beside or "x" * len(cells))], ["Value", *cells], strict=True)
            csv.writer(file, delimiter=sep).writerows(rows)
        return read_cases(path, kinds=kind and {"Value": kind}, **options)["Value"]

    return read


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2", "30"], [1, -2, 30]),
        (["1", "?", "NA", "n/a", "-", "None", "#N/A", ""], [1] + [NAN] * 7),
        (["", ""], [NAN, NAN]),
        (["1.250", "2.500"], [1.25, 2.5]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["0,125", "1,250", "+3"], [0.125, 1.25, 3]),
        (["5-", "(2)", "−1", "１２"], [-5, -2, -1, 12]),
        (["12 kg", "7.5kg"], [12, 7.5]),
        (["1 year", "2 years"], [1, 2]),
        (["45%", "2.5 %"], [0.45, 0.025]),
        (["$1,299", "$950"], [1299, 950]),
        (["1.299,00 €", "-5 €"], [1299.0, -5]),
        (["18:30", "6:15:00 AM", "12:00 am"], [18.5, 6.25, 0]),
        (["red", "NA", "None", "?"], ["red", "NA", "None", "?"]),
        (["007", "012", "100"], ["007", "012", "100"]),
        (["0x1F", "0x20"], ["0x1F", "0x20"]),
        (["2wd", "4wd", "4 door"], ["2wd", "4wd", "4 door"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["16:10", "16:9", "16:10"], ["16:10", "16:9", "16:10"]),
        (["1" * 25, "2" * 25], ["1" * 25, "2" * 25]),
        (["TRUE", "false"], [True, False]),
        ([str(2**63 + 1), "1"], [2**63 + 1, 1]),
    ],
)
def test_what_a_column_holds(read, cells, expected):
    pd.testing.assert_series_equal(read(cells), pd.Series(expected, name="Value"))


def test_gaps_cost_no_digits_or_truths(read):
    assert read([str(2**62 + 1), ""]).tolist() == [2**62 + 1, pd.NA]
    assert read(["true", ""]).tolist() == [True, pd.NA]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "1O", "4"], "line 4, column 'Value': '1O' is not a number"),
        ([*"123456", *["#DIV/0!"] * 3], "line 8.*'#DIV/0!' is not a number"),
        (["1.5", "inf", "2"], "line 3.*infinite"),
        (["1.5", "2.5", "3,5"], "line 4.*decimal mark"),
        (["1 kg", "2 kg", "900 m"], "line 4.*'900 m' is not in kg"),
        (["950", "1,234"], "line 3.*'1,234' may be 1234 or 1.234.*decimal"),
        (["01/02/2024", "03/04/2024"], "line 2.*dayfirst"),
        (["13/02/2024", "02/13/2024"], "line 3.*not a date with the day first"),
        (["2024-01-31", "2024-02-31"], "line 3.*'2024-02-31' is not a date"),
        (["2024-01-31", "soon", "2024-02-01"], "line 3.*'soon' is not a date"),
        (["[0.5, 1]", "[0.5, null]"], "line 3.*vector"),
    ],
)
def test_a_wrong_or_ambiguous_cell_is_named(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(cells, "vector" if cells[0][0] == "[" else None)


def test_one_wrong_cell_far_down_is_found(read):
    with pytest.raises(ValueError, match=r"line 3002.*'many'"):
        read([*map(str, range(3000)), "many"])


def test_levels_beside_numbers_become_symbols_aloud(read):
    with pytest.warns(UserWarning, match=r"line 4.*'more' is not a number.*symbols"):
        assert read(["2", "4", "more"] * 3).tolist() == ["2", "4", "more"] * 3


def test_a_stray_leading_zero_is_pointed_out(read):
    with pytest.warns(UserWarning, match=r"line 2.*'08' has a leading zero"):
        read(["08", *map(str, range(95, 115))])


def test_the_decimal_mark_comes_from_the_option_or_the_other_columns(read):
    assert read(["1,234"], decimal=".").tolist() == [1234]
    assert read(["1,234"], decimal=",").tolist() == [1.234]
    assert read(["1.250"], sep=";", beside=["0,5"]).tolist() == [1250]
    assert read(["1.250"], sep=";", beside=["0.5"]).tolist() == [1.25]
    assert read(["1.000"], sep=";", decimal=",").tolist() == [1000]
    for sep in ";\t":
        with pytest.raises(ValueError, match=r"may be 1250 or 1.250"):
            read(["950", "1.250"], sep=sep)


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31-01-2024", "31.1.2024"),
        *("31.01.24", "31 Jan 2024", "31-JAN-24", "January 31st, 2024", "Wed, 31 Jan 2024"),
    ],
)
def test_date_spellings(read, text):
    assert read([text, "?"]).tolist() == [pd.Timestamp(2024, 1, 31), pd.NaT]


def test_times_and_zones(read):
    assert read(["1/31/2024 1:05 PM"]).tolist() == [pd.Timestamp(2024, 1, 31, 13, 5)]
    same = ["2024-01-31T10:00:00.5Z", "2024-01-31 15:30:00.5+05:30", "2024-01-31 06:30:00.5-0330"]
    assert set(read(same)) == {pd.Timestamp("2024-01-31 10:00:00.5", tz="UTC")}


def test_the_date_order_comes_from_the_option_or_the_other_columns(read):
    assert read(["01/02/2024"], dayfirst=True)[0].month == 2
    assert read(["01/02/2024"], dayfirst=False)[0].month == 1
    assert read(["01/02/2024"], beside=["25/02/2024"])[0].month == 2


def test_missing_codes(read):
    assert read(["-200", "-200,0", "1,5"], sep=";", missing=-200).count() == 1
    assert read(["unknown", "red"], missing=["unknown"]).count() == 1


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        ("symbol", ["100", "1.10"], ["100", "1.10"]),
        ("number", ["01", "12"], [1, 12]),
        ("cyclic", ["01", "12"], [1, 12]),
        ("cyclic", ["Mon", "Tue"], ["Mon", "Tue"]),
        ("ordinal", ["8 GB", "16 GB"], ["8 GB", "16 GB"]),
        ("ordinal", ["1", "2"], [1, 2]),
        ("date", ["20240131", "2023"], [pd.Timestamp(2024, 1, 31), pd.Timestamp(2023, 1, 1)]),
        ("set", ["a;b", "1"], ["a;b", "1"]),
        ("set", ["{'a', 'b'}", "c"], [["a", "b"], "c"]),
        (None, ['["a", 1]', "[]"], [["a", "1"], []]),
    ],
)
def test_stated_kinds(read, kind, cells, expected):
    assert read(cells, kind).tolist() == expected


def test_a_number_column_of_markers_alone_is_missing(read):
    assert read(["NA", "?"], "number").isna().all()


def test_vectors_from_text(read):
    vectors = read(["0.5 1", "[0.5, 1]", "0,5; 1", "[5e-1 1. ]", ""], "vector")
    np.testing.assert_array_equal(np.stack(vectors[:4]), [[0.5, 1]] * 4)
    assert vectors[4] is None
    assert read(["[0.5, 1]", "[2, 3]"])[1].dtype == float


def test_names_take_the_spelling_of_the_kinds(tmp_path):
    (path := tmp_path / "queries.csv").write_text("ID,PRICE\n1,5\n")
    table = read_cases(path, "id", kinds={"price": "number", "absent": "symbol"})
    assert (table.index.name, table.index.tolist(), list(table)) == ("id", [1], ["price"])
    with pytest.raises(ValueError, match="kind of 'price'"):
        read_cases(path, kinds={"price": "float"})
