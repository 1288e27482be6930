"""A pair's effect, of one output, as contours or a heat map."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from effectscope.curves.records import Surface
from effectscope.plots.records import SurfacePlot
from effectscope.plots.rulers import (
    LEVELS,
    LevelRuler,
    NumberRuler,
    PlainFormatter,
    Ruler,
    are_codes,
    as_numbers,
    in_order,
    is_whole,
    midpoints,
    shown_in_order,
    zone_of,
)
from effectscope.plots.settings import Look
from effectscope.plots.sheet import Panel, Side
from effectscope.plots.style import DIVERGING, INK, SEQUENTIAL, Style
from effectscope.support import wording
from effectscope.support.typing import Array

_EMPTY_COLOUR = "#B4B4B4"
_SEQUENTIAL_STEPS = 20
_DIVERGING_STEPS = 21  # odd, so that zero lies within a white one
_LARGEST_DOT = 4  # points across
_SMALLEST_DOT = 1.2  # its colour must still show
_DOT_SHARE = 0.45  # of a cell's side, so that its colour still shows


def draw_surface(panel: Panel, plot: SurfacePlot, look: Look) -> None:
    picture = _Picture(panel, plot, look)
    if look.surface == "contour" and picture.is_continuous:
        picture.draw_contours()
    else:
        picture.draw_cells()
    picture.mask_empty_cells()
    if look.bands:
        picture.hatch_where_band_excludes_zero()
    if look.distribution:
        picture.dot_rows()
    picture.x.ruler.label(plot.x_label)
    picture.y.ruler.label(plot.y_label)


@dataclass(frozen=True)
class _Grid:
    """One side of a surface.

    Attributes
    ----------
    nodes
        The positions of the values that are shown.
    kept
        Their indices among the surface's values.
    between
        Whether cells lie between the nodes, and not around them.
    """

    ruler: Ruler
    nodes: Array
    kept: Array
    between: bool

    @property
    def edges(self) -> Array:
        if self.between:
            return self.nodes
        if isinstance(self.ruler, LevelRuler) or len(self.nodes) == 1:
            return _around(self.nodes)
        return np.concatenate([self.nodes[:1], midpoints(self.nodes), self.nodes[-1:]])

    @property
    def centres(self) -> Array:
        """The middle of what shows of each cell, or NaN if nothing does."""
        if not isinstance(self.ruler, NumberRuler):
            return self.nodes
        scale = self.ruler.scale
        shares = scale.share_of(self.edges).clip(0, 1)
        centres = scale.at_share(midpoints(shares))
        return np.where(np.diff(shares) > 0, centres, np.nan)

    @property
    def cells(self) -> Array:
        return self.kept[:-1] if self.between else self.kept


def _around(nodes: Array) -> Array:
    """The edges of cells that each have a level in the middle."""
    return np.concatenate([[nodes[0] - 0.5], midpoints(nodes), [nodes[-1] + 0.5]])


class _Picture:
    """A surface on a panel. Making one draws its colour bar and its two axes."""

    def __init__(self, panel: Panel, plot: SurfacePlot, look: Look) -> None:
        self.panel = panel
        self.ax = panel.ax
        self.notes = panel.sheet.notes
        self.plot = plot
        surface = plot.surface

        # The colour bar and the y axis come first, since they take room from x.
        colours = ScalarMappable(Normalize(), DIVERGING if plot.centred else SEQUENTIAL)
        bar = panel.colour_bar(colours, plot.effect_label)
        self.y = _mark_side(panel, surface, "y", look)
        self.x = _mark_side(panel, surface, "x", look)
        self.effect = surface.effect[np.ix_(self.x.kept, self.y.kept)]
        self.counts = surface.counts[np.ix_(self.x.cells, self.y.cells)]

        # Hidden values must not stretch the colours.
        shown = np.outer(np.isfinite(self.x.centres), np.isfinite(self.y.centres))
        if self.counts[shown].any():
            shown &= self.counts > 0
        visible = self.effect[_touching(shown, self.effect.shape)]
        self.steps = _colour_steps(visible, plot.centred)
        colours.set_clim(self.steps[0], self.steps[-1])
        self.colours: Style = {"cmap": colours.cmap, "norm": colours.norm}
        bar.formatter = PlainFormatter()

    @property
    def is_continuous(self) -> bool:
        """Whether values between the nodes make sense on both sides."""
        rulers = (self.x.ruler, self.y.ruler)
        has_levels = any(isinstance(ruler, LevelRuler) for ruler in rulers)
        return not has_levels and min(self.effect.shape) > 2

    def draw_contours(self) -> None:
        style: Style = {"extend": "both", "zorder": 0.5, **self.colours}
        with self._limits_kept():
            self.ax.contourf(
                self.x.nodes, self.y.nodes, self.effect.T, self.steps, **style
            )

    def draw_cells(self) -> None:
        by_cell = self._by_cell(self.effect)
        style: Style = {"rasterized": True, "zorder": 0.5, **self.colours}
        with self._limits_kept():
            self.ax.pcolormesh(self.x.edges, self.y.edges, by_cell.T, **style)

    @contextmanager
    def _limits_kept(self) -> Iterator[None]:
        limits = self.ax.axis()
        yield
        self.ax.axis(limits)

    def _by_cell(self, values: Array) -> Array:
        """Values at the nodes, as the mean over each cell's corners."""
        if self.x.between:
            values = midpoints(values)
        if self.y.between:
            values = midpoints(values.T).T
        return values

    def mask_empty_cells(self) -> None:
        empty = self.counts == 0
        if not empty.any():
            return
        style: Style = {
            "facecolors": _EMPTY_COLOUR,
            "edgecolors": "white",
            "hatch": "xxxx",  # in greyscale, a plain grey would pass for a value
            "linewidths": 0,
            "antialiaseds": False,
            "zorder": 0.9,
            "label": "_empty",
        }
        self._cover(self.x.edges, self.y.edges, empty, style)
        self.notes.append("Grey cells hold no rows.")

    def hatch_where_band_excludes_zero(self) -> None:
        surface = self.plot.surface
        if surface.lower is None or surface.upper is None:
            return
        if not self.plot.centred:
            self.notes.append("The band of a surface that is not centred is not drawn.")
            return
        kept = np.ix_(self.x.kept, self.y.kept)
        lower = self._by_cell(surface.lower[kept])
        upper = self._by_cell(surface.upper[kept])
        clear = (lower > 0) | (upper < 0)
        clear &= self.counts > 0
        style: Style = {
            "hatch": "///",
            "facecolors": "none",
            "edgecolors": (0, 0, 0, 0.3),
            "linewidths": 0,
            "zorder": 0.7,
            "label": "_clear",
        }
        self._cover(self.x.edges, self.y.edges, clear, style)
        band = self.plot.band_name
        if not self.plot.confidence:
            band += f": {wording.NOT_CONFIDENCE}"
        self.notes.append(f"Hatched where the band excludes zero ({band}).")

    def dot_rows(self) -> None:
        n_across, n_up = self.counts.shape
        cell_side = min(self.panel.width / n_across, self.panel.height / n_up)
        largest = min(_LARGEST_DOT, _DOT_SHARE * cell_side)
        across, up = np.nonzero(self.counts)
        shares = self.counts[across, up] / self.counts.max(initial=0)
        areas = np.maximum(largest**2 * shares, _SMALLEST_DOT**2)
        is_white = np.full(len(areas), True)
        note = "A dot's area shows the rows in its cell."
        if self.plot.centred:  # in greyscale, only the dots tell the sign
            is_white = self._by_cell(self.effect)[across, up] < 0
            note += " Dots are white below zero."
        self.ax.scatter(
            self.x.centres[across],
            self.y.centres[up],
            s=areas,
            color=np.where(is_white, "white", INK),
            edgecolors=list(np.where(is_white, INK, "white")),
            linewidths=0.25,
            alpha=0.8,
            label="_distribution",
        )
        self.notes.append(note)

    def _cover(self, x: Array, y: Array, chosen: Array, style: Style) -> None:
        """Lay a rectangle on each chosen cell. `x` and `y` are the cells' edges."""
        rectangles = []
        for across, up in np.argwhere(chosen):
            left, right = x[across : across + 2]
            low, high = y[up : up + 2]
            rectangles.append([(left, low), (right, low), (right, high), (left, high)])
        self.ax.add_collection(PolyCollection(rectangles, **style), autolim=False)


def _mark_side(panel: Panel, surface: Surface, side: Side, look: Look) -> _Grid:
    """Draw one side's ticks, and return its grid."""
    dimension = "xy".index(side)
    feature = surface.features[dimension]
    values = (surface.x, surface.y)[dimension]
    kind = surface.kinds[dimension]
    distribution = surface.distributions[dimension]
    totals = surface.counts.sum(axis=1 - dimension)
    names = look.level_names.get(feature, {})
    between = len(totals) < len(values)

    if kind == "number" and not between and are_codes(values, distribution, names):
        kind = "ordered"
    if kind not in LEVELS:
        nodes = as_numbers(values, kind)
        quantiles = nodes[:0]
        if distribution is not None:
            quantiles = as_numbers(distribution.quantiles, kind)
        numbers = NumberRuler(panel, side, kind, zone_of(values, kind))
        grid = _Grid(numbers, nodes, np.arange(len(nodes)), between)
        numbers.choose(grid.edges, quantiles, look.choice(feature))
        numbers.mark(whole=is_whole(nodes), margin=0)
        return grid

    counts = {}
    for value, total in zip(values, totals, strict=True):
        if not pd.isna(value):
            counts[wording.level(value)] = total
    labels = in_order(list(counts), surface.level_orders[dimension])
    counts = {label: counts[label] for label in labels}
    levels = LevelRuler(panel, side, kind)
    levels.mark(counts, names, missing=bool(pd.isna(values).any()), most=look.levels)
    places = levels.place(values)
    kept = shown_in_order(places)
    return _Grid(levels, places[kept], kept, between=False)


def _touching(cells: Array, shape: tuple[int, ...]) -> Array:
    """Which values of a grid of this shape lie in, or at a corner of, these cells."""
    for axis in (0, 1):
        n_cells = cells.shape[axis]
        if n_cells < shape[axis]:
            cell_before = np.insert(cells, 0, False, axis)
            cell_after = np.insert(cells, n_cells, False, axis)
            cells = cell_before | cell_after
    return cells


def _colour_steps(effect: Array, centred: bool) -> Array:
    """The values at which the colour changes."""
    low = np.nanmin(effect)
    high = np.nanmax(effect)
    if centred:
        reach = max(-low, high) or 1.0
        return np.linspace(-reach, reach, _DIVERGING_STEPS + 1)
    if high > low:
        return np.asarray(MaxNLocator(_SEQUENTIAL_STEPS).tick_values(low, high))
    return np.array([low - 1, high + 1])
