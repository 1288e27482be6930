"""Weighted sums by cell, for the sample and each bootstrap replicate at once."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from effectscope.support.typing import Array

# Arrays or numbers, alone or nested in lists, tuples, dicts and NamedTuples.


def added[Sums](parts: Iterable[Sums]) -> Sums:
    """The total of one or more blocks' partial sums, field by field and in order.

    The parts must be nested alike, and so is the total. A field that is ``None`` stays
    ``None``. No part is changed. A dict may lack keys that another part has.

    Examples
    --------
    >>> added([{"rows": 2, "sums": [1.0, 5.0]}, {"rows": 3, "sums": [2.0, 2.0]}])
    {'rows': 5, 'sums': [3.0, 7.0]}
    """
    return reduce(_add, parts)


def _add(first: Any, second: Any) -> Any:
    if first is None:
        return None
    if isinstance(first, dict):
        shared = {key: _add(first[key], second[key]) for key in first if key in second}
        return first | second | shared
    if not isinstance(first, list | tuple):
        return first + second

    return _like(first, [_add(*pair) for pair in zip(first, second, strict=True)])


def _like(original: Any, fields: list[Any]) -> Any:
    if hasattr(original, "_fields"):  # a NamedTuple takes its fields one by one
        return type(original)(*fields)
    return type(original)(fields)


def each_array(sums: Any, change: Callable[[Array], Array]) -> Any:
    """Lists or NamedTuples of arrays, nested as before, with each array changed."""
    if not isinstance(sums, list | tuple):
        return change(sums)
    return _like(sums, [each_array(part, change) for part in sums])


def tally(
    cells: Array, size: int, resamples: Array, values: Array | None = None
) -> Array:
    """Weighted sums within cells: resamples by cells by the columns of `values`.

    Parameters
    ----------
    cells : ndarray of int
        Each row's cell.
    size : int
        The number of cells.
    resamples : ndarray
        Each row's weight in each resample: rows by resamples.
    values : ndarray, optional
        Rows by columns. Without them the weights themselves are summed, as one column.

    Examples
    --------
    >>> cells = np.array([0, 1, 1])
    >>> weights = np.array([[1.0], [1.0], [2.0]])
    >>> tally(cells, 2, weights, np.array([[5.0], [1.0], [3.0]]))
    array([[[5.],
            [7.]]])
    """
    if values is None:
        sums = [sum_by_cell(cells, size, resamples)]
    else:
        sums = [sum_by_cell(cells, size, resamples, column) for column in values.T]
    return np.array(sums).T


def sum_by_cell(
    cells: Array, size: int, resamples: Array, column: Array | None = None
) -> Array:
    """As `tally`, for one column: cells by resamples."""
    n_rows, n_resamples = resamples.shape
    if n_resamples == 1:
        terms = resamples[:, 0]
        if column is not None:
            terms = column * terms
        return np.bincount(cells, terms, size)[:, None]

    if column is None:
        column = np.ones(n_rows)
    # Cells by rows, with one entry for each row: its value, in its cell.
    first_entries = np.arange(n_rows + 1)
    membership = sparse.csc_array((column, cells, first_entries), (size, n_rows))
    return membership @ resamples


def means(sums: Array, weights: Array) -> Array:
    """Sums over weights, with the resamples on the first axis.

    A replicate with no row in a cell takes the sample's mean there. Where the sample
    has none either, the mean is 0.
    """
    of_sample = np.zeros(sums[:1].shape)
    np.divide(sums[:1], weights[:1], out=of_sample, where=weights[:1] > 0)
    of_all = of_sample.repeat(len(sums), axis=0)
    return np.divide(sums, weights, out=of_all, where=weights > 0)


def spread(values: Array, weights: Array | None) -> Array:
    """The weighted standard deviation over the first axis."""
    mean = np.average(values, axis=0, weights=weights)
    variance = np.average((values - mean) ** 2, axis=0, weights=weights)
    return np.sqrt(variance)
