"""Tables saved as text. Every line is accounted for, so that no row can vanish."""

import codecs
import csv
from _csv import Reader
from collections.abc import Callable, Collection, Sequence
from io import BytesIO
from itertools import islice

import pandas as pd

from effectscope.cli.options import Job
from effectscope.cli.reading.cells import is_missing
from effectscope.cli.reading.header import (
    HEAD_ROW_COUNT,
    Header,
    Row,
    apply_header,
    find_header,
    has_text,
)
from effectscope.cli.reading.numbers import is_number
from effectscope.cli.unpacking import check_size, opened

_SEPARATORS = ",;\t| "  # the first wins a tie
_MAX_FIELD_SIZE = 2**31 - 1  # the most that the csv module takes on every platform
_HEAD_LINE_COUNT = 1000  # enough for the first rows, even if cells hold line breaks


def read_text(
    job: Job, get_label_columns: Callable[[list[str]], Collection[str]]
) -> tuple[pd.DataFrame, Header]:
    """The csv module checks every line, and then pandas reads the cells quickly."""
    csv.field_size_limit(_MAX_FIELD_SIZE)
    lines = _read_lines(job)
    head = lines[:_HEAD_LINE_COUNT]
    heads = {
        key: list(islice(_parse(head, key), HEAD_ROW_COUNT)) for key in _SEPARATORS
    }
    header = find_header(heads, job)
    separator = header.key
    names = header.names
    if _has_row_names(names, heads[separator][header.data_start :], head):
        names = ["", *names]
    line_numbers, width = _check_lines(lines, separator, header.data_start, names)

    # Only between commas is 1.234 certain to be a little over one.
    labels = get_label_columns([name.strip() for name in names])
    as_text = [
        j for j, name in enumerate(names) if separator != "," or name.strip() in labels
    ]
    content = "".join(_normalize(lines[line_numbers[0] - 1 :], separator)).encode()
    del lines  # they would double the memory that parsing takes
    try:
        body = pd.read_csv(
            BytesIO(content),
            sep=separator,
            names=range(width),
            dtype=dict.fromkeys(as_text, str),
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )
    except pd.errors.ParserError as error:  # every row's width is known by now
        raise ValueError(_describe_open_quote(line_numbers[-1])) from error
    body.index = pd.Index(line_numbers, name="line")
    return apply_header(body, names), header


def _read_lines(job: Job) -> list[str]:
    check_size(job.data, job.data.stat().st_size)
    try:
        with opened(job.data, "rt", job.encoding) as file:
            lines = file.readlines()
    except UnicodeError as error:
        tried = codecs.lookup(job.encoding).name.removesuffix("-sig")
        others = [
            name for name in ("utf-8", "cp1252", "gb18030", "utf-16") if name != tried
        ]
        raise ValueError(
            f"{job.data} is not {tried} text. Save it as UTF-8, or name its encoding "
            f"with --encoding, such as {', '.join(others)}."
        ) from error
    except LookupError as error:
        raise ValueError(f"--encoding: {error}.") from error
    for number, line in enumerate(lines, 1):
        if "\0" in line:  # pandas would end the cell there, and say nothing
            raise ValueError(
                f"On line {number}, {job.data} has NUL bytes, so it may be damaged. "
                "Remove them, or pass --encoding utf-16-le if that is its encoding."
            )
    return lines


def _normalize(lines: Sequence[str], separator: str) -> Sequence[str]:
    if separator != " ":
        return lines
    return [line.strip().replace("\t", " ") + "\n" for line in lines]


def _parse(lines: Sequence[str], separator: str) -> Reader:
    lines = _normalize(lines, separator)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _has_row_names(names: Row, rows: Sequence[Row], lines: Sequence[str]) -> bool:
    """R's `write.table` starts each row with a name, which has no column name."""
    rows = [row for row in rows if has_text(row)]
    if not rows or any(len(row) != len(names) + 1 or not row[-1] for row in rows):
        return False
    # An unquoted decimal comma adds a field too, so names must be quoted or count up.
    row_names = [row[0] for row in rows]
    is_quoted = any(line.startswith(f'"{row_names[0]}"') for line in lines)
    counts_up = row_names == [str(number + 1) for number in range(len(rows))]
    return counts_up or (is_quoted and len(set(row_names)) == len(rows))


def _check_lines(
    lines: Sequence[str], separator: str, data_start: int, names: Row
) -> tuple[list[int], int]:
    """Return the line on which each row of data starts, and the greatest width."""
    reader = _parse(lines, separator)
    line_numbers = []
    width = len(names)
    first = 1
    for index, row in enumerate(reader):
        last = reader.line_num
        if last > first and _are_rows(lines[first - 1 : last], separator, len(names)):
            reach = f" It would make one row of all lines up to {last}."
            raise ValueError(_describe_open_quote(first) + reach)
        if index >= data_start:
            if len(row) != len(names):
                _check_width(row, names, first)
                width = max(width, len(row))
            line_numbers.append(first)
        first = last + 1
    if not line_numbers:
        raise ValueError("The table has a header but no rows.")
    return line_numbers, width


def _check_width(row: Row, names: Row, line_number: int) -> None:
    if has_text(row[len(names) :]):
        raise ValueError(
            f"Line {line_number} has more cells than the header. "
            "Quote any cell with a separator."
        )
    # One cell is a footnote, which is later named as a row without a target.
    if len(row) > 1 and has_text(row) and has_text(names[len(row) :]):
        raise ValueError(
            f"Line {line_number} has fewer cells than the header, and does not show "
            "which are missing. Write NA for each, or remove the line if it is cut off."
        )


def _are_rows(lines: Sequence[str], separator: str, width: int) -> bool:
    """Whether the lines in a quoted cell are rows of the table rather than prose."""
    bare = [line.replace('"', "") for line in lines if line.strip()]
    first, *others = _parse(bare, separator)
    numeric = [index for index, field in enumerate(first[:width]) if is_number(field)]

    def is_row(row: Row) -> bool:
        if len(row) < width:
            return False
        return all(is_number(row[j]) or is_missing(row[j]) for j in numeric)

    mostly_rows = 2 * sum(map(is_row, others)) > len(others)
    return len(first) >= width and mostly_rows


def _describe_open_quote(line_number: int) -> str:
    return (
        f'Line {line_number} opens a quote (") that is not closed. Remove or close it.'
    )
