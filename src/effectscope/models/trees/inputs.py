"""How a library turns a table's cells into the numbers that its splits compare."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from effectscope.data.features import Feature, Levels
from effectscope.data.labels import codes_of
from effectscope.models.refusal import Unreadable
from effectscope.support.typing import Array

# Gives a library's code for each of a column's levels, and lastly for a missing label.
# The code is NaN for any that the library takes as missing.
type Coder = Callable[[Levels], Array]

NEAR_ZERO = float(np.float32(1e-35))  # LightGBM reads anything up to this size as zero


@dataclass(frozen=True)
class Inputs:
    """A library's reading of cells.

    Attributes:
        single: Whether it rounds to single precision, float32.
        single_if_cast: Whether it does so for a numpy array that does not hold floats.
        coders: By position, for the columns whose labels it looks up.
        category_codes: Whether it reads a pandas category by its code, and so takes
            plain numbers as codes.
        missing: A number that it takes as missing.
        zero_is_missing: The columns in which it takes zero as missing.
    """

    single: bool
    single_if_cast: bool = False
    coders: Mapping[int, Coder] = field(default_factory=dict)
    category_codes: bool = False
    missing: float = np.nan
    zero_is_missing: Collection[int] = ()

    def convert(self, column: Feature, values: Array) -> Array:
        """Some values of a column as the library reads them, with NaN for missing."""
        if isinstance(column, Levels):
            values = self._numbers_of(column)[codes_of(values)]
        elif column.kind == "date":
            raise Unreadable(f"it reads the dates of {column.name!r} directly")

        if self.single or (self.single_if_cast and column.in_plain_array):
            with np.errstate(over="ignore"):
                values = values.astype(np.float32)
        if not np.isnan(self.missing):
            values = np.where(values == self.missing, np.nan, values)
        if column.position in self.zero_is_missing:
            values = np.where(np.abs(values) <= NEAR_ZERO, np.nan, values)
        return values

    def _numbers_of(self, column: Levels) -> Array:
        """What it reads for each level, and lastly for a missing label."""
        holds_codes = self.category_codes and column.dtype.kind in "iuf"
        if column.position in self.coders and not holds_codes:
            return self.coders[column.position](column)

        if self.category_codes and isinstance(column.dtype, pd.CategoricalDtype):
            codes = column.category_codes
            n_trained = column.trained or len(codes)
            is_known = (codes >= 0) & (codes < n_trained)
            return np.where(is_known, codes, np.nan)

        try:
            numbers = column.levels.to_numpy(dtype=float)
        except TypeError, ValueError:  # the labels are text
            reason = f"it does not record the codes of {column.name!r}"
            raise Unreadable(reason) from None
        return np.append(numbers, np.nan)
