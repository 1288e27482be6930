"""Estimates of the Shapley values of any model, with their standard errors.

Each row has draws of its own from the whole background, so their spread measures all
the error. `pilot.py` settles how draws are made, and how many a row needs.

Compare Witter, Liu and Musco (2025), "Regression-adjusted Monte Carlo estimators for
Shapley values and probabilistic values".
"""

from dataclasses import dataclass
from math import ceil
from typing import ClassVar, NamedTuple

import numpy as np

from effectscope.data import Table
from effectscope.engines import Engine
from effectscope.engines.base import CACHED_FLOATS, slices
from effectscope.methods.shap.controls import MainEffects, Surrogate
from effectscope.methods.shap.game import ShapValues
from effectscope.methods.shap.walks import Background, Draws, Explained, draws_for
from effectscope.support.streams import stream
from effectscope.support.typing import Array

# A row's variances count the pilot's as this many draws, since its own few may have
# missed the rare background rows that matter.
_PRIOR_DRAWS = 4

_MAIN_EFFECTS, _NO_CONTROL, _SURROGATE = range(3)  # a tie goes to the first


class Estimates(NamedTuple):
    """What some rows' draws show.

    Attributes:
        by_draw: Rows by draws by features by outputs.
        spread: The variance of one draw without any control.
        doubt: A variance that the draws may not show.
    """

    by_draw: Array
    spread: Array
    doubt: Array | float = 0


@dataclass(frozen=True)
class Walker:
    """Estimates from whole walks, in which each feature has a control of its own.

    Attributes:
        main_effects: The first control.
        surrogate: The second, if it is worth its fit.
        controls: Features by outputs: which control each uses.
        cost: The evaluations of the model that a draw takes, on average.
    """

    main_effects: MainEffects
    surrogate: Surrogate | None
    controls: Array
    cost: float
    unit: ClassVar[str] = "orders"  # of the features: a draw has two

    def estimates(
        self,
        engine: Engine,
        rows: Explained,
        background: Background,
        draws: Draws,
        known: Array,
    ) -> Estimates:
        """`known` has the rows' exact values under any surrogate."""
        plain = rows.gains(engine, background, draws)
        misses = self.main_effects.misses(draws) * (self.controls == _MAIN_EFFECTS)
        if self.surrogate is not None:
            imitated = self.surrogate.gains(rows.points, background, draws)
            misses += (imitated - known[:, None]) * (self.controls == _SURROGATE)
        return Estimates(plain - misses, plain.var(axis=1), self.main_effects.doubt)


@dataclass(frozen=True)
class Swapper:
    """Estimates from a surrogate's exact values, and swaps for what it leaves.

    Attributes:
        spread: As in `Estimates`. Swaps do not show it, so it is the pilot's.
    """

    surrogate: Surrogate
    spread: Array
    cost: ClassVar[float] = 2
    unit: ClassVar[str] = "subsets"

    def estimates(
        self,
        engine: Engine,
        rows: Explained,
        background: Background,
        draws: Draws,
        known: Array,
    ) -> Estimates:
        rest = self.surrogate.swaps_of_rest(engine, rows, background, draws)
        return Estimates(known[:, None] + rest, self.spread)


@dataclass(frozen=True)
class Estimator:
    """A task that gives a block's estimated SHAP values.

    Attributes:
        background: The rows that stand in for an unknown feature.
        sampler: Turns each draw into an estimate.
        seed: The source of the draws.
        n_draws: For each row.
        noise: Features by outputs: the variance of one draw in the pilot.
        least_noise: The variance that comes of the most extreme background rows alone.
        unseen: The variance of the background's mean, as a share of that of one row.
            It is zero unless the background is a sample.
    """

    background: Background
    sampler: Walker | Swapper
    seed: int
    n_draws: int
    noise: Array
    least_noise: Array
    unseen: float

    @property
    def evaluations(self) -> int:
        """Of the model, for one row."""
        return 1 + ceil(self.n_draws * self.sampler.cost)

    def __call__(self, engine: Engine, block: Table) -> ShapValues:
        points, outputs = Explained.of(engine, block)
        values = np.empty((*points.shape, engine.outputs))
        errors = np.empty_like(values)
        known = np.zeros(values.shape)
        if self.sampler.surrogate is not None:
            known = self.sampler.surrogate.values(points)

        step = max(1, CACHED_FLOATS // (2 * self.n_draws * self.noise.size))
        for rows in slices(len(block), step):
            rng = stream(self.seed, "shapley draws")
            draws = draws_for(points[rows], self.background, self.n_draws, rng)
            explained = Explained(points[rows], outputs[rows])
            found = self.sampler.estimates(
                engine, explained, self.background, draws, known[rows]
            )
            totals = outputs[rows] - self.background.base
            values[rows], variances = self._summing_to(totals, found.by_draw)
            errors[rows] = np.sqrt(variances + self.unseen * found.spread + found.doubt)
        return ShapValues(self.background.base, values, errors=errors)

    def _summing_to(self, totals: Array, estimates: Array) -> tuple[Array, Array]:
        """The means of each row's draws, which reach its total, and their variances."""
        reaching = balanced(estimates, totals, self._variances(estimates))
        return reaching.mean(axis=1), self._variances(reaching) / self.n_draws

    def _variances(self, estimates: Array) -> Array:
        """Those of one draw, from the steps between draws.

        Draws come in turn from each part of the background. What sets distant parts
        apart is no error, as every row meets them all.
        """
        steps = np.diff(estimates, axis=1)
        squares = np.einsum("rdjk,rdjk->rjk", steps, steps) / 2
        squares += _PRIOR_DRAWS * self.noise
        variances = squares / (self.n_draws - 1 + _PRIOR_DRAWS)
        return np.maximum(variances, self.least_noise)


def balanced(estimates: Array, totals: Array, variances: Array) -> Array:
    """Each draw's estimates, made to sum to their row's total.

    What they lack goes to the features in proportion to their variances, which are rows
    by features by outputs. So a feature that is known exactly, as one that the model
    ignores, stays so.
    """
    weights = np.where(variances.any(axis=1, keepdims=True), variances, 1)
    shares = weights / weights.sum(axis=1, keepdims=True)
    gaps = totals[:, None, None] - estimates.sum(axis=2, keepdims=True)
    return estimates + shares[:, None] * gaps
