"""The engine that asks the model itself. Every other engine is checked against it."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd

from effectscope.data import Change, Table
from effectscope.data.sources import Sparse
from effectscope.engines.base import (
    CACHED_FLOATS,
    ChangedPiece,
    Engine,
    EngineName,
    SweptPiece,
    points_of,
    slices,
)
from effectscope.models import Model, Outputs
from effectscope.support.typing import Array, Scale

# The most that one call of the model receives, which bounds the memory that it takes.
_BATCH_ROWS = 65_536
_BATCH_CELLS = 2**22
_FEWEST_CACHED_ROWS = 2048  # with fewer, more calls cost more than the cache saves
_EXACT_INTEGERS = 2**53  # a float holds every whole number below this
_SHARED_BLOCKS = 4  # so that even a small table gives several threads work
_FEWEST_BLOCK_ROWS = 512  # with fewer, the fixed cost of a call dominates
_KEPT_STACKS = 2  # one for full batches, and one for the batch that is left over


@dataclass(frozen=True)
class PredictEngine(Engine):
    """Stacks changed copies of a block, predicts, and reshapes."""

    model: Model
    selection: Outputs
    scale: Scale

    @property
    def name(self) -> EngineName:
        return "predict"

    @property
    def outputs(self) -> int:
        return len(self.selection.chosen)

    @property
    def concurrent(self) -> bool:
        return self.model.concurrent

    def block_rows(self, rows: int) -> int:
        if self.concurrent:
            rows = max(_FEWEST_BLOCK_ROWS, ceil(rows / _SHARED_BLOCKS))
        return min(_BATCH_ROWS, rows)

    def changed_pieces(
        self, block: Table, changes: list[Change]
    ) -> Iterator[ChangedPiece]:
        for part in block.blocks(self.batch_rows(block)):
            first = part.start - block.start
            rows = slice(first, first + len(part))
            stacker = _Stacker(self, part)
            for batch in stacker.batches(changes):
                copies = batch.stop - batch.start
                stacked = _end_to_end(part, changes[batch], rows)
                yield ChangedPiece(batch, rows, stacker.outputs(copies, stacked))

    def swept(self, block: Table, grids: list[Change]) -> list[Array]:
        shapes = [(points_of(grid), len(block), self.outputs) for grid in grids]
        outputs = [np.empty(shape) for shape in shapes]
        for piece in self.swept_pieces(block, grids):
            first = piece.rows.start - block.start
            rows = slice(first, first + len(piece.rows))
            outputs[piece.grid][piece.points, rows] = piece.outputs
        return outputs

    def swept_pieces(self, block: Table, grids: list[Change]) -> Iterator[SweptPiece]:
        for part in block.blocks(self.batch_rows(block)):
            stacker = _Stacker(self, part)
            for place, grid in enumerate(grids):
                for points in slices(points_of(grid), stacker.most_copies):
                    copies = points.stop - points.start
                    stacked = _for_each_row(grid, points, len(part))
                    outputs = stacker.outputs(copies, stacked)
                    yield SweptPiece(place, points, part, outputs)

    def batch_rows(self, block: Table) -> int:
        """The most rows for one call of the model."""
        data = block.source.data
        rows, row_cells = data.shape
        if isinstance(block.source, Sparse):
            row_cells = 1 + data.nnz // rows
        most = max(1, min(_BATCH_ROWS, _BATCH_CELLS // row_cells))
        if not self.model.row_floats:
            return most
        cached = CACHED_FLOATS // self.model.row_floats
        return min(most, max(cached, _FEWEST_CACHED_ROWS))


class _Stacker:
    """Asks the model about copies of a block, one below another."""

    def __init__(self, engine: PredictEngine, block: Table) -> None:
        self.engine = engine
        self.block = block
        self.most_copies = max(1, engine.batch_rows(block) // len(block))
        self._stacks: dict[int, Table] = {}

    def batches(self, changes: list[Change]) -> Iterator[slice]:
        """Runs of changes that can go into one call."""
        first = 0
        for place in range(1, len(changes)):
            is_full = place - first == self.most_copies
            if is_full or not self._can_share(changes[place - 1], changes[place]):
                yield slice(first, place)
                first = place
        if changes:
            yield slice(first, len(changes))

    def outputs(self, copies: int, change: Change) -> Array:
        """Copies by rows. The change has a value for each row of each copy."""
        engine = self.engine
        rows = self._stack(copies).native(change)
        outputs = engine.selection.predict(engine.model, rows, engine.scale)
        return outputs.reshape(copies, len(self.block), -1)

    def _can_share(self, one: Change, other: Change) -> bool:
        """A column that only one of them sets is rebuilt in the other's copy too."""
        unshared = one.keys() ^ other.keys()
        return all(_survives_rebuilding(self.block, column) for column in unshared)

    def _stack(self, copies: int) -> Table:
        """Stacks are kept, so that a batch builds only the columns that it changes."""
        if copies not in self._stacks:
            if len(self._stacks) == _KEPT_STACKS:
                del self._stacks[min(self._stacks)]
            self._stacks[copies] = _repeated(self.block, copies)
        return self._stacks[copies]


def _repeated(block: Table, copies: int) -> Table:
    if copies == 1:
        return block
    rows = np.tile(np.arange(len(block)), copies)
    return block.bare().take(rows)


def _survives_rebuilding(block: Table, position: int) -> bool:
    """Whether a column's floats are sure to give back the very cells that it had."""
    column = block.columns[position]
    if column.kind == "date" or isinstance(block.source, Sparse):
        return False
    if column.dtype.kind == "f" or isinstance(column.dtype, pd.CategoricalDtype):
        return True
    # A gap fails this too, rightly: encoders tell `None` from NaN.
    return bool(np.abs(block.column(position)).max() < _EXACT_INTEGERS)


def _end_to_end(part: Table, changes: list[Change], rows: slice) -> Change:
    """Changes to a block, as one change to a stack of its `rows`, which are `part`."""
    stacked = {}
    for column in set().union(*changes):
        own = part.column(column)
        copies = [c[column][rows] if column in c else own for c in changes]
        stacked[column] = np.concatenate(copies)
    return stacked


def _for_each_row(grid: Change, points: slice, rows: int) -> Change:
    """Some of a grid's points, as a change to a stack with one copy for each."""
    return {column: values[points].repeat(rows) for column, values in grid.items()}
