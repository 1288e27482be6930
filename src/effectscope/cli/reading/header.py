"""Finding the row of column names, and putting the cells under it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from effectscope.cli.options import Job
from effectscope.cli.reading.cells import is_missing
from effectscope.cli.reading.numbers import is_number
from effectscope.cli.reading.text import folded, holds_name

HEAD_ROW_COUNT = 60  # where to look for the header: more than any preamble takes
_TOTALS = re.compile(r"(?i)\s*(grand |sub)?(totals?|sum)\s*:?\s*")

type Row = Sequence[str]


class Header(NamedTuple):
    """`key` is its separator or sheet. Any rows of units lie just above the data."""

    key: str
    names: list[str]
    data_start: int
    unit_row_count: int = 0


def find_header(heads: Mapping[str, Sequence[Row]], job: Job) -> Header:
    """Return the row that names the target, among several readings of the first rows.

    Failing that, it is the first row of the table, so that an error can list its names.
    """
    scores = {
        (key, index): _score_header(rows, index, job)
        for key, rows in heads.items()
        for index, row in enumerate(rows)
        if has_text(row)
    }
    if not scores:
        raise ValueError(f"{job.data} holds no table.")
    key, index = max(scores, key=scores.__getitem__)
    names, *rows = heads[key][index:]
    if job.header is False:
        return Header(key, [str(number + 1) for number in range(len(names))], index)
    if _is_data(names, heads[key], job):
        raise ValueError(
            f"{job.data} seems to have no header: row {index + 1} looks like the rows "
            "below it. Pass --no-header, which names the columns 1, 2, 3 and so on, or "
            "--header if that row does hold the names."
        )
    unit_row_count = _count_unit_rows(rows)
    return Header(key, list(names), index + 1 + unit_row_count, unit_row_count)


def has_text(row: Row) -> bool:
    return any(field.strip() for field in row)


def _score_header(rows: Sequence[Row], index: int, job: Job) -> tuple[bool, bool, int]:
    """A title has few fields, and a wrong separator gives rows of other widths."""
    row, *below = rows[index:]
    # R writes row names without a column name, so rows may have one field more.
    even_count = sum(len(other) - len(row) in (0, 1) for other in below)
    is_table = len(row) > 1 and (even_count > 0 or not below)
    names_target = job.header is not False and holds_name(row, job.target)
    names_target = names_target and not _is_data(row, rows, job)
    is_filled = 2 * _count_filled(row) > max(map(_count_filled, rows))
    return is_table and is_filled, is_table and names_target, even_count


def _count_filled(row: Row) -> int:
    return sum(bool(field.strip()) for field in row)


def _is_data(row: Row, rows: Sequence[Row], job: Job) -> bool:
    """Whether the row fits the others, unless `--header` says otherwise."""
    others = [other for other in rows if len(other) == len(row) and other != row]
    fields = [row[j] for j in _find_numeric_columns(others) if not is_missing(row[j])]
    if job.header or not all(map(is_number, fields)):
        return False
    for index, name in enumerate(row):
        if folded(name) == folded(job.target):
            is_value = any(other[index] == name for other in others)
            if is_value or not is_number(name):
                return is_value
    # Years count up, as do the names 0, 1, 2 that pandas gives.
    steps = pd.to_numeric(pd.Series(fields), errors="coerce").diff()[1:]
    return len(fields) == 1 or not steps.eq(1).all()


def _find_numeric_columns(rows: Sequence[Row]) -> list[int]:
    votes: Counter[int] = Counter()
    for row in rows:
        for index, field in enumerate(row):
            if not is_missing(field):
                votes[index] += 1 if is_number(field) else -1
    return sorted(index for index, vote in votes.items() if vote > 0)


def _count_unit_rows(rows: Sequence[Row]) -> int:
    """Count the leading rows that have words, and no number, above the numbers."""
    numeric = _find_numeric_columns(rows)
    for count, row in enumerate(rows):
        fields = [field for index, field in enumerate(row) if index in numeric]
        has_words = not all(map(is_missing, fields))
        has_digits = any(re.match(r"\W*\d+(?![\d/])", field) for field in fields)
        if not has_words or has_digits:
            return count
    return 0


def apply_header(body: pd.DataFrame, header: Row) -> pd.DataFrame:
    """`body` has numbered columns, and an index that counts lines or rows."""
    body = body.dropna(how="all")
    names = {index: name.strip() for index, name in enumerate(header) if name.strip()}
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise ValueError(
                f"The header names {name!r} more than once. "
                "Give each column its own name."
            )
    if not all(map(is_number, names.values())):  # a row of data may well equal these
        repeats = body  # files that were joined end to end keep the header of each
        for index, name in names.items():
            repeats = repeats[repeats[index].isin([name, f"\ufeff{name}"])]
        body = body.drop(repeats.index)
    if body.empty:
        raise ValueError("The table has a header but no rows.")

    used = [index for index in body if index in names or body[index].notna().any()]
    body = body[used].rename(columns=lambda j: names.get(j, f"Unnamed: {j}"))
    labels = body.iloc[:, 0]
    if (
        _TOTALS.fullmatch(str(labels.iloc[-1]))
        and labels.eq(labels.iloc[-1]).sum() == 1
    ):
        position = f"{body.index.name.title()} {body.index[-1]}"
        raise ValueError(f"{position} is a row of totals. Remove it.")
    return body
