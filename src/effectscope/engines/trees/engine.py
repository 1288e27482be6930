"""The engine's questions, put to the kernels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from effectscope.data import Change, Table
from effectscope.engines.base import (
    CACHED_FLOATS,
    ChangedPiece,
    Engine,
    EngineName,
    ShapleyRequest,
    ShapleyValues,
    SweptPiece,
    points_of,
    slices,
)
from effectscope.engines.mapped import OutputTransform
from effectscope.engines.trees.kernels.background_shap import (
    MOST_PLAYERS,
    background_values,
)
from effectscope.engines.trees.kernels.changes import MOST_CHANGES, margins
from effectscope.engines.trees.kernels.lanes import WIDTH, words_for
from effectscope.engines.trees.kernels.path_shap import path_values
from effectscope.engines.trees.kernels.routing import ranked
from effectscope.engines.trees.kernels.sweeps import Grids, sweep
from effectscope.engines.trees.small import SmallTrees
from effectscope.models import Link, Outputs
from effectscope.models.trees.ensemble import Ensemble
from effectscope.support.typing import Array

# Bounds on one call of a kernel, which keep its work in or near the cache.
_BLOCK_ROWS = 16_384
_SHAP_ROWS = 4096
_BLOCK_RANKS = 4 * CACHED_FLOATS  # a rank takes a quarter of a float's space
_SWEPT_FLOATS = 2 * CACHED_FLOATS  # the aim, which sets how many rows are swept
_MOST_SWEPT_FLOATS = 8 * CACHED_FLOATS  # past this, grids are swept a few at a time
_MOST_GRIDS = 128

_FEWEST_SWEPT_ROWS = 8 * WIDTH  # with fewer, walking the trees outweighs the rows
_UNSHARED_ROWS = 1024  # too few to be worth a second thread
_SHAP_STEPS = 3e8  # nodes times rows in one call, which keeps Ctrl-C prompt
_SWEEP_COPIES = 4  # the kernel's differences, and a link's temporary arrays


def tree_engine(ensemble: Ensemble, link: Link | None, selection: Outputs) -> Engine:
    """The engine of the selected outputs, which walks only the trees that they need."""
    transform = OutputTransform.of(len(ensemble.base), link, selection)
    needed = ensemble.select(transform.margins, transform.sign)
    return transform.after(TreeEngine(needed))


@dataclass(frozen=True)
class TreeEngine(Engine):
    """The margins of a sum of trees. The model itself is never called."""

    ensemble: Ensemble

    @property
    def name(self) -> EngineName:
        return "trees"

    @property
    def outputs(self) -> int:
        return len(self.ensemble.base)

    @property
    def concurrent(self) -> bool:
        return True

    @property
    def additive(self) -> bool:
        return True

    @property
    def calls_model(self) -> bool:
        return False

    @property
    def tree_nodes(self) -> int:
        return len(self.ensemble.nodes.column)

    @property
    def sweep_copies(self) -> int:
        return _SWEEP_COPIES

    @property
    def tolerance(self) -> float:
        return self.ensemble.tolerance

    def block_rows(self, rows: int) -> int:
        columns = max(1, len(self.ensemble.used))
        return _even_block(rows, min(_BLOCK_ROWS, _BLOCK_RANKS // columns))

    def changed(self, block: Table, changes: list[Change]) -> Array:
        if not 0 < len(changes) <= MOST_CHANGES:
            return super().changed(block, changes)
        (whole,) = self.changed_pieces(block, changes)  # which needs no copy
        return whole.outputs

    def changed_pieces(
        self, block: Table, changes: list[Change]
    ) -> Iterator[ChangedPiece]:
        own = self._own_columns(block)
        own_lines = np.arange(len(own), dtype=np.uint32)
        for batch in slices(len(changes), MOST_CHANGES):
            columns = list(own)
            lines = self._add_lines(columns, changes[batch], otherwise=own_lines)
            ranks = self._ranks(block, columns, len(block))
            if self._small.suits_changes(ranks, lines):
                sums = self._small.margins(ranks, len(block), lines)
            else:
                sums = margins(self.ensemble, ranks, len(block), lines)
            unchanged, moved = sums[0], sums[1:]
            moved += unchanged + self.ensemble.base[:, None]
            yield ChangedPiece(batch, slice(None), moved.transpose(0, 2, 1))

    def swept(self, block: Table, grids: list[Change]) -> list[Array]:
        outputs = []
        for sums in self._sweep(block, grids, by_row=True):
            sums += self.ensemble.base[:, None]
            outputs.append(sums.transpose(0, 2, 1))
        return outputs

    def swept_pieces(self, block: Table, grids: list[Change]) -> Iterator[SweptPiece]:
        """Few rows over many grids, since one walk of the trees serves all grids."""
        sizes = [points_of(grid) for grid in grids]
        row_floats = sum(sizes) * self.outputs
        most_rows = max(_FEWEST_SWEPT_ROWS, _SWEPT_FLOATS // row_floats)
        for rows in block.blocks(_even_block(len(block), most_rows)):
            grid_floats = max(sizes) * len(rows) * self.outputs
            most_grids = max(1, _MOST_SWEPT_FLOATS // grid_floats)
            for batch in slices(len(grids), most_grids):
                answers = self.swept(rows, grids[batch])
                for place, outputs in enumerate(answers, batch.start):
                    yield SweptPiece(place, slice(None), rows, outputs)

    def summed(self, block: Table, grids: list[Change]) -> list[Array]:
        if block.draws is not None:
            return super().summed(block, grids)
        # With one set of weights, the kernel sums the rows as it goes.
        base = self.ensemble.base * block.resamples.sum()
        totals = self._sweep(block, grids, by_row=False)
        return [total.transpose(2, 0, 1) + base for total in totals]

    def shapley_rows(self, request: ShapleyRequest) -> int | None:
        rows = int(min(_SHAP_ROWS, _SHAP_STEPS / self.tree_nodes))
        if request.background is None:
            return max(1, rows // WIDTH) * WIDTH
        players_on_a_path = min(self.ensemble.depth, request.count)
        if request.pairs or players_on_a_path > MOST_PLAYERS:
            return None
        # Each block reads the whole background.
        return words_for(max(rows, len(request.background))) * WIDTH

    def shapley(self, block: Table, request: ShapleyRequest) -> ShapleyValues:
        if request.background is None:
            return self._path_shapley(block, request)
        return self._background_shapley(block, request, request.background)

    def together(self) -> list[tuple[int, int]]:
        return self.ensemble.together()

    def _path_shapley(self, block: Table, request: ShapleyRequest) -> ShapleyValues:
        ranks = self._own_ranks(block)
        players = request.players[self.ensemble.used]
        n_players = request.count
        if not request.pairs and self._small.suits_shapley(ranks):
            found = self._small.path_values(ranks, players, n_players)
        else:
            found = path_values(self.ensemble, ranks, players, n_players, request.pairs)
        base = self.ensemble.base + found.expected
        values = found.values[..., : len(block)]
        if not request.pairs:
            return ShapleyValues(base, values.T)
        interactions = _symmetric(found.pairs[..., : len(block)], values)
        return ShapleyValues(base, values.T, interactions.T)

    def _background_shapley(
        self, block: Table, request: ShapleyRequest, background: Table
    ) -> ShapleyValues:
        weights = background.resamples[:, 0]
        shares = weights / weights.sum()
        values = background_values(
            self.ensemble,
            ranks=self._own_ranks(block),
            background=self._own_ranks(background),
            shares=shares,
            players=request.players[self.ensemble.used],
            n_players=request.count,
        )
        base = shares @ self.predict(background)
        return ShapleyValues(base, values[..., : len(block)].T)

    def _sweep(self, block: Table, grids: list[Change], by_row: bool) -> list[Array]:
        ranks = self._own_ranks(block)
        weights = None if by_row else block.weights
        sums = []
        for batch in slices(len(grids), _MOST_GRIDS):
            points = self._grids(block, grids[batch])
            sums += sweep(self.ensemble, ranks, len(block), points, weights, by_row)
        return sums

    def _grids(self, block: Table, grids: list[Change]) -> Grids:
        columns: list[tuple[int, Array]] = []
        no_line = np.full(len(self._places), -1)
        lines = self._add_lines(columns, grids, otherwise=no_line)
        sizes = np.array([points_of(grid) for grid in grids])
        # A run of points ends one past the last.
        ranks = self._ranks(block, columns, int(sizes.max()) + 1)
        return Grids(ranks, lines, sizes)

    @cached_property
    def _small(self) -> SmallTrees:
        return SmallTrees(self.ensemble)

    @cached_property
    def _places(self) -> dict[int, int]:
        """For each column that some split reads, its place among those."""
        used = self.ensemble.used.tolist()
        return {column: place for place, column in enumerate(used)}

    def _own_columns(self, block: Table) -> list[tuple[int, Array]]:
        return [(column, block.column(column)) for column in self._places]

    def _own_ranks(self, block: Table) -> Array:
        return self._ranks(block, self._own_columns(block), len(block))

    def _add_lines(
        self, columns: list[tuple[int, Array]], changes: list[Change], otherwise: Array
    ) -> Array:
        """Append the changes' columns to `columns`, and say where each one went.

        The answer is columns in use by changes. Where a change leaves a column alone,
        it has that column's entry of `otherwise`.
        """
        lines = otherwise[:, None].repeat(len(changes), axis=1)
        for number, change in enumerate(changes):
            for column in change.keys() & self._places.keys():
                lines[self._places[column], number] = len(columns)
                columns.append((column, change[column]))
        return lines

    def _ranks(
        self, block: Table, columns: list[tuple[int, Array]], length: int
    ) -> Array:
        """A line of ranks for each (column, values), padded to whole words."""
        convert = self.ensemble.inputs.convert
        numbers = np.zeros((len(columns), words_for(length) * WIDTH))
        for line, (column, values) in zip(numbers, columns, strict=True):
            line[: len(values)] = convert(block.columns[column], values)
        places = np.array([self._places[column] for column, _ in columns], int)
        return ranked(self.ensemble.cuts, numbers, places)


def _even_block(rows: int, most: int) -> int:
    """A size of block, in whole words, of about `most` rows or fewer.

    It cuts the rows into an even number of equal blocks, so threads finish together.
    """
    if rows <= min(most, _UNSHARED_ROWS):
        blocks = 1
    else:
        blocks = 2 * ceil(rows / (2 * max(most, WIDTH)))
    return words_for(ceil(rows / blocks)) * WIDTH


def _symmetric(pairs: Array, values: Array) -> Array:
    """Share each pair's interaction equally, with the main effects on the diagonal.

    Both `pairs` and the answer are margins by players by players by rows.
    """
    interactions = (pairs + pairs.transpose(0, 2, 1, 3)) / 2
    players = np.arange(interactions.shape[1])
    interactions[:, players, players] += values - interactions.sum(axis=2)
    return interactions
