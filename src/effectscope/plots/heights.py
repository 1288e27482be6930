"""The effect axis: what it must hold, and its limits and ticks."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.artist import Artist
from matplotlib.transforms import Bbox, TransformedBbox

from effectscope.plots.rulers import PlainFormatter, finite_range, uneven_ticks
from effectscope.plots.scales import Scale
from effectscope.plots.settings import Limits
from effectscope.plots.sheet import Panel
from effectscope.support.typing import Array, ArrayLike

_FLAT = 1e-9  # a range this small beside its values is rounding noise
_FLARE = 2  # times the median row's band. Wider parts rest on a tail or a rare level.
_FLARE_ROOM = 0.25  # of the range of all else: how far those may widen it at each end


@dataclass(eq=False)
class Heights:
    """What is drawn along one panel's effect axis.

    Attributes
    ----------
    is_log
        Whether the axis is logarithmic, as for ratios.
    held
        Values that the axis must show.
    flares
        The limits of a band where it is far wider than usual. The axis need not show
        them, or one tail would flatten every curve.
    bands
        The artists that may therefore be cut off.
    """

    panel: Panel
    is_log: bool = False
    held: list[float] = field(default_factory=list)
    flares: list[float] = field(default_factory=list)
    bands: list[Artist] = field(default_factory=list)

    def hold(self, values: ArrayLike) -> None:
        self.held += self._ends(values)

    def hold_band(self, lower: Array, upper: Array, rows: Array) -> None:
        """`rows` says how many rows each of the band's points stands for."""
        widths = self.even(upper) - self.even(lower)
        known = np.flatnonzero(np.isfinite(widths) & (widths > 0))
        if not len(known):
            return
        known = known[np.argsort(widths[known])]
        reached = np.cumsum(rows[known])
        median = widths[known[reached.searchsorted(reached[-1] / 2)]]
        usual = widths <= _FLARE * median
        self.hold([lower[usual], upper[usual]])
        self.flares += self._ends([lower, upper])

    def even(self, values: ArrayLike) -> Array:
        """Values as they are spread on the page."""
        values = np.asarray(values, dtype=float)
        if not self.is_log:
            return values
        return np.log10(np.where(values > 0, values, np.nan))

    def _ends(self, values: ArrayLike) -> list[float]:
        even = self.even(values)
        if not np.isfinite(even).any():
            return []
        return list(finite_range(even))

    def show(self, low: float, high: float, bottom: float, top: float) -> None:
        """Put these even values at these shares of the panel's height."""
        panel = self.panel
        ax = panel.ax
        height = (high - low) / (top - bottom)
        limits = np.array([low - bottom * height, high + (1 - top) * height])
        ems = panel.height / panel.em
        if self.is_log:
            least, greatest = 10**limits
            scale = Scale("log", least, greatest, quantiles=np.empty(0))
            ax.set_yscale("log")
            uneven_ticks(ax.yaxis, scale, 0.8 * ems, panel.lettering)
            ax.set_ylim(scale.low, scale.high)
            return
        ax.set_ylim(*limits)
        intervals = int(np.clip(ems / 2, 3, 8))  # a blank line between two ticks
        ax.locator_params(axis="y", nbins=intervals, steps=[1, 2, 2.5, 5, 10])
        ax.yaxis.set_major_formatter(PlainFormatter())

    def cut_bands(self, bottom: float, top: float) -> None:
        """Keep bands off the distribution below and the labels above."""
        box = Bbox([[0, bottom], [1, top]])
        for band in self.bands:
            band.set_clip_box(TransformedBbox(box, self.panel.ax.transAxes))


def set_limits(
    group: Sequence[Heights], bottom: float, top: float, chosen: Limits | None
) -> None:
    """Make the data fill these panels between these shares of their height."""
    low, high = _range(group)
    if chosen is not None:
        low, high = _chosen_range(group[0], chosen, low, high)
    for heights in group:
        heights.show(low, high, bottom, top)
        if any(not low <= end <= high for end in heights.flares):
            heights.cut_bands(bottom, top)
            heights.panel.remarks.append("the band runs off the axis")


def _range(group: Sequence[Heights]) -> tuple[float, float]:
    held = [value for heights in group for value in heights.held]
    flares = [value for heights in group for value in heights.flares]
    low, high = finite_range(np.array(held))
    least, greatest = finite_range(np.array(held + flares))
    if high - low > _FLAT * abs(high):
        room = _FLARE_ROOM * (high - low)
        return max(least, low - room), min(greatest, high + room)
    reach = abs(high) / 10 or 1
    return low - reach, high + reach


def _chosen_range(
    heights: Heights, chosen: Limits, low: float, high: float
) -> tuple[float, float]:
    if chosen[0] is not None:
        low = float(heights.even(chosen[0]))
    if chosen[1] is not None:
        high = float(heights.even(chosen[1]))
    if not low < high:
        raise ValueError(
            f"effect_limits of {chosen} leave nothing to show. "
            "Give both ends, and for ratios keep them above zero."
        )
    return low, high
