"""The types of feature, and how each turns the user's values into floats and back.

Inside the package every value is a float: a number, a level's code, a time, or NaN
for missing. Values come in by two ways, and go out by two:

    a table's column  -- encode -->          -- restore -->  a column for the model
                                     floats
    a typed grid      -- parse  -->          -- decode  -->  values for a result
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from effectscope.data.labels import (
    blank_of,
    cast_if_exact,
    codes_of,
    extended,
    places_in,
    present_labels,
)
from effectscope.data.sources import Column, DType
from effectscope.data.sources.matrices import SparseColumn
from effectscope.support.typing import Array, ArrayLike, Kind

type Change = dict[int, Array]  # new values, by column position

# Times are microseconds since 1970, which a float holds exactly.
_SECOND = 1e6
DAY = 86_400 * _SECOND

_INT64_LIMIT = 2**63
_MOST_FLOAT32_CODES = 2**24  # past this, float32 skips whole numbers
_MOST_LISTED = 8  # levels in a message: enough to show how they are spelt


@dataclass(frozen=True, eq=False)
class Feature:
    """A column of numbers, and the base of the other types.

    Attributes
    ----------
    position
        Its place among the columns that the model receives.
    in_plain_array
        Whether it is in a numpy array that does not hold floats.
    marker
        A number that the model takes as missing, such as -999.
    """

    name: str
    position: int
    dtype: DType
    kind: Kind = "number"
    in_plain_array: bool = field(default=False, kw_only=True)
    marker: float | None = field(default=None, kw_only=True)

    @property
    def categorical(self) -> bool:
        return self.kind in ("nominal", "ordered")

    @property
    def positions(self) -> tuple[int, ...]:
        """The columns that make up the feature."""
        return (self.position,)

    def assign(self, values: Array) -> Change:
        """The change to a table that gives the feature these values."""
        return {self.position: values}

    def read(self, column: Callable[[int], Array]) -> Array:
        """The feature's floats, given a function from a position to a column's."""
        return column(self.position)

    def encode(self, column: Column) -> Column:
        """A column of the user's table, as something whose rows convert to floats.

        Numbers are not copied, and a sparse column stays sparse.
        """
        if isinstance(column, SparseColumn):
            return replace(column, values=self._unmarked(column.values))
        if not isinstance(column, pd.Series):
            return self._unmarked(column)
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
            return self._unmarked(column.to_numpy())
        return self._unmarked(column.to_numpy(dtype=float, na_value=np.nan))

    def parse(self, values: ArrayLike) -> Array:
        """Values that the user typed, such as a grid, as floats."""
        try:
            return self.rounded(np.asarray(values, dtype=float))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{self.name!r} holds numbers, but was given {values!r}."
            ) from error

    def restore(self, values: Array) -> Column:
        """Floats in the column's own type, for the model.

        They stay floats where that type cannot hold them.
        """
        if self.marker is not None:
            values = np.where(np.isnan(values), self.marker, values)
        if not self._can_hold(values):
            return values
        if isinstance(self.dtype, np.dtype):
            return values.astype(self.dtype)
        return pd.array(values, dtype=self.dtype)

    def decode(self, values: Array) -> Array:
        """Floats as the values that the user knows, for a result."""
        if not self._is_integer or not np.array_equal(values, np.rint(values)):
            return values
        if np.abs(values).max(initial=0) >= _INT64_LIMIT:
            return values
        return values.astype(np.int64)

    def widened(self, column: Column) -> Self:
        """The feature, able to hold the values of another table's column."""
        return self

    def snap(self, values: Array) -> Array:
        """The nearest values that the column can hold."""
        if not self._is_integer:
            return self.rounded(values)
        whole = np.rint(values)
        if self.marker is None:
            return whole
        # The model would take this one as missing.
        beside = np.where(values < self.marker, self.marker - 1, self.marker + 1)
        return np.where(whole == self.marker, beside, whole)

    def rounded(self, values: Array) -> Array:
        """Values at the column's precision."""
        dtype = self._numpy_dtype
        if dtype in (np.float32, np.float16):
            return values.astype(dtype).astype(float)
        return values

    @property
    def _is_integer(self) -> bool:
        return self.dtype.kind in "iu"

    @property
    def _numpy_dtype(self) -> DType:
        """The type that lies under one of pandas' nullable types."""
        return getattr(self.dtype, "numpy_dtype", self.dtype)

    def _unmarked(self, values: Array) -> Array:
        if self.marker is None:
            return values
        marked = values == self.marker
        if not marked.any():
            return values
        return np.where(marked, np.nan, values)

    def _can_hold(self, values: Array) -> bool:
        if self.dtype.kind not in "iub":
            return True
        nullable = not isinstance(self.dtype, np.dtype)
        if nullable:
            values = values[~np.isnan(values)]
        with np.errstate(invalid="ignore"):
            return np.array_equal(values.astype(self._numpy_dtype), values)


@dataclass(frozen=True, eq=False)
class Levels(Feature):
    """A column of labels. A label's float is its place in `levels`.

    Attributes
    ----------
    blank
        What a column of objects holds where a label is missing. Encoders tell
        `None` from NaN.
    trained
        The number of levels that the model records, if it does. They come first in
        the dtype, though `levels` keep the user's order.
    """

    kind: Kind = "nominal"
    levels: pd.Index = None
    blank: object = np.nan
    trained: int | None = None

    @cached_property
    def category_codes(self) -> Array:
        """For a category, each level's code in the dtype, and lastly -1 for missing."""
        codes = places_in(self.dtype.categories, self.levels)
        return np.append(codes, -1).astype(np.intp)

    def encode(self, column: Column) -> Array:
        column = as_series(column)
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = column.cat.codes.to_numpy()
            labels = column.cat.categories
        else:
            codes, labels = column.factorize()

        # pandas codes a missing label as -1, which picks the NaN at the end.
        places = np.append(places_in(self.levels, labels), np.nan)
        if len(self.levels) < _MOST_FLOAT32_CODES:
            places = places.astype(np.float32)
        return places[codes]

    def parse(self, values: ArrayLike) -> Array:
        codes = places_in(self.levels, values)
        unknown = np.isnan(codes)
        if unknown.any():
            label = list(values)[unknown.argmax()]
            first = self.levels[:_MOST_LISTED].tolist()
            raise ValueError(
                f"{self.name!r} has no level {label!r}. Its levels begin {first}."
            )
        return codes

    def restore(self, values: Array) -> Column:
        codes = codes_of(values)
        if isinstance(self.dtype, pd.CategoricalDtype):
            codes = self.category_codes[codes]
            return pd.Categorical.from_codes(codes, dtype=self.dtype, validate=False)
        if pd.api.types.is_object_dtype(self.dtype):
            return self._levels_then(self.blank)[codes]

        levels = self.levels.astype(self.dtype)
        labels = levels.to_numpy() if isinstance(self.dtype, np.dtype) else levels.array
        return pd.api.extensions.take(labels, codes, allow_fill=True)

    def decode(self, values: Array) -> Array:
        return self._levels_then(None)[codes_of(values)]

    def widened(self, column: Column) -> Self:
        column = as_series(column)
        levels = extended(self.levels, present_labels(self.name, column))
        dtype = self.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            categories = extended(dtype.categories, levels)
            dtype = pd.CategoricalDtype(categories, dtype.ordered)
            return replace(self, levels=levels, dtype=dtype)

        if len(levels) > len(self.levels):
            dtype = cast_if_exact(levels, dtype).dtype
        blank = blank_of(column, self.blank)
        return replace(self, levels=levels, dtype=dtype, blank=blank)

    def _levels_then(self, blank: object) -> Array:
        """The levels as objects, with `blank` last for the code -1 to pick."""
        return np.append(self.levels.to_numpy(dtype=object), np.array([blank], object))


@dataclass(frozen=True, eq=False)
class Dummies(Levels):
    """Several columns of zeros and ones that are one feature.

    Each column is a level, and one more level stands for a row of zeros.

    Attributes
    ----------
    off
        What the other levels' columns hold. It is NaN where a sparse matrix stores
        only the ones, and the model takes the rest as missing.
    """

    columns: tuple[int, ...] = ()
    off: float = 0.0

    @property
    def positions(self) -> tuple[int, ...]:
        return self.columns

    def assign(self, values: Array) -> Change:
        others = np.where(np.isnan(values), np.nan, self.off)
        return {
            position: np.where(values == code, 1.0, others)
            for code, position in enumerate(self.columns)
        }

    def read(self, column: Callable[[int], Array]) -> Array:
        # Each row starts at the last level, and a one takes it down to its own.
        # Unlike argmax, this holds one column at a time and keeps a NaN.
        last = len(self.columns)
        codes = np.array(float(last))
        for code, position in enumerate(self.columns):
            ones = column(position)
            if np.isnan(self.off):
                ones = np.nan_to_num(ones)
            codes = codes - (last - code) * ones
        return codes


@dataclass(frozen=True, eq=False)
class Times(Feature):
    """A column of dates or times.

    Attributes
    ----------
    zone
        The time zone in which they are shown. The floats are in UTC.
    dates
        Whether objects among them are dates rather than datetimes.
    daily
        Whether all are whole days.
    """

    kind: Kind = "date"
    zone: tzinfo | None = None
    dates: bool = False
    daily: bool = False

    def encode(self, column: Column) -> Array:
        times = as_times(as_series(column))
        if not times.tz:
            times = times.tz_localize(self.zone)
        if times.tz:
            times = times.tz_convert(None)  # to UTC
        values = times.to_numpy("datetime64[us]")
        return np.where(np.isnat(values), np.nan, values.astype(np.int64))

    def parse(self, values: ArrayLike) -> Array:
        return self.encode(pd.Series(as_times(values)))

    def restore(self, values: Array) -> Column:
        times = self.index(values)
        if not pd.api.types.is_object_dtype(self.dtype):
            return times.astype(self.dtype).array
        if self.dates:
            return times.date
        return times.to_numpy(dtype=object)

    def decode(self, values: Array) -> Array:
        """numpy's times have no zone, so those with one are pandas Timestamps."""
        return self.index(values).to_numpy()

    def snap(self, values: Array) -> Array:
        step = DAY if self.daily else _SECOND
        return np.rint(values / step) * step

    def index(self, values: Array) -> pd.DatetimeIndex:
        """Floats as times in the column's zone."""
        times = pd.DatetimeIndex(values.astype("datetime64[us]"))
        if self.zone:
            return times.tz_localize("UTC").tz_convert(self.zone)
        return times


def as_series(column: Column) -> pd.Series:
    if isinstance(column, pd.Series):
        return column
    dense = column[:]
    return pd.Series(dense, dtype=column.dtype, copy=False)


def as_times(values: ArrayLike) -> pd.DatetimeIndex:
    try:
        return pd.DatetimeIndex(values)
    except TypeError, ValueError:  # objects in several time zones
        return pd.DatetimeIndex(pd.to_datetime(values, utc=True))
