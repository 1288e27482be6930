"""From cells of text to numbers, dates and levels. Nothing ambiguous is guessed."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from effectscope.cli.options import Job
from effectscope.cli.reading.dates import DATE, parsed_dates
from effectscope.cli.reading.numbers import (
    column_mark,
    file_mark,
    parsed_numbers,
    readings_of,
)
from effectscope.cli.reading.text import first_cell, is_text

_MISSING_WORDS = {"na", "n/a", "n.a.", "#n/a", "nan", "null", "<na>", "\\n"}
_MISSING = {"", "?", "-", "--", "–", "—", ".", *_MISSING_WORDS}
# These mean missing among numbers or dates, but elsewhere they are levels.
_NO_VALUE = (
    r"(?i)[\[(<]?(none|nil|missing|unknown|no data|n\.?d\.?|\.\.\.?|…"
    r"|not[ _](available|applicable|evaluated|recorded|reported|measured))[\])>]?"
)
_LIMIT = r"[<>≤≥]=?\s*-?[\d.,]+"  # a measurement beyond a limit of detection
_TRUTHS = {"true": True, "false": False}

_CODE = r"[^\W\d].*\d.*"  # a letter, then digits somewhere: KL 4112, A/5 21171
_FEWEST_CODES = 3  # fewer among numbers are more likely slips
_EXACT_UP_TO = 2**53  # past this, a float skips whole numbers


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def blanked(column: pd.Series, spellings: Collection[str]) -> pd.Series:
    """The column without padding, and with NaN for every spelling of missing.

    `spellings` are the user's own, beside the usual ones.
    """
    if is_text(column):
        text = column.astype(str).str.strip()
        missing = column.isna() | text.str.lower().isin(_MISSING) | text.isin(spellings)
        if column.dtype == object:  # a workbook's numbers stay numbers
            text = text.astype(object).mask(column.map(type).isin([int, float]), column)
        return text.mask(missing)
    if column.dtype.kind in "iuf":
        given = pd.Series(list(spellings), dtype=object)
        markers = pd.to_numeric(given, errors="coerce").dropna()
        return column.mask(column.isin(markers))
    return column


def typed(cells: pd.DataFrame, labels: Collection[str], job: Job) -> pd.DataFrame:
    """Each blanked column in its own type. Those in `labels` stay text."""
    readings = {
        name: readings_of(column) for name, column in cells.items() if is_text(column)
    }
    usual_mark = file_mark(cells, readings.values())

    columns = {}
    for name, column in cells.items():
        if name in readings:
            own = readings[name]
            mark = job.decimal or column_mark(own) or usual_mark
            column = _from_text(column, own, mark, name in labels, job)
        columns[name] = _narrowed(column)
    return pd.DataFrame(columns)


def _from_text(
    column: pd.Series, readings: pd.DataFrame, mark: str | None, labels: bool, job: Job
) -> pd.Series:
    text = column.astype(str).mask(column.isna())
    if text.count() and text.dropna().str.lower().isin(_TRUTHS).all():
        return text.str.lower().map(_TRUTHS)
    if labels:
        return text

    is_number = column.isin(readings.dropna(how="all").index)
    present = text.mask(_match(text, _NO_VALUE))
    is_limit = _match(present, _LIMIT) & is_number.any()
    if _mostly(present, is_number) or _mostly(present, is_number | is_limit, 0.9):
        if _are_codes(present, is_number):
            return text
        if is_limit.any():
            raise ValueError(
                f"{first_cell(text, is_limit)}, which is a limit and not a number. "
                "Replace such cells by numbers, such as half the limit, or pass "
                f"--categorical {column.name!r} if these are labels."
            )
        numbers = parsed_numbers(column.where(present.notna()), readings, mark)
        _check_no_strays(numbers, present, "numbers")
        return numbers

    is_date = _match(present, DATE)
    # A saved model was most likely fitted on dates as text.
    if job.model or not _mostly(present, is_date):
        return text
    dates = parsed_dates(present.where(is_date), job.dates)
    _check_no_strays(dates, present, "dates")
    return dates


def _match(text: pd.Series, pattern: str) -> pd.Series:
    """Mark the cells that match in full, testing each distinct one once."""
    return text.isin([*filter(re.compile(pattern).fullmatch, text.dropna().unique())])


def _mostly(column: pd.Series, fits: pd.Series, fraction: float = 0.5) -> bool:
    return bool(fits.sum() > fraction * column.count())


def _are_codes(column: pd.Series, numeric: pd.Series) -> bool:
    """Whether these are tickets or the like, of which only some have letters."""
    lettered = column[~numeric].dropna().drop_duplicates()
    mostly_distinct = 2 * column.nunique() > column.count()
    if len(lettered) < _FEWEST_CODES or not mostly_distinct:
        return False
    digits_only = column[numeric].str.isdecimal().all()
    return digits_only and _mostly(lettered, lettered.str.fullmatch(_CODE))


def _check_no_strays(parsed: pd.Series, column: pd.Series, kind: str) -> None:
    strays = parsed.isna() & column.notna()
    if strays.any():
        raise ValueError(
            f"{first_cell(column, strays)} among {kind}. Correct it, or pass "
            f"--missing {column[strays].iloc[0]!r} if it means missing, "
            f"or --categorical {column.name!r} if these are labels."
        )


def _narrowed(column: pd.Series) -> pd.Series:
    """Whole numbers as integers, though empty rows may have made them floats."""
    if column.dtype != np.float64:
        return column
    if (column % 1 == 0).all() and (column.abs() < _EXACT_UP_TO).all():
        return column.astype(np.int64)
    return column
