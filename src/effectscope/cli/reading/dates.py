"""Dates as people and spreadsheets write them."""

import re

import pandas as pd

from effectscope.cli.reading.text import first_cell

_CLOCK = r"(?:[ T,]+\d{1,2}:\d\d.*)?"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# 13/01/2024 or 1-13-24. The first two numbers are captured, to tell their order.
_YEAR_LAST = rf"(\d{{1,2}})[-/.](\d{{1,2}})[-/.](?:\d{{4}}|\d\d){_CLOCK}"
# 2024-01-13
_YEAR_FIRST = rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?{_CLOCK}"
# 13 Jan 2024 or January 13, 2024
_NAMED_MONTH = rf"(?:\d\d?[- ]{_MONTH}|{_MONTH} \d\d?)[-, ]+\d{{2,4}}{_CLOCK}"
DATE = f"{_YEAR_LAST}|{_YEAR_FIRST}|{_NAMED_MONTH}"
_MONTHS = 12

_EXCEL_DAY_ZERO = "1899-12-30"
_EXCEL_DAYS = (61, 100_000)  # Excel counts a 29 February 1900, which never was
_LIKELY_DAYS = (10_000, 60_000)  # 1927 to 2064
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|day|dob|time|timestamp)($|[\W_]))|Date")


def parsed_dates(column: pd.Series, order: str | None) -> pd.Series:
    """`column` holds only cells that match `DATE`. An impossible date gives NaT."""
    distinct = pd.Series(column.dropna().unique(), dtype=object)
    parts = distinct.str.extract(f"^{_YEAR_LAST}$").astype(float)
    parts = parts.set_axis(["first", "second"], axis=1).set_axis(distinct)
    year_last = parts["first"].notna().to_numpy()

    # Apart, since pandas would put the day first in 2024-01-02 as well.
    dates = []
    if year_last.any():
        day_first = _is_day_first(column, parts, order)
        dates.append(_parsed(distinct[year_last], day_first))
    if not year_last.all():
        dates.append(_parsed(distinct[~year_last], day_first=False))
    return column.map(pd.concat(dates))


def _parsed(cells: pd.Series, day_first: bool) -> pd.Series:
    dates = pd.to_datetime(
        cells, format="mixed", dayfirst=day_first, errors="coerce", utc=True
    )
    return dates.dt.tz_localize(None).set_axis(cells)


def _is_day_first(column: pd.Series, parts: pd.DataFrame, order: str | None) -> bool:
    """pandas takes the order only as a hint, so each cell is checked against it."""
    only_dmy = column.isin(parts.index[parts["first"] > _MONTHS])
    only_mdy = column.isin(parts.index[parts["second"] > _MONTHS])
    if order is None and not (only_dmy | only_mdy).any():
        doubtful = column.isin(parts.dropna().index)
        raise ValueError(
            f"{first_cell(column, doubtful)}, and the column does not show whether "
            "the day or the month comes first. Pass --dates dmy or --dates mdy."
        )
    if order:
        day_first = order == "dmy"
        source = f"--dates {order} puts"
    else:
        day_first = only_dmy.sum() >= only_mdy.sum()
        source = "other rows put"

    contrary = only_mdy if day_first else only_dmy
    if contrary.any():
        first = "day" if day_first else "month"
        raise ValueError(
            f"{first_cell(column, contrary)}, but {source} the {first} first. "
            "Write every date in the column in one order."
        )
    return bool(day_first)


def from_serials(column: pd.Series) -> pd.Series:
    """The column as text, with Excel's day numbers written out as dates."""
    text = column.astype(str).astype(object).mask(column.isna())
    days = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    beyond = days.notna() & ~days.between(*_EXCEL_DAYS)
    if beyond.any():
        raise ValueError(
            f"{first_cell(text, beyond)}, which --excel-dates cannot read "
            "as a day between March 1900 and 2173."
        )
    dates = pd.to_datetime(days, unit="D", origin=_EXCEL_DAY_ZERO).dt.round("s")
    return text.mask(days.notna(), dates.dt.strftime("%Y-%m-%d %H:%M:%S"))


def serial_notes(frame: pd.DataFrame) -> list[str]:
    """Nothing in a CSV proves that a number is a date, so it is only pointed out."""
    notes = []
    for name, column in frame.select_dtypes("number").items():
        days = column.dropna()
        if days.empty or not _DATE_NAME.search(name):
            continue
        if days.between(*_LIKELY_DAYS).all():
            notes.append(
                f"Column {name!r} is read as numbers. If {days.min():g} is Excel's "
                f"number for a date, pass --excel-dates {name!r}."
            )
    return notes
