"""Rows of a user's table, as floats for us and in their own form for the model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from effectscope.data.features import Change, Feature, Levels, Times
from effectscope.data.labels import codes_of
from effectscope.data.sources import Column, Selection, Source
from effectscope.stats.bootstrap import Bootstrap
from effectscope.stats.resampling import Units
from effectscope.support.typing import Array, UserTable

# The fields with an entry for each row, which follow the rows wherever they go.
_PER_ROW = (
    "weights",
    "fit_weights",
    "y",
    "groups",
    "exposure",
    "offset",
    "folds",
    "draws",
)


@dataclass(frozen=True, eq=False)
class Table:
    """A view of some rows. Taking rows or changing columns copies nothing else.

    Attributes
    ----------
    source
        The whole of the user's table.
    columns
        The columns that the model receives, in its order.
    features
        What the user asks about: the columns in the user's order, with dummies merged.
    rows
        The positions in `source` of the rows in view.
    weights
        What curves average by, if anything: the case weights times the exposure.
    fit_weights
        The case weights that refits receive, where those are not `case_weights`.
    y
        The rows' targets, if any.
    groups
        Each row's group, if any, as its place in `group_labels`.
    group_labels
        The user's own name for each group.
    exposure
        Each row's time at risk, if any. Predictions are for one unit of it.
    offset
        What engines add to each row's margin, if anything.
    folds
        Which model explains each row, where each has its own.
    others
        The columns of the user's table that are no features, for all of `source`.
    start
        The first row's position in the whole table, by which random draws are keyed.
    draws
        How often each bootstrap replicate takes each row, if any.
    changes
        Floats that stand in place of the source's own, for the rows in view.
    order
        Where each column lay in the user's table.
    encoded
        The source's columns as `Feature.encode` gives them, shared by all its views.
    """

    source: Source
    columns: list[Feature]
    features: list[Feature]
    rows: range | Array
    weights: Array | None = None
    fit_weights: Array | None = None
    y: Array | None = None
    groups: Array | None = None
    group_labels: pd.Index | None = None
    exposure: Array | None = None
    offset: Array | None = None
    folds: Array | None = None
    others: Source | None = None
    start: int = 0
    draws: Array | None = None
    changes: Change = field(default_factory=dict)
    order: Sequence[int] = ()
    encoded: dict[int, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, position: int) -> Array:
        """A column's floats. They may be the table's own, so never write to them."""
        if position in self.changes:
            return self.changes[position]
        return np.asarray(self.encoded[position][self._selection], dtype=float)

    def values(self, feature: Feature) -> Array:
        """A feature's floats. They may be the table's own, so never write to them."""
        return feature.read(self.column)

    @property
    def index(self) -> pd.Index:
        """The user's labels of the rows in view, or else their positions."""
        data = self.source.data
        if isinstance(data, pd.DataFrame):
            return data.index[self._selection].copy(deep=True)
        return pd.RangeIndex(self.source.n_rows)[self._selection]

    @property
    def other_names(self) -> list[str]:
        """The names of the user's columns that are no features."""
        return [] if self.others is None else self.others.names

    def other(self, name: str) -> pd.Series:
        """One of `other_names`, in the user's values, for the rows in view."""
        assert self.others is not None
        column = self.others.column(self.other_names.index(name))
        return pd.Series(column).iloc[self._selection].reset_index(drop=True)

    @cached_property
    def case_weights(self) -> Array | None:
        """The weights less the exposure: those of scores and tests."""
        if self.exposure is None or self.weights is None:
            return self.weights
        if np.array_equal(self.weights, self.exposure):
            return None
        return self.weights / self.exposure

    def with_fit_weights(self) -> Self:
        """Return the rows weighted as they were when the model was fitted."""
        weights = self.fit_weights
        if weights is None:
            return self
        if self.exposure is not None:
            weights = weights * self.exposure
        elif (weights == 1).all():  # not every estimator takes weights
            weights = None
        return replace(self, weights=weights, fit_weights=None)

    def reweight(self, case_weights: Array) -> Self:
        """Return the rows with other case weights for everything but refits."""
        fit_weights = self.with_fit_weights().case_weights
        if fit_weights is None:
            fit_weights = np.ones(len(self))
        exposure = 1 if self.exposure is None else self.exposure
        return replace(self, weights=case_weights * exposure, fit_weights=fit_weights)

    @property
    def shifted(self) -> bool:
        """Whether the rows have an exposure or an offset."""
        return self.exposure is not None or self.offset is not None

    @cached_property
    def units(self) -> Units:
        """What a resample takes whole: the groups, or else single rows."""
        return Units(len(self), self.groups, self.start)

    def has_missing(self, feature: Feature) -> bool:
        least = self.values(feature).min()  # NaN if any is, and it needs no mask
        return bool(np.isnan(least))

    def native(self, change: Change | None = None) -> UserTable:
        """The rows as the model receives them."""
        changes = self.changes | (change or {})
        restored = {
            position: self.columns[position].restore(values)
            for position, values in changes.items()
        }
        return self._taken.build(restored)

    def to_pandas(self) -> pd.DataFrame:
        """The features, in the user's values."""
        columns = {feature.name: self._decoded(feature) for feature in self.features}
        return pd.DataFrame(columns, copy=False)

    def take(self, rows: Selection) -> Self:
        """Some rows, by a slice or by positions, which may repeat."""
        changes = {position: values[rows] for position, values in self.changes.items()}
        per_row = {}
        for name in _PER_ROW:
            values = getattr(self, name)
            if values is not None:
                per_row[name] = values[rows]
        return replace(self, rows=self._in_source(rows), changes=changes, **per_row)

    def resampled(self, bootstrap: Bootstrap | None, seed: int) -> Self:
        """The block, with how often each replicate of any bootstrap takes each row."""
        if bootstrap is None:
            return self
        draws = bootstrap.draws(self.start, len(self), seed, self.groups)
        return replace(self, draws=draws)

    def changed(self, change: Change) -> Self:
        return replace(self, changes=self.changes | change)

    def with_levels_of(self, wider: Table) -> Self:
        """The same rows, able to take the values of a table read like this one."""
        columns = list(self.columns)
        for position, column in enumerate(self.columns):
            if column.categorical:
                columns[position] = wider.columns[position]
        return replace(self, columns=columns)

    def bare(self) -> Self:
        """Only what a prediction needs, as the rest would be costly to repeat."""
        return replace(
            self,
            weights=None,
            fit_weights=None,
            y=None,
            groups=None,
            exposure=None,
            draws=None,
        )

    def sample(
        self, size: int, seed: int | Sequence[int] | np.random.Generator
    ) -> Self:
        """At most `size` rows, drawn without replacement and kept in order."""
        if len(self) <= size:
            return self
        rng = np.random.default_rng(seed)
        positions = rng.choice(len(self), size, replace=False)
        return self.take(np.sort(positions))

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Positions in random order, each as often as its weight asks.

        This is systematic sampling: evenly spaced marks along the summed weights,
        from a random start. To draw as many as there are unweighted rows is to
        shuffle them.
        """
        marks = (np.arange(size) + rng.random()) / size
        if self.weights is None:
            positions = (marks * len(self)).astype(np.intp)
        else:
            running = np.cumsum(self.weights)
            positions = running.searchsorted(marks * running[-1])
        positions = positions.clip(max=len(self) - 1)  # rounding can pass the last row
        return rng.permutation(positions)

    def blocks(self, size: int) -> Iterator[Self]:
        """The rows in order, at most `size` at a time."""
        for first in range(0, len(self), size):
            block = self.take(slice(first, first + size))
            yield replace(block, start=self.start + first)

    @cached_property
    def resamples(self) -> Array:
        """Rows by (1 + replicates): the case weights, then each replicate's."""
        if self.weights is None:
            weights = np.ones((len(self), 1))
        else:
            weights = self.weights[:, None]
        if self.draws is None:
            return weights
        return np.hstack([weights, weights * self.draws])

    def players(self) -> Array:
        """For each column, the place of its feature among `features`."""
        players = np.empty(len(self.columns), np.intp)
        for place, feature in enumerate(self.features):
            players[list(feature.positions)] = place
        return players

    @property
    def _selection(self) -> Selection:
        """The rows in view: as a slice if they can be, since that copies nothing."""
        if isinstance(self.rows, range):
            return slice(self.rows.start, self.rows.stop)
        return self.rows

    @cached_property
    def _taken(self) -> Source:
        return self.source.take(self._selection)

    def _in_source(self, rows: Selection) -> range | Array:
        """Where some of the rows in view lie in the source."""
        if isinstance(rows, slice):
            return self.rows[rows]
        if isinstance(self.rows, range):  # it takes no array of positions
            return self.rows.start + rows
        return self.rows[rows]

    def _decoded(self, feature: Feature) -> Column:
        values = self.values(feature)
        if isinstance(feature, Times):
            return feature.index(values)
        if isinstance(feature, Levels):
            ordered = feature.kind == "ordered"
            return pd.Categorical.from_codes(codes_of(values), feature.levels, ordered)
        return np.array(feature.decode(values))  # a copy, which the user may edit
