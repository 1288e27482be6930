"""How numbers are spread along an axis, and how far it reaches.

On a linear axis, a long tail squeezes most rows into a sliver. So by default the axis
takes a log scale, or stops short of the tail, where that gives the bulk its room.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from matplotlib.ticker import MaxNLocator

from effectscope.plots.settings import AxisChoice, ScaleName
from effectscope.support import wording
from effectscope.support.typing import Array, ArrayLike

_TAIL = 0.05  # the share of rows on each side of the bulk
_LEAST_ROOM = 0.3  # of the axis, for the bulk. A million normal draws give it a third.
_AMPLE_ROOM = 0.5  # even a lopsided bulk can be read in this much
_LEAST_MARKS = 8  # fewer distinct quantiles than this have no bulk to speak of
_LOPSIDED = 0.25  # of the bulk's width holds its lower half, as in an exponential
_FINEST_SHARE = 0.005  # that a distribution's quantiles resolve
_ROUND_STEPS = [1, 2, 5, 10]


@dataclass(frozen=True)
class Scale:
    """An axis that shows the numbers from `low` to `high`.

    Attributes
    ----------
    quantiles
        Evenly spaced quantiles of the rows, or none where those are not known.
    is_cut
        Whether values lie beyond the ends.
    """

    name: ScaleName
    low: float
    high: float
    quantiles: Array
    is_cut: bool = False

    def forward(self, values: ArrayLike) -> Array:
        """Positions that are evenly spread on the page."""
        values = np.asarray(values, dtype=float)
        if self.name == "log":
            return np.log10(np.maximum(values, np.finfo(float).tiny))
        if self.name == "quantile":
            return _extended(values, *self._knots())
        return values

    def inverse(self, positions: ArrayLike) -> Array:
        positions = np.asarray(positions, dtype=float)
        if self.name == "log":
            return 10**positions
        if self.name == "quantile":
            knots, ranks = self._knots()
            return _extended(positions, ranks, knots)
        return positions

    def share_of(self, values: ArrayLike) -> Array:
        """How far along each value lies: 0 at `low`, and 1 at `high`."""
        start, end = self.forward([self.low, self.high])
        return (self.forward(values) - start) / (end - start)

    def at_share(self, shares: ArrayLike) -> Array:
        """The reverse of `share_of`."""
        start, end = self.forward([self.low, self.high])
        return self.inverse(start + np.asarray(shares) * (end - start))

    def shows(self, values: Array) -> Array:
        return (values >= self.low) & (values <= self.high)

    def cut(self, low: float, high: float) -> Self:
        hides = self.is_cut or low > self.low or high < self.high
        return replace(self, low=low, high=high, is_cut=bool(hides))

    def tick_choices(self) -> list[Array]:
        """Sets of round ticks for an axis that is not linear, from many to few."""
        if self.name == "log":
            choices = log_ticks(self.low, self.high)
        else:
            choices = [self._quantile_ticks(count) for count in (7, 5, 4, 3, 2)]
        return [ticks[self.shows(ticks)] for ticks in choices]

    def rows_beyond(self, extent: tuple[float, float]) -> list[str]:
        """Words for the rows past each end at which the axis stops within `extent`."""
        sides = []
        if extent[0] < self.low:
            sides.append((self.quantiles < self.low, "below", self.low))
        if extent[1] > self.high:
            sides.append((self.quantiles > self.high, "above", self.high))
        return [
            f"{_share_in_words(beyond)} lie {side} {wording.number(end, digits=6)}"
            for beyond, side, end in sides
        ]

    def _knots(self) -> tuple[Array, Array]:
        """Values, and their ranks. Tied rows stand in the middle of their share."""
        inside = self.quantiles[self.shows(self.quantiles)]
        values = np.concatenate([[self.low], inside, [self.high]])
        knots, counts = np.unique(values, return_counts=True)
        return knots, np.cumsum(counts) - counts / 2

    def _quantile_ticks(self, count: int) -> Array:
        """Near even steps along the axis, each rounded as far as leaves it near."""
        ticks = []
        for share in np.linspace(0, 1, count):
            value = float(self.at_share(share))
            for digits in range(1, 16):
                tick = float(f"{value:.{digits}g}")
                is_near = abs(self.share_of(tick) - share) < 0.25 / count
                if is_near and self.low <= tick <= self.high:
                    ticks.append(tick)
                    break
        return np.unique(ticks)


def choose_scale(
    extent: tuple[float, float],
    quantiles: Array,
    choice: AxisChoice,
    marked: Sequence[float] = (),
) -> Scale:
    """The scale for values that span `extent`. By default, no mark is left off it."""
    whole = Scale("linear", *extent, quantiles)
    if choice.limits is not None:
        low, high = choice.limits
        whole = whole.cut(
            whole.low if low is None else low, whole.high if high is None else high
        )
        if whole.low >= min(whole.high, extent[1]) or whole.high <= extent[0]:
            raise ValueError(
                f"The limits {choice.limits} leave out all of {choice.feature!r}, "
                f"which runs from {extent[0]:g} to {extent[1]:g}."
            )
    if choice.scale == "log" and whole.low <= 0:
        raise ValueError(
            f"A log axis cannot show {choice.feature!r}, which reaches {whole.low:g}. "
            "Give it limits above zero, or a quantile axis."
        )
    if choice.scale != "auto":
        return replace(whole, name=choice.scale)
    if choice.limits is not None:
        return whole
    return _suited(whole, marked)


def log_ticks(low: float, high: float) -> list[Array]:
    """Sets of round ticks for a log axis, from many to few."""
    first = np.floor(np.log10(low))
    last = np.ceil(np.log10(high))
    powers = 10 ** np.arange(first, last + 1)
    choices = []
    if high / low < 4:  # too short for the multiples below
        for count in (6, 4, 2):
            locator = MaxNLocator(count, steps=_ROUND_STEPS)
            choices.append(np.asarray(locator.tick_values(low, high)))
    else:
        for multiples in ([1, 2, 5], [1, 3]):
            choices.append(np.outer(powers, multiples).ravel())
        exponents = np.arange(first, last + 1)
        for every in (1, 2, 3, 5, 10, 50):
            choices.append(powers[exponents % every == 0])
    return [ticks[(ticks >= low) & (ticks <= high)] for ticks in choices]


def _suited(whole: Scale, marked: Sequence[float]) -> Scale:
    """The whole linear axis, unless a log axis or stopping short suits the bulk."""
    # Ties count once, or a column of mostly zeros would have a bulk of no width.
    marks = np.unique(whole.quantiles[whole.shows(whole.quantiles)])
    if len(marks) < _LEAST_MARKS:
        return whole
    start = np.quantile(marks, _TAIL, method="higher")
    end = np.quantile(marks, 1 - _TAIL, method="lower")

    def room(scale: Scale) -> float:
        return float(np.ptp(scale.share_of([start, end])))

    # A log axis suits a bulk that is itself lopsided, and not a few far values.
    is_lopsided = np.median(marks) - start < _LOPSIDED * (end - start)
    if is_lopsided and whole.low > 0 and room(whole) < _AMPLE_ROOM:
        log = replace(whole, name="log")
        if room(log) >= max(_LEAST_ROOM, room(whole)):
            return log
    if room(whole) >= _LEAST_ROOM:
        return whole

    # Each tail keeps about as much room as the bulk has, and ends at a round number.
    width = end - start
    step = 10 ** np.floor(np.log10(width / 2))
    low = min([start - width, *(np.asarray(marked) - step)])
    high = max([end + width, *(np.asarray(marked) + step)])
    low = max(whole.low, np.floor(low / step) * step)
    high = min(whole.high, np.ceil(high / step) * step)
    return whole.cut(low, high)


def _extended(x: Array, knots: Array, heights: Array) -> Array:
    """A broken line through the knots, which goes on past them at its mean slope."""
    outside = x - np.clip(x, knots[0], knots[-1])
    return np.interp(x, knots, heights) + outside * np.ptp(heights) / np.ptp(knots)


def _share_in_words(beyond: Array) -> str:
    if not len(beyond):
        return "some rows"
    if not beyond.any():
        return f"under {_FINEST_SHARE:.1%} of rows"
    return f"about {100 * beyond.mean():.3g}% of rows"
