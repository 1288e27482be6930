import gzip
from functools import partial

import numpy as np
import pandas as pd
import pytest

from effectscope.cli.options import Job
from effectscope.cli.reading.dataset import open_dataset
from effectscope.cli.reading.roles import Roles, identifies_rows

CLEAN = (
    "size,town,day,y\n"
    "1200.5,York,2024-01-13,1\n"
    ",Bath,2024-02-01,2\n"
    "-3.25,,2024-03-02,3\n"
)
EXPECTED = pd.DataFrame(
    {
        "size": [1200.5, np.nan, -3.25],
        "town": ["York", "Bath", np.nan],
        "day": pd.to_datetime(["2024-01-13", "2024-02-01", "2024-03-02"]),
        "y": [1, 2, 3],
    }
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "thousands": SEMICOLONS.replace("1200", "1.200"),
    "quoted money": CLEAN.replace("1200.5", '"$1,200.50"'),
    "full-width digits": CLEAN.replace("1200.5", "１２００．５"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "Sales, by town\n\n" + CLEAN,
    "padded title": "Sales;;;\n;;;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("1\n", "1\n\n,,,\n") + "\n\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "padded cells": CLEAN.replace(",", "  , "),
    "missing": CLEAN.replace("\n,", "\nNA,").replace(",,", ",?,"),
    "day first": (
        "size,town,day,y\n"
        "1200.5,York,13/01/2024,1\n"
        ",Bath,01/02/2024,2\n"
        "-3.25,,02/03/2024,3\n"
    ),
}
REFUSED = {
    "a,y\n1,1\n2,2\n3x,3\n": "line 4, column 'a' has '3x' among numbers",
    "a;y\n1,234;1\n2,345;2\n": "--decimal",
    "a,y\n01/02/2024,1\n03/04/2024,2\n": "--dates",
    "a,a,y\n1,2,3\n": "'a' more than once",
    "a,y\n1,2\n1,2,3\n": "Line 3 has more cells",
    "a,y\nx,2\nz,3\nTotal,5\n": "Line 4 is a row of totals",
    "a,y\n": "no rows",
    "": "no table",
    "a,yy\n1,2\n": "Did you mean 'yy'",
}


def read(path, content=None, **options):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    job = Job(path, "y", **options)
    with open_dataset(job, partial(Roles.of, job)) as rows:
        return rows


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_clean_table(tmp_path, name):
    pd.testing.assert_frame_equal(read(tmp_path / "a.csv", SAME[name]).whole, EXPECTED)


def test_other_formats_give_the_same_table(tmp_path):
    pytest.importorskip("openpyxl")
    pytest.importorskip("pyarrow")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    EXPECTED.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["these sales"]}).to_excel(book, sheet_name="Notes")
        EXPECTED.to_excel(book, sheet_name="Sales", index=False, startrow=2, startcol=1)
    for path in tmp_path.iterdir():
        pd.testing.assert_frame_equal(read(path).whole, EXPECTED)


@pytest.mark.parametrize("content", REFUSED)
def test_an_ambiguous_file_is_refused_with_its_cause(tmp_path, content):
    with pytest.raises(ValueError, match=REFUSED[content]):
        read(tmp_path / "a.csv", content)


@pytest.mark.parametrize(
    ("content", "options", "first"),
    [
        ("a;y\n1,234;1\n", {"decimal": "comma"}, 1.234),
        ("a;y\n1,234;1\n", {"decimal": "point"}, 1234),
        ("a,y\n01/02/2024,1\n", {"dates": "dmy"}, pd.Timestamp("2024-02-01")),
        ("a,y\n007,1\n8,2\n9+,3\n", {"categorical": ["a"]}, "007"),
        ("a,y\n7,1\n8,2\nx,3\n", {"missing": ["x"]}, 7),
        ("a,y\nKöln,1\n".encode("cp1252"), {"encoding": "cp1252"}, "Köln"),
    ],
)
def test_an_option_settles_it(tmp_path, content, options, first):
    assert read(tmp_path / "a.csv", content, **options).whole["a"][0] == first


def test_another_encoding_is_named_as_the_cause(tmp_path):
    with pytest.raises(ValueError, match="--encoding"):
        read(tmp_path / "a.csv", "a,y\nKöln,1\n".encode("cp1252"))


def test_rows_without_a_target_are_left_out_and_named(tmp_path):
    rows = read(tmp_path / "a.csv", "Title\na,y\n1,1\n2,\n\n3,?\n4,2\n")
    assert rows.whole["a"].tolist() == [1, 4]
    assert rows.notes == ["Left out 2 rows with no value of y (line 4, 6)."]


def test_a_column_is_found_in_another_case_unless_one_has_its_exact_name(tmp_path):
    assert read(
        tmp_path / "a.csv", "Title\nA;Y\n007;2\n", categorical=["a"]
    ).whole.to_dict("list") == {
        "A": ["007"],
        "Y": [2],
    }
    assert read(tmp_path / "a.csv", "Y,y\n1,2\n").roles.target == "y"


def test_words_in_another_case_are_one_level_but_short_codes_are_not(tmp_path):
    content = (
        "town,gene,y\nKÖLN,AA,yes\nKöln,Aa,Yes\nKöln,aa,no\nKo\u0308ln,AA,yes\n,AA,no\n"
    )
    rows = read(tmp_path / "a.csv", content)
    assert rows.whole["town"].fillna("").tolist() == ["Köln"] * 4 + [""]
    assert rows.whole[["gene", "y"]].nunique().tolist() == [3, 2]
    assert ["kept apart" in note for note in rows.notes] == [False, True, False]
    assert (
        read(tmp_path / "a.csv", content, categorical=["town"]).whole["town"].nunique()
        == 3
    )


def test_identifiers_are_told_from_measurements():
    unique = np.random.default_rng(0).permutation(5000)[:50]
    columns = {
        "n": range(50),
        "userId": unique,
        "mail": map(str, unique),
        "paid": unique,
        "x": unique / 7,
    }
    found = [
        name
        for name, values in columns.items()
        if identifies_rows(pd.Series(list(values), name=name))
    ]
    assert found == ["n", "userId", "mail"]
