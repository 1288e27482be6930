"""A Pipeline's steps, as a function from one table to another."""

from dataclasses import dataclass, replace
from functools import cached_property
from threading import RLock
from typing import Self

import numpy as np

from effectscope.data import Table, read_table
from effectscope.models import Model, Unreadable

# What follows the rows through the steps.
_CARRIED = ("weights", "draws", "offset", "folds", "start")

# A call of the steps has a high fixed cost, so it is as large as memory allows: 64 MB.
_BATCH_CELLS = 2**23
_FEWEST_BATCH_ROWS = 4096  # a table so wide is sparse
_MOST_BATCH_ROWS = 2**17


@dataclass(frozen=True)
class Steps:
    """The transformers of `model`. Threads take turns at any but scikit-learn's own."""

    model: Model

    def __post_init__(self) -> None:
        object.__setattr__(self, "_turn", RLock())

    def __reduce__(self) -> tuple[type[Self], tuple[Model]]:
        return type(self), (self.model,)  # a lock cannot be pickled

    def transform(self, block: Table) -> Table:
        """The rows as the model after the steps receives them."""
        rows = block.native()
        if self._stock:
            transformed = self.model.transform(rows)
        else:
            with vars(self)["_turn"]:
                transformed = self.model.transform(rows)

        expected = replace(self.model.last.expected, names=None, missing={})
        try:
            table = read_table(transformed, expected)
        except (TypeError, ValueError) as error:  # how `read_table` refuses a table
            why = f"its steps give a table that cannot be read ({error})"
            raise Unreadable(why) from error
        if len(table) != len(block):
            raise Unreadable("its steps add or drop rows")
        return standing_for(block, table)

    def output_names(self, transformed: Table) -> list[str] | None:
        """What the steps call the columns that they give, if they say."""
        if transformed.source.labels is not None:
            return transformed.source.names
        names = None
        try:
            for step in self.model.steps:
                names = step.get_feature_names_out(names)
        except Exception:  # a step may lack the method, or refuse with any error
            return None
        if names is None or len(names) != len(transformed.columns):
            return None
        return [str(name) for name in names]

    def declared_links(self, table: Table) -> list[tuple[int, int]]:
        """Pairs of a feature's place and a transformed column, as a formula has it."""
        if not self.model.has_formula:
            return []
        names = [column.name for column in table.columns]
        features = dict(zip(names, table.players().tolist(), strict=True))
        links = []
        for name, columns in self.model.steps[-1].columns_by_name():
            if name in features:
                links += [(features[name], column) for column in columns]
        return links

    def batch_rows(self, table: Table) -> int:
        """The most rows for one call."""
        width = max(len(table.columns), self.model.last.expected.width or 0)
        return int(np.clip(_BATCH_CELLS // width, _FEWEST_BATCH_ROWS, _MOST_BATCH_ROWS))

    @cached_property
    def _stock(self) -> bool:
        """Kept, since finding it out goes through every nested step."""
        return self.model.stock_steps


def standing_for(block: Table, transformed: Table) -> Table:
    """The transformed rows, with the weights and offsets of those they came from."""
    carried = {name: getattr(block, name) for name in _CARRIED}
    return replace(transformed, **carried)
