"""Control variates: imitations of the model whose Shapley values are known exactly.

On a row's draws an imitation errs much as the model does, and its error is known. So
that much can be taken off the model's. A poor imitation adds noise, but no bias.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from effectscope.data import ModelColumns, Table, read_table
from effectscope.engines import Engine, Engines, ShapleyRequest
from effectscope.engines.base import slices
from effectscope.methods.shap.game import batch_rows
from effectscope.methods.shap.walks import (
    Background,
    Draws,
    Explained,
    gains,
    swap_gains,
)
from effectscope.models import adapt
from effectscope.support.typing import Array

_LAST = np.finfo(float).max  # stands for a missing value, after every number

# The model's outputs have no noise, so trees can be few, large and quick to learn.
_MIXES_PER_TREE = 500
_FEWEST_TREES = 30
_MOST_TREES = 200
_MIXES_PER_LEAF = 1000
_FEWEST_LEAVES = 26
_BOOSTING = {
    "learning_rate": 0.3,
    "max_depth": 10,  # the cost of exact values grows quickly with depth
    "max_bins": 63,
    "early_stopping": False,
    "random_state": 0,
}


@dataclass(frozen=True)
class MainEffects:
    """The model with one feature changed at a time. It is exact for an additive model.

    Attributes:
        effects: Background rows by features by outputs, with a mean of zero.
        doubt: Features by outputs: about the variance that comes of reading an effect
            between the values tried. It may lie in a few rows that no draw meets.
    """

    effects: Array
    doubt: Array

    @classmethod
    def of(cls, engine: Engine, background: Background, most_values: int) -> Self:
        """Try at most this many values of each feature, on a row of typical output."""
        distances = np.abs(background.outputs - background.base).sum(axis=1)
        typical = background.table.bare().take(np.array([distances.argmin()]))
        features = background.table.features

        knots = [_knots(values, most_values) for values in background.points.T]
        grids = [own.assign(at) for own, at in zip(features, knots, strict=True)]
        effects = np.empty((*background.points.shape, engine.outputs))
        doubt = np.zeros(effects.shape[1:])
        for place, swept in enumerate(engine.swept(typical, grids)):
            values = np.nan_to_num(background.points[:, place], nan=_LAST)
            at = np.nan_to_num(knots[place], nan=_LAST)
            for output, curve in enumerate(swept[:, 0].T):
                effects[:, place, output] = np.interp(values, at, curve)
            if not np.isin(values, at).all():
                doubt[place] = effects[:, place].var(axis=0) / len(at) ** 2
        return cls(effects - np.tensordot(background.shares, effects, axes=1), doubt)

    def misses(self, draws: Draws) -> Array:
        """Rows by draws by features by outputs: its gains, less their exact mean."""
        return -self.effects[draws.donors]


@dataclass(frozen=True)
class Mixes:
    """Points from the middle of random walks, and the model's outputs for them."""

    points: Array
    outputs: Array

    @classmethod
    def draw(
        cls,
        engine: Engine,
        ends: Array,
        background: Background,
        count: int,
        rng: np.random.Generator,
    ) -> Self:
        """One point from each of `count` walks from the background to any of `ends`."""
        n_features = ends.shape[1]
        points = np.empty((count, n_features))
        outputs = np.empty((count, engine.outputs))
        for batch in slices(count, batch_rows(n_features)):
            size = batch.stop - batch.start
            donors = background.at(rng.random(size))
            own = ends[rng.integers(len(ends), size=size)]
            theirs = background.points[donors]
            draws = Draws.of(own, theirs, donors, rng.random((size, 1 + n_features)))
            points[batch] = np.where(draws.known, own, theirs)
            outputs[batch] = background.predict(engine, points[batch], donors)
        return cls(points, outputs)

    def joined(self, more: Self) -> Self:
        points = np.vstack([self.points, more.points])
        outputs = np.vstack([self.outputs, more.outputs])
        return replace(self, points=points, outputs=outputs)


@dataclass(frozen=True)
class Surrogate:
    """Boosted trees that imitate the model on mixtures of two rows.

    Attributes:
        engines: The trees of each output.
        table: The background's points, as the trees read them.
        outputs: The trees' outputs for those.
    """

    engines: list[Engine]
    table: Table
    outputs: Array

    @classmethod
    def fit(cls, mixes: Mixes, background: Background) -> Self:
        from sklearn.ensemble import HistGradientBoostingRegressor

        n_mixes, n_outputs = mixes.outputs.shape
        only_gaps = np.isnan(mixes.points).all(axis=0)  # scikit-learn cannot bin those
        points = np.where(only_gaps, 0, mixes.points)
        n_trees = n_mixes // (_MIXES_PER_TREE * n_outputs)
        n_trees = min(max(_FEWEST_TREES, n_trees), _MOST_TREES)
        n_leaves = max(_FEWEST_LEAVES, n_mixes // _MIXES_PER_LEAF)
        table = _as_table(background.points, background.table.weights)
        engines = []
        for target in mixes.outputs.T:
            trees = HistGradientBoostingRegressor(
                max_iter=n_trees, max_leaf_nodes=n_leaves, **_BOOSTING
            )
            # On several threads, the order of its sums could change a split.
            with threadpool_limits(1, user_api="openmp"):
                trees.fit(points, target)
                choice = Engines.of(adapt(trees), table, None).choose(table, "response")
            engines.append(choice.engine)
        return cls(engines, table, _outputs(engines, table))

    def values(self, points: Array) -> Array:
        """Rows by features by outputs: the trees' exact Shapley values."""
        n_features = points.shape[1]
        request = ShapleyRequest(np.arange(n_features), n_features, self.table)
        rows = _as_table(points)
        found = [engine.shapley(rows, request).values for engine in self.engines]
        return np.concatenate(found, axis=2)

    def gains(self, points: Array, background: Background, draws: Draws) -> Array:
        ends = self._predict(points)
        return gains(
            self._predict, points, background, draws, starts=self.outputs, ends=ends
        )

    def swaps_of_rest(
        self, engine: Engine, rows: Explained, background: Background, draws: Draws
    ) -> Array:
        """The gains of the model less the trees, from swaps."""

        def rest(points: Array, donors: Array) -> Array:
            return background.predict(engine, points, donors) - self._predict(points)

        starts = background.outputs - self.outputs
        ends = rows.outputs - self._predict(rows.points)
        return swap_gains(
            rest, rows.points, background, draws, starts=starts, ends=ends
        )

    def _predict(self, points: Array, donors: Array | None = None) -> Array:
        return _outputs(self.engines, _as_table(points))


def _knots(values: Array, most: int) -> Array:
    """The distinct values in order, or about `most` of them, with NaN last."""
    distinct = np.unique(values)
    step = -(-len(distinct) // most)
    # The last two are kept: the largest number and any NaN.
    return np.union1d(distinct[::step], distinct[-2:])


def _as_table(points: Array, weights: Array | None = None) -> Table:
    return replace(read_table(points, ModelColumns()), weights=weights)


def _outputs(engines: list[Engine], table: Table) -> Array:
    blocks = list(table.blocks(engines[0].block_rows(len(table))))
    return np.hstack(
        [np.vstack([engine.predict(block) for block in blocks]) for engine in engines]
    )
