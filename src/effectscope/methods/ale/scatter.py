"""Every row's own local effects, and how they scatter about ALE's steps."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from effectscope.curves.axes import Axis
from effectscope.data import Table
from effectscope.engines import Engine
from effectscope.execution.study import Study
from effectscope.methods.ale.moves import local_effects
from effectscope.methods.common.bins import n_bins
from effectscope.stats.sums import means, tally
from effectscope.support.typing import Array

_WIDTH = 8  # numbers held for a row: up to three stops, their outputs, and two effects


@dataclass(frozen=True)
class RowEffects:
    """One entry for each move of each row along one axis.

    Attributes:
        rows: The row that moves.
        steps: The step of the axis that it measures, of `n_steps`.
        effects: The change in each output.
        weights: The row's weight.
    """

    rows: Array
    steps: Array
    effects: Array
    weights: Array
    n_steps: int

    @classmethod
    def of(cls, study: Study, axis: Axis) -> Self:
        blocks = list(study.map(partial(_steps_and_effects, axis), _WIDTH))
        steps = np.hstack([own for own, _ in blocks])
        effects = np.hstack([own for _, own in blocks])
        moves, rows = np.nonzero(steps < n_bins(axis))
        return cls(
            rows=rows,
            steps=steps[moves, rows],
            effects=effects[moves, rows],
            weights=study.table.resamples[rows, 0],
            n_steps=n_bins(axis),
        )

    def within(self, inside: Array) -> Self:
        """The moves of the rows in a mask of the table."""
        kept = inside[self.rows]
        return type(self)(
            rows=self.rows[kept],
            steps=self.steps[kept],
            effects=self.effects[kept],
            weights=self.weights[kept],
            n_steps=self.n_steps,
        )

    def by_group(self, groups: Array, n_groups: int) -> tuple[Array, Array]:
        """The weights and the summed effects, as groups by steps by outputs.

        `groups` gives the group of each of the table's rows.
        """
        cells = groups[self.rows].astype(np.intp) * self.n_steps + self.steps
        weights, sums = self._by_cell(cells, n_groups * self.n_steps)
        shape = (n_groups, self.n_steps, -1)
        return weights.reshape(shape), sums.reshape(shape)

    @cached_property
    def scatter(self) -> float:
        """The weighted squares of the effects about their step's mean."""
        weights, sums = self._by_cell(self.steps, self.n_steps)
        deviations = self.effects - means(sums, weights)[0, self.steps]
        return float(self.weights @ (deviations**2).sum(axis=1))

    def _by_cell(self, cells: Array, size: int) -> tuple[Array, Array]:
        sample = self.weights[:, None]
        return tally(cells, size, sample), tally(cells, size, sample, self.effects)


def _steps_and_effects(axis: Axis, engine: Engine, block: Table) -> tuple[Array, Array]:
    (local,) = local_effects(engine, block, [[axis]])
    return np.array(local.moves[0].steps), local.effects
