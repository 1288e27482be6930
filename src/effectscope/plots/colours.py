"""Colours for another feature's values, with their colour bar or legend."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, to_rgba, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType

from effectscope.curves.records import Colouring
from effectscope.plots import text
from effectscope.plots.rulers import (
    LEVELS,
    are_codes,
    as_numbers,
    clock_times,
    is_whole,
    number_ticks,
    zone_of,
)
from effectscope.plots.sheet import Panel
from effectscope.plots.style import BLACK, BLUE, GREY, ORANGE, PALETTE, SEQUENTIAL
from effectscope.support import wording
from effectscope.support.typing import Array

_HUES = [colour for colour in PALETTE if colour != BLACK]  # black is for the curve
_TWO_HUES = [BLUE, ORANGE]  # dark and light, so that they differ in greyscale
_SHADES = 32  # they look smooth, and are few enough to draw one at a time
_LIGHTEST = 0.92  # the palest yellow is lost on white
RAMP = colormaps[SEQUENTIAL](np.linspace(0, _LIGHTEST, _SHADES))

_TAIL = 0.01  # the share of rows at each end that get the last shade
_LONGEST_NAME = 9  # ems, beside a colour bar
_TICK_ROOM = 30  # ems: ample, since a colour bar's numbers are stacked


@dataclass(frozen=True)
class Tints:
    """A few RGBA `colours`, and in `codes` which one each row has."""

    colours: Array
    codes: Array

    @classmethod
    def plain(cls, colour: ColorType, rows: int) -> Self:
        return cls(to_rgba_array(colour), np.zeros(rows, dtype=int))

    @classmethod
    def ramp(cls, numbers: Array, low: float, high: float) -> Self:
        """Shades from `low` to `high`, and grey for NaN."""
        shares = (numbers - low) / (high - low)
        shades = np.clip(shares * _SHADES, 0, _SHADES - 1)
        codes = np.nan_to_num(shades, nan=_SHADES).astype(int)
        return cls(np.vstack([RAMP, to_rgba(GREY)]), codes)

    @property
    def varied(self) -> bool:
        return len(self.colours) > 1


def ramp_limits(numbers: Array, tail: float) -> tuple[float, float]:
    """The range to colour, without outliers that would leave the rest one shade."""
    finite = numbers[np.isfinite(numbers)]
    if not len(finite):
        return 0, 1
    for share in (tail, 0):
        low, high = np.quantile(finite, [share, 1 - share], method="nearest")
        if low < high:
            return low, high
    return finite[0] - 1, finite[0] + 1


def tint(
    panel: Panel, colouring: Colouring, label: str | None, names: Mapping[str, str]
) -> Tints:
    """Each row's colour. With a `label`, also say what the colours stand for."""
    if colouring.kind in LEVELS or has_two_values(colouring):
        return _by_level(panel, colouring, label, names)
    if names and colouring.kind == "number":
        codes = pd.Series(colouring.values).dropna().unique()
        if are_codes(codes, None, names):
            return _by_level(panel, colouring, label, names)
    return _by_number(panel, colouring, label)


def has_two_values(colouring: Colouring) -> bool:
    """Or fewer. They then get entries in the legend, and no colour bar."""
    return colouring.kind != "date" and pd.Series(colouring.values).nunique() <= 2


def _by_number(panel: Panel, colouring: Colouring, label: str | None) -> Tints:
    numbers = as_numbers(colouring.values, colouring.kind)
    low, high = ramp_limits(numbers, _TAIL)
    tints = Tints.ramp(numbers, low, high)
    if label is None:
        return tints

    if np.isnan(numbers).any():
        label += " (grey: missing)"
    colours = ScalarMappable(Normalize(low, high), ListedColormap(RAMP))
    bar = panel.colour_bar(colours, label, extend=_pointed_ends(numbers, low, high))
    if colouring.kind == "date":
        times = clock_times([low, high], zone_of(colouring.values, "date"))
        bar.set_ticks([low, high], labels=text.dates(times))
    else:
        whole = is_whole(numbers[np.isfinite(numbers)])
        number_ticks(bar.ax.yaxis, (low, high), _TICK_ROOM, panel.lettering, whole)
    return tints


def _pointed_ends(numbers: Array, low: float, high: float) -> str:
    """Matplotlib's word for the ends of a colour bar beyond which rows lie."""
    below = (numbers < low).any()
    above = (numbers > high).any()
    if below and above:
        return "both"
    if below:
        return "min"
    if above:
        return "max"
    return "neither"


def _by_level(
    panel: Panel,
    colouring: Colouring,
    label: str | None,
    level_names: Mapping[str, str],
) -> Tints:
    """A hue for each of the commonest levels, and grey for all other rows."""
    values = np.asarray(colouring.values, dtype=object)
    levels = colouring.level_order
    if levels is None:
        codes, levels = pd.factorize(values, sort=True)
    else:
        codes = pd.Index(levels, dtype=object).get_indexer(values)
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    commonest = np.argsort(-counts, kind="stable")[: len(_HUES)]
    kept = np.sort(commonest)

    grey_names = []
    if len(kept) < len(levels):
        grey_names.append("other")
    if (codes < 0).any():
        grey_names.append(text.MISSING)

    in_legend = len(levels) <= len(_TWO_HUES)
    hues = (_TWO_HUES if in_legend else _HUES)[: len(kept)]
    labels = [wording.level(levels[code]) for code in kept]
    names = [level_names.get(own, own) for own in labels]
    if not in_legend:
        names = panel.lettering.shorten(names, _LONGEST_NAME)
    if grey_names:
        hues.append(GREY)
        names.append(" or\n".join(grey_names))
    colours = to_rgba_array(hues)
    if label is not None and in_legend:
        for name, hue in zip(names, hues, strict=True):
            dot = Line2D([], [], color=hue, linestyle="none", marker="o", markersize=4)
            panel.sheet.keys[f"{label} = {name}"] = dot
    elif label is not None:
        _draw_swatches(panel, colours, names, label)

    # The extra last entry is for missing values, whose code is -1.
    hue_of_level = np.full(len(levels) + 1, len(kept))
    hue_of_level[kept] = np.arange(len(kept))
    return Tints(colours, hue_of_level[codes])


def _draw_swatches(panel: Panel, colours: Array, names: list[str], label: str) -> None:
    swatches = ScalarMappable(
        Normalize(-0.5, len(names) - 0.5), ListedColormap(colours)
    )
    bar = panel.colour_bar(swatches, label)
    bar.set_ticks(range(len(names)), labels=names)
    panel.narrow(panel.em * panel.lettering.widest(names))
