"""Walks from a background row to an explained row, one feature at a time.

A feature gains what the output moves at its step. Over random background rows and
random orders, its mean gain is its Shapley value. A *draw* is one background row and
one order, walked both as it is and reversed. That leaves no error from the order where
features interact only in pairs. A *swap* asks for only one point of each of the two.

Rows are *points* here: a matrix of the features' floats, rows by features.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from effectscope.data import Change, Table
from effectscope.engines import Engine
from effectscope.engines.base import slices
from effectscope.methods.shap.game import batch_rows
from effectscope.support.typing import Array

# The outputs at some points, given the background row that each was made from.
type Function = Callable[[Array, Array], Array]

_HALVINGS = 12  # of the background: they make more parts than a row has draws


@dataclass(frozen=True)
class Background:
    """The rows that stand in for an unknown feature, with the model's outputs."""

    table: Table
    outputs: Array

    @classmethod
    def of(cls, engine: Engine, table: Table) -> Self:
        return cls(table, engine.predict(table))

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def points(self) -> Array:
        return points_of(self.table)

    @cached_property
    def shares(self) -> Array:
        weights = self.table.resamples[:, 0]
        return weights / weights.sum()

    @property
    def base(self) -> Array:
        return self.shares @ self.outputs

    def at(self, marks: Array) -> Array:
        """The rows found at these marks, from 0 to 1, along the summed shares."""
        order = self._by_likeness
        found = np.cumsum(self.shares[order]).searchsorted(marks, side="right")
        return order[found.clip(max=len(self) - 1)]  # rounding can pass the last row

    @cached_property
    def _by_likeness(self) -> Array:
        """The rows in Z-order, in which near ones are alike: halved by each feature."""
        columns = self.points.T[:_HALVINGS]
        ranks = [np.sort(own).searchsorted(own) / len(self) for own in columns]
        cells = np.zeros(len(self), int)
        for halving in range(_HALVINGS):
            depth, feature = divmod(halving, len(ranks))
            half = (ranks[feature] * 2 ** (depth + 1)).astype(int) % 2
            cells = 2 * cells + half
        return cells.argsort(kind="stable")

    def predict(self, engine: Engine, points: Array, donors: Array) -> Array:
        """The model's outputs for the rows `donors`, changed to these points."""
        change: Change = {}
        for feature, values in zip(self.table.features, points.T, strict=True):
            change |= feature.assign(values)
        return engine.predict(self.table.bare().take(donors).changed(change))


class Draws(NamedTuple):
    """Some draws for each of some rows.

    Attributes:
        donors: Rows by draws: the background row that each starts from.
        turns: Rows by draws by features: when each feature takes its step.
        moves: The same shape: whether it differs between the two rows. Those that do
            not come last, and take no step.
        halts: Rows by draws by one: a random number of steps, short of either end.
    """

    donors: Array
    turns: Array
    moves: Array
    halts: Array

    @classmethod
    def of(cls, own: Array, theirs: Array, donors: Array, noise: Array) -> Self:
        """From uniform `noise`, with a number for each feature and one more."""
        moves = (own != theirs) & ~(np.isnan(own) & np.isnan(theirs))
        order = np.where(moves, noise[..., 1:], np.inf).argsort(axis=-1)
        n_between = moves.sum(axis=-1, keepdims=True) - 1
        halts = 1 + (noise[..., :1] * n_between).astype(int)
        return cls(donors, order.argsort(axis=-1), moves, halts)

    @property
    def known(self) -> Array:
        """The features that have taken their step where each walk halts."""
        return self.turns < self.halts


class Explained(NamedTuple):
    """Some rows to explain, with the model's outputs for them."""

    points: Array
    outputs: Array

    @classmethod
    def of(cls, engine: Engine, table: Table) -> Self:
        return cls(points_of(table), engine.predict(table))

    def gains(self, engine: Engine, background: Background, draws: Draws) -> Array:
        """The model's own, from whole walks."""
        return gains(
            partial(background.predict, engine),
            self.points,
            background,
            draws,
            starts=background.outputs,
            ends=self.outputs,
        )


def points_of(table: Table) -> Array:
    return np.column_stack([table.values(feature) for feature in table.features])


def draws_for(
    points: Array, background: Background, count: int, rng: np.random.Generator
) -> Draws:
    """Draws that follow from each row's values, wherever the row stands in a table."""
    n_features = points.shape[1]
    salts = rng.integers(2**64, size=(count, 2 + n_features), dtype=np.uint64)
    salted = _keys(points)[:, None, None] ^ salts
    noise = pd.util.hash_array(salted.ravel()).reshape(salted.shape) / 2.0**64

    # One donor from each equal part of the background spreads them evenly over it.
    donors = background.at((np.arange(count) + noise[..., 0]) / count)
    return Draws.of(points[:, None], background.points[donors], donors, noise[..., 1:])


def gains(
    function: Function,
    points: Array,
    background: Background,
    draws: Draws,
    *,
    starts: Array,
    ends: Array,
) -> Array:
    """Rows by draws by features by outputs: what each feature gains in each draw.

    `starts` and `ends` are the function's outputs for the background and the points.
    """
    n_rows, n_draws, n_features = draws.turns.shape
    n_moves = draws.moves.sum(axis=2, keepdims=True)
    backwards = np.where(draws.moves, n_moves - 1 - draws.turns, draws.turns)

    # From here on, there is one line for each walk.
    turns = np.stack([draws.turns, backwards], axis=2).reshape(-1, n_features)
    lengths = n_moves.repeat(2)
    donors = draws.donors.repeat(2)
    rows = np.arange(n_rows).repeat(2 * n_draws)

    # Walks by steps taken. Only those between the two ends need the function.
    outputs = ends[rows, None].repeat(n_features + 1, axis=1)
    outputs[lengths > 0, 0] = starts[donors[lengths > 0]]
    steps = np.arange(n_features + 1)
    between = np.nonzero((steps > 0) & (steps < lengths[:, None]))
    for batch in slices(len(between[0]), batch_rows(n_features)):
        walk = between[0][batch]
        step = between[1][batch]
        known = turns[walk] < step[:, None]
        hybrids = np.where(known, points[rows[walk]], background.points[donors[walk]])
        outputs[walk, step] = function(np.asfortranarray(hybrids), donors[walk])

    by_turn = np.diff(outputs, axis=1)
    by_feature = np.take_along_axis(by_turn, turns[..., None], axis=1)
    return by_feature.reshape(n_rows, n_draws, 2, n_features, -1).mean(axis=2)


def swap_gains(
    function: Function,
    points: Array,
    background: Background,
    draws: Draws,
    *,
    starts: Array,
    ends: Array,
) -> Array:
    """As `gains`, with the same mean, from two evaluations for each draw.

    A walk adds each output to the feature that came last, and takes it from the one
    that comes next. But any known feature was as likely to come last, and any other to
    come next. So they can share it, and one random step can stand for all the steps.

    This suits a function that jumps about zero, as does what a surrogate leaves. For a
    smooth one, whole walks are better.
    """
    n_rows, n_draws, n_features = draws.turns.shape
    known = draws.known
    own = points[:, None]
    theirs = background.points[draws.donors]
    hybrids = np.stack([np.where(known, own, theirs), np.where(known, theirs, own)])
    hybrids = hybrids.reshape(-1, n_features)
    donors = np.tile(draws.donors.ravel(), 2)
    outputs = [
        function(np.asfortranarray(hybrids[batch]), donors[batch])
        for batch in slices(len(hybrids), batch_rows(n_features))
    ]
    forwards, backwards = np.vstack(outputs).reshape(2, n_rows, n_draws, 1, -1)

    n_moves = draws.moves.sum(axis=2, keepdims=True).clip(min=1)
    n_unknown = (n_moves - draws.halts).clip(min=1)
    shares = np.where(known, 1 / draws.halts, -1 / n_unknown) * (n_moves - 1)
    from_between = shares[..., None] * (forwards - backwards) / 2
    from_ends = (ends[:, None] - starts[draws.donors]) / n_moves
    return (from_between + from_ends[:, :, None]) * draws.moves[..., None]


def _keys(points: Array) -> Array:
    """A hash of each row's values."""
    # NaN and zero can each be stored in several ways.
    plain = np.where(np.isnan(points), np.nan, points + 0.0)
    return pd.util.hash_pandas_object(pd.DataFrame(plain), index=False).to_numpy()
