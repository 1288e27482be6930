"""Tables without names: numpy's matrices and scipy's sparse ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from effectscope.data.sources.base import Column, Selection, Source
from effectscope.support.typing import Array, UserTable

_ROWS_PER_SEARCH = 32  # that can be made dense in the time that it takes to find one


@dataclass(frozen=True)
class Dense(Source):
    """A numpy matrix."""

    @property
    def form(self) -> object:
        return self.data.dtype

    def column(self, position: int) -> Column:
        column = self.data[:, position]
        if column.dtype.kind in "iuf":
            return column
        if column.dtype.kind in "USO":  # pandas would guess another type for these
            return pd.Series(column, dtype=object)
        return pd.Series(column)

    def build(self, columns: dict[int, Column]) -> Array:
        kind = self.data.dtype.kind
        as_type = str if kind == "U" else None
        arrays = {j: np.asarray(values, as_type) for j, values in columns.items()}

        dtype = np.result_type(self.data)
        if kind in "iubU":  # these would cut off a fraction, or a longer text
            new_types = {values.dtype for values in arrays.values()}
            dtype = np.result_type(dtype, *new_types)
        data = self.data.astype(dtype)
        for position, values in arrays.items():
            data[:, position] = values
        return data

    def copy(self) -> Self:
        if _is_read_only_file(self.data):
            return self
        return replace(self, data=self.data.copy(order="K"))

    def _same_cells(self, data: Array) -> bool:
        # pandas takes missing values as equal, whatever their type.
        own = pd.DataFrame(self.data, copy=False)
        return own.equals(pd.DataFrame(data, copy=False))


@dataclass(frozen=True)
class SparseColumn:
    """A column that is made dense only for the rows asked for.

    It holds `values` at the rising positions `rows`, and `absent` everywhere else.
    """

    rows: Array
    values: Array
    size: int
    absent: float

    @property
    def dtype(self) -> np.dtype:
        if self.absent == 0:
            return self.values.dtype
        return np.result_type(self.values, np.float32)  # one that can hold NaN

    def __getitem__(self, rows: Selection) -> Array:
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.size)
            return self._between(start, stop)
        if self.size <= _ROWS_PER_SEARCH * len(rows):
            return self._between(0, self.size)[rows]
        return self._at(rows)

    def _between(self, start: int, stop: int) -> Array:
        first, last = np.searchsorted(self.rows, [start, stop])
        column = np.full(stop - start, self.absent, self.dtype)
        column[self.rows[first:last] - start] = self.values[first:last]
        return column

    def _at(self, rows: Array) -> Array:
        places = np.searchsorted(self.rows, rows)
        # A row past the last stored one lands on one more entry, which matches none.
        stored_rows = np.append(self.rows, -1)[places]
        stored_values = np.append(self.values, 0)[places]
        return np.where(stored_rows == rows, stored_values, self.absent)


@dataclass(frozen=True)
class Sparse(Source):
    """A scipy sparse matrix, held as CSR. The model gets it in the user's `format`."""

    format: str

    @property
    def form(self) -> object:
        return type(self.data), self.format, self.data.dtype

    def column(self, position: int) -> SparseColumn:
        matrix = self._by_column
        stored = slice(matrix.indptr[position], matrix.indptr[position + 1])
        rows = matrix.indices[stored]
        return SparseColumn(rows, matrix.data[stored], self.n_rows, self.absent)

    def build(self, columns: dict[int, Column]) -> UserTable:
        if not columns:
            return self.data.asformat(self.format, copy=True)

        old = self._entries
        replaced = np.zeros(self.n_columns, bool)
        replaced[list(columns)] = True
        kept = ~replaced[old.col]
        values = [old.data[kept]]
        rows = [old.row[kept]]
        positions = [old.col[kept]]
        for position, column in columns.items():
            stored = self._rows_to_store(column)
            values.append(column[stored])
            rows.append(stored.astype(old.row.dtype))
            positions.append(np.full(len(stored), position, old.col.dtype))

        places = (np.concatenate(rows), np.concatenate(positions))
        matrix = type(self.data)((np.concatenate(values), places), shape=old.shape)
        return matrix.asformat(self.format)

    def copy(self) -> Self:
        if self.format != "csr":  # converting it made a copy
            return self
        return replace(self, data=self.data.copy())

    def _same_cells(self, data: UserTable) -> bool:
        return (
            np.array_equal(self.data.indptr, data.indptr)
            and np.array_equal(self.data.indices, data.indices)
            and np.array_equal(self.data.data, data.data, equal_nan=True)
        )

    def _rows_to_store(self, column: Array) -> Array:
        if np.isnan(self.absent):
            return np.flatnonzero(~np.isnan(column))
        return np.flatnonzero(column != 0)

    @cached_property
    def _entries(self) -> sparse.coo_array:
        return self.data.tocoo()

    @cached_property
    def _by_column(self) -> sparse.csc_array:
        matrix = self.data.tocsc()
        matrix.sum_duplicates()  # which also sorts each column's rows
        return matrix


def _is_read_only_file(array: object) -> bool:
    """Such an array may be larger than memory, and nothing can write through it."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap):
            return array.mode == "r"
        array = array.base
    return False
