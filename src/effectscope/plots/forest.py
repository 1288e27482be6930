"""Named estimates with their confidence intervals, from the top down."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from effectscope.plots.rankings import (
    add_column,
    figure_of_rows,
    label_values,
    name_rows,
)
from effectscope.plots.records import ForestPlot
from effectscope.plots.rulers import uneven_ticks
from effectscope.plots.scales import Scale
from effectscope.plots.settings import Layout
from effectscope.plots.sheet import Panel
from effectscope.plots.style import BLUE, INK

_ROW_INCHES = 0.24
_COLUMN_INCHES = 1.4  # for the intervals as text


def forest(plots: Sequence[ForestPlot], layout: Layout, notes: Sequence[str]) -> Figure:
    """Draw a panel for each plot."""
    row_count = max(len(plot.names) for plot in plots)
    height = _ROW_INCHES * (row_count + 2)
    return figure_of_rows(_draw_forest, plots, layout, notes, height, _COLUMN_INCHES)


def _draw_forest(panel: Panel, plot: ForestPlot) -> None:
    ax = panel.ax
    name_rows(panel, plot.names)
    add_column(panel, plot.column)
    rows = np.arange(len(plot.names))
    estimates, lower, upper = plot.intervals.T
    ax.axvline(1 if plot.ratio else 0, color=INK, linewidth=0.8)
    ax.hlines(
        rows, lower, upper, color=np.where(plot.is_pooled, INK, BLUE), linewidth=1.2
    )
    for mask, marker, color in (
        (plot.is_pooled, "D", INK),
        (~plot.is_pooled, "s", BLUE),
    ):
        ax.plot(estimates[mask], rows[mask], marker, color=color, markersize=4.5)
    if plot.ratio:
        ax.set_xscale("log")
        scale = Scale("log", *ax.get_xlim(), quantiles=np.empty(0))
        uneven_ticks(ax.xaxis, scale, panel.width / panel.em, panel.lettering)
        panel.label("x", plot.value_label)
    else:
        label_values(panel, plot.value_label)
    panel.title(plot.title)
    panel.remarks += plot.remarks
