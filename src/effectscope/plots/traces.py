"""What one curve, of one output, puts on a chart."""

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.typing import ColorType

from effectscope.curves.records import Curve
from effectscope.plots.charts import Chart
from effectscope.plots.clouds import draw_lines, draw_points, jitter
from effectscope.plots.colours import Tints
from effectscope.plots.distribution import row_counts
from effectscope.plots.records import CurvePlot, Series
from effectscope.plots.rulers import NumberRuler, as_numbers, midpoints, shown_in_order
from effectscope.plots.style import GREY, INK, MUTED, Pen, Style
from effectscope.support.typing import Array, ArrayLike
from effectscope.support.wording import NOT_CONFIDENCE

_BAND_OPACITY = 0.2

# A band for one fitted model is an outline, so that it cannot pass for the shade of a
# confidence band.
_OUTLINE_FILL = 0.07
_OUTLINE: Style = {"linewidth": 0.6, "linestyle": (0, (1, 1.5))}

# More markers than these would crowd a line.
_MOST_MARKED_LEVELS = 40
_MOST_MARKED_NUMBERS = 8

# In points.
_INTERVAL_WIDTH = 3.0
_THINNEST_INTERVAL = 0.5
_ALL_INTERVALS = 150  # about a small panel's width: many levels share it


class Trace:
    """A curve on a chart. Its methods each draw one thing, if the curve has it.

    Attributes
    ----------
    places
        The position of each of the curve's values, or NaN if it is not shown.
    x
        The positions to draw at, from left to right. Where the axis stops short of the
        curve, its end is one of them.
    joined
        Whether a line may join them.
    """

    def __init__(self, chart: Chart, curve: Curve, pen: Pen) -> None:
        self.ax = chart.ax
        self.ruler = chart.ruler
        self.heights = chart.heights
        self.keys = chart.panel.sheet.keys
        self.curve = curve
        self.pen = pen
        self.has_levels = not isinstance(self.ruler, NumberRuler)
        self.places = self.ruler.place(curve.x)
        if self.has_levels:
            self.places = self.places + pen.shift
        shown = shown_in_order(self.places)
        self.x = self.places[shown]
        self._indices = shown.astype(float)  # a fraction lies between two values
        if isinstance(self.ruler, NumberRuler) and len(shown) < len(curve.x):
            self._reach_the_ends(self.ruler)
        self._is_own = self._indices % 1 == 0
        self.joined = self.ruler.kind != "nominal" and len(self.x) > 1
        self.missing_x = float(self.ruler.aside(self.ruler.missing, pen.shift))

    def _reach_the_ends(self, ruler: NumberRuler) -> None:
        numbers = as_numbers(self.curve.x, ruler.kind)
        ends = [
            end for end in (ruler.low, ruler.high) if numbers[0] < end < numbers[-1]
        ]
        self.x = np.union1d(self.x, ends)
        self._indices = np.interp(self.x, numbers, np.arange(len(numbers)))

    def _at_x(self, values: Array) -> Array:
        """Values that have the curve's own along their last axis, at `x`."""
        before = np.floor(self._indices).astype(int)
        shown = values[..., before].astype(float)
        between = ~self._is_own
        rise = values[..., before[between] + 1] - shown[..., between]
        shown[..., between] += rise * (self._indices[between] % 1)
        return shown

    def _counts(self) -> Array:
        counts = row_counts(self.curve)
        if len(counts) != len(self.curve.x):  # they are of bins, which hold alike
            return np.ones(len(self.x))
        return self._at_x(counts)

    def line(self, label: str | None = None) -> None:
        """The curve itself. With a `label`, it has an entry in the legend."""
        most = _MOST_MARKED_LEVELS if self.has_levels else _MOST_MARKED_NUMBERS
        marked = not self.joined or len(self.x) <= most
        style = self.pen.line(joined=self.joined, marked=marked)
        if not self._is_own.all():
            style["markevery"] = list(self._is_own)
        effect = self._at_x(self.curve.effect)
        self.heights.hold(effect)
        self.ax.plot(self.x, effect, zorder=3, label=label or "_effect", **style)

        missing = self.curve.when_missing
        if missing:
            dot = self.pen.line(joined=False, marked=True)
            dot |= {"zorder": 3, "label": "_missing"}
            self.ax.plot([self.missing_x], [missing.effect], **dot)
            self.heights.hold(missing.effect)
        if label:
            self._add_key(label, marked)

    def behind(self, label: str) -> None:
        """The curve, faintly, for others to be read against."""
        style: Style = {"color": GREY, "linewidth": 0.9, "alpha": 0.8, "zorder": 1.6}
        dash: Style = {"linestyle": "none", "marker": "_", "markersize": 9}
        x = self.x
        effect = self._at_x(self.curve.effect)
        self.ax.plot(
            x, effect, label="_behind", **style | ({} if self.joined else dash)
        )
        self.heights.hold(effect)
        missing = self.curve.when_missing
        if missing and np.isfinite(self.missing_x):
            self.ax.plot([self.missing_x], [missing.effect], **style | dash)
            self.heights.hold(missing.effect)
        self.keys[label] = Line2D([], [], **style)

    def band(self, series: Series, style: str | bool | None) -> None:
        curve = self.curve
        if not style or curve.lower is None or curve.upper is None:
            return
        name = series.band_name
        if not series.confidence:
            name += f" ({NOT_CONFIDENCE})"
        lower = self._at_x(curve.lower)
        upper = self._at_x(curve.upper)
        rows = self._counts()
        if style == "lines" and curve.replicates is not None:
            self._replicates(name, curve.replicates)
        else:
            self._shade(name, lower, upper, series.confidence)
        missing = curve.when_missing
        if missing and missing.lower is not None:
            ends = [missing.lower], [missing.upper]
            self._intervals([self.missing_x], *ends, series.confidence)
            lower = np.append(lower, missing.lower)
            upper = np.append(upper, missing.upper)
            rows = np.append(rows, missing.count)
        self.heights.hold_band(lower, upper, rows)

    def lines(self, tints: Tints) -> None:
        if self.curve.lines is not None:
            self._rows(self.curve.lines, tints)

    def points(self, tints: Tints) -> None:
        points = self.curve.points
        if points is None:
            return
        x = self.ruler.place(points.x)
        # At a level, or at the missing point, rows would all stand on one line.
        stacked = self.has_levels | (x == self.ruler.missing)
        spread = self.ruler.aside(x, self.pen.shift + self._jitter(len(x)))
        draw_points(self.ax, np.where(stacked, spread, x), points.values, tints)
        self.heights.hold(points.values[np.isfinite(x)])

    def observed(self) -> None:
        if self.curve.observed is None:
            return
        style: Style = {
            "linestyle": "none",
            "marker": "x",
            "markersize": 3.5,
            "markeredgewidth": 0.8,
        }
        colour = INK if self.pen.alone else self.pen.colour
        x = self.x[self._is_own]
        rows = self._counts()[self._is_own]
        missing = self.curve.when_missing
        if missing and missing.observed is not None:
            x = np.append(x, self.missing_x)
            rows = np.append(rows, missing.count)
        means = self._observed("observed")
        self.ax.plot(x, means, color=colour, zorder=3.5, **style)
        self.heights.hold(means)
        cross = Line2D([], [], color=INK, **style)
        if self.curve.observed_lower is None or self.curve.observed_upper is None:
            self.keys["observed"] = cross
            return
        lower = self._observed("observed_lower")
        upper = self._observed("observed_upper")
        bars = self.ax.vlines(x, lower, upper, color=colour, lw=0.6, zorder=3.4)
        bars.set(label="_observed", alpha=0.7)
        self.heights.bands.append(bars)
        self.heights.hold_band(lower, upper, rows)
        bar = Line2D([], [], color=INK, linestyle="none", marker="|", markersize=9)
        self.keys["observed, with its confidence interval"] = (bar, cross)

    def _observed(self, field: str) -> Array:
        """Its values at the curve's own points, and then at any missing point."""
        values = self._at_x(getattr(self.curve, field))[self._is_own]
        missing = self.curve.when_missing
        if missing is None or missing.observed is None:
            return values
        return np.append(values, getattr(missing, field))

    def heterogeneity(self) -> None:
        """A whisker in the middle of each step: how much the rows' own steps vary."""
        spread = self.curve.heterogeneity
        if spread is None:
            return
        x = midpoints(self.places)
        y = midpoints(self.curve.effect)
        shown = np.isfinite(x)
        lower = (y - spread)[shown]
        upper = (y + spread)[shown]
        self.ax.vlines(x[shown], lower, upper, color=MUTED, linewidth=0.7)
        self.heights.hold([lower, upper])
        key = Line2D([], [], color=MUTED, linestyle="none", marker="|", markersize=9)
        self.keys["± 1 SD of the rows' own steps"] = key

    def _add_key(self, label: str, marked: bool) -> None:
        """One entry stands for panels with lines and for panels with markers."""
        joined = self.joined
        earlier = self.keys.get(label)
        if isinstance(earlier, Line2D):
            joined = joined or earlier.get_linestyle() != "None"
            marked = marked or earlier.get_marker() != "none"
        self.keys[label] = Line2D([], [], **self.pen.line(joined=joined, marked=marked))

    def _replicates(self, name: str, replicates: Array) -> None:
        colour = MUTED if self.pen.alone else self.pen.colour
        self._rows(replicates, Tints.plain(colour, len(replicates)))
        key = Line2D([], [], color=MUTED, linewidth=0.5, alpha=0.6)
        self.keys[f"replicates of the {name}"] = key

    def _shade(self, name: str, lower: Array, upper: Array, confidence: bool) -> None:
        colour = self.pen.colour
        if self.joined and not self.has_levels:
            style = _band_style(colour, confidence)
            shade = self.ax.fill_between(self.x, lower, upper, zorder=2, **style)
            self.heights.bands.append(shade)
        else:
            self._intervals(self.x, lower, upper, confidence)
        key_colour = colour if self.pen.alone else MUTED
        self.keys.setdefault(name, Patch(**_band_style(key_colour, confidence)))

    def _intervals(
        self, x: ArrayLike, lower: ArrayLike, upper: ArrayLike, confidence: bool
    ) -> None:
        style: Style = {"alpha": 0.4, "linewidth": _INTERVAL_WIDTH}
        if self.has_levels:
            share = _ALL_INTERVALS / max(len(self.x), 1)
            style["linewidth"] = np.clip(share, _THINNEST_INTERVAL, _INTERVAL_WIDTH)
        if not confidence:
            style = _OUTLINE | {"linewidth": 1.0}
        bars = self.ax.vlines(x, lower, upper, color=self.pen.colour, zorder=2, **style)
        self.heights.bands.append(bars)

    def _rows(self, rows: Array, tints: Tints) -> None:
        """Lines, or strips of points across nominal levels, which no line may join."""
        rows = self._at_x(rows)
        self.heights.hold(rows)
        if self.joined:
            draw_lines(self.ax, self.x, rows, tints)
            return
        x = self.ruler.aside(self.x, self._jitter(len(rows))[:, None])
        by_point = Tints(tints.colours, tints.codes.repeat(len(self.x)))
        draw_points(self.ax, x.ravel(), rows.ravel(), by_point)

    def _jitter(self, count: int) -> Array:
        """In steps of the ruler."""
        return jitter(count) * self.pen.room


def draw_behind(chart: Chart, plot: CurvePlot) -> None:
    for series in plot.behind:
        Trace(chart, series.curve, Pen()).behind(series.name)


def _band_style(colour: ColorType, confidence: bool) -> Style:
    if confidence:
        return {"color": colour, "alpha": _BAND_OPACITY, "linewidth": 0}
    return {"facecolor": to_rgba(colour, _OUTLINE_FILL), "edgecolor": colour} | _OUTLINE
