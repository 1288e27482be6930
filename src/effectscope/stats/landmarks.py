"""Where a model's curve jumps or changes slope.

A line and a few steps and hinges are fitted to the curve's points, each weighted by its
share of the rows. A turn is kept if it cuts what is left by a fixed factor.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from effectscope.stats.splines import natural_spline
from effectscope.stats.turns import (
    MOST_TURNS,
    LandmarkKind,
    Search,
    Turn,
    apportion_change,
    columns_of,
    hinge_kind,
    slope_contrasts,
    with_true_steps,
)
from effectscope.support.typing import Array

# The first six were tuned on the shapes of simulations/landmarks.py.
_FACTOR = 1.6  # by which a turn must cut the sum of squares that is left
_FLOOR = 0.005  # of the curve's own sum of squares, added to what is left
_VISIBLE = 0.03  # of the curve's range: the square of this is added too
_APART = 0.04  # of the rows, between two steps or two hinges
_TAIL = 0.07  # of the rows at each end, where trees go flat for lack of rows
_SMOOTHER = 10  # a spline that leaves this many times less than the turns has no corner
# The means of this fraction of the rows on each side of a step show half of its size.
_JUMP_WINDOW = 0.02
_SPLINE_KNOTS = 7
_PROMINENCE = 0.1  # of a smooth curve's range, for a peak or a trough
_MOST_CUTS = 210  # the search costs their square
_FEWEST_POINTS = 4  # any three are fitted exactly by a step, and by a hinge


class Landmark(NamedTuple):
    """A place where a curve turns. `size` is NaN unless it is a step."""

    kind: LandmarkKind
    at: float
    size: float
    slope_before: float
    slope_after: float

    @property
    def sort(self) -> int:
        """The same number for landmarks that jump, or bend, in the same direction."""
        if self.kind == "step":
            return 1 if self.size > 0 else -1
        return 2 if self.slope_after > self.slope_before else -2


class Detector:
    """Finds the landmarks of curves that share their points.

    Args:
        x: The points, in ascending order.
        mass: The rows at or nearest each point. None may be zero.
    """

    def __init__(self, x: Array, mass: Array) -> None:
        self._x = x
        self._mass = mass / mass.sum()
        self._ranks = np.cumsum(self._mass)
        self._centre = self._mass @ x
        self._scale = np.ptp(x) or 1.0
        self._unit = (x - self._centre) / self._scale
        self._line = np.column_stack([np.ones(len(x)), self._unit])
        cuts = np.arange(len(x) - 1)
        if len(cuts) > _MOST_CUTS:
            shares = np.arange(1, _MOST_CUTS) / _MOST_CUTS
            cuts = np.unique(self._ranks[:-2].searchsorted(shares))
        self._search = Search.of(
            self._unit[cuts],
            self._unit,
            self._mass,
            self._line,
            np.zeros(len(x)),
            ranks=self._ranks[cuts],
            apart=_APART,
        )

    def find(
        self, curve: Array, replicates: Array | None = None
    ) -> list[list[Landmark]]:
        """The curve's landmarks, then each replicate's.

        A replicate starts from the curve's own turns, moves them, and drops those that
        it does not need.
        """
        curves = curve[None] if replicates is None else np.vstack([curve, replicates])
        if len(self._x) < _FEWEST_POINTS or np.ptp(curve) == 0:
            return [[] for _ in curves]
        curves = curves - (curves @ self._mass)[:, None]
        bent = curves - self._fitted(self._line, curves.T).T
        searches = self._search.each(self._unit, (bent * self._mass).T)
        floors = (
            _FLOOR * curves**2 @ self._mass + (_VISIBLE * np.ptp(curves, axis=1)) ** 2
        )
        budgets = bent**2 @ self._mass + floors
        chosen = _selected(searches[0], budgets[0], floors[0])
        # A steep slope can fit as a step. Hinges then have to describe it.
        while steps := self._find_false_steps(curves[0], searches[0].turns(chosen)):
            searches = [search.exclude(steps) for search in searches]
            chosen = _selected(searches[0], budgets[0], floors[0])
        if chosen and self._is_smooth(curves[0], searches[0].turns(chosen)):
            return [self._described(own, self._extremes(own)) for own in curves]
        turns = [searches[0].turns(chosen)]
        for search, budget in zip(searches[1:], budgets[1:], strict=True):
            turns.append(search.turns(_pruned(search, chosen, budget)))
        return [self._described(*own) for own in zip(curves, turns, strict=True)]

    def _find_false_steps(self, curve: Array, turns: Sequence[Turn]) -> list[Turn]:
        """Return the steps across which the nearest points do not jump."""
        terms = np.hstack([self._line, columns_of(turns, self._unit)])
        coefficients = self._coefficients(terms, curve)
        residuals = curve - terms @ coefficients
        running = np.cumulative_sum(self._mass * residuals, include_initial=True)
        steps = []
        for turn, size in zip(turns, coefficients[2:], strict=True):
            if not turn.is_step:
                continue
            rank = self._ranks[self._unit.searchsorted(turn.at)]
            sides = rank + np.array([-_JUMP_WINDOW, 0, _JUMP_WINDOW])
            sums = np.diff(np.interp(sides, np.append(0, self._ranks), running))
            jump = size + (sums[1] - sums[0]) / _JUMP_WINDOW
            if jump / size < 0.5:
                steps.append(turn)
        return steps

    def _coefficients(self, design: Array, values: Array) -> Array:
        weighted = design.T * self._mass
        return np.linalg.lstsq(weighted @ design, weighted @ values, rcond=1e-13)[0]

    def _fitted(self, design: Array, values: Array) -> Array:
        return design @ self._coefficients(design, values)

    def _left(self, terms: Array, curve: Array) -> float:
        fitted = self._fitted(np.hstack([self._line, terms]), curve)
        return float(self._mass @ (curve - fitted) ** 2)

    def _is_smooth(self, curve: Array, turns: Sequence[Turn]) -> bool:
        """Whether the turns only follow a steady curve, as of a logistic regression."""
        if len(self._x) < 2 * _SPLINE_KNOTS:
            return False
        by_rank = np.interp(np.linspace(0, 1, _SPLINE_KNOTS), self._ranks, self._unit)
        by_value = np.linspace(self._unit[0], self._unit[-1], _SPLINE_KNOTS)
        splines = [natural_spline(self._unit, knots) for knots in (by_rank, by_value)]
        if self._x[0] > 0:  # no spline follows a logarithm near zero
            splines.append(np.log(self._x)[:, None])
        by_spline = self._left(np.hstack(splines), curve)
        return _SMOOTHER * by_spline < self._left(columns_of(turns, self._unit), curve)

    def _extremes(self, curve: Array) -> list[Turn]:
        """A hinge at each clear peak and trough."""
        from scipy.signal import find_peaks

        least = _PROMINENCE * np.ptp(curve)
        peaks = [find_peaks(side, prominence=least)[0] for side in (curve, -curve)]
        return [Turn(at, False) for at in self._unit[np.sort(np.concatenate(peaks))]]

    def _terms(self, curve: Array, turns: Sequence[Turn]) -> Array:
        """The line's slope, and then each turn's coefficient."""
        design = np.hstack([self._line, columns_of(turns, self._unit)])
        return self._coefficients(design, curve)[1:]

    def _described(self, curve: Array, turns: Sequence[Turn]) -> list[Landmark]:
        if not turns:
            return []
        turns = with_true_steps(turns, self._terms(curve, turns), self._unit)
        terms = self._terms(curve, turns)
        befores, afters = (own @ terms / self._scale for own in slope_contrasts(turns))
        fractions = apportion_change(turns, self._unit, curve, self._mass)
        found = []
        for turn, size, before, after, sides in zip(
            turns, terms[1:], befores, afters, pairwise(fractions), strict=True
        ):
            point = self._unit.searchsorted(turn.at)
            if turn.is_step:
                at = self._x[point : point + 2].mean()
                found.append(Landmark("step", at, size, before, after))
            elif not self._flattens_in_tail(point, before, after):
                kind = hinge_kind(before, after, sides)
                found.append(Landmark(kind, self._x[point], np.nan, before, after))
        return found

    def _flattens_in_tail(self, point: int, before: float, after: float) -> bool:
        if abs(after) < abs(before):
            return bool(1 - self._ranks[point] < _TAIL)
        return bool(self._ranks[point] - self._mass[point] < _TAIL)


def _cost(search: Search, chosen: list[int], budget: float) -> float:
    return (budget - search.gain(chosen)) * _FACTOR ** len(chosen)


def _selected(search: Search, budget: float, floor: float) -> list[int]:
    """The turns of least cost. `budget` is what the line leaves, plus the floor."""
    best: list[int] = []
    latest: list[int] = []
    for count in range(1, MOST_TURNS + 1):
        to_beat = _cost(search, best, budget)
        if floor * _FACTOR**count >= to_beat or not (grown := search.grown(latest)):
            break
        latest = grown
        if _cost(search, latest, budget) < to_beat:
            best = latest
    return best


def _pruned(search: Search, chosen: list[int], budget: float) -> list[int]:
    chosen = search.settled(chosen)
    while chosen:
        subsets = [chosen[:k] + chosen[k + 1 :] for k in range(len(chosen))]
        fewer = search.settled(max(subsets, key=search.gain))
        if _cost(search, fewer, budget) > _cost(search, chosen, budget):
            break
        chosen = fewer
    return chosen
