"""Checks of the values of typed columns, which name the line to correct."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from effectscope.cli.reading.roles import Roles

_NINES = re.compile(r"-?99+(\.9+|\.0)?")  # as in -999, 9999 and -99.9
# A positive code lies this many ranges of the other values above them. A cap does not.
_MIN_CODE_DISTANCE = 3


def check_special_values(frame: pd.DataFrame, kept: Collection[str]) -> None:
    """Refuse infinity and codes for missing, unless they are among `kept`."""
    allowed = pd.to_numeric(pd.Series(list(kept), dtype=object), errors="coerce")
    for name, column in frame.select_dtypes("number").items():
        values = column.dropna().astype(float)
        values = values[~values.isin(allowed)]
        for extreme in (values.min(), values.max()):
            if np.isinf(extreme):
                cause = "which is not a finite number"
            elif _is_missing_code(extreme, values[values != extreme]):
                cause = "far from its other values, as a code for missing is"
            else:
                continue
            text = f"{extreme:.15g}"
            raise ValueError(
                f"Column {name!r} holds {text} {_locate(values[values == extreme])}, "
                f"{cause}. Pass --missing {text} if it means missing, "
                f"or --keep {text} if it is a real value."
            )


def _is_missing_code(value: float, others: pd.Series) -> bool:
    if not _NINES.fullmatch(str(value)) or others.nunique() < 2:
        return False
    low, high = others.min(), others.max()
    if value < 0:
        return bool(low >= 0 or low - value > high - low)
    return bool(value - high > _MIN_CODE_DISTANCE * (high - low))


def check_parts(frame: pd.DataFrame, roles: Roles) -> None:
    """Check the columns that are not features."""
    if roles.time:
        times = _numbers(frame[roles.time])
        rule = "--time needs a duration of zero or more in every row, such as days"
        _require(frame[roles.time], times >= 0, rule)
    if roles.exposure:
        exposure = _numbers(frame[roles.exposure])
        rule = "--exposure needs a positive number in every row"
        _require(frame[roles.exposure], exposure > 0, rule)

        counts = _numbers(frame[roles.target])
        rule = "With --exposure the target is a count (for a rate, use --weights)"
        _require(frame[roles.target], (counts >= 0) & (counts % 1 == 0), rule)


def _numbers(column: pd.Series) -> pd.Series:
    """NaN for whatever is not a finite number."""
    if column.dtype.kind not in "biuf":
        return pd.Series(np.nan, column.index)
    numbers = column.astype(float)
    return numbers.where(np.isfinite(numbers))


def _require(column: pd.Series, valid: pd.Series, rule: str) -> None:
    if valid.all():
        return
    wrong = column[~valid]
    raise ValueError(
        f"{rule}, but {column.name!r} holds {wrong.iloc[0]} {_locate(wrong)}."
    )


def _locate(cells: pd.Series) -> str:
    """The index counts the file's lines or rows, unless it is a sample of a folder."""
    if cells.index.name is None:
        return "in some rows"
    return f"in {cells.index.name} {cells.index[0]}"
