"""Numbers as people write them, under either decimal mark."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from effectscope.cli.reading.text import first_cell


class _Notation(NamedTuple):
    decimal: str
    thousands: str


_NOTATIONS = {"point": _Notation(".", ","), "comma": _Notation(",", ".")}

_UNIT_SIGN = r"[$€£¥%]"
_GAP_IN_THOUSANDS = r"(?<=\d)[\s'’\u00a0\u202f](?=\d{3}(?:\D|$))"  # 1 234 or 1'234
_DECORATION = f"{_UNIT_SIGN}|{_GAP_IN_THOUSANDS}"
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?")


_TO_ASCII = str.maketrans("０１２３４５６７８９．，－−", "0123456789.,--")
_WITH_UNIT = re.compile(rf"^{_NUMBER.pattern}\s*([^\W\d]\S*|°\S*)$")
_MIN_MEASUREMENT_COUNT = 10  # fewer distinct cells, such as 5K and 10K, are labels


def is_number(cell: str) -> bool:
    """Whether the cell looks like a number, under either decimal mark."""
    bare = re.sub(_DECORATION, "", cell).strip()
    return bool(_NUMBER.fullmatch(bare))


def readings_of(column: pd.Series) -> pd.DataFrame:
    """Each distinct cell as a number under either decimal mark, or NaN.

    >>> readings_of(pd.Series(["1,234", "1,5", "n"]))
            point  comma
    1,234  1234.0  1.234
    1,5       NaN  1.500
    n         NaN    NaN
    """
    distinct = pd.Series(column.dropna().unique(), dtype=object)
    is_typed = distinct.map(type).isin([int, float])  # as in a workbook
    bare = distinct.mask(is_typed, "").str.replace(_DECORATION, "", regex=True)
    bare = _strip_unit(bare.str.translate(_TO_ASCII).str.strip())
    typed = distinct.where(is_typed).astype(float)
    numbers = {mark: _read(bare, own).fillna(typed) for mark, own in _NOTATIONS.items()}
    return pd.DataFrame(numbers).set_axis(distinct)


def _strip_unit(cells: pd.Series) -> pd.Series:
    """Remove a unit that follows most of the distinct cells, if those are many."""
    if len(cells) < _MIN_MEASUREMENT_COUNT:
        return cells
    units = cells[~cells.str.fullmatch(_NUMBER).astype(bool)].str.extract(_WITH_UNIT)[0]
    for unit, count in units.value_counts().head(1).items():
        if 2 * count > len(cells):
            return cells.str.removesuffix(unit).str.strip()
    return cells


def column_mark(readings: pd.DataFrame) -> str | None:
    """The decimal mark that reads more of a column, if most of it is numbers."""
    counts = readings.count()
    mostly_numbers = 2 * counts.max() > len(readings)
    if mostly_numbers and counts["point"] != counts["comma"]:
        return str(counts.idxmax())
    return None


def file_mark(cells: pd.DataFrame, readings: Iterable[pd.DataFrame]) -> str | None:
    """The decimal mark on which the file's unambiguous numbers agree."""
    marks = {column_mark(own) for own in readings} - {None}
    already_read = cells.select_dtypes(float)
    is_text_file = cells.index.name == "line"
    if is_text_file and (already_read % 1 > 0).any(axis=None):
        marks.add("point")
    return marks.pop() if len(marks) == 1 else None


def parsed_numbers(
    column: pd.Series, readings: pd.DataFrame, mark: str | None
) -> pd.Series:
    """The column as floats. Without a `mark`, no cell may depend on it."""
    if mark is None:
        differ = (readings["point"] - readings["comma"]).abs() > 0
        if differ.any():
            cell = first_cell(column, column.isin(readings.index[differ]))
            raise ValueError(
                f"{cell}, whose mark may set off decimals or thousands. "
                "Pass --decimal point or --decimal comma."
            )
    return column.map(readings[mark or "point"]).astype(float)


def _read(cells: pd.Series, notation: _Notation) -> pd.Series:
    fits = cells.str.fullmatch(_pattern(notation)).astype(bool)
    plain = cells.where(fits, "")
    plain = plain.str.replace(notation.thousands, "")
    plain = plain.str.replace(notation.decimal, ".")
    return pd.to_numeric(plain, errors="coerce").astype(float)


def _pattern(notation: _Notation) -> str:
    comma = re.escape(notation.thousands)
    # Inner groups may have two digits, as in India: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:{comma}\d{{2,3}})*{comma}\d{{3}}"
    fraction = rf"{re.escape(notation.decimal)}\d*"
    exponent = r"e[+-]?\d+"
    finite = rf"(?:{grouped}|\d*)(?:{fraction})?(?:{exponent})?"
    return rf"(?i)[+-]?(?:{finite}|inf(?:inity)?)"
