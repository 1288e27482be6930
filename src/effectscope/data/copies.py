"""Telling copies of a row from rows that tie by chance.

Rows tie if they agree in every feature and in `y`. A tie is by chance if the columns'
own frequencies make it likely, or if some other row differs from it in one column only.
The second rule covers associated columns, whose common combinations have such
neighbours.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from effectscope.data.features import Feature, Levels
from effectscope.data.labels import codes_of
from effectscope.data.table import Table
from effectscope.support.typing import Array

_MAX_EXPECTED_TIES = 0.01  # of one row, were the columns independent


class Ties(NamedTuple):
    """Each row's code, which tied rows share, and whether its ties are copies."""

    codes: Array
    is_copy: Array


def find_ties(*tables: Table) -> Ties:
    """Find the ties among the rows of tables with the same columns, end to end."""
    row_count = sum(map(len, tables))
    row_hashes = np.zeros(row_count, np.uint64)
    for column in _hash_columns(tables):
        row_hashes += column
    codes, _ = pd.factorize(row_hashes)
    tie_sizes = np.bincount(codes)[codes]
    suspects = np.flatnonzero(tie_sizes > 1)

    expected_ties = np.full(len(suspects), float(row_count))
    for column in _hash_columns(tables):
        if not len(suspects):
            break
        expected_ties *= _count_equal(column)[suspects] / row_count
        has_neighbor = _count_equal(row_hashes - column)[suspects] > tie_sizes[suspects]
        suspects = suspects[~has_neighbor]
        expected_ties = expected_ties[~has_neighbor]

    is_copy = np.zeros(row_count, bool)
    is_copy[suspects] = expected_ties < _MAX_EXPECTED_TIES
    return Ties(codes, is_copy)


def _count_equal(hashes: Array) -> Array:
    codes, _ = pd.factorize(hashes)
    return np.bincount(codes)[codes]


def _hash_columns(tables: Sequence[Table]) -> Iterator[Array]:
    """Yield a 64-bit hash of each column's values, which differs between columns."""
    for index, parts in enumerate(zip(*map(_hash_values, tables), strict=False)):
        yield pd.util.hash_array(np.concatenate(parts) + np.uint64(index))


def _hash_values(table: Table) -> Iterator[Array]:
    for feature in table.features:
        yield _hash_feature(feature, table.values(feature))
    for column in split_target(table):
        yield _hash_array(column)


def _hash_feature(feature: Feature, values: Array) -> Array:
    if not isinstance(feature, Levels):
        return _hash_array(values)
    # Two tables may give one code to different new levels, so labels are hashed.
    level_hashes = _hash_array(np.asarray(feature.levels, dtype=object))
    return np.append(level_hashes, np.uint64(0))[codes_of(values)]


def _hash_array(values: Array) -> Array:
    if values.dtype.kind not in "biuf":
        return pd.util.hash_array(values.astype(str).astype(object))
    # One bit pattern for each of 1 and 1.0, 0 and -0, and every NaN.
    numbers = values.astype(float) + 0.0
    return pd.util.hash_array(np.where(np.isnan(numbers), np.nan, numbers))


def split_target(table: Table) -> list[Array]:
    """Return the columns of the table's `y`, or the fields of a structured one."""
    if table.y is None:
        return []
    if table.y.dtype.names:
        return [table.y[name] for name in table.y.dtype.names]
    return list(table.y.reshape(len(table), -1).T)
