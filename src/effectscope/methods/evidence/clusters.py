"""Clusters of dependent rows: the user's groups, copies, or blocks of a series."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from effectscope.data.dependence import RowOrder
from effectscope.methods.evidence.projection import (
    encode_one_hot,
    scale_rows,
    split_rows,
)
from effectscope.methods.evidence.regression import Regression
from effectscope.support.typing import Array

_MIN_BLOCK_COUNT = 8
_MISSED_VARIANCE_FRACTION = 0.06
_MIN_AUTOCORRELATION_Z = 3
_TREND_DEGREE = 8


@dataclass(frozen=True)
class Clusters:
    """The clusters of two or more rows. Every other row is independent.

    Attributes
    ----------
    codes : ndarray
        Each row's cluster, or -1.
    are_blocks : bool
        Whether the clusters are blocks of a series.
    is_persistent : bool
        Whether it is a time series whose correlation far outlasts a block.
    """

    codes: Array
    are_blocks: bool = False
    is_persistent: bool = False

    @classmethod
    def from_groups(cls, groups: Array) -> Self:
        is_cluster = np.bincount(groups) > 1
        codes = np.where(is_cluster, np.cumsum(is_cluster) - 1, -1)
        return cls(codes[groups])

    @cached_property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @cached_property
    def rows(self) -> Array:
        """The indices of the rows that are in a cluster."""
        return np.flatnonzero(self.codes >= 0)

    @property
    def units(self) -> Array:
        """Each row's cluster, or a further code of its own."""
        row_codes = self.count + np.cumsum(self.codes < 0) - 1
        return np.where(self.codes < 0, row_codes, self.codes)

    def make_summation(self, rows: slice | Array) -> sparse.sparray:
        """Return the matrix that sums values of these rows within each cluster."""
        return encode_one_hot(self.codes[rows], self.count).T

    def sum_chunks(
        self, chunks: Iterable[tuple[slice, Sequence[Array]]]
    ) -> Iterator[Sequence[Array]]:
        """Yield the chunks with the clusters' rows zeroed, and lastly their sums."""
        if not self.count:
            yield from (arrays for _, arrays in chunks)
            return
        totals: list[Array] = []
        for rows, arrays in chunks:
            members = np.flatnonzero(self.codes[rows] >= 0)
            summation = self.make_summation(rows.start + members)
            sums = [summation @ values[members] for values in arrays]
            totals = list(map(np.add, totals, sums, strict=True)) if totals else sums
            for values in arrays:
                values[members] = 0
            yield arrays
        yield totals

    def measure_leverages(self, fit: Regression) -> Array | float:
        """Return, for each row, its cluster's leverage on the controls beyond its own.

        A cluster's leverage is taken in the direction of its own residuals. That is
        exact for copies, and about the rows' mean leverage if they are uncorrelated.
        """
        if not self.count:
            return 0.0
        projection = fit.projection.parent
        assert projection is not None
        weights = projection.metric.weights
        residuals = fit.likelihood.residuals
        design = projection.design
        identity = np.eye(design.column_count)
        center = projection.metric.make_centering(design, identity)
        scores = np.zeros((self.count, design.column_count))
        rows = self.rows
        for chunk in split_rows(len(rows), design.column_count):
            indices = rows[chunk]
            columns, _ = center(indices, design.take(indices).to_dense())
            scores += self.make_summation(indices) @ scale_rows(
                columns, residuals[indices]
            )
        scores = scores @ projection.whitener

        codes = self.codes[rows]
        squares = residuals[rows] ** 2 / np.maximum(
            weights[rows], 1e-12 * weights.mean()
        )
        totals = np.bincount(codes, squares)
        separate = np.bincount(codes, squares * projection.leverages[rows])
        excess = np.sum(scores**2, axis=1) - separate
        shared = np.zeros(len(residuals))
        shared[rows] = (excess / np.where(totals > 0, totals, np.inf))[codes]
        return shared


@dataclass(frozen=True)
class RowStructure:
    """What is known of the rows' dependence before any fit.

    Attributes
    ----------
    groups : ndarray
        Each row's group, numbered from 0: the user's, or one for each distinct row.
    orders : sequence of RowOrder
        In which neighbours may be correlated. The user's groups have none.
    blocks : Clusters, optional
        Blocks that are settled already.
    """

    groups: Array
    orders: Sequence[RowOrder] = ()
    blocks: Clusters | None = None

    @property
    def distinct_count(self) -> int:
        """The number of rows, less any copies."""
        return int(self.groups.max()) + 1 if self.orders else len(self.groups)

    def take(self, rows: Array) -> Self:
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return type(self)(groups, [order.take(rows) for order in self.orders])

    def find_clusters(self, y_residuals: Array, x_residuals: Array) -> Clusters:
        """Return blocks if both residuals are autocorrelated, or else the groups."""
        if self.blocks is not None:
            return self.blocks
        lengths = [
            _choose_block_length(*_remove_trends(y_residuals, x_residuals, order))
            for order in self.orders
        ]
        if max(lengths, default=0) <= 1:
            return Clusters.from_groups(self.groups)
        row_count = len(self.groups)
        block_count = max(int(row_count / max(lengths)), _MIN_BLOCK_COUNT)
        order = self.orders[lengths.index(max(lengths))]
        blocks = np.empty(row_count, np.intp)
        blocks[order.rows] = np.arange(row_count) * block_count // row_count
        first_rows = np.unique(self.groups, return_index=True)[1]
        clusters = Clusters.from_groups(blocks[first_rows][self.groups])
        is_long = max(lengths) > 2 * row_count / _MIN_BLOCK_COUNT
        is_persistent = is_long and order.sort_key is None
        return replace(clusters, are_blocks=True, is_persistent=is_persistent)


def _remove_trends(y_residuals: Array, x_residuals: Array, order: RowOrder) -> Array:
    """Return both series in `order`, less a polynomial of any sort key.

    Sorting gives a trend to all that is associated with the key.
    """
    series = np.column_stack([y_residuals, x_residuals])
    if order.sort_key is not None:
        scores = ndtri(order.sort_key / (order.sort_key.max() + 1))
        columns = np.polynomial.hermite_e.hermevander(scores, _TREND_DEGREE)
        coefficients, _, rank, _ = np.linalg.lstsq(columns, series)
        if rank <= _TREND_DEGREE:  # it would remove all of an outcome of few values
            coefficients[:, 0] = 0
        series -= columns @ coefficients
    return series[order.rows].T


def _choose_block_length(first: Array, second: Array) -> float:
    """Return the rows per block that two series' products need, or 0 if independent.

    The products' autocorrelations are those of the series multiplied (Bartlett 1946).
    Both must be autocorrelated, though the weaker need only be so over many lags.
    """
    from scipy.signal import convolve, correlate

    series = [values - values.mean() for values in (first, second)]
    if not all(values.any() for values in series):
        return 0
    weak, strong = sorted(series, key=lambda x: abs(x[1:] @ x[:-1]) / (x @ x))
    if not _is_positive(np.sign(strong[1:] @ strong[:-1]) * strong[1:] * strong[:-1]):
        return 0
    max_lag = max(len(strong) // _MIN_BLOCK_COUNT, 1)

    def compute_autocorrelations(values: Array) -> Array:
        return correlate(values, values)[len(values) :][:max_lag] / (values @ values)

    correlations = compute_autocorrelations(strong)
    lag_count = max(np.argmax(np.append(correlations, 0) <= 0), 1)
    if not any(
        _is_positive(weak[1:] * convolve(weak, correlations[:count])[: len(weak) - 1])
        for count in (1, lag_count)
    ):
        return 0
    products = (correlations * compute_autocorrelations(weak))[:lag_count]
    products = products[: np.argmax(np.cumsum(products)) + 1]
    # Blocks of length L miss the fraction min(lag / L, 1) of each lag's products.
    missed = 2 * np.cumsum(np.cumsum(products[::-1])[::-1])
    tolerance = _MISSED_VARIANCE_FRACTION * (1 + 2 * products.sum())
    lengths = np.arange(1, len(products) + 1)
    sufficient = lengths[missed <= tolerance * lengths]
    return float(min(sufficient, default=missed[-1] / tolerance))


def _is_positive(terms: Array) -> bool:
    """Whether the sum of uncorrelated terms is clearly above zero."""
    return bool(terms.sum() > _MIN_AUTOCORRELATION_Z * np.linalg.norm(terms))
