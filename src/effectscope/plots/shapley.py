"""The two figures that are particular to SHAP values: beeswarm and waterfall."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from effectscope.plots.clouds import draw_points, jitter
from effectscope.plots.colours import RAMP, Tints, ramp_limits
from effectscope.plots.rankings import (
    BAR_THICKNESS,
    add_column,
    figure_of_rows,
    label_values,
    name_rows,
)
from effectscope.plots.records import SideColumn, Swarm, SwarmPlot, WaterfallPlot
from effectscope.plots.rulers import as_numbers
from effectscope.plots.settings import Layout
from effectscope.plots.sheet import Panel
from effectscope.plots.style import BLUE, GREY, INK, RED
from effectscope.support import wording
from effectscope.support.typing import Array

# A row's height, in inches.
_SWARM_INCHES = 0.3
STEP_INCHES = 0.24

_COLOUR_TAIL = 0.05  # the share of rows at each end that get the last shade
_SWARM_BINS = 120  # each about as wide as a point
_SWARM_THICKNESS = 0.8  # of the distance between two rows
_FULL_CROWD = 6  # fewer neighbours than this never fill a swarm's thickness
_TAPER = 0.7  # a power below 1, so that thin tails still show their spread


def beeswarm(
    plots: Sequence[SwarmPlot], layout: Layout, notes: Sequence[str] = ()
) -> Figure:
    """A panel of swarms for each plot."""
    rows = max(len(plot.swarms) for plot in plots)
    return figure_of_rows(_draw_swarms, plots, layout, notes, _SWARM_INCHES * rows)


def waterfall(
    plots: Sequence[WaterfallPlot], layout: Layout, notes: Sequence[str] = ()
) -> Figure:
    """A panel of steps for each plot."""
    rows = max(len(plot.steps) for plot in plots) + 2  # the start and the end
    return figure_of_rows(_draw_steps, plots, layout, notes, STEP_INCHES * rows)


def _draw_swarms(panel: Panel, plot: SwarmPlot) -> None:
    name_rows(panel, [swarm.name for swarm in plot.swarms])
    x = np.concatenate([swarm.values for swarm in plot.swarms])
    low = x.min()
    high = x.max()
    y = []
    for row, swarm in enumerate(plot.swarms):
        y.append(row + _offsets(swarm.values, low, high))
    shades = np.concatenate([_shades(swarm) for swarm in plot.swarms])

    panel.ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    draw_points(panel.ax, x, np.concatenate(y), Tints.ramp(shades, 0, 1))
    is_grey = np.isnan(shades)
    if not is_grey.all():
        colours = ScalarMappable(cmap=ListedColormap(RAMP))
        bar = panel.colour_bar(colours, "Feature value")
        bar.set_ticks([0, 1], labels=["low", "high"])
    label_values(panel, plot.value_label)
    panel.sheet.notes.append(plot.zero_note)
    if is_grey.any():
        panel.sheet.notes.append("Grey: missing values, and levels that have no order.")


def _shades(swarm: Swarm) -> Array:
    """Each row's feature value from low (0) to high (1), or NaN if it is neither."""
    column = swarm.column
    if swarm.kind in ("number", "date"):
        numbers = as_numbers(column, swarm.kind)
    elif swarm.kind == "ordered" or pd.api.types.is_bool_dtype(column):
        codes = column.astype("category").cat.codes.to_numpy()
        numbers = np.where(codes < 0, np.nan, codes)
    else:
        return np.full(len(column), np.nan)
    low, high = ramp_limits(numbers, _COLOUR_TAIL)
    return (numbers - low) / (high - low)


def _offsets(values: Array, low: float, high: float) -> Array:
    """Vertical offsets that spread points most where they are most crowded."""
    span = high - low or 1
    bins = ((values - low) / span * _SWARM_BINS).astype(int)
    neighbours = np.bincount(bins) - 1
    crowding = neighbours[bins] / max(neighbours.max(), _FULL_CROWD)
    # Jitter is even along any stretch, so it is dealt out bin by bin.
    offsets = np.empty(len(values))
    offsets[np.argsort(bins, kind="stable")] = jitter(len(values))
    return _SWARM_THICKNESS * offsets * crowding**_TAPER


def _draw_steps(panel: Panel, plot: WaterfallPlot) -> None:
    ax = panel.ax
    stops = plot.start + np.append(0, np.cumsum(plot.steps))
    ends = stops[[0, -1]]
    rows = np.arange(len(stops))
    colours = np.where(plot.steps > 0, RED, BLUE)

    name_rows(panel, [plot.start_name, *plot.names, plot.end_name])
    ax.use_sticky_edges = False  # or the outermost bar would touch the panel's edge
    ax.barh(rows[1:], plot.steps, left=stops[:-1], height=BAR_THICKNESS, color=colours)
    ax.vlines(stops, rows, rows + 1, color=GREY, linewidth=0.7, zorder=0.5)
    ax.plot(ends, [0, len(stops)], "D", color=INK, markersize=4)

    span = np.ptp(stops)
    first, last = wording.fixed(ends, span)
    steps = wording.fixed(plot.steps, span, sign="+")
    add_column(panel, SideColumn("", [first, *steps, last]))
    label_values(panel, plot.value_label)
    panel.title(plot.title)
