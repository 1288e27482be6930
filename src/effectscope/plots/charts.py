"""A panel of curves, and what such panels settle together: limits, legend, labels."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.typing import ColorType

from effectscope.curves.records import Curve
from effectscope.plots.distribution import (
    draw_distribution,
    draw_distributions,
    row_counts,
)
from effectscope.plots.heights import Heights, set_limits
from effectscope.plots.records import Baseline, CurvePlot, Series
from effectscope.plots.rulers import (
    LEVELS,
    LevelRuler,
    NumberRuler,
    Ruler,
    are_codes,
    as_numbers,
    in_order,
    is_whole,
    zone_of,
)
from effectscope.plots.settings import Look
from effectscope.plots.sheet import Inches, Panel, Sheet
from effectscope.plots.style import GREY, Pen, Style
from effectscope.plots.thresholds import Mark, MarkRow, legend_keys, place_marks
from effectscope.support import wording
from effectscope.support.typing import Array

# Shares of a panel's height.
_GAP = 0.04  # above and below the data
_TALLEST_HEAD = 0.6  # labels and legend leave the rest to the data

_CELL_AMONG_OTHERS = Inches(2.9, 2.45)
_CELL_ALONE = Inches(4.6, 3.4)
_INCHES_PER_LEVEL = 0.16  # an upright label and a gap
_WIDEST_INCHES = 9  # still fits a screen


def cell_size(curves: Sequence[Curve], panels: int) -> Inches:
    """A panel's default size. One that stands alone widens to hold its levels."""
    if panels > 1:
        return _CELL_AMONG_OTHERS
    levels = max((len(curve.x) for curve in curves if curve.kind in LEVELS), default=0)
    needed = _INCHES_PER_LEVEL * levels + 0.5
    width = float(np.clip(needed, _CELL_ALONE.width, _WIDEST_INCHES))
    return Inches(width, _CELL_ALONE.height)


class Chart:
    """A panel with one feature's axis, its labels and its distribution.

    Attributes
    ----------
    foot
        The share of the panel's height that the distribution takes.
    marks
        The thresholds and landmarks. They are drawn last, when the limits are known.
    """

    def __init__(
        self, panel: Panel, plot: CurvePlot, look: Look, pens: Sequence[Pen]
    ) -> None:
        self.panel = panel
        self.ax = panel.ax
        self.ruler = _ruler(panel, plot, look)
        self.heights = Heights(panel, is_log=plot.ratio)
        self.marks: list[Mark] = []
        style = look.distribution
        if plot.subgroups:
            self.foot = draw_distributions(self.ruler, plot.curves, pens, style)
        else:
            self.foot = draw_distribution(self.ruler, plot.curves[0], style)
        self.ruler.label(plot.x_label)
        panel.label("y", plot.y_label)
        panel.title(plot.title)
        panel.remarks += plot.remarks

    def add_baselines(self, baselines: Sequence[Baseline]) -> None:
        style: Style = {"color": GREY, "linewidth": 0.8}
        for baseline in baselines:
            self.ax.axhline(baseline.level, zorder=1.4, label="_baseline", **style)
            self.heights.hold(baseline.level)
            if baseline.meaning:
                self.panel.sheet.keys[baseline.meaning] = Line2D([], [], **style)

    def add_marks(self, series: Series, colour: ColorType) -> None:
        self.marks += place_marks(series, self.ruler, colour)


def _ruler(panel: Panel, plot: CurvePlot, look: Look) -> Ruler:
    curves = plot.curves
    kinds = {curve.kind for curve in curves}
    missing = any(curve.when_missing for curve in curves)
    names = look.level_names.get(curves[0].feature, {})
    if kinds <= set(LEVELS) or _are_codes(curves, names):
        return _level_ruler(panel, curves, missing, look)
    if len(kinds) > 1:
        raise ValueError(
            f"{curves[0].feature!r} differs in kind between these results, so they "
            "cannot share an axis. Give each Explainer the same `categorical`."
        )
    return _number_ruler(panel, plot, missing, look)


def _are_codes(curves: Sequence[Curve], names: Mapping[str, str]) -> bool:
    """Whether a number stands for levels: it has two values, or a name for each."""
    for curve in curves:
        if curve.kind != "number" or len(row_counts(curve)) != len(curve.x):
            return False
        if not are_codes(curve.x, curve.distribution, names):
            return False
    return True


def _number_ruler(panel: Panel, plot: CurvePlot, missing: bool, look: Look) -> Ruler:
    curves = plot.curves
    first = curves[0]
    spanned = [curve.x for curve in curves]
    spanned += [curve.points.x for curve in curves if curve.points]
    numbers = np.concatenate([as_numbers(values, first.kind) for values in spanned])
    quantiles = _pooled_quantiles(curves if plot.subgroups else [first])
    marks = [mark for series in plot.series for mark in series.thresholds]
    marked = as_numbers([mark.at for mark in marks if not mark.weak], first.kind)

    ruler = NumberRuler(panel, "x", first.kind, zone_of(first.x, first.kind))
    ruler.choose(numbers, quantiles, look.choice(first.feature), list(marked))
    # A grid may lie between an integer column's values, so ask the column itself.
    held = quantiles if len(quantiles) else as_numbers(first.x, first.kind)
    ruler.mark(whole=is_whole(held), missing=missing)
    return ruler


def _pooled_quantiles(curves: Sequence[Curve]) -> Array:
    """Those of all these curves' rows together, or none if they are not known."""
    values = []
    weights = []
    for curve in curves:
        if curve.distribution is not None:
            own = as_numbers(curve.distribution.quantiles, curve.kind)
            values.append(own)
            weights.append(np.full(len(own), curve.distribution.counts.sum()))
    if not values:
        return np.empty(0)
    if len(values) == 1:
        return values[0]
    pooled = np.concatenate(values)
    order = np.argsort(pooled)
    reached = np.cumsum(np.concatenate(weights)[order])
    shares = (np.arange(len(values[0])) + 0.5) / len(values[0])
    return pooled[order][reached.searchsorted(shares * reached[-1])]


def _level_ruler(
    panel: Panel, curves: Sequence[Curve], missing: bool, look: Look
) -> Ruler:
    first = curves[0]
    counts: dict[str, float] = {}
    for curve in curves:
        for value, count in zip(curve.x, row_counts(curve), strict=True):
            counts.setdefault(wording.level(value), count)
    order = first.level_order
    if first.kind == "number":
        order = np.unique(np.concatenate([curve.x for curve in curves]))
    elif look.heterogeneity:  # its whiskers stand between ALE's own neighbours
        order = None
    counts = {label: counts[label] for label in in_order(list(counts), order)}

    ruler = LevelRuler(panel, "x", first.kind if first.kind in LEVELS else "nominal")
    names = look.level_names.get(first.feature, {})
    ruler.mark(counts, names, missing=missing, most=look.levels)
    return ruler


def settle(sheet: Sheet, charts: Sequence[Chart], look: Look) -> None:
    """Draw the legend, set the effect axes, and draw the marks."""
    if not charts:
        return
    share = look.share
    legend_height = _add_legend(sheet, charts)
    rows = {chart: MarkRow(chart.panel, chart.marks) for chart in charts}
    heads = {chart: row.height for chart, row in rows.items()}
    if sheet.own:  # labels stand above the axes, and so squeeze no other panel's data
        for chart in charts:
            chart.panel.hang += heads[chart]
            heads[chart] = 0
    heads[charts[0]] += legend_height

    groups = [[chart] for chart in charts]
    if share or _linked_by_user(sheet, charts):
        groups = [list(charts)]
    for group in groups:
        # Distributions stand below the data, and labels above.
        foot = max(chart.foot for chart in group)
        head = max(heads[chart] / chart.panel.height for chart in group)
        top = 1 - min(head, _TALLEST_HEAD)
        heights = [chart.heights for chart in group]
        set_limits(heights, foot + _GAP, top - _GAP, look.effect_limits)
        for chart in group:
            rows[chart].draw(chart.foot, top)

    if sheet.own:
        if share:
            for chart in charts[1:]:
                chart.ax.sharey(charts[0].ax)
        _drop_repeated_labels(sheet, charts, share)


def _add_legend(sheet: Sheet, charts: Sequence[Chart]) -> float:
    """Lines come first, then bands, then thresholds."""
    lines = [label for label, key in sheet.keys.items() if not isinstance(key, Patch)]
    sheet.keys_first(lines)
    sheet.keys |= legend_keys([mark for chart in charts for mark in chart.marks])
    return sheet.add_legend(charts[0].panel)


def _linked_by_user(sheet: Sheet, charts: Sequence[Chart]) -> bool:
    """Axes that the user has linked have one range, whatever `share` says."""
    if sheet.own:
        return False
    axes = [chart.ax for chart in charts]
    return any(len(ax.get_shared_y_axes().get_siblings(ax)) > 1 for ax in axes)


def _drop_repeated_labels(sheet: Sheet, charts: Sequence[Chart], share: bool) -> None:
    """Label the effect axis only where the panel to the left does not."""
    places = [sheet.panels.index(chart.panel) for chart in charts]
    by_place = dict(zip(places, charts, strict=True))
    labels = {place: chart.ax.get_ylabel() for place, chart in by_place.items()}
    for place, chart in by_place.items():
        starts_a_row = place % sheet.columns == 0
        if not starts_a_row and labels.get(place - 1) == labels[place]:
            chart.ax.set_ylabel("")
            chart.ax.tick_params(labelleft=not share)
