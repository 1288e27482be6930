"""Cross-validation's models, each of which answers for the rows that it did not see.

`Table.folds` lists, for each row, the folds that tested it, padded with -1. Rows from
outside the cross-validation have no such list, and get the mean of all the models.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from effectscope.data import Change, Table
from effectscope.engines.base import (
    ChangedPiece,
    ShapleyRequest,
    ShapleyValues,
    points_of,
)
from effectscope.engines.sums import GroupEngine
from effectscope.support.typing import Array


class TestedRows(NamedTuple):
    """The rows of a block that one fold tested.

    Attributes:
        places: Where they lie in the block.
        shares: How much the fold counts in each: 1, unless others tested it too.
    """

    fold: int
    rows: Table
    places: Array
    shares: Array

    @property
    def weighted(self) -> Table:
        """The rows, each with only this fold's share of its weight."""
        return replace(self.rows, weights=self.rows.resamples[:, 0] * self.shares)


def by_fold(block: Table, n_folds: int) -> Iterator[TestedRows]:
    """The rows of each fold that has any in this block."""
    folds = block.folds
    if folds is None:
        folds = np.broadcast_to(np.arange(n_folds), (len(block), n_folds))
    n_tests = (folds >= 0).sum(axis=1)
    if not n_tests.all():
        raise ValueError("No fold tested this row, so every model has seen it.")
    plain = replace(block, folds=None)
    for fold in np.unique(folds[folds >= 0]).tolist():
        places = np.flatnonzero((folds == fold).any(axis=1))
        yield TestedRows(fold, plain.take(places), places, 1 / n_tests[places])


def gathered(
    block: Table, n_folds: int, ask: Callable[[TestedRows], Sequence[Array]]
) -> list[Array]:
    """Each row's mean over its folds, for arrays whose first axis is the rows."""
    wholes: list[Array] = []
    for tested in by_fold(block, n_folds):
        parts = ask(tested)
        if not wholes:
            wholes = [np.zeros((len(block), *part.shape[1:])) for part in parts]
        for whole, part in zip(wholes, parts, strict=True):
            whole[tested.places] += (part.T * tested.shares).T
    return wholes


@dataclass(frozen=True)
class OutOfFoldEngine(GroupEngine):
    """Sends each row to the members that did not see it, and averages those."""

    def changed_pieces(
        self, block: Table, changes: list[Change]
    ) -> Iterator[ChangedPiece]:
        def ask(tested: TestedRows) -> list[Array]:
            own = [_of_rows(change, tested.places) for change in changes]
            return [self.members[tested.fold].changed(tested.rows, own).swapaxes(0, 1)]

        (outputs,) = gathered(block, len(self.members), ask)
        yield ChangedPiece(slice(None), slice(None), outputs.swapaxes(0, 1))

    def swept(self, block: Table, grids: list[Change]) -> list[Array]:
        def ask(tested: TestedRows) -> list[Array]:
            answers = self.members[tested.fold].swept(tested.rows, grids)
            return [outputs.swapaxes(0, 1) for outputs in answers]

        by_rows = gathered(block, len(self.members), ask)
        return [outputs.swapaxes(0, 1) for outputs in by_rows]

    def summed(self, block: Table, grids: list[Change]) -> list[Array]:
        resamples = block.resamples.shape[1]
        sums = [np.zeros((resamples, points_of(grid), self.outputs)) for grid in grids]
        for tested in by_fold(block, len(self.members)):
            parts = self.members[tested.fold].summed(tested.weighted, grids)
            for total, part in zip(sums, parts, strict=True):
                total += part
        return sums

    def shapley(self, block: Table, request: ShapleyRequest) -> ShapleyValues:
        """Each fold has a base of its own, so the answer has one for each row."""

        def ask(tested: TestedRows) -> list[Array]:
            base, *shares = self.members[tested.fold].shapley(tested.rows, request)
            bases = np.broadcast_to(base, (len(tested.rows), self.outputs))
            return [bases, *(own for own in shares if own is not None)]

        return ShapleyValues(*gathered(block, len(self.members), ask))


def _of_rows(change: Change, places: Array) -> Change:
    return {column: values[places] for column, values in change.items()}
