"""Shuffled tables, and the model's outputs for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from effectscope.data import Change, Feature, Table
from effectscope.engines import Engine
from effectscope.execution.study import Study
from effectscope.support.typing import Array, Scale, UserTable

type Group = Sequence[Feature]

HELD_PER_GROUP = 3  # for each row: its shuffled value, its output and its loss


@dataclass(frozen=True)
class Shuffle:
    """The row at position `i` takes its values from row `donors[i]` of `table`.

    The features in `already` are shuffled throughout.
    """

    table: Table
    donors: Array
    already: Group

    def changes(self, groups: Sequence[Group], block: Table) -> list[Change]:
        positions = block.start + np.arange(len(block))
        donors = self.table.bare().take(self.donors.take(positions, mode="wrap"))
        return [
            {j: donors.column(j) for feature in group for j in feature.positions}
            for group in groups
        ]

    def outputs(self, groups: Sequence[Group], engine: Engine, block: Table) -> Array:
        """Groups by rows by outputs, with each group shuffled in turn.

        They are to meet `y`, so they are for each row's whole exposure.
        """
        before, *changes = self.changes([self.already, *groups], block)
        outputs = engine.changed(block.changed(before), changes)
        if block.exposure is None:
            return outputs
        return outputs * block.exposure[:, None]


@dataclass(frozen=True)
class Batch:
    """Groups whose outputs an engine finds together, once a metric asks for one."""

    shuffle: Shuffle
    groups: Sequence[Group]
    _outputs: dict[Scale, Array] = field(default_factory=dict)

    def trials(self) -> list[Trial]:
        return [Trial(self, place) for place in range(len(self.groups))]

    def outputs(self, study: Study) -> Array:
        scale = study.provenance.scale
        if scale not in self._outputs:
            task = partial(self.shuffle.outputs, self.groups)
            blocks = study.map(task, HELD_PER_GROUP * len(self.groups))
            self._outputs[scale] = np.hstack(list(blocks))
        return self._outputs[scale]


@dataclass(frozen=True)
class Trial:
    """The table with one group of a batch shuffled."""

    batch: Batch
    place: int

    @classmethod
    def unshuffled(cls, table: Table) -> Trial:
        shuffle = Shuffle(table, np.arange(len(table)), already=())
        return cls(Batch(shuffle, [()]), 0)

    def outputs(self, study: Study) -> Array:
        """Rows by outputs, on the study's scale."""
        return self.batch.outputs(study)[self.place]

    def native(self, rows: Array | None = None) -> UserTable:
        """The table as the model receives it, or some of its rows."""
        shuffle = self.batch.shuffle
        shuffled = [*shuffle.already, *self.batch.groups[self.place]]
        (change,) = shuffle.changes([shuffled], shuffle.table)
        if rows is None:
            return shuffle.table.native(change)
        return shuffle.table.bare().changed(change).take(rows).native()
