"""Checking the options that several methods share."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.checks import is_whole_number
from effectscope.support.typing import ArrayLike


def listed(given: object) -> list[Any]:
    """None, one thing or several, as a list. A string is one thing."""
    if given is None:
        return []
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [given]


def row_count(value: object, name: str, rows: int) -> int:
    """How many rows are asked for, by a count, a fraction of `rows` or None for all."""
    if value is None:
        return rows
    if is_whole_number(value) and int(value) >= 1:
        return int(value)
    if isinstance(value, Real) and not isinstance(value, Integral):
        fraction = float(value)
        if 0 < fraction <= 1:
            return max(1, round(fraction * rows))
    raise ValueError(
        f"{name} must be a number of rows, a fraction above 0 and at most 1, "
        f"or None, not {value!r}."
    )


def bootstrap(bands: object) -> Bootstrap | None:
    """The bootstrap that the argument `bands` asks for, if any."""
    if bands is None or isinstance(bands, Bootstrap):
        return bands
    if isinstance(bands, bool | np.bool_):
        return Bootstrap() if bands else None
    raise TypeError(f"bands must be True or an effectscope.Bootstrap, not {bands!r}.")


def grid_range(percentiles: ArrayLike | None) -> tuple[float, float] | None:
    """As `percentile_range`, where None leaves the range to the method."""
    if percentiles is None:
        return None
    return percentile_range(percentiles)


def percentile_range(percentiles: ArrayLike) -> tuple[float, float]:
    """The shares of the rows that lie below a grid's first and last points."""
    if np.shape(percentiles) == (2,):
        low, high = percentiles
        if 0 <= low < high <= 1:
            return low, high
    raise ValueError(
        "percentiles must be two rising shares from 0 to 1, such as (0.05, 0.95), "
        f"not {percentiles!r}."
    )
