"""Tables with named columns: those of pandas, polars and pyarrow."""

import sys
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from effectscope.data.sources.base import Column, DType, Selection, Source
from effectscope.data.sources.matrices import Dense
from effectscope.support.typing import UserTable


@dataclass(frozen=True)
class Pandas(Source):
    """A pandas frame."""

    @property
    def labels(self) -> list[Hashable]:
        return list(self.data.columns)

    @property
    def form(self) -> object:
        # Category dtypes are equal whatever the order of their levels, but that order
        # sets the codes that a model reads.
        levels = [list(getattr(dtype, "categories", ())) for dtype in self._dtypes]
        return self.labels, self._dtypes, levels

    def column(self, position: int) -> pd.Series:
        return self.data[self.data.columns[position]]

    def take(self, rows: Selection) -> Self:
        data = self.data.iloc[rows]
        # Rows get repeated, and a model's joins break on a repeated index. But an
        # index that carries meaning has to stay.
        only_counts_rows = data.index.name is None and data.index.dtype.kind in "iu"
        if only_counts_rows:
            data = data.reset_index(drop=True)
        return replace(self, data=data)

    def select(self, positions: list[int]) -> Self:
        return replace(self, data=self.data.iloc[:, positions])

    def build(self, columns: dict[int, Column]) -> pd.DataFrame:
        if self._fits_one_matrix(columns):  # far quicker than column by column
            matrix = Dense(self.data.to_numpy()).build(columns)
            index = self.data.index.copy()
            return pd.DataFrame(matrix, index, self.data.columns.copy(), copy=False)

        # Deep, since scikit-learn's `copy=False` writes past pandas' copy on write.
        data = self.data.copy(deep=True)
        for position, values in columns.items():
            column = _to_pandas(values, self._dtypes[position], data.index)
            data.isetitem(position, column)
        return data

    def copy(self) -> Self:
        # Deep, since a write to the array behind a frame gets past copy on write.
        data = self.data.copy(deep=True)
        data.index = data.index.copy(deep=True)
        data.columns = data.columns.copy(deep=True)
        return replace(self, data=data)

    def _same_cells(self, data: pd.DataFrame) -> bool:
        return self.data.equals(data)

    def _fits_one_matrix(self, columns: dict[int, Column]) -> bool:
        new_dtypes = [values.dtype for values in columns.values()]
        dtype, *others = {*self._dtypes, *new_dtypes}
        return not others and isinstance(dtype, np.dtype) and dtype.kind in "iuf"

    @cached_property
    def _dtypes(self) -> list[DType]:
        return list(self.data.dtypes)


@dataclass(frozen=True)
class Columnar(Source):
    """A polars frame or a pyarrow table, through narwhals.

    Attributes
    ----------
    with_nan
        The columns in which the user wrote missing as NaN. In the others it is null.
    """

    with_nan: frozenset[str]

    @classmethod
    def of(cls, frame: nw.DataFrame) -> Self:
        floats = [name for name, dtype in frame.schema.items() if dtype.is_float()]
        with_nan = frozenset(name for name in floats if frame[name].is_nan().any())
        return cls(frame, with_nan)

    @property
    def labels(self) -> list[Hashable]:
        return list(self.data.columns)

    @property
    def form(self) -> object:
        return self.data.implementation, self.data.to_native().schema

    def column(self, position: int) -> pd.Series:
        series = self.data[:, position]
        if series.dtype == nw.Enum:
            levels = series.dtype.categories
            return pd.Series(pd.Categorical(series.to_numpy(), levels, ordered=True))
        if series.dtype == nw.Categorical and self._is_arrow:
            # narwhals' own conversion loses the nulls.
            return series.to_native().to_pandas()
        if series.dtype.is_integer() and series.null_count():
            return pd.Series(series.to_numpy(), dtype="Int64")

        values = series.to_numpy()
        if values.dtype == object:  # pandas would guess another type for these
            return pd.Series(values, dtype=object, copy=False)
        column = pd.Series(values, copy=False)
        zone = getattr(series.dtype, "time_zone", None)
        if zone:
            return column.dt.tz_localize("UTC").dt.tz_convert(zone)
        return column

    def build(self, columns: dict[int, Column]) -> UserTable:
        convert = _to_arrow if self._is_arrow else _to_polars
        replacements = {}
        for position, values in columns.items():
            old = self.data[:, position]
            would_truncate = old.dtype.is_integer() and _has_fractions(values)
            new = convert(
                values,
                old.to_native(),
                keep_type=not would_truncate,
                nan_is_null=old.name not in self.with_nan,
            )
            replacements[old.name] = nw.from_native(new, series_only=True)
        return self.data.with_columns(**replacements).to_native()

    def copy(self) -> Self:
        """A new frame of the same columns, which neither library ever writes to."""
        return replace(self, data=self.data.clone())

    def _same_cells(self, data: UserTable) -> bool:
        return False  # a copy is free, and a comparison is not

    @property
    def _is_arrow(self) -> bool:
        return self.data.implementation.is_pyarrow()


def _has_fractions(values: Column) -> bool:
    return values.dtype.kind == "f" and (values % 1 > 0).any()


def _to_pandas(values: Column, old_dtype: DType, index: pd.Index) -> Column:
    if isinstance(old_dtype, pd.SparseDtype):
        return pd.arrays.SparseArray(values, fill_value=old_dtype.fill_value)
    numbers_as_objects = old_dtype == np.dtype(object) and values.dtype.kind in "iuf"
    if numbers_as_objects or pd.api.types.is_object_dtype(values):
        # pandas would turn bare objects into strings or times.
        return pd.Series(values, index, object)
    return values


def _to_arrow(
    values: Column, old: Column, *, keep_type: bool, nan_is_null: bool
) -> Column:
    arrow = sys.modules["pyarrow"]
    new = arrow.array(values, from_pandas=nan_is_null)
    if keep_type:
        new = new.cast(old.type)
    return arrow.chunked_array([new])


def _to_polars(
    values: Column, old: Column, *, keep_type: bool, nan_is_null: bool
) -> Column:
    polars = sys.modules["polars"]
    dtype = old.dtype
    if isinstance(values, pd.Categorical):  # it may have gained levels
        dtype = polars.Enum(list(values.categories))

    plain_numbers = isinstance(values, np.ndarray) and values.dtype.kind in "iufb"
    if values.dtype.kind == "M":
        values = np.asarray(values, dtype="datetime64[us]")
    elif not plain_numbers:
        values = pd.Series(values, dtype=object).to_numpy(na_value=None).tolist()

    new = polars.Series(old.name, values, nan_to_null=nan_is_null)
    if keep_type:
        new = new.cast(dtype)
    return new
