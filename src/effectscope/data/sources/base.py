"""What every kind of table can do."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from effectscope.support.typing import Array, UserTable

type Selection = slice | Array  # some rows: a run of them, or their positions
type Column = Any  # a numpy or pandas array, a Series or a SparseColumn
type DType = Any  # numpy's or pandas'


@dataclass(frozen=True)
class Source(ABC):
    """A user's table. It gives out columns, and builds copies of its own kind.

    Attributes
    ----------
    absent
        What the model reads where a sparse matrix stores no entry.
    """

    data: UserTable
    absent: float = field(default=0.0, kw_only=True)

    @property
    def n_rows(self) -> int:
        return self.data.shape[0]

    @property
    def n_columns(self) -> int:
        return self.data.shape[1]

    @property
    def labels(self) -> list[Hashable] | None:
        """The columns' own labels. A matrix has none."""
        return None

    @property
    def names(self) -> list[str]:
        """The labels as text, or else x0, x1 and so on."""
        labels = self.labels
        if labels is None:
            return [f"x{position}" for position in range(self.n_columns)]
        return [str(label) for label in labels]

    @property
    @abstractmethod
    def form(self) -> object:
        """All that a model can tell about the table, apart from its rows."""

    @abstractmethod
    def column(self, position: int) -> Column:
        """One column, which may share the table's memory."""

    @abstractmethod
    def build(self, columns: dict[int, Column]) -> UserTable:
        """A copy with these columns replaced, which a model may change as it likes."""

    @abstractmethod
    def copy(self) -> Self:
        """The same table, out of reach of the user's later edits."""

    @abstractmethod
    def _same_cells(self, data: UserTable) -> bool:
        """Whether a table of the same form and shape is known to be equal."""

    def take(self, rows: Selection) -> Self:
        return replace(self, data=self.data[rows])

    def select(self, positions: list[int]) -> Self:
        return replace(self, data=self.data[:, positions])

    def has_form_of(self, other: Source) -> bool:
        return type(self) is type(other) and self.form == other.form

    def equals(self, other: Source) -> bool:
        if self.data.shape != other.data.shape:
            return False
        return self.has_form_of(other) and self._same_cells(other.data)
