"""Colours and pens. Series differ in dash and marker too, to survive greyscale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from matplotlib.colors import to_rgb
from matplotlib.typing import ColorType, LineStyleType

type Style = dict[str, Any]  # keyword arguments for a matplotlib artist

BLUE = "#0072B2"
RED = "#D55E00"
BLACK = "#000000"
ORANGE = "#E69F00"
WINE = "#882255"
# Okabe and Ito's colour-blind-safe set, with a wine red for its yellow, which is too
# pale for lines.
PALETTE = (BLUE, RED, "#009E73", BLACK, ORANGE, "#CC79A7", "#56B4E9", WINE)
SKY = "#3D9BD5"  # rows behind their curve

# From dark to light.
INK = "#222222"
MUTED = "#555555"
GREY = "#999999"
PALE = "#DDDDDD"

SEQUENTIAL = "viridis"
DIVERGING = "RdBu_r"

_DASHES: tuple[LineStyleType, ...] = (
    "-",
    (0, (4, 1.5)),
    (0, (1, 1.2)),
    (0, (5, 1.2, 1, 1.2)),
    (0, (3, 1, 1, 1, 1, 1)),
)
_MARKERS = "os^DvPX"

# Shares of the distance between two levels. What is left keeps the levels apart.
_ROOM_ALONE = 0.6
_ROOM_FOR_ALL = 0.7
_WIDEST_SHIFT = 0.2


@dataclass(frozen=True)
class Pen:
    """How one series is drawn.

    Attributes
    ----------
    shift
        How far it stands aside at a level, to clear the other series.
    room
        The width over which its rows spread at a level.
    alone
        Whether it is the only series.
    """

    colour: ColorType = BLUE
    dash: LineStyleType = "-"
    marker: str = "o"
    shift: float = 0.0
    room: float = _ROOM_ALONE
    width: float = 1.6
    alone: bool = True

    def line(self, *, joined: bool = True, marked: bool = False) -> Style:
        return {
            "color": self.colour,
            "linestyle": self.dash if joined else "none",
            "linewidth": self.width,
            "marker": self.marker if marked else "none",
            "markersize": 4,
        }


def paler(colour: ColorType) -> ColorType:
    """Halfway to white."""
    red, green, blue = to_rgb(colour)
    return (1 + red) / 2, (1 + green) / 2, (1 + blue) / 2


def pens(count: int) -> list[Pen]:
    """Pens for so many series in one panel."""
    if count == 1:
        return [Pen()]
    step = min(_WIDEST_SHIFT, _ROOM_FOR_ALL / count)
    middle = (count - 1) / 2
    return [
        Pen(
            colour=PALETTE[place % len(PALETTE)],
            dash=_DASHES[place % len(_DASHES)],
            marker=_MARKERS[place % len(_MARKERS)],
            shift=(place - middle) * step,
            room=0.8 * step,  # leaves a gap between neighbours
            alone=False,
        )
        for place in range(count)
    ]


def pens_among(
    names: Sequence[str], all_names: Sequence[str], skipped: int = 0
) -> list[Pen]:
    """Pens for one panel's series. Each name looks the same in all panels.

    The first `skipped` pens are left to series that are not drawn.
    """
    all_pens = pens(skipped + len(all_names))[skipped:]
    if len(all_pens) == 1:
        return [Pen(colour=all_pens[0].colour)]
    looks = dict(zip(all_names, all_pens, strict=True))
    return [
        replace(looks[name], shift=own.shift, room=own.room)
        for name, own in zip(names, pens(len(names)), strict=True)
    ]
