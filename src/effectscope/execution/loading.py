"""The rows that an Explainer works on: all of them, a sample, or Dask partitions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from effectscope.data import Data, Table, arguments, per_row
from effectscope.data.reading import (
    holds_rows_of,
    labels_of,
    others_of,
    read_like,
    with_levels,
)
from effectscope.data.sources import Columnar
from effectscope.execution.reading import ReadOptions
from effectscope.execution.sampling import sample_positions
from effectscope.models.estimands import PROPORTION
from effectscope.models.inspection import library_of
from effectscope.models.model import Model
from effectscope.models.probing import hidden_levels
from effectscope.results import Sampling
from effectscope.support.checks import is_whole_number
from effectscope.support.typing import Array, FeatureKey, UserTable

if TYPE_CHECKING:  # importing it needs Dask
    from effectscope.execution.cluster import Partitions

# What other rows must have if the Explainer's do. Weights pass on only to tests.
_INHERITED = ("groups", "exposure", "offset")


@dataclass(frozen=True, kw_only=True)
class LoadedRows:
    """The user's rows, read once for every method.

    Attributes
    ----------
    table : Table
        The rows that are held in memory for methods.
    given : Data
        What the user gave. They may have edited it since, so it is never read again.
    labels : list
        The user's own column labels.
    whole : Table or Partitions
        Every row that the user gave, in memory or not.
    notes : tuple of Sampling
        What results must say of any sample.
    partitions : Partitions, optional
        The rows that methods sum over, where those stay in Dask.
    is_binomial : bool
        Whether two columns of `y` are successes and failures.
    """

    table: Table
    given: Data
    labels: list[FeatureKey]
    whole: Table | Partitions
    notes: tuple[Sampling, ...] = ()
    partitions: Partitions | None = None
    is_binomial: bool = False

    @property
    def used(self) -> int:
        """How many rows the methods use."""
        if self.partitions is None:
            return len(self.table)
        return len(self.partitions)

    @property
    def unsampled(self) -> Table | None:
        """What `table` would be without `sample`, if it is of rows in memory."""
        whole = self.whole
        if not isinstance(whole, Table) or not self.notes:
            return None
        if whole.folds is None:
            return whole
        return whole.take(np.flatnonzero((whole.folds >= 0).any(axis=1)))

    def one(self, row: int | UserTable) -> Table:
        """The row at a position among the user's rows, or a row of their own."""
        if is_whole_number(row):
            return self._at(int(row))
        if isinstance(row, dict):
            row = pd.Series(row, dtype=object)
        if isinstance(row, pd.Series):
            row = row.astype(object).to_frame().T
        elif isinstance(row, np.ndarray) and row.ndim == 1:
            row = row[None]
        table = self.unlabelled(row, "row")
        if len(table) != 1:
            raise ValueError(f"row must be one row, not {len(table)}.")
        return table

    def unlabelled(self, given: UserTable | Data, name: str) -> Table:
        """Other rows to explain. They must have an offset if the Explainer does."""
        data = given if isinstance(given, Data) else Data(given)
        table = read_like(data.X, self.table, name)
        if not data.given and not self.given.given.keys() & set(_INHERITED):
            return table
        self._check_nothing_new(data, name)
        own = self._own_table(data.X, name)
        data = self._completed(data, name, own, needed=["offset"])
        return per_row.attached(table, data, prefix=f"{name}'s ")

    def labelled(self, given: Data, name: str, is_training: bool = False) -> Table:
        """Other rows with their targets, from the argument called `name`.

        They take the Explainer's weights where they can, and keep their own for refits.
        """
        self._check_nothing_new(given, name)
        own = self._own_table(given.X, name)
        table = own  # no need for a second copy
        if table is None:
            table = read_like(given.X, self.table, name, copy=True)
        others = others_of(given.X, table)
        if others is not None:
            table = replace(table, others=others.copy())
        given = self._completed(given, name, own, needed=_INHERITED)
        table = per_row.attached(table, given, prefix=f"{name}'s ")
        weights = self._find_weights(given.X, name, own)
        # Only the training rows' own weights have another use than in tests.
        if weights is not None and (is_training or given.weights is None):
            table = table.reweight(weights)
        return per_row.weight_by_trials(table) if self.is_binomial else table

    def lacks_weights(self, given: Data, name: str) -> bool:
        """Whether the Explainer has weights, and these rows can get none."""
        if self.given.weights is None or given.weights is not None:
            return False
        return self._find_weights(given.X, name, self._own_table(given.X, name)) is None

    def _find_weights(self, X: UserTable, name: str, own: Table | None) -> Array | None:
        """Return the Explainer's weights for `X`, from its column or its same rows."""
        column = self.given.named.get("weights")
        if column is not None and column in _names_in(X):
            weights = Data(X, weights=column).resolved().weights
            return per_row.case_weights(weights, X, len(weights), f"{name}'s weights")
        if own is None or self.given.weights is None:
            return None
        weights = own.with_fit_weights().case_weights
        return np.ones(len(own)) if weights is None else weights

    def _check_nothing_new(self, data: Data, name: str) -> None:
        """The Explainer's own rows settle how the model is read."""
        for field in ("exposure", "offset"):
            if field in data.given and field not in self.given.given:
                raise ValueError(
                    f"{name} has {field}, but the Explainer does not. "
                    f"Pass Explainer(..., {field}=...) too."
                )

    def _own_table(self, X: UserTable, name: str) -> Table | None:
        """All the Explainer's rows, if `X` holds just those."""
        if not isinstance(self.whole, Table):
            return None
        # polars and pyarrow are not compared cell by cell, but are never edited.
        is_own = X is self.given.X and isinstance(self.whole.source, Columnar)
        if is_own or holds_rows_of(X, self.whole, name):
            return self.whole
        return None

    def _completed(
        self, data: Data, name: str, own: Table | None, needed: Sequence[str]
    ) -> Data:
        """With what it takes from the Explainer. It must not lack a `needed` field."""
        found: dict[str, str | Array] = {}
        for field in _INHERITED:
            if field in data.given or field not in self.given.given:
                continue
            column = self.given.named.get(field)
            if column is not None and column in _names_in(data.X):
                found[field] = column
            elif own is not None:
                found[field] = _as_given(own, field)
            elif field in needed:
                fix = f"Pass effectscope.Data(..., {field}=...)"
                if column is not None:
                    fix += f", or a table with the column {column!r}"
                raise ValueError(
                    f"The Explainer has {field}, but {name} lacks it. {fix}."
                )
        return replace(data, **found)

    def _at(self, position: int) -> Table:
        n_rows = len(self.whole)
        if not -n_rows <= position < n_rows:
            raise ValueError(
                f"There is no row at position {position}: X has {n_rows:,} rows."
            )
        positions = np.array([position % n_rows])
        if isinstance(self.whole, Table):
            return self.whole.take(positions)
        row = self.whole.gather(positions)
        return replace(read_like(row.X, self.table, "row"), offset=row.offset)


def to_data(given: object, name: str) -> Data:
    """Return the argument called `name` as rows with targets."""
    if isinstance(given, tuple | list) and len(given) in (2, 3):
        given = Data(*given)
    if not isinstance(given, Data) or given.y is None:
        raise TypeError(
            f"{name} must be (X, y), or (X, y, weights), or an effectscope.Data."
        )
    return given


def load_rows(
    given: Data,
    *,
    model: Model,
    options: ReadOptions,
    sample: float | None,
    seed: int,
) -> LoadedRows:
    """Read the user's rows. Numbers that the model takes as levels become levels."""
    options = replace(options, set_aside=tuple(given.columns))
    if "dask" in library_of(given.X) and hasattr(given.X, "columns"):
        return _load_from_dask(given, model, options, sample, seed)
    return _load_into_memory(given, model, options, sample, seed)


def _load_into_memory(
    given: Data, model: Model, options: ReadOptions, sample: float | None, seed: int
) -> LoadedRows:
    # All rows are copied even for a sample, as `LoadedRows.one` may be asked for any.
    columns = given.resolved()  # first, as a mistyped name would count as a feature
    whole = per_row.attached(options.read(given.X, copy=True), columns)
    whole = with_levels(whole, hidden_levels(model, whole))
    is_binomial = model.estimand == PROPORTION
    if is_binomial:
        whole = per_row.weight_by_trials(whole)

    size = arguments.row_count(sample, "sample", len(whole))
    table = whole
    if size < len(whole):
        table = whole.take(sample_positions(len(whole), size, seed))
    if table.weights is not None and not table.weights.any():
        raise ValueError(
            "Every row of the sample has a weight of zero. Raise `sample`."
        )
    notes = _sample_notes("These are", len(table), len(whole))
    labels = labels_of(given.X)
    return LoadedRows(
        table=table,
        given=given,
        labels=labels,
        whole=whole,
        notes=notes,
        is_binomial=is_binomial,
    )


def _load_from_dask(
    given: Data, model: Model, options: ReadOptions, sample: float | None, seed: int
) -> LoadedRows:
    """Bring a sample into memory. Unless the user asked for one, it only sets grids."""
    from effectscope.execution.cluster import SAMPLE_ROWS, Partitions

    whole = Partitions.of(given.resolved())
    stays_in_dask = sample is None
    size = SAMPLE_ROWS
    if not stays_in_dask:
        size = arguments.row_count(sample, "sample", len(whole))
    size = min(size, len(whole))
    positions = sample_positions(len(whole), size, seed)

    if stays_in_dask:
        gathered = whole.gather_with_witnesses(positions, options)
    else:
        gathered = whole.gather(positions)
    table = options.read(gathered.X)

    levels = hidden_levels(model, table)
    if levels:
        options = replace(options, hidden_levels=levels)
        if stays_in_dask:  # the sample has to show each of these levels too
            gathered = whole.gather_with_witnesses(positions, options)
        table = options.read(gathered.X)
    table = per_row.attached(table, gathered)

    partitions = None
    subject = "These are"
    if stays_in_dask:
        if given.groups is not None:
            table = _among_groups(table, whole.group_labels())
        partitions = whole.read_like(table)
        subject = "Grids, their counts, histograms and points come from"
    return LoadedRows(
        table=table,
        given=given,
        labels=labels_of(gathered.X),
        whole=whole,
        notes=_sample_notes(subject, size, len(whole)),
        partitions=partitions,
    )


def _names_in(X: UserTable) -> list[str]:
    labels = X.index if isinstance(X, pd.Series) else labels_of(X)
    return [str(label) for label in labels]


def _among_groups(sample: Table, labels: pd.Index) -> Table:
    """The sample, with the codes that its groups have among those of all the rows."""
    groups = labels.get_indexer(_as_given(sample, "groups"))
    return replace(sample, groups=groups, group_labels=labels)


def _as_given(table: Table, field: str) -> Array:
    """A field of the table as a user would give it: groups by their labels."""
    if field == "groups" and table.group_labels is not None:
        return table.group_labels.to_numpy()[table.groups]
    return getattr(table, field)


def _sample_notes(subject: str, size: int, n_rows: int) -> tuple[Sampling, ...]:
    if size >= n_rows:
        return ()
    return (Sampling(subject, rows=size, out_of=n_rows),)
