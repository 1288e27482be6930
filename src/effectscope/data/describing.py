"""Telling a column's type of feature from what it holds."""

from dataclasses import replace

import numpy as np
import pandas as pd

from effectscope.data.features import DAY, Feature, Levels, Times, as_series, as_times
from effectscope.data.labels import blank_of, extended, places_in, present_labels
from effectscope.data.sources import Column
from effectscope.support.typing import ArrayLike, Kind

# These are the words of pandas' `infer_dtype` for a column's content.
_NUMBERS = {
    "integer": int,
    "floating": float,
    "mixed-integer-float": float,
    "decimal": float,
}
_TIMES = ("date", "datetime")
_ORDERED = ("timedelta", "timedelta64", "period", "time")


def describe(
    name: str,
    position: int,
    column: Column,
    *,
    categorical: bool,
    known: ArrayLike | None = None,
) -> Feature:
    """The feature that a column is.

    Parameters
    ----------
    categorical
        Whether even numbers and dates are to be levels.
    known
        The model's own levels for the column, which make it a category.
    """
    if known is not None:
        return _trained_levels(name, position, column, pd.Index(known))
    dtype = column.dtype
    if dtype.kind in "iuf" and not categorical:
        dense_dtype = getattr(dtype, "subtype", dtype)  # of a pandas sparse column
        return Feature(name, position, dense_dtype)

    column = as_series(column)
    content = pd.api.types.infer_dtype(column, skipna=True)
    if content in _NUMBERS and not categorical:
        if pd.api.types.is_object_dtype(dtype):
            dtype = np.dtype(_NUMBERS[content])
        return Feature(name, position, dtype)
    if (dtype.kind == "M" or content in _TIMES) and not categorical:
        return _times(name, position, column, dates=content == "date")

    ordered = getattr(dtype, "ordered", False) or content in _ORDERED
    levels = _own_levels(name, column)
    return Levels(name, position, dtype, _kind(ordered), levels, blank_of(column))


def _times(name: str, position: int, column: pd.Series, dates: bool) -> Times:
    times = Times(name, position, column.dtype, zone=as_times(column).tz, dates=dates)
    past_midnight = times.encode(column) % DAY > 0
    return replace(times, daily=not past_midnight.any())


def _trained_levels(
    name: str, position: int, column: pd.Series, known: pd.Index
) -> Levels:
    """A category with the model's codes, whose levels are shown in the user's order."""
    # Only new levels that occur are added: XGBoost refuses one even if it is unused.
    categories = extended(known, present_labels(name, column))
    places = places_in(categories, _own_levels(name, column))
    places = places[~np.isnan(places)].astype(np.intp)
    levels = extended(categories[places], categories)

    ordered = bool(getattr(column.dtype, "ordered", False))
    dtype = pd.CategoricalDtype(categories, ordered)
    return Levels(name, position, dtype, _kind(ordered), levels, trained=len(known))


def _own_levels(name: str, column: pd.Series) -> pd.Index:
    """The levels that the column's type declares, or else those that it holds."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.categories
    if column.dtype.kind == "b":
        return pd.Index([False, True])
    return present_labels(name, column)


def _kind(ordered: bool) -> Kind:
    return "ordered" if ordered else "nominal"
