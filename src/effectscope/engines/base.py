"""What methods may ask of a model.

A change maps columns to new values, one for each row. A grid is a change with one value
for each of its points, which every row takes in turn. Every array comes back with a
last axis of outputs.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from effectscope.data import Change, Table
from effectscope.support.typing import Array

type EngineName = Literal["trees", "predict"]

CACHED_FLOATS = 2**20  # about as many as stay in the processor's cache
_SINGLE_PRECISION = 1e-6  # a model may compute in float32


@dataclass(frozen=True)
class ShapleyRequest:
    """Which SHAP values are wanted.

    Attributes:
        players: For each column, the player that it belongs to.
        count: The number of players.
        background: The rows that stand in for absent players. Without them, the values
            are path-dependent.
        pairs: Whether interactions are wanted too.
    """

    players: Array
    count: int
    background: Table | None = None
    pairs: bool = False


class ShapleyValues(NamedTuple):
    base: Array  # the expected output
    values: Array  # rows by players
    interactions: Array | None = None  # rows by players by players, if asked for


class ChangedPiece(NamedTuple):
    """The outputs of some of a block's rows, under some of the changes."""

    changes: slice
    rows: slice
    outputs: Array  # changes by rows


class SweptPiece(NamedTuple):
    """The outputs of some of a block's rows, at some points of one grid."""

    grid: int
    points: slice
    rows: Table
    outputs: Array  # points by rows


class Engine(ABC):
    """Computes a model's outputs for changed rows.

    An engine gives large answers in pieces that fit the cache. So they can be passed
    through a function, or summed, without ever being held whole.
    """

    @property
    @abstractmethod
    def name(self) -> EngineName:
        """The label that results show. Code asks for a capability instead."""

    @property
    @abstractmethod
    def outputs(self) -> int:
        """The number of outputs."""

    @property
    @abstractmethod
    def concurrent(self) -> bool:
        """Whether threads may use it at once, and gain by doing so."""

    @property
    def additive(self) -> bool:
        """Whether the output is a sum of trees or slopes, with exact SHAP values."""
        return False

    @property
    def calls_model(self) -> bool:
        """Whether every changed row costs a prediction by the model itself."""
        return True

    @property
    def slow_to_start(self) -> bool:
        """Whether a call costs so much that spare rows are cheaper than another."""
        return False

    @property
    def notes(self) -> tuple[str, ...]:
        """What a result should say of any slow way that it has to take."""
        return ()

    @property
    def tree_nodes(self) -> int:
        """The number of nodes in the trees that it reads."""
        return 0

    @property
    def walks_trees(self) -> bool:
        """Whether it answers from trees, and so can afford far more evaluations."""
        return self.tree_nodes > 0 and not self.calls_model

    @property
    def sweep_copies(self) -> int:
        """The memory that `swept` needs, as a multiple of its answer's size."""
        return 1

    @property
    def tolerance(self) -> float:
        """How far rounding may take it from the model, relative to the output."""
        return _SINGLE_PRECISION

    def rounding(self, block: Table) -> Array:
        """How far rounding may take each of the rows' outputs from the model's."""
        sizes = np.abs(self.predict(block)).max(axis=0)
        return np.tile(self.tolerance * sizes, (len(block), 1))

    @abstractmethod
    def block_rows(self, rows: int) -> int:
        """The best size of block for a table of this many rows."""

    def predict(self, block: Table) -> Array:
        """The rows' own outputs."""
        return self.changed(block, [{}])[0]

    def changed(self, block: Table, changes: list[Change]) -> Array:
        """Changes by rows: every row's output under every change."""
        outputs = np.empty((len(changes), len(block), self.outputs))
        for piece in self.changed_pieces(block, changes):
            outputs[piece.changes, piece.rows] = piece.outputs
        return outputs

    @abstractmethod
    def changed_pieces(
        self, block: Table, changes: list[Change]
    ) -> Iterator[ChangedPiece]:
        """The answer of `changed`, a piece at a time."""

    @abstractmethod
    def swept(self, block: Table, grids: list[Change]) -> list[Array]:
        """For each grid, points by rows: every row's output at every point."""

    def swept_pieces(self, block: Table, grids: list[Change]) -> Iterator[SweptPiece]:
        """The answer of `swept`, a piece at a time."""
        for place, grid in enumerate(grids):
            row_floats = points_of(grid) * self.outputs
            for rows in block.blocks(max(1, CACHED_FLOATS // row_floats)):
                (outputs,) = self.swept(rows, [grid])
                yield SweptPiece(place, slice(None), rows, outputs)

    def summed(self, block: Table, grids: list[Change]) -> list[Array]:
        """For each grid, resamples by points: the weighted sum of the rows' outputs."""
        resamples = block.resamples.shape[1]
        sums = [np.zeros((resamples, points_of(grid), self.outputs)) for grid in grids]
        for piece in self.swept_pieces(block, grids):
            sums[piece.grid][:, piece.points] += weigh(piece.rows, piece.outputs)
        return sums

    def shapley_rows(self, request: ShapleyRequest) -> int | None:
        """The best size of block for `shapley`; `None` where it cannot answer."""
        return None

    def shapley(self, block: Table, request: ShapleyRequest) -> ShapleyValues:
        """Exact SHAP values, for a request that `shapley_rows` accepts."""
        raise NotImplementedError

    def together(self) -> list[tuple[int, int]] | None:
        """The only pairs of columns that can interact; `None` where any might."""
        return None


@dataclass(frozen=True)
class WrappingEngine(Engine):
    """An engine around one other, whose label and costs it shares."""

    inner: Engine

    @property
    def name(self) -> EngineName:
        return self.inner.name

    @property
    def concurrent(self) -> bool:
        return self.inner.concurrent

    @property
    def calls_model(self) -> bool:
        return self.inner.calls_model

    @property
    def slow_to_start(self) -> bool:
        return self.inner.slow_to_start

    @property
    def notes(self) -> tuple[str, ...]:
        return self.inner.notes

    @property
    def tree_nodes(self) -> int:
        return self.inner.tree_nodes

    @property
    def sweep_copies(self) -> int:
        return self.inner.sweep_copies

    @property
    def tolerance(self) -> float:
        return self.inner.tolerance

    def block_rows(self, rows: int) -> int:
        return self.inner.block_rows(rows)


def weigh(block: Table, outputs: Array) -> Array:
    """Sum over the rows by their weights: points by rows become resamples by points."""
    points, rows, width = outputs.shape
    by_rows = outputs.transpose(0, 2, 1).reshape(-1, rows)
    if block.draws is None:
        # BLAS would start threads of its own for so little.
        sums = np.einsum("pr,r->p", by_rows, block.resamples[:, 0])
    else:
        sums = block.resamples.T @ by_rows.T
    return sums.reshape(-1, points, width)


def points_of(grid: Change) -> int:
    """The number of points in a grid."""
    values = next(iter(grid.values()))
    return len(values)


def slices(count: int, size: int) -> Iterator[slice]:
    """Cut `count` things into runs of at most `size`."""
    for first in range(0, count, size):
        yield slice(first, min(first + size, count))
