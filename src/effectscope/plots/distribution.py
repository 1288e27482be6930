"""The strip at a panel's foot that shows where the rows lie.

Whatever draws returns the share of the panel's height that it takes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.collections import Collection, LineCollection, PolyCollection
from matplotlib.typing import ColorType

from effectscope.curves.records import Curve, Distribution
from effectscope.plots.rulers import NumberRuler, Ruler, as_numbers
from effectscope.plots.style import GREY, MUTED, Pen, paler
from effectscope.support.typing import Array

# Shares of the panel's height.
_RUG_HEIGHT = 0.035
_BAR_HEIGHT = 0.11
_SHORTEST_SPIKE = 0.012  # a rare value must still show
_TALLEST_STACK = 0.24  # of all subgroups' strips

_FEW_VALUES = 10  # a rug of so few values would hide how many rows each has
_HALF_BAR = 0.35  # of the distance between two levels
_BAR_COLOUR = "#C8C8C8"
_COARSE_BARS = 20  # as many as 200 quantiles can fill
_STRIP_FILL = 0.85  # the rest parts two subgroups' strips


def draw_distribution(ruler: Ruler, curve: Curve, style: str | None) -> float:
    return _Strip(ruler).draw(curve, style)


def draw_distributions(
    ruler: Ruler, curves: Sequence[Curve], pens: Sequence[Pen], style: str | None
) -> float:
    """A strip for each subgroup in its own colour, the first on top."""
    tallest = _TALLEST_STACK / len(curves)
    floor = 0.0
    for curve, pen in zip(curves[::-1], pens[::-1], strict=True):
        strip = _Strip(ruler, floor, _STRIP_FILL * tallest, pen.colour)
        floor += strip.draw(curve, style) / _STRIP_FILL
    return floor


def row_counts(curve: Curve) -> Array:
    """The rows at or nearest each of a curve's points."""
    if curve.nearest_counts is not None:
        return curve.nearest_counts
    return curve.counts


@dataclass(frozen=True)
class _Strip:
    """Stands on `floor`, and is at most `tallest`. Without a `colour` it is grey."""

    ruler: Ruler
    floor: float = 0.0
    tallest: float = _BAR_HEIGHT
    colour: ColorType | None = None

    @property
    def height(self) -> float:
        return min(self.tallest, _BAR_HEIGHT)

    def draw(self, curve: Curve, style: str | None) -> float:
        ruler = self.ruler
        if not style:
            return 0.0
        if not isinstance(ruler, NumberRuler):
            return self._level_bars(curve)
        if curve.distribution is None:
            return 0.0
        if style == "rug":
            return self._rug(curve.distribution)
        return self._histogram(ruler, curve, curve.distribution)

    def _level_bars(self, curve: Curve) -> float:
        centres = self.ruler.place(curve.x)
        counts = row_counts(curve)
        if curve.when_missing:
            centres = np.append(centres, self.ruler.missing)
            counts = np.append(counts, curve.when_missing.count)
        return self._bars(centres - _HALF_BAR, centres + _HALF_BAR, counts)

    def _histogram(
        self, ruler: NumberRuler, curve: Curve, distribution: Distribution
    ) -> float:
        edges = as_numbers(distribution.edges, ruler.kind)
        counts = distribution.counts
        if ruler.scale.name != "linear" or ruler.scale.is_cut:
            # The stored bars are even over the whole linear range, so make others.
            edges = ruler.scale.at_share(np.linspace(0, 1, _COARSE_BARS + 1))
            edges[[0, -1]] = ruler.low, ruler.high
            quantiles = as_numbers(distribution.quantiles, ruler.kind)
            counts = np.histogram(quantiles, edges)[0] * counts.sum() / len(quantiles)
        edges = np.clip(edges, ruler.low, ruler.high)
        lefts = edges[:-1]
        rights = edges[1:]
        if curve.when_missing:
            left, right = ruler.aside(ruler.missing, [-0.25, 0.25])
            lefts = np.append(lefts, left)
            rights = np.append(rights, right)
            counts = np.append(counts, curve.when_missing.count)
        return self._bars(lefts, rights, counts)

    def _rug(self, distribution: Distribution) -> float:
        x = self.ruler.place(distribution.quantiles)
        x = x[np.isfinite(x)]
        values, counts = np.unique(x, return_counts=True)
        if 0 < len(values) <= _FEW_VALUES:
            return self._spikes(values, counts)
        height = min(self.tallest, _RUG_HEIGHT)
        marks = [[(at, self.floor), (at, self.floor + height)] for at in x]
        colour = self.colour or MUTED
        self._add(LineCollection(marks, colors=colour, linewidths=0.6, alpha=0.45))
        return height

    def _spikes(self, values: Array, counts: Array) -> float:
        heights = np.maximum(self.height * counts / counts.max(), _SHORTEST_SPIKE)
        spikes = []
        for at, height in zip(values, heights, strict=True):
            spikes.append([(at, self.floor), (at, self.floor + height)])
        self._add(LineCollection(spikes, colors=self.colour or GREY, linewidths=2))
        return self.height

    def _bars(self, lefts: Array, rights: Array, counts: Array) -> float:
        shown = (rights > lefts) & (counts > 0)
        floor = self.floor
        tops = floor + self.height * counts[shown] / counts[shown].max(initial=0)
        bars = []
        for left, right, top in zip(lefts[shown], rights[shown], tops, strict=True):
            bars.append([(left, floor), (left, top), (right, top), (right, floor)])
        colour = paler(self.colour) if self.colour else _BAR_COLOUR
        self._add(PolyCollection(bars, facecolors=colour, linewidths=0))
        return self.height

    def _add(self, marks: Collection) -> None:
        ax = self.ruler.panel.ax
        marks.set(transform=ax.get_xaxis_transform(), label="_distribution")
        ax.add_collection(marks, autolim=False)
