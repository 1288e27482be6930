"""A feature's axis: where its numbers, dates or levels lie, and their ticks."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import UTC, tzinfo
from math import ceil

import matplotlib.axis
import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, date2num, num2date
from matplotlib.ticker import MaxNLocator, NullLocator, ScalarFormatter

from effectscope.curves.records import Distribution
from effectscope.plots import text
from effectscope.plots.lettering import Lettering
from effectscope.plots.scales import Scale, choose_scale
from effectscope.plots.settings import AxisChoice
from effectscope.plots.sheet import Panel, Side
from effectscope.plots.style import GREY, Style
from effectscope.support import wording
from effectscope.support.typing import Array, ArrayLike, Kind

LEVELS = ("ordered", "nominal")

# In ems.
PITCH = 1.25  # from one label to the next, where they are stacked
_TICK_GAP = 1.2  # between two numbers
_UNEVEN_TICK_GAP = 0.9  # the least, on a log or quantile axis
_MISSING_ROOM = 5.5  # for the word "missing" and its fence
_LEAST_ROOM = 5  # for the numbers, however narrow the panel
_STACKED_DATE = 3  # two lines and a gap
_LONGEST_LEVEL = 14  # longer names lose their middle
_SHORTEST_CUT = 6  # a name cut shorter cannot be recognised
_LONGEST_SLANTED = 9  # longer names would run into the panel to the left
_SLANTED_SLOT = 2  # slanted names that stand closer would touch

_TICK_DIGITS = (8, 15)  # enough for most; and all that a float has, where they differ
_ROUND_STEPS = [1, 2, 5, 10]


def as_numbers(values: ArrayLike, kind: Kind) -> Array:
    """Numbers, or matplotlib's days in UTC for dates, with NaN where missing."""
    if kind == "date":
        instants = pd.to_datetime(pd.Index(values), utc=True)
        return date2num(instants.tz_convert(None).to_numpy())
    return pd.Series(values).to_numpy(dtype=float, na_value=np.nan)


def is_whole(values: Array) -> bool:
    return bool(np.all(values == np.round(values)))


def are_codes(
    values: Array, distribution: Distribution | None, names: Mapping[str, str]
) -> bool:
    """Whether a number's points stand for levels: its only two values, or all named."""
    if names and all(wording.level(value) in names for value in values):
        return True
    if distribution is None or distribution.n_values != 2 or len(values) != 2:
        return False
    return bool(np.isin(distribution.quantiles, values).all())


def zone_of(values: ArrayLike, kind: Kind) -> tzinfo:
    """The zone in which dates are labelled. Those without one are taken as UTC."""
    if kind != "date":
        return UTC
    return pd.DatetimeIndex(values).tz or UTC


def clock_times(days: ArrayLike, zone: tzinfo) -> pd.DatetimeIndex:
    """What a clock in the zone shows at each of matplotlib's days."""
    instants = pd.to_datetime(num2date(days, tz=UTC), utc=True).round("ms")
    return instants.tz_convert(zone).tz_localize(None)


def shown_in_order(places: Array) -> Array:
    """The indices of the places that are not NaN, from low to high."""
    return np.argsort(places)[: np.isfinite(places).sum()]


class PlainFormatter(ScalarFormatter):
    """Ticks that read as they are, with no offset or factor beside the axis."""

    def __init__(self) -> None:
        super().__init__(useOffset=False, useMathText=False, usetex=False)
        self.set_powerlimits((-6, 9))

    def format_ticks(self, values: list[float]) -> list[str]:
        labels = super().format_ticks(values)
        if super().get_offset():
            return _tick_labels(values)
        return _grouped(labels)

    def get_offset(self) -> str:
        return ""


def _grouped(labels: list[str]) -> list[str]:
    """With commas between thousands, once any is longer than a year."""
    if not any(re.match(r"\D?\d{5}", label) for label in labels):
        return labels
    whole_part = re.compile(r"\d+")
    return [whole_part.sub(lambda n: f"{int(n[0]):,}", label, 1) for label in labels]


def _tick_labels(ticks: Sequence[float] | Array) -> list[str]:
    for digits in _TICK_DIGITS:
        labels = [wording.number(tick, digits) for tick in ticks]
        if len(set(labels)) == len(labels):
            break
    return _grouped(labels)


def number_ticks(
    axis: matplotlib.axis.Axis,
    limits: tuple[float, float],
    ems: float,
    lettering: Lettering,
    whole: bool = False,
) -> None:
    """Give `axis` as many round ticks as fit side by side in `ems`."""
    trial = MaxNLocator(6, steps=_ROUND_STEPS, integer=whole).tick_values(*limits)
    widest = lettering.widest(_tick_labels(trial))
    intervals = int(np.clip(ems / (widest + _TICK_GAP), 2, 7))
    axis.set_major_locator(MaxNLocator(intervals, steps=_ROUND_STEPS, integer=whole))
    axis.set_major_formatter(PlainFormatter())


def uneven_ticks(
    axis: matplotlib.axis.Axis, scale: Scale, ems: float, lettering: Lettering
) -> None:
    """Give a log or quantile axis the most ticks that stay apart in `ems`."""
    for ticks in scale.tick_choices():
        labels = _tick_labels(ticks)
        sizes = np.ones(len(ticks))
        if isinstance(axis, matplotlib.axis.XAxis):
            sizes = np.array([lettering.width(label) for label in labels])
        distances = ems * np.diff(scale.share_of(ticks))
        if (distances >= midpoints(sizes) + _UNEVEN_TICK_GAP).all():
            break
    axis.set_ticks(ticks, labels)
    axis.set_minor_locator(NullLocator())


def in_order(labels: Sequence[str], order: Array | None) -> list[str]:
    """Levels' labels in their column's `order`, and then any that it lacks."""
    if order is None:
        return list(labels)
    ranks = {wording.level(value): rank for rank, value in enumerate(order)}
    return sorted(labels, key=lambda label: ranks.get(label, len(ranks)))


class Ruler(ABC):
    """Puts a feature's values on a panel's x or y axis.

    Attributes
    ----------
    low, high
        Where the values begin and end.
    missing
        Where missing values stand, beyond `high`. NaN if there are none.
    step
        The room that a level, or the missing point, has to itself. `aside` measures it.
    zone
        The time zone in which dates are labelled.
    ems
        The length of the axis.
    """

    low: float
    high: float
    missing: float = np.nan
    step: float = 1.0

    def __init__(
        self, panel: Panel, side: Side, kind: Kind, zone: tzinfo = UTC
    ) -> None:
        self.panel = panel
        self.lettering = panel.lettering
        self.kind = kind
        self.zone = zone
        self.horizontal = side == "x"
        self.axis = panel.ax.xaxis if self.horizontal else panel.ax.yaxis
        length = panel.width if self.horizontal else panel.height
        self.ems = length / panel.em

    @abstractmethod
    def place(self, values: ArrayLike) -> Array:
        """Each value's position, or NaN if it is not shown."""

    def aside(self, places: ArrayLike, steps: ArrayLike) -> Array:
        """The positions that lie so many steps from these."""
        return np.add(places, np.multiply(steps, self.step))

    def label(self, words: str) -> None:
        self.panel.label("x" if self.horizontal else "y", words)

    def _set_limits(self, low: float, high: float) -> None:
        if self.horizontal:
            self.panel.ax.set_xlim(low, high)
        else:
            self.panel.ax.set_ylim(low, high)

    def _draw_fence(self, position: float) -> None:
        """The dotted line that sets missing values apart."""
        style: Style = {"color": GREY, "linewidth": 0.6, "linestyle": ":"}
        if self.horizontal:
            self.panel.ax.axvline(position, **style)
        else:
            self.panel.ax.axhline(position, **style)


class NumberRuler(Ruler):
    """For numbers and dates. Its `step` is a share of the scale's length."""

    scale: Scale

    def place(self, values: ArrayLike) -> Array:
        numbers = as_numbers(values, self.kind)
        places = np.where(self.scale.shows(numbers), numbers, np.nan)
        return np.where(np.isnan(numbers), self.missing, places)

    def aside(self, places: ArrayLike, steps: ArrayLike) -> Array:
        shares = self.scale.share_of(places) + np.multiply(steps, self.step)
        return self.scale.at_share(shares)

    def label(self, words: str) -> None:
        if self.scale.name != "linear":
            words += f" ({self.scale.name} scale)"
        super().label(words)

    def choose(
        self,
        values: Array,
        quantiles: Array,
        choice: AxisChoice,
        marked: Sequence[float] = (),
    ) -> None:
        """Choose a scale for `values`, which are numbers already. Dates stay linear."""
        low, high = finite_range(values)
        if low == high:
            self.scale = Scale("linear", low - 1, high + 1, quantiles)
        elif self.kind == "date":
            self.scale = Scale("linear", low, high, quantiles)
        else:
            self.scale = choose_scale((low, high), quantiles, choice, marked)
        self.low = self.scale.low
        self.high = self.scale.high
        for words in self.scale.rows_beyond((low, high)):
            if not self.horizontal:
                words += " on the y axis"
            self.panel.remarks.append(words)

    def mark(self, *, whole: bool, missing: bool = False, margin: float = 0.03) -> None:
        """Draw the axis, with a `margin` of its length at each end."""
        scale = self.scale
        self._set_scale()
        room = self.ems
        if missing:
            room -= _MISSING_ROOM
        room = max(room, _LEAST_ROOM)
        if self.kind == "date":
            self._tick_dates(room)
        elif scale.name == "linear":
            number_ticks(self.axis, (self.low, self.high), room, self.lettering, whole)
        else:
            uneven_ticks(self.axis, scale, room, self.lettering)

        start, end = scale.at_share([-margin, 1 + margin])
        if missing:
            # A fence, then the missing point with as much room on either side.
            self.step = 2 / room  # two ems
            fence, self.missing, end = self.aside(end, [0.6, 1.7, 2.8])
            self._tick_missing()
            self._draw_fence(fence)
        self._set_limits(start, end)

    def _set_scale(self) -> None:
        ax = self.panel.ax
        set_scale = ax.set_xscale if self.horizontal else ax.set_yscale
        if self.scale.name == "log":
            set_scale("log")
        elif self.scale.name == "quantile":
            set_scale("function", functions=(self.scale.forward, self.scale.inverse))

    def _tick_dates(self, room: float) -> None:
        locator = AutoDateLocator(minticks=3, maxticks=9, tz=self.zone)
        first, last = num2date([self.low, self.high], tz=self.zone)
        ticks = np.asarray(locator.tick_values(first, last))
        ticks = ticks[(ticks >= self.low) & (ticks <= self.high)]
        labels = text.dates(clock_times(ticks, self.zone))

        needed: float = _STACKED_DATE
        if self.horizontal:
            needed = self.lettering.widest(labels) + 1
        kept: dict[float, str] = {}
        previous = -np.inf
        for tick, label in zip(ticks, labels, strict=True):
            distance = (tick - previous) / (self.high - self.low) * room
            if distance >= needed:
                kept[tick] = label
                previous = tick
        self.axis.set_ticks(list(kept), list(kept.values()))

    def _tick_missing(self) -> None:
        """Fix the ticks as they are, and add one for missing values."""
        self._set_limits(self.low, self.high)
        ticks = self.axis.get_majorticklocs()
        formatter = self.axis.get_major_formatter()
        labels = formatter.format_ticks(list(ticks))

        kept = {}
        for tick, label in zip(ticks, labels, strict=True):
            # Half of this label, and half of "missing" with a gap.
            ems = (self.lettering.width(label) + 5) / 2
            last = float(self.aside(self.missing, -ems / 2))
            if self.low <= tick <= min(self.high, last):
                kept[tick] = label
        kept[self.missing] = text.MISSING
        self.axis.set_ticks(list(kept), list(kept.values()))


class LevelRuler(Ruler):
    """For levels, which stand at 0, 1, 2 and so on, and are matched by label."""

    def place(self, values: ArrayLike) -> Array:
        codes, distinct = pd.factorize(np.asarray(values, dtype=object))
        places = [self.places.get(wording.level(value), np.nan) for value in distinct]
        places.append(self.missing)  # the code of a missing value is -1
        return np.array(places, dtype=float)[codes]

    def first_from(self, value: object) -> float:
        """A level's position, or for a number between two codes, that of the next."""
        place = float(self.place([value])[0])
        if np.isnan(place) and self.kind == "nominal" and isinstance(value, float):
            later = [at for code, at in self.places.items() if float(code) > value]
            return min(later, default=np.nan)
        return place

    def mark(
        self,
        counts: dict[str, float],
        names: Mapping[str, str],
        *,
        missing: bool,
        most: int | None = None,
    ) -> None:
        """Show the levels that `counts` holds, in its order, under any `names`."""
        fitting = max(2, int(self.ems / PITCH) - int(missing))
        if most is None:
            # Ordered levels can do without some labels, but nominal ones cannot.
            most = fitting if self.kind == "nominal" else len(counts)
        labels = self._commonest(counts, most)
        self.places = {label: place for place, label in enumerate(labels)}
        self.names = [names.get(label, label) for label in labels]
        self.low = -0.5
        self.high = len(labels) - 0.5

        every = max(1, ceil(len(labels) / fitting))
        if every > 1:
            remark = f"1 in {every} of {len(labels):,} levels is labelled"
            self.panel.remarks.append(remark)
        ticks = {}
        for place in range(0, len(labels), every):
            ticks[float(place)] = self.names[place]

        end = self.high
        if missing:
            self.missing = len(labels) - 1.0 + every
            ticks[self.missing] = text.MISSING
            if text.MISSING in self.names:  # a level has that very name
                ticks[self.missing] = f"({text.MISSING})"
            self._draw_fence(self.missing - every / 2)
            end = self.missing + every / 2

        shown = [wording.printable(label) for label in ticks.values()]
        if self.horizontal:
            slot = self.ems * every / (end - self.low)
            self._label_below(list(ticks), shown, slot)
        else:
            self._label_beside(list(ticks), shown)
        self._set_limits(self.low, end)

    def _commonest(self, counts: dict[str, float], most: int) -> list[str]:
        if len(counts) > most:
            remark = f"the {most} commonest of {len(counts):,} levels"
            if not self.horizontal:
                remark += " on the y axis"
            self.panel.remarks.append(remark)
        by_count = sorted(counts, key=lambda label: -counts[label])
        kept = set(by_count[:most])
        return [label for label in counts if label in kept]

    def _label_beside(self, ticks: Sequence[float], labels: list[str]) -> None:
        labels = self.lettering.shorten(labels, self._label_room(self.panel.width))
        self.axis.set_ticks(ticks, labels)
        self.panel.narrow(self.lettering.widest(labels) * self.panel.em)

    def _label_below(
        self, ticks: Sequence[float], labels: list[str], slot: float
    ) -> None:
        """Labels lie flat if they fit their `slot`, else slant, else stand upright."""
        if self.lettering.widest(labels) + 0.5 <= slot:
            self.axis.set_ticks(ticks, labels)
            return
        room: float = _LONGEST_LEVEL
        if not self.panel.sheet.grows:
            room = self._label_room(self.panel.height)
        labels = self.lettering.shorten(labels, room)
        longest = self.lettering.widest(labels)
        if slot >= _SLANTED_SLOT and longest <= _LONGEST_SLANTED:
            self.axis.set_ticks(
                ticks, labels, rotation=45, ha="right", rotation_mode="anchor"
            )
            self.panel.hang += 0.7 * longest * self.panel.em  # the sine of 45 degrees
        else:
            self.axis.set_ticks(ticks, labels, rotation=90)
            self.panel.hang += (longest - 1) * self.panel.em

    def _label_room(self, depth: float) -> float:
        """The ems that labels may take of a panel `depth` points deep: under half."""
        ems = 0.45 * depth / self.panel.em
        return float(np.clip(ems, _SHORTEST_CUT, _LONGEST_LEVEL))


def finite_range(values: Array) -> tuple[float, float]:
    """The least and the greatest finite value, or zeros if there is none."""
    finite = values[np.isfinite(values)]
    if not len(finite):
        return 0.0, 0.0
    return finite.min(), finite.max()


def midpoints(values: Array) -> Array:
    """Halfway between neighbours, along the first axis."""
    return (values[1:] + values[:-1]) / 2
