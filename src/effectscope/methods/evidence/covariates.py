"""The features to adjust for, encoded once for all tests."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from effectscope.methods.evidence.projection import (
    BlockDesign,
    Matrix,
    encode_one_hot,
    stack_columns,
)
from effectscope.methods.evidence.terms import Variable
from effectscope.support.typing import Array

# A level with this fraction of the rows is a factor in products, like a number.
_MIN_FACTOR_FRACTION = 0.1
_MIN_SPARSE_WIDTH = 16  # a narrower block multiplies faster if it is dense
MAX_FACTOR = 5  # standard deviations, so that no outlier dominates a product
BIN_COUNT = 512  # of normal scores, on which a curve of a covariate is tabulated
_MAX_NORMAL_SCORE = 4.5
# The columns of a coarse curve, and of two refinements.
CURVE_SLICES = (slice(0, 4), slice(4, 8), slice(8, 16))
CURVE_WIDTH = CURVE_SLICES[-1].stop


class ColumnSource(NamedTuple):
    """The covariates of which a column is a function, and whether it marks missing."""

    indices: frozenset[int] = frozenset()
    marks_missing: bool = False


class CurveBasis(NamedTuple):
    """Smooth functions of a number, orthogonal to a line and to each other.

    They are its logarithm, if it is positive, and polynomials of its rank.

    Attributes
    ----------
    bins : ndarray
        Each row's bin. Missing values have the last.
    table : ndarray
        Bins by functions. Each has unit length over the rows, or is zero.
    """

    bins: Array
    table: Array

    @classmethod
    def from_ranks(cls, values: Array, ranks: Array) -> Self:
        """`ranks` are from `compute_ranks`."""
        is_missing = np.isnan(values)
        scaled = (ndtri(ranks.clip(1e-7, 1 - 1e-7)) / _MAX_NORMAL_SCORE + 1) / 2
        bins = (scaled * (BIN_COUNT - 1)).clip(0, BIN_COUNT - 2).astype(np.uint16)
        bins[is_missing] = BIN_COUNT - 1
        counts = np.bincount(bins, minlength=BIN_COUNT)
        occupied = np.flatnonzero(counts)

        def average(row_values: Array) -> Array:
            sums = np.bincount(bins, np.nan_to_num(row_values), BIN_COUNT)
            return sums[occupied] / counts[occupied]

        spanned = [np.ones(len(occupied)), average(values - np.nanmean(values))]
        if is_missing.any():
            spanned.append(average(is_missing))
        # Half rank and half normal score, so that the tails are resolved too.
        position = average(ranks + (scaled - scaled.min()) / (np.ptp(scaled) or 1)) - 1
        curves = np.polynomial.legendre.legvander(position, CURVE_WIDTH)[:, 1:]
        if np.nanmin(values) > 0:
            curves = np.column_stack([average(np.log(values)), curves[:, :-1]])
        roots = np.sqrt(counts[occupied, None])
        orthonormal = np.linalg.qr(roots * np.column_stack([*spanned, curves])).Q
        curves = orthonormal[:, len(spanned) :] / roots
        table = np.zeros((BIN_COUNT, CURVE_WIDTH))
        table[occupied, : curves.shape[1]] = curves
        return cls(bins, table)

    def evaluate(self, columns: slice) -> Array:
        return self.table.T[columns].take(self.bins, axis=1).T


def compute_ranks(values: Array) -> Array:
    """Return midranks as fractions of the observed values, with 0 for missing."""
    is_known = ~np.isnan(values)
    _, codes, counts = np.unique(
        values[is_known], return_inverse=True, return_counts=True
    )
    ranks = np.zeros(len(values))
    ranks[is_known] = (counts.cumsum() - counts / 2)[codes] / len(codes)
    return ranks


class Covariates:
    """Every covariate as columns: a line for a number, and indicators for levels.

    Parameters
    ----------
    variables : sequence of Variable
    outcome : ndarray
        By whose means the levels of a category are ordered for trees.

    Attributes
    ----------
    factors : ndarray
        A constant, then the standardized numbers and indicators of frequent levels.
    factor_sources : list of ColumnSource
    indicators : sparse array
        Of the other levels.
    indicator_sources : list of ColumnSource
    product_norms : ndarray
        The sum of squares of each product of two factors.
    curves : dict
        The `CurveBasis` of each number with over two values, by its index.
    ranks : ndarray
        Rows by variables, as the input of trees.
    """

    def __init__(self, variables: Sequence[Variable], outcome: Array) -> None:
        self.variables = variables
        self._outcome = outcome
        row_count = len(outcome)
        self.ranks = np.empty((row_count, len(variables)), np.float32)
        self.missing_counts = np.array(
            [np.isnan(variable.values).sum() for variable in variables]
        )
        self.curves: dict[int, CurveBasis] = {}
        self.factor_sources = [ColumnSource()]
        self.indicator_sources: list[ColumnSource] = []
        factors = [np.ones(row_count)]
        indicators: list[Matrix] = [encode_one_hot(np.full(row_count, -1), 0)]
        for index, (_, values, is_categorical) in enumerate(variables):
            owner = frozenset([index])
            is_missing = np.isnan(values)
            codes = np.nan_to_num(values, nan=-1) if is_categorical else -1 * is_missing
            codes, levels = pd.factorize(codes, sort=True)
            counts = np.bincount(codes)
            if is_categorical:
                order = np.argsort(np.bincount(codes, outcome) / counts, kind="stable")
                self.ranks[:, index] = order.argsort()[codes]
            else:
                ranks = self.ranks[:, index] = compute_ranks(values)
                known = values[~is_missing]
                if len(known):
                    factors.append(values)
                    self.factor_sources.append(ColumnSource(owner))
                if len(known) and ((known > known.min()) & (known < known.max())).any():
                    self.curves[index] = CurveBasis.from_ranks(values, ranks)

            has_column = np.arange(len(levels)) != np.argmax(counts * (levels >= 0))
            is_factor = has_column & (counts >= _MIN_FACTOR_FRACTION * row_count)
            factors += [codes == code for code in np.flatnonzero(is_factor)]
            self.factor_sources += [
                ColumnSource(owner, level < 0) for level in levels[is_factor]
            ]
            is_rare = has_column & ~is_factor
            columns = np.where(is_rare, np.cumsum(is_rare) - 1, -1)
            indicators.append(encode_one_hot(columns[codes], is_rare.sum()))
            self.indicator_sources += [
                ColumnSource(owner, level < 0) for level in levels[is_rare]
            ]

        self.indicators = stack_columns(*indicators)
        self.factors = np.ones((row_count, len(factors)), order="F")
        for column, values in enumerate(factors[1:], 1):
            self.factors[:, column] = _standardize(values)
        squares = np.square(self.factors, dtype=np.float32)
        np.minimum(squares, MAX_FACTOR**2, out=squares)
        self.product_norms = squares.T @ squares

    def take(self, rows: Array) -> Self:
        variables = [variable.take(rows) for variable in self.variables]
        return type(self)(variables, self._outcome[rows])

    def make_design(
        self, excluded: Collection[int]
    ) -> tuple[BlockDesign, list[ColumnSource]]:
        """Return the columns of all but the excluded covariates, and their sources."""
        blocks: list[Matrix] = []
        sources: list[ColumnSource] = []
        for block, block_sources in (
            (self.factors, self.factor_sources),
            (self.indicators, self.indicator_sources),
        ):
            columns = [
                column
                for column, source in enumerate(block_sources)
                if source.indices.isdisjoint(excluded)
            ]
            if columns:
                blocks.append(block[:, columns])
                sources += [block_sources[column] for column in columns]
        design = BlockDesign(tuple(blocks))
        if blocks[-1].shape[1] < _MIN_SPARSE_WIDTH:
            design = BlockDesign((design.to_dense(),))
        return design, sources


def _standardize(values: Array) -> Array:
    """Missing values become the mean."""
    if np.nanmin(values) == np.nanmax(values):
        return np.zeros(len(values))
    centered = np.nan_to_num(values - np.nanmean(values))
    return centered / centered.std()
