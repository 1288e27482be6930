"""Weighted least-squares projection on a design matrix that grows by blocks.

Dense blocks are column-major, as they are tall and are mostly used by column.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from effectscope.support.typing import Array

type Matrix = Array | sparse.csr_array
type Rows = slice | Array
# From rows and their values in some columns, to those values centered, and any part of
# the rows' scores that is not the centered value times the residual.
type Centering = Callable[[Rows, Array], tuple[Array, Array | None]]

RANK_RTOL = 1e-9  # of a column's sum of squares
_CHUNK_FLOATS = 2**20  # bounds every temporary that has a value for each row and column


def split_rows(row_count: int, column_count: int) -> list[slice]:
    """Return consecutive chunks of rows whose dense form is small."""
    size = max(_CHUNK_FLOATS // max(column_count, 1), 1024)
    return [slice(start, start + size) for start in range(0, row_count, size)]


def to_dense(matrix: Matrix) -> Array:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def scale_rows(matrix: Matrix, factors: Array) -> Matrix:
    if isinstance(matrix, np.ndarray):
        return matrix * factors[:, None]
    data = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def restrict_rows(matrix: Matrix, mask: Array) -> Matrix:
    """Return the matrix with zeros outside the rows in `mask`."""
    if mask.all():
        return matrix
    rows = np.flatnonzero(mask)
    return sparse.csr_array(
        encode_one_hot(rows, len(mask)).T @ sparse.csr_array(matrix[rows])
    )


def stack_columns(*matrices: Matrix) -> Matrix:
    """Return the matrices side by side, sparse if any of them is."""
    matrices = tuple(matrix for matrix in matrices if matrix.shape[1]) or matrices[:1]
    if len(matrices) == 1:
        return matrices[0]
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        shape = (matrices[0].shape[0], sum(matrix.shape[1] for matrix in matrices))
        return np.concatenate(matrices, axis=1, out=np.empty(shape, order="F"))
    return sparse.hstack([sparse.csr_array(matrix) for matrix in matrices], "csr")


def encode_one_hot(codes: Array, column_count: int) -> sparse.csr_array:
    """Return an indicator column for each code. A negative code gives a zero row."""
    is_set = codes >= 0
    row_starts = np.cumulative_sum(is_set, dtype=np.intp, include_initial=True)
    entries = (np.ones(row_starts[-1]), codes[is_set], row_starts)
    return sparse.csr_array(entries, (len(codes), column_count))


def compute_whitener(gram: Array, sums_of_squares: Array) -> Array:
    """Return W such that `W.T @ gram @ W` is the identity, of the rank of `gram`.

    A column counts as dependent if less than `RANK_RTOL` of its entry in
    `sums_of_squares` remains.
    """
    scales = 1 / np.sqrt(np.where(sums_of_squares > 0, sums_of_squares, np.inf))
    scaled = gram * scales * scales[:, None]
    # LAPACK applies its tolerance only from the second pivot on.
    if scaled.diagonal().max(initial=0) <= RANK_RTOL:
        return np.empty((len(gram), 0))
    factor, pivots, rank, _ = lapack.dpstrf(scaled, tol=RANK_RTOL)
    inverse, _ = lapack.dtrtri(factor[:rank, :rank])
    whitener = np.zeros((len(gram), rank))
    whitener[pivots[:rank] - 1] = np.triu(inverse)
    return whitener * scales[:, None]


def _multiply(block: Matrix, coefficients: Array) -> Array:
    """Return `block @ coefficients`, which is column-major if `block` is dense."""
    if isinstance(block, np.ndarray):
        return (coefficients.T @ block.T).T
    return np.asarray(block @ coefficients)


@dataclass(frozen=True)
class BlockDesign:
    """A matrix held as dense and sparse blocks of columns, which designs can share."""

    blocks: tuple[Matrix, ...] = ()

    @property
    def row_count(self) -> int:
        return self.blocks[0].shape[0]

    @property
    def column_count(self) -> int:
        return sum(block.shape[1] for block in self.blocks)

    def append(self, block: Matrix) -> Self:
        return type(self)((*self.blocks, block))

    def take(self, rows: Rows) -> Self:
        if isinstance(rows, slice) and rows.start == 0 and rows.stop >= self.row_count:
            return self  # slicing a sparse block would copy it
        return type(self)(tuple(block[rows] for block in self.blocks))

    def __matmul__(self, coefficients: Array) -> Array:
        first, *others = self.blocks
        start = first.shape[1]
        product = _multiply(first, coefficients[:start])
        for block in others:
            stop = start + block.shape[1]
            product += _multiply(block, coefficients[start:stop])
            start = stop
        return np.asarray(product)

    def to_dense(self) -> Array:
        return stack_columns(*map(to_dense, self.blocks))

    def multiply_transposed(self, values: Matrix) -> Array:
        """Return `self.T @ values` as a dense array."""
        return np.concatenate([to_dense(block.T @ values) for block in self.blocks])


class InnerProduct:
    """The inner product of two columns, as a weighted sum over the rows."""

    def __init__(self, weights: Array) -> None:
        self.weights = weights

    def compute_products(self, design: BlockDesign) -> tuple[Array, Array]:
        """Return the columns' inner products with the last block of `design`.

        Also return that block's weighted sums of squares, which set rank tolerances.
        """
        block = design.blocks[-1]
        is_dense = isinstance(block, np.ndarray)
        products = np.zeros((design.column_count, block.shape[1]))
        for rows in split_rows(design.row_count, block.shape[1] if is_dense else 1):
            chunk = design.take(rows)
            weighted = scale_rows(chunk.blocks[-1], self.weights[rows])
            products += chunk.multiply_transposed(weighted)
        return products, products[len(products) - block.shape[1] :].diagonal()

    def make_centering(self, design: BlockDesign, directions: Array) -> Centering:
        """Return the `Centering` of the columns `design @ directions`."""
        return lambda rows, columns: (columns, None)

    def is_close(self, other: InnerProduct) -> bool:
        """Whether a projection under `other` can stand for one under this metric."""
        if type(self) is not type(other):
            return False
        if self.weights is other.weights:
            return True
        return bool(np.allclose(self.weights, other.weights, rtol=0.01, atol=0))


class Residualized(NamedTuple):
    """Columns less their projection, held implicitly as `design @ directions`.

    Attributes
    ----------
    gram : ndarray
        Their inner products.
    sums_of_squares : ndarray
        Those of the columns before the projection.
    """

    design: BlockDesign
    directions: Array
    gram: Array
    sums_of_squares: Array

    def take_columns(self, mask: Array) -> Residualized:
        """Return the columns of a dense, unmapped block that `mask` marks."""
        *blocks, block = self.design.blocks
        design = BlockDesign((*blocks, block[:, mask]))
        rows = np.append(np.ones(len(self.directions) - len(mask), bool), mask)
        directions = self.directions[np.ix_(rows, mask)]
        gram = self.gram[np.ix_(mask, mask)]
        return Residualized(design, directions, gram, self.sums_of_squares[mask])


@dataclass(frozen=True, eq=False)
class Projection:
    """An orthonormal basis of a design's columns: `design @ whitener`.

    Attributes
    ----------
    parent : Projection or None
        The projection without the last block. Its basis starts this one's.
    last_gram : ndarray
        The inner products of the last block's columns, less their projection on
        `parent`.
    """

    metric: InnerProduct
    design: BlockDesign
    whitener: Array
    parent: Projection | None
    last_gram: Array

    @classmethod
    def from_design(cls, design: BlockDesign, metric: InnerProduct) -> Projection:
        empty = np.empty((0, 0))
        projection = Projection(metric, BlockDesign(), empty, None, empty)
        for block in design.blocks:
            projection = projection.extend(block)
        return projection

    @property
    def rank(self) -> int:
        return self.whitener.shape[1]

    @property
    def last_directions(self) -> Array:
        """The columns of `whitener` that the last block added."""
        assert self.parent is not None
        return self.whitener[:, self.parent.rank :]

    def residualize(self, block: Matrix, mapping: Array | None = None) -> Residualized:
        """Return `block`, or `block @ mapping`, less its projection."""
        design = self.design.append(block)
        products, sums_of_squares = self.metric.compute_products(design)
        cross, gram = np.split(products, [len(self.whitener)])
        if mapping is None:
            mapping = np.eye(block.shape[1])
        else:
            cross = cross @ mapping
            gram = mapping.T @ gram @ mapping
            sums_of_squares = sums_of_squares @ mapping**2
        overlaps = self.whitener.T @ cross
        directions = np.vstack([-self.whitener @ overlaps, mapping])
        gram = gram - overlaps.T @ overlaps
        return Residualized(design, directions, gram, sums_of_squares)

    def extend(self, block: Matrix) -> Projection:
        """Return the projection on this design and `block`."""
        return self.absorb(self.residualize(block))

    def absorb(self, columns: Residualized) -> Projection:
        """Return the projection with a block that has been residualized on this one."""
        design, directions, gram, sums_of_squares = columns
        added = directions @ compute_whitener(gram, sums_of_squares)
        whitener = np.zeros((len(added), self.rank + added.shape[1]))
        whitener[: len(self.whitener), : self.rank] = self.whitener
        whitener[:, self.rank :] = added
        return Projection(self.metric, design, whitener, self, gram)

    def merge_blocks(self, start: int) -> Projection:
        """Return it with fewer blocks from index `start` on, which multiply faster.

        Only blocks of similar width are merged, so that no column is copied often.
        """
        if len(self.design.blocks) < start + 2:
            return self
        *blocks, first, second = self.design.blocks
        if first.shape[1] > 2 * second.shape[1]:
            return self
        assert self.parent is not None
        design = BlockDesign((*blocks, stack_columns(first, second)))
        merged = replace(self, design=design, parent=self.parent.parent)
        return merged.merge_blocks(start)

    def solve(self, weighted_values: Array) -> Array:
        """Return the regression coefficients of values, given times their weights."""
        scores = self.design.multiply_transposed(weighted_values)
        return self.whitener @ (self.whitener.T @ scores)

    def compute_residuals(self, values: Array) -> Array:
        """Return the columns of `values` less their projection."""
        return values - self.design @ self.solve(
            scale_rows(values, self.metric.weights)
        )

    @cached_property
    def covariance(self) -> Array:
        """That of the coefficients, at a dispersion of 1."""
        return self.whitener @ self.whitener.T

    def compute_wald_scores(self, coefficients: Array, columns: Sequence[int]) -> Array:
        """Return these columns' coefficients as uncorrelated scores, at dispersion 1.

        Their squares sum to what the columns explain, given all the others.
        """
        covariance = self.covariance[np.ix_(columns, columns)]
        whitener = compute_whitener(covariance, covariance.diagonal())
        return whitener.T @ coefficients[columns]

    def iterate_columns(self, directions: Array) -> Iterator[tuple[slice, Array]]:
        """Yield chunks of rows, and their centered values of `design @ directions`."""
        center = self.metric.make_centering(self.design, directions)
        for rows in split_rows(self.design.row_count, directions.shape[1]):
            yield rows, center(rows, self.design.take(rows) @ directions)[0]

    @cached_property
    def margin_variances(self) -> Array:
        """The variance of each row's fitted margin, at a dispersion of 1."""
        if self.parent is None:
            return np.zeros(len(self.metric.weights))
        variances = self.parent.margin_variances.copy()
        for rows, columns in self.iterate_columns(self.last_directions):
            variances[rows] += np.einsum("ij,ij->i", columns, columns)
        return variances

    @property
    def leverages(self) -> Array:
        return self.metric.weights * self.margin_variances
