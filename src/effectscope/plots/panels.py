"""The figure of one method's curves and surfaces."""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from effectscope.curves.records import Colouring, Curve
from effectscope.plots.charts import Chart, cell_size, settle
from effectscope.plots.colours import Tints, has_two_values, tint
from effectscope.plots.records import CurvePlot, Series, SurfacePlot
from effectscope.plots.settings import Layout, Look
from effectscope.plots.sheet import Inches, Panel, open_sheet
from effectscope.plots.style import INK, RED, SKY, Pen, paler, pens_among
from effectscope.plots.surfaces import draw_surface
from effectscope.plots.traces import Trace, draw_behind
from effectscope.support.typing import Array

_SURFACE_ALONE = Inches(4.8, 3.9)
_SURFACE_AMONG_OTHERS = Inches(3.8, 2.9)
_COLOUR_BAR_INCHES = 0.5


def effects(
    plots: Sequence[CurvePlot | SurfacePlot],
    layout: Layout,
    look: Look,
    notes: Sequence[str] = (),
) -> Figure:
    """A panel for each plot. Curves come with their rows: ICE lines or SHAP points."""
    look.check_features([name for plot in plots for name in _numbers(plot)])
    names = _series_names(plots)
    colourings = [colouring for colouring in map(_colouring, plots) if colouring]
    several_colourings = len({colouring.feature for colouring in colourings}) > 1
    with open_sheet(layout, len(plots), _cell(plots)) as sheet:
        charts = []
        for place, plot in enumerate(plots):
            panel = sheet.panels[place]
            if isinstance(plot, SurfacePlot):
                draw_surface(panel, plot, look)
                continue
            colouring = _colouring(plot)
            if colouring is not None and has_two_values(colouring):
                if several_colourings:  # the legend cannot say which panel has which
                    panel.remarks.append(f"coloured by {plot.colour_label}")
            elif _shares_next_colour_bar(plots, place, sheet.columns):
                plot = replace(plot, colour_label=None)
            charts.append(_draw_curves(panel, plot, look, names))
        sheet.keys_first(names)
        sheet.notes += notes
        settle(sheet, charts, look)
    return sheet.figure


def _numbers(plot: CurvePlot | SurfacePlot) -> list[str]:
    """The features on its axes that are numbers."""
    if isinstance(plot, SurfacePlot):
        sides = zip(plot.surface.features, plot.surface.kinds, strict=True)
        return [feature for feature, kind in sides if kind == "number"]
    return [curve.feature for curve in plot.curves if curve.kind == "number"]


def _is_alone(plot: CurvePlot) -> bool:
    return len(plot.series) == 1 and not plot.subgroups


def _series_names(plots: Sequence[CurvePlot | SurfacePlot]) -> list[str]:
    """Those of the series that must be told from others."""
    names = []
    for plot in plots:
        if isinstance(plot, CurvePlot) and not _is_alone(plot):
            names += [series.name for series in plot.series]
    return list(dict.fromkeys(names))


def _cell(plots: Sequence[CurvePlot | SurfacePlot]) -> Inches:
    curves = []
    for plot in plots:
        if isinstance(plot, SurfacePlot):
            return _SURFACE_ALONE if len(plots) == 1 else _SURFACE_AMONG_OTHERS
        curves += plot.curves
    cell = cell_size(curves, len(plots))
    colourings = [curve.colouring for curve in curves if curve.colouring]
    if not all(map(has_two_values, colourings)):
        return Inches(cell.width + _COLOUR_BAR_INCHES, cell.height)
    return cell


def _colouring(plot: CurvePlot | SurfacePlot) -> Colouring | None:
    if isinstance(plot, SurfacePlot):
        return None
    return plot.curves[0].colouring


def _shares_next_colour_bar(
    plots: Sequence[CurvePlot | SurfacePlot], place: int, columns: int
) -> bool:
    """Whether the next panel stands alongside and is coloured by the same feature."""
    following = place + 1
    if following == len(plots) or following % columns == 0:
        return False
    ours = _colouring(plots[place])
    theirs = _colouring(plots[following])
    return ours is not None and theirs is not None and ours.feature == theirs.feature


def _draw_curves(
    panel: Panel, plot: CurvePlot, look: Look, all_names: Sequence[str]
) -> Chart:
    # The colour bar comes first, since it takes room from the axis.
    tints = None
    colouring = _colouring(plot)
    if colouring is not None and _shown_rows(plot.curves[0], look) is not None:
        level_names = look.level_names.get(colouring.feature, {})
        tints = tint(panel, colouring, plot.colour_label, level_names)

    pens = [Pen()]
    if not _is_alone(plot):
        names = [series.name for series in plot.series]
        pens = pens_among(names, all_names, skipped=int(plot.differences))
    chart = Chart(panel, plot, look, pens)
    draw_behind(chart, plot)
    for series, pen in zip(plot.series, pens, strict=True):
        _draw_series(chart, series, pen, look, tints)
    chart.add_baselines(plot.baselines)
    return chart


def _draw_series(
    chart: Chart, series: Series, pen: Pen, look: Look, tints: Tints | None
) -> None:
    curve = series.curve
    rows = _shown_rows(curve, look)
    name: str | None = series.name
    row_colour = paler(pen.colour)
    threshold_colour = pen.colour
    if pen.alone:
        name = _lone_name(curve, among_rows=rows is not None)
        row_colour = look.color or SKY
        threshold_colour = RED
        pen = replace(pen, colour=look.color or pen.colour)
        if rows is not None:  # a curve must stand out from its own rows
            pen = replace(pen, colour=INK)

    trace = Trace(chart, curve, pen)
    if rows is not None:
        tints = tints or Tints.plain(row_colour, len(rows))
        trace.points(tints)
        trace.lines(tints)
    trace.band(series, look.bands)
    if look.mean or rows is None:
        trace.line(name)
    elif not pen.alone:
        chart.panel.sheet.keys[series.name] = Line2D([], [], color=pen.colour)
    trace.observed()
    if look.heterogeneity:
        trace.heterogeneity()
    chart.add_marks(series, threshold_colour)


def _shown_rows(curve: Curve, look: Look) -> Array | None:
    """The rows' own values behind the curve, if any are to be drawn."""
    if curve.points is not None and look.points:
        return curve.points.values
    return curve.lines


def _lone_name(curve: Curve, among_rows: bool) -> str | None:
    """A lone curve needs an entry in the legend only beside other marks."""
    if among_rows and curve.points is not None:
        return "smoothed SHAP value"
    if among_rows:
        return "mean of all rows (PDP)"
    if curve.observed is not None:
        return "model's mean"
    return None
