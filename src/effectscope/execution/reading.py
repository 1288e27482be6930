"""How to read the user's rows, as a record that a Dask worker can be sent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from effectscope.data import Table
from effectscope.data.reading import ModelColumns, read_table, with_levels
from effectscope.support.typing import FeatureKey, UserTable


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the model and the user say of the table's columns.

    Attributes
    ----------
    expected : ModelColumns
        What the model records of the table that it was fitted on.
    categorical : sequence
        The numeric columns that the user wants as levels.
    one_hot : mapping, optional
        The dummy columns that make up one feature, under that feature's name.
    set_aside : sequence of str
        The columns that arguments name, such as that of the groups.
    hidden_levels : sequence of int
        The positions of numeric columns that the model turns out to take as levels.
    """

    expected: ModelColumns
    categorical: Sequence[FeatureKey] = ()
    one_hot: Mapping[str, Sequence[FeatureKey]] | None = None
    set_aside: Sequence[str] = ()
    hidden_levels: Sequence[int] = ()

    def read(self, X: UserTable, copy: bool = False) -> Table:
        """`copy` is for a table that is kept while the user may edit theirs."""
        table = read_table(
            X,
            self.expected,
            categorical=self.categorical,
            one_hot=self.one_hot,
            set_aside=self.set_aside,
            copy=copy,
        )
        if self.hidden_levels:
            return with_levels(table, self.hidden_levels)
        return table
