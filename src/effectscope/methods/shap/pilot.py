"""A trial run on a few rows, which settles how SHAP values are estimated.

It shows whether a surrogate is worth its fit, whether walks or swaps have less noise
for their cost, and how many draws a row needs.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, sqrt
from typing import NamedTuple, Self

import numpy as np

from effectscope.data import Table
from effectscope.engines import Engine
from effectscope.methods.shap.controls import MainEffects, Mixes, Surrogate
from effectscope.methods.shap.estimating import Estimator, Swapper, Walker, balanced
from effectscope.methods.shap.walks import (
    Background,
    Draws,
    Explained,
    draws_for,
    points_of,
)
from effectscope.support.streams import stream
from effectscope.support.typing import Array

SMALL_BACKGROUND = 100  # rows, as the shap package takes by default

# Errors, as shares of the values' root mean square.
_AIM = 0.025
_ACCEPTABLE = 0.05  # to get below this, a surrogate is fitted again, to more rows
_TOLERABLE = 0.1  # to get below this, a large job too may take a small job's draws

_PILOT_ROWS = 64
_PILOT_WALKS = 256  # draws in all: they give the noise to about a tenth
_PILOT_SWAPS = 2048  # these cost about as much
# The most extreme background rows are each tried on so many of those rows.
_OUTLIERS = 8
_ROWS_PER_OUTLIER = 8
_FEWEST_DRAWS = 16  # with fewer, a row's standard errors say little
# Swaps spread noise evenly. They may raise no feature's variance more than this, so a
# weak feature is not drowned, and one that the model ignores keeps its zero.
_MOST_NOISE_RAISED = 4

# The most evaluations for one row of a large job. Few features need fewer, and many
# features get a number of walks instead.
ROW_EVALUATIONS = 1800
_EVALUATIONS_PER_COALITION = 8
_WALKS_ALLOWED = 32
# A small job can afford this many times as much for a row. But one background row has
# only so much to tell.
_SMALL_JOB_FACTOR = 6
_WALKS_PER_DONOR = 32
# So few features need no surrogate in any job. Their walks are short, and this many
# cover the background finely.
_FEW_FEATURES = 3
_WALKS_PER_COALITION = 16

# A surrogate pays for its fit in a job of more evaluations than this, for each output.
_SMALL_JOB = 500_000
_GOOD_ENOUGH = 2  # nor is it fitted just to save this factor of draws
_EVALUATIONS_PER_MIX = 100  # of the job without a surrogate
_FEWEST_MIXES = 20_000
_MOST_MIXES = 100_000
_MORE_MIXES = 1.5  # for each of those, in a second fit: a tenth off the error
_MOST_MIXED_CELLS = 2**22  # 32 MB
_MIXED_ROWS = 10_000  # of those to explain: enough to show where they lie
_FEWEST_KNOTS = 256  # of a main effect


class _Trial(NamedTuple):
    """How one sampler did.

    Attributes:
        noise: Features by outputs: the variance of one draw.
        needed: The evaluations that bring a row's error down to the aim.
        values: Its estimates for the pilot's rows.
        known: Their exact values under any surrogate.
    """

    sampler: Walker | Swapper
    noise: Array
    needed: float
    values: Array
    known: Array

    def error(self, evaluations: float) -> float:
        return _AIM * sqrt(self.needed / evaluations)


class _Aid(NamedTuple):
    """A surrogate, and its exact values for the pilot's rows."""

    surrogate: Surrogate
    known: Array


@dataclass(frozen=True)
class _Pilot:
    """A few rows, on which samplers are tried.

    Attributes:
        draws: Those of their walks.
        plain: The model's gains in these, without any control.
    """

    engine: Engine
    background: Background
    main_effects: MainEffects
    rows: Explained
    draws: Draws
    plain: Array
    rng: np.random.Generator

    @classmethod
    def of(
        cls, engine: Engine, rows: Table, background: Background, n_rows: int, seed: int
    ) -> Self:
        rng = stream(seed, "shapley pilot")
        tried = Explained.of(engine, rows.sample(_PILOT_ROWS, rng))
        count = _PILOT_WALKS // len(tried.points)
        draws = draws_for(tried.points, background, count, rng)
        plain = tried.gains(engine, background, draws)
        main_effects = MainEffects.of(engine, background, max(_FEWEST_KNOTS, n_rows))
        return cls(engine, background, main_effects, tried, draws, plain, rng)

    @cached_property
    def walk_cost(self) -> float:
        """Both walks of a draw ask the model between each step and the next."""
        n_moves = float(self.draws.moves.sum(axis=2).mean())
        return max(1.0, 2 * (n_moves - 1))

    def walks(self, aid: _Aid | None = None) -> _Trial:
        """Whole walks, with the control that takes most noise off each feature."""
        candidates = [self.plain - self.main_effects.misses(self.draws), self.plain]
        surrogate = None
        known = np.zeros_like(self.plain[:, 0])
        if aid is not None:
            surrogate, known = aid
            imitated = surrogate.gains(self.rows.points, self.background, self.draws)
            candidates.append(self.plain - imitated + known[:, None])
        controls = np.argmin([_noise_of(own) for own in candidates], axis=0)
        walker = Walker(self.main_effects, surrogate, controls, self.walk_cost)
        return self._judged(walker, np.choose(controls, candidates), known)

    def swaps(self, aid: _Aid) -> _Trial:
        surrogate, known = aid
        points = self.rows.points
        count = _PILOT_SWAPS // len(points)
        draws = draws_for(points, self.background, count, self.rng)
        swapper = Swapper(surrogate, _noise_of(self.plain))
        found = swapper.estimates(self.engine, self.rows, self.background, draws, known)
        return self._judged(swapper, found.by_draw, known)

    def with_surrogate(self, mixes: Mixes) -> _Trial:
        """The better sampler, with a surrogate that learns from these."""
        surrogate = Surrogate.fit(mixes, self.background)
        aid = _Aid(surrogate, surrogate.values(self.rows.points))
        walks = self.walks(aid)
        if not self._moved_every_feature():  # the model may ignore the others
            return walks
        swaps = self.swaps(aid)
        most_noise = _MOST_NOISE_RAISED * walks.noise * walks.sampler.cost
        drowns_none = np.all(swaps.noise * swaps.sampler.cost <= most_noise)
        if drowns_none and swaps.needed < walks.needed:
            return swaps
        return walks

    def noise_of_outliers(self, trial: _Trial, n_draws: int) -> Array:
        """Features by outputs: a draw's variance from the most extreme donors alone.

        A row's own draws will mostly miss them, and so cannot show it.
        """
        background = self.background
        chance_of_missing = (1 - n_draws * background.shares).clip(min=0)
        weights = background.shares * chance_of_missing
        if not weights.any():
            return np.zeros_like(trial.noise)
        # Large effects may cancel in a row's own output, but not along a walk.
        distances = np.sum((background.outputs - background.base) ** 2, axis=1)
        distances += np.sum(self.main_effects.effects**2, axis=(1, 2))
        outliers = np.argsort(weights * distances)[-_OUTLIERS:]

        few = slice(_ROWS_PER_OUTLIER)
        rows = Explained(self.rows.points[few], self.rows.outputs[few])
        donors = np.tile(outliers, (len(rows.points), 1))
        noise = self.rng.random((*donors.shape, 1 + rows.points.shape[1]))
        draws = Draws.of(rows.points[:, None], background.points[donors], donors, noise)
        found = trial.sampler.estimates(
            self.engine, rows, background, draws, trial.known[few]
        )
        squares = np.mean((found.by_draw - trial.values[few, None]) ** 2, axis=0)
        return np.tensordot(weights[outliers], squares, axes=1)

    def _moved_every_feature(self) -> bool:
        """Whether the walks tried all that vary in the background, however rarely."""
        moved = self.draws.moves.any(axis=(0, 1))
        unmoved = self.background.points.T[~moved]
        return all(len(np.unique(values)) == 1 for values in unmoved)

    def _judged(
        self, sampler: Walker | Swapper, estimates: Array, known: Array
    ) -> _Trial:
        values = estimates.mean(axis=1)
        totals = self.rows.outputs - self.background.base
        estimates = balanced(estimates, totals, _noise_of(estimates)[None])
        noise = _noise_of(estimates)
        squares = np.mean(estimates.mean(axis=1) ** 2, axis=0)
        signal = np.sum(squares - noise / estimates.shape[1], axis=0)
        # Where noise hides the values, the most draws are needed.
        allowed = np.maximum(_AIM**2 * signal, np.finfo(np.float32).tiny)
        n_draws = float(np.max(noise.sum(axis=0) / allowed))
        return _Trial(sampler, noise, n_draws * sampler.cost, values, known)


def estimator_for(
    engine: Engine,
    rows: Table,
    table: Table,
    *,
    n_rows: int,
    population: int,
    seed: int,
) -> Estimator:
    """An estimator for `n_rows` rows like `rows`, with `table` as its background.

    `population` is the number of rows from which the background was drawn.
    """
    pilot = _Pilot.of(engine, rows, Background.of(engine, table), n_rows, seed)
    trial = pilot.walks()

    # These count the evaluations for one row.
    n_features = len(table.features)
    most: float = min(ROW_EVALUATIONS, _EVALUATIONS_PER_COALITION * 2**n_features)
    most = max(most, _WALKS_ALLOWED * pilot.walk_cost)
    most_of_donors = _WALKS_PER_DONOR * len(table) * pilot.walk_cost
    most_unaided = min(_SMALL_JOB_FACTOR * most, most_of_donors)

    unaided_job = n_rows * min(trial.needed, most_unaided)
    if unaided_job <= _SMALL_JOB * engine.outputs:
        most = most_unaided
    elif n_features <= _FEW_FEATURES:
        most = _WALKS_PER_COALITION * 2**n_features * pilot.walk_cost
        most_unaided = min(most, most_unaided)
    elif trial.needed > _GOOD_ENOUGH * most:
        trial = _aided(pilot, rows, unaided_job, most) or trial

    most = max(most, trial.needed * (_AIM / _TOLERABLE) ** 2)
    evaluations = min(trial.needed, most, most_unaided)
    n_draws = _draws(trial.sampler, evaluations, len(table))
    return Estimator(
        background=pilot.background,
        sampler=trial.sampler,
        seed=seed,
        n_draws=n_draws,
        noise=trial.noise,
        least_noise=pilot.noise_of_outliers(trial, n_draws),
        unseen=max(0, 1 / len(table) - 1 / population),
    )


def _aided(pilot: _Pilot, rows: Table, job: float, most: float) -> _Trial | None:
    """With a surrogate, unless the rows are too wide for one.

    `job` is all the evaluations that it would take without, and `most` a row's limit.
    """
    room = _MOST_MIXED_CELLS // len(rows.features)
    if room < _FEWEST_MIXES:
        return None
    wanted = np.clip(job / _EVALUATIONS_PER_MIX, _FEWEST_MIXES, _MOST_MIXES)
    n_mixes = min(int(wanted), room)
    ends = points_of(rows.sample(_MIXED_ROWS, pilot.rng))
    mixes = Mixes.draw(pilot.engine, ends, pilot.background, n_mixes, pilot.rng)
    trial = pilot.with_surrogate(mixes)

    n_more = int(_MORE_MIXES * n_mixes)
    if trial.error(most) <= _ACCEPTABLE or n_mixes + n_more > room:
        return trial
    more = Mixes.draw(pilot.engine, ends, pilot.background, n_more, pilot.rng)
    return pilot.with_surrogate(mixes.joined(more))


def _draws(sampler: Walker | Swapper, evaluations: float, n_donors: int) -> int:
    """How many draws a row gets for about this many evaluations."""
    n_draws = max(_FEWEST_DRAWS, ceil(evaluations / sampler.cost))
    has_walks_to_spare = isinstance(sampler, Walker) and n_draws > n_donors
    if n_donors <= SMALL_BACKGROUND or has_walks_to_spare:
        # Every background row then counts equally often.
        return n_donors * max(1, n_draws // n_donors)
    return n_draws


def _noise_of(estimates: Array) -> Array:
    """Features by outputs: the variance of one draw, averaged over the rows."""
    return estimates.var(axis=1, ddof=1).mean(axis=0)
