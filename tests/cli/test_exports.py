"""Files as instruments, R, spreadsheets and warehouses export them."""

import numpy as np
import pandas as pd
import pytest

from tests.cli.test_ordinary_files import FILES, read


@pytest.fixture
def write_file(tmp_path):
    def write(text):
        path = tmp_path / "a.csv"
        path.write_text(text, encoding="utf-8")
        return path

    return write


def fit_slope(frame, x, y):
    frame = frame.dropna()
    return np.polyfit(frame[x], frame[y], 1)[0]


def join_column(cells):
    return "a,y\n" + "".join(f"{cell},{row}.5\n" for row, cell in enumerate(cells))


def test_missing_code_stops_the_run():
    path = FILES / "missing_code.csv"
    with pytest.raises(
        ValueError, match=r"'temp' holds -9999 in line 5.*--missing.*--keep"
    ):
        read(path, "flux")
    frame = read(path, "flux", missing=["-9999"]).whole
    assert fit_slope(frame, "temp", "flux") == pytest.approx(0.5, abs=0.03)
    assert read(path, "flux", keep=["-9999"]).whole["temp"].min() == -9999


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([31, 52, 999, 47], "holds 999 in line 4"),
        ([0, 2500, -999, 130], "holds -999 in line 4"),
        ([-3.5, 12, -99.9, 4], "holds -99.9 in line 4"),
        ([0.5, "infinity", 2], "holds inf in line 3, which is not a finite"),
        ([0.5, "-Inf", 2], "holds -inf in line 3"),
        ([0.5, "<0.01", 2, 3], "'<0.01', which is a limit"),
        (["<0.01", "<0.01", "<0.01", 3], "'<0.01', which is a limit"),
        ([5, 7, "> 500", 3], "'> 500', which is a limit"),
        ([*(f"{k}kg" for k in range(30)), "700g"], "line 32, column 'a' has '700g'"),
    ],
)
def test_special_value_is_named(write_file, cells, message):
    with pytest.raises(ValueError, match=message):
        read(write_file(join_column(cells)))


@pytest.mark.parametrize(
    "cells",
    [
        [31, 52, 99, 47],
        [0, 41310, 99999],
        [0, 99, 0],
        ["<5", "5-10", ">10"],
        ["5K", "10K", "marathon"],
    ],
)
def test_ordinary_values_are_kept(write_file, cells):
    assert read(write_file(join_column(cells))).whole["a"].tolist() == cells


def test_units_row_is_left_out():
    rows = read(FILES / "units_row.tsv", "flux")
    expected = pd.read_csv(FILES / "units_row.tsv", sep="\t", skiprows=[1])
    pd.testing.assert_frame_equal(rows.whole, expected)
    assert rows.notes == ["Left out 1 row of units under the header."]


def test_logger_header_is_left_out(write_file):
    text = "TOA5,CR1000\nsite,t,y\n,degC,1/s\n,Avg,Smp\n" + "a,1.5,2\nb,2.5,3\n" * 3
    rows = read(write_file(text))
    assert rows.whole["t"].tolist() == [1.5, 2.5] * 3
    assert rows.notes == ["Left out 2 rows of units under the header."]


def test_not_available_is_missing():
    path = FILES / "not_available.csv"
    expected = pd.read_csv(path, na_values="[Not Available]")
    pd.testing.assert_frame_equal(read(path, "flux").whole, expected)


@pytest.mark.parametrize("role", ["time", "weights", "groups"])
def test_rows_without_a_required_value_are_counted(role):
    path = FILES / "empty_time.csv"
    rows = read(path, "died", **{role: "months"})
    expected = pd.read_csv(path)
    pd.testing.assert_frame_equal(
        rows.whole[list(expected)], expected.dropna(ignore_index=True)
    )
    assert f"{expected['months'].isna().sum()} row" in rows.notes[0]
    assert "no value of months (line 5" in rows.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        '"a" "town" "y"\n"7" 1.5 "New York" 2\n"3" NA "Bath" 4\n',
        '"a"\t"town"\t"y"\n"Fiat 128"\t1.5\t"New York"\t2\n"Volvo"\tNA\t"Bath"\t4\n',
        "a,town,y\n1,1.5,New York,2\n2,NA,Bath,4\n",
    ],
)
def test_r_row_names(write_file, text):
    expected = pd.DataFrame(
        {"a": [1.5, np.nan], "town": ["New York", "Bath"], "y": [2, 4]}
    )
    pd.testing.assert_frame_equal(read(write_file(text)).whole.iloc[:, 1:], expected)


def test_unquoted_decimal_comma_is_no_row_name(write_file):
    with pytest.raises(ValueError, match="Line 2 has more cells"):
        read(write_file("a,y\n7,5,2\n3,25,4\n"))


def test_target_named_like_its_label(write_file):
    assert read(write_file("a,spam\n1,spam\n2,ham\n"), "spam").count == 2


def test_unit_suffix(write_file):
    frame = read(FILES / "unit_suffix.csv", "总价").whole
    assert fit_slope(frame, "面积", "总价") == pytest.approx(5, abs=0.2)
    cells = ["NA", *(f"{k / 2} kg" for k in range(12))]
    column = read(write_file(join_column(cells))).whole["a"]
    assert column.dropna().tolist() == [k / 2 for k in range(12)]


def test_workbook_typed_and_merged_cells(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    rows = [
        ["Title"],
        ["a", "site", "y"],
        [1.234, "north", 1],
        ["1,5", None, 2],
        [2.375, "south", 3],
        ["A note"],
    ]
    for row in rows:
        book.active.append(row)
    for cells in ("A1:C1", "B3:B4", "A6:C6"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    frame = read(tmp_path / "a.xlsx").whole
    assert frame["a"].tolist() == [1.234, 1.5, 2.375]
    assert frame["site"].tolist() == ["north", "north", "south"]


def test_hive_directory(tmp_path):
    pytest.importorskip("dask.dataframe")
    for year, name in [(2021, "000000_0"), (2022, "000000_0"), (2023, "part.parquet")]:
        (tmp_path / f"year={year}").mkdir()
        pd.DataFrame({"y": np.arange(12.0)}).to_parquet(
            tmp_path / f"year={year}" / name
        )
    (tmp_path / "_SUCCESS").touch()
    rows = read(tmp_path)
    assert rows.count == 36
    assert rows.sample["year"].mean() == 2022


def test_failed_encoding_is_not_advised(tmp_path):
    (tmp_path / "a.csv").write_bytes("a,y\n丁,1\n".encode())
    with pytest.raises(ValueError, match="is not cp1252 text") as raised:
        read(tmp_path / "a.csv", encoding="cp1252")
    assert str(raised.value).count("cp1252") == 1
