"""What the tracing of a Pipeline leaves behind, to spare later calls of its steps.

A value that controls have tested is looked up among the table's own rows. Others, such
as a grid's points, go into one call that all blocks share.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from effectscope.data import Change, Feature, Table
from effectscope.data.features import Levels
from effectscope.engines.steps import standing_for
from effectscope.support.typing import Array

# A value that goes to more rows than this for each control that it has had, as a grid's
# point does, gets controls of its own. A shuffle gives it to one.
_USES_PER_CONTROL = 3
_KEPT_CALLS = 4  # blocks ask the same one or two questions
_MOST_KEPT_VALUES = 2048  # more are one block's own, which no other will want


class Held(NamedTuple):
    """A column's distinct values in order, a row that holds each, and how many do."""

    values: Array
    rows: Array
    counts: Array

    @classmethod
    def of(cls, column: Array) -> Self:
        order = column.argsort()  # quicker than the stable sort within `unique`
        values, firsts, counts = np.unique(
            column[order], return_index=True, return_counts=True
        )
        return cls(values, order[firsts], counts)


class Wanted(NamedTuple):
    """The values that some changes give to one column.

    Attributes:
        distinct: As the bits of the floats, which tell -0 from 0 and match NaN.
        codes: By the change's place, where each of its values is in `distinct`.
        counts: How often each occurs.
    """

    distinct: Array
    codes: dict[int, Array]
    counts: Array

    @classmethod
    def of(cls, column: int, changes: list[Change]) -> Self:
        given = {k: own[column] for k, own in enumerate(changes) if column in own}
        values = np.concatenate(list(given.values()), dtype=float)
        codes, distinct = pd.factorize(_bits(values), sort=True)
        ends = np.cumsum([len(own) for own in given.values()])
        by_change = dict(zip(given, np.split(codes, ends[:-1]), strict=True))
        return cls(distinct, by_change, np.bincount(codes))

    def to_try(self) -> Array:
        """The distinct values, then the much used again, to give them more controls."""
        shares = np.rint(self.counts / self.counts.mean()).astype(np.intp)
        again = self.distinct.repeat((shares - 1).clip(0))
        return np.append(self.distinct, again).view(float)


class ByValue(NamedTuple):
    """A block after the steps, and what they make of each distinct wanted value."""

    block: Table
    outputs: Change


@dataclass(frozen=True, eq=False)
class Transformed:
    """A table whose rows all went through the steps in one call.

    Attributes:
        table: The rows before the steps.
        rows: The rows after them, with others below.
        donors: A few of the table's rows, to be donors beside new values.
        turns: How many controls each row's values have had.
    """

    table: Table
    rows: Table
    donors: Table
    turns: int
    _held: dict[int, Held] = field(default_factory=dict)
    _calls: dict[object, ByValue | None] = field(default_factory=dict)
    _turn: Lock = field(default_factory=Lock)

    def holding(self, wanted: dict[int, Wanted], repeats: int) -> dict[int, Table]:
        """A transformed row for each value, of the columns whose values are all tested.

        `repeats` is the number of rows that take each of a change's values.
        """
        found = {}
        for column, values in wanted.items():
            rows = self._rows_with(column, values, repeats)
            if rows is not None:
                found[column] = self.rows.take(rows)
        return found

    def once(
        self,
        new: dict[int, Wanted],
        transform: Callable[[Table, dict[int, Wanted]], ByValue | None],
    ) -> ByValue | None:
        """What `transform` gives for the donors and new values, if it has not yet."""
        if max(len(own.distinct) for own in new.values()) > _MOST_KEPT_VALUES:
            return transform(self.donors, new)
        key = tuple((column, own.to_try().tobytes()) for column, own in new.items())
        with self._turn:
            if key not in self._calls:
                if len(self._calls) == _KEPT_CALLS:
                    del self._calls[next(iter(self._calls))]
                self._calls[key] = transform(self.donors, new)
            return self._calls[key]

    def reads_like(self, other: Table) -> bool:
        """Whether the floats of another call's rows mean what those of `rows` do."""
        return all(map(_are_alike, self.rows.columns, other.columns, strict=False))

    def _rows_with(self, column: int, wanted: Wanted, repeats: int) -> Array | None:
        if column not in self._held:
            self._held[column] = Held.of(_bits(self.table.column(column)))
        held = self._held[column]
        places = held.values.searchsorted(wanted.distinct).clip(max=len(held.rows) - 1)
        if not np.array_equal(held.values[places], wanted.distinct):
            return None
        controls = self.turns * held.counts[places]
        if (repeats * wanted.counts > _USES_PER_CONTROL * controls).any():
            return None
        return held.rows[places]


@dataclass(frozen=True, eq=False)
class TracedRows:
    """The rows that have borne a lineage out, and what became of them if it is kept."""

    table: Table
    transformed: Transformed | None = None

    def covers(self, block: Table) -> bool:
        """Whether the block is some of these very rows."""
        if block.source is not self.table.source or block.changes:
            return False
        return bool((self._places[_positions(block)] >= 0).all())

    def known(self, block: Table) -> Table | None:
        """The block after the steps, if that takes no call of them."""
        if self.transformed is None or not self.covers(block):
            return None
        rows = self.transformed.rows.take(self._places[_positions(block)])
        return standing_for(block, rows)

    @cached_property
    def _places(self) -> Array:
        """For each row of the source, its place in the table, or else -1."""
        places = np.full(self.table.source.n_rows, -1)
        places[_positions(self.table)] = np.arange(len(self.table))
        return places


def _positions(table: Table) -> Array:
    """Those of its rows in its source."""
    if isinstance(table.rows, range):  # numpy would read it a number at a time
        return np.arange(table.rows.start, table.rows.stop)
    return table.rows


def _bits(values: Array) -> Array:
    return values.view(np.int64)


def _are_alike(first: Feature, second: Feature) -> bool:
    if type(first) is not type(second) or first.dtype != second.dtype:
        return False
    if isinstance(first, Levels) and isinstance(second, Levels):
        same_blank = type(first.blank) is type(second.blank)
        return same_blank and first.levels.equals(second.levels)
    return True
