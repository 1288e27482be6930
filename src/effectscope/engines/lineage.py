"""Which inputs each column of a Pipeline's transformed table depends on.

Features that meet in some transformed column form a *group*. Most are alone in theirs.

*Controls* test the groups. A control row takes each group from a different donor row,
so each transformed column must equal that of its group's donor. With a, b and a / b:

    row         a   b   c      a / b   log c
    donor 1     6   2   1      3       0
    donor 2     8   4   e      2       1
    control     6   2   e      3       1
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from effectscope.data import Change, Table
from effectscope.data.sources import Dense, Selection, Sparse
from effectscope.engines.traced import TracedRows
from effectscope.models import Unreadable
from effectscope.support.typing import Array

NO_GROUP = -1  # the origin of a column that no feature moves

_ROUNDING = 1e-14  # of a column's usual size: a few of a float's last bits
_SIZING_ROWS = 33  # enough for that size
# In a sparse table, these stand for what `!=` cannot compare. No step gives them.
_MISSING = -1.2345678912345e300
_STORED_ZERO = 1.2345678912345e-300


@dataclass(frozen=True, eq=False)
class Lineage:
    """The groups of a Pipeline's features.

    Attributes:
        groups: For each input column, its group.
        origins: For each transformed column, the group that it comes from.
        mixed: The names of the features that share a group with another.
        examples: A few rows of notable values, to be donors beside new values.
        traced: The rows that have borne this out.
    """

    groups: Array
    origins: Array
    mixed: tuple[str, ...] = ()
    examples: Change = field(default_factory=dict, repr=False)
    traced: TracedRows | None = field(default=None, repr=False)

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def n_examples(self) -> int:
        return len(self.examples.get(0, ()))

    @property
    def assumes_nothing(self) -> bool:
        return self.count == 1 and not self.origins.any()

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"traced": None}  # a worker has other rows

    def covers(self, block: Table) -> bool:
        """Whether these very rows have been checked."""
        return self.traced is not None and self.traced.covers(block)

    def as_one_group(self) -> Self:
        """The lineage that is true of any steps."""
        groups = np.zeros_like(self.groups)
        return replace(self, groups=groups, origins=np.zeros_like(self.origins))

    def groups_of(self, change: Change) -> set[int]:
        return set(self.groups[list(change)].tolist())

    def is_whole(self, change: Change) -> bool:
        """Whether the change sets every column of the groups that it touches."""
        members = np.isin(self.groups, self.groups[list(change)])
        return int(members.sum()) == len(change)

    def are_alone(self, columns: Iterable[int]) -> bool:
        """Whether each of the columns is a group by itself."""
        sizes = np.bincount(self.groups)
        return bool((sizes[self.groups[list(columns)]] == 1).all())

    def outputs_of(self, columns: Iterable[int]) -> list[int]:
        """The transformed columns that these can move."""
        moved = np.zeros(self.count + 1, bool)  # the last is for `NO_GROUP`
        moved[self.groups[list(columns)]] = True
        return np.flatnonzero(moved[self.origins]).tolist()

    def with_controls(self, rows: Table, donors: Array) -> Table:
        """The rows, then any examples, and control rows below them.

        `donors` is groups by controls. Its last line gives the rest of a row, such as
        a frame's index, on which nothing may depend.
        """
        own = np.arange(len(rows) + self.n_examples)
        change = {}
        for column, group in enumerate(self.groups):
            values = np.append(rows.column(column), self.examples.get(column, ()))
            change[column] = np.concatenate([values, values[donors[group]]])
        unchanged = replace(rows.bare(), changes={})
        rest = np.append(own, donors[-1]) % len(rows)
        return unchanged.take(rest).changed(change)

    def failures(self, transformed: Table, donors: Array) -> list[Failure]:
        """For each transformed column, a control in which it is not its donor's."""
        if len(transformed.columns) != len(self.origins):
            raise Unreadable("its steps give more columns for some rows than others")
        cells = Cells(transformed)
        controls = slice(len(transformed) - donors.shape[1], None)
        failures = []
        for group in np.unique(self.origins).tolist():
            columns = np.flatnonzero(self.origins == group)
            own = donors[group]
            if group == NO_GROUP:  # a constant is the same in any row
                own = np.zeros_like(own)
            rows, places = cells.differing(columns, own, controls)
            _, firsts = np.unique(places, return_index=True)
            failures += [Failure(own[row], row) for row in np.unique(rows[firsts])]
        return failures


class Failure(NamedTuple):
    """A control row in which a group's transformed columns are not its donor's."""

    donor: int
    control: int


def shuffles(rows: int, count: int, rng: np.random.Generator) -> Array:
    """`count` lines, each of which has all the rows in an order of its own."""
    return np.array([rng.permutation(rows) for _ in range(count)])


class Cells:
    """A transformed table whose rows can be compared. A sparse one stays sparse."""

    def __init__(self, table: Table) -> None:
        source = table.source
        if isinstance(source, Sparse):
            self.matrix = source.data.tocsc().astype(float)
            stored = self.matrix.data
            stored[np.isnan(stored)] = _MISSING
            if np.isnan(source.absent):
                stored[stored == 0] = _STORED_ZERO
        elif isinstance(source, Dense) and source.data.dtype.kind in "iuf":
            self.matrix = source.data
        else:
            self.matrix = np.array([*map(table.column, range(len(table.columns)))]).T

    def differing(
        self, columns: Array, these: Selection, those: Selection
    ) -> tuple[Array, Array]:
        """Where two sets of rows differ: places among the rows, and among `columns`."""
        cells = self.matrix[:, _as_run(columns)]
        first = cells[these]
        second = cells[those]
        differs = first != second
        if sparse.issparse(cells):
            return differs.nonzero()

        rows, places = np.divmod(np.flatnonzero(differs), len(columns))
        if not len(rows):
            return rows, places
        one = first[rows, places].astype(float)
        other = second[rows, places].astype(float)
        # The last bits of a matrix product depend on the row's place in its batch.
        sizes = np.abs(cells[:_SIZING_ROWS].astype(float))
        usual = np.median(np.where(np.isnan(sizes), 0, sizes), axis=0)
        rounding = _ROUNDING * np.nan_to_num(usual, posinf=0)
        moved = np.abs(one - other) > rounding[places]
        moved |= np.isnan(one) != np.isnan(other)
        return rows[moved], places[moved]


def _as_run(columns: Array) -> Selection:
    """Rising positions, as a slice if they can be, since that copies nothing."""
    if columns[-1] - columns[0] == len(columns) - 1:
        return slice(columns[0], columns[-1] + 1)
    return columns
