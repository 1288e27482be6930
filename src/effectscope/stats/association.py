"""How strongly two columns of codes go together, by Pearson's chi-squared."""

from typing import NamedTuple

import numpy as np

from effectscope.support.typing import Array


class Association(NamedTuple):
    """Two measures of one association, both near 0 for independent columns.

    Attributes
    ----------
    excess : float
        Chi-squared less its degrees of freedom, which is what chance alone gives.
        That is much where levels are many and rows are few.
    cramers_v : float
        Cramér's V of that excess, from 0 to 1.
    """

    excess: float
    cramers_v: float


def association(first: Array, second: Array) -> Association:
    """The association of two columns, each given as small whole numbers from 0 up.

    Examples
    --------
    >>> codes = np.repeat([0, 1], 50)
    >>> association(codes, codes).excess
    99.0
    """
    counts = _contingency_table(first, second)
    n_rows = len(first)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / n_rows
    chi_squared = np.sum((counts - expected) ** 2 / expected)

    freedoms = np.array(counts.shape) - 1
    excess = float(chi_squared - freedoms.prod())
    largest_possible = n_rows * max(1, freedoms.min())
    cramers_v = float(np.sqrt(max(excess, 0) / largest_possible))
    return Association(excess, cramers_v)


def _contingency_table(first: Array, second: Array) -> Array:
    """The rows with each pair of codes, leaving out the codes that no row has."""
    height = int(first.max()) + 1
    width = int(second.max()) + 1
    cells = first.astype(np.intp, copy=False) * width + second
    counts = np.bincount(cells, minlength=height * width).reshape(height, width)
    return counts[np.ix_(counts.any(axis=1), counts.any(axis=0))]
