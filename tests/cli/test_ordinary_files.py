"""A file gives all of its rows and columns, or a message that names the cause."""

import bz2
import datetime
import decimal
import gzip
import lzma
import tempfile
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from effectscope.cli import unpacking
from effectscope.cli.options import Job
from effectscope.cli.reading.dataset import open_dataset
from effectscope.cli.reading.roles import Roles
from effectscope.support import memory

FILES = Path(__file__).parent / "files"
PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}


def read(path, target="y", **options):
    job = Job(Path(path), target, **options)
    with open_dataset(job, lambda names: Roles.of(job, names)) as rows:
        return rows


@pytest.fixture
def saved(tmp_path):
    def save(content, name="a.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def towns(count=100):
    return ["a,town,y\n", *(f"{k / 4},York,{k}\n" for k in range(count))]


@pytest.mark.parametrize("target", ["1", "0", "3"])
def test_a_row_of_data_is_not_taken_for_the_header(target):
    with pytest.raises(ValueError, match=r"no header.*--no-header"):
        read(FILES / "no_header.csv", target)


def test_without_a_header_every_row_is_read():
    expected = pd.read_csv(FILES / "no_header.csv", names=["1", "2", "3"])
    rows = read(FILES / "no_header.csv", "3", header=False)
    pd.testing.assert_frame_equal(rows.whole, expected)


def test_labels_in_the_first_row_are_not_names(saved):
    with pytest.raises(ValueError, match="--no-header"):
        read(saved("red,bad\nblue,good\nred,good\nblue,bad\n"), "bad")


def test_a_label_given_as_the_target_does_not_move_the_header(saved):
    with pytest.raises(ValueError, match="no column 'bad'"):
        read(saved("a,y\n1.5,good\n2.5,bad\n3.5,bad\n"), "bad")


def test_names_may_be_numbers(saved):
    assert read(saved("2019,2020\n5,7\n6,8\n"), "2020").count == 2
    assert read(saved("400.5,410,y\n5,7,a\n6,8,b\n")).count == 2
    assert read(saved("400.5,410\n5,7\n6,8\n"), "410", header=True).count == 2


def test_columns_set_off_by_spaces_read_as_a_csv_does():
    expected = pd.read_csv(FILES / "spaces.txt", sep=r"\s+")
    pd.testing.assert_frame_equal(read(FILES / "spaces.txt").whole, expected)


def test_spaces_in_names_do_not_make_a_separator(saved):
    with pytest.raises(ValueError, match="no column 'y'"):
        read(saved("a,mean y\n1,2\n3,4\n"))


def test_tickets_with_some_letters_are_left_out_and_named(run, saved, monkeypatch):
    monkeypatch.chdir(FILES)
    result = run("importance tickets.csv --target y --jobs 1")
    assert "Left out as row identifiers: ticket" in result.stderr
    assert "read 60 rows" in result.stderr


def test_a_counter_that_is_asked_for_is_kept(run, table):
    table.assign(year=range(1700, 2000)).to_csv("data.csv", index=False)
    assert "year" in run("ale data.csv --target price --features year --jobs 1").stdout


def test_a_stray_full_stop_does_not_make_a_class():
    with pytest.raises(ValueError, match=r"line 12, column 'status' has 'bad\.'"):
        read(FILES / "stray_label.csv", "status")
    kept = read(FILES / "stray_label.csv", "status", categorical=["status"])
    assert kept.whole["status"].nunique() == 3


def test_a_stray_full_stop_does_not_make_a_level(saved):
    rows = read(saved("town,grade,y\nYork,A,1\nYork.,A+,2\nYork,A-,3\n"))
    assert rows.whole[["town", "grade"]].nunique().tolist() == [1, 3]
    assert "line 3, column 'town' has 'York.'" in rows.notes[0]


def test_a_misspelt_class_is_named(saved):
    rows = read(saved("a,y\n" + "1,good\n2,bad\n" * 20 + "3,godo\n"))
    assert "line 42, column 'y' has 'godo'" in rows.notes[0]


@pytest.mark.parametrize("order", ["dmy", None])
def test_a_date_in_the_other_order_is_named(order):
    with pytest.raises(ValueError, match="line 11, column 'day' has '03/26/2020'"):
        read(FILES / "mixed_dates.csv", dates=order)


def test_an_iso_date_keeps_its_order_among_others(saved):
    days = read(saved("day,y\n13/01/2024,1\n2024-01-02,2\n")).whole["day"]
    assert days.tolist() == [pd.Timestamp("2024-01-13"), pd.Timestamp("2024-01-02")]


def test_excels_day_numbers_are_pointed_out_and_read_on_request(saved):
    path = saved("day,pay,y\n45292,45292,1\n45293.5,45000,2\n,45001,3\n")
    (note,) = read(path).notes
    assert "--excel-dates 'day'" in note
    days = read(path, excel_dates=["day"]).whole["day"]
    assert days[:2].tolist() == [pd.Timestamp("2024"), pd.Timestamp("2024-01-02 12:00")]
    assert pd.isna(days[2])


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({30: "7.25,Yo" + "\0" * 512 + "rk,29\n"}, r"line 31, .* has NUL"),
        ({10: '1,"York,9\n', 50: '2,York",49\n'}, r"Line 11 opens a quote.* 51\."),
        ({70: '1,"York,9\n', 71: '2,"York,49\n'}, r"Line 71 opens a quote.* 72\."),
        ({0: 'a,y,"town\n', 3: '1,2,3"\n'}, "Line 1 opens a quote"),
        ({80: '1,"York,9\n'}, "Line 81 opens a quote"),
        ({100: '1,York,"9\n'}, "Line 101 opens a quote"),
        ({90: "1,York,9,9\n"}, "Line 91 has more cells"),
        ({90: "1,9\n"}, "Line 91 has fewer cells"),
        ({5: '1,"New\nYork",4\n', 90: "x,York,9\n"}, "line 92, column 'a' has 'x'"),
    ],
)
def test_a_damaged_line_is_named(saved, edits, message):
    lines = [edits.get(place, line) for place, line in enumerate(towns())]
    with pytest.raises(ValueError, match=message):
        read(saved("".join(lines)))


def test_files_joined_end_to_end_give_the_rows_of_both(saved):
    once = read(saved("".join(towns(5)))).whole
    twice = read(saved("".join(towns(5) * 2))).whole
    pd.testing.assert_frame_equal(twice, pd.concat([once, once], ignore_index=True))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(st.text('ab ,;"\n', max_size=8), min_size=2, max_size=6),
    st.sampled_from(",;\t| "),
)
def test_quoted_prose_loses_no_row(remarks, separator):
    remarks = [f"x{remark}x" for remark in remarks]
    frame = pd.DataFrame({"a": 1.5, "remark": remarks, "y": range(len(remarks))})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.csv")
        frame.to_csv(path, sep=separator, index=False)
        whole = read(path).whole
    assert whole["y"].tolist() == frame["y"].tolist()
    assert whole["remark"].str.split().tolist() == list(map(str.split, remarks))


@pytest.mark.parametrize("source", ["a.parquet", "."])
@pytest.mark.parametrize("index", [["age"], ["age", "town"], []])
def test_a_named_index_is_a_column(tmp_path, source, index):
    pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame({"age": [30, 50, 41], "town": list("abc"), "y": [1, 2, 3]})
    indexed = frame.set_index(index) if index else frame.set_axis([7, 2, 4])
    indexed.to_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / source).sample.to_dict("list") == frame.to_dict("list")


@pytest.mark.parametrize("source", ["a.parquet", "."])
def test_parquets_decimals_dates_and_missing_codes_are_read(tmp_path, source):
    pytest.importorskip("dask.dataframe")
    columns = {
        "paid": [decimal.Decimal("1.50"), None],
        "day": [datetime.date(2024, 1, 2), None],
        "age": [30, -999],
        "y": [1, 2],
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "a.parquet")
    sample = read(tmp_path / source, missing=["-999"]).sample
    assert [dtype.kind for dtype in sample.dtypes] == list("fMfi")
    assert sample.iloc[0].tolist() == [1.5, pd.Timestamp("2024-01-02"), 30, 1]
    assert sample.iloc[1, :3].isna().all()


def test_a_column_of_lists_is_named_and_can_be_dropped(tmp_path):
    pytest.importorskip("pyarrow")
    path = tmp_path / "a.parquet"
    pd.DataFrame({"tags": [None, [1, 2]], "a": [1, 2], "y": [1, 2]}).to_parquet(path)
    with pytest.raises(ValueError, match="'tags' holds lists"):
        read(path)
    assert list(read(path, drop=["tags"]).whole) == ["a", "y"]


@pytest.mark.parametrize("ending", PACKERS)
def test_a_compressed_file_is_read_unless_cut_off_or_past_the_limit(
    saved, monkeypatch, ending
):
    name = f"a.csv.{ending}"
    packed = PACKERS[ending]("".join(towns()).encode())
    assert read(saved(packed, name)).count == 100
    with pytest.raises(ValueError, match=f"Cannot unpack .*{name}"):
        read(saved(packed[:-20], name))
    monkeypatch.setattr(unpacking, "_ANY_GROWTH_UP_TO", 2**20)
    with pytest.raises(ValueError, match=r"unpacks to more than \d MiB"):
        read(saved(PACKERS[ending](b"a,y\n" + b"1,2\n" * 2**19), name))


def test_a_workbook_past_the_limit_is_refused(tmp_path, monkeypatch):
    pytest.importorskip("openpyxl")
    monkeypatch.setattr(unpacking, "_ANY_GROWTH_UP_TO", 2**20)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", " " * 2**22)
    with pytest.raises(ValueError, match="unpacks to more than 1 MiB"):
        read(tmp_path / "a.xlsx")


def test_a_table_that_the_process_cannot_hold_is_refused(saved, monkeypatch):
    monkeypatch.setattr(memory, "_rooms", lambda: [memory.Room(2**24, "the machine")])
    with pytest.raises(ValueError, match=r"a\.csv\.gz is too large"):
        read(saved(gzip.compress(b"1,2\n" * 2**21), "a.csv.gz"))


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_a_file_that_is_not_what_its_ending_says_is_named(saved, name):
    pytest.importorskip("openpyxl")
    pytest.importorskip("pyarrow")
    with pytest.raises(ValueError, match=f"{name} is cut off, or is not"):
        read(saved("".join(towns()), name))
