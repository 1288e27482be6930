"""Named rows from the top down, and horizontal bars on them."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure

from effectscope.plots.records import BarPlot, SideColumn
from effectscope.plots.rulers import number_ticks
from effectscope.plots.settings import Layout
from effectscope.plots.sheet import Inches, Panel, open_sheet
from effectscope.plots.style import BLUE, INK, MUTED, RED, Style

BAR_THICKNESS = 0.68  # of the distance between two rows
_FAINT_BLUE = "#B3D5E8"

# In inches.
_ROW_HEIGHT = 0.22  # a line of text and a gap
_AXIS_HEIGHT = 0.8  # ticks and the axis label
_LEAST_HEIGHT = 1.4
_WIDTH_ALONE = 5.0
_WIDTH_AMONG_OTHERS = 3.9

# In ems.
_TWO_LINES = 1.9  # the height of a row whose name may wrap
_LEFT_MARGIN = 3  # what a panel has to its left already


def bars(
    plots: Sequence[BarPlot],
    layout: Layout,
    notes: Sequence[str] = (),
    row_inches: float = _ROW_HEIGHT,
) -> Figure:
    """A panel of bars for each plot."""
    rows = max((len(plot.names) for plot in plots), default=0)
    if not rows:
        plots = []
    return figure_of_rows(_draw_bars, plots, layout, notes, row_inches * rows)


def _draw_bars(panel: Panel, plot: BarPlot) -> None:
    colours = np.full(len(plot.names), BLUE)
    if plot.signed:
        colours[plot.lengths > 0] = RED
    if plot.faint is not None:
        colours[plot.faint] = _FAINT_BLUE

    name_rows(panel, plot.names)
    rows = np.arange(len(plot.names))
    panel.ax.barh(rows, plot.lengths, height=BAR_THICKNESS, color=colours)
    panel.ax.axvline(0, color=INK, linewidth=0.8)
    if plot.whiskers is not None:
        lower = plot.lengths - plot.whiskers
        upper = plot.lengths + plot.whiskers
        panel.ax.hlines(rows, lower, upper, color=INK, linewidth=0.9)
    if plot.column is not None:
        add_column(panel, plot.column)
    label_values(panel, plot.value_label)
    panel.title(plot.title)
    panel.remarks += plot.remarks


def figure_of_rows[Plot](
    draw: Callable[[Panel, Plot], None],
    plots: Sequence[Plot],
    layout: Layout,
    notes: Sequence[str],
    inches: float,
    extra_width: float = 0.0,
) -> Figure:
    """A panel for each plot, whose rows together are so many `inches` high."""
    width = extra_width + (_WIDTH_ALONE if len(plots) == 1 else _WIDTH_AMONG_OTHERS)
    height = max(_LEAST_HEIGHT, _AXIS_HEIGHT + inches)
    with open_sheet(layout, len(plots), Inches(width, height, has_rows=True)) as sheet:
        for panel, plot in zip(sheet.panels, plots, strict=True):
            draw(panel, plot)
        sheet.notes += notes
        sheet.add_legend(sheet.panels[0])
    return sheet.figure


def name_rows(panel: Panel, names: Sequence[str]) -> None:
    """Name the rows from the top down. Long names are wrapped or cut."""
    lettering = panel.lettering
    em = _row_font_size(panel, len(names))
    room = 0.5 * panel.width / panel.em  # the other half is for the bars
    if panel.height / len(names) > _TWO_LINES * em:
        # Less than two full lines, since a line breaks between words.
        names = lettering.shorten(names, 1.6 * room)
        names = [lettering.wrap(name, room) for name in names]
    else:
        names = lettering.shorten(names, room)

    panel.ax.set_yticks(range(len(names)), names, linespacing=0.9)
    panel.ax.set_ylim(len(names) - 0.4, -0.6)
    panel.ax.tick_params(axis="y", length=0, labelsize=em)
    panel.ax.spines["left"].set_visible(False)
    panel.narrow(em * (lettering.widest(names) - _LEFT_MARGIN), keep=1 / 3)


def add_column(panel: Panel, column: SideColumn) -> None:
    """A column of numbers to the right of the rows, clear of the bars."""
    widest = panel.lettering.widest([column.heading, *column.cells])
    width = panel.em * (widest + 0.6)  # with a gap to the panel
    em = _row_font_size(panel, len(column.cells))
    style: Style = {
        "textcoords": "offset points",
        "ha": "right",
        "fontsize": em,
        "color": MUTED,
    }
    beside_row: Style = {"xycoords": ("axes fraction", "data"), "va": "center"}
    for row, cell in enumerate(column.cells):
        panel.ax.annotate(cell, (1, row), (width, 0), **beside_row, **style)
    above: Style = {"xycoords": "axes fraction", "va": "bottom"}
    panel.ax.annotate(column.heading, (1, 1), (width, 1), **above, **style)
    panel.width -= width
    if column.heading:
        panel.hang += 1.3 * em  # one line


def label_values(panel: Panel, words: str) -> None:
    ems = panel.width / panel.em
    number_ticks(panel.ax.xaxis, panel.ax.get_xlim(), ems, panel.lettering)
    panel.label("x", words)


def _row_font_size(panel: Panel, rows: int) -> float:
    """That of ticks, or smaller where the rows are so crowded that text would touch."""
    return min(panel.em, 0.85 * panel.height / rows)
