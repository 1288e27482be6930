"""Thresholds and landmarks: lines, intervals, and a row of labels above the data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from matplotlib.backend_bases import RendererBase
from matplotlib.dates import num2date
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Annotation
from matplotlib.transforms import IdentityTransform
from matplotlib.typing import ColorType

from effectscope.plots.records import FeatureValue, Series, Threshold
from effectscope.plots.rulers import PITCH, LevelRuler, NumberRuler, Ruler, as_numbers
from effectscope.plots.sheet import POINTS_PER_INCH, LegendKey, Panel
from effectscope.plots.style import INK, RED, WINE, Style
from effectscope.support import wording
from effectscope.support.typing import Array

_DASHED: Style = {"linestyle": "--", "linewidth": 0.9}
_SOLID: Style = {"linestyle": "-", "linewidth": 0.7}
_BRACKET: Style = {"linewidth": 0.7, "marker": "|", "markersize": 4}

_SAME_PLACE = 0.02  # of the axis: two lines this near look like one

# Opacities.
_WEAK_LINE = 0.4
_WEAK_LABEL = 0.7  # text needs more ink than a line
_INTERVAL = 0.13

_LIFT = 5  # points from a line's top to its label
_LINE = 1.15  # ems
_LABEL_GAP = 0.7  # ems between flat labels
_LONGEST_LABEL = 10  # ems, for a level's name


@dataclass(frozen=True, kw_only=True)
class Mark:
    """A threshold or landmark and its interval, as positions on the axis.

    Attributes
    ----------
    place, interval
        The place and any confidence interval, in words.
    landmark
        A landmark's kind.
    label
        As much of those as there is room for.
    confidence
        Whether the interval is one. If not, it is a bracket and not a shade.
    """

    x: float
    lower: float
    upper: float
    place: str
    interval: str
    weak: bool
    in_gap: bool
    landmark: str | None
    confidence: bool
    colour: ColorType
    label: str = ""

    @property
    def has_interval(self) -> bool:
        return self.upper > self.lower

    @property
    def line(self) -> Style:
        dash = _SOLID if self.landmark else _DASHED
        return {"color": self.colour, "alpha": _WEAK_LINE if self.weak else 1, **dash}


def place_marks(series: Series, ruler: Ruler, colour: ColorType) -> list[Mark]:
    """One curve's marks. A threshold at a step is left to the step."""
    marks = []
    for threshold in series.thresholds:
        place, interval = _words(threshold, ruler, series.confidence)
        mark = Mark(
            x=_position(threshold.at, ruler),
            lower=float(np.clip(_position(threshold.lower, ruler), ruler.low, None)),
            upper=float(np.clip(_position(threshold.upper, ruler), None, ruler.high)),
            place=place,
            interval=interval,
            weak=threshold.weak,
            in_gap=threshold.gap is not None,
            landmark=threshold.landmark,
            confidence=series.confidence,
            colour=WINE if threshold.landmark and colour == RED else colour,
        )
        marks.append(mark)

    shown = [mark for mark in marks if ruler.low <= mark.x <= ruler.high]
    if len(shown) < len(marks):
        hidden = len(marks) - len(shown)
        ruler.panel.remarks.append(f"marks off the axis: {hidden}")
    steps = [mark for mark in shown if mark.landmark == "step"]
    return [
        mark
        for mark in shown
        if mark.landmark or not any(_coincide(mark, step, ruler) for step in steps)
    ]


def _coincide(first: Mark, second: Mark, ruler: Ruler) -> bool:
    if first.place == second.place:
        return True
    if not isinstance(ruler, NumberRuler):
        return False
    return bool(np.ptp(ruler.scale.share_of([first.x, second.x])) < _SAME_PLACE)


def _position(value: FeatureValue, ruler: Ruler) -> float:
    if pd.isna(value):
        return np.nan
    if isinstance(ruler, LevelRuler):
        return ruler.first_from(value) - 0.5
    return float(as_numbers([value], ruler.kind)[0])


def _words(threshold: Threshold, ruler: Ruler, confidence: bool) -> tuple[str, str]:
    """A mark's place and its confidence interval, with no more digits than are sure."""
    x = _position(threshold.at, ruler)
    if np.isnan(x):
        return "", ""
    if isinstance(ruler, LevelRuler):
        label = f"from {ruler.names[int(x + 0.5)]}"
        return ruler.lettering.shorten([label], _LONGEST_LABEL)[0], ""
    if threshold.gap is not None:
        return threshold.gap, ""
    span = ruler.high - ruler.low
    if ruler.kind == "date":
        return num2date(x, tz=ruler.zone).strftime(_date_pattern(span)), ""

    if isinstance(ruler, NumberRuler):  # a log axis is finer at its low end
        near = ruler.scale.at_share(ruler.scale.share_of(x) + np.array([-0.01, 0.01]))
        span = 50 * float(np.ptp(near))
    label = wording.supported(x, x, x + span / 20)[0]  # as fine as the eye reads it
    lower = _position(threshold.lower, ruler)
    upper = _position(threshold.upper, ruler)
    if not upper > lower:
        return label, ""
    place, start, end = wording.supported(x, lower, upper)
    if confidence:
        return place, f"({start} to {end})"
    # With the model fixed, an interval is far narrower than the place is sure.
    return min(place, label, key=len), ""


def _date_pattern(days: float) -> str:
    """Enough detail to tell places apart on an axis that spans so many days."""
    if days > 20:
        return "%Y-%m-%d"
    if days > 0.1:
        return "%m-%d %H:%M"
    return "%H:%M:%S"


def legend_keys(marks: Sequence[Mark]) -> dict[str, LegendKey]:
    thresholds = [mark for mark in marks if not mark.landmark]
    landmarks = [mark for mark in marks if mark.landmark]
    keys = _keys("threshold", thresholds) | _keys("landmark", landmarks)
    if any(mark.has_interval and not mark.confidence for mark in marks):
        name = f"range, {wording.MODEL_FIXED} ({wording.NOT_CONFIDENCE})"
        keys[name] = Line2D([], [], color=INK, **_BRACKET)
    return keys


def _keys(name: str, marks: Sequence[Mark]) -> dict[str, LegendKey]:
    colours = {mark.colour for mark in marks}
    colour = colours.pop() if len(colours) == 1 else INK
    firm = [mark for mark in marks if not mark.weak]
    weak = [mark for mark in marks if mark.weak]

    keys: dict[str, LegendKey] = {}
    if firm:
        line = Line2D([], [], **replace(firm[0], colour=colour).line)
        if any(mark.has_interval and mark.confidence for mark in firm):
            shade = Patch(color=colour, alpha=_INTERVAL, linewidth=0)
            keys[f"{name} and its confidence interval"] = (shade, line)
        else:
            keys[name] = line
    if weak:
        keys[f"weak {name}"] = Line2D([], [], **replace(weak[0], colour=colour).line)
    return keys


def _one_for_each_gap(marks: Sequence[Mark]) -> list[Mark]:
    """The marks to label. Curves that cross in one gap share a label, in plain ink."""
    gaps: dict[tuple[str | None, str], Mark] = {}
    for mark in marks:
        gap = (mark.landmark, mark.place)
        if gap in gaps:
            weak = mark.weak and gaps[gap].weak
            gaps[gap] = replace(mark, colour=INK, weak=weak)
        elif mark.in_gap:
            gaps[gap] = mark
    outside_gaps = [mark for mark in marks if not mark.in_gap]
    return outside_gaps + list(gaps.values())


def _labels(mark: Mark) -> list[str]:
    """Ways to label a mark, from the widest to the barest."""
    kind = mark.landmark or ""
    short = mark.place
    if mark.in_gap:
        short = short.removeprefix("between ").replace(" and ", " to ")
    labels = [
        f"{kind} {mark.place}\n{mark.interval}",
        f"{kind} {short}\n{mark.interval}",
        f"{kind}\n{short}",
        short,
    ]
    return [label.strip() for label in labels]


class MarkRow:
    """A panel's marks. Labels lie flat if they fit side by side, else stand upright.

    Before they stand up, labels lose their intervals and then their kinds.

    Attributes
    ----------
    labelled
        The marks whose labels fit, from left to right.
    slots
        The width in points that each of those labels takes.
    height
        The points that the labels need above the data.
    """

    def __init__(self, panel: Panel, marks: Sequence[Mark]) -> None:
        self.panel = panel
        self.marks = marks
        distinct = _one_for_each_gap(marks)

        room = 0.85 * panel.width / panel.em  # the panel's width is only an estimate
        self.distinct: list[Mark] = []
        self.upright = False
        for labels in zip(*map(_labels, distinct), strict=True):
            pairs = zip(distinct, labels, strict=True)
            self.distinct = [replace(mark, label=label) for mark, label in pairs]
            self.upright = bool((self._widths(self.distinct) + _LABEL_GAP).sum() > room)
            if not self.upright:
                break

        fitting = max(1, int(room / PITCH))
        firm_first = sorted(self.distinct, key=lambda mark: mark.weak)
        self.labelled = sorted(firm_first[:fitting], key=lambda mark: mark.x)

        widths = self._widths(self.labelled)
        if self.upright:
            self.slots = panel.em * np.full(len(widths), PITCH)
            label_height = widths.max(initial=0)
        else:
            self.slots = panel.em * (widths + _LABEL_GAP)
            breaks = max((mark.label.count("\n") for mark in self.labelled), default=0)
            label_height = _LINE * (breaks + 1)
        self.height = 0.0
        if marks:
            self.height = _LIFT + panel.em * label_height

    def draw(self, bottom: float, top: float) -> None:
        """Draw lines between these shares of the panel's height, and labels above."""
        for mark in self.marks:
            self._draw_mark(mark, bottom, top)
        for place in range(len(self.labelled)):
            self.panel.ax.add_artist(_Label(self, place, top))
        if top == 1 and self.labelled:
            self.panel.lift_title(self.height)
        if len(self.labelled) < len(self.distinct):
            self.panel.remarks.append(
                f"{len(self.labelled)} of {len(self.distinct)} marks are labelled"
            )

    def shifts(self) -> Array:
        """How many points each label must move aside, at the panel's present size."""
        ax = self.panel.ax
        pixel = POINTS_PER_INCH / ax.figure.dpi
        anchors = [(mark.x, 0) for mark in self.labelled]
        pixels = ax.get_xaxis_transform().transform(anchors)[:, 0]
        wanted = (pixels - ax.bbox.x0) * pixel

        # Measured from where labels would stand if packed to the left, they are apart
        # exactly when their offsets rise. So find rising offsets near the wanted ones.
        packed = np.cumsum(self.slots) - self.slots / 2
        offsets = wanted - packed
        pushed_right = np.maximum.accumulate(offsets)
        pushed_left = np.minimum.accumulate(offsets[::-1])[::-1]
        spare = ax.bbox.width * pixel - self.slots.sum()
        rising = np.clip((pushed_right + pushed_left) / 2, 0, spare)
        return rising + packed - wanted

    def _widths(self, marks: Sequence[Mark]) -> Array:
        return np.array([self.panel.lettering.width(mark.label) for mark in marks])

    def _draw_mark(self, mark: Mark, bottom: float, top: float) -> None:
        ax = self.panel.ax
        line = mark.line
        name = "_landmark" if mark.landmark else "_threshold"
        ax.axvline(mark.x, bottom, top, label=name, **line)
        if not mark.has_interval:
            return
        if mark.confidence:
            shade: Style = {"color": mark.colour, "alpha": _INTERVAL * line["alpha"]}
            ax.axvspan(mark.lower, mark.upper, bottom, top, lw=0, zorder=0.8, **shade)
        else:
            bracket: Style = line | _BRACKET | {"linestyle": "-", "label": "_bracket"}
            ends = [mark.lower, mark.upper]
            along_top = ax.get_xaxis_transform()
            bracket |= {"transform": along_top, "clip_on": False}
            ax.add_artist(Line2D(ends, [top, top], **bracket))


class _Label(Annotation):
    """Finds its place each time it is drawn, so no resizing makes labels collide."""

    def __init__(self, row: MarkRow, place: int, top: float) -> None:
        mark = row.labelled[place]
        ink: Style = {"color": mark.colour, "alpha": _WEAK_LABEL if mark.weak else 1}
        leader: Style = {
            "arrowstyle": "-",
            "linewidth": 0.5,
            "shrinkA": 0,
            "shrinkB": 0,
            "patchA": None,
            "relpos": (0.5, 0),
        }
        super().__init__(
            mark.label,
            xy=(mark.x, top),
            xycoords=("data", "axes fraction"),
            xytext=(0, _LIFT),
            textcoords="offset points",
            arrowprops=leader | ink,
            ha="center",
            va="bottom",
            rotation=90 if row.upright else 0,
            fontsize=row.panel.em,
            clip_on=False,
            annotation_clip=False,
            **ink,
        )
        # Or it would get the data's, and the first layout would pass it over.
        self.set_transform(IdentityTransform())
        self.row = row
        self.place = place

    def update_positions(self, renderer: RendererBase) -> None:
        self.xyann = (self.row.shifts()[self.place], _LIFT)
        super().update_positions(renderer)
