"""Dates and missing values as words."""

import pandas as pd

from effectscope.support.typing import ArrayLike

MISSING = "missing"


def dates(stamps: ArrayLike) -> list[str]:
    """Dates with no more detail than they have."""
    index = pd.DatetimeIndex(stamps)
    return list(index.strftime(_date_pattern(index)))


def _date_pattern(index: pd.DatetimeIndex) -> str:
    if index.second.any():
        return "%Y-%m-%d\n%H:%M:%S"
    if (index != index.normalize()).any():
        return "%Y-%m-%d\n%H:%M"
    if (index.day != 1).any():
        return "%Y-%m-%d"
    if (index.month != 1).any():
        return "%Y-%m"
    return "%Y"
