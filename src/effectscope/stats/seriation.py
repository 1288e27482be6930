"""An order of a category's levels in which neighbours have similar rows.

The method is that of Apley and Zhu (2020), for the ALE of an unordered category.
"""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import pdist, squareform

from effectscope.support.typing import Array

# Places that agree to this many decimals are tied, and their levels keep their order.
_DECIMALS = 9


def level_distances(
    levels: Array,
    size: int,
    weights: Array | None,
    others: Iterable[tuple[Array, bool]],
) -> Array:
    """How unlike each two levels' rows are, summed over the other columns.

    For an ordered column, that is the largest gap between the two distribution
    functions. Otherwise it is half the summed gaps between the proportions.

    Parameters
    ----------
    levels : ndarray of int
        Each row's level. Rows with the code `size` are left out.
    size : int
        The number of levels.
    weights : ndarray or None
        The rows' weights.
    others : iterable
        For each other column, each row's cell and whether the cells are in order.
    """
    n_pairs = size * (size - 1) // 2
    distances = np.zeros(n_pairs)
    for cells, ordered in others:
        width = int(cells.max()) + 1
        counts = np.bincount(levels * width + cells, weights, (size + 1) * width)
        counts = counts.reshape(-1, width)[:size]
        shares = counts / counts.sum(axis=1, keepdims=True)
        if ordered:
            distances += pdist(shares.cumsum(axis=1), "chebyshev")
        else:
            distances += pdist(shares, "cityblock") / 2
    return squareform(distances)


def scaled_order(distances: Array) -> Array:
    """The levels' order along the first axis of classical multidimensional scaling.

    An axis has no direction, so it is turned to put the first level before the last.
    """
    squares = distances**2
    column_means = squares.mean(axis=0)
    row_means = squares.mean(axis=1, keepdims=True)
    centred = squares - column_means - row_means + squares.mean()

    # This is minus the usual matrix, so its smallest eigenvalue gives the first axis.
    values, vectors = eigh(centred / 2, subset_by_index=(0, 0))
    length = np.sqrt(max(-values[0], 0))
    places = np.round(vectors[:, 0] * length, _DECIMALS)
    if places[0] > places[-1]:
        places = -places
    return np.argsort(places, kind="stable")
