"""Several curves of one feature on one axis: methods, models or regions."""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib.figure import Figure

from effectscope.plots.charts import Chart, cell_size, settle
from effectscope.plots.records import CurvePlot
from effectscope.plots.settings import Layout, Look
from effectscope.plots.sheet import open_sheet
from effectscope.plots.style import GREY, Pen, pens
from effectscope.plots.traces import Trace, draw_behind

_REFERENCE_WIDTH = 2.6  # points: it still shows where another curve lies on it


def overlay(
    plots: Sequence[CurvePlot],
    names: Sequence[str],
    layout: Layout,
    look: Look,
    notes: Sequence[str] = (),
) -> Figure:
    """A panel for each plot, with curves and bands but not their rows.

    `names` are those of all series, in the legend's order. Each keeps one pen in every
    panel.
    """
    curves = [curve for plot in plots for curve in plot.curves]
    look.check_features([curve.feature for curve in curves if curve.kind == "number"])
    with open_sheet(layout, len(plots), cell_size(curves, len(plots))) as sheet:
        pen_of = _pens_by_name(plots, names)
        charts = []
        for panel, plot in zip(sheet.panels, plots, strict=True):
            own_pens = [pen_of[series.name] for series in plot.series]
            chart = Chart(panel, plot, look, own_pens)
            draw_behind(chart, plot)
            for series, pen in zip(plot.series, own_pens, strict=True):
                trace = Trace(chart, series.curve, pen)
                trace.line(series.name)
                trace.band(series, look.bands)
                chart.add_marks(series, pen.colour)
            chart.add_baselines(plot.baselines)
            charts.append(chart)
        sheet.keys_first(names)
        sheet.notes += notes
        settle(sheet, charts, look)
    return sheet.figure


def _pens_by_name(plots: Sequence[CurvePlot], names: Sequence[str]) -> dict[str, Pen]:
    all_series = [series for plot in plots for series in plot.series]
    references = {series.name for series in all_series if series.is_reference}
    # A reference is grey, so it leaves the first colours to the others.
    in_order = sorted(names, key=lambda name: name in references)
    pen_of = dict(zip(in_order, pens(len(names)), strict=True))
    for name in references:
        pen = pen_of[name]
        pen_of[name] = replace(pen, colour=GREY, dash="-", width=_REFERENCE_WIDTH)
    return pen_of
