"""Several models' numbers for the same named rows, as dots."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from effectscope.plots.rankings import figure_of_rows, label_values, name_rows
from effectscope.plots.records import DotPlot
from effectscope.plots.settings import Layout
from effectscope.plots.sheet import Panel
from effectscope.plots.style import INK, PALE, pens

# A row's height, in inches.
_ROW_GAP = 0.14
_EACH_DOT = 0.06


def dots(plots: Sequence[DotPlot], layout: Layout, notes: Sequence[str] = ()) -> Figure:
    """A panel for each plot."""
    rows = max(len(plot.names) for plot in plots)
    row_inches = _ROW_GAP + _EACH_DOT * len(plots[0].values)
    return figure_of_rows(_draw_dots, plots, layout, notes, row_inches * rows)


def _draw_dots(panel: Panel, plot: DotPlot) -> None:
    ax = panel.ax
    name_rows(panel, plot.names)
    rows = np.arange(len(plot.names))
    for row in rows[1:]:
        ax.axhline(row - 0.5, color=PALE, linewidth=0.5, zorder=0)
    ax.axvline(0, color=INK, linewidth=0.8)
    for name, pen in zip(plot.values, pens(len(plot.values)), strict=True):
        values = plot.values[name]
        whiskers = plot.whiskers[name]
        style = pen.line(joined=False, marked=True)
        y = rows + pen.shift
        ax.hlines(y, values - whiskers, values + whiskers, color=pen.colour, lw=0.9)
        ax.plot(values, y, label=name, **style)
        panel.sheet.keys[name] = Line2D([], [], **style)
    label_values(panel, plot.value_label)
    panel.title(plot.title)
