import bz2
import gzip
import lzma
import zipfile

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from simlearn import read_cases
from simlearn.tables.reading import cells

CLEAN = 'id,name,price,doors\n007,Café,1299.5,4\n012,"Big, red",-0.25,2\n100,None,15000,\n'
EXPECTED = pd.DataFrame(
    {
        "name": ["Café", "Big, red", "None"],
        "price": [1299.5, -0.25, 15000],
        "doors": [4, 2, None],
    },
    index=pd.Index(["007", "012", "100"], name="id"),
)
HEADER, *ROWS = CLEAN.splitlines()
SAME_TABLE = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "title": "Our stock, 2024\n\n" + CLEAN,
    "padded title": "Our stock,,,\n,,,\n" + CLEAN,
    "export details": "# from: shop, a, b\n# by: me\n" + CLEAN,
    "details in three cells": "from,shop,x\nby,me,y\n\n" + CLEAN,
    "group names": "Car,,Figures,\n" + CLEAN,
    "separator hint": "sep=,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n") + ",,,\n   \n",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators in rows only": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "trailing separator in the header only": "\n".join([HEADER + ",", *ROWS]),
    "empty first column": "\n".join("," + row for row in [HEADER, *ROWS]),
    "padding": ' ID , name,price ,doors\n007 , Café ,\t1299.5,4\n012, "Big, red", -0.25, 2\n'
    "100,None\xa0,15000, \n",
    "separate accent": CLEAN.replace("é", "e\u0301"),
    "german": "id;name;price;doors\n007;Café;1.299,50;4\n012;Big, red;-0,25;2\n100;None;15.000;\n",
    "french": "id\tname\tprice\tdoors\n007\tCafé\t1\u202f299,5\t4\n012\tBig, red\t−0,25\t2\n"
    "100\tNone\t15 000\tn/a\n",
    "accounts": CLEAN.replace("1299.5", '"$1,299.50"')
    .replace("-0.25", "($0.25)")
    .replace("15000", '"$15,000"'),
    "pipes": "id|name|price|doors\n007|Café|1299.5|4\n012|Big, red|-0.25|2\n100|None|1.5e4|?\n",
}


@pytest.fixture
def read(tmp_path):
    def read(text, *arguments, saved_as="utf-8", **options):
        path = tmp_path / "cases.csv"
        path.write_bytes(text.encode(saved_as))
        return read_cases(path, *arguments, **options)

    return read


@pytest.mark.parametrize("variant", SAME_TABLE)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, variant):
    assert_frame_equal(read(SAME_TABLE[variant], "id"), EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_usual_encodings(read, encoding):
    assert_frame_equal(read(CLEAN, "id", saved_as=encoding), EXPECTED)


def test_utf_8_with_one_symbol_among_figures_is_not_taken_for_cp1252(read):
    rows = "".join(f"q{number},00{number},-{number}.5\n" for number in range(25))
    assert read("query,case,utility\nq,1,−6.87\n" + rows)["utility"][0] == -6.87


def test_in_a_table_of_signs_a_row_of_minuses_is_a_case(read):
    assert read("fever,cough\n+,-\n-,-\n-,++\n")["fever"].tolist() == ["+", "-", "-"]


def test_another_encoding_is_named(read):
    table = read("town,size\nМосква,1\nОмск,2\n", saved_as="cp1251", encoding="cp1251")
    assert table["town"].tolist() == ["Москва", "Омск"]


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("Total,,16299.25,6\n", "line 5: left out a row of totals"),
        ("\nSource: our own books\n", "line 6: left out the notes"),
        ("----,-,,—\n", "line 5: left out a row of dashes"),
        (HEADER, "line 5: left out a repeat of the column names"),
    ],
)
def test_rows_that_are_no_cases_are_left_out_aloud(read, ending, said):
    with pytest.warns(UserWarning, match=said):
        assert_frame_equal(read(CLEAN + ending, "id"), EXPECTED)


def test_a_case_called_total_stays(read):
    assert read("brand,price\nShell,1.7\nEsso,1.6\nTotal,1.8\n").shape == (3, 2)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("price\n10\n20\n", [10, 20]),
        ("price\n1,5\n2,5\n", [1.5, 2.5]),
        ("price\nSmith, J\nJones\nLee\n", ["Smith, J", "Jones", "Lee"]),
    ],
)
def test_one_column_is_not_split(read, text, values):
    assert read(text).to_dict("list") == {"price": values}


def test_unnamed_first_column_holds_the_labels(read):
    assert read(",price\npc1,3\npc2,4\n")["price"].to_dict() == {"pc1": 3, "pc2": 4}


def test_repeated_names_are_numbered(read):
    assert list(read("w,w,w.1\n1,2,3\n")) == ["w", "w.2", "w.1"]


def test_header_option(read):
    assert read("a,1.5\nb,2.5\n", header=0).shape == (2, 2)
    assert list(read("by,me\nname,size\na,1\n", header=2)) == ["name", "size"]
    assert list(read("name,2019,2020\na,1,2\n")) == ["name", "2019", "2020"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("id,a\n", "has no rows"),
        ("x,1.5\ny,2.5\n", "line 1: the column names should be here.*header"),
        ("id,a,b\nx,1,2\ny,3\nz,4,5\n", "line 3: there are 3 column names, but this line has 2"),
        ("id,a,b\nx,1,2\n\ny\nz,4,5\n", "line 4: there are 3 column names"),
        ("id,a\nx,1\ny,1,500\nz,2\n", "line 3: '500' is in column 3, which has no name"),
        ('id,a\nx,"open\ny,2\n', "line 2: a quote opens here"),
        ('id,a\n"x\ny",1\n\nz,2\nw,3\nv,oops\n', "line 7, column 'a': 'oops' is not a number"),
        ("id,a\nx,1\ny,2\nx,3\n", "line 4, column 'id': the label 'x' is already in line 2"),
        ("id,a\nx,1\n,2\n", "line 3, column 'id': the label is empty"),
        ("key,a\nx,1\n", "has no column 'id'; it has 'key', 'a'"),
    ],
)
def test_a_broken_file_is_refused_with_its_line(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, "id")


@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(tmp_path, ending, module):
    path = tmp_path / f"cases.CSV.{ending}"
    path.write_bytes(module.compress(CLEAN.encode()))
    assert_frame_equal(read_cases(path, "id"), EXPECTED)
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read_cases(path)


def test_zip_with_one_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "cases.zip", "w") as archive:
        archive.writestr("cases.csv", CLEAN)
    assert_frame_equal(read_cases(path, "id"), EXPECTED)


def test_limits(read, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="limit of 10,000 columns"):
        read(",".join(f"c{number}" for number in range(10_001)) + "\n" + "1," * 10_000 + "1\n")
    monkeypatch.setitem(cells.LIMITS, "cells", 10)
    with pytest.raises(ValueError, match="limit of 10 cells"):
        read(CLEAN)
    monkeypatch.setitem(cells.LIMITS, "bytes", 1000)
    (packed := tmp_path / "small.csv.gz").write_bytes(gzip.compress(b"a\n" * 5000))
    with pytest.raises(ValueError, match="limit of 1,000 bytes"):
        read_cases(packed)
