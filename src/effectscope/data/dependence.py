"""Finding rows that are not independent: copies, and neighbours in a time series.

A random split would put such rows on both sides, and so test a model on what it saw.
"""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from effectscope.data.copies import find_ties, split_target
from effectscope.data.table import Table
from effectscope.stats.resampling import FEWEST_GROUPS
from effectscope.stats.series import (
    count_blocks,
    has_monotone_trend,
    is_counter,
    is_row_counter,
    is_serial,
    is_sort_key,
)
from effectscope.support.streams import stream
from effectscope.support.typing import Array


class Dependence(NamedTuple):
    """Each row's group, numbered from 0. Those of a series are blocks in time order.

    In `copy_groups`, only the copies of a row share a number.
    """

    kind: Literal["copies", "series"]
    groups: Array
    copy_groups: Array

    @property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1


class RowOrder(NamedTuple):
    """An order of the rows.

    Attributes
    ----------
    rows : ndarray
        The row indices in that order.
    sort_key : ndarray or None
        If the order is that of an outcome or a measurement, each row's rank in it.
    """

    rows: Array
    sort_key: Array | None = None

    def take(self, rows: Array) -> RowOrder:
        sort_key = None if self.sort_key is None else self.sort_key[rows]
        return RowOrder(np.argsort(self.rows.argsort()[rows]), sort_key)


def find_dependence(table: Table) -> Dependence | None:
    """Return groups that are independent of each other, unless the rows are."""
    ties = find_ties(table)
    keys = np.where(ties.is_copy, ties.codes, -1 - np.arange(len(table)))
    groups, _ = pd.factorize(keys)
    originals = np.unique(groups, return_index=True)[1]
    blocks = _find_blocks(table.take(originals))
    if blocks is not None:
        return Dependence("series", blocks[groups], groups)
    if FEWEST_GROUPS <= len(originals) < len(table):
        return Dependence("copies", groups, groups)
    return None


def list_row_orders(table: Table) -> list[RowOrder]:
    """Return the orders in which neighbours may be correlated.

    They are those of the dates, of the rows and of integer row labels.
    """
    orders = [RowOrder(_sort_by_date(date)) for date in _list_dates(table)]
    candidates = [np.arange(len(table))]
    if pd.api.types.is_integer_dtype(table.index):  # it outlasts a shuffle
        candidates.append(np.argsort(table.index.to_numpy(), kind="stable"))
    numbers = _list_columns(table, "number")
    outcomes = list(map(_rank, split_target(table)))
    for rows in candidates:
        if not any(np.array_equal(rows, order.rows) for order in orders):
            orders.append(RowOrder(rows, _find_sort_key(rows, outcomes, numbers)))
    return orders


def _find_sort_key(
    rows: Array, outcomes: list[Array], numbers: list[Array]
) -> Array | None:
    """Return the ranks of any outcome or measurement that is sorted in this order."""
    if any(is_row_counter(column[rows]) for column in numbers):
        return None
    measurements = [column for column in numbers if not is_counter(column[rows])]
    for column in (*outcomes, *measurements):
        if is_sort_key(column[rows]):
            return np.nan_to_num(_rank(column), nan=1)
    # Outside a time series, a trend shows a sort key that the table does not include.
    is_series = any(is_serial(column[rows]) for column in numbers)
    if not is_series and has_monotone_trend(outcomes[0][rows]):
        return rows.argsort() + 1.0
    return None


def _sort_by_date(dates: Array) -> Array:
    """Ties are shuffled, as the file may have them sorted by something else."""
    return np.lexsort((stream(0, "tied dates").permutation(len(dates)), dates))


def _list_dates(table: Table) -> list[Array]:
    dates = _list_columns(table, "date")
    if isinstance(table.index, pd.DatetimeIndex):
        dates.append(table.index.asi8)
    return dates


def _find_blocks(table: Table) -> Array | None:
    """Return each row's block of consecutive times, if the rows are a time series."""
    y = _rank(split_target(table)[0])
    numbers = _list_columns(table, "number")
    dates = _list_dates(table)
    for date in dates:
        if is_serial(y[_sort_by_date(date)]):
            return _cut_blocks(y, np.argsort(date, kind="stable"))

    is_sorted = any(
        is_sort_key(column) and not is_counter(column) for column in numbers
    )
    if is_sorted or is_sort_key(y) or not is_serial(y):
        return None
    if dates:  # as for a panel, whose rows run through time once for each unit
        return _cut_blocks(y, np.argsort(dates[0], kind="stable"))
    # Neighbours leak only through a feature that tells which rows are neighbours.
    if any(is_counter(column) or is_serial(column) for column in numbers):
        return _cut_blocks(y, np.arange(len(y)))
    return None


def _list_columns(table: Table, kind: str) -> list[Array]:
    return [table.values(feature) for feature in table.features if feature.kind == kind]


def _cut_blocks(y: Array, time_order: Array) -> Array:
    """Return equal blocks, as few as `y` needs in the file's order or in time."""
    block_count = max(min(count_blocks(y), count_blocks(y[time_order])), FEWEST_GROUPS)
    blocks = np.empty(len(y), np.intp)
    blocks[time_order] = np.arange(len(y)) * block_count // len(y)
    return blocks


def _rank(values: Array) -> Array:
    if values.dtype.kind not in "biuf":
        values = pd.factorize(values)[0]
    return pd.Series(values).rank().to_numpy(dtype=float)
