"""Rows gathered by cell, for statistics that are not sums over blocks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from effectscope.support.typing import Array


@dataclass(frozen=True)
class GatheredRows:
    """Each block's cell indices, and an array of those rows. Addition concatenates."""

    cell_count: int
    cells: tuple[Array, ...]
    rows: tuple[Array, ...]

    def __add__(self, other: Self) -> Self:
        return replace(
            self, cells=self.cells + other.cells, rows=self.rows + other.rows
        )

    def split_by_cell(self) -> Iterator[Array]:
        cells = np.concatenate(self.cells)
        rows = np.concatenate(self.rows)
        ends = np.cumsum(np.bincount(cells, minlength=self.cell_count))
        for indices in np.split(np.argsort(cells), ends[:-1]):
            yield rows[indices]
