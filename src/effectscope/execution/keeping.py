"""What an Explainer keeps between calls, so that SHAP values are computed once."""

from dataclasses import dataclass, field
from threading import Lock

import numpy as np

from effectscope.data import Table
from effectscope.engines import Engines
from effectscope.support.typing import Array


@dataclass(eq=False)
class Kept:
    """The SHAP values of one model's rows, on one scale, as far as they are known.

    Attributes
    ----------
    engines : Engines
        The model.
    table : Table
        The rows that the Explainer holds in memory.
    n_rows : int
        All its rows, which are more where they stay in Dask.
    unsampled : Table, optional
        The rows of which `table` is a sample, if it is one.
    plan : object, optional
        How the values are made. It belongs to the method, a layer above.
    arrays : dict
        By name, each with a line for every row of `table`.
    known : ndarray, optional
        Which of those lines have been filled.
    lock : Lock
        Held while they are filled, as a user's threads may share the Explainer.
    """

    engines: Engines
    table: Table
    n_rows: int
    unsampled: Table | None = None
    plan: object = None
    arrays: dict[str, Array] = field(default_factory=dict)
    known: Array | None = None
    lock: Lock = field(default_factory=Lock)

    def covers(self, engines: Engines, table: Table) -> bool:
        """Whether this is its model, on some of its rows."""
        if engines is not self.engines or table.source is not self.table.source:
            return False
        if table.rows is self.table.rows:
            return not table.changes
        return not table.changes and bool(np.isin(table.rows, self.table.rows).all())

    def places(self, table: Table) -> slice | Array:
        """Where the rows of a table that it covers lie among its own."""
        if table.rows is self.table.rows:
            return slice(None)
        return np.searchsorted(self.table.rows, table.rows)

    def __reduce__(self) -> tuple[type, tuple[Engines, Table, int]]:
        """A copy, such as one for a worker, starts empty."""
        return Kept, (self.engines, self.table, self.n_rows)
